/* Names in the C and C++ runtimes, in interpreters and in a system's own programs.
 * Each list is for text_is_one_of, and holds functions unless it says otherwise. */
#pragma once

#include <stdbool.h>

/* They return memory for their caller to release. */
extern const char runtime_allocators[];
/* Those of them that their library's other functions end by jumping to. */
extern const char runtime_library_allocators[];
/* The C++ library's templates, which are compiled into their caller's module. */
extern const char runtime_templates[];
extern const char runtime_shared_pointer_makers[];

extern const char runtime_program_starters[], runtime_thread_starters[], runtime_clone_calls[],
    runtime_thread_creators[], runtime_thread_storage[];

/* The global from which all of Python's objects are reached. */
extern const char runtime_python_state[];

/* What nvcc generates to launch a kernel. */
extern const char runtime_launch_stubs[];

/* Beneath these, a library sets itself up or clears itself away: they hand nothing to their caller. */
extern const char runtime_set_up_calls[], runtime_once_calls[], runtime_exit_calls[];

extern const char runtime_stdio_buffers[], runtime_locale_calls[];

extern const char interpreter_evaluators[], interpreter_import_calls[], interpreter_module_constructors[];
/* Frames of an interpreter's that name no call of the user's, and what releases one of its objects. */
extern const char interpreter_plumbing[], interpreter_object_release[];
/* R's frames have no file, so its own are known by name. */
extern const char r_own_functions[], r_import_calls[];

/* Programs, by file name: those whose job is to start others or to wait, and interpreters whose frames are
 * not read. */
extern const char launcher_programs[], other_interpreter_programs[], other_script_suffixes[];

/* libstdc++'s pool for throwing when memory is out. Its size depends on GCC's release. */
extern const char runtime_emergency_pool_source[];
bool is_size_of_emergency_pool(long long size_bytes);

bool is_system_header(const char *path);

/* By the path alone, so that a capture reads the same on another machine. */
bool is_installed_script(const char *path);
bool is_import_script(const char *path);
bool is_culeaks_script(const char *path);

/* Whether it came with the system or with a toolchain, which may lie anywhere. */
bool is_system_file(const char *path);

/* Where a package manager puts programs and libraries, other than a conda prefix. */
bool is_in_package_folder(const char *path);
