/* To an agent that came late, a full cache that replaces its items looks like one that grows: the new are
 * seen, and the old are not. What the process freed of its earlier memory tells the two apart. */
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

void turnover_measure(struct attribution *attribution) {
    ARRAY_EACH(note, attribution->process->notes) {
        if (note->code != REMARK_ATTACHED) continue;
        attribution->is_attached = true;
        attribution->net_bytes[TURNOVER_HOST] = -(double)note->figure;
        attribution->net_bytes[TURNOVER_GPU] = -(double)note->second_figure;
    }
    if (!attribution->is_attached) return;
    EACH_VIEW(view, attribution)
    attribution->net_bytes[pool_of(view->site)] += (double)view->history->at_shutdown.bytes;
}

bool turnover_may_explain(const struct attribution *attribution, const struct site_view *view) {
    int pool = view->site->kind == KIND_OBJECT ? TURNOVER_OBJECTS : pool_of(view->site);
    return attribution->is_attached && pool != TURNOVER_NONE &&
           attribution->net_bytes[pool] < TAKEN_OVER_SHARE * view->group->growth[view->measure].gain;
}
