#include "import/lines.h"

#include <errno.h>

static bool refill(struct lines *lines) {
    if (lines->limit_bytes && lines->read_bytes > lines->limit_bytes) return false;
    lines->next = 0;
    lines->end = fread(lines->block, 1, sizeof lines->block, lines->file);
    lines->read_bytes += (int64_t)lines->end;
    if (ferror(lines->file) && !lines->error) lines->error = errno;
    return lines->end;
}

/* Without a byte order mark, UTF-16 shows as a zero in every other byte. */
static void detect_encoding(struct lines *lines) {
    const unsigned char *at = lines->block;
    size_t zeros[2] = {0}, count = lines->end < 256 ? lines->end : 256;
    for (size_t i = 0; i < count; i++) zeros[i % 2] += !at[i];
    if (!memcmp(at, "\xff\xfe", 2) || zeros[1] > zeros[0] + count / 4) lines->encoding = LINES_UTF16_LITTLE;
    if (!memcmp(at, "\xfe\xff", 2) || zeros[0] > zeros[1] + count / 4) lines->encoding = LINES_UTF16_BIG;
}

struct lines *lines_open(struct arena *arena, const char *path) {
    FILE *file = text_is(path, "-") ? stdin : fopen(path, "re");
    if (!file) return fail("cannot read %s: %s", path, strerror(errno)), NULL;
    struct lines *lines = ARENA_NEW(arena, struct lines, 1);
    lines->file = file;
    refill(lines);
    detect_encoding(lines);
    return lines;
}

bool lines_close(struct lines *lines, const char *path) {
    if (lines->file != stdin) fclose(lines->file);
    return !lines->error || fail("cannot read %s: %s", path, strerror(lines->error));
}

static inline int next_byte(struct lines *lines) {
    return lines->next < lines->end || refill(lines) ? lines->block[lines->next++] : EOF;
}

static int next_utf16_unit(struct lines *lines) {
    int first = next_byte(lines), second = next_byte(lines);
    if (first == EOF || second == EOF) return EOF;
    return lines->encoding == LINES_UTF16_BIG ? first << 8 | second : second << 8 | first;
}

static char *put_utf8(struct lines *lines, char *end, int point) {
    if ((point & 0xfc00) == 0xd800)
        point = 0x10000 + ((point & 0x3ff) << 10) + (next_utf16_unit(lines) & 0x3ff);
    int rest = point < 0x800 ? 1 : point < 0x10000 ? 2 : 3;
    *end++ = (char)(0xff80 >> rest | point >> 6 * rest);
    while (rest--) *end++ = (char)(0x80 | (point >> 6 * rest & 0x3f));
    return end;
}

/* The length of the colour code here, or 0. A paste may have the escape character as "^[", or as its symbol.
 */
static size_t colour_code_length(const char *at) {
    size_t length = *at == '\033' ? 1 : !strncmp(at, "^[", 2) ? 2 : !strncmp(at, "\xe2\x90\x9b", 3) ? 3 : 0;
    if (!length || at[length] != '[') return 0;
    length += 1 + strspn(at + length + 1, "0123456789;?");
    return at[length] && strchr("mKGJhl", at[length]) ? length + 1 : 0;
}

static void clean(char *text) {
    char *end = strpbrk(text, "\033^\t\xc2\xe2\xef");
    if (!end) return;
    for (const char *at = end; *at;) {
        size_t dropped = !strncmp(at, "\xef\xbb\xbf", 3) ? 3 : colour_code_length(at);
        if (dropped)
            at += dropped;
        else if (*at == '\t' || !strncmp(at, "\xc2\xa0", 2))
            at += *at == '\t' ? 1 : 2, *end++ = ' ';
        else
            *end++ = *at++;
    }
    *end = '\0';
}

char *text_trim(char *text) {
    text += strspn(text, " ");
    for (char *end = text + strlen(text); end > text && end[-1] == ' ';) *--end = '\0';
    return text;
}

char *lines_next(struct lines *lines) {
    char *end = lines->text;
    lines->is_continuation = lines->is_unfinished;
    lines->number += !lines->is_continuation;
    bool is_wide = lines->encoding != LINES_UTF8;
    int unit = 0;
    while (end < lines->text + LINES_LONGEST_BYTES) {
        unit = is_wide ? next_utf16_unit(lines) : next_byte(lines);
        if (unit > '\r') {
            if (is_wide && unit >= 0x80)
                end = put_utf8(lines, end, unit);
            else
                *end++ = (char)unit;
            continue;
        }
        bool completes_return = unit == '\n' && lines->after_return && end == lines->text;
        lines->after_return = unit == '\r';
        if (completes_return || unit == 0) continue;
        if (unit == '\n' || unit == '\r' || unit == EOF) break;
        *end++ = (char)unit;
    }
    if (unit == EOF && end == lines->text) return NULL;
    *end = '\0';
    lines->is_unfinished = end >= lines->text + LINES_LONGEST_BYTES;
    clean(lines->text);
    return lines->is_unfinished || lines->is_continuation ? lines->text : text_trim(lines->text);
}
