/* Judges a process's records, and folds them into one finding per mistake. */
#include "analysis/judge.h"
#include "import/explain.h"
#include "import/logged_origin.h"

struct entry {
    const struct record *record;
    struct logged_origin from;
    const struct handle_call *handle;
    struct finding finding;
    bool is_folded;
};

struct judge {
    struct report *report;
    struct arena *scratch;
    enum tool tool;
    const char *run;
    struct entry *entries;
    size_t count;
};

static enum state state_of(const struct judge *judge, const struct entry *entry) {
    bool is_theirs = entry->from.origin.owner >= OWNER_NVIDIA;
    switch (entry->record->type) {
    case RECORD_POSSIBLE: return STATE_POSSIBLE;
    case RECORD_REACHABLE: return STATE_REACHABLE;
    case RECORD_OPEN: return STATE_UNSCANNED;
    case RECORD_FAILED_CALL: return STATE_RELEASED;
    case RECORD_GPU: return is_theirs ? STATE_REACHABLE : STATE_LOST;
    default: /* The Windows tools list all that is open, without looking for pointers. */
        return judge->tool == TOOL_WINDOWS && is_theirs ? STATE_UNSCANNED : STATE_LOST;
    }
}

static void begin_finding(const struct judge *judge, struct entry *entry) {
    const struct origin *origin = &entry->from.origin;
    entry->finding = (struct finding){.kind = entry->from.kind,
                                      .state = state_of(judge, entry),
                                      .owner = origin->owner,
                                      .module = origin->module,
                                      .call = origin->call,
                                      .release = origin->release,
                                      .trigger = origin->trigger,
                                      .device = -1,
                                      .amount = entry->record->amount,
                                      .stack = origin->stack};
    finding_include(
        judge->scratch, &entry->finding,
        (struct included){.kind = KIND_HOST, .device = -1, .amount = {0, entry->record->indirect_bytes}});
}

static uint64_t hash_place(uint64_t hash, const struct place *place) {
    return hash_number(hash_text(hash_text(hash, place->function), place->file ? place->file : place->module),
                       (uint64_t)(place->line ? place->line : place->offset));
}

static void fold(const struct judge *judge, struct entry *part, struct entry *whole) {
    finding_include(judge->scratch, &whole->finding,
                    (struct included){.kind = part->from.kind, .device = -1, .amount = part->record->amount});
    finding_include(
        judge->scratch, &whole->finding,
        (struct included){.kind = KIND_HOST, .device = -1, .amount = {0, part->record->indirect_bytes}});
    part->is_folded = part != whole;
}

/* The driver's start-up and a library's constructors only happened to run inside the call. */
static bool may_belong_to_handle(const struct entry *entry) {
    enum record_type type = entry->record->type;
    return entry->from.origin.owner == OWNER_NVIDIA && (type == RECORD_GPU || type <= RECORD_INDIRECT) &&
           entry->finding.state != STATE_UNSCANNED &&
           !stack_has_function(
               entry->finding.stack,
               "cuInit cuDevicePrimaryCtx* cuLibrary* cuModule* dlopen* _dl_* pthread_* __pthread_*");
}

static void become_handle(struct entry *entry, const struct handle_call *handle, size_t caller) {
    struct origin *origin = &entry->from.origin;
    *origin = (struct origin){{origin->stack.places + caller, origin->stack.count - caller},
                              handle->create,
                              .release = handle->destroy};
    origin_find_owner(origin, handle->kind);
    entry->handle = handle;
    entry->finding = (struct finding){.kind = handle->kind,
                                      .owner = origin->owner,
                                      .module = origin->module,
                                      .call = origin->call,
                                      .release = origin->release,
                                      .device = -1,
                                      .amount = {entry->record->amount.count},
                                      .stack = origin->stack};
}

/* What was made inside a handle's create call is its caller's. A fast unwinder may skip the call's own frame,
 * so a second pass goes by the calling line alone. */
static void fold_handles(const struct judge *judge) {
    struct map by_stack = {0}, by_line = {0};
    for (int is_second = 0; is_second < 2; is_second++) {
        for (struct entry *entry = judge->entries; entry < judge->entries + judge->count; entry++) {
            if (entry->is_folded || entry->handle || !may_belong_to_handle(entry)) continue;
            struct stack stack = entry->finding.stack;
            size_t caller = stack_first_caller(stack);
            const struct handle_call *handle = stack_handle_call(stack, caller);
            uint64_t line_key = caller < stack.count ? hash_place(0, &stack.places[caller]) : 0;
            uint64_t key = hash_text(0, handle ? handle->create : NULL);
            for (size_t i = caller; i < stack.count; i++) key = hash_place(key, &stack.places[i]);
            uint64_t link = handle                                             ? map_get(&by_stack, key)
                            : is_second && !entry->finding.trigger && line_key ? map_get(&by_line, line_key)
                                                                               : 0;
            if (!link && !handle) continue;
            if (!link) {
                link = (uint64_t)(entry - judge->entries) + 1;
                *map_at(judge->scratch, &by_stack, key) = *map_at(judge->scratch, &by_line, line_key) = link;
                become_handle(entry, handle, caller);
            }
            /* Each handle has at least one block from each of these stacks. */
            struct entry *whole = &judge->entries[link - 1];
            if (entry->record->amount.count < whole->finding.amount.count)
                whole->finding.amount.count = entry->record->amount.count;
            fold(judge, entry, whole);
        }
    }
}

