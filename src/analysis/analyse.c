/* Turns a process's sites and scan results into findings, one per mistake. */
#include "analysis/analyser.h"
#include "analysis/judge.h"
#include "analysis/pools.h"
#include "analysis/relay.h"
#include "analysis/scripts.h"
#include "analysis/summary.h"
#include "base/files.h"

static void add_curve(struct analyser *analyser, const struct site_view *view, struct finding *finding) {
    const struct process *process = analyser->process;
    /* The series that says most about it: time, unless the run was too short for that. */
    int64_t best = 0, best_count = 0, count = 0;
    for (size_t i = 0; i < view->point_count; i++) {
        int64_t series = ROW(process->samples, view->points[i].sample)->series;
        count = i && ROW(process->samples, view->points[i - 1].sample)->series == series ? count + 1 : 1;
        if (count >= best_count ||
            (ROW(process->series, series)->source == SERIES_TIME && count >= TREND_MIN_CYCLES))
            best = series, best_count = count;
    }
    for (const struct point *point = view->points; point && point < view->points + view->point_count;
         point++) {
        const struct sample *sample = ROW(process->samples, point->sample);
        if (sample->series == best)
            *ARRAY_ADD(analyser->scratch, finding->curve) =
                (struct curve_point){(double)sample->time_ns / SECOND_NS, {point->count, point->bytes}};
    }
    if (!finding->curve.count && view->site->first_seen_ns)
        *ARRAY_ADD(analyser->scratch, finding->curve) =
            (struct curve_point){(double)view->site->first_seen_ns / SECOND_NS, finding->amount};
}

static void publish(struct analyser *analyser, struct finding *finding) {
    const struct process *process = analyser->process;
    finding_identify(analyser->report, finding);
    *ARRAY_ADD(analyser->scratch, finding->shares) =
        (struct share){(int)process->pid, (int)process->rank, hash_text(0, process->program), finding->amount,
                       analyser->summary->capture};
    report_add_finding(analyser->report, finding);
}

/* The user's innermost call, with the path to it. */
static uint64_t users_call_key(const struct origin *origin) {
    uint64_t hash = 1;
    for (const struct place *place = origin->main_place; place < origin->stack.places + origin->stack.count;
         place++)
        hash = hash_number(hash, place_key(place, true));
    return hash;
}

static void note_single_calls(struct analyser *analyser) {
    *map_at(analyser->scratch, &analyser->single_calls, 1) = true;
    for (size_t link = 1; link <= analyser->process->sites.count; link++) {
        const struct site_view *view = &analyser->views[link];
        if (view->site->summed_sites)
            *map_at(analyser->scratch, &analyser->single_calls, hash_text(0, view->origin.module)) = true;
        else if (view->site->allocations == 1 && view->site->count && view->origin.main_place)
            *map_at(analyser->scratch, &analyser->single_calls, users_call_key(&view->origin)) = true;
    }
}

/* A library's start-up may lose many blocks at one site, but it also keeps some that it allocated once. Where
 * its quiet sites were summed, those may be among them. */
static bool call_may_be_single(struct analyser *analyser, const struct site_view *view) {
    const struct place *caller = view->origin.main_place;
    if (view->origin.owner != OWNER_LIBRARY || !view->findings[STATE_LOST] || analyser->in_interpreter ||
        !caller || !caller->is_users || text_is(caller->function, "_start"))
        return true;
    if (!analyser->single_calls.count) note_single_calls(analyser);
    return map_get(&analyser->single_calls, users_call_key(&view->origin)) ||
           map_get(&analyser->single_calls, hash_text(0, view->origin.module));
}

/* libc reuses the storage of threads that were joined, so if it piles up, that is their creator's doing. A
 * pool that starts its threads one by one looks the same for a moment. */
static void claim_unjoined_threads(struct finding *finding) {
    const struct growth *growth = &finding->growth;
    bool piles_up = growth->trend == TREND_RISING && !growth->is_brief && finding->state != STATE_RELEASED &&
                    finding->amount.count * 2 > growth->peak_count;
    const struct place *creator = piles_up ? origin_thread_creator(finding->stack) : NULL;
    if (!creator || creator->owner >= OWNER_NVIDIA) return;
    finding->owner = creator->owner;
    finding->module = creator->module;
    finding->trigger = NULL;
}

