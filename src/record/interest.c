#include "record/interest.h"

#include "catalog/makers.h"

/* Besides the quota of the largest sites, so many are kept of those that gained most, and of those that held
 * most and are empty now. One of the latter may be a stage of a buffer that moved on. */
enum { GAINING_SITES = 2000, EMPTIED_SITES = 500, EMPTIED_MIN_BYTES = 4096 };

/* And of those that began last and were busy, which show that the program went on to other work. */
enum { NEWEST_SITES = 32, BUSY_ALLOCATIONS = 64 };

static void raise_to(struct extractor *extractor, uint32_t site, enum interest interest) {
    if (extractor->interest[site] < interest) extractor->interest[site] = interest;
}

uint32_t interest_frame_of_site(struct extractor *extractor, uint32_t id) {
    struct ledger_site site;
    if (!extractor->frames[id] && ledger_read_site(extractor->copier.ledger, id, &site))
        extractor->frames[id] = ledger_caller_of(extractor->copier.ledger, site.stack) + 1;
    return extractor->frames[id] ? extractor->frames[id] - 1 : 0;
}

static uint32_t module_of_site(struct extractor *extractor, uint32_t id) {
    return ledger_module_of(extractor->copier.ledger, interest_frame_of_site(extractor, id));
}

static void rate_by_kind(struct extractor *extractor) {
    struct copier *copier = &extractor->copier;
    for (uint32_t id = 1; id <= copier->site_count; id++) {
        struct totals totals = copier->totals[id];
        struct extent extent = extractor->extents[id];
        bool is_open = totals.count > 0 || extractor->interest[id];
        if (!is_open && !extent.most) continue;
        if (kind_has(totals.kind, KIND_HOST_MEMORY)) {
            bool is_flagged = totals.flags & (SITE_EMERGENCY_POOL | SITE_IGNORED);
            raise_to(extractor, id, is_open && is_flagged ? INTEREST_KEEP : INTEREST_SUM);
        } else if (is_open || extent.most > extent.least || totals.kind != KIND_TENSOR) {
            raise_to(extractor, id, INTEREST_KEEP);
        }
    }
}

struct candidate {
    uint64_t weight;
    uint32_t site;
};

/* 0 for a site that is no candidate. */
typedef uint64_t site_weight(struct extractor *extractor, uint32_t id);

static uint64_t by_size(struct extractor *extractor, uint32_t id) {
    struct totals totals = extractor->copier.totals[id];
    struct extent extent = extractor->extents[id];
    if (totals.count <= 0 && extent.most == extent.least) return 0;
    uint64_t is_local = copier_is_local_module(&extractor->copier, module_of_site(extractor, id));
    return is_local << 62 | ((uint64_t)(totals.bytes > 0 ? totals.bytes : 0) + 1);
}

static uint64_t by_gain(struct extractor *extractor, uint32_t id) {
    return (uint64_t)(extractor->extents[id].most - extractor->extents[id].least);
}

static uint64_t by_past_size(struct extractor *extractor, uint32_t id) {
    int64_t most = extractor->extents[id].most;
    return extractor->copier.totals[id].count <= 0 && most >= EMPTIED_MIN_BYTES ? (uint64_t)most : 0;
}

static int heaviest_first(const void *left, const void *right) {
    const struct candidate *a = left, *b = right;
    return a->weight != b->weight ? COMPARE(b->weight, a->weight) : COMPARE(a->site, b->site);
}

/* Weights fall into few classes by their highest bit, so most candidates need no sorting. */
static void keep_heaviest(struct extractor *extractor, site_weight *weight_of, size_t quota) {
    SCRATCH_ARENA(scratch);
    ARRAY(struct candidate) candidates = {0};
    size_t per_class[64] = {0}, in_reach = 0;
    int last_class = 63;
    for (uint32_t id = 1; quota && id <= extractor->copier.site_count; id++) {
        uint64_t weight = extractor->interest[id] == INTEREST_SUM ? weight_of(extractor, id) : 0;
        if (!weight || __builtin_clzll(weight) > last_class) continue;
        *ARRAY_ADD(&scratch, candidates) = (struct candidate){weight, id};
        per_class[__builtin_clzll(weight)]++;
        for (in_reach++; in_reach - per_class[last_class] >= quota; last_class--)
            in_reach -= per_class[last_class];
    }
    size_t kept = 0;
    ARRAY_EACH(candidate, candidates)
        if (__builtin_clzll(candidate->weight) <= last_class) candidates.items[kept++] = *candidate;
    candidates.count = kept;
    if (candidates.count > quota) ARRAY_SORT(candidates, heaviest_first);
    for (size_t i = 0; i < candidates.count && i < quota; i++)
        extractor->interest[candidates.items[i].site] = INTEREST_KEEP;
}

