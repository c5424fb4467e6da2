#include "catalog/runtimes.h"

#include "base/text.h"

const char runtime_allocators[] =
    "strdup __strdup strndup __strndup wcsdup asprintf vasprintf __asprintf* __vasprintf* getline getdelim "
    "__getdelim realpath getcwd get_current_dir_name canonicalize_file_name fopen* _IO_fopen fdopen "
    "_IO_fdopen tmpfile* popen _IO_popen open_memstream fmemopen opendir fdopendir scandir* glob* regcomp "
    "getaddrinfo getifaddrs backtrace_symbols iconv_open newlocale duplocale operator* std::* __gnu_cxx::* "
    "__cxa_demangle __cxa_allocate_exception g_malloc* g_realloc* g_try_malloc* g_strdup* g_strndup "
    "g_memdup* g_slice_alloc* CRYPTO_malloc CRYPTO_zalloc CRYPTO_realloc sqlite3_malloc* sqlite3_realloc* "
    "av_malloc* av_realloc* xmalloc xcalloc xrealloc xstrdup cv::fastMalloc PyMem_* R_chk_calloc "
    "R_chk_realloc";
const char runtime_library_allocators[] =
    "g_malloc* g_realloc* g_try_malloc* CRYPTO_* sqlite3_malloc* sqlite3_realloc* av_malloc* av_realloc*";
const char runtime_templates[] = "std::* __gnu_cxx::* thrust::* cuda::std::*";
const char runtime_shared_pointer_makers[] =
    "std::make_shared* std::allocate_shared* std::__shared_count* std::__shared_ptr* std::shared_ptr*";

const char runtime_program_starters[] = "__libc_start_*";
const char runtime_thread_starters[] = "start_thread";
const char runtime_clone_calls[] = "clone* __clone* thread_start";
const char runtime_launch_stubs[] = "__device_stub_* __wrapper__device_stub_*";
const char runtime_python_state[] = "_PyRuntime";
const char runtime_thread_creators[] = "pthread_create*";
const char runtime_thread_storage[] = "_dl_allocate_tls* __tls_get_addr* pthread_create*";

const char runtime_set_up_calls[] =
    "MPI_Init* PMPI_Init* mpi_init_* ompi_mpi_init* MPIR_Init* MPII_Init* "
    "shmem_init* Py_Initialize* Rf_initEmbeddedR JNI_CreateJavaVM "
    "OPENSSL_init_* curl_global_init* FcInit* gtk_init* gst_init* glfwInit eglInitialize H5open "
    "clGetPlatformIDs nvmlInit* cuInit";
const char runtime_once_calls[] = "pthread_once* __pthread_once* call_once";
const char runtime_exit_calls[] =
    "exit __run_exit_handlers __cxa_finalize MPI_Finalize PMPI_Finalize mpi_finalize_* ompi_mpi_finalize "
    "MPII_Finalize Py_Finalize*";

const char runtime_stdio_buffers[] =
    "_IO_file_doallocate _IO_doallocbuf _IO_wdoallocbuf __GI__IO_file_doallocate";
const char runtime_locale_calls[] = "setlocale textdomain bindtextdomain bind_textdomain_codeset dcgettext "
                                    "__dcgettext tzset __tz_convert localtime*";

const char interpreter_evaluators[] = "_PyEval_EvalFrameDefault* _TAIL_CALL_*";
const char interpreter_import_calls[] = "PyImport_Import* _PyImport_* PyModule_ExecDef";
const char interpreter_module_constructors[] = "PyInit_* PyModule_ExecDef R_init_*";
const char interpreter_plumbing[] = "Py_BytesMain Py_RunMain pymain_* cdata_call";
const char interpreter_object_release[] = "Py_DECREF";
const char r_own_functions[] =
    "try tryCatch* doTryCatch withCallingHandlers source withVisible eval eval.parent do.call local";
const char r_import_calls[] = "loadNamespace library lazyLoadDBfetch cmpfun";

const char launcher_programs[] =
    "sh bash dash zsh ksh fish csh tcsh env time timeout sleep nice nohup stdbuf xargs taskset numactl "
    "setsid "
    "flock make gmake ninja ctest nvcc mpirun* mpiexec* orterun prterun orted prted hydra_pmi_proxy srun";
const char other_interpreter_programs[] = "perl perl5* node nodejs java ruby* lua* php* julia tclsh*";
const char other_script_suffixes[] = ".pl .js .mjs .cjs .jar .java .rb .lua .php .jl .tcl";

const char runtime_emergency_pool_source[] = "eh_alloc";
bool is_size_of_emergency_pool(long long size_bytes) { return size_bytes == 72704 || size_bytes == 73728; }

bool is_system_header(const char *path) {
    return path && (text_starts_with(path, "/usr/include/") || strstr(path, "/include/c++/") ||
                    strstr(path, "/include/thrust/") || strstr(path, "/include/cccl/") ||
                    strstr(path, "/include/cub/") || strstr(path, "/nvtx3/") ||
                    text_is_one_of(path, "stl_* new_allocator.h alloc_traits.h allocator.h vector.tcc "
                                         "basic_string.* unique_ptr.h shared_ptr.h shared_ptr_base.h "
                                         "hashtable.h hashtable_policy.h"));
}

static bool is_in_python_package(const char *path) {
    return strstr(path, "/site-packages/") || strstr(path, "/dist-packages/");
}

bool is_installed_script(const char *path) {
    bool is_launcher = strstr(path, "/bin/") && !strchr(path_file_name(path), '.');
    return is_in_python_package(path) || strstr(path, "/lib/python3") || strstr(path, "/lib64/python3") ||
           text_starts_with(path, "<frozen ") || is_launcher || is_culeaks_script(path);
}

bool is_import_script(const char *path) { return text_starts_with(path, "<frozen importlib"); }
bool is_culeaks_script(const char *path) { return path && strstr(path, "/lib/culeak/python/"); }

bool is_system_file(const char *path) {
    if (is_in_python_package(path)) return false;
    return text_is_one_of(path, "/usr/lib/* /usr/lib64/* /usr/libexec/* /usr/bin/* /usr/sbin/* /lib/* "
                                "/lib64/* /bin/* /sbin/* /nix/store/* /snap/*") ||
           text_is_one_of(path_file_name(path),
                          "nvcc cicc ptxas cudafe++ fatbinary nvlink nvdisasm cuobjdump nvidia-smi") ||
           strstr(path, "/.rustup/") || strstr(path, "/.nvm/");
}

bool is_in_package_folder(const char *path) { return is_system_file(path) || is_in_python_package(path); }
