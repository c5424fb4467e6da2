/* Matches a rule against a stack. Imported rules were written for stacks as other tools show them: with
 * mangled names, the tool's own allocator first, and every frame of the CUDA runtime. */
#include <ctype.h>
#include <stdlib.h>

#include "catalog/makers.h"
#include "compare/suppressions.h"
#include "symbols/symbols.h"

/* Only * and ? are special: fnmatch would trip over "operator new[]". */
static bool glob_matches(const char *glob, const char *text) {
    const char *star = NULL, *resume = NULL;
    for (text = text ? text : "???"; *text;) {
        if (*glob == '*')
            star = ++glob, resume = text;
        else if (*glob == '?' || *glob == *text)
            glob++, text++;
        else if (star)
            glob = star, text = ++resume;
        else
            return false;
    }
    return !glob[strspn(glob, "*")];
}

/* Part of a mangled name can't be demangled, but its identifiers can be picked out, up to the parameters. */
static const char *identifiers_glob(struct arena *arena, const char *glob) {
    const char *at = glob + strspn(glob, "_ZNKL");
    /* Each identifier's length makes room for the star after it. */
    char *plain = arena_allocate(arena, strlen(glob) + 2), *end = plain;
    if (!isdigit((unsigned char)*at)) *end++ = '*';
    bool is_nested = *plain || memchr(glob, 'N', (size_t)(at - glob)), has_identifier = false;
    while (*at && !(has_identifier && (*at == 'E' || *at == 'I' || !is_nested))) {
        if (!isdigit((unsigned char)*at)) {
            at++;
            continue;
        }
        char *name;
        size_t length = strtoul(at, &name, 10), known = 0;
        while (known < length && name[known] && name[known] != '*') known++;
        end = mempcpy(end, name, known);
        *end++ = '*';
        has_identifier = true;
        at = name + known;
    }
    return has_identifier ? plain : arena_copy(arena, glob);
}

const char *rule_plain_glob(struct arena *arena, const char *glob) {
    /* new[] may end by jumping to new, so the tool that wrote the rule may have seen either. */
    if (text_starts_with(glob, "_Zn")) return "operator new*";
    if (text_is(glob, "(below main)")) return "__libc_start_*";
    bool is_mangled = text_starts_with(glob, "_Z") || (*glob == '*' && isdigit((unsigned char)glob[1]));
    if (is_mangled && strpbrk(glob, "*?")) return identifiers_glob(arena, glob);
    return *glob ? symbols_plain_name(arena, glob) : "";
}

/* glibc has several names for a function, and each tool picks its own. */
static const char *without_alias_prefix(const char *name) {
    name += strspn(name, "_");
    if (text_starts_with(name, "GI_")) name += 2 + strspn(name + 2, "_");
    return name;
}

static bool function_matches(const struct frame_pattern *pattern, const struct place *place) {
    if (glob_matches(pattern->glob, place->function) || glob_matches(pattern->plain_glob, place->function))
        return true;
    return place->function && place->owner == OWNER_RUNTIME &&
           *without_alias_prefix(pattern->plain_glob) != '*' &&
           glob_matches(without_alias_prefix(pattern->plain_glob), without_alias_prefix(place->function));
}

/* /lib is a link to /usr/lib on most systems, and a rule may have either. */
static bool object_matches(const char *glob, const char *path) {
    return glob_matches(glob, path) ||
           (path && glob_matches(glob + (text_starts_with(glob, "/usr/") ? 4 : 0),
                                 path + (text_starts_with(path, "/usr/") ? 4 : 0)));
}

static bool frame_matches(const struct frame_pattern *pattern, const struct place *place) {
    switch (pattern->type) {
    case PATTERN_FUNCTION: return function_matches(pattern, place);
    case PATTERN_OBJECT: return object_matches(pattern->glob, place->module_path);
    case PATTERN_SOURCE:
        return place->file && (!pattern->line || pattern->line == place->line) &&
               (glob_matches(pattern->glob, path_file_name(place->file)) ||
                glob_matches(pattern->glob, place->file));
    default:
        return function_matches(pattern, place) ||
               (place->file && glob_matches(pattern->glob, place->file)) ||
               (place->module && glob_matches(pattern->glob, place->module_path));
    }
}

/* A run of the CUDA runtime's frames, with libc's between them, is a single frame in culeak's stacks. */
static bool is_folded_into(const struct frame_pattern *pattern, const struct place *place) {
    if (place->maker != MAKER_CUDART) return false;
    if (pattern->type == PATTERN_OBJECT)
        return object_matches(pattern->glob, place->module_path) ||
               maker_of_module(pattern->glob) == MAKER_RUNTIME;
    return pattern->type == PATTERN_FUNCTION && !is_cudart_entry(pattern->glob) &&
           (is_cudart_symbol(pattern->glob) || strstr(pattern->glob, "pthread_once"));
}

bool rule_matches_stack(const struct rule *rule, const struct finding *finding) {
    const struct place call = {.function = finding->call,
                               .module_path = "/usr/libexec/valgrind/vgpreload_memcheck-amd64-linux.so"};
    size_t count = finding->stack.count + 1;
    /* reached[i]: the patterns so far can account for exactly the first i frames. */
    bool *reached = checked(calloc(count + 1, sizeof *reached)), is_alive = true;
    reached[0] = true;
    for (size_t step = 0; is_alive && step < rule->frames.count; step++) {
        const struct frame_pattern *pattern = &rule->frames.items[step];
        if (pattern->type == PATTERN_ANY_FRAMES) {
            for (size_t i = 1; i <= count; i++) reached[i] |= reached[i - 1];
            continue;
        }
        is_alive = false;
        for (size_t i = count + 1; i-- > 0;) {
            bool was_reached = reached[i];
            reached[i] = false;
            if (!was_reached || i == count) continue;
            const struct place *place = i ? &finding->stack.places[i - 1] : &call;
            if (is_folded_into(pattern, place)) reached[i] = reached[i + 1] = is_alive = true;
            if (frame_matches(pattern, place)) reached[i + 1] = is_alive = true;
        }
    }
    free(reached);
    return is_alive;
}
