#include "agent/heap/resident.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>

#include "agent/heap/allocator.h"
#include "agent/heap/mappings.h"
#include "agent/heap/sampling.h"

enum {
    TEXT_BYTES = 64 << 10,
    /* Below this, glibc gives no block a mapping of its own. */
    LARGE_BLOCK_BYTES = 128 << 10,
    HEADER_BYTES = 8
};

/* An address range whose use is known. HOST_IDLE stands for an allocator's heap. */
struct claim {
    struct range span;
    uintptr_t part;
};

/* One of the kernel's areas. It may have merged neighbours that have nothing to do with each other. */
struct area {
    struct range span;
    enum host_part part; /* Of what nothing claims. HOST_UNEXPLAINED unless its name says. */
    uint64_t resident_bytes;
};

struct census {
    struct vector claims;
    uint64_t bytes[HOST_PART_COUNT];
    uintptr_t end_of_last_file;
    unsigned char pages[4096];
    char text[TEXT_BYTES];
};

static void add_claim(struct census *census, struct range span, enum host_part part) {
    struct claim *claim = span.start < span.end ? vector_push(&census->claims, sizeof *claim) : NULL;
    if (claim) *claim = (struct claim){span, part};
}

static void claim_stack(struct range stack, void *census) { add_claim(census, stack, HOST_STACKS); }

static void claim_mapping(const struct mapping *mapping, void *census) {
    uint32_t under = mapping->site ? ledger_site(mapping->site)->under : 0;
    bool is_pinned = under && kind_has(ledger_site(under)->kind, KIND_GPU_MEMORY);
    add_claim(census, mapping->span,
              mapping->is_allocators  ? HOST_IDLE
              : mapping->is_file_view ? HOST_FILES
              : is_pinned             ? HOST_DRIVERS
                                      : HOST_MAPPED);
}

/* A thread's stack is remembered after it has gone, so any other claim to the same addresses is the newer. */
static void drop_overlaps(struct census *census) {
    struct claim *claims = census->claims.items;
    size_t kept = 0;
    for (size_t i = 0; i < census->claims.count; i++) {
        if (!kept || claims[i].span.start >= claims[kept - 1].span.end)
            claims[kept++] = claims[i];
        else if (claims[kept - 1].part == HOST_STACKS)
            claims[kept - 1] = claims[i];
    }
    census->claims.count = kept;
}

static bool collect_claims(struct census *census, bool are_stopped) {
    if (!threads_each_stack(claim_stack, census, are_stopped)) return false;
    mappings_each(claim_mapping, census, are_stopped);
    size_t count;
    const struct range *regions = os_regions(&count);
    for (size_t i = 0; i < count; i++) {
        struct range region = {LOAD(regions[i].start), LOAD(regions[i].end)};
        if (region.start) add_claim(census, region, HOST_OWN);
    }
    const struct module *own = modules_find_known((uintptr_t)resident_measure);
    if (own) add_claim(census, own->span, HOST_OWN);
    os_sort(census->claims.items, census->claims.count, sizeof(struct claim));
    drop_overlaps(census);
    return true;
}

static uint64_t smaller(uint64_t a, uint64_t b) { return a < b ? a : b; }

static uint64_t resident_bytes_of(struct census *census, struct range span) {
    size_t page_bytes = os_page_bytes();
    uint64_t bytes = 0;
    for (uintptr_t at = span.start & -page_bytes; at < span.end; at += sizeof census->pages * page_bytes) {
        size_t pages = smaller((span.end - at + page_bytes - 1) / page_bytes, sizeof census->pages);
        if (OS_CALL(SYS_mincore, at, pages * page_bytes, census->pages) != 0) continue;
        for (size_t i = 0; i < pages; i++) bytes += (census->pages[i] & 1) * page_bytes;
    }
    return bytes;
}

struct blocks_seen {
    uint64_t bytes;
    bool has_small;
};

static void add_block(struct census *census, struct block block, uintptr_t limit, struct blocks_seen *seen) {
    if (block.size_bytes < LARGE_BLOCK_BYTES) {
        /* The blocks that a sample counts for have no padding. */
        size_t weight = (size_t)sampling_weight(block.size_bytes),
               asked_bytes = allocator_padded(weight > 1 ? block.size_bytes - smaller(block.size_bytes, 8)
                                                         : block.size_bytes);
        seen->bytes += weight * ((asked_bytes + HEADER_BYTES + 15) & ~(size_t)15);
        seen->has_small = true;
    } else {
        seen->bytes += resident_bytes_of(
            census, (struct range){block.address, smaller(block.address + block.size_bytes, limit)});
    }
}

