/* Uses the smaller stand-in libraries. Each build has the cases of one, chosen by a macro. The library is
 * linked; or with LOADED, it is the one that $LIBRARY names; with GLOBAL too, it is searched by RTLD_DEFAULT.
 */
#include "more_libraries.h"

#include "gpu.h"

#ifdef LOADED
static void *find(const char *name) {
#ifdef GLOBAL
    CHECK(!dlopen(getenv("LIBRARY"), RTLD_NOW | RTLD_GLOBAL));
    void *function = dlsym(RTLD_DEFAULT, name);
#else
    void *function = dlsym(dlopen(getenv("LIBRARY"), RTLD_NOW), name);
#endif
    CHECK(!function);
    return function;
}
#define USE(name) ((__typeof__(name) *)find(#name))
#else
#define USE(name) name
#endif

void *volatile kept;

#ifdef NPP
static inline unsigned char *new_image(void) {
    int step;
    unsigned char *image = USE(nppiMalloc_8u_C3)(1920, 1080, &step); /* the image */
    CHECK(!image);
    return image;
}

CASE(images) {
    for (volatile int i = 0; i < 50; i++) {
        unsigned char *image = new_image();
        if (clean) USE(nppiFree)(image);
    }
}

CASE(samples) {
    float *signal = USE(nppsMalloc_32f)(1000);
    if (clean) USE(nppsFree)(signal);
}

CASE(image_freed_by_the_driver) { CHECK(cuMemFree_v2((CUdeviceptr)new_image())); }

CASE(image_kept_by_a_row) { kept = new_image() + 100000; }

CASE(image_freed_twice) {
    unsigned char *image = new_image();
    USE(nppiFree)(image);
    if (!clean) USE(nppiFree)(image);
}
#endif

#ifdef FFTW
enum { FORWARD = -1, ESTIMATE = 1 };

BARE_CASE(plan) {
    void *made = USE(fftw_plan_dft_1d)(1 << 20, NULL, NULL, FORWARD, ESTIMATE);
    CHECK(!made);
    if (clean) USE(fftw_destroy_plan)(made);
}

/* The stand-in fails unless the last of the thirteen arguments arrives. */
BARE_CASE(plan_many) {
    int points = 1 << 19;
    void *made =
        USE(fftw_plan_many_dft)(1, &points, 2, NULL, NULL, 1, 0, NULL, NULL, 1, 0, FORWARD, ESTIMATE);
    CHECK(!made);
    if (clean) USE(fftw_destroy_plan)(made);
}

BARE_CASE(failed_plan) { CHECK(USE(fftw_plan_dft_1d)(8, NULL, NULL, FORWARD, 0) != NULL); }

BARE_CASE(array) {
    void *block = USE(fftw_malloc)(4000);
    if (clean) USE(fftw_free)(block);
}

BARE_CASE(array_freed_by_libc) { free(USE(fftw_malloc)(4000)); }

BARE_CASE(plan_kept_in_an_array) {
    void **block = kept = USE(fftw_malloc)(4000);
    *block = USE(fftw_plan_dft_1d)(8, NULL, NULL, FORWARD, ESTIMATE);
}

/* The loader keeps a library for as long as a module that found something in it by RTLD_DEFAULT. */
BARE_CASE(called_after_dlclose) {
    void *library = dlopen(getenv("LIBRARY"), RTLD_NOW | RTLD_GLOBAL);
    __typeof__(fftw_malloc) *allocate = dlsym(RTLD_DEFAULT, "fftw_malloc");
    CHECK(!library || !allocate || dlclose(library));
    free(allocate(4000));
}
#endif

#ifdef NO_LIBRARY
#pragma weak fftw_plan_dft_1d

BARE_CASE(absent) {
    CHECK(fftw_plan_dft_1d != NULL);
    const char *names[] = {"fftw_plan_dft_1d", "nppiFree", "__nvJitLinkCreate_13_5",
                           "__nvJitLinkCreate_21_10"};
    for (size_t i = 0; i < sizeof names / sizeof *names; i++)
        CHECK(dlsym(RTLD_DEFAULT, names[i]) || !dlerror());
}
#endif

#ifdef CUFILE
BARE_CASE(file) {
    void *handle;
    CHECK(USE(cuFileHandleRegister)(&handle, NULL).error);
    if (clean) USE(cuFileHandleDeregister)(handle);
}

CASE(buffer) {
    CUdeviceptr memory;
    CHECK(cuMemAlloc_v2(&memory, MIB));
    CHECK(USE(cuFileBufRegister)((void *)memory, MIB, 0).error);
    if (clean) CHECK(USE(cuFileBufDeregister)((void *)memory).error);
    CHECK(cuMemFree_v2(memory));
}

BARE_CASE(file_closed_with_the_session) {
    void *handle;
    CHECK(USE(cuFileHandleRegister)(&handle, NULL).error);
    CHECK(USE(cuFileDriverClose_v2)().error);
}

BARE_CASE(both_statuses_arrive) {
    struct file_status status = USE(cuFileBufRegister)("", 0, 0);
    EXPECT(FILE_CUDA_ERROR, status.error);
    EXPECT(FILE_DRIVER_ERROR, status.driver_error);
}
#endif

#ifdef PLAIN
/* Destroying the library's handle does not release the state. */
BARE_CASE(decoder_state) {
    void *handle, *state;
    CHECK(USE(nvjpegCreateEx)(0, NULL, NULL, 0, &handle));
    CHECK(USE(nvjpegDecoderStateCreate)(handle, NULL, &state));
    if (clean) CHECK(USE(nvjpegJpegStateDestroy)(state));
    CHECK(USE(nvjpegDestroy)(handle));
}

BARE_CASE(permutation) {
    void *operation;
    CHECK(USE(cutensorCreatePermutation)(NULL, &operation, NULL, NULL, 1, NULL, NULL, NULL));
    if (clean) CHECK(USE(cutensorDestroyOperationDescriptor)(operation));
}

BARE_CASE(solver_data) {
    void *data;
    CHECK(USE(cudssDataCreate)(NULL, &data));
    if (clean) CHECK(USE(cudssDataDestroy)(NULL, data));
}

BARE_CASE(exported_linker) {
    void *linker;
    CHECK(USE(__nvJitLinkCreate_13_5)(&linker, 0, NULL));
    if (clean) CHECK(USE(__nvJitLinkDestroy_13_5)(&linker));
}

CASE(future_linker) {
    void *linker;
    CHECK(USE(__nvJitLinkCreate_21_10)(&linker, 0, NULL));
    if (clean) CHECK(USE(__nvJitLinkDestroy_21_10)(&linker));
}
#endif