static void conclude(struct analyser *analyser, const struct site_view *view, struct finding *finding) {
    finding->growth = view->growth;
    finding->growth.cycle = report_text_copy(analyser->report, view->growth.cycle);
    /* A site's growth belongs to its larger part, and a pile of reclaimed resources takes up nothing. */
    bool is_minor_part = finding->state != STATE_LOST && finding->amount.count * 4 < view->open.count;
    if (growth_may_rise(&finding->growth) &&
        (is_minor_part || (finding->state == STATE_RECLAIMED &&
                           (finding->owner != OWNER_PROGRAM || !kind_is_memory(finding->kind)))))
        finding->growth = (struct growth){.trend = TREND_BOUNDED};
    claim_unjoined_threads(finding);
    /* Starting the driver, or importing a module, allocates steadily for a second or two. */
    if (growth_may_rise(&finding->growth) && finding->growth.is_brief && finding->owner != OWNER_PROGRAM &&
        finding->state != STATE_LOST)
        finding->growth = (struct growth){0};
    if (finding->growth.trend == TREND_RISING && finding->state != STATE_RECLAIMED &&
        (kind_has(finding->kind, KIND_ON_DEVICE) || finding->kind == KIND_TENSOR)) {
        finding->growth.free_bytes = headroom_free_bytes(analyser->cards, finding->device);
        finding->growth.fills_gpu = finding->growth.free_bytes >= 0;
    }
    struct facts facts = {analyser->scratch,
                          &view->origin,
                          (unsigned)view->site->flags,
                          view->site->evidence_offset,
                          analyser->in_interpreter,
                          view->only_nvidia_points && finding->state == STATE_POSSIBLE,
                          analyser->summary->driver_name,
                          path_file_name(analyser->process->program),
                          call_may_be_single(analyser, view)};
    script_claim_growth(finding);
    judge_finding(analyser->report, finding, &facts);
    if (finding->verdict <= VERDICT_UPSTREAM || finding->owner == OWNER_PROGRAM || finding->kind != KIND_HOST)
        add_curve(analyser, view, finding);
    publish(analyser, finding);
}

static void add_failed_release(struct analyser *analyser, const struct misuse *misuse) {
    const struct site_view *meant = misuse->meant_site ? &analyser->views[misuse->meant_site] : NULL;
    struct finding finding = results_new_finding(&analyser->views[misuse->site], STATE_RELEASED);
    if (misuse->mistake == MISTAKE_SHUTDOWN && finding.owner == OWNER_NVIDIA) return;
    finding.is_failed_release = true;
    finding.mistake = (enum mistake)misuse->mistake;
    finding.error = (int)misuse->error;
    finding.amount = (struct amount){misuse->count, misuse->bytes};
    finding.growth.trend = misuse->count == 1 ? TREND_ONCE : TREND_UNKNOWN;
    finding.first_release_stack = origin_stack(&analyser->origins, misuse->first_release_stack);
    if (meant) {
        finding.kind = (enum kind)meant->site->kind;
        finding.device = (int)meant->site->device;
        finding.release = meant->origin.release;
        finding.allocation_stack = meant->origin.stack;
        for (int state = STATE_COUNT; state-- > 0 && finding.mistake != MISTAKE_TWICE;)
            if (meant->findings[state])
                finding.state = (enum state)state, finding.leak_key = meant->findings[state]->key;
        /* The context may have taken back what the release left open. */
        for (size_t i = 1;
             !finding.leak_key && finding.mistake != MISTAKE_TWICE && i <= analyser->process->sites.count;
             i++) {
            const struct finding *reclaimed = analyser->views[i].findings[STATE_RECLAIMED];
            if (reclaimed && analyser->views[i].site->stack == meant->site->stack)
                finding.state = STATE_RECLAIMED, finding.leak_key = reclaimed->key;
        }
    }
    judge_failed_release(analyser->report, &finding, meant ? &meant->origin : NULL, misuse->offset);
    publish(analyser, &finding);
}

static struct site site_at(void *analyser, int64_t link) {
    return *((struct analyser *)analyser)->views[link].site;
}

static bool is_judged_alike(const struct site_view *a, const struct site_view *b) {
    return a->origin.owner == b->origin.owner && !((a->site->flags ^ b->site->flags) & SITE_IGNORED) &&
           !script_cause(a->origin.stack) == !script_cause(b->origin.stack);
}

/* A site that held the buffer in most samples seems to rise by itself. The relay replaces that only if it
 * covers all that the site held, and is as sure. */
static bool relay_supersedes(const struct relay *relay, const struct site_view *holder,
                             const struct site_view *view) {
    const struct growth *whole = &relay->growth, *own = &view->growth;
    bool is_covered = (view == holder || view->site->count == 0) && own->peak_count <= 2 &&
                      own->peak_bytes <= own->peak_count * whole->peak_bytes;
    bool is_as_sure =
        whole->trend == TREND_RISING && whole->source <= own->source && whole->is_brief <= own->is_brief;
    return !own->other_sites && is_covered && is_as_sure && is_judged_alike(view, holder);
}

