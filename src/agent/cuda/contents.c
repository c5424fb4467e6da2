#include "agent/cuda/contents.h"

#include "agent/cuda/bindings.h"
#include "agent/cuda/callers.h"
#include "agent/growth/shutdown.h"
#include "agent/handles/driver.h"
#include "agent/sites/blocks.h"

enum { MAX_SAVED_WORDS = 32 << 20, STEP_BYTES = 4 << 20, PATIENCE_MS = 3000 };

/* A record's `saved` is where its words start in this, plus 1. They end with a 0. */
static struct vector saved;

static enum kind kind_of(const struct resource *resource) {
    return resource->site && resource->family < KIND_COUNT ? ledger_site(resource->site)->kind : KIND_HOST;
}

struct range contents_of(const struct resource *resource) {
    if (!resource->saved)
        return kind_of(resource) == KIND_PINNED
                   ? (struct range){resource->value, resource->value + resource->bytes}
                   : (struct range){0};
    const uintptr_t *words = saved.items;
    size_t first = resource->saved - 1, end = first;
    while (end < saved.count && words[end]) end++;
    return (struct range){(uintptr_t)(words + first), (uintptr_t)(words + end)};
}

static void save(uintptr_t word) {
    uintptr_t *copy = vector_push(&saved, sizeof word);
    if (copy) *copy = word;
}

static struct range span_of_resources_locked(void) {
    struct range span = {UINTPTR_MAX, 0};
    size_t count;
    const struct resource *all = resources_all(&count);
    for (const struct resource *resource = all; resource < all + count; resource++) {
        if (!resource->span_bytes || (resource->family >= KIND_COUNT && resource->family != FAMILY_VMM_USE))
            continue;
        if (resource->value < span.start) span.start = resource->value;
        if (resource->value + resource->span_bytes > span.end)
            span.end = resource->value + resource->span_bytes;
    }
    return span.end ? span : (struct range){0};
}

/* A handle is a host block's address, or else is known as it is. */
static void save_if_pointer_locked(uintptr_t word, struct range resources) {
    if (word >> 16 && !(word >> 48) && saved.count < MAX_SAVED_WORDS &&
        (range_holds(resources, word) || blocks_window(word) || resources_find_any_locked(word)))
        save(word);
}

void contents_save_pinned_if_exiting(void) {
    if (!shutdown_is_exiting() || !agent_enter()) return;
    lock_acquire(&resources_lock);
    size_t count;
    struct resource *all = resources_all(&count);
    struct range resources = span_of_resources_locked();
    for (struct resource *pinned = all; pinned < all + count; pinned++) {
        if (kind_of(pinned) != KIND_PINNED || pinned->saved) continue;
        pinned->saved = (uint32_t)saved.count + 1;
        for (uintptr_t at = pinned->value; at + sizeof at <= pinned->value + pinned->bytes; at += sizeof at) {
            if ((at == pinned->value || at % (1 << 20) == 0) && !os_is_readable(at)) break;
            save_if_pointer_locked(*(const uintptr_t *)at, resources);
        }
        save(0);
    }
    lock_release(&resources_lock);
    agent_leave();
}

static bool is_programs(const struct resource *resource) {
    return kind_is_cudas(kind_of(resource)) && !kind_has(kind_of(resource), KIND_PIECE) &&
           callers_is_own(resource->site);
}

bool contents_has_programs(bool only_managed) {
    bool has_any = false;
    size_t count;
    lock_acquire(&resources_lock);
    const struct resource *all = resources_all(&count);
    for (size_t i = 1; i < count && !has_any; i++)
        has_any = (!only_managed || kind_of(&all[i]) == KIND_MANAGED) && is_programs(&all[i]);
    lock_release(&resources_lock);
    return has_any;
}

/* Sorted by size, since tables are small and data is large. */
struct unread {
    uintptr_t size_bytes, address, family;
};

struct reader {
    struct vector unread;
    struct range resources;
    uintptr_t stream, *buffer;
    uint64_t deadline_ns;
};

static void list_unread(struct reader *reader, bool wants_all) {
    size_t count;
    lock_acquire(&resources_lock);
    const struct resource *all = resources_all(&count);
    for (const struct resource *one = all; one < all + count; one++) {
        bool is_memory =
            (kind_of(one) == KIND_MANAGED || (wants_all && kind_of(one) == KIND_DEVICE)) && is_programs(one);
        if (one->span_bytes < sizeof(uintptr_t) ||
            !(is_memory || (wants_all && one->family == FAMILY_DEVICE_VARIABLE)))
            continue;
        struct unread *added = vector_push(&reader->unread, sizeof *added);
        if (added) *added = (struct unread){one->span_bytes, one->value, one->family};
    }
    reader->resources = span_of_resources_locked();
    lock_release(&resources_lock);
    os_sort(reader->unread.items, reader->unread.count, sizeof(struct unread));
}

