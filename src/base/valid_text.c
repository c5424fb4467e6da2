#include "base/valid_text.h"

#include <iconv.h>
#include <stdio.h>
#include <wchar.h>

/* The length of the character here, or 0 if it is not valid UTF-8. */
static size_t decode(iconv_t decoder, const char *at, wchar_t *character) {
    char *from = (char *)at, *to = (char *)character;
    size_t length = strnlen(at, 4), room = sizeof *character;
    iconv(decoder, &from, &length, &to, &room);
    /* glibc takes numbers beyond Unicode's last. */
    return room == 0 && *character <= 0x10ffff ? (size_t)(from - at) : 0;
}

static bool is_control(wchar_t character) {
    return character < ' ' || (character >= 0x7f && character < 0xa0);
}

const char *text_made_valid(struct arena *arena, const char *text, bool for_terminal) {
    const char *at = text;
    while (at && *at >= ' ' && *at < 0x7f) at++;
    if (!at || !*at) return text;

    /* This conversion is built into glibc, so only a lack of memory can fail it. */
    iconv_t decoder = iconv_open("WCHAR_T", "UTF-8");
    checked(decoder == (iconv_t)-1 ? NULL : decoder);
    char *copy = NULL, *end = NULL;
    while (*at) {
        wchar_t character = 0;
        size_t length = decode(decoder, at, &character);
        if (length && !(for_terminal && is_control(character))) {
            if (copy) end = mempcpy(end, at, length);
            at += length;
            continue;
        }
        if (!copy)
            end = mempcpy(copy = arena_allocate(arena, strlen(text) * 4 + 1), text, (size_t)(at - text));
        end += snprintf(end, 5, "\\x%02x", (unsigned char)*at++);
    }
    iconv_close(decoder);
    return copy ? copy : text;
}
