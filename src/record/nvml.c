#include "record/nvml.h"

#include <dlfcn.h>
#include <pthread.h>
#include <signal.h>

#include "base/files.h"

enum { MAX_USES = 512, PERIOD_MS = 100 };

struct nvml_use {
    unsigned pid;
    unsigned long long bytes;
    unsigned gpu_instance, compute_instance;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct nvml_use uses[MAX_USES];
static unsigned use_count;
static uint64_t uses_ns;
static char driver_name[96];
static enum nvml_state state = NVML_NOT_ASKED;

static void set_state(enum nvml_state now) { __atomic_store_n(&state, now, __ATOMIC_RELEASE); }

static void *keep_asking(void *unused) {
    void *library = dlopen("libnvidia-ml.so.1", RTLD_NOW);
    if (!library) {
        set_state(NVML_MISSING);
        return NULL;
    }
    int (*init)(void) = dlsym(library, "nvmlInit_v2");
    int (*get_count)(unsigned *) = dlsym(library, "nvmlDeviceGetCount_v2");
    int (*get_device)(unsigned, void **) = dlsym(library, "nvmlDeviceGetHandleByIndex_v2");
    int (*get_uses)(void *, unsigned *, struct nvml_use *) =
        dlsym(library, "nvmlDeviceGetComputeRunningProcesses_v3");
    int (*get_driver)(char *, unsigned) = dlsym(library, "nvmlSystemGetDriverVersion");
    unsigned device_count = 0;
    if (!init || !get_count || !get_device || !get_uses || init() != 0 || get_count(&device_count) != 0) {
        set_state(NVML_FAILED);
        return NULL;
    }
    char name[sizeof driver_name] = "";
    if (get_driver) get_driver(name, sizeof name - 1);
    for (unsigned round = 0;; round++) {
        static struct nvml_use found[MAX_USES];
        unsigned total = 0;
        uint64_t start_ns = now_ns();
        for (unsigned i = 0; i < device_count; i++) {
            void *device;
            unsigned count = MAX_USES - total;
            if (get_device(i, &device) == 0 && get_uses(device, &count, found + total) == 0) total += count;
        }
        pthread_mutex_lock(&lock);
        if (round == 0) memcpy(driver_name, name, sizeof name);
        memcpy(uses, found, total * sizeof *uses);
        use_count = total;
        uses_ns = start_ns;
        pthread_mutex_unlock(&lock);
        set_state(NVML_ANSWERED);
        /* Asking takes a lock in the driver that the program needs too. */
        sleep_ns(PERIOD_MS * MILLISECOND_NS + 20 * (now_ns() - start_ns));
    }
}

static void start(void) {
    pthread_t thread;
    sigset_t all, old;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &old);
    if (pthread_create(&thread, NULL, keep_asking, NULL) == 0) pthread_detach(thread);
    pthread_sigmask(SIG_SETMASK, &old, NULL);
}

int64_t nvml_process_bytes(int pid, uint64_t *asked_ns) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, start);
    int64_t bytes = -1;
    pthread_mutex_lock(&lock);
    *asked_ns = uses_ns;
    for (unsigned i = 0; i < use_count; i++)
        if (uses[i].pid == (unsigned)pid && uses[i].bytes < 1ull << 50)
            bytes = (bytes < 0 ? 0 : bytes) + (int64_t)uses[i].bytes;
    pthread_mutex_unlock(&lock);
    return bytes;
}

enum nvml_state nvml_state(void) { return __atomic_load_n(&state, __ATOMIC_ACQUIRE); }

const char *nvml_driver_name(void) {
    pthread_mutex_lock(&lock);
    bool is_known = *driver_name;
    pthread_mutex_unlock(&lock);
    return is_known ? driver_name : NULL;
}
