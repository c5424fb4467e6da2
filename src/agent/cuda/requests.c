/* The module's objects form a tree: a client has devices, and those have subdevices and memory. A record's
 * `value` names its object, `scope` its parent, and `target` the module's number for its GPU, plus 1. */
#include "agent/cuda/requests.h"

#include <errno.h>
#include <stdarg.h>
#include <sys/ioctl.h>

#include "agent/cuda/calls.h"
#include "agent/cuda/kernel_interface.h"
#include "agent/growth/shutdown.h"

THREAD_LOCAL struct request_purpose requests_purpose;

/* CUDA numbers the GPUs otherwise, and shows how when it makes a context. Each is that number plus 1. */
static int8_t device_numbers[LEDGER_MAX_DEVICES + 1];

struct object {
    uint32_t client, parent, handle;
};

static uint64_t key_of(uint32_t client, uint32_t handle) { return (uint64_t)client << 32 | handle; }

static void remove_tree_locked(uint64_t key, bool may_have_children) {
    struct resource *own = resources_find_locked(FAMILY_KERNEL_OBJECT, key, 0);
    if (own) {
        may_have_children = !own->bytes;
        sites_add(own->site, -1, -(int64_t)own->bytes, 0);
        resources_remove_locked(own);
    }
    size_t count;
    const struct resource *all = resources_all(&count);
    for (size_t i = 1; may_have_children && i < count; i++)
        if (all[i].family == FAMILY_KERNEL_OBJECT && all[i].scope == key)
            remove_tree_locked(all[i].value, false);
}

/* A context begins with local memory, and the driver replaces that in whichever call first needs more. So a
 * large request is local memory if the release of the old comes just before it or just after. */
enum { LEAST_REPLACED_BYTES = 32 << 20 };
static THREAD_LOCAL struct {
    struct resource released;
    uint64_t requested_key;
} replacement;

static bool may_be_local_memory(const struct resource *object) {
    if (object->bytes < LEAST_REPLACED_BYTES || !object->site) return false;
    const struct ledger_site *site = ledger_site(object->site);
    return site->kind == KIND_LOCAL || (site->under && ledger_site(site->under)->kind == KIND_CONTEXT);
}

/* Most programs need a little more than the default, and that stays the context's. */
static void settle_replacement(void) {
    if (!replacement.released.site || !replacement.requested_key) return;
    lock_acquire(&resources_lock);
    struct resource *object = resources_find_locked(FAMILY_KERNEL_OBJECT, replacement.requested_key, 0);
    if (object && object->bytes < 2 * replacement.released.bytes) {
        sites_add(object->site, -1, -(int64_t)object->bytes, 0);
        sites_add(object->site = replacement.released.site, 1, (int64_t)object->bytes, 0);
        requests_purpose.largest_bytes = 0;
    } else if (object) {
        object->site = sites_move_to_kind(object->site, KIND_LOCAL, 0, object->bytes);
    }
    lock_release(&resources_lock);
    replacement = (__typeof__(replacement)){0};
}

/* cudart's exit handler ends the context, and that must not take from what the program has left open. */
static void note_free(struct object object) {
    shutdown_before_release();
    if (shutdown_is_exiting()) return;
    uint64_t key = key_of(object.client, object.handle);
    lock_acquire(&resources_lock);
    const struct resource *own = resources_find_locked(FAMILY_KERNEL_OBJECT, key, 0);
    if (own && may_be_local_memory(own))
        replacement.released = *own;
    else if (own && own->bytes)
        replacement = (__typeof__(replacement)){0};
    remove_tree_locked(key, object.handle == object.client);
    lock_release(&resources_lock);
    settle_replacement();
}

static uint32_t gpu_of_parent(struct object object) {
    struct resource parent = {0};
    resources_find(FAMILY_KERNEL_OBJECT, key_of(object.client, object.parent), &parent);
    return parent.target;
}

