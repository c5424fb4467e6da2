#include "compare/ranks.h"

enum { OUTLIER_FACTOR = 2 };

static int by_rank(const void *left, const void *right) {
    return COMPARE(((const struct rank_share *)left)->rank, ((const struct rank_share *)right)->rank);
}

static int by_size(const void *left, const void *right) {
    return COMPARE(amount_size(((const struct rank_share *)left)->amount),
                   amount_size(((const struct rank_share *)right)->amount));
}

/* A rank stands out with over twice the median, unless so many do that it is simply a second kind. */
static void find_outliers(struct rank_spread *spread, size_t rank_count) {
    size_t without = rank_count - spread->ranks.count, middle = (rank_count - 1) / 2, outliers = 0;
    ARRAY_SORT(spread->ranks, by_size);
    if (middle >= without && spread->ranks.items)
        spread->typical = spread->ranks.items[middle - without].amount;
    ARRAY_EACH(share, spread->ranks) {
        share->stands_out = amount_size(share->amount) > OUTLIER_FACTOR * amount_size(spread->typical);
        outliers += share->stands_out;
    }
    ARRAY_EACH(share, spread->ranks) share->stands_out &= outliers == 1 || outliers * 4 <= rank_count;
    ARRAY_SORT(spread->ranks, by_rank);
}

struct rank_spread ranks_of_entry(struct arena *arena, const struct report *report,
                                  const struct entry *entry) {
    struct rank_spread spread = {0};
    struct map links = {0};
    ARRAY_EACH(finding, entry->findings) {
        ARRAY_EACH(share, (*finding)->shares) {
            if (share->rank < 0) continue;
            uint64_t *link = map_at(arena, &links, (uint64_t)share->rank + 1);
            if (!*link) ARRAY_ADD(arena, spread.ranks)->rank = share->rank, *link = spread.ranks.count;
            if (spread.ranks.items && (*finding)->facts.kind == entry_lead(entry)->facts.kind)
                amount_add(&ROW(spread.ranks, *link)->amount, share->amount);
        }
    }
    ARRAY_SORT(spread.ranks, by_rank);
    if (spread.ranks.count && report->rank_count > 1 && report->rank_count >= spread.ranks.count &&
        !report->is_diff)
        find_outliers(&spread, report->rank_count);
    return spread;
}