/* The growth goes to the last site that held the buffer, unless one of them shows it better already. */
static void credit_relays(struct analyser *analyser) {
    relay_array relays = relays_find(analyser->scratch, analyser->process, site_at, analyser);
    ARRAY_EACH(relay, relays) {
        struct site_view *holder = &analyser->views[relay->sites.items[0]];
        bool is_news = holder->origin.owner != OWNER_NVIDIA &&
                       !pools_is_self_limiting(&holder->origin, (enum kind)holder->site->kind);
        ARRAY_EACH(link, relay->sites) {
            const struct site_view *view = &analyser->views[*link];
            is_news &= view->growth.trend != TREND_RISING || relay_supersedes(relay, holder, view);
        }
        if (!is_news) continue;
        ARRAY_EACH(link, relay->sites)
            analyser->views[*link].growth = (struct growth){.trend = TREND_BOUNDED};
        holder->growth = relay->growth;
    }
}

static void view_sites(struct analyser *analyser) {
    const struct process *process = analyser->process;
    const struct point *point = process->points.items;
    for (size_t link = 1, used = 0; link <= process->sites.count; link++) {
        struct site_view *view = &analyser->views[link];
        view->site = ROW(process->sites, link);
        view->origin = origin_of_site(&analyser->origins, view->site);
        view->points = point ? point + used : NULL;
        while (point && used < process->points.count && point[used].site == (int64_t)link)
            used++, view->point_count++;
        view->growth = growth_of_site(process, view->site, view->points, view->point_count);
        if (growth_may_rise(&view->growth) &&
            pools_is_self_limiting(&view->origin, (enum kind)view->site->kind))
            view->growth = (struct growth){.trend = TREND_BOUNDED};
        if (view->growth.trend == TREND_RISING && view->origin.owner < OWNER_NVIDIA)
            analyser->users_kind_rises[view->site->kind] = true;
    }
    ARRAY_EACH(misuse, process->misuses)
        if (misuse->mistake == MISTAKE_SHUTDOWN)
            analyser->views[misuse->meant_site].late_releases += misuse->count;
}

static void separate_pools(struct analyser *analyser, struct site_view *first, struct site_view *end) {
    pool_array pools = {0};
    const char *note = NULL;
    for (struct site_view *view = first; view < end; view++) {
        if (!note) note = pools_hidden_note(&view->origin, view->site);
        for (int state = 0; state < STATE_COUNT && view->site->flags & SITE_POOL_SEGMENT; state++) {
            if (view->findings[state]) pools_add_segments(analyser->scratch, &pools, view->findings[state]);
            view->findings[state] = NULL;
        }
    }
    pools_settle(analyser->report, analyser->process, &pools);
    ARRAY_EACH(pool, pools) publish(analyser, &pool->finding);
    struct report *report = analyser->report;
    ARRAY_EACH(known, analyser->process->notes)
        if (text_is(known->text, note)) return;
    ARRAY_EACH(known, report->notes)
        if (*known == note) return;
    if (note) *ARRAY_ADD(&report->arena, report->notes) = note;
}

static void add_process(struct report *report, const struct process *process) {
    SCRATCH_ARENA(scratch);
    struct analyser analyser = {.report = report,
                                .process = process,
                                .cards = headroom_of_cards(&scratch, process),
                                .scratch = &scratch,
                                .views = ARENA_NEW(&scratch, struct site_view, process->sites.count + 1)};
    struct site_view *first = analyser.views + 1, *end = first + process->sites.count;
    origins_init(&analyser.origins, report, process, &scratch);
    analyser.summary = summary_add(&analyser.origins);
    ARRAY_EACH(module, process->modules) analyser.in_interpreter |= module->maker == MAKER_INTERPRETER;
    view_sites(&analyser);
    credit_relays(&analyser);
    results_add(&analyser);
    fold_into_handles(&analyser, first, end);
    separate_pools(&analyser, first, end);
    fold_bookkeeping(&analyser, first, end);
    for (const struct site_view *view = first; view < end; view++)
        for (int state = 0; state < STATE_COUNT; state++)
            if (view->findings[state]) conclude(&analyser, view, view->findings[state]);
    ARRAY_EACH(misuse, process->misuses) add_failed_release(&analyser, misuse);
}

void report_add_capture(struct report *report, const struct capture *capture) {
    ARRAY_EACH(process, capture->processes) add_process(report, process);
    report->capture_count++;
}
