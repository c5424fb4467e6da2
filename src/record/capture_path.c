#include <stdlib.h>
#include <unistd.h>

#include "agent/ledger.h"
#include "record/supervisor.h"

static const char *own_rank(void) {
    static const char *const variables[] = LEDGER_RANK_VARIABLES;
    for (size_t i = 0; i < COUNT_OF(variables); i++)
        if (getenv(variables[i])) return getenv(variables[i]);
    return "0";
}

const char *capture_path_expand(struct arena *arena, const char *pattern, int pid) {
    const char *path = "";
    for (const char *at = pattern; *at; at++) {
        char host[256] = "";
        const char *part = host, *end;
        if (*at != '%' || *++at == '%') {
            *host = *at;
        } else if (*at == 'p') {
            part = arena_format(arena, "%d", pid);
        } else if (*at == 'h') {
            gethostname(host, sizeof host - 1);
        } else if (*at == 'r') {
            part = own_rank();
        } else if (*at == 'q' && at[1] == '{' && (end = strchr(at, '}'))) {
            const char *name = arena_copy_part(arena, at + 2, (size_t)(end - at - 2));
            if (!(part = getenv(name)))
                return fail("%s names the variable %s, which is not set", pattern, name), NULL;
            at = end;
        } else {
            return fail("%s has an unknown %% code; use %%p, %%h, %%r, %%q{VARIABLE} or %%%%", pattern), NULL;
        }
        path = arena_format(arena, "%s%s", path, part);
    }
    return path;
}

const char *capture_path_default(struct arena *arena, const char *program, const char *suffix) {
    char *name = arena_format(arena, "%.100s", path_file_name(program));
    for (char *percent = name; (percent = strchr(percent, '%'));) *percent = '_';
    return arena_format(arena, "culeak.%s.%%p%s", name, suffix);
}
