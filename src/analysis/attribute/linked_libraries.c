#include "analysis/attribute/linked_libraries.h"

#include <ctype.h>

#include "catalog/releases.h"

/* NVIDIA ships no line numbers, so a function that has them is the user's, whatever its name. */
static bool is_listed_creation(const char *function, const char *file) {
    const struct creating_call *call =
        !file && text_is_one_of(function, "cu* nv* nccl* npp*") ? creating_call_named(function) : NULL;
    return call && (kind_has(call->kind, KIND_LIBRARY_HANDLE) || text_starts_with(function, "npp"));
}

const char **linked_libraries_of(struct arena *arena, const struct process *process) {
    const char **libraries = ARENA_NEW(arena, const char *, process->modules.count + 1);
    ARRAY_EACH(frame, process->frames) {
        if (!frame->module || !frame->line_count ||
            ROW(process->modules, frame->module)->maker != MAKER_OTHER)
            continue;
        const struct line *line = ROW(process->lines, frame->first_line + frame->line_count - 1);
        const char **known = &libraries[frame->module];
        if (!is_listed_creation(line->function, line->file) ||
            (*known && text_is_one_of(line->function, *known)))
            continue;
        int length = 0;
        while (islower(line->function[length])) length++;
        *known =
            arena_format(arena, "%s%s%.*s*", *known ? *known : "", *known ? " " : "", length, line->function);
    }
    return libraries;
}

static const char *libraries_at(const struct process *process, const char *const *libraries,
                                const struct place *place) {
    if (place->maker != MAKER_OTHER || place->file || !place->function) return NULL;
    ARRAY_EACH(module, process->modules)
        if (libraries[LINK_TO(process->modules, module)] && text_is(module->path, place->module_path))
            return libraries[LINK_TO(process->modules, module)];
    return NULL;
}

/* The user's own helper may be named like the library's calls. So a listed call counts first, and any other
 * only if more of the module's code runs beneath it. */
void linked_libraries_claim(const struct process *process, const char *const *libraries, struct place *places,
                            size_t count) {
    if (!count) return;
    struct place *entry = NULL;
    bool has_code_beneath = false;
    for (struct place *place = places; place < places + count; place++) {
        const char *patterns = libraries_at(process, libraries, place);
        if (!patterns) continue;
        if (text_is_one_of(place->function, patterns) &&
            (is_listed_creation(place->function, NULL) || (!entry && has_code_beneath)))
            entry = place;
        has_code_beneath = true;
    }
    for (struct place *place = places; entry && place <= entry; place++) {
        if (place->maker != MAKER_OTHER || place->file || place->module != entry->module) continue;
        place->maker = MAKER_NVIDIA;
        place->owner = OWNER_NVIDIA;
        place->is_users = false;
    }
}
