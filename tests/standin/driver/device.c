/* Two devices: their address space, their memory budget, and the figure that NVML reads. */
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#include "driver.h"

/* Valgrind refuses a mapping of twice this. */
#define ADDRESS_SPACE_BYTES (32 * DEVICE_BYTES)

static uint64_t first_address;
static uint64_t used_bytes[DEVICE_COUNT];
static uint64_t requested_bytes[DEVICE_COUNT], hidden_bytes[DEVICE_COUNT];
static size_t card_bytes, others_bytes, extra_bytes, budget_bytes;
static bool publishes_requests;
static int usage_file = -1;

static size_t left_of(size_t whole, size_t part) { return part < whole ? whole - part : 0; }

void device_init(void) {
    /* Reading a device address faults, as it does on a real GPU. */
    void *space =
        mmap(NULL, ADDRESS_SPACE_BYTES, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (space == MAP_FAILED) abort();
    /* A pointer to the end of the mapping below must not look like one to the first allocation. */
    first_address = (uintptr_t)space + GRANULE_BYTES;

    card_bytes = fault_setting("STANDIN_CARD_MIB") * MIB;
    if (!card_bytes) card_bytes = DEVICE_BYTES;
    others_bytes = fault_setting("STANDIN_OTHERS_MIB") * MIB;
    extra_bytes = fault_setting("STANDIN_NVML_EXTRA_MIB") * MIB;
    publishes_requests = extra_bytes || fault_setting("STANDIN_NVML_REQUESTS");
    budget_bytes = left_of(card_bytes, others_bytes);
    if (budget_bytes > DEVICE_BYTES) budget_bytes = DEVICE_BYTES;

    const char *folder = getenv("STANDIN_NVML_FOLDER");
    if (!folder) return;
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/%d", folder, getpid());
    usage_file = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
}

static uint64_t held_bytes(CUdevice device) {
    return requested_bytes[device] ? requested_bytes[device] + hidden_bytes[device] + extra_bytes : 0;
}

static void publish_usage(void) {
    if (usage_file < 0) return;
    uint64_t figures[DEVICE_COUNT];
    for (CUdevice device = 0; device < DEVICE_COUNT; device++)
        figures[device] = publishes_requests ? held_bytes(device) : used_bytes[device];
    if (pwrite(usage_file, figures, sizeof figures, 0) < 0) abort();
}

void device_count_request(CUdevice device, int64_t change_bytes) {
    requested_bytes[device] += change_bytes;
    publish_usage();
}

void device_count_hidden(CUdevice device, int64_t change_bytes) {
    hidden_bytes[device] += change_bytes;
    publish_usage();
}

CUresult device_check(CUdevice device) {
    REQUIRE(device >= 0 && device < DEVICE_COUNT, INVALID_DEVICE);
    return CUDA_SUCCESS;
}

CUresult device_charge(CUdevice device, size_t size_bytes) {
    REQUIRE(size_bytes <= budget_bytes - used_bytes[device], OUT_OF_MEMORY);
    used_bytes[device] += size_bytes;
    publish_usage();
    return CUDA_SUCCESS;
}

void device_refund(CUdevice device, size_t size_bytes) {
    used_bytes[device] -= size_bytes;
    publish_usage();
}

/* Allocating just above the highest live address hands a freed address straight out again. */
uint64_t device_free_address(size_t alignment_bytes) {
    uint64_t address = first_address;
    EACH_OBJECT(object) {
        uint64_t end = object->handle + object->size_bytes;
        if (object->type <= LAST_ADDRESSED && end > address) address = end;
    }
    return round_up(address, alignment_bytes);
}

CUresult cuDeviceGetCount(int *count) {
    TRY(driver_ready());
    *count = DEVICE_COUNT;
    return CUDA_SUCCESS;
}

CUresult cuDeviceGet(CUdevice *device, int ordinal) {
    TRY(driver_ready());
    *device = ordinal;
    return device_check(ordinal);
}

CUresult cuDeviceGetName(char *name, int capacity, CUdevice device) {
    TRY(driver_ready());
    snprintf(name, capacity, "Stand-in GPU");
    return device_check(device);
}

CUresult cuDeviceTotalMem_v2(size_t *total_bytes, CUdevice device) {
    TRY(driver_ready());
    *total_bytes = card_bytes;
    return device_check(device);
}

CUresult cuDeviceGetAttribute(int *value, CUdevice_attribute attribute, CUdevice device) {
    TRY(driver_ready());
    TRY(device_check(device));
    switch (attribute) {
    case CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT: *value = MULTIPROCESSOR_COUNT; break;
    case CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR: *value = THREADS_PER_MULTIPROCESSOR; break;
    default: return CUDA_ERROR_INVALID_VALUE;
    }
    return CUDA_SUCCESS;
}

CUresult cuMemGetInfo_v2(size_t *free_bytes, size_t *total_bytes) {
    ENTER_CONTEXT();
    *total_bytes = card_bytes;
    *free_bytes = left_of(card_bytes, others_bytes + held_bytes(context->device));
    return CUDA_SUCCESS;
}