static void note_object(struct object object, uint32_t gpu, uint32_t site, uint64_t size_bytes) {
    uint64_t key = key_of(object.client, object.handle);
    lock_acquire(&resources_lock);
    remove_tree_locked(key, false);
    if (object.handle != object.parent &&
        resources_insert_locked((struct resource){.value = key,
                                                  .scope = key_of(object.client, object.parent),
                                                  .bytes = size_bytes,
                                                  .site = site,
                                                  .target = gpu,
                                                  .family = FAMILY_KERNEL_OBJECT}))
        sites_add(site, 1, (int64_t)size_bytes, 1);
    lock_release(&resources_lock);
}

static enum kind kind_for(const struct ledger_site *under) {
    if (requests_purpose.is_launch) return KIND_CODE;
    if (requests_purpose.is_backing || (under && kind_is_memory(under->kind))) return KIND_BACKING;
    return under && (under->kind == KIND_MODULE || under->kind == KIND_LIBRARY) ? KIND_CODE : KIND_DRIVER;
}

static void note_memory(struct caller caller, struct object object, uint64_t size_bytes) {
    static struct call outside_cuda = {"ioctl", NULL, 0, 0}, launch = {"cuLaunchKernel", NULL, 0, 0};
    if (!size_bytes || size_bytes >> 48) {
        ledger->request_state = REQUESTS_UNKNOWN_LAYOUT;
        return;
    }
    if (ledger->request_state == REQUESTS_UNSEEN) ledger->request_state = REQUESTS_READ;
    uint32_t gpu = gpu_of_parent(object), outer = tls.under;
    const struct ledger_site *under = outer ? ledger_site(outer) : NULL;
    if (gpu && under && under->kind == KIND_CONTEXT && !device_numbers[gpu])
        device_numbers[gpu] = (int8_t)(under->device + 1);
    const struct hooked *hooked = tls.cuda_call;
    struct call *call = requests_purpose.is_launch ? &launch : hooked ? &hooked->row->call : &outside_cuda;
    enum kind kind = kind_for(under);
    if (requests_purpose.is_launch) tls.under = 0;
    if (kind == KIND_BACKING && requests_purpose.pool_site) tls.under = requests_purpose.pool_site;
    uint32_t site = sites_of_call(caller, call, kind, device_numbers[gpu] - 1, 0);
    tls.under = outer;
    note_object(object, gpu, site, size_bytes);
    if (requests_purpose.is_launch && size_bytes > requests_purpose.largest_bytes) {
        requests_purpose.largest_bytes = size_bytes;
        requests_purpose.largest_key = key_of(object.client, object.handle);
    }
    bool is_unrelated = kind == KIND_BACKING || (under && under->kind == KIND_CONTEXT);
    if (is_unrelated) replacement.released.site = 0;
    replacement.requested_key =
        size_bytes >= LEAST_REPLACED_BYTES && !is_unrelated ? key_of(object.client, object.handle) : 0;
    settle_replacement();
}

/* The module has just read the parameters, so they are there. Their size is not always given. */
static void read_allocation(struct caller caller, struct kernel_long_allocation request) {
    struct object object = {request.client, request.parent, request.handle};
    bool is_plain = request.parameters && !(request.flags & KERNEL_PARAMETERS_ARE_SERIALISED);
    if (request.status) return;
    if (request.class == KERNEL_CLASS_DEVICE) {
        uint32_t number = is_plain ? *(const uint32_t *)request.parameters : LEDGER_MAX_DEVICES;
        note_object(object, number < LEDGER_MAX_DEVICES ? number + 1 : 0, 0, 0);
    } else if (request.class == KERNEL_CLASS_SUBDEVICE) {
        note_object(object, gpu_of_parent(object), 0, 0);
    } else if (request.class == KERNEL_CLASS_VIDEO_MEMORY) {
        const struct kernel_memory *memory = request.parameters;
        bool is_whole = is_plain && (!request.parameter_bytes || request.parameter_bytes >= sizeof *memory);
        note_memory(caller, object, is_whole ? memory->size_bytes : 0);
    }
}

