#include "base/arena.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

/* The fuzzers make this 0, so that ASan sees the end of each allocation. */
#ifndef ARENA_BLOCK_BYTES
#define ARENA_BLOCK_BYTES (64 << 10)
#endif

enum { BLOCK_BYTES = ARENA_BLOCK_BYTES, ALIGNMENT = 16 };

struct arena_block {
    struct arena_block *next;
    _Alignas(ALIGNMENT) char bytes[];
};

struct map_entry {
    uint64_t key, value;
    bool used;
};

bool fail(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    char *message = NULL;
    if (vasprintf(&message, format, arguments) < 0) message = NULL;
    va_end(arguments);
    /* Messages quote the user's paths, which must not steer the terminal. */
    for (char *letter = message; letter && *letter; letter++)
        if ((unsigned char)*letter < ' ' && *letter != '\n') *letter = '?';
    fprintf(stderr, "culeak: %s\n", message ? message : format);
    free(message);
    return false;
}

void *checked(void *allocation) {
    if (allocation) return allocation;
    fputs("culeak: out of memory\n", stderr);
    _Exit(STATUS_CULEAK_FAILED);
}

void *arena_allocate(struct arena *arena, size_t size_bytes) {
    size_bytes = (size_bytes + ALIGNMENT) & -(size_t)ALIGNMENT;
    if (!arena->next || size_bytes > (size_t)(arena->end - arena->next)) {
        bool is_large = size_bytes > BLOCK_BYTES / 4;
        struct arena_block *block =
            checked(is_large ? calloc(1, sizeof *block + size_bytes) : malloc(sizeof *block + BLOCK_BYTES));
        block->next = arena->blocks;
        arena->blocks = block;
        if (is_large) return block->bytes;
        arena->next = block->bytes;
        arena->end = block->bytes + BLOCK_BYTES;
    }
    /* Not the whole block at once: most scratch arenas use little of theirs. */
    return memset((arena->next += size_bytes) - size_bytes, 0, size_bytes);
}

void arena_deinit(struct arena *arena) {
    for (struct arena_block *block = arena->blocks, *next; block; block = next) {
        next = block->next;
        free(block);
    }
    *arena = (struct arena){0};
}

char *arena_copy_part(struct arena *arena, const char *text, size_t length) {
    return memcpy(arena_allocate(arena, length + 1), text, length);
}
char *arena_copy(struct arena *arena, const char *text) {
    return text ? arena_copy_part(arena, text, strlen(text)) : NULL;
}

char *arena_format(struct arena *arena, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    char *text = NULL;
    int length = vasprintf(&text, format, arguments);
    va_end(arguments);
    char *copy = arena_copy(arena, checked(length < 0 ? NULL : text));
    free(text);
    return copy;
}

void *array_add(struct arena *arena, void *array, size_t item_bytes) {
    any_array any;
    memcpy(&any, array, sizeof any);
    if (any.count >= any.capacity) {
        any.capacity = any.count ? any.count * 2 : 4;
        void *items = arena_allocate(arena, any.capacity * item_bytes);
        any.items = any.count ? memcpy(items, any.items, any.count * item_bytes) : items;
    }
    void *item = memset((char *)any.items + any.count++ * item_bytes, 0, item_bytes);
    memcpy(array, &any, sizeof any);
    return item;
}

void array_sort(void *items, size_t count, size_t item_bytes, int (*compare)(const void *, const void *)) {
    if (count > 1) qsort(items, count, item_bytes, compare);
}

uint64_t hash_number(uint64_t hash, uint64_t number) {
    hash = (hash ^ number) * 0xd6e8feb86659fd93u + 0x9e3779b97f4a7c15u;
    return hash ^ hash >> 32;
}

uint64_t hash_text(uint64_t hash, const char *text) {
    for (; text && *text; text++) hash = (hash ^ (unsigned char)*text) * 0x100000001b3u;
    return hash_number(hash, 0);
}

static struct map_entry *find(const struct map *map, uint64_t key) {
    size_t at = hash_number(0, key) & (map->capacity - 1);
    while (map->entries[at].used && map->entries[at].key != key) at = (at + 1) & (map->capacity - 1);
    return &map->entries[at];
}

uint64_t map_get(const struct map *map, uint64_t key) { return map->capacity ? find(map, key)->value : 0; }

uint64_t *map_at(struct arena *arena, struct map *map, uint64_t key) {
    if (map->count * 2 >= map->capacity) {
        struct map old = *map;
        map->capacity = old.capacity ? old.capacity * 4 : 32;
        map->entries = ARENA_NEW(arena, struct map_entry, map->capacity);
        for (size_t i = 0; i < old.capacity; i++)
            if (old.entries[i].used) *find(map, old.entries[i].key) = old.entries[i];
    }
    struct map_entry *entry = find(map, key);
    map->count += !entry->used;
    entry->key = key;
    entry->used = true;
    return &entry->value;
}
