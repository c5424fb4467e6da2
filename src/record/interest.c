#include "record/interest.h"

#include "analysis/origin.h"
#include "analysis/relay.h"

void interest_raise(struct extractor *extractor, uint32_t site, enum interest interest) {
    if (site <= extractor->copier.site_count && extractor->interest[site] < interest)
        extractor->interest[site] = interest;
}

uint32_t interest_module_of_site(struct extractor *extractor, uint32_t id) {
    struct ledger_site site;
    if (!extractor->modules[id] && ledger_read_site(extractor->copier.ledger, id, &site))
        extractor->modules[id] = ledger_module_of(extractor->copier.ledger, site.stack) + 1;
    return extractor->modules[id] ? extractor->modules[id] - 1 : 0;
}

/* Most sites of a busy program hold either nothing or always the same, and fitting a trend is costly. */
static bool has_varied(const struct point *first, const struct point *end, struct totals now) {
    struct point held = {.count = now.count, .bytes = now.bytes};
    for (const struct point *point = first; point < end; point++) {
        if (point->count <= 0) continue;
        if (held.count > 0 && (point->count != held.count || point->bytes != held.bytes)) return true;
        held = *point;
    }
    return false;
}

static struct site site_for_growth(void *state, int64_t id) {
    const struct copier *copier = state;
    struct ledger_site logged;
    if (!ledger_read_site(copier->ledger, (uint32_t)id, &logged)) return (struct site){0};
    struct totals totals = copier->totals[id];
    return (struct site){.kind = logged.kind,
                         .call = ledger_text(copier->ledger, logged.call),
                         .device = logged.device,
                         .script_stack = logged.script_stack,
                         .count = totals.count,
                         .bytes = totals.bytes,
                         .allocations = totals.allocations};
}

static void rate_sites(struct extractor *extractor, const struct process *with_points) {
    struct copier *copier = &extractor->copier;
    const struct point *point = with_points->points.items, *end = point + with_points->points.count;
    for (uint32_t id = 1; id <= copier->site_count; id++) {
        const struct point *first = point;
        while (point < end && point->site == id) point++;
        struct totals totals = copier->totals[id];
        /* Not only what the scan found: what a context reclaimed is open no longer. */
        if (totals.count > 0) interest_raise(extractor, id, INTEREST_QUIET);
        bool is_host = kind_has(totals.kind, KIND_HOST_MEMORY);
        if (extractor->interest[id] && (!is_host || totals.flags & (SITE_EMERGENCY_POOL | SITE_IGNORED)))
            interest_raise(extractor, id, INTEREST_KEEP);
        /* The samples' figures are for all cards together, so only the sites tell what each one held. */
        if (with_points->devices.count > 1 && point > first && site_occupies_card(totals.kind, totals.flags))
            interest_raise(extractor, id, INTEREST_KEEP);
        if (point - first < 2 || !has_varied(first, point, totals)) continue;
        struct site site = site_for_growth(copier, id);
        struct growth growth = growth_of_site(with_points, &site, first, (size_t)(point - first));
        if (growth_may_rise(&growth) || (growth.grew && !is_host))
            interest_raise(extractor, id, INTEREST_KEEP);
        else if (growth.grew)
            interest_raise(extractor, id, INTEREST_QUIET);
    }
    relay_array relays = relays_find(copier->scratch, with_points, site_for_growth, copier);
    ARRAY_EACH(relay, relays)
        ARRAY_EACH(id, relay->sites) interest_raise(extractor, (uint32_t)*id, INTEREST_KEEP);
}

struct candidate {
    uint64_t weight;
    uint32_t site;
};

static int heaviest_first(const void *left, const void *right) {
    const struct candidate *a = left, *b = right;
    return a->weight != b->weight ? COMPARE(b->weight, a->weight) : COMPARE(a->site, b->site);
}

static bool is_users_module(struct copier *copier, uint32_t id) {
    int64_t link = copy_module(copier, id);
    const struct module *module = link ? ROW(copier->process->modules, link) : NULL;
    return module && module->maker == MAKER_OTHER && !module->is_installed;
}

/* The user's own modules first, then the largest. Weights fall into few classes, so most need no sorting. */
static void choose_quiet_sites(struct extractor *extractor) {
    struct copier *copier = &extractor->copier;
    ARRAY(struct candidate) candidates = {0};
    size_t per_class[64] = {0}, in_reach = 0;
    int last_class = 63;
    uint32_t last_module = 0;
    bool is_users = false;
    for (uint32_t id = 1; id <= copier->site_count && extractor->how.quiet_sites; id++) {
        if (extractor->interest[id] != INTEREST_QUIET) continue;
        uint32_t module = interest_module_of_site(extractor, id);
        if (module != last_module) is_users = is_users_module(copier, module);
        last_module = module;
        uint64_t weight = (uint64_t)(copier->totals[id].bytes > 0 ? copier->totals[id].bytes : 0) + 1;
        weight |= (uint64_t)is_users << 62;
        if (__builtin_clzll(weight) > last_class) continue;
        *ARRAY_ADD(copier->scratch, candidates) = (struct candidate){weight, id};
        per_class[__builtin_clzll(weight)]++;
        for (in_reach++; in_reach - per_class[last_class] >= extractor->how.quiet_sites; last_class--)
            in_reach -= per_class[last_class];
    }
    size_t kept = 0;
    ARRAY_EACH(candidate, candidates)
        if (__builtin_clzll(candidate->weight) <= last_class) candidates.items[kept++] = *candidate;
    candidates.count = kept;
    ARRAY_SORT(candidates, heaviest_first);
    for (size_t i = 0; i < candidates.count && i < extractor->how.quiet_sites; i++)
        extractor->interest[candidates.items[i].site] = INTEREST_KEEP;
}

/* A brief capture keeps no quiet sites, but what the user may have lost needs its place. */
static void keep_users_possible_sites(struct extractor *extractor) {
    struct copier *copier = &extractor->copier;
    ARRAY_EACH(result, extractor->results) {
        if (result->reach != REACH_POSSIBLE) continue;
        uint32_t module = interest_module_of_site(extractor, result->site);
        int64_t link = copy_module(copier, module);
        if (is_users_module(copier, module) ||
            (link && origin_is_foreign_call(path_file_name(ROW(copier->process->modules, link)->path))))
            interest_raise(extractor, result->site, INTEREST_KEEP);
    }
}

void interest_settle(struct extractor *extractor, const struct process *with_points) {
    rate_sites(extractor, with_points);
    choose_quiet_sites(extractor);
    if (!extractor->how.quiet_sites) keep_users_possible_sites(extractor);
}
