/* Indexes the blocks and resources, so that any word can be tested for pointing at one. */
#include <string.h>
#include <sys/mman.h>

#include "agent/cuda/contents.h"
#include "agent/handles/thread_lives.h"
#include "agent/heap/mappings.h"
#include "agent/os/ledger_writer.h"
#include "agent/scan/state.h"
#include "agent/unwind/stacks.h"

enum {
    PAGE_SPAN_BYTES = BLOCK_PAGE_ENTRIES << BLOCK_GRANULE_BITS,
    WINDOW_PAGES = BLOCK_WINDOW_ENTRIES / BLOCK_PAGE_ENTRIES
};

static unsigned count_starts(const uint32_t *entries) {
    unsigned count = 0;
    for (size_t i = 0; i < BLOCK_PAGE_ENTRIES; i++) count += blocks_is_start(entries[i]);
    return count;
}

/* Plain counting loops, which the compiler turns into vector code. */
static bool page_has(const struct block_window *window, size_t page, enum mark mark) {
    const uint8_t *marks = &window->marks[page * BLOCK_PAGE_ENTRIES];
    if (mark != UNREACHED) return memchr(marks, (int)mark, BLOCK_PAGE_ENTRIES);
    uint16_t marked = 0;
    for (size_t i = 0; i < BLOCK_PAGE_ENTRIES; i++) marked += (marks[i] & MARK_STATE) != 0;
    return marked < count_starts(&window->entries[page * BLOCK_PAGE_ENTRIES]);
}

struct block_visit {
    void (*visit)(struct scan *, struct block, uint8_t *mark);
    struct scan *scan;
    enum mark only;
};

static void visit_window(struct block_window *window, uintptr_t start, void *state) {
    const struct block_visit *each = state;
    for (size_t page = 0; page < WINDOW_PAGES; page++) {
        if (each->scan->is_quick && !blocks_has_own(window, page)) continue;
        if (!window->used_pages[page] || !page_has(window, page, each->only)) continue;
        for (size_t i = page * BLOCK_PAGE_ENTRIES; i < (page + 1) * BLOCK_PAGE_ENTRIES; i++)
            if ((window->marks[i] & MARK_STATE) == each->only && blocks_is_start(window->entries[i]))
                each->visit(each->scan, blocks_decode(&window->entries[i], start + (i << BLOCK_GRANULE_BITS)),
                            &window->marks[i]);
    }
}

void targets_each_block(void (*visit)(struct scan *, struct block, uint8_t *mark), struct scan *scan,
                        enum mark only) {
    blocks_each_window(visit_window, &(struct block_visit){visit, scan, only});
}

static bool is_root_site(uint32_t site) {
    return !site || ledger_site(site)->flags & (SITE_LOADER | SITE_IGNORED);
}

static void index_block(struct scan *scan, struct block block) {
    uintptr_t last = block.address + block.size_bytes - (block.size_bytes > 0);
    if (block.size_bytes > SMALL_BLOCK_BYTES || (last ^ block.address) >> BLOCK_WINDOW_BITS)
        SCAN_PUSH(scan, &scan->large_blocks, struct range, block.address, last + 1);
    for (uintptr_t page = block.address & -PAGE_SPAN_BYTES; page <= last; page += PAGE_SPAN_BYTES) {
        struct block_window *window = blocks_window(page);
        if (window || (window = blocks_add_window(page)))
            window->covered_pages[blocks_entry_index(page) / BLOCK_PAGE_ENTRIES] = 1;
    }
    if (is_root_site(block.site))
        SCAN_PUSH(scan, &scan->root_blocks, struct block, block.address, block.size_bytes, block.site);
}

/* A small block inside a page, from the same ordinary site as the one before it, needs nothing of its own. */
static void index_window(struct block_window *window, uintptr_t start, void *state) {
    static bool is_touched[WINDOW_PAGES];
    struct scan *scan = state;
    if (scan->is_quick) inherited_find_touched(scan, window, start, is_touched);
    for (size_t page = 0; page < WINDOW_PAGES; page++) {
        if (scan->is_quick && !is_touched[page]) {
            struct block block;
            if (window->used_pages[page] && inherited_find_overhang(window, start, page, is_touched, &block))
                index_block(scan, block);
            continue;
        }
        uint32_t ordinary_site = 0;
        for (size_t i = page * BLOCK_PAGE_ENTRIES, end = i + BLOCK_PAGE_ENTRIES;
             window->used_pages[page] && i < end; i++) {
            uint32_t entry = window->entries[i];
            bool is_like_last = (entry >> 8 == ordinary_site) &
                                ((entry & BLOCK_SIZE_FOLLOWS) != BLOCK_SIZE_FOLLOWS) & (i + 3 < end);
            if (is_like_last | !blocks_is_start(entry)) continue;
            struct block block = blocks_decode(&window->entries[i], start + (i << BLOCK_GRANULE_BITS));
            index_block(scan, block);
            if (!is_root_site(block.site)) ordinary_site = entry >> 8;
        }
    }
}

