#include "base/identity.h"

#include "base/keys.h"

struct sequence {
    uint64_t start;
    size_t size_bytes;
    bool is_text;
    const void *bytes;
};

static struct arena memory;
static struct map sequences; /* By identity. */

static bool is_same(uint64_t value, const void *sought) {
    const struct sequence *a = (const struct sequence *)(uintptr_t)value, *b = sought;
    return a->start == b->start && a->size_bytes == b->size_bytes && a->is_text == b->is_text &&
           memcmp(a->bytes, b->bytes, a->size_bytes) == 0;
}

static uint64_t identity_of(struct sequence sequence, uint64_t hash) {
    uint64_t identity = map_place_of(&sequences, hash ? hash : 1, is_same, &sequence),
             *known = map_at(&memory, &sequences, identity);
    if (!*known) {
        struct sequence *copy = arena_allocate(&memory, sizeof *copy + sequence.size_bytes);
        *copy = sequence;
        copy->bytes = memcpy(copy + 1, sequence.bytes, sequence.size_bytes);
        *known = (uintptr_t)copy;
    }
    return identity;
}

uint64_t identity_with_numbers(uint64_t start, const uint64_t *numbers, size_t count) {
    uint64_t hash = start;
    for (size_t i = 0; i < count; i++) hash = hash_number(hash, numbers[i]);
    return count ? identity_of((struct sequence){start, count * sizeof *numbers, false, numbers}, hash)
                 : start;
}

uint64_t identity_with_text(uint64_t start, const char *text) {
    if (!text || !*text) return IDENTITY_WITH(start, 0);
    return identity_of((struct sequence){start, strlen(text), true, text}, hash_text(start, text));
}