/* A brief capture keeps no quiet sites, but what the user may have lost needs its stack. */
static void keep_local_possible_sites(struct extractor *extractor) {
    struct copier *copier = &extractor->copier;
    ARRAY_EACH(result, extractor->results) {
        if (result->reach != REACH_POSSIBLE) continue;
        uint32_t module = module_of_site(extractor, result->site);
        int64_t link = copy_module(copier, module);
        if (copier_is_local_module(copier, module) ||
            (link && module_makes_foreign_calls(path_file_name(ROW(copier->process->modules, link)->path))))
            raise_to(extractor, result->site, INTEREST_KEEP);
    }
}

/* The node of the innermost local frame, if the site lies in someone else's code beneath it; or 0. */
static uint32_t local_call_above(struct extractor *extractor, uint32_t id) {
    struct copier *copier = &extractor->copier;
    struct ledger_site site;
    struct ledger_node node;
    if (!ledger_read_site(copier->ledger, id, &site)) return 0;
    for (uint32_t at = site.stack; ledger_read_node(copier->ledger, at, &node); at = node.parent)
        if (copier_is_local_module(copier, ledger_module_of(copier->ledger, node.frame)))
            return at == site.stack ? 0 : at;
    return 0;
}

/* Only a site that holds nothing may show that a call which lost something ran again. So the busiest site
 * beneath each such call is kept. */
static void keep_witnesses(struct extractor *extractor) {
    SCRATCH_ARENA(scratch);
    struct copier *copier = &extractor->copier;
    uint32_t last_node = ledger_last(copier->ledger, LEDGER_NODES), *calls = NULL;
    ARRAY_EACH(result, extractor->results) {
        uint32_t call = result->reach == REACH_LOST ? local_call_above(extractor, result->site) : 0;
        if (!call || call > last_node) continue;
        if (!calls) calls = ARENA_NEW(&scratch, uint32_t, last_node + 1ul);
        calls[call] = call;
    }
    if (!calls) return;
    struct ledger_node node;
    for (uint32_t id = 1; id <= last_node; id++)
        if (!calls[id] && ledger_read_node(copier->ledger, id, &node)) calls[id] = calls[node.parent];
    struct map busiest = {0};
    ARRAY(uint32_t) witnessed = {0};
    struct ledger_site site;
    for (uint32_t id = 1; id <= copier->site_count; id++) {
        if (copier->totals[id].allocations <= copier->totals[id].count + 1 ||
            !ledger_read_site(copier->ledger, id, &site) || site.stack > last_node || !calls[site.stack])
            continue;
        uint64_t *best = map_at(&scratch, &busiest, calls[site.stack]);
        if (!*best) *ARRAY_ADD(&scratch, witnessed) = calls[site.stack];
        if (copier->totals[id].allocations > copier->totals[*best].allocations) *best = id;
    }
    ARRAY_EACH(call, witnessed) raise_to(extractor, (uint32_t)map_get(&busiest, *call), INTEREST_KEEP);
}

/* Sites are in the order that they first ran. */
static void keep_newest_busy_sites(struct extractor *extractor) {
    const struct copier *copier = &extractor->copier;
    for (uint32_t id = copier->site_count, kept = 0; id && kept < NEWEST_SITES; id--) {
        if (copier->totals[id].allocations < BUSY_ALLOCATIONS || copier->totals[id].kind != KIND_HOST)
            continue;
        raise_to(extractor, id, INTEREST_KEEP);
        kept++;
    }
}

void interest_settle(struct extractor *extractor) {
    size_t quota = extractor->how.quiet_sites;
    ARRAY_EACH(result, extractor->results)
        raise_to(extractor, result->site, result->reach <= REACH_INDIRECT ? INTEREST_KEEP : INTEREST_SUM);
    rate_by_kind(extractor);
    keep_heaviest(extractor, by_gain, GAINING_SITES);
    keep_heaviest(extractor, by_past_size, EMPTIED_SITES);
    keep_heaviest(extractor, by_size, quota);
    keep_witnesses(extractor);
    if (quota) keep_newest_busy_sites(extractor);
    if (!quota) keep_local_possible_sites(extractor);
}
