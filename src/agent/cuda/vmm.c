/* Physical memory lives, and is counted once, while any handle, mapping, binding or descriptor uses it.
 * Its record has the number of uses in `target`. Each use is a record of its own, told apart by its scope. */
#include "agent/cuda/vmm.h"

#include <errno.h>
#include <unistd.h>

#include "agent/cuda/bindings.h"
#include "agent/growth/shutdown.h"
#include "agent/handles/driver.h"
#include "agent/handles/misuse.h"

enum use { USE_HANDLE = 1, USE_MAPPING, USE_ARRAY, USE_DESCRIPTOR };

static unsigned exports_open;

struct resource *vmm_record_at(uint32_t index) {
    size_t count;
    return resources_all(&count) + index;
}

/* A descriptor's use is filed under a value that no word will be taken for. */
static uintptr_t descriptor_key(int fd) { return 0xc01eacfd00000000u | (uint32_t)fd; }

static void add_use_locked(uint32_t memory, enum use use, uintptr_t value, uint64_t span_bytes) {
    if (memory && resources_insert_locked((struct resource){.value = value,
                                                            .scope = use,
                                                            .span_bytes = span_bytes,
                                                            .target = memory,
                                                            .family = FAMILY_VMM_USE}))
        vmm_record_at(memory)->target++;
}

/* Once only descriptors keep the memory, closing them is the cure, so it goes to the line that exported it.
 * Memory that was ever exported has the export's site in `pool`. */
static void pass_to_export_locked(struct resource *memory) {
    size_t count;
    const struct resource *all = resources_all(&count);
    for (size_t i = 1; i < count; i++)
        if ((all[i].family == FAMILY_VMM_BINDING ||
             (all[i].family == FAMILY_VMM_USE && all[i].scope != USE_DESCRIPTOR)) &&
            &all[all[i].target] == memory)
            return;
    memory->site = sites_move_to_other_call(memory->site, (uint32_t)memory->pool, memory->bytes);
    memory->pool = 0;
}

// NOLINTNEXTLINE(misc-no-recursion): nothing is bound to memory that is itself bound.
void vmm_drop_bindings_locked(uintptr_t group) {
    for (struct resource *binding; (binding = resources_find_locked(FAMILY_VMM_BINDING, group, 0));)
        vmm_drop_use_locked(binding);
}

// NOLINTNEXTLINE(misc-no-recursion): as above.
void vmm_drop_use_locked(struct resource *use) {
    uint32_t index = use->target;
    struct resource *memory = vmm_record_at(index);
    resources_remove_locked(use);
    if (--memory->target > 0) {
        if (memory->pool && LOAD(exports_open)) pass_to_export_locked(memory);
        return;
    }
    resources_count(memory, -1);
    resources_remove_locked(memory);
    vmm_drop_bindings_locked(index);
}

uint32_t vmm_memory_of_locked(uintptr_t handle) {
    const struct resource *use = resources_find_locked(FAMILY_VMM_USE, handle, USE_HANDLE);
    return use ? use->target : 0;
}

bool vmm_begin(void) {
    if (!agent_enter()) return false;
    shutdown_before_release();
    lock_acquire(&resources_lock);
    return true;
}

void vmm_end(void) {
    lock_release(&resources_lock);
    agent_leave();
}

int on_create_physical(struct hooked *hooked) {
    const struct driver_placement *place =
        hooked->row->other_argument == NONE ? NULL : (const void *)hooked_word(hooked, 2);
    int device = place ? driver_device_of(place) : CURRENT_DEVICE;
    struct resource made;
    int status = hooked_create(hooked, hooked->row->kind, device, hooked_other(hooked), &made);
    if (!made.site || !vmm_begin()) return status;
    made.family = KIND_VMM;
    add_use_locked(resources_insert_locked(made), USE_HANDLE, made.value, 0);
    lock_release(&resources_lock);
    resources_count(&made, 1);
    agent_leave();
    return status;
}

struct resource *vmm_find_mapping_locked(struct range span) {
    struct resource *found = resources_find_locked(FAMILY_VMM_USE, span.start, USE_MAPPING);
    size_t count;
    struct resource *all = resources_all(&count);
    for (size_t i = 1; !found && i < count; i++)
        if (all[i].family == FAMILY_VMM_USE && all[i].scope == USE_MAPPING && all[i].value < span.end &&
            span.start < all[i].value + all[i].span_bytes)
            found = &all[i];
    return found;
}

int on_retain_physical(struct hooked *hooked) {
    int status = hooked_forward(hooked);
    if (status != 0 || !vmm_begin()) return status;
    const struct resource *mapping =
        vmm_find_mapping_locked((struct range){hooked_other(hooked), hooked_other(hooked) + 1});
    if (mapping) add_use_locked(mapping->target, USE_HANDLE, *(const uintptr_t *)hooked_handle(hooked), 0);
    vmm_end();
    return status;
}

/* A use is set aside before the call, since its value may be another thread's once it is released. */
static uint32_t set_aside_locked(struct resource *use, const struct hooked *owner) {
    if (use) use->scope = (uintptr_t)owner;
    return use ? (uint32_t)(use - vmm_record_at(0)) : 0;
}

