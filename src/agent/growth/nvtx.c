/* Makes a cycle of each NVTX range or mark. NVTX loads the agent through NVTX_INJECTION64_PATH. */
#include "agent/growth/nvtx.h"

#include <wchar.h>

#include "agent/growth/cycles.h"

enum { MAX_DEPTH = 16 };

static THREAD_LOCAL uint32_t open_ranges[MAX_DEPTH];
static THREAD_LOCAL int depth;

static uint64_t start_a(const char *name) {
    /* CUB and Thrust name each of their own algorithms, which are no cycles of the program's. */
    if (!name || text_starts_with(name, "cub::") || text_starts_with(name, "thrust::") || !agent_enter())
        return 0;
    uint32_t series = cycles_series(SERIES_NVTX, name);
    agent_leave();
    return series;
}

static uint64_t start_w(const wchar_t *wide) {
    char name[96];
    size_t length = 0;
    for (; wide && wide[length] && length < sizeof name - 1; length++)
        name[length] = (char)(wide[length] < 128 ? wide[length] : '?');
    name[length] = '\0';
    return start_a(name);
}

static uint64_t start_ex(const struct nvtx_attributes *event) {
    if (!event) return 0;
    if (event->message_type == NVTX_TEXT_ASCII) return start_a(event->message);
    if (event->message_type == NVTX_TEXT_WIDE) return start_w(event->message);
    return event->message_type == NVTX_TEXT_REGISTERED ? (uintptr_t)event->message : 0;
}

static void end(uint64_t series) {
    if (!series || !agent_enter()) return;
    cycles_count((uint32_t)series);
    agent_leave();
}

static int pop(void) {
    if (depth == 0) return -1;
    if (--depth < MAX_DEPTH)
        end(open_ranges[depth]);
    else
        agent_gap(GAP_RANGE_DEPTH, NULL);
    return depth;
}

#define DERIVE(suffix, type)                                                                                 \
    static void mark_##suffix(type name) { end(start_##suffix(name)); }                                      \
    static int push_##suffix(type name) {                                                                    \
        if (depth < MAX_DEPTH) open_ranges[depth] = (uint32_t)start_##suffix(name);                          \
        return depth++;                                                                                      \
    }
DERIVE(a, const char *)
DERIVE(w, const wchar_t *)
DERIVE(ex, const struct nvtx_attributes *)

static void domain_mark(void *domain, const struct nvtx_attributes *event) { mark_ex(event); }
static uint64_t domain_start(void *domain, const struct nvtx_attributes *event) { return start_ex(event); }
static void domain_end(void *domain, uint64_t series) { end(series); }
static int domain_push(void *domain, const struct nvtx_attributes *event) { return push_ex(event); }
static uint64_t register_a(void *domain, const char *name) { return start_a(name); }
static uint64_t register_w(void *domain, const wchar_t *name) { return start_w(name); }

static void install(const struct nvtx_callbacks *callbacks, int module, void *const *functions,
                    size_t count) {
    void ***table;
    unsigned size;
    if (!callbacks->get_function_table(module, &table, &size)) return;
    for (size_t i = 1; i < count && i < size; i++)
        if (functions[i] && table[i]) *table[i] = functions[i];
}

EXPORT int InitializeInjectionNvtx2(const void *(*get_table)(uint32_t)) {
    static void *const core[] = {
        [NVTX_MARK_EX] = mark_ex,   [NVTX_MARK_A] = mark_a,   [NVTX_MARK_W] = mark_w,
        [NVTX_START_EX] = start_ex, [NVTX_START_A] = start_a, [NVTX_START_W] = start_w,
        [NVTX_END] = end,           [NVTX_PUSH_EX] = push_ex, [NVTX_PUSH_A] = push_a,
        [NVTX_PUSH_W] = push_w,     [NVTX_POP] = pop};
    static void *const domains[] = {[NVTX_DOMAIN_MARK] = domain_mark,
                                    [NVTX_DOMAIN_START] = domain_start,
                                    [NVTX_DOMAIN_END] = domain_end,
                                    [NVTX_DOMAIN_PUSH] = domain_push,
                                    [NVTX_DOMAIN_POP] = pop,
                                    [NVTX_DOMAIN_REGISTER_A] = register_a,
                                    [NVTX_DOMAIN_REGISTER_W] = register_w};
    const struct nvtx_callbacks *callbacks = get_table(NVTX_TABLE_CALLBACKS);
    if (!callbacks) return 0;
    install(callbacks, NVTX_MODULE_CORE, core, COUNT_OF(core));
    install(callbacks, NVTX_MODULE_DOMAINS, domains, COUNT_OF(domains));
    return 1;
}
