#include "base/valid_text.h"

#include <stdio.h>

/* The length of the well-formed UTF-8 sequence here, or 0. */
static size_t sequence_length(const unsigned char *at) {
    if (at[0] < 0x80) return 1;
    size_t length = at[0] >= 0xf5 ? 0 : at[0] >= 0xf0 ? 4 : at[0] >= 0xe0 ? 3 : at[0] >= 0xc2 ? 2 : 0;
    for (size_t i = 1; i < length; i++)
        if ((at[i] & 0xc0) != 0x80) return 0;
    bool is_overlong = (at[0] == 0xe0 && at[1] < 0xa0) || (at[0] == 0xf0 && at[1] < 0x90);
    bool is_no_character = (at[0] == 0xed && at[1] >= 0xa0) || (at[0] == 0xf4 && at[1] >= 0x90);
    return is_overlong || is_no_character ? 0 : length;
}

const char *text_made_valid(struct arena *arena, const char *text, bool for_terminal) {
    char *copy = NULL, *end = NULL;
    for (const unsigned char *at = (const unsigned char *)text; at && *at;) {
        size_t length = sequence_length(at);
        bool is_control = *at < ' ' || *at == 0x7f || (length == 2 && at[0] == 0xc2 && at[1] < 0xa0);
        if (length && !(for_terminal && is_control)) {
            if (copy) end = mempcpy(end, at, length);
            at += length;
            continue;
        }
        if (!copy)
            end = mempcpy(copy = arena_allocate(arena, strlen(text) * 4 + 1), text,
                          (size_t)((const char *)at - text));
        end += snprintf(end, 5, "\\x%02x", *at++);
    }
    return copy ? copy : text;
}
