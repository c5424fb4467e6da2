/* What the parts of one scan share. */
#pragma once

#include "agent/os/index.h"
#include "agent/os/ledger_writer.h"
#include "agent/scan/scan.h"
#include "agent/scan/stop.h"
#include "agent/sites/blocks.h"
#include "agent/unwind/modules.h"

enum mark {
    UNREACHED,
    POSSIBLE,
    REACHABLE,
    LEADER,
    INDIRECT,
    TALLIED,
    MARK_STATE = 7,
    MARK_BARRED = 8,
    MARK_QUEUED = 16
};

enum round { ROUND_PROGRAM, ROUND_EXITING_STACK, ROUND_NVIDIA, ROUND_LOST_PINNED };

struct root_area {
    struct range span;
    enum round round;
    enum root root;
    const struct module *module;
    const char *thread_name;
    bool is_libcs_frames; /* See libc_roots.c. */
    bool is_drivers;
    bool is_deferred; /* It goes into `mapping_roots`. */
};

/* A thread's callee-saved registers, as they are in each of its innermost frames. */
enum { MAX_LIBC_FRAMES = 16 };
struct saved_registers {
    uintptr_t by_frame[MAX_LIBC_FRAMES][ARCH_REGISTERS];
    uintptr_t waiting_at; /* Where it called into the runtime, if it waits there. */
};

/* A GPU resource, a pool's piece, a mapping or a thread. */
struct scanned_resource {
    uintptr_t value;
    uint64_t bytes;
    uint32_t site;
    uint8_t mark;
    bool thread_exited;
    bool is_librarys;  /* See scan.h. */
    bool is_mapping;   /* Then `contents` is all that was carved from one, and has to be read by its roots. */
    uint32_t run_rest; /* So many resources that follow were carved from the same, and have no key. */
    struct range
        contents; /* What it keeps: the words of pinned or GPU memory, or an ended thread's result. */
    uintptr_t slot, stale_slot; /* As in struct resource. */
    bool was_held;
    int running_tid; /* Of a thread that has not ended; -1 before it starts. */
    bool is_claimed; /* It is detached, or being joined. */
};

/* An address range that refers to a resource. Ranges in one layer overlap only if they start together. */
struct resource_key {
    struct range span;
    uintptr_t resource;
};
enum layer { LAYER_DRIVER, LAYER_VMM, LAYER_HANDLES, LAYER_PIECES, LAYER_MAPPINGS, LAYER_COUNT };

/* Whose code allocated. A library is one of NVIDIA's above the driver, cudart included. */
enum owner { OWNER_UNKNOWN, OWNER_DRIVER, OWNER_LIBRARY, OWNER_OTHER };

struct site_scan {
    uint32_t rows[2]; /* In RESULTS, for possible and reachable. */
    uint32_t trail;   /* The last one made for this site. */
    enum owner owner;
    bool has_lost_thread;
};

/* Marked memory whose words have yet to be read. */
struct work {
    struct range span;
    uint32_t trail;
    uint32_t is_certain;
};

enum { RESOURCE_FILTER_BITS = 1 << 18, SMALL_BLOCK_BYTES = 512 };

struct scan {
    const struct scan_request *request;
    const struct stopped_thread *threads;
    size_t thread_count;
    bool is_quick; /* See inherited.c. */
    bool skips_shared_pages;

    struct vector large_blocks; /* struct range */
    struct vector root_blocks;  /* struct block: the loader's, ignored and inherited ones */
    struct vector resources, keys[LAYER_COUNT];
    uint64_t *resource_filter; /* Passes every word that may refer to a resource not yet reached. */
    struct range filter_span;  /* So does this, and most words of data fail here, with no load. */
    size_t filter_cost;        /* Of building it, in searches. */
    struct site_scan *sites;

    struct vector epoll_data;    /* A copy of the words that the kernel keeps for the program. */
    struct vector mapping_roots; /* Sorted. They are read only once something leads to their mapping. */
    struct vector module_spans, roots, maps_text, excluded, labels, nvidia_tls;
    struct saved_registers *saved_registers; /* By thread. */
    uintptr_t image_start;                   /* The last file seen mapped from its beginning. */
    const char *image_path;
    int pagemap; /* A descriptor plus 1, if positive. */

    struct vector queue, uncertain, nvidia_blocks, lost_queue;
    size_t spare_trails;
    struct index lost_rows;
    const char *stage; /* For the gap, if it fails. */
    bool out_of_memory, succeeded;
};

#define SCAN_PUSH(scan, vector, type, ...)                                                                   \
    do {                                                                                                     \
        type *pushed_ = vector_push(vector, sizeof(type));                                                   \
        if (pushed_)                                                                                         \
            *pushed_ = (type){__VA_ARGS__};                                                                  \
        else                                                                                                 \
            (scan)->out_of_memory = true;                                                                    \
    } while (0)

/* targets.c: what a pointer can lead to. */
bool targets_collect(struct scan *scan);
void targets_build_filter(struct scan *scan);
void targets_free(struct scan *scan);
void targets_each_block(void (*visit)(struct scan *, struct block, uint8_t *mark), struct scan *scan,
                        enum mark only);
bool targets_find_interior(const struct scan *scan, uintptr_t value, struct block *block);
enum owner targets_owner(struct scan *scan, uint32_t site);
bool targets_is_alive(const struct scan *scan, int tid);

