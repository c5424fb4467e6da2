#include "catalog/logged_names.h"

#include <ctype.h>

#include "base/text.h"
#include "catalog/makers.h"
#include "catalog/runtimes.h"

static bool is_libc(const char *function, const char *file) {
    if (strstr(file, "/glibc") ||
        text_is_one_of(file, "../sysdeps/* ./nptl/* ./libio/* ./elf/* ./csu/* nptl/* libio/*"))
        return true;
    return text_is_one_of(
               function,
               "__libc_* _IO_* __pthread_* _dl* _nl_* __tz* __vfprintf* __vasprintf* __fopen* "
               "__alloc_dir __nss_* __run_exit_handlers __printf_buffer* __strdup __strndup strdup strndup "
               "wcsdup asprintf vasprintf getdelim getline fopen fopen64 fdopen realpath opendir "
               "opendir_tail "
               "pthread_* allocate_stack start_thread clone3 __clone* dlopen dlopen_doit "
               "dlopen_implementation setlocale tzset* printf fprintf vfprintf puts fwrite getaddrinfo "
               "exit") ||
           text_is_one_of(path_file_name(file), "clone.S vfprintf-internal.c genops.c fileops.c");
}

const char *logged_runtime_module(const char *function, const char *file) {
    if (!file) return NULL;
    const char *name = path_file_name(file);
    if (text_is_one_of(name, "dl-* rtld.c rtld-* rtld_*")) return "ld.so";
    if (is_libc(function, file)) return "libc.so";
    if (strstr(file, "libstdc++") || text_is(name, "eh_alloc.cc")) return "libstdc++.so";
    if (text_is_one_of(function, "Py* _Py* pymain_*") || text_is_one_of(name, "obmalloc.c ceval.c"))
        return "python";
    return NULL;
}

/* "nvcuda64" for "C:\Windows\NVCUDA64.dll"; empty for what can only be a Linux library. */
static const char *windows_stem(char stem[static 64], const char *module) {
    const char *name = path_file_name(module), *backslash = strrchr(name, '\\');
    size_t length = 0;
    if (backslash) name = backslash + 1;
    for (; length < 63 && name[length] && name[length] != '.'; length++)
        stem[length] = (char)tolower((unsigned char)name[length]);
    bool is_dll = !strcasecmp(name + length, ".dll") || (!name[length] && name == module);
    stem[is_dll ? length : 0] = '\0';
    return stem;
}

enum maker logged_maker(const char *module) {
    char buffer[64];
    const char *stem = windows_stem(buffer, module);
    if (text_is_one_of(stem, "cudart64_* cudart32_*")) return MAKER_CUDART;
    if (text_is_one_of(stem, "nvcuda nvcuda64 nvcuda32 nvcuda_loader* nvapi nvapi64 nvml nvoglv* nvwgf2um* "
                             "nvdxgdmal* nvobjectloader* "
                             "nvptxjitcompiler* nvfatbinaryloader* nvrtc64_* nvrtc-builtins* nvjitlink_* "
                             "nvcuvid nvcuvid64 nvencodeapi* nvoptix "
                             "cublas64_* cublaslt64_* cudnn64_* cudnn_* cufft64_* curand64_* cusolver64_* "
                             "cusparse64_* nvinfer nvinfer_* tensorrt_rtx*"))
        return MAKER_NVIDIA;
    if (text_is_one_of(stem, "ntdll kernel32 kernelbase ucrtbase ucrtbased msvcr* msvcp* vcruntime*"))
        return MAKER_RUNTIME;
    if (text_is_one_of(path_file_name(module), "vgpreload_* libasan.* liblsan.* libclang_rt.*"))
        return MAKER_CULEAK;
    return maker_of_module(module);
}

/* compute-sanitizer gives no folders unless it is asked to, and CuPy's modules have names such as
 * memory.cpython-312-x86_64-linux-gnu.so. Cython puts the package into each function's name. */
const char *logged_framework(const char *module, const char *function) {
    static const struct {
        const char *name, *folder, *modules, *functions;
    } frameworks[] = {
        {"PyTorch", "-packages/torch/", "libc10.so libc10_* libtorch* c10.dll c10_cuda.dll torch_cuda.dll",
         ""},
        {"CuPy", "-packages/cupy", "",
         "__pyx_f_4cupy_* __pyx_pw_4cupy_* __pyx_f_13cupy_backends_* "
         "__pyx_pw_13cupy_backends_*"},
        {"TensorFlow", "-packages/tensorflow/", "libtensorflow*", ""},
        {"JAX", "-packages/jax", "xla_cuda_plugin*", ""},
        {"ONNX Runtime", "-packages/onnxruntime/", "libonnxruntime* onnxruntime.dll onnxruntime_providers_*",
         ""},
        {"TensorRT", "-packages/tensorrt", "libnvinfer* nvinfer* libtensorrt_rtx* tensorrt_rtx*", ""}};
    for (size_t i = 0; i < sizeof frameworks / sizeof *frameworks; i++)
        if ((module &&
             (strstr(module, frameworks[i].folder) || text_is_one_of(module, frameworks[i].modules))) ||
            text_is_one_of(function, frameworks[i].functions))
            return frameworks[i].name;
    return NULL;
}

bool logged_is_installed(const char *module) {
    return is_in_package_folder(module) || logged_framework(module, NULL) ||
           (strstr(module, "conda") && strstr(module, "/lib/"));
}

bool logged_is_allocator(const char *function, const char *file, const char *module) {
    return text_is_one_of(function,
                          "malloc calloc realloc reallocarray memalign posix_memalign aligned_alloc valloc "
                          "strdup strndup RtlAllocateHeap HeapAlloc") ||
           (function && text_starts_with(function, "operator new")) ||
           (module && logged_maker(module) == MAKER_CULEAK) ||
           (file && (strstr(file, "vg_replace_") || strstr(file, "san_interceptors")));
}

bool logged_is_beneath_cuda_call(const char *module) {
    return module && (text_is_one_of(path_file_name(module), "libcuda.so* libsanitizer-*") ||
                      strcasestr(module, "nvcuda"));
}

const char logged_start_up_calls[] =
    "cuInit cuDevicePrimaryCtx* cuLibrary* cuModule* dlopen* _dl_* pthread_* __pthread_*";

const char logged_outermost_calls[] =
    "main MAIN__ wmain WinMain wWinMain _start __libc_start_* start_thread clone* "
    "__clone* thread_start asan_thread_start* BaseThreadInitThunk "
    "RtlUserThreadStart";
