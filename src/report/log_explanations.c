#include "catalog/probes.h"
#include "report/explanations.h"
#include "report/phrases.h"

static const char *how_to_settle(struct arena *arena, const struct process_summary *process,
                                 const struct finding *finding) {
    const char *module = finding->module ? finding->module : "";
    if (finding->judgement.known == KNOWN_EMERGENCY_POOL && strstr(module, ".so"))
        return arena_format(arena, "culeak probe load %s", phrase_shell_word(arena, module));
    for (size_t i = finding->stack.count; finding->facts.owner == OWNER_NVIDIA && i-- > 0;) {
        const char *probe = probe_of_call(finding->stack.places[i].function);
        if (probe) return arena_format(arena, "culeak probe %s", probe);
    }
    return phrase_run_command(arena, process);
}

static const char *describe(struct arena *arena, const struct finding *finding, const char *usual) {
    const struct facts *facts = &finding->facts;
    enum verdict verdict = finding->judgement.verdict;
    const char *release = verdict == VERDICT_LEAK && finding->release
                              ? arena_format(arena, " Release %s with %s.",
                                             finding->amount.count == 1 ? "it" : "each", finding->release)
                              : "";
    if (facts->is_failed_release)
        return arena_format(arena, "%s returned error %d. The log doesn't say what it was given.",
                            finding->call ? finding->call : "A release", finding->failure.error);
    if (finding->judgement.known == KNOWN_EMERGENCY_POOL)
        return arena_format(arena,
                            "Most likely %s: the size and the stack suggest it, but a log can't prove it.",
                            known_description(finding));
    if (!kind_is_memory(facts->kind))
        return arena_format(arena,
                            "What %s made was never freed, which suggests that the handle was never "
                            "destroyed; the number of handles is an estimate.%s",
                            finding->call, release);
    if (verdict == VERDICT_HARMLESS)
        return arena_format(arena, "Most likely %s.", known_description(finding));
    if (verdict == VERDICT_UPSTREAM || (verdict == VERDICT_HELD && facts->owner >= OWNER_NVIDIA))
        return arena_format(arena,
                            "%s; there is nothing for you to release. A log can't show whether it grows.",
                            facts->state == STATE_LOST ? "Lost in somebody else's code"
                                                       : "Most likely state that is set up once and kept");
    if (!finding->stack.count) return "The log has no stack for it, so it counts as yours.";
    if (text_is(finding->stack.places->module, UNKNOWN_MODULE))
        return "It comes from code that the log can't name, often a library that was unloaded. In doubt it "
               "counts as yours.";
    if (facts->state == STATE_UNSCANNED) return "A stack alone doesn't say whether the block was freed.";
    if (facts->state == STATE_POSSIBLE)
        return "Only a pointer into its middle is left, and the log doesn't say where that is.";
    if (facts->state == STATE_REACHABLE) return "Still reachable. A log can't show whether it grows.";
    if (!finding->is_untraced) return usual;
    return arena_format(
        arena, "Never freed. The log doesn't say whether a pointer was left, so it may be kept on purpose.%s",
        release);
}

const char *log_explanation(struct arena *arena, const struct process_summary *process,
                            const struct finding *finding, const char *usual) {
    if (finding->judgement.known == KNOWN_LATE_RELEASE)
        return "It failed only because the driver had shut down.";
    return arena_format(arena, "%s Settle it: %s", describe(arena, finding, usual),
                        how_to_settle(arena, process, finding));
}
