#include "record/copied_pages.h"

#include <stdlib.h>

#include "base/files.h"

enum { PERIOD_MS = 250, IDLE_PER_BUSY = 100 };

static int64_t figure_of(const char *text, const char *name) {
    const char *line = strstr(text, name);
    return line ? strtoll(line + strlen(name), NULL, 10) << 10 : 0;
}

/* A page that is copied is no longer shared, and the resident size stays. One that is unmapped leaves both.
 */
int64_t copied_pages_bytes(struct copied_pages *pages, int pid) {
    uint64_t start_ns = now_ns();
    if (start_ns < pages->next_ns) return pages->bytes;
    SCRATCH_ARENA(arena);
    const char *text = file_read(&arena, arena_format(&arena, "/proc/%d/smaps_rollup", pid), 4096);
    pages->next_ns = now_ns() + PERIOD_MS * MILLISECOND_NS + IDLE_PER_BUSY * (now_ns() - start_ns);
    int64_t resident_bytes = text ? figure_of(text, "Anonymous:") : 0;
    if (!resident_bytes) return pages->bytes;
    int64_t shared_bytes = figure_of(text, "Shared_Dirty:");
    if (!pages->first_resident_bytes) {
        pages->first_shared_bytes = shared_bytes;
        pages->first_resident_bytes = resident_bytes;
    }
    int64_t unmapped_bytes =
        pages->first_resident_bytes > resident_bytes ? pages->first_resident_bytes - resident_bytes : 0;
    int64_t bytes = pages->first_shared_bytes - shared_bytes - unmapped_bytes;
    return pages->bytes = bytes > 0 ? bytes : 0;
}
