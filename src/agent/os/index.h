/* A hash table from nonzero keys to nonzero values. Writers hold a lock of their own. Readers need none, but
 * may miss an entry while the table grows, and must then look again under that lock. */
#pragma once

#include "agent/os/macros.h"

struct index_table {
    size_t mask, used;
    struct index_entry {
        uint64_t key, value;
    } entries[];
};

struct index {
    struct index_table *table;
};

ALWAYS_INLINE size_t index_hash(uint64_t key) { return key * 0x9e3779b97f4a7c15ull >> 36; }

ALWAYS_INLINE uint64_t index_get(const struct index *index, uint64_t key) {
    const struct index_table *table = LOAD(index->table);
    if (UNLIKELY(!table)) return 0;
    for (size_t mask = table->mask, at = index_hash(key);; at++) {
        const struct index_entry *entry = &table->entries[at & mask];
        uint64_t found = LOAD(entry->key);
        if (LIKELY(found == key)) return LOAD(entry->value);
        if (!found) return 0;
    }
}

bool index_put_locked(struct index *index, uint64_t key, uint64_t value);

/* Forgets the values of the keys in [start, end), after passing each to `erasing`, which may be NULL. */
void index_erase_locked(struct index *index, uint64_t start, uint64_t end, void (*erasing)(uint64_t value));

/* Only where no other thread can be reading. */
void index_free(struct index *index);
