/* handles CASE LIBRARY [clean]: forgets a handle of an NVIDIA library that needs no GPU.
 * With LINKED, NVRTC is called directly instead of through dlsym. */
#include <dlfcn.h>

#include "host.h"

int nvrtcCreateProgram(void **program, const char *source, const char *name, int header_count,
                       const char **headers, const char **header_names);
int nvrtcCompileProgram(void *program, int option_count, const char **options);
int nvrtcDestroyProgram(void **program);
int cublasLtMatmulPreferenceCreate(void **preference);
int cublasLtMatmulPreferenceDestroy(void *preference);
int nvJitLinkCreate(void **link, unsigned option_count, const char **options);
int nvJitLinkDestroy(void **link);

static void *library;

#define LOADED(function) ((__typeof__(&(function)))dlsym(library, #function))
#ifdef LINKED
#define NVRTC(function) function
#else
#define NVRTC LOADED
#endif

static NOINLINE void make_program(void) {
    void *program;
    REQUIRE(NVRTC(nvrtcCreateProgram)(&program, "__global__ void k() {}", "k.cu", 0, NULL, NULL) == 0);
    REQUIRE(NVRTC(nvrtcCompileProgram)(program, 0, NULL) == 0);
    if (clean) REQUIRE(NVRTC(nvrtcDestroyProgram)(&program) == 0);
}

static NOINLINE void make_preference(void) {
    void *preference;
    REQUIRE(LOADED(cublasLtMatmulPreferenceCreate)(&preference) == 0);
    if (clean) REQUIRE(LOADED(cublasLtMatmulPreferenceDestroy)(preference) == 0);
}

static NOINLINE void make_link(void) {
    void *link;
    const char *options[] = {"-arch=sm_80"};
    REQUIRE(LOADED(nvJitLinkCreate)(&link, 1, options) == 0);
    if (clean) REQUIRE(LOADED(nvJitLinkDestroy)(&link) == 0);
}

int main(int argc, char **argv) {
    read_arguments(argc, argv);
    REQUIRE(argc > 2);
    library = dlopen(argv[2], RTLD_NOW);
    REQUIRE(library);
    if (is_case("nvrtc")) make_program();
    if (is_case("cublas")) make_preference();
    if (is_case("nvjitlink")) make_link();
    return 0;
}
