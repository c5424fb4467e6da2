#include "base/units.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>

const char *units_count(struct arena *arena, int64_t count) {
    char digits[24], grouped[32], *end = grouped;
    int length = snprintf(digits, sizeof digits, "%" PRId64, count);
    for (int i = 0; i < length; i++) {
        if (i > (count < 0) && (length - i) % 3 == 0) *end++ = ',';
        *end++ = digits[i];
    }
    return arena_copy_part(arena, grouped, (size_t)(end - grouped));
}

/* Small sizes stay exact, since people search for them. */
const char *units_bytes(struct arena *arena, double bytes) {
    enum { EXACT_BELOW = 100000 };
    static const char *const names[] = {"KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
    if (fabs(bytes) < 10 && bytes != round(bytes)) return arena_format(arena, "%.2g B", bytes);
    if (fabs(bytes) < EXACT_BELOW) return arena_format(arena, "%s B", units_count(arena, llround(bytes)));
    size_t unit = 0;
    while (fabs(bytes /= 1024) >= 1024 && unit + 1 < COUNT_OF(names)) unit++;
    return arena_format(arena, "%.*f %s", bytes != round(bytes) && (unit > 0 || fabs(bytes) < 100), bytes,
                        names[unit]);
}

const char *units_duration(struct arena *arena, double seconds) {
    if (seconds < 120) return arena_format(arena, "%.1f s", seconds);
    if (seconds < 2 * 3600) return arena_format(arena, "%.0f min", seconds / 60);
    return seconds < 48 * 3600 ? arena_format(arena, "%.1f h", seconds / 3600)
                               : arena_format(arena, "%.0f days", seconds / 86400);
}

const char *units_of(struct arena *arena, int64_t count, const char *noun) {
    const char *ending = count == 1 ? "" : noun[strlen(noun) - 1] == 's' ? "es" : "s";
    return arena_format(arena, "%s %s%s", units_count(arena, count), noun, ending);
}
