#include "compare/estimates.h"

#include <math.h>

#include "analysis/measure/chance.h"

struct sums {
    double change_bytes, earlier_bytes;
};

static struct sums *sums_of(struct arena *arena, struct map *entries, const struct finding *finding) {
    uint64_t *known = map_at(arena, entries, finding->entry_key);
    if (!*known) *known = (uintptr_t)ARENA_NEW(arena, struct sums, 1);
    return (struct sums *)(uintptr_t)*known;
}

void estimates_drop_noise(struct report *diff, const int64_t *later_bytes, size_t later_count) {
    SCRATCH_ARENA(scratch);
    struct map entries = {0};
    for (size_t i = 0; i < diff->findings.count; i++) {
        const struct finding *finding = &diff->findings.items[i];
        if (!finding->is_estimate || !finding->amount.bytes) continue;
        struct sums *sums = sums_of(&scratch, &entries, finding);
        sums->change_bytes += (double)finding->amount.bytes;
        sums->earlier_bytes += (double)((i < later_count ? later_bytes[i] : 0) - finding->amount.bytes);
    }
    ARRAY_EACH(finding, diff->findings) {
        const struct sums *sums = finding->is_estimate ? sums_of(&scratch, &entries, finding) : NULL;
        if (sums && fabs(sums->change_bytes) < chance_limit_bytes(sums->earlier_bytes))
            finding->amount = (struct amount){0};
    }
}
