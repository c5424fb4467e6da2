/* Marks breadth first, which is cache-friendly and finds a shortest path to each site. */
#include <string.h>

#include "agent/os/ledger_writer.h"
#include "agent/scan/marker.h"
#include "agent/scan/python_pools.h"
#include "agent/unwind/modules.h"

enum { SPARE_TRAILS = 1 << 16, COMPACT_AFTER = 4096, NEAR_BYTES = 4096 };

static uint32_t trail_of(struct marker *marker, const struct pointer *pointer) {
    const struct root_area *root = pointer->root;
    if (!root) return pointer->trail;
    if (root == marker->last_root && root->root != ROOT_GLOBAL) return marker->last_root_trail;
    struct ledger_trail trail = {.root = root->root};
    if (root->module) {
        trail.module = root->module->id;
        trail.offset = pointer->slot - root->module->bias;
    } else if (root->thread_name) {
        strncpy(trail.thread_name, root->thread_name, sizeof trail.thread_name - 1);
    }
    marker->last_root = root;
    return marker->last_root_trail = ledger_append(LEDGER_TRAILS, &trail);
}

/* Notes how the first of a site's blocks was reached. Returns the trail to what this block points to. */
ALWAYS_INLINE uint32_t note(struct marker *marker, const struct pointer *pointer,
                            struct ledger_result result) {
    struct scan *scan = marker->scan;
    struct site_scan *site = &scan->sites[result.site];
    uint32_t *row = &site->rows[result.reach == REACH_REACHABLE];
    if (LIKELY(*row && site->trail)) {
        if (!pointer->root && pointer->trail == site->trail) return site->trail;
        if (!scan->spare_trails) return site->trail; /* Its true path matters less than a bounded ledger. */
    }
    uint32_t holder = result.trail = trail_of(marker, pointer);
    if (!*row && result.site && !(*row = ledger_append(LEDGER_RESULTS, &result))) scan->out_of_memory = true;
    const struct ledger_trail *before = holder ? ledger_row(LEDGER_TRAILS, holder) : NULL;
    if (before && before->site == result.site) return holder;
    if (site->trail) {
        if (((const struct ledger_trail *)ledger_row(LEDGER_TRAILS, site->trail))->parent == holder)
            return site->trail;
        scan->spare_trails -= scan->spare_trails > 0;
    }
    struct ledger_trail step = {
        .parent = holder, .site = result.site, .first = before && before->parent ? before->first : holder};
    return site->trail = ledger_append(LEDGER_TRAILS, &step);
}

ALWAYS_INLINE void enqueue(struct marker *marker, const struct pointer *pointer, struct range span,
                           uint32_t trail, bool is_certain) {
    if (span.end - span.start < sizeof(uintptr_t)) return;
    struct scan *scan = marker->scan;
    /* A list's next node adds no step to the path. If it is near, it is best read while its page is warm. */
    bool goes_first = is_certain && trail == pointer->trail && marker->queue_head &&
                      span.start - pointer->slot + NEAR_BYTES < 2UL * NEAR_BYTES;
    struct work *work = goes_first ? (struct work *)scan->queue.items + --marker->queue_head
                                   : vector_push(is_certain ? &scan->queue : &scan->uncertain, sizeof *work);
    if (UNLIKELY(!work)) {
        scan->out_of_memory = true;
        return;
    }
    /* Field by field: a whole copy goes through the stack, and stalls there. */
    work->span.start = span.start;
    work->span.end = span.end;
    work->trail = trail;
    work->is_certain = is_certain;
}