static void settle(const struct hooked *hooked, uint32_t first_use, uint64_t span_bytes, enum use kind,
                   int status) {
    if (!vmm_begin()) return;
    struct resource memory =
        first_use ? *vmm_record_at(vmm_record_at(first_use)->target) : (struct resource){0};
    size_t count = first_use + 1;
    bool is_only_use = !first_use || vmm_record_at(first_use)->span_bytes >= span_bytes;
    if (!is_only_use) resources_all(&count);
    for (uint32_t i = is_only_use ? first_use : 1; i && i < count; i++) {
        if (vmm_record_at(i)->family != FAMILY_VMM_USE || vmm_record_at(i)->scope != (uintptr_t)hooked)
            continue;
        if (status == 0)
            vmm_drop_use_locked(vmm_record_at(i));
        else
            vmm_record_at(i)->scope = kind;
    }
    lock_release(&resources_lock);
    memory.value = hooked_handle(hooked);
    if (status != 0)
        misuse_note_failure(hooked->caller, &hooked->row->call, KIND_VMM, memory.value, status,
                            first_use ? &memory : NULL);
    else if (first_use)
        misuse_note_release(&memory, sites_stack_of(hooked->caller));
    agent_leave();
}

int on_release_physical(struct hooked *hooked) {
    if (!vmm_begin()) return hooked_forward(hooked);
    uint32_t use =
        set_aside_locked(resources_find_locked(FAMILY_VMM_USE, hooked_handle(hooked), USE_HANDLE), hooked);
    vmm_end();
    int status = hooked_forward_under(hooked, 0);
    settle(hooked, use, 0, USE_HANDLE, status);
    return status;
}

int on_map(struct hooked *hooked) {
    if (!vmm_begin()) return hooked_forward(hooked);
    uint32_t memory = vmm_memory_of_locked(hooked_other(hooked)),
             site = memory ? vmm_record_at(memory)->site : 0;
    vmm_end();
    int status = hooked_forward_under(hooked, site);
    if (status != 0 || !vmm_begin()) return status;
    add_use_locked(vmm_memory_of_locked(hooked_other(hooked)), USE_MAPPING, hooked_handle(hooked),
                   hooked_word(hooked, 1));
    vmm_end();
    return status;
}

/* One call may unmap several adjacent mappings. */
int on_unmap(struct hooked *hooked) {
    if (!vmm_begin()) return hooked_forward(hooked);
    uint32_t first = 0;
    struct range rest = {hooked_handle(hooked), hooked_handle(hooked) + hooked_other(hooked)};
    for (struct resource *use; rest.start < rest.end && (use = vmm_find_mapping_locked(rest));) {
        uint32_t index = set_aside_locked(use, hooked);
        if (!first) first = index;
        if (use->value <= rest.start) rest.start = use->value + use->span_bytes;
    }
    vmm_end();
    int status = hooked_forward_under(hooked, 0);
    settle(hooked, first, hooked_other(hooked), USE_MAPPING, status);
    return status;
}

/* `pool` holds a hash of the mapped region, so that unmapping one region leaves the others. */
static void forget_array_locked(uintptr_t array, uintptr_t region) {
    for (struct resource *use = resources_find_locked(FAMILY_VMM_USE, array, 0), *next; use; use = next) {
        next = resources_next_locked(use);
        if (use->scope == USE_ARRAY && (!region || use->pool == region)) vmm_drop_use_locked(use);
    }
}

void vmm_forget_array(uintptr_t array) {
    if (!vmm_begin()) return;
    forget_array_locked(array, 0);
    vmm_end();
}

int on_map_arrays(struct hooked *hooked) {
    int status = hooked_forward(hooked);
    if (status != 0 || !vmm_begin()) return status;
    const struct driver_array_mapping *entry = (const void *)hooked_handle(hooked);
    for (unsigned i = 0; i < (unsigned)hooked_other(hooked); i++, entry++) {
        uintptr_t region = (uintptr_t)entry->subresource_type;
        for (size_t word = 0; word < 3; word++)
            region = (region * 0xd6e8feb86659fd93ull + entry->subresource[word]) | 1;
        forget_array_locked(entry->array, region);
        uint32_t memory = entry->operation == DRIVER_ARRAY_MAP ? vmm_memory_of_locked(entry->handle) : 0;
        add_use_locked(memory, USE_ARRAY, entry->array, 0);
        struct resource *use = memory ? resources_find_locked(FAMILY_VMM_USE, entry->array, USE_ARRAY) : NULL;
        if (use) use->pool = region;
    }
    vmm_end();
    return status;
}

int on_export(struct hooked *hooked) {
    if ((int)hooked_word(hooked, 2) != DRIVER_HANDLE_POSIX_FD) return hooked_forward(hooked);
    struct resource made;
    int status = hooked_create(hooked, KIND_EXPORT, CURRENT_DEVICE, 0, &made);
    hooked_record(&made);
    if (!made.site || !vmm_begin()) return status;
    STORE(exports_open, exports_open + 1);
    uint32_t memory = vmm_memory_of_locked(hooked_other(hooked));
    if (memory) vmm_record_at(memory)->pool = made.site;
    add_use_locked(memory, USE_DESCRIPTOR, descriptor_key((int)made.value), 0);
    vmm_end();
    return status;
}

/* A vfork child closes its own copy of the descriptor. */
EXPORT int close(int fd) {
    if (LOAD(exports_open) && agent_owns_ledger() && vmm_begin()) {
        struct resource *export = resources_find_locked(KIND_EXPORT, (uint32_t)fd, 0);
        if (export) {
            STORE(exports_open, exports_open - 1);
            resources_count(export, -1);
            resources_remove_locked(export);
            struct resource *use = resources_find_locked(FAMILY_VMM_USE, descriptor_key(fd), USE_DESCRIPTOR);
            if (use) vmm_drop_use_locked(use);
        }
        vmm_end();
    }
    return NEXT(close)(fd);
}
