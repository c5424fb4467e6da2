#include "analysis/attribute/scripts.h"

#include "catalog/frameworks.h"
#include "catalog/makers.h"
#include "catalog/runtimes.h"

bool script_is_users(const struct analysis_options *options, const struct frame *frame,
                     const struct line *line) {
    if (!line->file) return !text_is_one_of(line->function, r_own_functions);
    bool is_installed = frame->role >= ROLE_LISTED || is_installed_script(line->file);
    return !(is_installed || is_generated_by_framework(line->file)) || path_is_claimed(options, line->file);
}

static bool is_evaluator(const struct place *place) {
    return text_is_one_of(place->function, interpreter_evaluators);
}

bool script_made_foreign_call(struct stack native) {
    for (size_t i = 0; i < native.count && !is_evaluator(&native.places[i]); i++)
        if (module_makes_foreign_calls(native.places[i].module)) return true;
    return false;
}

static bool is_interpreters(const struct place *place) {
    return place->maker == MAKER_INTERPRETER || is_evaluator(place) ||
           module_makes_foreign_calls(place->module);
}

bool script_has_frame_in(struct stack woven) {
    for (size_t i = 0; i < woven.count; i++)
        if (place_is_script(&woven.places[i])) return true;
    return false;
}

bool script_runs_in(struct stack native) {
    for (size_t i = 0; i < native.count; i++)
        if (is_interpreters(&native.places[i])) return true;
    return false;
}

/* Each call of Python's evaluator runs the frames up to an entry. Where the two can't be paired, as in R or
 * with a stripped interpreter, all of the script goes where the interpreter first called out. */
static bool can_pair(struct stack native, struct stack script) {
    size_t evaluators = 0, entries = 0;
    for (size_t i = 0; i < native.count; i++) evaluators += is_evaluator(&native.places[i]);
    for (size_t i = 0; i < script.count; i++) entries += script.places[i].is_entry;
    return entries && evaluators >= entries;
}

struct stack script_weave(struct arena *arena, struct stack native, struct stack script) {
    struct place *places = ARENA_NEW(arena, struct place, native.count + script.count);
    size_t count = 0, used = 0;
    bool is_paired = can_pair(native, script), has_allocator = false;
    for (const struct place *place = native.places; place && place < native.places + native.count; place++) {
        /* The interpreter's other frames change as it specialises the code, which would split one site. */
        bool is_called_by_user = place + 1 < native.places + native.count && place[1].is_users;
        if (!is_interpreters(place) || ((!has_allocator || is_called_by_user) &&
                                        place->maker == MAKER_INTERPRETER && !is_evaluator(place)))
            places[count++] = *place;
        has_allocator |= place->maker != MAKER_RUNTIME || is_interpreters(place);
        if (is_paired ? !is_evaluator(place) : place->maker != MAKER_INTERPRETER) continue;
        for (bool is_last = false; used < script.count && !is_last; used++) {
            is_last = is_paired && script.places[used].is_entry;
            if (!is_culeaks_script(script.places[used].file))
                places[count++] = script.places[used];
            else if (used == 0 && text_is(script.places->function, framework_pool_hook))
                count = 0; /* All before it is the way from CuPy's hook to the agent. */
        }
    }
    while (used < script.count) places[count++] = script.places[used++];
    return (struct stack){places, count};
}

const char *place_module(const struct place *place) {
    if (!place_is_script(place)) return place->module;
    return place->file ? path_file_name(place->file) : "R code";
}

/* The innermost script frame, unless native code of the user's own comes first. */
static const struct place *direct_caller(struct stack stack) {
    for (size_t i = 0; i < stack.count; i++) {
        if (place_is_script(&stack.places[i])) return &stack.places[i];
        if (stack.places[i].owner == OWNER_PROGRAM) break;
    }
    return NULL;
}

/* The user's innermost line of script, or NULL if there is none or it was only importing something. */
static const struct place *script_cause(struct stack stack) {
    for (const struct place *place = stack.places; place && place < stack.places + stack.count; place++) {
        if (!place_is_script(place)) continue;
        if (place->file && is_import_script(place->file)) return NULL;
        if (place->is_users) return place;
    }
    return NULL;
}

void script_correct_owner(struct origin *origin, enum kind kind) {
    const struct place *cause = script_cause(origin->stack), *caller = direct_caller(origin->stack);
    bool is_tensor = kind == KIND_TENSOR || (kind == KIND_DEVICE && origin->owner == OWNER_LIBRARY &&
                                             text_is_one_of(origin->call, framework_async_allocators));
    if (is_tensor && cause && !stack_has_function(origin->stack, framework_workspace_calls)) {
        origin->owner = OWNER_PROGRAM;
        origin->module = place_module(cause);
        origin->trigger = NULL;
    } else if (origin->owner == OWNER_PROGRAM && caller && caller->file) {
        /* It came through ctypes: from the script itself, or from a package such as Numba. */
        origin->owner = caller->owner;
        origin->module = place_module(caller);
    }
}
