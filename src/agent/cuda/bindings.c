#include "agent/cuda/bindings.h"

#include <dlfcn.h>
#include <errno.h>
#include <string.h>

#include "agent/cuda/call_names.h"
#include "agent/cuda/cudart.h"
#include "agent/cuda/launches.h"
#include "agent/cuda/newer_calls.h"
#include "agent/handles/driver.h"
#include "agent/loader/exports.h"

struct binding {
    struct call_row *row;
    void *real;
    unsigned asker;        /* See cudart.h. */
    uintptr_t cudart_call; /* The last place known to be cudart's, with the modules' epoch above it. */
    char name[MAX_CALL_NAME_BYTES];
};

/* Filled without a lock. Two threads may bind one function twice, which is harmless. */
static struct binding bindings[ARCH_BOUND_STUBS];
static unsigned binding_count;

static struct index exports; /* (calling module's serial, row) to the real function. */
static unsigned exports_epoch;

static struct module *module_at(uintptr_t address) {
    if (!agent_enter()) return NULL;
    struct module *module = modules_find(address);
    agent_leave();
    return module;
}

static bool is_ours(const void *function) {
    Dl_info own, other;
    const struct module *module = module_at((uintptr_t)function);
    if (module) return module->maker == MAKER_CULEAK;
    return dladdr((void *)is_ours, &own) && dladdr(function, &other) && own.dli_fbase == other.dli_fbase;
}

/* Looks in a loaded library and its dependencies, or for NULL in the global scope. */
static void *find_in(const char *library, const char *name) {
    void *handle = NEXT(dlopen)(library, RTLD_LAZY | RTLD_NOLOAD);
    void *found = handle ? agent_dlsym(handle, name) : NULL;
    if (handle) NEXT(dlclose)(handle);
    if (!found) dlerror();
    return found && !is_ours(found) ? found : NULL;
}

/* RTLD_NEXT alone would miss libraries that were loaded locally, as Python loads them. A module's own
 * dependency comes first, unless another interposer wants the call. */
static void *find_for_caller(const struct module *caller, const char *name) {
    void *next = agent_dlsym(RTLD_NEXT, name);
    if (!next) dlerror();
    const struct module *owner = next ? module_at((uintptr_t)next) : NULL;
    if (next && (!owner || owner->maker != MAKER_NVIDIA)) return next;
    void *own = caller && *caller->loader_name ? find_in(caller->loader_name, name) : NULL;
    return own ? own : next;
}

static void *find_anywhere(const struct module *caller, const char *name) {
    void *real = find_for_caller(caller, name);
    if (!real) real = find_in("libcuda.so.1", name);
    size_t count;
    const struct module *modules = modules_all(&count);
    for (size_t i = 0; !real && i < count; i++)
        if (modules[i].span.end && modules[i].loader_name && *modules[i].loader_name)
            real = find_in(modules[i].loader_name, name);
    return real;
}

static void *resolve_export(unsigned row, uintptr_t pc) {
    const struct module *caller = module_at(pc);
    uint64_t key = (uint64_t)(caller ? caller->serial : 0) << 32 | (row + 1);
    unsigned epoch = LOAD(modules_nvidia_unloads);
    void *real = LOAD(exports_epoch) == epoch ? (void *)index_get(&exports, key) : NULL;
    if (real) return real;
    int saved_errno = errno;
    real = find_anywhere(caller, call_rows[row].call.name);
    if (caller) newer_calls_check_imports(caller);
    errno = saved_errno;
    if (real && module_at((uintptr_t)real) &&
        agent_enter()) { /* Once its module is known, so is its unloading. */
        lock_acquire(&resources_lock);
        if (exports_epoch != epoch) index_erase_locked(&exports, 0, UINT64_MAX, NULL);
        STORE(exports_epoch, epoch);
        index_put_locked(&exports, key, (uintptr_t)real);
        lock_release(&resources_lock);
        agent_leave();
    }
    return real;
}

