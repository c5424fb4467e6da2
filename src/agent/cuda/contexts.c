/* Contexts, and what ends with them. */
#include <dlfcn.h>

#include "agent/cuda/bindings.h"
#include "agent/cuda/idle_contexts.h"
#include "agent/cuda/kernel_memory.h"
#include "agent/growth/cycles.h"
#include "agent/growth/shutdown.h"
#include "agent/handles/driver.h"
#include "agent/handles/misuse.h"

/* A device's primary context. Green contexts are views of it, so their resources end with it too. */
#define PRIMARY_SCOPE(device) ((uintptr_t)(device) + 1)

static uintptr_t primary_contexts[LEDGER_MAX_DEVICES];
static unsigned context_epoch = 1; /* Changes when a handle may name another context. */

static bool is_device(int device) { return device >= 0 && device < LEDGER_MAX_DEVICES; }

static void describe_device(int device) {
    if (!is_device(device) || ledger->devices[device].name) return;
    char name[128] = "";
    DRIVER_CALL("cuDeviceGetName", (uintptr_t)name, sizeof name - 1, (uintptr_t)device);
    DRIVER_CALL("cuDeviceTotalMem_v2", (uintptr_t)&ledger->devices[device].total_bytes, (uintptr_t)device);
    ledger->devices[device].name = ledger_add_text(name);
}

uintptr_t contexts_current(int *device) {
    static THREAD_LOCAL struct {
        uintptr_t context, scope;
        int device;
        unsigned epoch;
    } last;
    uintptr_t context = 0;
    *device = -1;
    if (DRIVER_CALL("cuCtxGetCurrent", (uintptr_t)&context) != 0 || !context) return 0;
    if (last.context != context || last.epoch != LOAD(context_epoch)) {
        unsigned epoch = LOAD(context_epoch);
        if (DRIVER_CALL("cuCtxGetDevice", (uintptr_t)device) != 0 || !agent_enter()) return context;
        struct resource created;
        bool is_own = resources_find(KIND_CONTEXT, context, &created) && created.target;
        agent_leave();
        if (agent_is_late()) describe_device(*device); /* The context may be older than the agent. */
        last = (__typeof__(last)){context, is_own ? context : PRIMARY_SCOPE(*device), *device, epoch};
    }
    *device = last.device;
    return last.scope;
}

/* A context that ends after exit has begun reclaims nothing: cudart's exit handler would hide every leak. */
static void end_context(uintptr_t scope) {
    ADD(context_epoch, 1);
    if (!agent_enter()) return;
    if (shutdown_is_exiting()) {
        misuse_note_shutdown();
    } else {
        resources_end_scope(scope, true);
        idle_contexts_remove(scope);
        cycles_end(SERIES_CONTEXT, "context");
    }
    agent_leave();
}

/* Other references are held inside the driver, so ask it rather than count. During exit it may be gone. */
static bool primary_is_active(int device, bool if_unknown) {
    unsigned flags;
    int active;
    if (shutdown_is_exiting()) return if_unknown;
    return DRIVER_CALL("cuDevicePrimaryCtxGetState", (uintptr_t)device, (uintptr_t)&flags,
                       (uintptr_t)&active) == 0
               ? active
               : if_unknown;
}

static void end_primary_if_inactive(int device) {
    if (!primary_is_active(device, !shutdown_is_exiting())) end_context(PRIMARY_SCOPE(device));
}

/* The sanitizer protects the addresses that the driver wants, and the driver calls that a lack of memory. */
static void note_if_under_asan(int status) {
    if (status != DRIVER_OUT_OF_MEMORY) return;
    if (agent_dlsym(RTLD_DEFAULT, "__asan_init"))
        agent_gap(GAP_NO_CUDA_UNDER_ASAN, NULL);
    else
        dlerror();
}

int on_init(struct hooked *hooked) {
    int status = hooked_forward_under(hooked, 0);
    note_if_under_asan(status);
    if (status == 0 && !ledger->driver_version)
        DRIVER_CALL("cuDriverGetVersion", (uintptr_t)&ledger->driver_version);
    return status;
}

