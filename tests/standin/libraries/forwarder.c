/* Stands in for WSL2's libcuda.so.1, which only forwards to the driver. DRIVER is the path of that. */
#include <dlfcn.h>
#include <stdint.h>
#include <stdlib.h>

#ifndef DRIVER
#define DRIVER "libcuda.so.1.1"
#endif

/* Enough for cuLaunchKernel, and for a handle that is passed on the stack. */
#define WORDS(word)                                                                                          \
    word a, word b, word c, word d, word e, word f, word g, word h, word i, word j, word k, word l, word m,  \
        word n, word o, word p

#define FORWARD(symbol)                                                                                      \
    static int (*real_##symbol)(WORDS(uintptr_t));                                                           \
    __attribute__((visibility("default"))) int symbol(WORDS(uintptr_t)) { return real_##symbol(WORDS()); }
#define CALL(name, suffix, version, parameters) FORWARD(name##suffix)
#define PTSZ(name, suffix, version, parameters) FORWARD(name##suffix##_ptsz)
#define INTEROP CALL
#include "cuda_calls.def"

__attribute__((constructor)) static void load_driver(void) {
    void *driver = dlopen(DRIVER, RTLD_NOW);
    if (!driver) abort();
#define CALL(name, suffix, version, parameters) real_##name##suffix = dlsym(driver, #name #suffix);
#define PTSZ(name, suffix, version, parameters)                                                              \
    real_##name##suffix##_ptsz = dlsym(driver, #name #suffix "_ptsz");
#define INTEROP CALL
#include "cuda_calls.def"
}
