#include "agent/os/index.h"

#include <sys/mman.h>

#include "agent/os/dense.h"

static size_t table_bytes(size_t slots) {
    return sizeof(struct index_table) + slots * sizeof(struct index_entry);
}

static void insert(struct index_table *table, uint64_t key, uint64_t value) {
    size_t at = index_hash(key) & table->mask;
    while (table->entries[at].key && table->entries[at].key != key) at = (at + 1) & table->mask;
    table->used += !table->entries[at].key;
    STORE(table->entries[at].value, value);
    STORE(table->entries[at].key, key);
}

static bool grow(struct index *index) {
    struct index_table *old = index->table;
    size_t slots = old ? (old->mask + 1) * 2 : 1024;
    struct index_table *table = os_map(table_bytes(slots));
    if (!table) return false;
    if (table_bytes(slots) >= 2 << 20) dense_use_huge_pages(table, table_bytes(slots));
    dense_fill_now(table, table_bytes(slots));
    table->mask = slots - 1;
    for (size_t i = 0; old && i <= old->mask; i++)
        if (old->entries[i].value) insert(table, old->entries[i].key, old->entries[i].value);
    STORE(index->table, table);
    /* A reader may still be in the old table. It stays mapped, and reads as empty. */
    if (old) os_advise(old, table_bytes(slots / 2), MADV_DONTNEED);
    return true;
}

bool index_put_locked(struct index *index, uint64_t key, uint64_t value) {
    if ((!index->table || index->table->used > index->table->mask / 2) && !grow(index)) return false;
    insert(index->table, key, value);
    return true;
}

void index_erase_locked(struct index *index, uint64_t start, uint64_t end, void (*erasing)(uint64_t value)) {
    struct index_table *table = index->table;
    for (size_t i = 0; table && i <= table->mask; i++) {
        if (table->entries[i].key - start >= end - start || !table->entries[i].value) continue;
        if (erasing) erasing(table->entries[i].value);
        STORE(table->entries[i].value, 0);
    }
}

void index_free(struct index *index) {
    os_unmap(index->table);
    index->table = NULL;
}
