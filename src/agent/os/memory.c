/* The agent's own memory. Every mapping is listed, so that the scan never takes it for a root. */
#include <errno.h>
#include <sys/mman.h>
#include <sys/resource.h>

#include "agent/os/os.h"
#include "agent/os/recording.h"

enum { MAX_REGIONS = 1 << 16 };
static struct range regions[MAX_REGIONS];
static size_t region_count, total_bytes;
static unsigned generation;

static bool failed(long result) { return result < 0 && result > -4096; }

static size_t whole_pages(size_t size_bytes) { return (size_bytes + os_page_bytes() - 1) & -os_page_bytes(); }

static bool claim_region(uintptr_t start, size_t size_bytes) {
    for (size_t i = 0; i < MAX_REGIONS; i++) {
        uintptr_t empty = 0;
        if (LOAD(regions[i].start) || !__atomic_compare_exchange_n(&regions[i].start, &empty, start, false,
                                                                   __ATOMIC_ACQ_REL, __ATOMIC_RELAXED))
            continue;
        STORE(regions[i].end, start + size_bytes);
        for (size_t seen = LOAD(region_count); seen <= i;)
            if (__atomic_compare_exchange_n(&region_count, &seen, i + 1, false, __ATOMIC_ACQ_REL,
                                            __ATOMIC_ACQUIRE))
                break;
        ADD(generation, 1);
        return true;
    }
    return false;
}

static struct range *find_region(const void *start) {
    for (size_t i = 0; start && i < LOAD(region_count); i++)
        if (LOAD(regions[i].start) == (uintptr_t)start) return &regions[i];
    return NULL;
}

uint64_t os_memory_limit(void) {
    uint64_t address_space = os_limit(RLIMIT_AS), data = os_limit(RLIMIT_DATA);
    return address_space < data ? address_space : data;
}

bool os_future_is_locked;

/* A new mapping would be locked and filled, and count against the program's limit. One that is unlocked stays
 * so as it grows. */
static long map_unlocked(int fd, size_t size_bytes, int protection, int flags) {
    long page = OS_CALL(SYS_mmap, NULL, os_page_bytes(), PROT_NONE, flags, fd, 0);
    if (failed(page)) return page;
    OS_CALL(SYS_munlock, page, os_page_bytes());
    long start = OS_CALL(SYS_mremap, page, os_page_bytes(), size_bytes, MREMAP_MAYMOVE);
    long error = failed(start) ? start : OS_CALL(SYS_mprotect, start, size_bytes, protection);
    if (error)
        OS_CALL(SYS_munmap, failed(start) ? page : start, failed(start) ? os_page_bytes() : size_bytes);
    return error ? error : start;
}

static long map(int fd, size_t size_bytes, int protection, int flags) {
    return LOAD(os_future_is_locked) ? map_unlocked(fd, size_bytes, protection, flags)
                                     : OS_CALL(SYS_mmap, NULL, size_bytes, protection, flags, fd, 0);
}

void *os_map_file(int fd, size_t size_bytes, int protection, int flags) {
    size_bytes = whole_pages(size_bytes);
    /* Whatever the agent takes under a limit, the program's own malloc can't have. */
    long start = ADD(total_bytes, size_bytes) <= os_memory_limit() / 4
                     ? map(fd, size_bytes, protection, flags | MAP_NORESERVE)
                     : -ENOMEM;
    if (!failed(start) && claim_region((uintptr_t)start, size_bytes)) return (void *)start;
    if (!failed(start)) OS_CALL(SYS_munmap, start, size_bytes);
    ADD(total_bytes, -size_bytes);
    return NULL;
}

void *os_map(size_t size_bytes) {
    void *start = os_map_file(-1, size_bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS);
    if (!start) agent_gap(GAP_NO_MEMORY, NULL);
    /* The tables are sparse, and a huge page would commit 2 MiB for one entry. */
    if (start && size_bytes >= 1 << 20) os_advise(start, size_bytes, MADV_NOHUGEPAGE);
    return start;
}

void os_unmap(void *start) {
    struct range *region = find_region(start);
    if (!region) return;
    size_t size_bytes = region->end - region->start;
    STORE(region->end, 0);
    STORE(region->start, 0);
    OS_CALL(SYS_munmap, start, size_bytes);
    ADD(total_bytes, -size_bytes);
    ADD(generation, 1);
}

void os_shrink(void *start, size_t kept_bytes) {
    struct range *region = find_region(start);
    uintptr_t end = region ? LOAD(region->end) : 0, new_end = (uintptr_t)start + whole_pages(kept_bytes);
    if (new_end >= end ||
        !__atomic_compare_exchange_n(&region->end, &end, new_end, false, __ATOMIC_ACQ_REL, __ATOMIC_RELAXED))
        return;
    OS_CALL(SYS_munmap, new_end, end - new_end);
    ADD(total_bytes, new_end - end);
    ADD(generation, 1);
}

const struct range *os_regions(size_t *count) {
    *count = LOAD(region_count);
    return regions;
}

unsigned os_regions_generation(void) { return LOAD(generation); }

void os_move_words(void *to, const void *from, size_t size_bytes) {
    volatile uintptr_t *target = to; /* Or the compiler would call memmove after all. */
    const uintptr_t *source = from;
    size_t count = size_bytes / sizeof *source;
    if (to < from)
        for (size_t i = 0; i < count; i++) target[i] = source[i];
    else
        while (count-- > 0) target[count] = source[count];
}

bool vector_reserve(struct vector *vector, size_t size_bytes) {
    if (size_bytes <= vector->capacity_bytes) return true;
    size_t capacity_bytes = whole_pages(size_bytes < 32768 ? 65536 : size_bytes * 2);
    char *items = os_map(capacity_bytes);
    if (!items) return false;
    void *old = vector->items;
    /* Pages that were never written stay uncommitted. */
    for (size_t i = 0; i < vector->capacity_bytes / sizeof(uintptr_t); i++)
        if (((const uintptr_t *)old)[i]) ((uintptr_t *)items)[i] = ((const uintptr_t *)old)[i];
    /* In this order, a fork at any moment leaves the child a valid vector. */
    STORE(vector->items, (void *)items);
    STORE(vector->capacity_bytes, capacity_bytes);
    os_unmap(old);
    return true;
}

void vector_free(struct vector *vector) {
    os_unmap(vector->items);
    *vector = (struct vector){0};
}

static void swap_words(uintptr_t *a, uintptr_t *b, size_t words) {
    for (size_t i = 0; i < words; i++) {
        uintptr_t kept = a[i];
        a[i] = b[i];
        b[i] = kept;
    }
}

static void sift_down(uintptr_t *items, size_t at, size_t count, size_t words) {
    for (size_t child; (child = at * 2 + 1) < count; at = child) {
        if (child + 1 < count && items[(child + 1) * words] > items[child * words]) child++;
        if (items[at * words] >= items[child * words]) return;
        swap_words(items + at * words, items + child * words, words);
    }
}

void os_sort(void *items, size_t count, size_t item_bytes) {
    size_t words = item_bytes / sizeof(uintptr_t);
    for (size_t i = count / 2; i-- > 0;) sift_down(items, i, count, words);
    while (count-- > 1) {
        swap_words(items, (uintptr_t *)items + count * words, words);
        sift_down(items, 0, count, words);
    }
}
