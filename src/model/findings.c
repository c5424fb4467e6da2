#include "model/findings.h"

double growth_seconds_until_full(const struct growth *growth) {
    return growth->fills_gpu && growth->rate.bytes_per_second > 0
               ? (double)growth->free_bytes / growth->rate.bytes_per_second
               : -1;
}

/* A doubtful rise comes just below a sure one. */
static int sureness(const struct growth *growth) {
    return growth->is_doubtful ? 2 * TREND_RISING - 1 : 2 * (int)growth->trend;
}

bool growth_is_faster(const struct growth *growth, const struct growth *other) {
    int order = COMPARE(sureness(growth), sureness(other));
    if (!order) order = COMPARE(growth->rate.bytes_per_cycle, other->rate.bytes_per_cycle);
    if (!order) order = COMPARE(growth->rate.count_per_cycle, other->rate.count_per_cycle);
    return order > 0;
}

void growth_add(struct growth *sum, const struct growth *growth) {
    if (growth->trend == TREND_RISING && sum->trend == TREND_RISING && text_is(growth->cycle, sum->cycle))
        rate_add(&sum->rate, growth->rate, 1);
    else if (sureness(growth) > sureness(sum))
        *sum = *growth;
}

void finding_include(struct arena *arena, struct finding *finding, struct included included) {
    if (!included.amount.count && !included.amount.bytes) return;
    if (finding->device < 0 && kind_has(finding->facts.kind, KIND_LIBRARY_HANDLE) && finding->key)
        finding->device = included.device;
    ARRAY_EACH(known, finding->includes) {
        if (known->kind != included.kind) continue;
        if (known->device != included.device) known->device = -1;
        amount_add(&known->amount, included.amount);
        rate_add(&known->rate, included.rate, 1);
        for (int state = 0; state < STATE_COUNT; state++)
            amount_add(&known->by_state[state], included.by_state[state]);
        return;
    }
    *ARRAY_ADD(arena, finding->includes) = included;
}

int64_t finding_bytes(const struct finding *finding) {
    int64_t bytes = finding->amount.bytes;
    ARRAY_EACH(included, finding->includes) bytes += included->amount.bytes;
    return bytes;
}

bool finding_has_grown(const struct finding *change) {
    ARRAY_EACH(included, change->includes)
        if (amount_size(included->amount) > 0) return true;
    return amount_size(change->amount) > 0;
}
