/* To an agent that came late, a full cache that replaces its items looks like one that grows: the new are
 * seen, and the old are not. What the process freed of its earlier memory tells the two apart. */
#include <math.h>

#include "analysis/attribute/attribution.h"
#include "analysis/thresholds.h"

/* Python's small objects need new arenas only if there are more of them than before. */
static int pool_of(const struct site *site) {
    enum kind kind = (enum kind)site->kind;
    if (kind == KIND_OBJECT) return TURNOVER_NONE;
    if (site->flags & SITE_POOL_SEGMENT) return kind == KIND_MMAP ? TURNOVER_OBJECTS : TURNOVER_NONE;
    if (kind == KIND_HOST || kind == KIND_MMAP) return TURNOVER_HOST;
    return kind == KIND_TENSOR || kind == KIND_DEVICE || kind == KIND_MANAGED ? TURNOVER_GPU : TURNOVER_NONE;
}

/* The work that is under way at the end has temporaries, so only a site's floor counts. It lacks as much of a
 * rise as the older memory lacks of what was freed: see record/attach/attached.c. */
static double lasting_bytes(const struct attribution *attribution, const struct site_view *view,
                            sample_array samples) {
    double bytes = (double)view->history->at_shutdown.bytes;
    if (bytes <= 0 || pool_of(view->site) == TURNOVER_OBJECTS) return bytes;
    size_t first = (size_t)(LAST_PART_SHARE * (double)samples.count), count = samples.count - first;
    struct level *levels = ARENA_NEW(attribution->scratch, struct level, count);
    history_add_levels(attribution->process, view->history, samples.items + first, count, levels);
    for (size_t i = 0; i < count; i++) bytes = fmin(bytes, levels[i].bytes);
    return bytes;
}

void turnover_measure(struct attribution *attribution) {
    ARRAY_EACH(note, attribution->process->notes) {
        if (note->code != REMARK_ATTACHED) continue;
        attribution->is_attached = true;
        attribution->older_bytes[TURNOVER_HOST] = (double)note->figure;
        attribution->older_bytes[TURNOVER_GPU] = (double)note->second_figure;
    }
    if (!attribution->is_attached) return;
    sample_array samples = timed_samples(attribution->scratch, attribution->process);
    EACH_VIEW(view, attribution)
    attribution->newer_bytes[pool_of(view->site)] += lasting_bytes(attribution, view, samples);
}

bool turnover_may_explain(const struct attribution *attribution, const struct site_view *view) {
    int pool = view->site->kind == KIND_OBJECT ? TURNOVER_OBJECTS : pool_of(view->site);
    if (!attribution->is_attached || pool == TURNOVER_NONE) return false;
    double least = TAKEN_OVER_SHARE * view->group->growth[view->measure].gain,
           older = attribution->older_bytes[pool];
    return attribution->newer_bytes[pool] - older < least && (pool == TURNOVER_OBJECTS || older >= least);
}
