#include <stdlib.h>

#include "analysis/symbols.h"

// NOLINTNEXTLINE(bugprone-reserved-identifier): the C++ runtime's, whose header is not C.
char *__cxa_demangle(const char *name, char *buffer, size_t *length, int *status);

void symbols_cut_parameters(char *name) {
    char *end = strrchr(name, ')');
    if (!end || strpbrk(end, ":>}")) return; /* They belong to something that the name lies in. */
    for (int depth = 0; end > name; end--) {
        depth += (*end == ')') - (*end == '(');
        if (depth > 0) continue;
        *end = '\0';
        return;
    }
}

/* Only a template's name begins with its return type. */
static const char *skip_return_type(const char *name) {
    const char *start = name, *keyword = strstr(name, "operator");
    if (!*name || name[strlen(name) - 1] != '>') return name;
    int depth = 0;
    for (const char *at = name; *at && at != keyword; at++) {
        depth += (strchr("<({", *at) != NULL) - (strchr(">)}", *at) != NULL);
        if (*at == ' ' && depth == 0) start = at + 1;
    }
    return start;
}

const char *symbols_plain_name(struct arena *arena, const char *symbol) {
    if (!symbol || !*symbol) return NULL;
    /* foo.constprop.0, foo.cold, foo@GLIBC_2.2.5 */
    const char *bare = arena_copy_part(arena, symbol, 1 + strcspn(symbol + 1, ".@"));
    char *demangled = text_starts_with(bare, "_Z") ? __cxa_demangle(bare, NULL, NULL, NULL) : NULL;
    if (!demangled) return bare;
    symbols_cut_parameters(demangled);
    const char *name = arena_copy(arena, skip_return_type(demangled));
    free(demangled);
    return name;
}
