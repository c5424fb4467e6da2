#include "agent/sites/countdown.h"

/* Returns the distance from the last chosen byte to a new one in the next period. */
static uint32_t choose(struct countdown *countdown) {
    static uint64_t state;
    uint64_t bits = ADD(state, 0x9e3779b97f4a7c15u);
    bits = (bits ^ bits >> 32) * 0xd6e8feb86659fd93u;
    bits = (bits ^ bits >> 32) * 0xd6e8feb86659fd93u;
    uint32_t offset = (uint32_t)(bits >> 32) % SAMPLE_PERIOD_BYTES, distance = countdown->rest_bytes + offset;
    countdown->rest_bytes = SAMPLE_PERIOD_BYTES - offset;
    return distance;
}

bool countdown_begin(struct countdown *countdown, size_t size_bytes) {
    countdown->bytes_to_go = choose(countdown);
    if (size_bytes > countdown->bytes_to_go) return false;
    countdown->bytes_to_go -= (uint32_t)size_bytes;
    return true;
}

/* A second chosen byte in the same allocation is dropped. Passed on, it would credit one site with another's
 * bytes. */
void countdown_choose_next(struct countdown *countdown, size_t size_bytes) {
    uint32_t distance = countdown->bytes_to_go;
    while (distance < size_bytes) distance += choose(countdown);
    countdown->bytes_to_go = distance - (uint32_t)size_bytes;
}
