#include "catalog/makers.h"

#include <string.h>

#include "base/text.h"

/* Space-separated stems. One that ends in '*' is a prefix; any other must be followed by '.', '-' or nothing,
 * so that the user's libcuda_helpers.so is not NVIDIA's. */
static const struct {
    enum maker maker;
    const char *stems;
} makers[] = {
    {MAKER_CULEAK, "libculeak-agent"},
    {MAKER_LOADER, "ld-linux* ld-2.* ld.so*"},
    {MAKER_CUDART, "libcudart"},
    {MAKER_RUNTIME, "libc libm libdl librt libpthread libresolv libnss_* libstdc++ libc++ libc++abi libgcc_s "
                    "libjemalloc libtcmalloc* libmimalloc linux-vdso libffi"},
    {MAKER_INTERPRETER, "python python2 python3 libpython* libR R Rscript"},
    {MAKER_NVIDIA, "libcuda libcuda_loader libnvdxgdmal libcudadebugger libnvidia-* libnvcuvid libnvoptix "
                   "libcublas libcublasLt libnvblas "
                   "libcudnn libcudnn_* libcufft libcufftw libcufftMp libcurand libcusolver libcusolverMg "
                   "libcusolverMp libcusparse libcusparseLt libcutensor libcutensorMg libcutensorMp "
                   "libcudss libcudss_commlayer_nccl libcudss_commlayer_openmpi libcudss_mtlayer_gomp "
                   "libcufile libcufile_rdma "
                   "libnccl libnvshmem_host libnvrtc libnvJitLink libnvvm libnvfatbin libnvjpeg libnpp* "
                   "libcupti libnvperf_* libnvToolsExt libnvtx3interop libnvinfer libnvinfer_* libnvrm_* "
                   "libtensorrt_rtx libGLX_nvidia libEGL_nvidia"},
};

enum maker maker_of_module(const char *path) {
    const char *name = path_file_name(path);
    for (size_t i = 0; i < sizeof makers / sizeof *makers; i++) {
        for (const char *stem = makers[i].stems; *stem;) {
            size_t length = strcspn(stem, " ");
            bool is_prefix = stem[length - 1] == '*';
            if (strncmp(name, stem, length - is_prefix) == 0 && (is_prefix || strchr(".-", name[length])))
                return makers[i].maker;
            stem += length + (stem[length] == ' ');
        }
    }
    return strstr(path, "/lib-dynload/") ? MAKER_INTERPRETER : MAKER_OTHER;
}

bool module_is_libcuda(const char *name) { return text_is_one_of(name, "libcuda.* libcuda_loader.*"); }

bool module_is_driver(const char *name) {
    return module_is_libcuda(name) ||
           text_is_one_of(name, "libnvdxgdmal.* libcudadebugger.* libnvidia-* libnvrm_*");
}

bool module_makes_foreign_calls(const char *name) {
    return text_is_one_of(name, "libffi.* libffi-* _ctypes.* _cffi_backend.*");
}

bool is_driver_call_name(const char *name) {
    return text_starts_with(name, "cu") && name[2] >= 'A' && name[2] <= 'Z';
}

bool is_cudart_entry(const char *name) {
    if (text_starts_with(name, "__cuda")) name += 2;
    return text_starts_with(name, "cuda") && name[4] >= 'A' && name[4] <= 'Z';
}

bool is_cudart_symbol(const char *name) {
    return is_cudart_entry(name) || text_starts_with(name, "libcudart_static_") ||
           text_starts_with(name, "__cudart") || text_starts_with(name, "_ZN6cudart");
}
