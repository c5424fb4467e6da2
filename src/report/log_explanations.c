#include "catalog/logged_names.h"
#include "catalog/probes.h"
#include "catalog/releases.h"
#include "report/explanations.h"
#include "report/phrases.h"

/* The driver's frames seldom have names on Windows, and most of what it keeps goes with a context. */
static const char *windows_probe_for(struct stack stack) {
    for (size_t i = stack.count; i-- > 0;) {
        const char *probe = probe_of_call(stack.places[i].function);
        if (text_is_one_of(probe, WINDOWS_PROBE_NAMES)) return probe;
    }
    return "context";
}

static const char *how_to_settle(struct arena *arena, const struct process_summary *process,
                                 const struct finding *finding) {
    const char *module = finding->module ? finding->module : "";
    if (finding->judgement.known == KNOWN_EMERGENCY_POOL && strstr(module, ".so"))
        return arena_format(arena, "culeak probe load %s", phrase_shell_word(arena, module));
    if (process->tool == TOOL_WINDOWS && finding->facts.owner == OWNER_NVIDIA)
        return arena_format(arena, "culeak-probe.exe %s", windows_probe_for(finding->stack));
    for (size_t i = finding->stack.count; finding->facts.owner == OWNER_NVIDIA && i-- > 0;) {
        const char *probe = probe_of_call(finding->stack.places[i].function);
        if (probe) return arena_format(arena, "culeak probe %s", probe);
    }
    return phrase_run_command(arena, process);
}

static const char *framework_in(struct stack stack) {
    for (size_t i = 0; i < stack.count; i++) {
        const char *name = logged_framework(stack.places[i].module_path, stack.places[i].function);
        if (name) return name;
    }
    return NULL;
}

static const char *describe_cut_stack(struct arena *arena, const struct finding *finding) {
    const char *framework = finding->is_untraced ? framework_in(finding->stack) : NULL;
    if (!finding->stack.count) return "The log has no stack for it, so it may be yours or a library's.";
    if (framework)
        return arena_format(arena,
                            "%s never freed it. The stack stops before it shows whether that is %s's own "
                            "pool, or something that you left open.",
                            framework, framework);
    size_t last = finding->stack.count - 1;
    while (last && text_is(finding->stack.places[last].module, UNKNOWN_MODULE)) last--;
    return arena_format(
        arena, "The stack stops inside %s, so it may belong to something that you never released.",
        finding->stack.places[last].module ? finding->stack.places[last].module : "a library");
}

/* When one library calls another's creating function, it is the caller that owes the release. */
static const char *describe_others_loss(struct arena *arena, const struct finding *finding) {
    for (size_t i = finding->stack.count; i-- > 1;) {
        const struct place *caller = &finding->stack.places[i], *called = caller - 1;
        if (called->owner == OWNER_NVIDIA && is_named_like_creation(called->function) && caller->module &&
            !caller->is_users && !text_is(caller->module, called->module))
            return arena_format(arena, "%s called %s, and lost what that made", caller->module,
                                called->function);
    }
    return "Lost in somebody else's code";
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
    if (finding->judgement.rule == RULE_CUT_STACK) return describe_cut_stack(arena, finding);
    if (!kind_is_memory(facts->kind))
        return arena_format(arena,
                            "What %s made was never freed, which suggests that the handle was never "
                            "destroyed; the number of handles is an estimate.%s",
                            finding->call, release);
    if (verdict == VERDICT_HARMLESS)
        return arena_format(arena, "Most likely %s.", known_description(finding));
    if (facts->state == STATE_UNSCANNED && facts->owner == OWNER_NVIDIA)
        return "NVIDIA's, and still open. One list of blocks can't show whether each call leaves another.";
    const char *framework =
        verdict != VERDICT_LEAK && finding->is_untraced ? framework_in(finding->stack) : NULL;
    if (framework)
        return arena_format(arena,
                            "%s never freed it, as is usual for its pools and caches. A log can't show "
                            "what lies in those, or whether they grow.",
                            framework);
    if (verdict == VERDICT_UPSTREAM || (verdict == VERDICT_HELD && facts->owner >= OWNER_NVIDIA))
        return arena_format(arena,
                            "%s; there is nothing for you to release. A log can't show whether it grows.",
                            facts->state == STATE_LOST ? describe_others_loss(arena, finding)
                                                       : "Most likely state that is set up once and kept");
    if (!finding->stack.count)
        return facts->state == STATE_LOST ? arena_format(arena, "A kernel never freed it.%s", release)
                                          : "The log has no stack for it.";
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

static const char *describe_probed(const struct finding *finding) {
    if (finding->judgement.rule == RULE_PROBED_RISE)
        return "It rose, but not steadily enough to be sure. Probe again with more --cycles.";
    if (finding->judgement.rule != RULE_PROBED_GROWTH)
        return "The driver keeps it. It was not seen to rise with the cycles.";
    return "Each cycle released all that it made, and still the driver kept more. For a report to NVIDIA: "
           "culeak explain --format issue LOG";
}

const char *log_explanation(struct arena *arena, const struct process_summary *process,
                            const struct finding *finding, const char *usual) {
    if (process->tool == TOOL_PROBE) return describe_probed(finding);
    if (finding->judgement.known == KNOWN_LATE_RELEASE)
        return "It failed only because the driver had shut down.";
    return arena_format(arena, "%s Settle it: %s", describe(arena, finding, usual),
                        how_to_settle(arena, process, finding));
}
