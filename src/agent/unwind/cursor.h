/* Bounded reads of DWARF's encodings. After an overrun, `failed` is set and reads give 0. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

struct cursor {
    const uint8_t *at, *end;
    bool failed;
};

static inline bool cursor_skip(struct cursor *cursor, uint64_t size_bytes) {
    if (!cursor->at || cursor->at > cursor->end || size_bytes > (uint64_t)(cursor->end - cursor->at))
        cursor->failed = true;
    if (!cursor->failed) cursor->at += size_bytes;
    return !cursor->failed;
}

static inline uint64_t cursor_unsigned(struct cursor *cursor, size_t size_bytes) {
    uint64_t value = 0;
    if (cursor_skip(cursor, size_bytes)) memcpy(&value, cursor->at - size_bytes, size_bytes);
    return value;
}

static inline int64_t cursor_signed(struct cursor *cursor, size_t size_bytes) {
    unsigned unused_bits = 64 - 8 * (unsigned)size_bytes;
    return (int64_t)(cursor_unsigned(cursor, size_bytes) << unused_bits) >> unused_bits;
}

static inline uint64_t cursor_leb(struct cursor *cursor, bool is_signed) {
    uint64_t value = 0, byte;
    unsigned shift = 0;
    do {
        byte = cursor_unsigned(cursor, 1);
        if (shift < 64) value |= (byte & 0x7f) << shift;
        shift += 7;
    } while (byte & 0x80);
    return is_signed && shift < 64 && byte & 0x40 ? value | UINT64_MAX << shift : value;
}

static inline uint64_t cursor_uleb(struct cursor *cursor) { return cursor_leb(cursor, false); }
static inline int64_t cursor_sleb(struct cursor *cursor) { return (int64_t)cursor_leb(cursor, true); }