static struct blocks_seen blocks_in(struct census *census, struct range span) {
    enum {
        PAGE_SPAN_BYTES = BLOCK_PAGE_ENTRIES << BLOCK_GRANULE_BITS,
        GRANULE_BYTES = 1 << BLOCK_GRANULE_BITS
    };
    struct blocks_seen seen = {0};
    for (uintptr_t at = span.start; at < span.end;) {
        const struct block_window *window = blocks_window(at);
        uintptr_t end =
            smaller((at | ((window ? PAGE_SPAN_BYTES : 1 << BLOCK_WINDOW_BITS) - 1)) + 1, span.end);
        if (window && window->used_pages[blocks_entry_index(at) / BLOCK_PAGE_ENTRIES])
            for (const uint32_t *entry = &window->entries[blocks_entry_index(at)]; at < end;
                 at += GRANULE_BYTES, entry++)
                if (blocks_is_start(*entry)) add_block(census, blocks_decode(entry, at), span.end, &seen);
        at = end;
    }
    return seen;
}

/* Small blocks lie only in heaps, and glibc's further heaps begin where a window does. */
static void add_unclaimed(struct census *census, struct range span, enum host_part part, uint64_t bytes) {
    struct blocks_seen seen = blocks_in(census, span);
    bool is_heap =
        seen.has_small || (span.start % (1 << BLOCK_WINDOW_BITS) == 0 && blocks_window(span.start));
    bool is_bss = span.start == census->end_of_last_file;
    if (part == HOST_UNEXPLAINED) part = is_heap ? HOST_IDLE : is_bss ? HOST_FILES : part;
    census->bytes[HOST_IN_USE] += smaller(seen.bytes, bytes);
    census->bytes[part] += bytes - smaller(seen.bytes, bytes);
}

static void add_area(struct census *census, struct area area) {
    const struct claim *claims = census->claims.items;
    for (struct range piece = area.span; area.resident_bytes;
         piece = (struct range){piece.end, area.span.end}) {
        size_t at = os_count_up_to(claims, census->claims.count, sizeof *claims, piece.start);
        bool is_claimed = at && piece.start < claims[at - 1].span.end;
        if (is_claimed || at < census->claims.count)
            piece.end = smaller(piece.end, is_claimed ? claims[at - 1].span.end : claims[at].span.start);
        uint64_t bytes = piece.end == area.span.end
                             ? area.resident_bytes
                             : smaller(resident_bytes_of(census, piece), area.resident_bytes);
        area.resident_bytes -= bytes;
        enum host_part part = is_claimed ? (enum host_part)claims[at - 1].part : area.part;
        if (part == HOST_STACKS && area.part != HOST_UNEXPLAINED) part = area.part;
        if (part == HOST_UNEXPLAINED || part == HOST_IDLE || part == HOST_STACKS)
            add_unclaimed(census, piece, part, bytes);
        else
            census->bytes[part] += bytes;
    }
    census->end_of_last_file = area.part == HOST_FILES ? area.span.end : 0;
}

static struct area area_of(char *line) {
    struct area area = {.part = HOST_UNEXPLAINED};
    area.span.start = strtoul(line, &line, 16);
    area.span.end = strtoul(line + 1, &line, 16);
    for (int field = 0; field < 4 && *line; field++) line = strchrnul(line + 1, ' ');
    const char *name = line + strspn(line, " ");
    if (text_starts_with(name, "/dev/") && !text_starts_with(name, "/dev/shm/"))
        area.part = HOST_DRIVERS;
    else if (*name == '/' || text_starts_with(name, "[v"))
        area.part = HOST_FILES;
    else if (strcmp(name, "[stack]") == 0)
        area.part = HOST_STACKS;
    else if (strcmp(name, "[heap]") == 0)
        area.part = HOST_IDLE;
    return area;
}

/* An area's line begins with its address, and the lines of its figures with capitals. */
static bool read_areas(struct census *census) {
    int fd = os_open("/proc/thread-self/smaps", O_RDONLY);
    if (fd < 0) return false;
    struct area area = {0};
    long length;
    for (size_t kept = 0; (length = OS_CALL(SYS_read, fd, census->text + kept, TEXT_BYTES - kept)) > 0;) {
        char *line = census->text, *end = line + kept + length;
        for (char *newline; (newline = memchr(line, '\n', (size_t)(end - line))); line = newline + 1) {
            *newline = '\0';
            if (*line < 'A' || *line > 'Z') area = area_of(line);
            if (!text_starts_with(line, "Rss:")) continue;
            area.resident_bytes = strtoul(line + strlen("Rss:"), NULL, 10) << 10;
            add_area(census, area);
        }
        memmove(census->text, line, kept = (size_t)(end - line));
    }
    os_close(fd);
    return length == 0;
}

static void measure(bool are_stopped) {
    struct census *census = os_map(sizeof *census);
    if (!census) return;
    if (collect_claims(census, are_stopped) && read_areas(census)) {
        memcpy(ledger->part_bytes, census->bytes, sizeof census->bytes);
        STORE(ledger->parts_ns, os_now_ns());
    }
    vector_free(&census->claims);
    os_unmap(census);
    arch_clear_scratch_registers();
}

void resident_measure(void) { measure(false); }
void resident_measure_stopped(void) { measure(true); }
