#include "analysis/scripts.h"

static bool is_script(const struct place *place) {
    return !place->module && !text_is(place->language, "native");
}
static bool is_culeaks(const char *file) { return file && strstr(file, "/lib/culeak/python/"); }

/* Decided by the path alone, so that a capture reads the same on another machine. */
static bool is_installed_script(const char *file) {
    bool is_launcher = strstr(file, "/bin/") && !strchr(path_file_name(file), '.');
    return strstr(file, "/site-packages/") || strstr(file, "/dist-packages/") ||
           strstr(file, "/lib/python3") || strstr(file, "/lib64/python3") ||
           text_starts_with(file, "<frozen ") || is_launcher || is_culeaks(file);
}

void script_place_classify(const struct analysis_options *options, struct place *place) {
    if (place->file)
        place->is_users = !is_installed_script(place->file) ||
                          origin_module_owner(options, place->file, true) == OWNER_PROGRAM;
    else
        place->is_users =
            !text_is_one_of(place->function, "try tryCatch* doTryCatch withCallingHandlers source "
                                             "withVisible eval eval.parent do.call local");
    place->owner = place->is_users ? OWNER_PROGRAM : OWNER_LIBRARY;
}

static bool is_evaluator(const struct place *place) {
    return text_is_one_of(place->function, "_PyEval_EvalFrameDefault* _TAIL_CALL_*");
}

static bool is_interpreters(const struct place *place) {
    return place->maker == MAKER_INTERPRETER || is_evaluator(place) ||
           text_is_one_of(place->module, "libffi*");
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
        if (!is_interpreters(place) ||
            (!has_allocator && place->maker == MAKER_INTERPRETER && !is_evaluator(place)))
            places[count++] = *place;
        has_allocator |= place->maker != MAKER_RUNTIME || is_interpreters(place);
        if (is_paired ? !is_evaluator(place) : place->maker != MAKER_INTERPRETER) continue;
        for (bool is_last = false; used < script.count && !is_last; used++) {
            is_last = is_paired && script.places[used].is_entry;
            if (!is_culeaks(script.places[used].file))
                places[count++] = script.places[used];
            else if (used == 0 && text_is(script.places->function, "malloc_postprocess"))
                count = 0; /* All before it is the way from CuPy's hook to the agent. */
        }
    }
    while (used < script.count) places[count++] = script.places[used++];
    return (struct stack){places, count};
}

const struct place *script_cause(struct stack stack) {
    for (const struct place *place = stack.places; place && place < stack.places + stack.count; place++) {
        if (!is_script(place)) continue;
        if (place->file ? text_starts_with(place->file, "<frozen importlib")
                        : text_is_one_of(place->function, "loadNamespace library lazyLoadDBfetch cmpfun"))
            return NULL;
        if (place->is_users) return place;
    }
    return NULL;
}

static const char *module_of(const struct place *cause) {
    return cause->file ? path_file_name(cause->file) : "R code";
}

/* The innermost script frame, unless native code of the user's own comes first. */
static const struct place *direct_caller(struct stack stack) {
    for (size_t i = 0; i < stack.count; i++) {
        if (is_script(&stack.places[i])) return &stack.places[i];
        if (stack.places[i].owner == OWNER_PROGRAM) break;
    }
    return NULL;
}

static bool is_workspace(struct stack stack) {
    return stack_has_function(stack, "at::cuda::getCurrentCUDABlas* at::cuda::getNew* "
                                     "at::cuda::getCUDABlasLt* at::cuda::setWorkspace*");
}

void script_correct_owner(struct origin *origin, enum kind kind) {
    const struct place *cause = script_cause(origin->stack), *caller = direct_caller(origin->stack);
    bool is_tensor = kind == KIND_TENSOR || (kind == KIND_DEVICE && origin->owner == OWNER_LIBRARY &&
                                             text_is_one_of(origin->call, "cudaMallocAsync cuMemAllocAsync"));
    if (is_tensor && cause && !is_workspace(origin->stack)) {
        origin->owner = OWNER_PROGRAM;
        origin->module = module_of(cause);
        origin->trigger = NULL;
    } else if (origin->owner == OWNER_PROGRAM && caller && caller->file) {
        /* It came through ctypes: from the script itself, or from a package such as Numba. */
        origin->owner = caller->owner;
        origin->module = module_of(caller);
    }
}

void script_claim_growth(struct finding *finding) {
    const struct place *cause = growth_may_rise(&finding->growth) ? script_cause(finding->stack) : NULL;
    bool is_host = kind_has(finding->kind, KIND_HOST_MEMORY);
    if (!cause || finding->owner == OWNER_PROGRAM || finding->owner == OWNER_NVIDIA ||
        (is_host && finding->state == STATE_LOST))
        return;
    finding->owner = OWNER_PROGRAM;
    finding->module = module_of(cause);
    finding->trigger = NULL;
}
