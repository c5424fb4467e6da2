#include "import/lines.h"

#include <errno.h>
#include <inttypes.h>

/* Text has no NUL, and nearly every other kind of file has one this early. Later ones are passed over: they
 * come from a program's own output, among the lines of a log. */
enum { TEXT_SAMPLE_BYTES = 4096 };

static size_t read_bytes(struct lines *lines, char *buffer, size_t size_bytes) {
    if (lines->error || (lines->limit_bytes && lines->read_bytes > lines->limit_bytes)) return 0;
    size_t length = fread(buffer, 1, size_bytes, lines->file);
    lines->read_bytes += (int64_t)length;
    if (ferror(lines->file)) lines->error = errno;
    return length;
}

/* A character that the end of one piece cuts in two is kept for the next. */
static size_t read_converted(struct lines *lines) {
    size_t length = lines->encoded_bytes + read_bytes(lines, lines->encoded + lines->encoded_bytes,
                                                      sizeof lines->encoded - lines->encoded_bytes);
    char *from = lines->encoded, *to = lines->block;
    size_t room = sizeof lines->block;
    if (iconv(lines->converter, &from, &length, &to, &room) == (size_t)-1 && errno == EILSEQ)
        lines->error = errno;
    memmove(lines->encoded, from, length);
    lines->encoded_bytes = length;
    return (size_t)(to - lines->block);
}

static bool refill(struct lines *lines) {
    lines->next = 0;
    lines->end =
        lines->encoding ? read_converted(lines) : read_bytes(lines, lines->block, sizeof lines->block);
    return lines->end;
}

/* iconv reads the order of the bytes from the mark. */
static const char *declared_encoding(const char *start) {
    if (!memcmp(start, "\xff\xfe\0\0", 4) || !memcmp(start, "\0\0\xfe\xff", 4)) return "UTF-32";
    return !memcmp(start, "\xff\xfe", 2) || !memcmp(start, "\xfe\xff", 2) ? "UTF-16" : NULL;
}

static bool begin(struct lines *lines, const char *path) {
    lines->encoded_bytes = read_bytes(lines, lines->encoded, TEXT_SAMPLE_BYTES);
    const char *encoding = declared_encoding(lines->encoded);
    if (encoding) {
        if ((lines->converter = iconv_open("UTF-8", encoding)) == (iconv_t)-1)
            return fail("%s is in %s, which this system's iconv lacks; save it as UTF-8", path, encoding);
        lines->encoding = encoding;
        return true;
    }
    lines->end = lines->encoded_bytes;
    memcpy(lines->block, lines->encoded, lines->end);
    return !memchr(lines->block, 0, lines->end) ||
           fail("%s is not text: it has NUL bytes. If it is compressed, unpack it; if it is UTF-16 with no "
                "byte-order mark, save it as UTF-8; if it is a capture, use culeak report. Or remove them "
                "with tr -d '\\0'",
                path);
}

struct lines *lines_open(struct arena *arena, const char *path) {
    FILE *file = text_is(path, "-") ? stdin : fopen(path, "re");
    if (!file) return fail("cannot read %s: %s", path, strerror(errno)), NULL;
    struct lines *lines = ARENA_NEW(arena, struct lines, 1);
    lines->file = file;
    if (begin(lines, path)) return lines;
    lines_close(lines, path);
    return NULL;
}

bool lines_close(struct lines *lines, const char *path) {
    if (lines->file != stdin) fclose(lines->file);
    if (lines->encoding) iconv_close(lines->converter);
    if (lines->encoding && lines->error == EILSEQ)
        return fail("%s:%" PRId64 ": this is not valid %s, which the file's byte-order mark declares", path,
                    lines->number, lines->encoding);
    return !lines->error || fail("cannot read %s: %s", path, strerror(lines->error));
}

static inline int next_byte(struct lines *lines) {
    return lines->next < lines->end || refill(lines) ? (unsigned char)lines->block[lines->next++] : EOF;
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
    int unit = 0;
    while (end < lines->text + LINES_LONGEST_BYTES) {
        unit = next_byte(lines);
        if (unit > '\r') {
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