int on_create_context(struct hooked *hooked) {
    struct resource made;
    int device = (int)hooked_other(hooked), status = hooked_create(hooked, KIND_CONTEXT, device, 0, &made);
    note_if_under_asan(status);
    made.target = !text_starts_with(hooked->row->call.name, "cuGreen"); /* It has resources of its own. */
    hooked_record(&made);
    ADD(context_epoch, 1);
    if (made.target) idle_contexts_add(made.value, made.site);
    if (status == 0) describe_device(device);
    return status;
}

static void forget_references(uintptr_t context) {
    if (!agent_enter()) return;
    struct resource reference;
    while (resources_take(KIND_CONTEXT, context, 0, &reference)) resources_count(&reference, -1);
    agent_leave();
}

int on_destroy_context(struct hooked *hooked) {
    shutdown_notice_exit(hooked->caller);
    int device;
    if (!shutdown_is_exiting() && contexts_current(&device) == hooked_handle(hooked))
        kernel_memory_check_heap();
    struct resource released;
    int status = hooked_release(hooked, &released);
    if (status != 0) return status;
    forget_references(hooked_handle(hooked));
    end_context(hooked_handle(hooked));
    return status;
}

int on_detach_context(struct hooked *hooked) {
    shutdown_notice_exit(hooked->caller);
    struct resource released;
    int status = hooked_release(hooked, &released);
    if (released.site && released.target) end_context(released.value);
    return status;
}

int on_destroy_green_context(struct hooked *hooked) {
    shutdown_notice_exit(hooked->caller);
    struct resource released;
    int status = hooked_release(hooked, &released);
    if (released.site) end_primary_if_inactive(ledger_site(released.site)->device);
    return status;
}

/* cudart and NVIDIA's libraries retain the primary context for themselves, and again after each reset. */
static bool is_programs_reference(const struct hooked *hooked) {
    if (hooked->via_cudart || !agent_enter()) return false;
    const struct module *caller = modules_find(caller_pc(hooked->caller));
    agent_leave();
    return !caller || (caller->maker != MAKER_NVIDIA && caller->maker != MAKER_CUDART);
}

int on_retain_primary(struct hooked *hooked) {
    struct resource made;
    int device = (int)hooked_other(hooked), status = hooked_create(hooked, KIND_CONTEXT, device, 0, &made);
    note_if_under_asan(status);
    if (status != 0) return status;
    if (!is_device(device)) {
        agent_gap(GAP_FIXED_LIMIT, "64 devices");
        return status;
    }
    primary_contexts[device] = made.value;
    idle_contexts_add(PRIMARY_SCOPE(device), made.site);
    if (is_programs_reference(hooked)) hooked_record(&made);
    describe_device(device);
    return status;
}

int on_release_primary(struct hooked *hooked) {
    shutdown_notice_exit(hooked->caller);
    int device = (int)hooked_other(hooked);
    bool was_active = primary_is_active(device, true);
    int status = hooked_forward_under(hooked, 0);
    if (!is_device(device)) return status;
    if (is_programs_reference(hooked) && agent_enter()) {
        struct resource reference;
        if (status != 0)
            misuse_note_failure(hooked->caller, &hooked->row->call, KIND_CONTEXT, primary_contexts[device],
                                status, NULL);
        else if (resources_take(KIND_CONTEXT, primary_contexts[device], 0, &reference)) {
            resources_count(&reference, -1);
            misuse_note_release(&reference, sites_stack_of(hooked->caller));
        }
        agent_leave();
    }
    if (status == 0 && was_active) end_primary_if_inactive(device);
    return status;
}

static void check_heap_of_primary(int device) {
    int current;
    if (!shutdown_is_exiting() && contexts_current(&current) == PRIMARY_SCOPE(device))
        kernel_memory_check_heap();
}

int on_reset_primary(struct hooked *hooked) {
    shutdown_notice_exit(hooked->caller);
    int device = (int)hooked_other(hooked);
    bool was_active = primary_is_active(device, true);
    if (was_active) check_heap_of_primary(device);
    int status = hooked_forward_under(hooked, 0);
    if (status != 0 || !was_active) return status;
    /* They hold nothing once the context is gone, and whoever uses it again must retain it again. */
    if (is_device(device) && !shutdown_is_exiting()) forget_references(primary_contexts[device]);
    end_context(PRIMARY_SCOPE(device));
    return status;
}
