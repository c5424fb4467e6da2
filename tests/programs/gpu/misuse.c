/* Releases that go wrong. A failed one prints the driver's error. */
#include <sys/mman.h>

#include "gpu.h"

static void print_error(CUresult error) { dprintf(STDOUT_FILENO, "%u\n", error); }

/* The first allocation may sit on a 4 GiB boundary, where cutting it to 32 bits would give a null pointer. */
NOINLINE static CUdeviceptr make_buffer(void) {
    CUdeviceptr first, buffer;
    CHECK(cuMemAlloc_v2(&first, 512));
    CHECK(cuMemAlloc_v2(&buffer, 1000));
    CHECK(cuMemFree_v2(first));
    return buffer;
}

NOINLINE static void *make_pinned_buffer(void) {
    void *buffer;
    CHECK(cuMemHostAlloc(&buffer, 1000, 0));
    return buffer;
}

CASE(address_of) {
    CUdeviceptr buffer = make_buffer();
    print_error(cuMemFree_v2(clean ? buffer : (uintptr_t)&buffer));
}

CASE(truncated) {
    CUdeviceptr buffer = make_buffer();
    print_error(cuMemFree_v2(clean ? buffer : (uint32_t)buffer));
}

CASE(sign_extended) {
    CUdeviceptr buffer = make_buffer();
    print_error(cuMemFree_v2(clean ? buffer : (CUdeviceptr)(int32_t)buffer));
}

CASE(interior) { print_error(cuMemFree_v2(make_buffer() + (clean ? 0 : 16))); }

CASE(pinned_freed_as_device) {
    void *buffer = make_pinned_buffer();
    print_error(clean ? cuMemFreeHost(buffer) : cuMemFree_v2((uintptr_t)buffer));
}

CASE(device_freed_as_pinned) {
    CUdeviceptr buffer = make_buffer();
    print_error(clean ? cuMemFree_v2(buffer) : cuMemFreeHost((void *)buffer));
}

NOINLINE static void first_release(CUdeviceptr buffer) { CHECK(cuMemFree_v2(buffer)); }

CASE(twice) {
    CUdeviceptr buffer = make_buffer();
    first_release(buffer);
    print_error(cuMemFree_v2(clean ? 0 : buffer));
}

CASE(twice_in_a_loop) {
    for (volatile int i = 0; i < 5; i++) twice();
}

static void free_in_callback(void *buffer) { print_error(cuMemFree_v2((uintptr_t)buffer)); }

static void do_nothing(void *buffer) {}

CASE(in_callback) {
    CUdeviceptr buffer = make_buffer();
    CHECK(cuLaunchHostFunc(NULL, clean ? do_nothing : free_in_callback, (void *)buffer));
    CHECK(cuCtxSynchronize());
    if (clean) CHECK(cuMemFree_v2(buffer));
}

CASE(after_reset) {
    CUdeviceptr buffer = make_buffer();
    CUcontext primary;
    if (clean) CHECK(cuMemFree_v2(buffer));
    CHECK(cuDevicePrimaryCtxReset_v2(0));
    CHECK(cuDevicePrimaryCtxRetain(&primary, 0));
    if (!clean) print_error(cuMemFree_v2(buffer));
    CHECK(cuDevicePrimaryCtxRelease_v2(0));
}

CASE(never_allocated) { print_error(cuMemFree_v2(clean ? 0 : 0x123456789000)); }

CASE(retried) {
    CUdeviceptr buffer = make_buffer();
    if (!clean) print_error(cuMemFree_v2(buffer + 16));
    CHECK(cuMemFree_v2(buffer));
}

/* Undefined on a real driver. */
CASE(event_twice) {
    CUevent event;
    CHECK(cuEventCreate(&event, 0));
    CHECK(cuEventDestroy_v2(event));
    if (!clean) print_error(cuEventDestroy_v2(event));
}

NOINLINE static char *make_registered(bool mapped) {
    char *block = mapped ? mmap(NULL, 16384, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0)
                         : aligned_alloc(4096, 16384);
    CHECK(cuMemHostRegister_v2(block + setting("OFFSET", 0), 8192, 0));
    if (clean) CHECK(cuMemHostUnregister(block + setting("OFFSET", 0)));
    return block;
}

CASE(freed_while_registered) { free(make_registered(false)); }

CASE(unmapped_while_registered) { CHECK(munmap(make_registered(true), 16384)); }