/* A copy by the driver leaves managed pages where they are. The stream waits for no other, so a kernel that
 * never ends does not hold it up, and after a sticky error each call fails at once. */
static bool copy(const struct reader *reader, uintptr_t address, size_t size_bytes) {
    static uintptr_t cache[2];
    int (*start)(void *, uintptr_t, size_t, uintptr_t) =
        bindings_driver_function(cache, "cuMemcpyDtoHAsync_v2");
    if (!start || os_now_ns() > reader->deadline_ns ||
        start(reader->buffer, address, size_bytes, reader->stream) != 0)
        return false;
    int status;
    while ((status = DRIVER_CALL("cuStreamQuery", reader->stream)) == DRIVER_NOT_READY &&
           os_now_ns() < reader->deadline_ns)
        os_sleep_us(50);
    return status == 0;
}

static bool read_one(const struct reader *reader, struct unread memory) {
    uint32_t first = (uint32_t)saved.count + 1;
    bool is_whole = true;
    for (size_t at = 0; is_whole && at < memory.size_bytes; at += STEP_BYTES) {
        size_t size_bytes = memory.size_bytes - at < STEP_BYTES ? memory.size_bytes - at : STEP_BYTES;
        if (!(is_whole = copy(reader, memory.address + at, size_bytes) && agent_enter())) break;
        lock_acquire(&resources_lock);
        for (size_t i = 0; i < size_bytes / sizeof(uintptr_t); i++)
            save_if_pointer_locked(reader->buffer[i], reader->resources);
        lock_release(&resources_lock);
        agent_leave();
    }
    if (!agent_enter()) return false;
    lock_acquire(&resources_lock);
    save(0);
    struct resource *record = resources_find_locked((unsigned)memory.family, memory.address, 0);
    if (record) record->saved = first;
    lock_release(&resources_lock);
    agent_leave();
    /* A variable goes with its module, and nothing tells of that. */
    return (is_whole || memory.family == FAMILY_DEVICE_VARIABLE) && saved.count < MAX_SAVED_WORDS;
}

/* The exiting thread may never have used CUDA. */
static bool borrow_context(const struct reader *reader) {
    uintptr_t context = 0;
    if (DRIVER_CALL("cuCtxGetCurrent", (uintptr_t)&context) == 0 && context) return false;
    const struct unread *largest = (const struct unread *)reader->unread.items + reader->unread.count - 1;
    return DRIVER_CALL("cuPointerGetAttribute", (uintptr_t)&context, DRIVER_POINTER_CONTEXT,
                       largest->address) == 0 &&
           context && DRIVER_CALL("cuCtxPushCurrent_v2", context) == 0;
}

static bool read_all(struct reader *reader) {
    uintptr_t context;
    bool has_borrowed = borrow_context(reader);
    bool is_whole = reader->buffer && DRIVER_CALL("cuStreamCreate", (uintptr_t)&reader->stream,
                                                  DRIVER_STREAM_NON_BLOCKING) == 0;
    if (is_whole) {
        for (size_t i = 0; i < reader->unread.count; i++)
            is_whole &= read_one(reader, ((const struct unread *)reader->unread.items)[i]);
        DRIVER_CALL("cuStreamDestroy_v2", reader->stream);
    }
    if (has_borrowed) DRIVER_CALL("cuCtxPopCurrent_v2", (uintptr_t)&context);
    return is_whole;
}

/* The buffer stays, since a copy that was given up may yet be made. */
void contents_save_gpu(bool all) {
    struct reader reader = {.deadline_ns = os_now_ns() + PATIENCE_MS * 1000000ull};
    if (!agent_enter()) return;
    list_unread(&reader, all);
    if (reader.unread.count) reader.buffer = os_map(STEP_BYTES);
    agent_leave();
    if (reader.unread.count && !read_all(&reader) && all) agent_gap(GAP_GPU_UNREAD, NULL);
    vector_free(&reader.unread);
    arch_clear_scratch_registers();
}

/* cudaMemcpyToSymbol and its kin ask for a variable's address, and so make it known. */
int on_find_variable(struct hooked *hooked) {
    int status = hooked_forward(hooked);
    const uintptr_t *address = (const uintptr_t *)hooked_handle(hooked),
                    *size_bytes = (const uintptr_t *)hooked_other(hooked);
    if (status != 0 || !address) return status;
    struct resource variable = {.value = *address,
                                .span_bytes = size_bytes ? *size_bytes : sizeof(uintptr_t),
                                .family = FAMILY_DEVICE_VARIABLE};
    if (!agent_enter()) return status;
    resources_take(FAMILY_DEVICE_VARIABLE, variable.value, 0, &(struct resource){0});
    resources_put_back(variable);
    agent_leave();
    return status;
}