ALWAYS_INLINE void reach_block(struct marker *marker, const struct pointer *pointer, struct block block) {
    struct scan *scan = marker->scan;
    uint8_t *mark = targets_mark_of(block.address);
    if ((*mark & MARK_STATE) == REACHABLE || *mark & MARK_BARRED) return;
    if (UNLIKELY(pointer->root) && libc_word_is_stale(pointer->root, pointer->slot, pointer->value, block))
        return;
    struct ledger_result result = {.site = block.site, .reach = REACH_REACHABLE};
    bool is_nvidias =
        LIKELY(scan->sites[block.site].owner == OWNER_OTHER) ? false : targets_is_nvidias(scan, block.site);
    if (is_nvidias && marker->round < ROUND_NVIDIA) {
        if (!(*mark & MARK_QUEUED) || pointer->value == block.address) {
            struct pointer later = *pointer;
            SCAN_PUSH(scan, &scan->nvidia_blocks, struct pointer, later.value, later.slot, later.root,
                      later.trail, later.is_certain);
        }
        *mark |= MARK_QUEUED;
        return;
    }
    if (pointer->value != block.address) {
        if (!pointer->is_certain && (*mark & MARK_STATE) == POSSIBLE) return;
        result.interior = interior_meaning(scan, block, pointer->value, pointer->slot);
        result.interior_offset = pointer->value - block.address;
        if (result.interior == INTERIOR_UNKNOWN && (*mark & MARK_STATE) == UNREACHED &&
            python_pools_word_is_stale(pointer->slot, result.interior_offset))
            return;
    }
    if (!is_nvidias && marker->round >= ROUND_NVIDIA) result.flags = RESULT_ONLY_NVIDIA;
    if (!pointer->is_certain || result.interior == INTERIOR_UNKNOWN || result.flags)
        result.reach = REACH_POSSIBLE;
    enum mark state = result.reach == REACH_REACHABLE ? REACHABLE : POSSIBLE;
    if ((*mark & MARK_STATE) == state) return;
    const uint32_t *rows = scan->sites[block.site].rows;
    if ((*mark & MARK_STATE) == POSSIBLE) scan_count(rows[false], -1, block.size_bytes, false);
    *mark = state;
    enqueue(marker, pointer, (struct range){block.address, block.address + block.size_bytes},
            note(marker, pointer, result), state == REACHABLE);
    scan_count(rows[state == REACHABLE], 1, block.size_bytes, false);
}

struct resource_reach {
    struct marker *marker;
    const struct pointer *pointer;
};

/* Looked up only for the few words that lead to a library's resource, so that the queue need not carry it. */
static bool lies_in_driver(struct scan *scan, const struct pointer *pointer) {
    if (pointer->root) return pointer->root->is_drivers;
    struct block holder;
    return targets_find_block(scan, pointer->slot, &holder) &&
           targets_owner(scan, holder.site) == OWNER_DRIVER;
}

static bool keeps_resource(const struct marker *marker, const struct pointer *pointer,
                           const struct scanned_resource *resource) {
    enum kind kind = ledger_site(resource->site)->kind;
    if (pointer->root && pointer->root->is_libcs_frames) return false;
    if (marker->round == ROUND_PROGRAM || kind_has(kind, KIND_HOST_MEMORY)) return true;
    if (marker->round == ROUND_EXITING_STACK) return kind == KIND_POOLED;
    return marker->round == ROUND_NVIDIA && resource->is_librarys && !lies_in_driver(marker->scan, pointer);
}

void marker_note(struct marker *marker, const struct pointer *pointer, struct ledger_result result) {
    note(marker, pointer, result);
}

struct following {
    struct marker *marker;
    const struct pointer *pointer;
    uint32_t trail;
    bool is_certain;
};

static void enqueue_span(void *state, struct range span) {
    const struct following *following = state;
    enqueue(following->marker, following->pointer, span, following->trail, following->is_certain);
}

void marker_mark_resource(struct marker *marker, const struct pointer *pointer,
                          struct scanned_resource *resource, struct ledger_result result) {
    bool is_certain = result.reach == REACH_REACHABLE;
    resource->mark = is_certain ? REACHABLE : POSSIBLE;
    marker->filter_is_stale |= is_certain;
    result.site = resource->site;
    roots_each_of_resource(marker->scan, resource, enqueue_span,
                           &(struct following){marker, pointer, note(marker, pointer, result), is_certain});
}

static void reach_resource(void *state, struct scanned_resource *resource, uintptr_t offset,
                           bool any_offset_will_do) {
    struct marker *marker = ((struct resource_reach *)state)->marker;
    const struct pointer *pointer = ((struct resource_reach *)state)->pointer;
    if (!keeps_resource(marker, pointer, resource)) return;
    /* A running thread has its own handle, and so do the stacks of those that have only just made it. */
    if (resource->running_tid) {
        resource->is_claimed |= !pointer->root || pointer->root->root != ROOT_THREAD;
        return;
    }
    /* A library aligns and divides its own memory as it likes. */
    any_offset_will_do |= marker->round == ROUND_NVIDIA;
    bool is_interior = offset && !any_offset_will_do,
         may_be_stale = pointer->slot && pointer->slot == resource->stale_slot;
    bool is_certain = pointer->is_certain && !is_interior && !may_be_stale;
    if (resource->mark >= (is_certain ? REACHABLE : POSSIBLE)) return;
    marker_mark_resource(marker, pointer, resource,
                         (struct ledger_result){.reach = is_certain ? REACH_REACHABLE : REACH_POSSIBLE,
                                                .flags = may_be_stale ? RESULT_STALE_HOLDER : 0,
                                                .interior = is_interior ? INTERIOR_UNKNOWN : INTERIOR_NONE,
                                                .interior_offset = is_interior ? offset : 0});
}

