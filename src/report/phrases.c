#include "report/phrases.h"

#include <math.h>
#include <signal.h>

#include "base/units.h"

bool finding_is_entry(const struct finding *finding) {
    return finding->verdict <= VERDICT_GROWING && !finding->is_aside && !finding->leak_key;
}

const struct process_summary *report_main_process(const struct report *report) {
    const struct process_summary *root = NULL;
    /* A launcher such as torchrun starts CUDA only to count the GPUs. */
    ARRAY_EACH(process, report->processes)
        if (process->uses_cuda && process->rank >= 0) return process;
    ARRAY_EACH(process, report->processes) {
        if (process->uses_cuda) return process;
        if (!root || (process->is_root && process->pid == root->pid)) root = process;
    }
    return root;
}

const char *phrase_ending(struct arena *arena, const struct process_summary *process) {
    static const char *const names[] = {
        [SIGHUP] = "HUP",   [SIGINT] = "INT",   [SIGQUIT] = "QUIT", [SIGILL] = "ILL",   [SIGTRAP] = "TRAP",
        [SIGABRT] = "ABRT", [SIGBUS] = "BUS",   [SIGFPE] = "FPE",   [SIGKILL] = "KILL", [SIGUSR1] = "USR1",
        [SIGSEGV] = "SEGV", [SIGUSR2] = "USR2", [SIGPIPE] = "PIPE", [SIGALRM] = "ALRM", [SIGTERM] = "TERM",
        [SIGXCPU] = "XCPU", [SIGXFSZ] = "XFSZ"};
    size_t signal = (size_t)process->status;
    switch (process->ending) {
    case END_EXIT: return arena_format(arena, "exit %d", process->status);
    case END_EXEC: return "exec";
    case END_RUNNING: return "running";
    default:
        return signal < COUNT_OF(names) && names[signal]
                   ? arena_format(arena, "killed by SIG%s", names[signal])
               : process->status > 0 ? arena_format(arena, "killed by signal %d", process->status)
                                     : "killed";
    }
}

static const char *joined(struct arena *arena, text_array parts) {
    const char *text = parts.count ? parts.items[0] : "";
    for (size_t i = 1; i < parts.count; i++)
        text = arena_format(arena, "%s%s%s", text, i + 1 == parts.count ? " and " : ", ", parts.items[i]);
    return text;
}

const char *phrase_headline(struct arena *arena, const struct report *report) {
    static const char *const nouns[] = {"leak", "misuse", "growing site"};
    int64_t counts[VERDICT_COUNT] = {0}, changed = 0;
    ARRAY_EACH(finding, report->findings) {
        counts[finding->verdict] += finding_is_entry(finding);
        changed += finding_has_grown(finding) && !finding->leak_key;
    }
    text_array parts = {0};
    for (size_t verdict = 0; verdict < COUNT_OF(nouns); verdict++)
        if (counts[verdict]) *ARRAY_ADD(arena, parts) = units_of(arena, counts[verdict], nouns[verdict]);
    bool has_gap = report_has_gap(report);
    const char *answer = parts.count ? joined(arena, parts)
                         : has_gap   ? "can't tell whether there are leaks"
                                     : "no leaks";
    if (report->is_diff)
        answer = changed   ? arena_format(arena, "%s grew", units_of(arena, changed, "site"))
                 : has_gap ? "can't tell what grew"
                           : "nothing grew";
    const struct process_summary *process = report_main_process(report);
    if (!process) return answer;
    /* Another tool's log does not say how its process ended. */
    if (process->ending == END_EXIT && process->status < 0)
        return arena_format(arena, "%s in %s", answer,
                            process->command.count ? process->command.items[0] : process->program);
    const char *others =
        report->processes.count > 1
            ? arena_format(arena, ", %s", units_of(arena, (int64_t)report->processes.count, "process"))
            : "";
    return arena_format(arena, "%s in %s (%s, %s%s)%s", answer,
                        process->command.count ? process->command.items[0] : process->program,
                        phrase_ending(arena, process), units_duration(arena, process->seconds), others,
                        has_gap ? "; the check is incomplete" : "");
}

