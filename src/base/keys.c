#include "base/keys.h"

struct cell {
    uint64_t value;
    size_t size_bytes;
    char bytes[];
};

static void add_bytes(struct arena *arena, struct key *key, const void *bytes, size_t size_bytes) {
    if (key->size_bytes + size_bytes > key->capacity) {
        key->capacity = 2 * (key->size_bytes + size_bytes) + 128;
        char *larger = arena_allocate(arena, key->capacity);
        key->bytes = key->bytes ? memcpy(larger, key->bytes, key->size_bytes) : larger;
    }
    memcpy(key->bytes + key->size_bytes, bytes, size_bytes);
    key->size_bytes += size_bytes;
}

void key_add_text(struct arena *arena, struct key *key, const char *text) {
    add_bytes(arena, key, text ? "t" : "n", 1);
    if (text) add_bytes(arena, key, text, strlen(text) + 1);
}

void key_add_number(struct arena *arena, struct key *key, uint64_t number) {
    add_bytes(arena, key, &number, sizeof number);
}

uint64_t map_place_of(const struct map *map, uint64_t hash, key_matcher *matches, const void *key) {
    for (uint64_t value; (value = map_get(map, hash)) && !matches(value, key);)
        hash = hash_number(hash, 1) | 1;
    return hash;
}

static bool is_cell_of(uint64_t value, const void *data) {
    const struct cell *cell = (const struct cell *)(uintptr_t)value;
    const struct key *key = data;
    return cell->size_bytes == key->size_bytes &&
           (!key->size_bytes || memcmp(cell->bytes, key->bytes, key->size_bytes) == 0);
}

static uint64_t place_of(const struct map *map, struct key key) {
    uint64_t hash = key.size_bytes;
    for (size_t at = 0; at < key.size_bytes; at += sizeof hash) {
        uint64_t word = 0;
        memcpy(&word, key.bytes + at, key.size_bytes - at < sizeof word ? key.size_bytes - at : sizeof word);
        hash = hash_number(hash, word);
    }
    return map_place_of(map, hash, is_cell_of, &key);
}

uint64_t *map_at_key(struct arena *arena, struct map *map, struct key key) {
    uint64_t *link = map_at(arena, map, place_of(map, key));
    if (!*link) {
        struct cell *cell = arena_allocate(arena, sizeof *cell + key.size_bytes);
        cell->size_bytes = key.size_bytes;
        if (key.size_bytes) memcpy(cell->bytes, key.bytes, key.size_bytes);
        *link = (uintptr_t)cell;
    }
    return &((struct cell *)(uintptr_t)*link)->value;
}

uint64_t map_get_key(const struct map *map, struct key key) {
    const struct cell *cell = (const struct cell *)(uintptr_t)map_get(map, place_of(map, key));
    return cell ? cell->value : 0;
}

static struct key key_of_text(const char *text) {
    return (struct key){.bytes = (char *)text, .size_bytes = text ? strlen(text) + 1 : 0};
}

uint64_t *map_at_text(struct arena *arena, struct map *map, const char *text) {
    return map_at_key(arena, map, key_of_text(text));
}

uint64_t map_get_text(const struct map *map, const char *text) { return map_get_key(map, key_of_text(text)); }