ALWAYS_INLINE void follow_oldest(struct marker *marker) {
    const struct pointer *pointer = &marker->pending[marker->pending_head++ % PENDING];
    struct block block;
    if (targets_find_block(marker->scan, pointer->value, &block)) reach_block(marker, pointer, block);
}

ALWAYS_INLINE void read_words(void *state, const uintptr_t *word, const uintptr_t *end) {
    struct marker *marker = state;
    bool has_resources = marker->scan->resources.count;
    for (; word < end; word++) {
        uintptr_t value = *word;
        if (has_resources && targets_may_be_resource(marker->scan, value)) {
            struct pointer pointer = {value, (uintptr_t)word, marker->from.root, marker->from.trail,
                                      marker->from.is_certain};
            targets_each_resource_at(marker->scan, value, pointer.slot, reach_resource,
                                     &(struct resource_reach){marker, &pointer});
            /* Most words that pass the filter point at what has been reached: an interpreter's arenas, say.
             */
            if (++marker->searches > marker->scan->filter_cost && marker->filter_is_stale) {
                targets_build_filter(marker->scan);
                marker->searches = marker->filter_is_stale = 0;
            }
        }
        if (value < 4096 || !targets_may_be_block(value)) continue;
        const struct block_window *window = blocks_window(value);
        __builtin_prefetch(&window->entries[blocks_entry_index(value)]);
        __builtin_prefetch(&window->marks[blocks_entry_index(value)]);
        if (marker->pending_tail - marker->pending_head == PENDING) follow_oldest(marker);
        marker->pending[marker->pending_tail++ % PENDING] = (struct pointer){
            value, (uintptr_t)word, marker->from.root, marker->from.trail, marker->from.is_certain};
    }
}

/* Most of a large span is numbers, text or zeros, which are passed over a cache line at a time. */
static void read_span(void *state, const uintptr_t *word, const uintptr_t *end) {
    enum { LINE_WORDS = 8, AHEAD_WORDS = 256, ADDRESS_BITS = 48 };
    uintptr_t limit = ((struct marker *)state)->scan->filter_span.end;
    if (limit >> ADDRESS_BITS == 0) limit = (uintptr_t)1 << ADDRESS_BITS;
    for (const uintptr_t *next; word < end; word = next) {
        next = end - word > LINE_WORDS ? word + LINE_WORDS : end;
        __builtin_prefetch(word + AHEAD_WORDS);
        bool may_point = next - word < LINE_WORDS;
        if (!may_point) {
#pragma GCC unroll 8
            for (int i = 0; i < LINE_WORDS; i++) may_point |= word[i] - 1 < limit;
        }
        if (may_point) read_words(state, word, next);
    }
}

static void drain_queue(struct marker *marker) {
    struct vector *queue = &marker->scan->queue;
    for (;;) {
        if (marker->queue_head == queue->count) {
            marker->queue_head = queue->count = 0;
            if (marker->pending_head == marker->pending_tail) return;
            /* Along a single chain there is nothing else to wait with, so both misses go together. */
            __builtin_prefetch((const void *)marker->pending[marker->pending_head % PENDING].value);
            follow_oldest(marker);
            continue;
        }
        struct work *all = queue->items;
        if (marker->queue_head > COMPACT_AFTER && marker->queue_head > queue->count / 2) {
            memmove(all, all + marker->queue_head, (queue->count -= marker->queue_head) * sizeof *all);
            marker->queue_head = 0;
        }
        if (marker->queue_head + PENDING < queue->count) {
            /* Even a small block often lies across two cache lines. */
            const struct range *ahead = &all[marker->queue_head + PENDING].span;
            __builtin_prefetch((const void *)ahead->start);
            __builtin_prefetch((const void *)(ahead->end - 1));
        }
        struct work work = all[marker->queue_head++];
        marker->from = (struct pointer){.trail = work.trail, .is_certain = work.is_certain};
        /* Only a block that holds a whole page can have been made unreadable. */
        if (work.span.end - work.span.start < 4096)
            read_words(marker, (const uintptr_t *)work.span.start,
                       (const uintptr_t *)(work.span.end & ~(uintptr_t)7));
        else
            pages_visit(marker->scan, work.span, read_span, marker);
    }
}