const char *phrase_rate(struct arena *arena, const struct growth *growth) {
    if (growth->trend != TREND_RISING || !growth->cycle) return NULL;
    const char *amount = growth->bytes_per_cycle > 0 ? units_bytes(arena, growth->bytes_per_cycle)
                                                     : arena_format(arena, "%.3g", growth->count_per_cycle);
    const char *quote = growth->source <= SERIES_NVTX ? "\"" : "";
    return arena_format(arena, "+%s per %s%s%s", amount, quote, growth->cycle, quote);
}

const char *phrase_forecast(struct arena *arena, const struct finding *finding) {
    double seconds = growth_seconds_until_full(&finding->growth);
    if (seconds < 0) return NULL;
    const char *gpu = finding->device < 0 ? "a GPU" : arena_format(arena, "GPU %d", finding->device);
    if (seconds < 1) return arena_format(arena, "At this rate %s is full within a second.", gpu);
    return arena_format(arena, "At this rate %s is full in about %s.", gpu, units_duration(arena, seconds));
}

static const char *phrase_included(struct arena *arena, const struct included *included) {
    const char *bytes = units_bytes(arena, (double)included->amount.bytes);
    if (included->kind == KIND_HOST) return arena_format(arena, "%s on the host", bytes);
    if (included->kind == KIND_DEVICE && included->device >= 0)
        return arena_format(arena, "%s on GPU %d", bytes, included->device);
    return units_amount(arena, included->kind, included->amount.count, included->amount.bytes);
}

static int by_bytes(const void *left, const void *right) {
    return COMPARE(((const struct included *)right)->amount.bytes,
                   ((const struct included *)left)->amount.bytes);
}

const char *phrase_title(struct arena *arena, const struct finding *finding, bool is_diff) {
    struct amount amount = finding->amount;
    if (finding->is_failed_release) {
        const char *times =
            amount.count > 1 ? arena_format(arena, ", %s", units_of(arena, amount.count, "time")) : "";
        bool is_host_release =
            finding->mistake == MISTAKE_FREED_REGISTERED || finding->mistake == MISTAKE_UNMAPPED_REGISTERED;
        return arena_format(arena, "%s %s%s", finding->call,
                            is_host_release ? "of registered memory" : "failed", times);
    }
    const char *title =
        arena_format(arena, "%s%s", is_diff && (amount.bytes > 0 || amount.count > 0) ? "+" : "",
                     units_amount(arena, finding->kind, amount.count, amount.bytes));
    if (kind_is_memory(finding->kind) && amount.count > 1)
        title = arena_format(arena, "%s in %s", title, units_of(arena, amount.count, "block"));
    if (finding->device > 0) title = arena_format(arena, "%s on GPU %d", title, finding->device);
    if (finding->state == STATE_RELEASED) title = arena_format(arena, "%s at its peak", title);
    if (finding->state == STATE_POSSIBLE) title = arena_format(arena, "%s, possibly lost", title);
    if (finding->verdict == VERDICT_LEAK && !finding->includes.count)
        title =
            arena_format(arena, "%s, never %s", title, kind_is_memory(finding->kind) ? "freed" : "released");
    ARRAY(struct included) includes = {0};
    text_array parts = {0};
    ARRAY_EACH(included, finding->includes) *ARRAY_ADD(arena, includes) = *included;
    ARRAY_SORT(includes, by_bytes);
    ARRAY_EACH(included, includes) *ARRAY_ADD(arena, parts) = phrase_included(arena, included);
    if (parts.count) title = arena_format(arena, "%s, holding %s", title, joined(arena, parts));
    const char *rate = phrase_rate(arena, &finding->growth);
    return rate ? arena_format(arena, "%s; %s", title, rate) : title;
}
