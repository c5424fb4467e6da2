/* Reads a stack from the inside out. The owner is the first frame that is not merely allocating for its
 * caller. The line is the first that the user wrote, and the frames between the two say what kind of call
 * that was. */
#include <fnmatch.h>

#include "analysis/attribute/origin.h"
#include "analysis/attribute/scripts.h"
#include "catalog/frameworks.h"
#include "catalog/makers.h"
#include "catalog/releases.h"
#include "catalog/runtimes.h"

bool path_is_claimed(const struct analysis_options *options, const char *path) {
    ARRAY_EACH(pattern, options->own_patterns)
        if (fnmatch(*pattern, path, 0) == 0 || fnmatch(*pattern, path_file_name(path), 0) == 0 ||
            (**pattern && strstr(path, *pattern)))
            return true;
    return false;
}

/* An older capture may not have known the folder. */
bool module_is_installed(const struct module *module) {
    return module->is_installed || is_system_file(module->path);
}

enum owner module_owner(const struct analysis_options *options, const struct module *module) {
    /* An older capture may not have known the name. */
    enum maker maker =
        module->maker == MAKER_OTHER ? maker_of_module(module->path) : (enum maker)module->maker;
    if (maker == MAKER_NVIDIA || maker == MAKER_CUDART) return OWNER_NVIDIA;
    if (maker != MAKER_OTHER) return OWNER_RUNTIME;
    if (path_is_claimed(options, module->path)) return OWNER_PROGRAM;
    return module_is_installed(module) || is_generated_by_framework(module->path) ? OWNER_LIBRARY
                                                                                  : OWNER_PROGRAM;
}

static bool is_libcs(const struct place *place) {
    return place->maker == MAKER_RUNTIME || place->maker == MAKER_LOADER;
}

/* The outermost named frame in the run of frames that have this one's owner. */
static const char *find_trigger(struct stack stack, size_t from) {
    const char *trigger = NULL;
    for (const struct place *place = stack.places + from; place < stack.places + stack.count; place++) {
        if (place->owner != stack.places[from].owner && !is_libcs(place)) break;
        if (text_is_one_of(place->function, runtime_program_starters) ||
            text_is_one_of(place->function, runtime_thread_starters) ||
            text_is_one_of(place->function, runtime_clone_calls))
            break;
        /* A library's exported function may be called from an unnamed one, which a tail call has left
         * outermost. */
        if (place->owner == stack.places[from].owner && (place->function || place->owner == OWNER_LIBRARY))
            trigger = place->function;
        if (text_is_one_of(place->function, "dlopen exit")) return place->function;
    }
    return trigger;
}

/* A thread's function that ends in `return malloc(n)` leaves only libc's two frames that start a thread. */
static bool is_threads_tail_call(struct stack stack) {
    if (stack.count < 2) return false;
    const struct place *starter = &stack.places[stack.count - 2];
    return (!starter[0].function || text_is_one_of(starter[0].function, runtime_thread_starters)) &&
           (!starter[1].function || text_is_one_of(starter[1].function, runtime_clone_calls)) &&
           (stack.count == 2 || text_is_one_of(starter[-1].function, runtime_allocators));
}

bool stack_is_of_new_thread(struct stack stack) {
    struct stack inner = {stack.places, 0};
    while (inner.count < stack.count && is_libcs(&stack.places[inner.count])) inner.count++;
    return stack_has_function(inner, runtime_thread_creators);
}

/* The C++ library's templates are part of whichever module uses them, so that module made the call. */
static bool is_librarys_allocator(const struct place *place) {
    return place->owner != OWNER_PROGRAM && place->owner != OWNER_NVIDIA &&
           !text_is_one_of(place->function, "std::* operator*") &&
           text_is_one_of(place->function, runtime_allocators);
}

