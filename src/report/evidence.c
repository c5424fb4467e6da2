/* What was seen that excuses a finding. */
#include <inttypes.h>

#include "catalog/frameworks.h"
#include "report/explanations.h"

const char *known_description(const struct finding *finding) {
    static const char *const descriptions[] = {
        [KNOWN_NONE] = "",
        [KNOWN_EMERGENCY_POOL] = "the C++ runtime's emergency exception pool, one per load",
        [KNOWN_THREAD_TLS] = "threads' thread-local storage, which the C library keeps for reuse",
        [KNOWN_LOADER_STATE] = "the loader's records of loaded libraries",
        [KNOWN_STDIO_BUFFER] = "stdio's buffers",
        [KNOWN_LOCALE_DATA] = "locale and time zone data",
        [KNOWN_NVIDIA_STATE] = "start-up state",
        [KNOWN_FRAMEWORK_CACHE] = "The pool keeps this idle, for reuse.",
        [KNOWN_FRAMEWORK_RECORDS] = "a framework's own records",
        [KNOWN_FILE_VIEW] = "a file that is mapped for reading, whose pages the kernel can drop at any time",
        [KNOWN_LATE_RELEASE] = "releases that failed only because the driver had shut down"};
    for (const struct bounded_record *record = bounded_records;
         finding->judgement.known == KNOWN_FRAMEWORK_RECORDS && record->functions; record++)
        if (record->kind == finding->facts.kind && stack_has_function(finding->stack, record->functions))
            return record->description;
    return descriptions[finding->judgement.known];
}

static void add_patterns_evidence(struct arena *arena, const struct finding *finding, text_array *clauses) {
    const char *module = finding->module ? finding->module : "a library";
    switch (finding->judgement.known) {
    case KNOWN_EMERGENCY_POOL:
        *ARRAY_ADD(arena, *clauses) =
            arena_format(arena, "a load-time constructor of %s called malloc directly", module);
        *ARRAY_ADD(arena, *clauses) = "the block began with its own size and 0, as an unused pool does";
        *ARRAY_ADD(arena, *clauses) =
            arena_format(arena, "the library's data at +0x%" PRIx64 " held {block, block, size}",
                         finding->evidence_offset);
        break;
    case KNOWN_THREAD_TLS:
        *ARRAY_ADD(arena, *clauses) = "the loader allocated it for a thread's thread-local variables";
        break;
    case KNOWN_LOADER_STATE:
        *ARRAY_ADD(arena, *clauses) = "the loader allocated it, or ran the runtime's constructor that did";
        break;
    case KNOWN_STDIO_BUFFER:
    case KNOWN_LOCALE_DATA:
        *ARRAY_ADD(arena, *clauses) =
            "the C library allocated it inside its own call for that, and it is still in use";
        break;
    case KNOWN_NVIDIA_STATE:
        *ARRAY_ADD(arena, *clauses) = "NVIDIA's own code allocated it, and still points to it";
        if (finding->growth.trend == TREND_ONCE) *ARRAY_ADD(arena, *clauses) = "it was allocated once";
        if (finding->growth.trend == TREND_BOUNDED)
            *ARRAY_ADD(arena, *clauses) = "it stayed level while later work ran";
        break;
    default: break;
    }
}

text_array finding_evidence(struct arena *arena, const struct report *report, const struct finding *finding) {
    static const char *const excuses[] = {
        [EXCUSE_SET_UP] = "it was made while the library was being loaded or set up",
        [EXCUSE_IMPORT] = "it was made while a module was being imported",
        [EXCUSE_ONCE] = "it was made in an initialiser that runs only once",
        [EXCUSE_EXIT] = "it was made in the library's own exit handler",
        [EXCUSE_RAN_AGAIN] = "the same call went on running, and lost no more"};
    const struct process_summary *process = report_process_of(report, finding);
    text_array clauses = {0};
    if (finding->judgement.rule == RULE_EXCUSED_LOSS ||
        (finding->judgement.rule == RULE_START_UP && finding->facts.excuse))
        *ARRAY_ADD(arena, clauses) = excuses[finding->facts.excuse];
    /* In a log, nothing was watched. */
    if (!process || process->tool == TOOL_CULEAK) add_patterns_evidence(arena, finding, &clauses);
    return clauses;
}