/* LeakSanitizer doesn't say what held an indirect block. The direct leak that shares most callers is the best
 * guess. */
static void fold_indirect(const struct judge *judge) {
    struct map by_callers = {0};
    for (enum record_type type = RECORD_LOST; type <= RECORD_INDIRECT; type++) {
        for (struct entry *entry = judge->entries; entry < judge->entries + judge->count; entry++) {
            if (entry->record->type != type || entry->is_folded || entry->handle) continue;
            struct stack stack = entry->finding.stack;
            struct entry *leader = NULL;
            uint64_t key = 0;
            for (size_t i = stack.count; i-- > 0;) {
                key = hash_place(key, &stack.places[i]);
                /* Made elsewhere in the same function, or else by the very same call. */
                uint64_t keys[] = {hash_text(i + 1 < stack.count ? hash_place(1, &stack.places[i + 1]) : 1,
                                             stack.places[i].function),
                                   key};
                for (size_t k = !stack.places[i].function;
                     k < COUNT_OF(keys) && stack.places[i].owner != OWNER_RUNTIME; k++) {
                    uint64_t *link = map_at(judge->scratch, &by_callers, keys[k]);
                    if (type == RECORD_LOST && !*link) *link = (uint64_t)(entry - judge->entries) + 1;
                    if (type == RECORD_INDIRECT && *link &&
                        judge->entries[*link - 1].finding.owner <= entry->finding.owner)
                        leader = &judge->entries[*link - 1];
                }
            }
            if (leader) fold(judge, entry, leader);
        }
    }
}

/* A run proves this from the block and the library's data. A log has only the size and the stack's shape. */
static bool looks_like_emergency_pool(const struct finding *finding) {
    struct stack stack = finding->stack;
    if (finding->kind != KIND_HOST || !stack.count || finding->includes.count || finding->amount.count < 1 ||
        finding->amount.bytes % finding->amount.count || !text_is(finding->call, "malloc"))
        return false;
    int64_t size_bytes = finding->amount.bytes / finding->amount.count;
    if (size_bytes != 72704 && size_bytes != 73728) return false;
    /* Once the library has been unloaded, the tools can't even name the loader that called it. */
    bool has_users_frame = false;
    for (const struct place *place = stack.places; place < stack.places + stack.count; place++) {
        if (place->maker == MAKER_LOADER) return place > stack.places;
        if (place->function && !strstr(place->function, "eh_alloc") &&
            !text_is(place->module, "libstdc++.so"))
            return false;
        has_users_frame |= place->is_users;
    }
    return !has_users_frame;
}

static const char *probe_for(const struct finding *finding) {
    static const char *const probes[][2] = {{"cuInit", "init"},
                                            {"cuCtxCreate* cuDevicePrimaryCtxRetain", "context"},
                                            {"cudaDeviceReset", "reset"},
                                            {"cuStreamCreate* cudaStreamCreate*", "stream"},
                                            {"cuEventCreate cudaEventCreate*", "event"},
                                            {"cublasCreate*", "cublas"},
                                            {"cudnnCreate", "cudnn"},
                                            {"cufftPlan*", "cufft"},
                                            {"cusolverDnCreate", "cusolver"},
                                            {"cusparseCreate", "cusparse"},
                                            {"ncclCommInit*", "nccl"},
                                            {"nvrtc*", "nvrtc"}};
    for (size_t i = 0; finding->owner == OWNER_NVIDIA && i < COUNT_OF(probes); i++)
        if (stack_has_function(finding->stack, probes[i][0])) return probes[i][1];
    return NULL;
}

