/* Physical memory that is bound to a multicast object or a logical endpoint lives until it is unbound, or
 * that group goes. A binding's record is filed under the group. It has the memory in `target`, its place
 * within the group in `pool` and `bytes`, and its device in `span_bytes`. */
#include "agent/cuda/calls.h"
#include "agent/cuda/vmm.h"

enum { ANY_DEVICE = -1 };

/* Above any record's index, which is what names a multicast object. */
static uintptr_t endpoint_key(uintptr_t id) { return 1ull << 32 | (uint32_t)id; }

static uintptr_t group_locked(const struct hooked *hooked) {
    uintptr_t handle = hooked_handle(hooked);
    return hooked->row->kind == KIND_MAPPING ? endpoint_key(handle) : vmm_memory_of_locked(handle);
}

static uintptr_t after_offset(const struct hooked *hooked, int distance) {
    return hooked_word(hooked, hooked->row->other_argument + distance);
}

/* The first versions of the calls take no device, and bind for the one that has the memory. */
static int device_of(const struct hooked *hooked, uint32_t memory) {
    if (hooked->row->other_argument > 1) return (int)hooked_word(hooked, 1);
    const struct ledger_site *site = ledger_site(vmm_record_at(memory)->site);
    return site->kind == KIND_VMM ? site->device : ANY_DEVICE;
}

static void bind_locked(const struct hooked *hooked, uint32_t memory, uint64_t offset, uint64_t size_bytes) {
    uintptr_t group = group_locked(hooked);
    if (group && memory &&
        resources_insert_locked((struct resource){.value = group,
                                                  .pool = offset,
                                                  .bytes = size_bytes,
                                                  .span_bytes = (uint64_t)device_of(hooked, memory),
                                                  .target = memory,
                                                  .family = FAMILY_VMM_BINDING}))
        vmm_record_at(memory)->target++;
}

/* After the offset come the memory's handle, an offset into that, and the size. */
int on_bind_handle(struct hooked *hooked) {
    int status = hooked_forward(hooked);
    if (status != 0 || !vmm_begin()) return status;
    bind_locked(hooked, vmm_memory_of_locked(after_offset(hooked, 1)), hooked_other(hooked),
                after_offset(hooked, 3));
    vmm_end();
    return status;
}

/* After the offset come an address and the size. Memory from a pool has no mapping, and ends when it is
 * freed. */
int on_bind_address(struct hooked *hooked) {
    int status = hooked_forward(hooked);
    if (status != 0 || !vmm_begin()) return status;
    uintptr_t start = after_offset(hooked, 1), end = start + after_offset(hooked, 2);
    for (uintptr_t at = start, next; at < end; at = next) {
        const struct resource *mapping = vmm_find_mapping_locked((struct range){at, at + 1});
        if (!mapping) break;
        next = mapping->value + mapping->span_bytes < end ? mapping->value + mapping->span_bytes : end;
        bind_locked(hooked, mapping->target, hooked_other(hooked) + (at - start), next - at);
    }
    vmm_end();
    return status;
}

int on_unbind(struct hooked *hooked) {
    int status = hooked_forward_under(hooked, 0);
    if (status != 0 || !vmm_begin()) return status;
    uint64_t start = hooked_other(hooked), end = start + after_offset(hooked, 1);
    struct resource *binding = resources_find_locked(FAMILY_VMM_BINDING, group_locked(hooked), 0);
    for (struct resource *next; binding; binding = next) {
        next = resources_next_locked(binding);
        int device = (int)binding->span_bytes;
        if ((device == ANY_DEVICE || device == (int)hooked_word(hooked, 1)) && binding->pool < end &&
            start < binding->pool + binding->bytes)
            vmm_drop_use_locked(binding);
    }
    vmm_end();
    return status;
}

int on_release_endpoint(struct hooked *hooked) {
    int status = on_release(hooked);
    if (status != 0 || !vmm_begin()) return status;
    vmm_drop_bindings_locked(endpoint_key(hooked_handle(hooked)));
    vmm_end();
    return status;
}
