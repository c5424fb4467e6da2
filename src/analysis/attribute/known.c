/* Known patterns, each recognised by how it was made. A log has less to go by, and its report says so. */
#include "analysis/attribute/attribution.h"
#include "catalog/frameworks.h"
#include "catalog/runtimes.h"

static struct stack innermost_run(struct stack stack, enum maker maker) {
    struct stack inner = {stack.places, 0};
    while (inner.count < stack.count && stack.places[inner.count].maker == maker) inner.count++;
    return inner;
}

/* A run proves this from the block and the library's data. A log has only the size and the stack's shape. */
static bool looks_like_emergency_pool(const struct site *site, struct stack stack) {
    if (site->count < 1 || site->bytes % site->count ||
        !is_size_of_emergency_pool(site->bytes / site->count) || !text_is(site->call, "malloc"))
        return false;
    /* Once the library has been unloaded, the tools can't even name the loader that called it. */
    bool has_users_frame = false;
    for (const struct place *place = stack.places; place < stack.places + stack.count; place++) {
        if (place->maker == MAKER_LOADER) return place > stack.places;
        if (place->function && place->maker != MAKER_RUNTIME &&
            !strstr(place->function, runtime_emergency_pool_source))
            return false;
        has_users_frame |= place->is_users;
    }
    return !has_users_frame;
}

static bool is_framework_record(const struct site *site, const struct origin *origin) {
    for (const struct bounded_record *record = bounded_records; record->functions; record++) {
        struct stack inner = origin->stack;
        if (inner.count > record->depth) inner.count = record->depth;
        if (record->kind == site->kind && origin->owner == OWNER_LIBRARY &&
            stack_has_function(inner, record->functions))
            return true;
    }
    return false;
}

enum known known_pattern_of(const struct process *process, const struct site *site,
                            const struct origin *origin) {
    struct stack stack = origin->stack, libc = innermost_run(stack, MAKER_RUNTIME);
    if (site->kind == KIND_FILE_VIEW) return KNOWN_FILE_VIEW;
    if (is_framework_record(site, origin)) return KNOWN_FRAMEWORK_RECORDS;
    if (site->kind != KIND_HOST || !stack.count) return KNOWN_NONE;
    if (site->flags & SITE_EMERGENCY_POOL ||
        (process->tool != TOOL_CULEAK && looks_like_emergency_pool(site, stack)))
        return KNOWN_EMERGENCY_POOL;
    if (libc.count < stack.count && stack.places[libc.count].maker == MAKER_LOADER) {
        struct stack runtime = libc;
        while (runtime.count < stack.count && stack.places[runtime.count].owner == OWNER_RUNTIME)
            runtime.count++;
        return stack_has_function(runtime, runtime_thread_storage) ? KNOWN_THREAD_TLS : KNOWN_LOADER_STATE;
    }
    if (stack_has_function(libc, runtime_stdio_buffers)) return KNOWN_STDIO_BUFFER;
    return stack_has_function(libc, runtime_locale_calls) ? KNOWN_LOCALE_DATA : KNOWN_NONE;
}
