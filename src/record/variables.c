#include "record/variables.h"

static bool read_path(const struct copier *copier, uint32_t id, struct ledger_path *path) {
    return LEDGER_READ(copier->ledger, LEDGER_PATHS, id, path) && path->site &&
           path->site <= copier->site_count;
}

void variables_keep_sites(struct extractor *extractor) {
    struct ledger_path path;
    for (uint32_t id = ledger_last(extractor->copier.ledger, LEDGER_PATHS); id; id--)
        if (read_path(&extractor->copier, id, &path) && extractor->interest[path.site])
            extractor->interest[path.site] = INTEREST_KEEP;
}

static int64_t figure(uint64_t logged) { return (int64_t)(logged % (1ull << 44)); }

/* A site keeps its last look, and the one when memory ran out. */
static void copy_paths(struct copier *copier) {
    struct map last_look = {0};
    struct ledger_path path;
    for (uint32_t id = ledger_last(copier->ledger, LEDGER_PATHS); id; id--) {
        if (!read_path(copier, id, &path) || !copier->site_links[path.site]) continue;
        uint64_t *look =
            map_at(copier->scratch, &last_look, path.site * 2ull + !(path.ways & WAY_OUT_OF_MEMORY));
        if (*look && *look != path.look + 1ull) continue;
        *look = path.look + 1ull;
        const char *texts[PATH_TEXT_COUNT];
        for (int i = 0; i < PATH_TEXT_COUNT; i++) texts[i] = copy_text(copier, path.texts[i]);
        *ARRAY_ADD(copier->arena, copier->process->paths) = (struct path_row){copier->site_links[path.site],
                                                                              path.ways % WAYS_END,
                                                                              texts[PATH_HOLDER],
                                                                              texts[PATH_WHOLE],
                                                                              texts[PATH_SCOPE],
                                                                              texts[PATH_CONTAINER],
                                                                              texts[PATH_ITEM],
                                                                              texts[PATH_SHAPE],
                                                                              texts[PATH_CYCLE],
                                                                              figure(path.containers),
                                                                              figure(path.length),
                                                                              figure(path.count),
                                                                              figure(path.bytes)};
    }
}

static void add_tally(struct copier *copier, struct ledger_tally logged) {
    int64_t site = copy_site(copier, logged.site);
    if (site)
        *ARRAY_ADD(copier->arena, copier->process->tallies) =
            (struct tally){site, logged.meaning % TALLY_MEANING_COUNT, logged.occasions, figure(logged.count),
                           figure(logged.bytes)};
}

void variables_copy(struct extractor *extractor) {
    struct copier *copier = &extractor->copier;
    struct ledger_change part;
    struct ledger_tally tally;
    for (uint32_t id = 1, last = ledger_last(copier->ledger, LEDGER_PEAK); id <= last; id++)
        if (LEDGER_READ(copier->ledger, LEDGER_PEAK, id, &part))
            add_tally(copier, (struct ledger_tally){part.site, TALLY_PEAK, 1, 0, (uint64_t)part.count,
                                                    (uint64_t)part.bytes, 0, 0});
    for (uint32_t id = 1, last = ledger_last(copier->ledger, LEDGER_TALLIES); id <= last; id++)
        if (LEDGER_READ(copier->ledger, LEDGER_TALLIES, id, &tally)) add_tally(copier, tally);
    copy_paths(copier);
}
