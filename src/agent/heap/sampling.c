#include "agent/heap/sampling.h"

#include <stdlib.h>

HOT_DATA size_t sampling_below_bytes;
THREAD_LOCAL struct countdown sampling_countdown;
uint8_t sampling_filter[SAMPLING_FILTER_SLOTS];

/* A forked child has its parent's blocks, and so must keep its choice whatever the environment says by then.
 */
void sampling_start(void) {
    if (!ledger->is_fork && getenv(LEDGER_SAMPLE_VARIABLE)) sampling_below_bytes = EXACT_OBJECT_BYTES;
    if (sampling_is_on()) __atomic_fetch_or(&ledger->gaps, 1u << GAP_SAMPLED, __ATOMIC_RELAXED);
}

void sampling_note_new(size_t size_bytes) {
    if (size_bytes < sampling_below_bytes) countdown_choose_next(&sampling_countdown, size_bytes);
}

/* A slot that has filled up has lost count, and stays full. */
static void change_slot(uint8_t *slot, int change) {
    uint8_t old = LOAD(*slot);
    while (old != UINT8_MAX && !__atomic_compare_exchange_n(slot, &old, (uint8_t)(old + change), false,
                                                            __ATOMIC_ACQ_REL, __ATOMIC_ACQUIRE))
        continue;
}

void sampling_count(struct block block, bool is_allocation) {
    int sign = is_allocation ? 1 : -1;
    int64_t count = sampling_weight(block.size_bytes);
    change_slot(sampling_slot(block.address), sign);
    sites_add(block.site, sign * count, sign * count * (int64_t)block.size_bytes,
              is_allocation ? (uint64_t)count : 0);
}

void sampling_move_rest(uint32_t from_site, uint32_t to_site, size_t size_bytes) {
    int64_t count = sampling_weight(size_bytes) - 1;
    sites_add(from_site, -count, -count * (int64_t)size_bytes, 0);
    sites_add(to_site, count, count * (int64_t)size_bytes, (uint64_t)count);
}
