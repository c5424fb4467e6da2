#include "agent/process/locking.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/resource.h>

#include "agent/heap/mapping_hooks.h"

static bool add_range(struct vector *ranges, uintptr_t start, uintptr_t end) {
    struct range *range = start < end ? vector_push(ranges, sizeof *range) : NULL;
    if (range) *range = (struct range){start, end};
    return range || start >= end;
}

static bool read_maps(struct vector *text) {
    for (size_t capacity = 1 << 16; vector_reserve(text, capacity); capacity = text->capacity_bytes + 1) {
        long length = os_read_file("/proc/thread-self/maps", text->items, text->capacity_bytes);
        if ((size_t)length + 1 != text->capacity_bytes) return length > 0;
    }
    return false;
}

/* Sorted. The agent's code is left to be locked, but not its zeroed data. */
static bool list_own(struct vector *own) {
    extern char __bss_start[] __attribute__((visibility("hidden"))),
        _end[] __attribute__((visibility("hidden"))); // NOLINT(bugprone-reserved-identifier): the linker's.
    size_t count, page_bytes = os_page_bytes();
    const struct range *regions = os_regions(&count);
    bool is_whole = vector_reserve(own, (count + 8) * sizeof *regions) &&
                    add_range(own, ((uintptr_t)__bss_start + page_bytes - 1) & -page_bytes,
                              (uintptr_t)_end & -page_bytes);
    os_regions(&count);
    for (size_t i = 0; is_whole && i < count; i++) {
        struct range region = {LOAD(regions[i].start), LOAD(regions[i].end)};
        if (region.start) is_whole = add_range(own, region.start, region.end);
    }
    os_sort(own->items, own->count, sizeof *regions);
    return is_whole;
}

/* Older libraries each have 2 MiB of these, and the agent may have brought in two that the program does not
 * use. */
static bool is_gap_in_file(const char *rest_of_line) {
    return text_starts_with(rest_of_line, " ---p") && rest_of_line[strcspn(rest_of_line, "/\n")] == '/';
}

/* Returns the bytes of the program's mappings, and locks them unless `flags` is 0. As in mlockall, a page
 * that can't be filled is no error. */
static uint64_t each_programs_range(const char *maps, const struct vector *own, int flags) {
    const struct range *next = own->items, *last = next + own->count;
    uint64_t bytes = 0;
    for (char *line = (char *)maps; *line; line = strchrnul(line, '\n'), line += *line == '\n') {
        uintptr_t at = strtoul(line, &line, 16), end = strtoul(line + 1, &line, 16);
        if (is_gap_in_file(line)) continue;
        while (at < end && !(at >> 63)) { /* The top half is the kernel's. */
            while (next < last && next->end <= at) next++;
            bool is_own = next < last && next->start <= at;
            uintptr_t until = is_own ? next->end : next < last && next->start < end ? next->start : end;
            if (!is_own) bytes += until - at;
            if (!is_own && flags)
                OS_CALL(flags & MCL_ONFAULT ? SYS_mlock2 : SYS_mlock, at, until - at, MLOCK_ONFAULT);
            at = until;
        }
    }
    return bytes;
}

/* Beyond the limit it takes a privilege, which only the kernel can judge. */
static long check_limit(uint64_t size_bytes) {
    uint64_t limit_bytes = os_limit(RLIMIT_MEMLOCK);
    if (size_bytes <= limit_bytes) return 0;
    size_t trial_bytes = limit_bytes + os_page_bytes();
    void *trial = os_map_file(-1, trial_bytes, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS);
    long result = trial ? OS_CALL(SYS_mlock2, trial, trial_bytes, MLOCK_ONFAULT) : -ENOMEM;
    os_unmap(trial);
    return result;
}

long locking_lock_all(int flags) {
    if (flags & MCL_FUTURE) STORE(os_future_is_locked, true);
    struct vector maps = {0}, own = {0};
    bool is_valid = flags & MCL_CURRENT && !(flags & ~(MCL_CURRENT | MCL_FUTURE | MCL_ONFAULT));
    bool is_known = is_valid && filters_tolerate(&(struct system_call){.number = SYS_mlock}) &&
                    read_maps(&maps) && list_own(&own);
    long result = is_known ? check_limit(each_programs_range(maps.items, &own, 0))
                           : OS_PROGRAMS_CALL(SYS_mlockall, flags);
    /* Without MCL_FUTURE, the call also cancels an earlier one that had it. */
    if (is_known && !result && flags & MCL_FUTURE)
        result = OS_PROGRAMS_CALL(SYS_mlockall, flags & ~MCL_CURRENT);
    if (is_known && !result && !(flags & MCL_FUTURE) && LOAD(os_future_is_locked)) OS_CALL(SYS_munlockall);
    if (is_known && !result) each_programs_range(maps.items, &own, flags);
    vector_free(&maps);
    vector_free(&own);
    return result;
}

EXPORT int mlockall(int flags) { return (int)mapping_hooks_errno(locking_lock_all(flags)); }
