#include "import/scan.h"

#include <ctype.h>

#include "import/lines.h"
#include "symbols/symbols.h"

char *scan_word(char *text, const char *words) {
    if (!text) return NULL;
    text += strspn(text, " ");
    if (*text != *words || !text_starts_with(text, words)) return NULL;
    text += strlen(words);
    return text + strspn(text, " ");
}

char *scan_find(char *text, const char *words) { return text ? scan_word(strstr(text, words), words) : NULL; }

char *scan_number(char *text, int64_t *number) {
    if (!text || !isdigit((unsigned char)*text)) return NULL;
    for (*number = 0; isdigit((unsigned char)*text) || (*text == ',' && isdigit((unsigned char)text[1]));
         text++)
        if (*text != ',' && *number < INT64_C(1) << 47) *number = *number * 10 + (*text - '0');
    return text + strspn(text, " ");
}

char *scan_amount(char *text, struct amount *amount) {
    text = scan_find(scan_word(scan_number(text, &amount->bytes), "byte"), "in ");
    return scan_number(text, &amount->count);
}

char *scan_cut_group(char *text, char open, char close) {
    char *end = text + strlen(text);
    if (end == text || *--end != close) return NULL;
    int depth = 0;
    for (char *at = end + 1; at-- > text;) {
        depth += (*at == close) - (*at == open);
        if (depth) continue;
        if (at > text && at[-1] != ' ') return NULL; /* A parameter list. */
        *at = *end = '\0';
        text_trim(text);
        return at + 1;
    }
    return NULL;
}

int64_t scan_cut_line(char *text) {
    int64_t line = 0, number;
    for (char *colon, *rest;
         (colon = strrchr(text, ':')) && (rest = scan_number(colon + 1, &number)) && !*rest;)
        *colon = '\0', line = number;
    return line;
}

const char *scan_plain_function(struct arena *arena, const char *name) {
    if (!name || text_is_one_of(name, "??? ?? <null> <unknown> 0x*")) return NULL;
    if (text_is(name, "(below main)")) return "__libc_start_main";
    for (const char *prefix = "__interceptor_\0___interceptor_\0__GI_\0"; *prefix;
         prefix += strlen(prefix) + 1)
        if (text_starts_with(name, prefix)) name += strlen(prefix);
    if (!strpbrk(name, " (<")) return symbols_plain_name(arena, name);
    char *plain = arena_copy(arena, name), *clone = strstr(plain, " [clone");
    if (clone) *clone = '\0';
    symbols_cut_parameters(plain);
    plain = text_trim(plain);
    return *plain ? plain : NULL;
}