typedef void resource_visitor(void *state, struct scanned_resource *resource, uintptr_t offset,
                              bool any_offset_will_do);
void targets_each_resource_at(const struct scan *scan, uintptr_t value, uintptr_t slot,
                              resource_visitor *visit, void *state);

ALWAYS_INLINE bool targets_is_nvidias(struct scan *scan, uint32_t site) {
    return targets_owner(scan, site) != OWNER_OTHER;
}

ALWAYS_INLINE uint8_t *targets_mark_of(uintptr_t address) {
    return &blocks_window(address)->marks[blocks_entry_index(address)];
}

/* Adds to a row of RESULTS, or takes away. Row 0 is for inherited blocks, which are not counted. */
ALWAYS_INLINE void scan_count(uint32_t row, int sign, uint64_t bytes, bool thread_exited) {
    if (!row) return;
    struct ledger_result *result = ledger_row(LEDGER_RESULTS, row);
    result->count += (uint64_t)sign;
    result->bytes += (uint64_t)sign * bytes;
    if (thread_exited) result->flags |= RESULT_THREAD_EXITED;
}

ALWAYS_INLINE bool targets_may_be_block(uintptr_t value) {
    const struct block_window *window = blocks_window(value);
    return window && window->covered_pages[blocks_entry_index(value) / BLOCK_PAGE_ENTRIES];
}

ALWAYS_INLINE size_t targets_filter_bit(uintptr_t value) {
    return index_hash(value >> 16) % RESOURCE_FILTER_BITS;
}

ALWAYS_INLINE bool targets_may_be_resource(const struct scan *scan, uintptr_t value) {
    size_t bit = targets_filter_bit(value);
    return range_holds(scan->filter_span, value) && value && scan->resource_filter[bit / 64] >> bit % 64 & 1;
}

ALWAYS_INLINE bool targets_find_block(const struct scan *scan, uintptr_t value, struct block *block) {
    const uint32_t *entry = blocks_entry_at(value);
    if (entry) {
        *block = blocks_decode(entry, value);
        return true;
    }
    /* A copy, so that the caller's block can stay in registers. */
    struct block holder;
    if (!targets_find_interior(scan, value, &holder)) return false;
    *block = (struct block){holder.address, holder.size_bytes, holder.site};
    return true;
}

/* roots.c */
bool roots_collect(struct scan *scan);
void roots_add(struct scan *scan, struct vector *list, struct root_area area, uintptr_t start, uintptr_t end);
void roots_exclude(struct scan *scan, uintptr_t start, uintptr_t end);
void roots_add_threads(struct scan *scan);    /* In thread_roots.c. */
void roots_add_epoll_sets(struct scan *scan); /* In epoll_roots.c. */
void roots_free(struct scan *scan);

/* Calls `visit` on each span of memory that the resource keeps things by. */
void roots_each_of_resource(const struct scan *scan, const struct scanned_resource *resource,
                            void (*visit)(void *state, struct range span), void *state);
bool roots_is_in_module(const struct scan *scan, uintptr_t address);

/* libc_roots.c: unwinds from by_frame[0]. All is 0 if that is not libc's frame, or leads nowhere. */
struct libc_frames {
    uintptr_t libc_end, runtime_end; /* Where the frames of libc end, and those of the C++ runtime too. */
    unsigned count;
};
struct libc_frames libc_frames_leave(struct saved_registers *saved);

/* Whether the word at `slot`, which leads to a block of this site, is to be ignored. */
bool libc_word_is_stale(const struct root_area *root, uintptr_t slot, uintptr_t value, struct block block);

/* pages.c: calls `visit` on the parts of `span` that can be read and may have been written. */
typedef void words_visitor(void *state, const uintptr_t *word, const uintptr_t *end);
void pages_visit(const struct scan *scan, struct range span, words_visitor *visit, void *state);

/* Sets the lowest bit for each page that may have been written. */
enum { PAGES_PER_BATCH = 4096 };
void pages_find_written(const struct scan *scan, uintptr_t start, size_t pages, unsigned char *written);

bool pages_is_exclusive(const struct scan *scan, uintptr_t address);

/* inherited.c: whether to try the quick scan, and whether its results call for the whole one. */
bool inherited_can_be_skipped(const struct scan *scan);
bool inherited_may_hold_losses(void);
void inherited_reset_in_child(void);

/* A span is the memory that one page of a window's entries stands for. The first tells for each
 * whether the child has written to it or made a block there. The second finds the block that reaches from an
 * untouched span into one that may be touched. */
void inherited_find_touched(const struct scan *scan, const struct block_window *window, uintptr_t start,
                            bool *is_touched);
bool inherited_find_overhang(const struct block_window *window, uintptr_t start, size_t span,
                             const bool *is_touched, struct block *block);

/* interior.c: why a pointer at `slot` may point into the middle of a block. */
enum interior interior_meaning(const struct scan *scan, struct block block, uintptr_t value, uintptr_t slot);
bool interior_is_vtable(const struct scan *scan, uintptr_t address);

/* small_handles.c: where a handle is that is only a small integer. Needs the program's own blocks marked. */
enum trace { TRACE_UNKNOWN, TRACE_IN_GLOBAL, TRACE_IN_BLOCK, TRACE_LOST };
enum trace small_handle_trace(const struct scan *scan, const struct scanned_resource *handle);

/* mark.c and lost.c */
void mark_reachable(struct scan *scan);
void lost_tally(struct scan *scan);
