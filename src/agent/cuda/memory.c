/* Memory whose size or place is not simply an argument: pitched, imported, from pools, and arrays. */
#include <string.h>

#include "agent/cuda/bindings.h"
#include "agent/cuda/requests.h"
#include "agent/handles/driver.h"

int on_create_pitched(struct hooked *hooked) {
    struct resource made;
    int status = hooked_create(hooked, KIND_DEVICE, CURRENT_DEVICE,
                               hooked_word(hooked, 2) * hooked_other(hooked), &made);
    if (made.site)
        made.bytes = made.span_bytes = *(const size_t *)hooked_word(hooked, 1) * hooked_other(hooked);
    hooked_record(&made);
    return status;
}

int on_create_imported(struct hooked *hooked) {
    struct resource made, first;
    int status = hooked_create(hooked, KIND_IPC, CURRENT_DEVICE, 0, &made);
    if (!made.site) return status;
    const struct driver_external_buffer *buffer = (const void *)hooked_other(hooked);
    uintptr_t base;
    if (buffer)
        made.span_bytes = buffer->size;
    else
        DRIVER_CALL("cuMemGetAddressRange_v2", (uintptr_t)&base, (uintptr_t)&made.span_bytes, made.value);
    if (!agent_enter()) return status;
    made.bytes = resources_find(made.family, made.value, &first)
                     ? 0
                     : made.span_bytes; /* Opening again only counts. */
    resources_add(made);
    agent_leave();
    return status;
}

/* A pool's place is noted with its device in `target`, its kind in `span_bytes` and its idle reserve in
 * `bytes`. */
static void note_pool(uintptr_t pool, struct driver_placement place) {
    if (!agent_enter()) return;
    int device = driver_device_of(&place);
    enum kind kind = place.type == DRIVER_ALLOCATION_MANAGED ? KIND_MANAGED
                     : device >= 0                           ? KIND_DEVICE
                                                             : KIND_PINNED;
    lock_acquire(&resources_lock);
    if (!resources_find_locked(FAMILY_POOL_PLACE, pool, 0))
        resources_insert_locked((struct resource){
            .value = pool, .family = FAMILY_POOL_PLACE, .span_bytes = kind, .target = (uint32_t)device});
    lock_release(&resources_lock);
    agent_leave();
}

static struct driver_placement on_device(int device) {
    return (struct driver_placement){.location_type = DRIVER_LOCATION_DEVICE, .location_id = device};
}

static void set_idle(uintptr_t pool, uint64_t idle_bytes, bool forget) {
    if (!agent_enter()) return;
    lock_acquire(&resources_lock);
    struct resource *place = resources_find_locked(FAMILY_POOL_PLACE, pool, 0);
    if (place && place->target < LEDGER_MAX_DEVICES) {
        ledger->devices[place->target].pool_idle_bytes += idle_bytes - place->bytes;
        place->bytes = idle_bytes;
    }
    if (place && forget) resources_remove_locked(place);
    lock_release(&resources_lock);
    agent_leave();
}

static void measure_pool(uintptr_t pool) {
    uint64_t reserved, used;
    if (DRIVER_CALL("cuMemPoolGetAttribute", pool, DRIVER_POOL_RESERVED_NOW, (uintptr_t)&reserved) == 0 &&
        DRIVER_CALL("cuMemPoolGetAttribute", pool, DRIVER_POOL_USED_NOW, (uintptr_t)&used) == 0)
        set_idle(pool, reserved > used ? reserved - used : 0, false);
}

/* Asking costs as much as the allocation, so small ones ask only now and then. */
static void measure_pool_after(const struct resource *memory) {
    enum { SMALL_BYTES = 1 << 20, SMALL_PERIOD = 256 };
    static unsigned small_count;
    if (memory->bytes < SMALL_BYTES && small_count++ % SMALL_PERIOD > 1) return;
    uintptr_t pool = memory->pool;
    int device = (int)ledger_site(memory->site)->device;
    if (!pool && device >= 0 && DRIVER_CALL("cuDeviceGetMemPool", (uintptr_t)&pool, (uintptr_t)device) == 0)
        note_pool(pool, on_device(device));
    if (pool) measure_pool(pool);
}

int on_create_pool(struct hooked *hooked) {
    const struct driver_placement *place = (const void *)hooked_other(hooked);
    struct resource made;
    int status = hooked_create(hooked, KIND_POOL, place ? driver_device_of(place) : -1, 0, &made);
    hooked_record(&made);
    if (made.site && place) note_pool(made.value, *place);
    return status;
}

int on_release_pool(struct hooked *hooked) {
    int status = on_release(hooked);
    if (status == 0) set_idle(hooked_handle(hooked), 0, true);
    return status;
}

int on_borrow_pool(struct hooked *hooked) {
    int status = hooked_forward(hooked);
    if (status == 0)
        note_pool(*(const uintptr_t *)hooked_handle(hooked), on_device((int)hooked_other(hooked)));
    return status;
}

int on_borrow_placed_pool(struct hooked *hooked) {
    int status = hooked_forward(hooked);
    const int *location = (const int *)hooked_other(hooked);
    if (status == 0)
        note_pool(*(const uintptr_t *)hooked_handle(hooked),
                  (struct driver_placement){(int)hooked_word(hooked, 2), 0, location[0], {location[1]}});
    return status;
}