static bool is_called_by_cudart(struct binding *binding, uintptr_t pc) {
    uintptr_t call = pc ^ (uintptr_t)LOAD(modules_epoch) << 48;
    if (LIKELY(LOAD(binding->cudart_call) == call)) return true;
    if (!cudart_note_call(binding->asker, pc)) return false;
    STORE(binding->cudart_call, call);
    return true;
}

bool bindings_resolve(unsigned stub, struct hooked *hooked) {
    if (stub < ARCH_FIRST_BOUND_STUB) {
        hooked->row = &call_rows[stub];
        hooked->real = resolve_export(stub, caller_pc(hooked->caller));
        return hooked->real;
    }
    struct binding *binding = &bindings[stub - ARCH_FIRST_BOUND_STUB];
    hooked->row = binding->row;
    hooked->real = binding->real;
    hooked->name = *binding->name ? binding->name : NULL;
    hooked->via_cudart = is_called_by_cudart(binding, caller_pc(hooked->caller));
    return true;
}

bool bindings_is_nested(const struct hooked *outer, const struct hooked *inner) {
    if (inner->row->handler == on_lookup) return false;
    if (kind_has(inner->row->kind, KIND_LIBRARY_HANDLE)) return inner->row->kind == outer->row->kind;
    if (kind_has(outer->row->kind, KIND_LIBRARY_HANDLE)) return false;
    if (outer->row->handler == on_device_memory_for_caller) return inner->row->handler == outer->row->handler;
    /* The driver calling itself, or an interposer passing the call on, rather than a callback of the
     * program's. */
    const struct module *caller = module_at(caller_pc(inner->caller));
    return caller && (caller->maker == MAKER_CULEAK || range_holds(caller->span, (uintptr_t)outer->real));
}

static void *bind(struct call_row *row, void *real, unsigned asker, const char *name) {
    void *counting = row->handler == on_launch ? launches_bind(real, row->handle_argument) : NULL;
    if (counting) return counting;
    unsigned index = 0, count = LOAD(binding_count);
    while (
        index < count && index < ARCH_BOUND_STUBS &&
        (LOAD(bindings[index].real) != real || bindings[index].row != row || bindings[index].asker != asker))
        index++;
    if (index == count && (index = ADD(binding_count, 1) - 1) < ARCH_BOUND_STUBS) {
        bindings[index] = (struct binding){.row = row, .asker = asker};
        if (name) strncpy(bindings[index].name, name, MAX_CALL_NAME_BYTES - 1);
        STORE(bindings[index].real, real);
    }
    if (index < ARCH_BOUND_STUBS) return (void *)(arch_bound_stubs + (size_t)index * ARCH_STUB_BYTES);
    agent_gap(GAP_UNTRACKED_CALL, row->call.name);
    return real;
}

void *bindings_stub(struct call_row *row, void *real) { return bind(row, real, 0, NULL); }

void *bindings_cudart_stub(struct call_row *row, void *real) {
    return bind(row, real, CUDART_UNSEEN_ASKER, NULL);
}

bool bindings_is_hooked_globally(const char *name) {
    void *found = agent_dlsym(RTLD_NEXT, name);
    if (!found) dlerror();
    return found && is_ours(found);
}

static struct call_row *unknown_row(void) { return call_rows; }

/* With no export of the agent's in the way, every answer but NVIDIA's function is dlsym's to give. */
static bool look_up_unexported(struct call_row *row, void *handle, const char *name, void **answer) {
    if (handle == RTLD_NEXT) return false;
    /* RTLD_DEFAULT would keep the library loaded for good, and it may be another maker's. */
    void *found = handle == RTLD_DEFAULT ? find_in(NULL, name) : agent_dlsym(handle, name);
    const struct module *owner = found ? module_at((uintptr_t)found) : NULL;
    if (!owner || owner->maker != MAKER_NVIDIA) return false;
    /* The caller's own lookup would have kept it loaded, so the function may be called after dlclose. */
    if (handle == RTLD_DEFAULT) agent_dlsym(RTLD_DEFAULT, name);
    *answer = bindings_stub(row, found);
    return true;
}