static bool find_runtime(const struct ledger_frame *frame, void *is_found) {
    const struct ledger_module *module = frame->module ? ledger_row(LEDGER_MODULES, frame->module) : NULL;
    *(bool *)is_found = module && (module->maker == MAKER_RUNTIME || module->maker == MAKER_CULEAK);
    return false;
}

/* new T[0] gives the address after the count of elements, where its block ends. With a padded count, that is
 * also where malloc's next chunk begins, so such a block must come from the C++ runtime. */
static bool is_empty_array(struct block block, uintptr_t value) {
    enum { LARGEST_COOKIE_BYTES = 64 };
    size_t size_bytes = block.size_bytes;
    if (value != block.address + size_bytes || size_bytes < sizeof value ||
        size_bytes > LARGEST_COOKIE_BYTES || size_bytes & (size_bytes - 1) || !block.site ||
        ((const uintptr_t *)value)[-1] || *(const uintptr_t *)block.address)
        return false;
    bool is_runtimes = false;
    stacks_each_frame(ledger_site(block.site)->stack, find_runtime, &is_runtimes);
    return is_runtimes || size_bytes == sizeof value;
}

bool targets_find_interior(const struct scan *scan, uintptr_t value, struct block *block) {
    const struct block_window *window = blocks_window(value);
    if (!window) return false;
    const uint32_t *entries = window->entries;
    size_t index = blocks_entry_index(value);
    for (size_t back = 0; back <= index && back <= (SMALL_BLOCK_BYTES >> BLOCK_GRANULE_BITS); back++) {
        if (!blocks_is_start(entries[index - back])) continue;
        *block = blocks_decode(&entries[index - back], value - (back << BLOCK_GRANULE_BITS));
        if (block->address <= value)
            return value - block->address < block->size_bytes || is_empty_array(*block, value);
    }
    const struct range *large = scan->large_blocks.items;
    size_t at = os_count_up_to(large, scan->large_blocks.count, sizeof *large, value);
    const uint32_t *entry = at && value < large[at - 1].end ? blocks_entry_at(large[at - 1].start) : NULL;
    if (entry) *block = blocks_decode(entry, large[at - 1].start);
    return entry;
}

struct owner_search {
    bool cudart_owns;
    enum owner owner;
};

static bool find_owner(const struct ledger_frame *frame, void *state) {
    struct owner_search *search = state;
    if (!frame->module) return false;
    const struct ledger_module *module = ledger_row(LEDGER_MODULES, frame->module);
    bool in_cudart = module->maker == MAKER_CUDART ||
                     (frame->offset >= module->cudart_start && frame->offset < module->cudart_end);
    if (module->maker == MAKER_NVIDIA || (in_cudart && search->cudart_owns)) {
        search->owner = module->is_driver ? OWNER_DRIVER : OWNER_LIBRARY;
        return false;
    }
    return in_cudart || module->maker == MAKER_LOADER || module->maker == MAKER_RUNTIME ||
           module->maker == MAKER_CULEAK;
}

enum owner targets_owner(struct scan *scan, uint32_t id) {
    if (!id) return OWNER_OTHER;
    struct site_scan *site = &scan->sites[id];
    if (site->owner == OWNER_UNKNOWN) {
        /* cudart keeps host memory for itself, but makes GPU resources for its caller. */
        struct owner_search search = {kind_has(ledger_site(id)->kind, KIND_HOST_MEMORY), OWNER_OTHER};
        stacks_each_frame(ledger_site(id)->stack, find_owner, &search);
        site->owner = search.owner;
    }
    return site->owner;
}

static bool is_librarys_resource(struct scan *scan, uint32_t id) {
    const struct ledger_site *site = ledger_site(id);
    bool is_context_or_code =
        site->kind == KIND_CONTEXT || site->kind == KIND_MODULE || site->kind == KIND_LIBRARY;
    bool is_part_of_handle = site->under && kind_has(ledger_site(site->under)->kind, KIND_LIBRARY_HANDLE);
    if (is_context_or_code || is_part_of_handle || site->kind == KIND_THREAD ||
        site->flags & SITE_UNSCANNABLE)
        return false;
    return targets_owner(scan, id) == OWNER_LIBRARY;
}

