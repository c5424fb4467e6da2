/* Who made a module or a function, by its name. The agent links this too; safe anywhere. */
#pragma once

#include <stdbool.h>

#include "model/terms.h"

enum maker maker_of_module(const char *path);

/* By file name, which may be NULL: NVIDIA's driver, as against its libraries. */
bool module_is_driver(const char *name);

/* Likewise: the library of the driver's API. On WSL2 there are two, and one only forwards to the other. */
bool module_is_libcuda(const char *name);

/* Likewise: ctypes and cffi, which only make calls for a script. They may have libffi linked into them. */
bool module_makes_foreign_calls(const char *name);

/* Whether a name has the form of the driver's calls, as cuInit has and cublasCreate has not. */
bool is_driver_call_name(const char *name);

/* Whether a symbol belongs to a statically linked CUDA runtime, and whether it is one of its public calls. */
bool is_cudart_symbol(const char *name);
bool is_cudart_entry(const char *name);