bool bindings_look_up(void *handle, const char *name, uintptr_t pc, void **answer) {
    struct call_row *row = call_names_unexported_row(name);
    if (row) return look_up_unexported(row, handle, name, answer);
    row = call_names_row(name);
    bool is_global = handle == RTLD_DEFAULT || handle == RTLD_NEXT;
    if (is_global && agent_is_late()) return false; /* The agent's exports are then in nobody's way. */
    if ((!row && (is_global || !is_driver_call_name(name))) || !agent_enter()) return false;
    const struct module *caller = modules_find(pc);
    /* What a forwarding libcuda passes on has been through a hook already. */
    bool is_forwarder = caller && module_is_libcuda(path_file_name(module_path(caller)));
    agent_leave();
    if (is_forwarder && !is_global) return false;
    unsigned asker = is_global ? 0 : cudart_note_lookup(name, pc);
    if (!row && !newer_calls_include(name)) return false;
    void *found = is_global ? NULL : agent_dlsym(handle, name);
    if (!is_global && !found) return false;
    if (is_global || is_ours(found)) {
        /* The agent's own symbol must not make CUDA seem present where it is not. */
        if (find_for_caller(caller, name) || !is_ours(agent_dlsym(RTLD_DEFAULT, name))) return false;
        *answer = agent_dlsym(RTLD_NEXT, name); /* Fails, and leaves the error for dlerror. */
        return true;
    }
    if (row && row->handler == on_lookup) cudart_note_opener(pc);
    *answer = bind(row ? row : unknown_row(), found, asker, row ? NULL : name);
    return true;
}

void *bindings_driver_function(uintptr_t *cache, const char *name) {
    unsigned epoch = LOAD(modules_nvidia_unloads);
    if (LOAD(cache[1]) != (uintptr_t)epoch + 1) {
        void *function = find_in("libcuda.so.1", name);
        cache[0] = (uintptr_t)(function ? function : find_for_caller(NULL, name));
        if (cache[0]) STORE(cache[1], (uintptr_t)epoch + 1); /* The driver may yet be loaded. */
    }
    return (void *)cache[0];
}

/* The returned pointer is what identifies a call: that holds whatever versions a later driver adds. */
static struct call_row *identify(void *function, const char *base, int version, uint64_t flags,
                                 const char **name) {
    struct call_row *by_version = NULL;
    bool is_hooked = false;
    /* Behind a forwarding libcuda.so.1, the answer is an export of the library that it forwards to. */
    const struct module *owner = module_at((uintptr_t)function);
    for (struct call_row *row = unknown_row() + 1; row < call_rows + call_row_count; row++) {
        if (!newer_calls_has_base(row, base, strlen(base))) continue;
        is_hooked = true;
        if ((owner && exports_find(owner, row->call.name) == function) ||
            find_in("libcuda.so.1", row->call.name) == function)
            return row;
        bool is_per_thread = strstr(row->call.name, "_ptsz");
        if (row->version <= version && (!is_per_thread || flags == DRIVER_LOOKUP_PER_THREAD))
            by_version = row;
    }
    if (!is_hooked && version > NEWEST_KNOWN_VERSION && newer_calls_include(base)) {
        *name = base;
        return unknown_row();
    }
    if (!is_hooked || (by_version && by_version->handler == on_launch)) return NULL;
    Dl_info symbol;
    bool is_exported = dladdr(function, &symbol) && symbol.dli_saddr == function && symbol.dli_sname;
    if (by_version && !is_exported && version <= NEWEST_KNOWN_VERSION) return by_version;
    *name = is_exported ? symbol.dli_sname : base;
    return by_version ? unknown_row() : NULL;
}

int on_lookup(struct hooked *hooked) {
    const char *base = (const char *)hooked_word(hooked, 0), *name = NULL;
    void **function = (void **)hooked_word(hooked, 1);
    unsigned asker = base ? cudart_note_lookup(base, caller_pc(hooked->caller)) : 0;
    int status = hooked_forward(hooked);
    if (status != 0 || !base || !function || !*function || is_ours(*function)) return status;
    struct call_row *row =
        identify(*function, base, (int)hooked_word(hooked, 2), hooked_word(hooked, 3), &name);
    if (row) *function = bind(row, *function, asker, name);
    return status;
}