void origin_find_owner(struct origin *origin, enum kind kind) {
    struct stack stack = origin->stack;
    size_t at = 0;
    bool under_loader = false;
    while (at < stack.count && !module_makes_foreign_calls(stack.places[at].module) &&
           is_libcs(&stack.places[at]))
        under_loader |= stack.places[at++].maker == MAKER_LOADER;
    origin->owner = OWNER_PROGRAM;
    if (at == stack.count && !under_loader && is_threads_tail_call(stack)) return;
    origin->is_made_by_runtime = at > 0 && !text_is_one_of(stack.places[at - 1].function, runtime_allocators);
    bool has_only_libc = at > 0 && (at == stack.count ||
                                    text_is_one_of(stack.places[at - 1].function, runtime_program_starters));
    if (under_loader || has_only_libc)
        at = 0;
    else
        while (at + 1 < stack.count && is_librarys_allocator(&stack.places[at])) at++;
    if (at == stack.count) return;
    const struct place *place = &stack.places[at];
    origin->module = place->module;
    /* An interpreter makes no CUDA calls of its own, and what comes through ctypes is the script's. */
    if (module_makes_foreign_calls(place->module) ||
        (place->owner == OWNER_RUNTIME && !kind_has(kind, KIND_HOST_MEMORY)))
        return;
    origin->owner = place->owner;
    /* A system's library that one of NVIDIA's calls, as NCCL calls libibverbs, works for NVIDIA. */
    size_t outer = at;
    while (kind == KIND_HOST && outer + 1 < stack.count && stack.places[outer].owner != OWNER_NVIDIA &&
           stack.places[outer].owner != OWNER_PROGRAM && stack.places[outer].module_path &&
           is_system_file(stack.places[outer].module_path))
        outer++;
    if (place->owner == OWNER_LIBRARY && stack.places[outer].owner == OWNER_NVIDIA) {
        at = outer;
        origin->owner = OWNER_NVIDIA;
        origin->module = stack.places[at].module;
    }
    if (origin->owner != OWNER_PROGRAM) origin->trigger = find_trigger(stack, at);
    if (text_is_one_of(origin->trigger, interpreter_plumbing)) origin->trigger = NULL;
}

static bool is_import(const struct place *place) {
    if (!place_is_script(place)) return text_is_one_of(place->function, interpreter_import_calls);
    return place->file ? is_import_script(place->file) : text_is_one_of(place->function, r_import_calls);
}

/* `beneath` is the frames between the allocation and the user's. */
static enum excuse find_excuse(const struct origin *origin, struct stack beneath) {
    for (const struct place *place = beneath.places; place && place < beneath.places + beneath.count;
         place++) {
        if (is_import(place)) return EXCUSE_IMPORT;
        if (place->maker == MAKER_LOADER && !stack_is_of_new_thread(beneath))
            return stack_has_function(beneath, runtime_exit_calls) ? EXCUSE_EXIT : EXCUSE_SET_UP;
        if (text_is_one_of(place->function, runtime_set_up_calls)) return EXCUSE_SET_UP;
        if (text_is_one_of(place->function, runtime_once_calls)) return EXCUSE_ONCE;
        if (text_is_one_of(place->function, runtime_exit_calls)) return EXCUSE_EXIT;
    }
    /* An interpreter never frees the types and tables that an extension asks for as it is imported. */
    bool is_module_set_up =
        origin->owner == OWNER_RUNTIME && stack_has_function(origin->stack, interpreter_module_constructors);
    return is_module_set_up ? EXCUSE_IMPORT : EXCUSE_NONE;
}

static bool runs_script(struct stack beneath) {
    return script_has_frame_in(beneath) || stack_has_function(beneath, interpreter_evaluators);
}

static enum caller find_caller(const struct origin *origin, struct stack beneath, enum kind kind) {
    bool is_direct =
        !runs_script(beneath) && origin->line && (!place_is_script(origin->line) || origin->is_foreign_call);
    if (origin->owner == OWNER_PROGRAM && kind != KIND_TENSOR && (is_direct || !origin->line))
        return CALLER_SELF;
    if (!origin->line) return CALLER_NONE;
    return is_direct ? CALLER_NATIVE : CALLER_SCRIPT;
}