static void add_key(struct scan *scan, enum layer layer, uintptr_t start, uint64_t size_bytes,
                    size_t resource) {
    SCAN_PUSH(scan, &scan->keys[layer], struct resource_key, {start, start + (size_bytes ? size_bytes : 1)},
              resource);
}

void targets_build_filter(struct scan *scan) {
    enum { STEPS_PER_SEARCH = 8 };
    const struct scanned_resource *resources = scan->resources.items;
    size_t steps = RESOURCE_FILTER_BITS / 64;
    memset(scan->resource_filter, 0, RESOURCE_FILTER_BITS / 8);
    struct range span = {UINTPTR_MAX, 0};
    for (const struct vector *layer = scan->keys; layer < scan->keys + LAYER_COUNT; layer++) {
        const struct resource_key *keys = layer->items;
        for (size_t i = 0; i < layer->count; i++, steps++) {
            if (resources[keys[i].resource].mark == REACHABLE) continue;
            if (keys[i].span.start < span.start) span.start = keys[i].span.start;
            if (keys[i].span.end > span.end) span.end = keys[i].span.end;
            uintptr_t first = keys[i].span.start >> 16, last = (keys[i].span.end - 1) >> 16;
            if (last - first >= RESOURCE_FILTER_BITS) {
                memset(scan->resource_filter, 0xff, RESOURCE_FILTER_BITS / 8);
                steps += RESOURCE_FILTER_BITS / 64;
                continue;
            }
            for (; first <= last; first++, steps++) {
                size_t bit = targets_filter_bit(first << 16);
                scan->resource_filter[bit / 64] |= 1ull << bit % 64;
            }
        }
    }
    scan->filter_span = span.end ? span : (struct range){0};
    scan->filter_cost = steps / STEPS_PER_SEARCH;
}

bool targets_is_alive(const struct scan *scan, int tid) {
    for (size_t i = 0; i < scan->thread_count; i++)
        if (scan->threads[i].tid == tid) return true;
    return false;
}

static enum layer layer_of(const struct resource *resource) {
    if (resource->family == KIND_ADDRESS_RANGE) return LAYER_VMM;
    if (resource->family == KIND_POOLED || resource->family == KIND_TENSOR) return LAYER_PIECES;
    return resource->span_bytes ? LAYER_DRIVER : LAYER_HANDLES;
}

/* Pieces that were carved from one mapping are all kept by a pointer to any of them, or to the rest. */
static const struct mapping *index_run(struct scan *scan, const struct mapping *first,
                                       const struct mapping *end) {
    const struct mapping *last = first;
    while (last + 1 < end && last[1].family == first->family && last[1].span.start == last->span.end) last++;
    size_t known = scan->resources.count;
    for (const struct mapping *piece = first; piece <= last; piece++) {
        if (!piece->site || piece->is_reserved) continue;
        uint64_t bytes = piece->span.end - piece->span.start;
        struct scanned_resource *all = scan->resources.items;
        size_t same = known;
        while (same < scan->resources.count && all[same].site != piece->site) same++;
        if (same < scan->resources.count) {
            all[same].bytes += bytes;
            continue;
        }
        SCAN_PUSH(scan, &scan->resources, struct scanned_resource, .value = piece->span.start, .bytes = bytes,
                  .site = piece->site, .is_mapping = true);
    }
    if (scan->resources.count == known) return last + 1;
    struct scanned_resource *leader = (struct scanned_resource *)scan->resources.items + known;
    leader->contents = (struct range){first->span.start, last->span.end};
    leader->run_rest = (uint32_t)(scan->resources.count - known - 1);
    add_key(scan, LAYER_MAPPINGS, first->span.start, last->span.end - first->span.start, known);
    return last + 1;
}

/* Whatever leads to a multicast object leads to the memory that is bound to it. */
static void index_use(struct scan *scan, const struct resource *use) {
    add_key(scan, layer_of(use), use->value, use->span_bytes, use->target);
    for (const struct resource *bound = resources_find_locked(FAMILY_VMM_BINDING, use->target, 0); bound;
         bound = resources_next_locked(bound))
        add_key(scan, layer_of(use), use->value, use->span_bytes, bound->target);
}

