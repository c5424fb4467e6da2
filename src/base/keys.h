/* Maps whose keys are larger than a number. A hash only says where to look; the keys themselves are compared.
 * One map takes one kind of key. */
#pragma once

#include "base/arena.h"

/* Some texts and numbers, in order. It starts as zeros, and its bytes live in the arena that it is added
 * with. */
struct key {
    char *bytes;
    size_t size_bytes, capacity;
};

/* A key of numbers alone, which lasts as long as the block that it is in. Nothing can be added to it. */
#define KEY_OF(...)                                                                                          \
    ((struct key){.bytes = (char *)(uint64_t[]){__VA_ARGS__},                                                \
                  .size_bytes = sizeof((uint64_t[]){__VA_ARGS__})})

/* NULL differs from the empty text. */
void key_add_text(struct arena *arena, struct key *key, const char *text);
void key_add_number(struct arena *arena, struct key *key, uint64_t number);

/* As map_at and map_get. The map keeps a copy of a new key, and the pointer lasts as long as the arena. */
uint64_t *map_at_key(struct arena *arena, struct map *map, struct key key);
uint64_t map_get_key(const struct map *map, struct key key);
uint64_t *map_at_text(struct arena *arena, struct map *map, const char *text);
uint64_t map_get_text(const struct map *map, const char *text);

/* For a key that its value leads to, so that no copy is needed: the number under which the map has `key`, or
 * is to have it. That is `hash`, unless another key has that. Values must not be 0. */
typedef bool key_matcher(uint64_t value, const void *key);
uint64_t map_place_of(const struct map *map, uint64_t hash, key_matcher *matches, const void *key);