/* The certain paths go first, so that little is read twice. */
static void drain(struct marker *marker) {
    struct scan *scan = marker->scan;
    for (drain_queue(marker); scan->uncertain.count; drain_queue(marker)) {
        struct vector emptied = scan->queue;
        scan->queue = scan->uncertain;
        scan->uncertain = emptied;
    }
}

static void reach_root_blocks(struct marker *marker) {
    static const struct root_area inherited = {.root = ROOT_INHERITED}, loader = {.root = ROOT_LOADER},
                                  ignored = {.root = ROOT_IGNORED};
    const struct block *blocks = marker->scan->root_blocks.items;
    for (size_t i = 0; i < marker->scan->root_blocks.count; i++) {
        const struct root_area *root = !blocks[i].site                                     ? &inherited
                                       : ledger_site(blocks[i].site)->flags & SITE_IGNORED ? &ignored
                                                                                           : &loader;
        reach_block(marker, &(struct pointer){blocks[i].address, 0, root, 0, true}, blocks[i]);
    }
    struct scanned_resource *resources = marker->scan->resources.items;
    for (size_t i = 0; i < marker->scan->resources.count; i++)
        if (resources[i].site && ledger_site(resources[i].site)->flags & SITE_IGNORED)
            reach_resource(
                &(struct resource_reach){marker, &(struct pointer){.root = &ignored, .is_certain = true}},
                &resources[i], 0, true);
}

/* The driver may still be working from a library's pinned memory, so even when lost it keeps host blocks. */
static void read_lost_pinned(struct marker *marker) {
    struct scan *scan = marker->scan;
    const struct scanned_resource *resources = scan->resources.items;
    for (size_t i = 0; i < scan->resources.count; i++) {
        const struct scanned_resource *pinned = &resources[i];
        if (!pinned->is_librarys || pinned->mark != UNREACHED || !pinned->contents.end) continue;
        uint32_t *trail = &scan->sites[pinned->site].trail;
        if (!*trail) *trail = ledger_append(LEDGER_TRAILS, &(struct ledger_trail){.site = pinned->site});
        enqueue(marker, &(struct pointer){0}, pinned->contents, *trail, true);
    }
}

void mark_reachable(struct scan *scan) {
    struct marker marker = {.scan = scan};
    scan->spare_trails = SPARE_TRAILS;
    settle_ended_threads(&marker);
    for (; marker.round <= ROUND_LOST_PINNED; marker.round++) {
        if (marker.round == ROUND_NVIDIA) {
            settle_what_was_held(&marker);
            marker.round = ROUND_PROGRAM;
            drain(&marker);
            marker.round = ROUND_NVIDIA;
            settle_unreached(&marker);
        }
        if (marker.round == ROUND_LOST_PINNED) read_lost_pinned(&marker);
        /* Named roots first: of two equally short paths, theirs says more. */
        static const enum root kinds[] = {ROOT_GLOBAL, ROOT_DEVICE_VARIABLE, ROOT_THREAD, ROOT_EPOLL,
                                          ROOT_MAPPING};
        for (const enum root *kind = kinds; kind < kinds + COUNT_OF(kinds); kind++) {
            for (size_t i = 0; i < scan->roots.count; i++) {
                const struct root_area *root = (const struct root_area *)scan->roots.items + i;
                if (root->round != marker.round || root->root != *kind) continue;
                marker.from = (struct pointer){.root = root, .is_certain = true};
                /* A global that has not changed since the fork still names what is held through it. */
                scan->skips_shared_pages = scan->is_quick && *kind == ROOT_MAPPING;
                pages_visit(scan, root->span, read_span, &marker);
                scan->skips_shared_pages = scan->is_quick;
            }
        }
        if (marker.round == ROUND_PROGRAM) reach_root_blocks(&marker);
        for (size_t i = 0; marker.round == ROUND_NVIDIA && i < scan->nvidia_blocks.count; i++) {
            const struct pointer *pointer = (const struct pointer *)scan->nvidia_blocks.items + i;
            struct block block;
            if (targets_find_block(scan, pointer->value, &block)) reach_block(&marker, pointer, block);
        }
        drain(&marker);
    }
}
