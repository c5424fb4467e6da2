/* A libnvidia-ml.so.1 that reads the usage which each stand-in driver leaves in STANDIN_NVML_FOLDER. */
#include <dirent.h>
#include <fcntl.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <unistd.h>

#include "faults.h"

enum { SUCCESS = 0, INVALID_ARGUMENT = 2, INSUFFICIENT_SIZE = 7, DRIVER_NOT_LOADED = 9, DEVICE_COUNT = 2 };

struct process_info {
    unsigned pid;
    unsigned long long used_bytes;
    unsigned gpu_instance, compute_instance;
};

static const unsigned devices[DEVICE_COUNT] = {0, 1};

static uint64_t used_bytes(DIR *folder, const char *name, unsigned device) {
    uint64_t used = 0;
    int file = openat(dirfd(folder), name, O_RDONLY | O_CLOEXEC);
    if (file < 0) return 0;
    if (pread(file, &used, sizeof used, (off_t)(device * sizeof used)) != sizeof used) used = 0;
    close(file);
    return used;
}

#pragma GCC visibility push(default)

int nvmlInit_v2(void) { return fault_setting("STANDIN_NVML_BROKEN") ? DRIVER_NOT_LOADED : SUCCESS; }

int nvmlShutdown(void) { return SUCCESS; }

int nvmlSystemGetDriverVersion(char *version, unsigned capacity) {
    snprintf(version, capacity, "580.0.0");
    return SUCCESS;
}

int nvmlDeviceGetCount_v2(unsigned *count) {
    *count = DEVICE_COUNT;
    return SUCCESS;
}

int nvmlDeviceGetHandleByIndex_v2(unsigned index, const unsigned **device) {
    if (index >= DEVICE_COUNT) return INVALID_ARGUMENT;
    *device = &devices[index];
    return SUCCESS;
}

int nvmlDeviceGetComputeRunningProcesses_v3(const unsigned *device, unsigned *count,
                                            struct process_info *processes) {
    unsigned capacity = *count;
    *count = 0;
    const char *path = getenv("STANDIN_NVML_FOLDER");
    DIR *folder = path ? opendir(path) : NULL;
    if (!folder) return SUCCESS;
    for (struct dirent *entry; (entry = readdir(folder));) {
        int pid = atoi(entry->d_name);
        uint64_t used = pid > 0 && kill(pid, 0) == 0 ? used_bytes(folder, entry->d_name, *device) : 0;
        if (used == 0) continue;
        if (*count < capacity) processes[*count] = (struct process_info){pid, used, ~0U, ~0U};
        ++*count;
    }
    closedir(folder);
    /* Process 1 stands for all the others. */
    uint64_t others_bytes = fault_setting("STANDIN_OTHERS_MIB") << 20;
    if (others_bytes) {
        if (*count < capacity) processes[*count] = (struct process_info){1, others_bytes, ~0U, ~0U};
        ++*count;
    }
    return *count > capacity ? INSUFFICIENT_SIZE : SUCCESS;
}

#pragma GCC visibility pop