int on_trim_pool(struct hooked *hooked) {
    int status = hooked_forward(hooked);
    if (status == 0) measure_pool(hooked_handle(hooked));
    return status;
}

/* The other argument is the stream, and a pool may come before it. The memory is on the pool's device. */
int on_create_async(struct hooked *hooked) {
    uintptr_t stream = hooked_other(hooked),
              pool = hooked->row->other_argument == 3 ? hooked_word(hooked, 2) : 0;
    enum kind kind = KIND_DEVICE;
    int device = CURRENT_DEVICE;
    struct resource known, made;
    if ((pool || stream > 2) && agent_enter()) {
        if (pool && resources_find(FAMILY_POOL_PLACE, pool, &known)) {
            kind = (enum kind)known.span_bytes;
            device = (int)known.target;
        } else if (resources_find(KIND_STREAM, stream, &known) && ledger_site(known.site)->device >= 0) {
            device = (int)ledger_site(known.site)->device;
        }
        if (pool && resources_find(KIND_POOL, pool, &known)) requests_purpose.pool_site = known.site;
        agent_leave();
    }
    int status = hooked_create(hooked, kind, device, hooked_word(hooked, 1), &made);
    requests_purpose.pool_site = 0;
    if (!made.site) return status;
    made.family = KIND_DEVICE;
    made.pool = pool;
    if (graphs_is_capturing(hooked, stream)) {
        graphs_note_allocation(made);
    } else {
        hooked_record(&made);
        measure_pool_after(&made);
    }
    return status;
}

int on_release_async(struct hooked *hooked) {
    if (graphs_is_capturing(hooked, hooked_other(hooked))) return on_add_free_node(hooked);
    struct resource released;
    int status = hooked_release(hooked, &released);
    if (released.site) measure_pool_after(&released);
    return status;
}

/* An estimate: the driver pads arrays, and tells their size only for deferred ones. */
static uint64_t bits_per_element(unsigned format, unsigned channels) {
    static const struct {
        uint8_t first, last, bits;
        bool per_channel;
    } formats[] = {
        {0x01, 0x01, 8, true},   {0x08, 0x08, 8, true},   {0x02, 0x02, 16, true},  {0x09, 0x09, 16, true},
        {0x10, 0x10, 16, true},  {0x03, 0x03, 32, true},  {0x0a, 0x0a, 32, true},  {0x20, 0x20, 32, true},
        {0xc0, 0xc2, 8, true},   {0xc6, 0xc8, 8, true},   {0xc3, 0xc5, 16, true},  {0xc9, 0xcb, 16, true},
        {0x91, 0x92, 4, false},  {0x97, 0x98, 4, false},  {0x93, 0x9e, 8, false},  {0xb0, 0xb0, 12, false},
        {0x9f, 0xa1, 24, false}, {0xa2, 0xa2, 16, false}, {0xa5, 0xa5, 16, false},
    };
    for (size_t i = 0; i < COUNT_OF(formats); i++)
        if (format >= formats[i].first && format <= formats[i].last)
            return formats[i].bits * (uint64_t)(formats[i].per_channel ? channels : 1);
    return 32;
}

static uint64_t at_level(size_t extent, unsigned level) { return extent >> level ? extent >> level : 1; }

static int create_array(struct hooked *hooked, struct driver_array_3d shape, unsigned levels) {
    uint64_t elements = 0;
    bool has_layers = shape.flags & (DRIVER_ARRAY_LAYERED | DRIVER_ARRAY_CUBEMAP);
    for (unsigned level = 0; level < levels && level < 32; level++) {
        uint64_t width = at_level(shape.width, level), height = at_level(shape.height, level);
        uint64_t depth = at_level(shape.depth, has_layers ? 0 : level);
        elements += width * height * depth;
        if (width == 1 && height == 1 && (has_layers || depth == 1)) break;
    }
    if (shape.flags & (DRIVER_ARRAY_SPARSE | DRIVER_ARRAY_DEFERRED)) elements = 0;
    struct resource made;
    int status = hooked_create(hooked, KIND_ARRAY, CURRENT_DEVICE,
                               elements * bits_per_element(shape.format, shape.channels) / 8, &made);
    hooked_record(&made);
    return status;
}

int on_create_array(struct hooked *hooked) {
    const struct driver_array *shape = (const void *)hooked_word(hooked, 1);
    if (!shape) return hooked_forward(hooked);
    return create_array(
        hooked, (struct driver_array_3d){shape->width, shape->height, 0, shape->format, shape->channels, 0},
        1);
}

int on_create_array_3d(struct hooked *hooked) {
    const struct driver_array_3d *shape = (const void *)hooked_word(hooked, 1);
    unsigned levels = (unsigned)hooked_other(hooked);
    return shape ? create_array(hooked, *shape, levels ? levels : 1) : hooked_forward(hooked);
}

int on_release_array(struct hooked *hooked) {
    int status = on_release(hooked);
    if (status == 0) vmm_forget_array(hooked_handle(hooked));
    return status;
}