static void read_heap_request(struct caller caller, const struct kernel_heap *request) {
    struct object object = {request->client, request->parent, request->handle};
    uint32_t function = request->function;
    if (request->status) return;
    if (function == KERNEL_HEAP_FREE) return note_free(object);
    bool is_tiled = function == KERNEL_HEAP_ALLOCATE_TILED,
         is_ranged = function == KERNEL_HEAP_ALLOCATE_IN_RANGE;
    if ((function == KERNEL_HEAP_ALLOCATE || is_tiled || is_ranged) &&
        !(request->flags & KERNEL_HEAP_ADDRESSES_ONLY) &&
        !((is_tiled ? request->tiled_attributes : request->attributes) & KERNEL_HEAP_NOT_ON_CARD))
        note_memory(caller, object, is_ranged ? request->ranged_size_bytes : request->size_bytes);
}

static void read_request(struct caller caller, unsigned number, size_t size_bytes, const void *request) {
    const struct kernel_free *freed = request;
    const struct kernel_allocation *made = request;
    if (number == KERNEL_FREE && size_bytes == sizeof *freed) {
        if (!freed->status) note_free((struct object){freed->client, freed->parent, freed->handle});
    } else if (number == KERNEL_ALLOCATE && size_bytes == sizeof *made) {
        read_allocation(caller, (struct kernel_long_allocation){made->client, made->parent, made->handle,
                                                                made->class, made->parameters, NULL,
                                                                made->parameter_bytes, 0, made->status});
    } else if (number == KERNEL_ALLOCATE && size_bytes == sizeof(struct kernel_long_allocation)) {
        read_allocation(caller, *(const struct kernel_long_allocation *)request);
    } else if (number == KERNEL_HEAP && size_bytes == sizeof(struct kernel_heap)) {
        read_heap_request(caller, request);
    } else {
        ledger->request_state = REQUESTS_UNKNOWN_LAYOUT;
    }
    STORE(ledger->last_request_ns, os_now_ns());
}

/* Frame buffers share the letter, but nothing of theirs with these numbers goes both ways. */
static bool is_of_memory(unsigned request) {
    unsigned number = _IOC_NR(request);
    return _IOC_TYPE(request) == KERNEL_TYPE && _IOC_DIR(request) == (_IOC_READ | _IOC_WRITE) &&
           (number == KERNEL_FREE || number == KERNEL_ALLOCATE || number == KERNEL_HEAP);
}

EXPORT int ioctl(int fd, unsigned long request, ...) {
    va_list arguments;
    va_start(arguments, request);
    void *argument = va_arg(arguments, void *);
    va_end(arguments);
    if (!argument || !is_of_memory((unsigned)request) || !agent_enter())
        return NEXT(ioctl)(fd, request, argument);
    /* NVML has the new figure some time before the call returns. */
    ADD(ledger->requests_under_way, 1);
    agent_leave();
    int result = NEXT(ioctl)(fd, request, argument), saved_errno = errno;
    if (!agent_enter()) return result;
    if (result == 0) read_request(CALLER, _IOC_NR(request), _IOC_SIZE((unsigned)request), argument);
    __atomic_fetch_sub(&ledger->requests_under_way, 1, __ATOMIC_RELEASE);
    errno = saved_errno;
    arch_clear_scratch_registers();
    agent_leave();
    return result;
}

uint64_t requests_find_unowned(uint64_t least_bytes, uint64_t most_bytes) {
    uint64_t key = 0;
    size_t count;
    lock_acquire(&resources_lock);
    const struct resource *all = resources_all(&count);
    for (const struct resource *object = all; object < all + count; object++) {
        if (object->family != FAMILY_KERNEL_OBJECT || !object->site) continue;
        const struct ledger_site *site = ledger_site(object->site);
        bool is_unowned = site->kind == KIND_CODE || (site->kind == KIND_DRIVER && !site->under);
        if (is_unowned && object->bytes >= least_bytes && object->bytes <= most_bytes) key = object->value;
    }
    lock_release(&resources_lock);
    return key;
}

void requests_change_kind(uint64_t key, enum kind kind, ledger_ref call) {
    lock_acquire(&resources_lock);
    struct resource *object = resources_find_locked(FAMILY_KERNEL_OBJECT, key, 0);
    if (object) object->site = sites_move_to_kind(object->site, kind, call, object->bytes);
    lock_release(&resources_lock);
}
