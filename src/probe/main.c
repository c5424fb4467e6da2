/* culeak-probe NAME CYCLES [LIBRARY]: repeats a pair of NVIDIA's calls. `culeak probe` runs it. */
#include <culeak.h>
#include <dlfcn.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "catalog/probes.h"

typedef uintptr_t word;
typedef int function(word, word, word, word, word, word, word, word, word, word, word);

static const char *probe_name;
static void *driver;

static bool is(const char *name) { return strcmp(probe_name, name) == 0; }

static _Noreturn void give_up(const char *what, const char *why) {
    fprintf(stderr, "culeak: cannot probe %s: %s: %s\n", probe_name, what, why);
    exit(PROBE_CANNOT_RUN);
}

static void call(void *library, const char *name, const word a[11]) {
    function *found = (function *)dlsym(library, name);
    if (!found) give_up(name, "the library has no such function");
    int status = found(a[0], a[1], a[2], a[3], a[4], a[5], a[6], a[7], a[8], a[9], a[10]);
    char why[64];
    snprintf(why, sizeof why, "it returned error %d", status);
    if (status != 0) give_up(name, why);
}
#define CALL(library, name, ...) call(library, name, (const word[11]){__VA_ARGS__})

/* The loader's folders first, then the toolkit's usual place, each with the newest version first. */
static void *open_library(const char *stem) {
    const char *home = getenv("CUDA_HOME") ? getenv("CUDA_HOME") : "/usr/local/cuda";
    char path[4096];
    for (int in_toolkit = 0; in_toolkit < 2; in_toolkit++) {
        for (int version = 14; version > 0; version--) {
            snprintf(path, sizeof path, "%s%slib%s.so.%d", in_toolkit ? home : "",
                     in_toolkit ? "/lib64/" : "", stem, version);
            void *library = dlopen(path, RTLD_NOW);
            if (library) return library;
        }
    }
    snprintf(path, sizeof path, "lib%s.so", stem);
    give_up(path, "it was not found. Add its folder to LD_LIBRARY_PATH");
}

static void start_driver(void) {
    if (!driver && !(driver = dlopen("libcuda.so.1", RTLD_NOW)))
        give_up("there is no NVIDIA driver", dlerror());
    CALL(driver, "cuInit", 0);
}

static void use_primary_context(void) {
    word context;
    start_driver();
    CALL(driver, "cuDevicePrimaryCtxRetain", (word)&context, 0);
    CALL(driver, "cuCtxSetCurrent", context);
}

static void launch_and_reset(void) {
    static const char kernel[] =
        ".version 6.0\n.target sm_50\n.address_size 64\n.visible .entry idle() { ret; }\n";
    word module, idle;
    use_primary_context();
    CALL(driver, "cuModuleLoadData", (word)&module, (word)kernel);
    CALL(driver, "cuModuleGetFunction", (word)&idle, module, (word) "idle");
    CALL(driver, "cuLaunchKernel", idle, 1, 1, 1, 1, 1, 1);
    CALL(driver, "cuCtxSynchronize", 0);
    CALL(driver, "cuModuleUnload", module);
    CALL(driver, "cuDevicePrimaryCtxRelease_v2", 0);
    CALL(driver, "cuDevicePrimaryCtxReset_v2", 0);
}

static void create_and_destroy(void *library, const char *create, const char *destroy) {
    enum { FFT_SIZE = 1024, FFT_COMPLEX = 0x29, DEFAULT_GENERATOR = 100 };
    static const char *const link_options[] = {"-arch=sm_75"};
    word handle = 0, arguments[11] = {(word)&handle};
    if (is("cufft")) arguments[1] = FFT_SIZE, arguments[2] = FFT_COMPLEX, arguments[3] = 1;
    if (is("curand")) arguments[1] = DEFAULT_GENERATOR;
    if (is("nccl")) arguments[1] = 1;
    if (is("nvrtc")) arguments[1] = (word) "__global__ void idle() {}";
    if (is("nvjitlink")) arguments[1] = 1, arguments[2] = (word)link_options;
    call(library, create, arguments);
    CALL(library, destroy, is("nvrtc") || is("nvjitlink") ? (word)&handle : handle);
}

/* Returns whether it retained the primary context for all the cycles. */
static bool run_cycle(const char *operand) {
    static const struct {
        const char *name, *stem, *create, *destroy;
        bool needs_context;
    } pairs[] = {{"stream", NULL, "cuStreamCreate", "cuStreamDestroy_v2", true},
                 {"event", NULL, "cuEventCreate", "cuEventDestroy_v2", true},
                 {"context", NULL, "cuCtxCreate_v2", "cuCtxDestroy_v2", false},
#define X(name, ...) {#name, __VA_ARGS__},
                 LIBRARY_PROBES(X)};
    static void *library;
    if (is("init")) start_driver();
    if (is("reset")) launch_and_reset();
    if (is("load")) {
        void *loaded = dlopen(operand, RTLD_NOW);
        if (!loaded) give_up(operand, dlerror());
        dlclose(loaded);
    }
    for (size_t i = 0; i < sizeof pairs / sizeof *pairs; i++) {
        if (!is(pairs[i].name)) continue;
        if (!library) {
            if (pairs[i].needs_context) use_primary_context();
            if (!pairs[i].stem) start_driver();
            library = pairs[i].stem ? open_library(pairs[i].stem) : driver;
        }
        create_and_destroy(library, pairs[i].create, pairs[i].destroy);
        return pairs[i].needs_context;
    }
    return false;
}

int main(int argc, char **argv) {
    if (argc < 3) return fputs("Run this through 'culeak probe'.\n", stderr), PROBE_CANNOT_RUN;
    probe_name = argv[1];
    long cycles = strtol(argv[2], NULL, 10), step = cycles / (isatty(STDERR_FILENO) ? 100 : 4);
    bool holds_context = false;
    for (long cycle = 1; cycle <= cycles; cycle++) {
        holds_context = run_cycle(argc > 3 ? argv[3] : "");
        culeak_mark(probe_name);
        if (step < 2 || cycle % step == 0)
            fprintf(stderr, "cycle %ld of %ld%s", cycle, cycles, isatty(STDERR_FILENO) ? "\r" : "\n");
    }
    if (isatty(STDERR_FILENO)) fputs("\033[K", stderr);
    if (holds_context) CALL(driver, "cuDevicePrimaryCtxRelease_v2", 0);
    return 0;
}
