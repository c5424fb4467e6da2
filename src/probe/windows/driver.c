#include "probe/windows/driver.h"

#include <stdlib.h>
#include <windows.h>

#include "probe/windows/output.h"

typedef uintptr_t word;
typedef int function(word, word, word, word, word, word, word, word, word, word, word);

static HMODULE driver;

static void call(const char *name, const word a[11]) {
    function *found = (function *)(void *)GetProcAddress(driver, name);
    if (!found) output_failure("nvcuda.dll has no %s", name);
    stacks_hook_modules();
    stacks_set_call(name);
    int status = found(a[0], a[1], a[2], a[3], a[4], a[5], a[6], a[7], a[8], a[9], a[10]);
    stacks_set_call(NULL);
    if (status != 0) output_failure("%s returned error %d", name, status);
}
#define CALL(name, ...) call(name, (const word[11]){__VA_ARGS__})

void driver_load(void) {
    if (!(driver = LoadLibraryA("nvcuda.dll")))
        output_failure("nvcuda.dll could not be loaded (error %lu). Is NVIDIA's driver installed?",
                       GetLastError());
}

/* NVIDIA's own number is the last five digits of the file's: 32.0.15.6094 is 560.94. */
static void output_driver_version(void) {
    WCHAR path[4 * MAX_PATH];
    DWORD size_bytes =
        GetModuleFileNameW(driver, path, ARRAYSIZE(path)) ? GetFileVersionInfoSizeW(path, NULL) : 0;
    void *resource = size_bytes ? malloc(size_bytes) : NULL;
    VS_FIXEDFILEINFO *info;
    UINT length;
    if (resource && GetFileVersionInfoW(path, 0, size_bytes, resource) &&
        VerQueryValueW(resource, L"\\", (void **)&info, &length)) {
        int third = HIWORD(info->dwFileVersionLS), fourth = LOWORD(info->dwFileVersionLS);
        output_line("driver %d.%02d (nvcuda.dll %d.%d.%d.%d)", third % 10 * 100 + fourth / 100, fourth % 100,
                    HIWORD(info->dwFileVersionMS), LOWORD(info->dwFileVersionMS), third, fourth);
    }
    free(resource);
}

void driver_output_versions(void) {
    int version = 0;
    char name[256] = "";
    CALL("cuDriverGetVersion", (word)&version);
    CALL("cuDeviceGetName", (word)name, sizeof name - 1, 0);
    output_driver_version();
    output_line("cuda %d", version);
    output_line("gpu %s", name);
}

void driver_init(void) { CALL("cuInit", 0); }

void driver_create_and_destroy_context(void) {
    word context = 0;
    CALL("cuCtxCreate_v2", (word)&context, 0, 0);
    CALL("cuCtxDestroy_v2", context);
}

void driver_launch_and_reset(void) {
    static const char kernel[] =
        ".version 6.0\n.target sm_50\n.address_size 64\n.visible .entry idle() { ret; }\n";
    word context = 0, module = 0, idle = 0;
    CALL("cuDevicePrimaryCtxRetain", (word)&context, 0);
    CALL("cuCtxSetCurrent", context);
    CALL("cuModuleLoadData", (word)&module, (word)kernel);
    CALL("cuModuleGetFunction", (word)&idle, module, (word) "idle");
    CALL("cuLaunchKernel", idle, 1, 1, 1, 1, 1, 1);
    CALL("cuCtxSynchronize", 0);
    CALL("cuModuleUnload", module);
    CALL("cuDevicePrimaryCtxRelease_v2", 0);
    CALL("cuDevicePrimaryCtxReset_v2", 0);
}