/* The one function that a line of source calls and whose release is known, or NULL. */
static const char *known_call_in(struct arena *arena, const char *source) {
    static const char name_letters[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_";
    const char *found = NULL;
    for (size_t length; source && *source; source += length ? length : 1) {
        length = strspn(source, name_letters);
        const char *name = length && source[length] == '(' ? arena_copy_part(arena, source, length) : NULL;
        if (!release_of_function(name)) continue;
        if (found) return NULL;
        found = name;
    }
    return found;
}

/* The function that the user called, or NULL if that was the allocation itself or is not known. One that ends
 * in a tail call, as sqlite3_open does, has no frame; but its name is in the source, and begins as its
 * library's does. */
static const char *callee_of(struct arena *arena, const struct origin *origin, struct stack beneath) {
    if (!origin->line || !beneath.count) return NULL;
    const struct place *called = &beneath.places[beneath.count - 1];
    /* EVP_MD_CTX_new ends by jumping to its library's allocator, whose release would be the wrong one. */
    if (text_is_one_of(called->function, runtime_library_allocators))
        return known_call_in(arena, origin->line->source);
    if (called->function || !called->module || !text_starts_with(called->module, "lib"))
        return called->function;
    const char *name = known_call_in(arena, origin->line->source);
    return name && strncmp(name, called->module + strlen("lib"), 2) == 0 ? name : NULL;
}

/* malloc's free is no cure for what a library or a container made with it. */
static void settle_release(struct arena *arena, struct origin *origin, struct stack beneath, enum kind kind) {
    const char *callee = callee_of(arena, origin, beneath), *known = release_of_function(callee);
    if (kind != KIND_HOST) {
        if (origin->caller == CALLER_NATIVE && origin->owner == OWNER_LIBRARY) origin->release = NULL;
    } else if (known && origin->caller >= CALLER_NATIVE && origin->excuse != EXCUSE_IMPORT) {
        if (origin->owner != OWNER_PROGRAM) origin->trigger = callee;
        origin->release = known;
        origin->owner = OWNER_PROGRAM;
        origin->module = place_module(origin->line);
        origin->caller = CALLER_SELF;
        origin->excuse = EXCUSE_NONE;
    } else if (origin->caller != CALLER_SELF || (origin->line && beneath.count && !origin->is_foreign_call)) {
        origin->release = NULL;
    }
}

void origin_find_caller(struct arena *arena, struct origin *origin, enum kind kind) {
    origin->line = stack_users_place(origin->stack);
    struct stack beneath = {origin->stack.places, origin->line ? (size_t)(origin->line - origin->stack.places)
                                                               : origin->stack.count};
    origin->caller = find_caller(origin, beneath, kind);
    origin->excuse = origin->caller == CALLER_SELF ? EXCUSE_NONE : find_excuse(origin, beneath);
    settle_release(arena, origin, beneath, kind);
}

static const struct place *first_outside_nvidia(struct stack stack) {
    for (size_t i = 0; i < stack.count; i++)
        if (stack.places[i].owner < OWNER_NVIDIA) return &stack.places[i];
    return NULL;
}

/* Code, contexts and threads outlive the call that happened to need them first. */
bool origin_may_be_handed_out(const struct origin *origin, enum kind kind) {
    bool is_shared =
        kind == KIND_CONTEXT || kind == KIND_MODULE || kind == KIND_LIBRARY || kind == KIND_THREAD;
    if (origin->owner != OWNER_NVIDIA || origin->excuse || is_shared ||
        !is_named_like_creation(origin->trigger))
        return false;
    return !is_cudart_entry(origin->trigger) && !module_is_driver(origin->module) &&
           first_outside_nvidia(origin->stack);
}

struct origin origin_of_handed_out(struct arena *arena, const struct origin *origin) {
    const struct place *caller = first_outside_nvidia(origin->stack);
    const struct creating_call *listed = creating_call_named(origin->trigger);
    bool is_own = caller->owner == OWNER_PROGRAM;
    const char *release = listed && is_own ? listed->release : NULL;
    size_t release_length = release ? source_name_of(&release) : 0;
    return (struct origin){.stack = {caller, origin->stack.count - (size_t)(caller - origin->stack.places)},
                           .call = origin->trigger,
                           .release = release ? arena_copy_part(arena, release, release_length) : NULL,
                           .owner = caller->owner,
                           .module = place_module(caller),
                           .line = origin->line,
                           .caller = is_own ? CALLER_SELF : origin->caller};
}
