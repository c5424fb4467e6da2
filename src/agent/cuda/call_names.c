#include "agent/cuda/call_names.h"

#include <string.h>

#include "agent/os/index.h"

/* Every dlsym of the program's asks for a row, so the names are hashed. A slot holds a row's number plus 1,
 * and at least half are empty. */
enum { SLOT_COUNT = 2 * ARCH_FIRST_BOUND_STUB };
static uint16_t slots[SLOT_COUNT];
static bool is_filled;

static bool has_name(const struct call_row *row, const char *name, size_t length) {
    return strncmp(row->call.name, name, length) == 0 && !row->call.name[length];
}

/* The name's slot, or the empty one where it belongs. */
static uint16_t *slot_of(const char *name, size_t length) {
    uint32_t hash = 5381;
    for (size_t i = 0; i < length; i++) hash = hash * 33 + (uint8_t)name[i];
    for (hash = (uint32_t)index_hash(hash);; hash++) {
        uint16_t *slot = &slots[hash % SLOT_COUNT], number = LOAD(*slot);
        if (!number || has_name(&call_rows[number - 1], name, length)) return slot;
    }
}

/* This needs no lock: threads that race add the rows in the same order, and so store the same values. */
static void fill(void) {
    for (size_t i = 0; i < call_row_count; i++)
        STORE(*slot_of(call_rows[i].call.name, strlen(call_rows[i].call.name)), (uint16_t)(i + 1));
    STORE(is_filled, true);
}

static struct call_row *find(const char *name, size_t length) {
    if (!LOAD(is_filled)) fill();
    uint16_t number = LOAD(*slot_of(name, length));
    return number ? &call_rows[number - 1] : NULL;
}

struct call_row *call_names_row(const char *symbol) {
    return find(symbol, strlen(symbol));
}

/* Steps over "_13". NULL if the text is NULL, or begins otherwise. */
static const char *after_number(const char *text) {
    size_t digits = text && *text == '_' ? strspn(text + 1, "0123456789") : 0;
    return digits ? text + 1 + digits : NULL;
}

struct call_row *call_names_row_by_pattern(const char *symbol) {
    if (!text_starts_with(symbol, "__nvJitLink")) return NULL;
    const char *name = symbol + strlen("__");
    size_t length = strcspn(name, "_");
    const char *end = after_number(after_number(name + length));
    return end && !*end ? find(name, length) : NULL;
}

struct call_row *call_names_unexported_row(const char *symbol) {
    struct call_row *row = call_names_row(symbol);
    if (!row) return call_names_row_by_pattern(symbol);
    return row->flags & UNEXPORTED ? row : NULL;
}
