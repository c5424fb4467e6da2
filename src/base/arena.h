/* Memory that is freed all at once, with arrays, texts and a hash map that live in it.
 * Running out of memory ends the command with status 125. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include "base/text.h"

#define COUNT_OF(array) (sizeof(array) / sizeof *(array))
#define PRINTF_LIKE(position) __attribute__((format(printf, position, (position) + 1)))

enum { STATUS_CULEAK_FAILED = 125 };

struct arena {
    struct arena_block *blocks;
    char *next, *end;
};

void *checked(void *allocation);

/* Zeroed. */
void *arena_allocate(struct arena *arena, size_t size_bytes);
void arena_deinit(struct arena *arena);
#define SCRATCH_ARENA(name) __attribute__((cleanup(arena_deinit))) struct arena name = {0}
#define ARENA_NEW(arena, type, count) ((type *)arena_allocate(arena, sizeof(type) * (count)))

/* NULL stays NULL. */
char *arena_copy(struct arena *arena, const char *text);
char *arena_copy_part(struct arena *arena, const char *text, size_t length);
PRINTF_LIKE(2) char *arena_format(struct arena *arena, const char *format, ...);

#define ARRAY(type)                                                                                          \
    struct {                                                                                                 \
        type *items;                                                                                         \
        size_t count, capacity;                                                                              \
    }
typedef ARRAY(void) any_array;
typedef ARRAY(const char *) text_array;

/* Returns a zeroed item. Earlier items may move. */
void *array_add(struct arena *arena, void *array, size_t item_bytes);
#define ARRAY_ADD(arena, array) ((__typeof__((array).items))array_add(arena, &(array), sizeof *(array).items))
// NOLINTBEGIN(bugprone-macro-parentheses): `item` is being declared.
#define ARRAY_EACH(item, array)                                                                              \
    for (__typeof__(&*(array).items) item = (array).items; item && item < (array).items + (array).count;     \
         item++)
// NOLINTEND(bugprone-macro-parentheses)
#define ARRAY_SORT(array, compare) array_sort((array).items, (array).count, sizeof *(array).items, compare)
void array_sort(void *items, size_t count, size_t item_bytes, int (*compare)(const void *, const void *));
#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

/* A link is an item's position counted from 1, so that 0 can be none. */
#define ROW(array, link) (&(array).items[(link)-1])
#define LINK_TO(array, row) ((int64_t)((row) - (array).items) + 1)

struct map {
    struct map_entry *entries;
    size_t count, capacity;
};

/* The value for a key, which is 0 at first. The pointer lasts until the next new key. For a key
 * that is larger than a number, see base/keys.h and base/identity.h. */
uint64_t *map_at(struct arena *arena, struct map *map, uint64_t key);
uint64_t map_get(const struct map *map, uint64_t key);

uint64_t hash_number(uint64_t hash, uint64_t number);
uint64_t hash_text(uint64_t hash, const char *text);

/* Prints "culeak: " and the message to stderr, and returns false. */
PRINTF_LIKE(1) bool fail(const char *format, ...);
