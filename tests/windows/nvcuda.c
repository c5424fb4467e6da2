/* A stand-in for NVIDIA's driver on Windows. Like the real one, it keeps much from its start and uses the
 * heap in each call. STANDIN_FAULT in the environment picks what it does wrong:
 *
 *     context   each context loses 5,720 bytes in two blocks, one from malloc and one from a private heap
 *     tiny      each context loses 8 bytes
 *     unseen    each context loses 300 bytes, by a call that is in no import table
 *     cache     the first four contexts each keep 1,000 bytes
 *     failure   cuInit fails
 */
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <windows.h>

#define EXPORT __declspec(dllexport) int

static HANDLE private_heap;
static void *primary;
static void *volatile last_block;
static int contexts;

static bool has_fault(const char *name) {
    const char *fault = getenv("STANDIN_FAULT");
    return fault && strcmp(fault, name) == 0;
}

static void *make_context(void) {
    void *(WINAPI * allocate)(HANDLE, DWORD, SIZE_T) =
        (void *)GetProcAddress(GetModuleHandleA("ntdll.dll"), "RtlAllocateHeap");
    if (has_fault("context")) last_block = malloc(4096), last_block = HeapAlloc(private_heap, 0, 1624);
    if (has_fault("tiny")) last_block = malloc(8);
    if (has_fault("unseen")) last_block = allocate(GetProcessHeap(), 0, 300);
    if (has_fault("cache") && contexts++ < 4) last_block = malloc(1000);
    return realloc(malloc(100), 70000);
}

EXPORT cuInit(unsigned flags) {
    if (has_fault("failure")) return 100;
    if (private_heap) return 0;
    private_heap = HeapCreate(0, 0, 0);
    for (int i = 0; i < 2000; i++) last_block = malloc(1000);
    return 0;
}

EXPORT cuDriverGetVersion(int *version) { return *version = 12060, 0; }
EXPORT cuDeviceGetName(char *name, int length, int device) {
    return !lstrcpynA(name, "Stand-in GPU", length);
}
EXPORT cuCtxCreate_v2(void **context, unsigned flags, int device) { return !(*context = make_context()); }
EXPORT cuCtxDestroy_v2(void *context) { return free(context), 0; }
EXPORT cuDevicePrimaryCtxRetain(void **context, int device) { return !(*context = primary = make_context()); }
EXPORT cuDevicePrimaryCtxRelease_v2(int device) { return 0; }
EXPORT cuDevicePrimaryCtxReset_v2(int device) { return free(primary), 0; }
EXPORT cuCtxSetCurrent(void *context) { return context != primary; }
EXPORT cuCtxSynchronize(void) { return 0; }
EXPORT cuModuleLoadData(void **module, const char *image) { return !(*module = _strdup(image)); }
EXPORT cuModuleGetFunction(void **function, char *module, const char *name) {
    return !(*function = strstr(module, name));
}
EXPORT cuModuleUnload(void *module) { return free(module), 0; }
EXPORT cuLaunchKernel(void *function) { return !function; }