static const char *describe(const struct judge *judge, const struct entry *entry) {
    const struct finding *finding = &entry->finding;
    struct arena *arena = judge->scratch;
    const char *release =
        finding->verdict == VERDICT_LEAK && finding->owner == OWNER_PROGRAM && finding->release
            ? arena_format(arena, " Release %s with %s.", finding->amount.count == 1 ? "it" : "each",
                           finding->release)
            : "";
    if (entry->handle)
        return arena_format(
            arena,
            "What %s made was never freed, which suggests that the handle was never destroyed; "
            "the number of handles is an estimate.%s",
            finding->call, release);
    if (finding->verdict == VERDICT_HARMLESS)
        return arena_format(arena, "Most likely %s.", finding->explanation);
    if (finding->owner >= OWNER_NVIDIA || finding->verdict == VERDICT_UPSTREAM)
        return arena_format(arena,
                            "%s; there is nothing for you to release. A log can't show whether it grows.",
                            finding->state == STATE_LOST ? "Lost in somebody else's code"
                                                         : "Most likely state that is set up once and kept");
    if (!finding->stack.count) return "The log has no stack for it, so it counts as yours.";
    if (text_is(finding->stack.places->module, "(unknown module)"))
        return "It comes from code that the log can't name, often a library that was unloaded. In doubt it "
               "counts as yours.";
    if (finding->state == STATE_UNSCANNED) return "A stack alone doesn't say whether the block was freed.";
    if (finding->state == STATE_POSSIBLE)
        return "Only a pointer into its middle is left, and the log doesn't say where that is.";
    if (finding->state == STATE_REACHABLE) return "Still reachable. A log can't show whether it grows.";
    if (finding->kind != KIND_HOST || judge->tool == TOOL_WINDOWS)
        return arena_format(
            arena,
            "Never freed. The log doesn't say whether a pointer was left, so it may be kept on purpose.%s",
            release);
    return finding->explanation;
}

static const char *describe_pool(const struct judge *judge, struct finding *finding) {
    const struct place *first = finding->stack.places;
    finding->owner = OWNER_RUNTIME;
    finding->module = first->module;
    finding->known = "libstdc++-emergency-pool";
    finding->verdict = finding->amount.count < TREND_MIN_CYCLES ? VERDICT_HARMLESS : VERDICT_UPSTREAM;
    bool is_named = strstr(first->module, ".so") && !first->module[strcspn(first->module, " '\"$`;&|<>()\\")];
    return arena_format(judge->scratch,
                        "Most likely the C++ runtime's emergency exception pool, one per load: the size and "
                        "the stack suggest "
                        "it, but a log can't prove it. Settle it: %s%s",
                        is_named ? "culeak probe load " : judge->run, is_named ? first->module : "");
}

static const char *describe_failed_call(const struct judge *judge, const struct record *record,
                                        struct finding *finding) {
    bool is_shutdown = record->error_name && (strcasestr(record->error_name, "unloading") ||
                                              strcasestr(record->error_name, "deinit"));
    finding->is_failed_release = true;
    finding->error = record->error;
    finding->mistake = is_shutdown ? MISTAKE_SHUTDOWN : MISTAKE_UNKNOWN;
    finding->call = report_text_copy(judge->report, record->call ? record->call : "A release");
    finding->release = NULL;
    judge_failed_release(judge->report, finding, NULL, 0);
    return is_shutdown
               ? "It failed only because the driver had shut down."
               : arena_format(judge->scratch,
                              "%s returned error %d. The log doesn't say what it was given. Settle it: %s",
                              finding->call, record->error, judge->run);
}

static const char *conclude(const struct judge *judge, struct entry *entry) {
    struct finding *finding = &entry->finding;
    if (entry->record->type == RECORD_FAILED_CALL) return describe_failed_call(judge, entry->record, finding);
    if (looks_like_emergency_pool(finding)) return describe_pool(judge, finding);
    judge_finding(
        judge->report, finding,
        &(struct facts){judge->scratch, &entry->from.origin, .in_interpreter = entry->from.in_interpreter});
    /* A run's evidence is what it saw, and here nothing was watched. */
    if (finding->verdict != VERDICT_HARMLESS) finding->evidence.count = 0;
    const char *probe = probe_for(finding);
    return arena_format(judge->scratch, "%s Settle it: %s%s", describe(judge, entry),
                        probe ? "culeak probe " : judge->run, probe ? probe : "");
}

void explain_add_records(struct report *report, const struct log_process *process,
                         const struct process_summary *summary, const char *run) {
    SCRATCH_ARENA(scratch);
    struct judge judge = {report, &scratch, process->tool, run,
                          .entries = ARENA_NEW(&scratch, struct entry, process->records.count)};
    bool has_direct = false;
    ARRAY_EACH(record, process->records) has_direct |= record->indirect_bytes > 0;
    ARRAY_EACH(record, process->records) {
        /* Valgrind has counted these already, with the blocks that hold them. */
        if (record->type == RECORD_INDIRECT && has_direct) continue;
        struct entry *entry = &judge.entries[judge.count++];
        *entry = (struct entry){record, .from = logged_origin(report, record, summary->program)};
        begin_finding(&judge, entry);
    }
    fold_handles(&judge);
    fold_indirect(&judge);
    for (struct entry *entry = judge.entries; entry < judge.entries + judge.count; entry++) {
        if (entry->is_folded) continue;
        struct finding *finding = &entry->finding;
        finding->explanation = report_text_copy(report, conclude(&judge, entry));
        finding_identify(report, finding);
        *ARRAY_ADD(&scratch, finding->shares) = (struct share){
            summary->pid, -1, hash_text(0, summary->program), finding->amount, summary->capture};
        report_add_finding(report, finding);
    }
}
