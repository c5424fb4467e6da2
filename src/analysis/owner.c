/* The owner is who owes the release: the first frame that is not merely allocating for its caller. */
#include <fnmatch.h>

#include "analysis/origin.h"

/* Functions that return memory for their caller to release. */
static const char allocators[] =
    "strdup __strdup strndup __strndup wcsdup asprintf vasprintf __asprintf* __vasprintf* getline getdelim "
    "__getdelim "
    "realpath getcwd get_current_dir_name canonicalize_file_name fopen* _IO_fopen fdopen _IO_fdopen tmpfile* "
    "popen _IO_popen "
    "open_memstream fmemopen opendir fdopendir scandir* glob* regcomp getaddrinfo getifaddrs "
    "backtrace_symbols iconv_open "
    "newlocale duplocale operator* std::* __gnu_cxx::* __cxa_demangle __cxa_allocate_exception "
    "g_malloc* g_realloc* g_try_malloc* g_strdup* g_strndup g_memdup* g_slice_alloc* CRYPTO_malloc "
    "CRYPTO_zalloc CRYPTO_realloc "
    "sqlite3_malloc* sqlite3_realloc* av_malloc* av_realloc* xmalloc xcalloc xrealloc xstrdup cv::fastMalloc "
    "PyMem_* R_chk_calloc R_chk_realloc";

enum owner origin_module_owner(const struct analysis_options *options, const char *path, bool is_installed) {
    enum maker maker = maker_of_module(path);
    if (maker == MAKER_NVIDIA || maker == MAKER_CUDART) return OWNER_NVIDIA;
    if (maker != MAKER_OTHER) return OWNER_RUNTIME;
    ARRAY_EACH(pattern, options->own_patterns)
        if (fnmatch(*pattern, path, 0) == 0 || fnmatch(*pattern, path_file_name(path), 0) == 0 ||
            (**pattern && strstr(path, *pattern)))
            return OWNER_PROGRAM;
    return is_installed ? OWNER_LIBRARY : OWNER_PROGRAM;
}

bool stack_has_function(struct stack stack, const char *names) {
    for (size_t i = 0; i < stack.count; i++)
        if (text_is_one_of(stack.places[i].function, names)) return true;
    return false;
}

bool origin_is_foreign_call(const char *module) {
    return text_is_one_of(module, "libffi* _ctypes* _cffi_backend*");
}

/* The outermost named frame in the run of frames that have this one's owner. */
static const char *find_trigger(struct stack stack, size_t from) {
    const char *trigger = NULL;
    for (const struct place *place = stack.places + from; place < stack.places + stack.count; place++) {
        if (place->owner != stack.places[from].owner && place->maker != MAKER_RUNTIME &&
            place->maker != MAKER_LOADER)
            break;
        if (text_is_one_of(place->function, "__libc_start_* start_thread clone* __clone*")) break;
        if (place->function && place->owner == stack.places[from].owner) trigger = place->function;
        if (text_is_one_of(place->function, "dlopen exit")) return place->function;
    }
    return trigger;
}

/* A thread's function that ends in `return malloc(n)` leaves only libc's two frames that start a thread. */
static bool is_threads_tail_call(struct stack stack) {
    if (stack.count < 2) return false;
    const struct place *starter = &stack.places[stack.count - 2];
    return (!starter[0].function || text_is(starter[0].function, "start_thread")) &&
           (!starter[1].function || text_is_one_of(starter[1].function, "clone* __clone* thread_start")) &&
           (stack.count == 2 || text_is_one_of(starter[-1].function, allocators));
}

const struct place *origin_thread_creator(struct stack stack) {
    size_t at = 0;
    while (at < stack.count &&
           (stack.places[at].maker == MAKER_RUNTIME || stack.places[at].maker == MAKER_LOADER))
        at++;
    bool is_threads =
        at < stack.count && stack_has_function((struct stack){stack.places, at}, "pthread_create*");
    return is_threads ? &stack.places[at] : NULL;
}

void origin_find_owner(struct origin *origin, enum kind kind) {
    struct stack stack = origin->stack;
    size_t at = 0;
    bool under_loader = false;
    while (at < stack.count && !origin_is_foreign_call(stack.places[at].module) &&
           (stack.places[at].maker == MAKER_RUNTIME || stack.places[at].maker == MAKER_LOADER))
        under_loader |= stack.places[at++].maker == MAKER_LOADER;
    if (at == stack.count && !under_loader && is_threads_tail_call(stack)) {
        origin->owner = OWNER_PROGRAM;
        return;
    }
    bool is_for_caller = at == 0 || text_is_one_of(stack.places[at - 1].function, allocators);
    origin->is_made_by_runtime = !is_for_caller;
    /* No code of anyone else's is on the stack, but for the program's entry point. */
    if (under_loader || (at > 0 && (at == stack.count ||
                                    text_is_one_of(stack.places[at - 1].function, "__libc_start_main*"))))
        at = 0;
    else
        while (at + 1 < stack.count && stack.places[at].owner != OWNER_PROGRAM &&
               stack.places[at].owner != OWNER_NVIDIA &&
               !text_is_one_of(stack.places[at].function, "std::* operator*") &&
               text_is_one_of(stack.places[at].function, allocators))
            at++;
    if (at == stack.count) {
        origin->owner = OWNER_PROGRAM;
        return;
    }
    const struct place *place = &stack.places[at];
    origin->owner = place->owner;
    origin->module = place->module;
    /* An interpreter makes no CUDA calls of its own, and what comes through ctypes is the script's. */
    if (origin_is_foreign_call(place->module) ||
        (place->owner == OWNER_RUNTIME && !kind_has(kind, KIND_HOST_MEMORY)))
        origin->owner = OWNER_PROGRAM;
    if (origin->owner != OWNER_PROGRAM) origin->trigger = find_trigger(stack, at);
}
