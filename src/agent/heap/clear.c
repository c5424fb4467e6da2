#include "agent/heap/clear.h"

#include <sys/sysinfo.h>

#include "agent/os/os.h"

/* The batch lies on the stack, which may be a coroutine's. */
enum { MAY_ASK_BYTES = 8 << 10, ALWAYS_ASK_BYTES = 64 << 10, BATCH_PAGES = 256 };

static bool is_zero(const char *start, size_t size_bytes) {
    return !size_bytes || (!start[0] && memcmp(start, start + 1, size_bytes - 1) == 0);
}

static bool system_has_swap(void) {
    static enum { UNASKED, NO, YES } answer;
    struct sysinfo system = {0};
    if (!LOAD(answer)) STORE(answer, OS_CALL(SYS_sysinfo, &system) == 0 && !system.totalswap ? NO : YES);
    return LOAD(answer) == YES;
}

/* Reading commits nothing, but the program's first write then faults a second time. So the kernel is asked
 * which pages exist. For a small block that is not worth a system call if it is recycled, as one that begins
 * with the allocator's links or old data is; nor right, if a page that is called absent could be in swap. */
static bool should_ask(const char *start, size_t size_bytes) {
    return size_bytes >= ALWAYS_ASK_BYTES ||
           (size_bytes >= MAY_ASK_BYTES && is_zero(start, 2 * sizeof(void *)) && !system_has_swap());
}

void clear_pages(char *start, size_t size_bytes) {
    bool asks = should_ask(start, size_bytes);
    char *end = start + size_bytes;
    size_t page_bytes = os_page_bytes();
    unsigned char resident[BATCH_PAGES];
    for (char *page = (char *)((uintptr_t)start & -page_bytes); page < end;) {
        size_t pages = ((size_t)(end - page) + page_bytes - 1) / page_bytes;
        if (pages > BATCH_PAGES) pages = BATCH_PAGES;
        memset(resident, 1, pages);
        if (asks && OS_CALL(SYS_mincore, page, pages * page_bytes, resident) != 0) memset(resident, 1, pages);
        for (size_t i = 0; i < pages; i++, page += page_bytes) {
            char *from = page < start ? start : page, *to = page + page_bytes < end ? page + page_bytes : end;
            if (resident[i] & 1 && !is_zero(from, (size_t)(to - from))) memset(from, 0, (size_t)(to - from));
        }
    }
}
