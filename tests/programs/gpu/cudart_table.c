/* Finds where the real static cudart keeps cuMemAlloc. At "count" it says how many of those words still hold
 * it, and at "allocate" it calls through each. See tests/attaching.py. */
#include <dlfcn.h>
#include <sys/prctl.h>

#include "host/host.h"

int cudaGetDeviceCount(int *count);

typedef int allocator(void **address, size_t size_bytes);
extern allocator *data_start[], *end[];

int main(void) {
    prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY); /* Under Yama, only an ancestor could attach otherwise. */
    int count = 0;
    cudaGetDeviceCount(&count);
    void *driver = dlopen("libcuda.so.1", RTLD_NOW), *context, *address;
    allocator *real = dlsym(driver, "cuMemAlloc_v2"), *volatile * places[16];
    REQUIRE(((int (*)(int))dlsym(driver, "cuInit"))(0) == 0);
    REQUIRE(((int (*)(void **, int, int))dlsym(driver, "cuCtxCreate_v2"))(&context, 0, 0) == 0);
    count = 0;
    for (allocator **word = data_start; word < end && count < 16; word++)
        if (*word == real) places[count++] = word;
    dprintf(STDOUT_FILENO, "ready\n");
    for (char line[32]; fgets(line, sizeof line, stdin);) {
        int answer = 0;
        for (int i = 0; i < count; i++)
            answer += *line == 'a' ? (*places[i])(&address, 4096) == 0 : *places[i] == real;
        dprintf(STDOUT_FILENO, "%d\n", answer);
    }
    return 0;
}