/* Resources keep their indexes, so that a mapping can refer to the memory behind it. */
static void index_resources(struct scan *scan) {
    size_t count;
    const struct resource *all = resources_all(&count);
    for (size_t i = 0; i < count; i++) {
        const struct resource *resource = &all[i];
        bool is_counted = resource->site && resource->family < KIND_COUNT;
        int running_tid = resource->family == KIND_THREAD ? thread_lives_running_tid(resource) : 0;
        SCAN_PUSH(scan, &scan->resources, struct scanned_resource, .value = resource->value,
                  .bytes = resource->bytes, .site = is_counted ? resource->site : 0,
                  .thread_exited = is_counted && !targets_is_alive(scan, resource->tid),
                  .is_librarys = is_counted && is_librarys_resource(scan, resource->site),
                  .contents =
                      resource->family == KIND_THREAD ? thread_lives_result(resource) : contents_of(resource),
                  .slot = resource->slot, .stale_slot = resource->stale_slot, .was_held = resource->was_held,
                  .running_tid = running_tid, .is_claimed = running_tid && thread_lives_is_claimed(resource));
        if (resource->family == FAMILY_VMM_USE && resource->value)
            index_use(scan, resource);
        else if (is_counted && resource->family != KIND_VMM &&
                 !(ledger_site(resource->site)->flags & SITE_UNSCANNABLE))
            add_key(scan, layer_of(resource), resource->value, resource->span_bytes, i);
    }
    const struct mapping *mappings = mappings_all(&count);
    for (const struct mapping *next = mappings; next < mappings + count;)
        next = index_run(scan, next, mappings + count);
    for (const struct thread *thread = threads_first(); thread; thread = thread->next)
        if (thread->site)
            SCAN_PUSH(scan, &scan->resources, struct scanned_resource, .site = thread->site,
                      .running_tid = -1, .is_claimed = thread->starts_detached);
    for (int layer = 0; layer < LAYER_COUNT; layer++)
        os_sort(scan->keys[layer].items, scan->keys[layer].count, sizeof(struct resource_key));
}

void targets_each_resource_at(const struct scan *scan, uintptr_t value, uintptr_t slot,
                              resource_visitor *visit, void *state) {
    for (int layer = 0; layer < LAYER_COUNT; layer++) {
        const struct resource_key *keys = scan->keys[layer].items;
        size_t end = os_count_up_to(keys, scan->keys[layer].count, sizeof *keys, value);
        for (size_t i = end; i-- > 0 && keys[i].span.start == keys[end - 1].span.start;) {
            if (value >= keys[i].span.end || range_holds(keys[i].span, slot)) continue;
            struct scanned_resource *resource =
                (struct scanned_resource *)scan->resources.items + keys[i].resource;
            if (!resource->site) continue;
            uint8_t mark = resource->mark;
            bool any_offset_will_do = layer != LAYER_DRIVER || ledger_site(resource->site)->kind == KIND_VMM;
            visit(state, resource, value - keys[i].span.start, any_offset_will_do);
            for (uint32_t next = 1; resource->mark != mark && next <= resource->run_rest; next++)
                visit(state, resource + next, 0, true);
        }
    }
}

bool targets_collect(struct scan *scan) {
    scan->sites = os_map((ledger_last(LEDGER_SITES) + 1) * sizeof *scan->sites);
    scan->resource_filter = os_map(RESOURCE_FILTER_BITS / 8);
    if (!scan->sites || !scan->resource_filter) return false;
    blocks_each_window(index_window, scan);
    index_resources(scan);
    if (!scan->out_of_memory) targets_build_filter(scan);
    return !scan->out_of_memory;
}

static void clear_marks(struct block_window *window, uintptr_t start, void *unused) {
    char *marks = (char *)window->marks,
         *whole_pages = (char *)(((uintptr_t)marks + os_page_bytes() - 1) & -os_page_bytes());
    memset(window->covered_pages, 0, sizeof window->covered_pages);
    memset(marks, 0, (size_t)(whole_pages - marks));
    /* Locked memory can't be dropped. qemu-user ignores a length that is not whole pages. */
    size_t size_bytes = (marks + sizeof window->marks - whole_pages + os_page_bytes() - 1) & -os_page_bytes();
    if (OS_CALL(SYS_madvise, whole_pages, size_bytes, MADV_DONTNEED) != 0)
        memset(marks, 0, sizeof window->marks);
}

void targets_free(struct scan *scan) {
    blocks_each_window(clear_marks, NULL);
    os_unmap(scan->sites);
    os_unmap(scan->resource_filter);
    vector_free(&scan->large_blocks);
    vector_free(&scan->root_blocks);
    vector_free(&scan->resources);
    for (int layer = 0; layer < LAYER_COUNT; layer++) vector_free(&scan->keys[layer]);
}
