/* Compares and adds the growth of several sites. */
#include "analysis/growth.h"

double growth_seconds_until_full(const struct growth *growth) {
    return growth->fills_gpu && growth->bytes_per_second > 0
               ? (double)growth->free_bytes / growth->bytes_per_second
               : -1;
}

/* A doubtful rise comes just below a sure one. */
static int rank(const struct growth *growth) {
    return growth->is_doubtful ? 2 * TREND_RISING - 1 : 2 * (int)growth->trend;
}

bool growth_is_faster(const struct growth *growth, const struct growth *other) {
    int order = COMPARE(rank(growth), rank(other));
    if (!order) order = COMPARE(growth->bytes_per_cycle, other->bytes_per_cycle);
    if (!order) order = COMPARE(growth->count_per_cycle, other->count_per_cycle);
    return order > 0;
}

void growth_add(struct growth *sum, const struct growth *growth) {
    if (growth->trend == TREND_RISING && sum->trend == TREND_RISING && text_is(growth->cycle, sum->cycle)) {
        sum->count_per_cycle += growth->count_per_cycle;
        sum->bytes_per_cycle += growth->bytes_per_cycle;
        sum->bytes_per_second += growth->bytes_per_second;
    } else if (rank(growth) > rank(sum)) {
        *sum = *growth;
    }
}
