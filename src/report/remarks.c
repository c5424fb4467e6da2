#include "report/remarks.h"

#include <inttypes.h>

#include "base/units.h"
#include "catalog/frameworks.h"
#include "report/agent_gaps.h"
#include "report/phrases.h"

/* Those that are a fixed text, or the detail and then one. */
static const struct {
    bool has_subject;
    const char *text;
} plain[REMARK_CODE_COUNT] = {
    [REMARK_AS_WRITTEN] = {true, ""},
    [REMARK_SCAN_REPLACED] = {false, "a new scan replaced the results while they were being read"},
    [REMARK_NOT_SCANNED] =
        {false,
         "the process was killed or ended before a scan, so what it left open can't be told from a leak"},
    [REMARK_STILL_RUNNING] =
        {false, "the process was still running when the program ended, so the rest of its run went unseen"},
    [REMARK_CHECKPOINT] = {false, "this capture was saved while the process ran, before any scan: culeak was "
                                  "killed, or is still running"},
    [REMARK_NOT_RECORDED] = {false, "nothing was recorded of the program itself"},
    [REMARK_FORK_UNWATCHED] = {false, "a forked child was still running, unwatched, when the program ended"},
    [REMARK_CHILD_VANISHED] =
        {true, " could not be watched: it ended at once, runs as another user, or could not make a ledger"},
    [REMARK_CHILD_UNWATCHABLE] =
        {true, " could not be watched: it is static, setuid or built for another processor"},
    [REMARK_MODULE_GONE] = {true, " is gone, so its frames have no names"},
    [REMARK_MODULE_REBUILT] = {true, " has been rebuilt since it was loaded, so its frames have no names"},
    [REMARK_LOG_NOT_CHECKED] = {false, "leaks were not checked: compute-sanitizer needs --leak-check full"},
    [REMARK_LOG_EMPTY] =
        {false,
         "the log has no leak records and no leak summary: it is cut short, or leaks were not checked"},
    [REMARK_LOG_NO_SUMMARY] = {false, "the log has no leak summary, so it may be only a part"},
    [REMARK_LOG_BARE_STACK] = {false,
                               "a stack alone says whose a block is, but not its size or whether it is lost"},
    [REMARK_LOG_NEEDS_RESET] =
        {false, "\"0 bytes leaked\" proves nothing if this is cuda-memcheck, which lists leaks "
                "only when the program calls cudaDeviceReset or cuCtxDestroy"},
    [REMARK_LOG_XML_SILENT] = {false,
                               "compute-sanitizer's XML lists no leak, but it does not say whether leaks "
                               "were checked or how the program ended; its text log does"},
    [REMARK_LOG_PRINT_LIMIT] = {false,
                                "the log has exactly as many records as compute-sanitizer stops at; run "
                                "it with --print-limit 0"},
    [REMARK_LOG_TOO_MANY_STACKS] = {true,
                                    " has too many different stacks: later ones were shortened or summed"},
    [REMARK_KEEPS_GPU_OPEN] = {true, " is still open in it. The GPU memory of the process that it came from "
                                     "stays taken until it ends or closes that"},
    [REMARK_MEMORY_LIMIT] = {false, "the process ran under a cgroup's memory limit"},
    [REMARK_ATTACHED] = {false,
                         "only what was allocated since the attach has stacks, and nothing was scanned, so "
                         "a leak shows only if it grows"},
    [REMARK_ATTACH_CUT_SHORT] = {false,
                                 "the process ended, or started another program, while culeak was attached"},
    [REMARK_NO_LOOK] = {false,
                        "Python's variables could not be looked at in the end, so holders may be missing. "
                        "The process may have kept the GIL"},
    [REMARK_CAPTURE_SKIPPED] = {true, " is unreadable, and was skipped"},
};

static const char *hidden_pool(struct arena *arena, const char *name) {
    const struct hidden_pool *pool = hidden_pool_named(name);
    if (!pool) return arena_format(arena, "%s's pool hides its contents", name);
    return arena_format(arena, "%s's pool hides its %s, so a leak among them can't be seen. %s", name,
                        pool->contents, pool->cure);
}

static const char *blind_spot(struct arena *arena, const struct process_summary *process) {
    if (process && process->tool == TOOL_PROBE)
        return "the probe sees only Windows' heaps: neither GPU memory nor handles, nor what VirtualAlloc "
               "gives";
    static const char *const texts[TOOL_COUNT] = {
        [TOOL_CULEAK] = "This is a log",
        [TOOL_VALGRIND] = "Valgrind sees neither GPU memory nor CUDA handles",
        [TOOL_LSAN] = "LeakSanitizer sees neither GPU memory nor CUDA handles",
        [TOOL_SANITIZER] = "compute-sanitizer sees neither host memory nor streams, events and other handles",
        [TOOL_WINDOWS] =
            "A Windows heap tool lists host blocks that are open, lost or not; culeak itself runs on Linux"};
    return arena_format(arena, "%s, and no log shows growth. To settle it all: %s",
                        texts[process ? process->tool : TOOL_CULEAK], phrase_run_command(arena, process));
}

static const char *bad_ending(struct arena *arena, const struct remark *remark,
                              const struct process_summary *process) {
    const char *what = remark->figures[0] == LOG_ENDED_BY_FATAL_ERROR ? "the run stopped at an error"
                       : remark->figures[0] == LOG_ENDED_WITH_ERROR   ? "the program ended with an error"
                       : process && process->status > 0
                           ? arena_format(arena, "the program was killed by signal %d", process->status)
                           : "the program did not end normally";
    return arena_format(
        arena, "%s, so %s", what,
        remark->figures[1]
            ? "\"0 bytes leaked\" proves nothing: it may never have reached its leak, or the check"
            : "the leak check was cut short or never made");
}

static const char *cut_stacks(struct arena *arena, int64_t bytes, enum tool tool) {
    const char *cure = tool == TOOL_VALGRIND    ? "Run Valgrind with --num-callers=50 --keep-debuginfo=yes"
                       : tool == TOOL_LSAN      ? "Add fast_unwind_on_malloc=0:malloc_context_size=50 to "
                                                  "ASAN_OPTIONS or LSAN_OPTIONS"
                       : tool == TOOL_SANITIZER ? "Run compute-sanitizer with --show-backtrace yes "
                                                  "--num-callers-host 0"
                                                : "Copy each stack down to main";
    return arena_format(arena, "the log's stacks stop before they show who asked for %s. %s",
                        bytes > 0 ? units_bytes(arena, (double)bytes) : "the blocks", cure);
}

/* The first two figures are the findings that were removed, and how many of them were faults. */
static const char *removed(struct arena *arena, const int64_t *figures) {
    if (!figures[0]) return "nothing";
    return arena_format(arena, "%s (%s of them a leak, a misuse or growing)",
                        units_of(arena, figures[0], "finding"),
                        figures[1] ? units_count(arena, figures[1]) : "none");
}

static const char *idle_context(struct arena *arena, const struct remark *remark) {
    const int64_t *figures = remark->figures;
    return arena_format(arena, "a context%s%s ran no kernel. %s made it in %s, on thread \"%s\"",
                        figures[0] ? arena_format(arena, " of %s", units_bytes(arena, (double)figures[0]))
                                   : "",
                        figures[1] >= 0 ? arena_format(arena, " on GPU %" PRId64, figures[1]) : "",
                        remark->call ? remark->call : "A call", phrase_place(arena, remark->place),
                        remark->detail ? remark->detail : "");
}

static const char *sentence_of(struct arena *arena, const struct remark *remark,
                               const struct process_summary *process) {
    const char *detail = remark->detail ? remark->detail : "";
    const int64_t *figures = remark->figures;
    switch (remark->code) {
    case REMARK_AGENT_GAP:
        return arena_format(arena, "%s%s%s", agent_gap_sentence((enum gap)figures[0]), *detail ? ": " : "",
                            detail);
    case REMARK_LEDGER_DAMAGED:
        return arena_format(
            arena,
            "the ledger is damaged (%s), so findings may be missing or wrong. If the program wrote outside "
            "its own memory, AddressSanitizer or Valgrind can find where",
            detail);
    case REMARK_LEDGER_UNREADABLE:
        return arena_format(
            arena,
            "the ledger of process %" PRId64
            " is unreadable: the disk is full, a limit is too low, or the program overwrote it",
            figures[0]);
    case REMARK_NO_ANSWER:
        return arena_format(
            arena, "the process could not be scanned (%s), so what it has open can't be told from a leak",
            detail);
    case REMARK_NEAR_LIMIT:
        return arena_format(arena,
                            "memory came near the cgroup's limit of %s, and %s is a snapshot of that moment",
                            units_bytes(arena, (double)figures[0]), detail);
    case REMARK_LIVE_HOLDER:
        return arena_format(arena, "%s holds about %s%s, older memory included", detail,
                            units_bytes(arena, (double)figures[0]), figures[1] ? " on the GPU" : "");
    case REMARK_HIDDEN_POOL: return hidden_pool(arena, detail);
    case REMARK_IDLE_CONTEXT: return idle_context(arena, remark);
    case REMARK_LOCAL_MEMORY:
        return arena_format(
            arena,
            "%s%s in %s took %s of local memory, which the context keeps. The driver reserves "
            "a kernel's arrays and stack for every thread that the GPU can hold",
            figures[1] ? "the launch of " : "",
            *detail      ? detail
            : figures[1] ? "a kernel"
                         : "a call",
            phrase_place(arena, remark->place), units_bytes(arena, (double)figures[0]));
    case REMARK_IDLE_HEAP:
        return arena_format(arena,
                            "malloc keeps %s that was freed. With glibc's, malloc_trim(0) gives it back",
                            units_bytes(arena, (double)figures[0]));
    case REMARK_LOG_BLIND_SPOT: return blind_spot(arena, process);
    case REMARK_LOG_ENDED_BADLY: return bad_ending(arena, remark, process);
    case REMARK_LOG_CUT_STACKS: return cut_stacks(arena, figures[0], (enum tool)figures[1]);
    case REMARK_PROBE_INCOMPLETE:
        return *detail ? arena_format(arena, "the probe failed: %s", detail)
                       : "the probe's output is cut short, or lines of it are missing, wrapped or changed";
    case REMARK_LOG_OTHER_LEAKS:
        return arena_format(arena, "the log also lists %s of a kind that culeak can't read, such as OptiX's",
                            units_of(arena, figures[0], "leak"));
    case REMARK_LOG_LOST_UNLISTED:
        return arena_format(arena,
                            "the summary counts %s lost that the log has no stacks for: it was cut, or %s",
                            units_bytes(arena, (double)figures[0]),
                            process && process->tool == TOOL_VALGRIND ? "made without --leak-check=full"
                                                                      : "the tool's output was limited");
    case REMARK_LOG_KEPT_UNLISTED:
        return arena_format(arena,
                            "another %s is still reachable or possibly lost, with no stacks in the log",
                            units_bytes(arena, (double)figures[0]));
    case REMARK_LOG_REPEATED_CHECKS:
        return arena_format(
            arena,
            "the leak check was repeated %s; each stack has its figures from the last check that lists it",
            units_of(arena, figures[0], "time"));
    case REMARK_LOG_OTHER_ERRORS:
        return arena_format(arena,
                            "the log also has %s, such as an invalid access, which culeak does not judge",
                            units_of(arena, figures[0], "other error"));
    case REMARK_LOG_TOO_MANY_PROCESSES:
        return arena_format(arena, "%s has over %" PRId64 " processes: later ones were read as one", detail,
                            figures[0]);
    case REMARK_SUPPRESSED:
        return arena_format(arena, "suppressed %s; %" PRId64 " of %s unused%s", removed(arena, figures),
                            figures[2], units_of(arena, figures[3], "rule"),
                            figures[2] ? " (see --unused-suppressions)" : "");
    case REMARK_SUPPRESSION_SPARED:
        return arena_format(arena, "kept %s that an imported rule matches, for the GPU resources held there",
                            units_of(arena, figures[0], "finding"));
    case REMARK_BASELINE:
        return arena_format(
            arena, "only what is new is shown: the baseline %s suppressed %s%s", detail,
            removed(arena, figures),
            figures[2] ? arena_format(arena, "; %s larger now", units_count(arena, figures[2])) : "");
    default:
        return arena_format(arena, "%s%s", plain[remark->code].has_subject ? detail : "",
                            plain[remark->code].text);
    }
}

const char *remark_sentence(struct arena *arena, const struct remark *remark,
                            const struct process_summary *process) {
    const char *text = sentence_of(arena, remark, process);
    return remark->is_of_earlier_capture ? arena_format(arena, "in the earlier capture, %s", text) : text;
}

text_array remark_sentences(struct arena *arena, remark_array remarks,
                            const struct process_summary *process) {
    text_array texts = {0};
    ARRAY_EACH(remark, remarks) *ARRAY_ADD(arena, texts) = remark_sentence(arena, remark, process);
    return texts;
}

static const char *whose(struct arena *arena, const struct report *report,
                         const struct process_summary *process) {
    const char *name = path_file_name(process->program);
    if (process->rank >= 0)
        return arena_format(arena, "%s (rank %d, pid %d): ", name, process->rank, process->pid);
    return report->processes.count > 1 && process->pid
               ? arena_format(arena, "%s (pid %d): ", name, process->pid)
               : "";
}

text_array report_remarks(struct arena *arena, const struct report *report, enum remark_type type,
                          bool with_helpers) {
    text_array texts = {0};
    if (type != REMARKS_LIMITS)
        texts = remark_sentences(arena, type == REMARKS_GAPS ? report->gaps : report->notes, NULL);
    /* Once is enough, since every process of a run has it. */
    if (type == REMARKS_LIMITS && report->is_sampled)
        *ARRAY_ADD(arena, texts) = agent_gap_sentence(GAP_SAMPLED);
    ARRAY_EACH(process, report->processes) {
        remark_array remarks = type == REMARKS_GAPS     ? process->gaps
                               : type == REMARKS_LIMITS ? process->limits
                                                        : process->notes;
        bool is_quiet = type == REMARKS_NOTES && process->is_aside && !with_helpers;
        ARRAY_EACH(remark, remarks) {
            if (remark->code == REMARK_AGENT_GAP && remark->figures[0] == GAP_SAMPLED) continue;
            if (!is_quiet || remark->code == REMARK_KEEPS_GPU_OPEN || remark->code == REMARK_NEAR_LIMIT)
                *ARRAY_ADD(arena, texts) = arena_format(arena, "%s%s", whose(arena, report, process),
                                                        remark_sentence(arena, remark, process));
        }
    }
    return texts;
}

const char *nvml_problem_of(const struct process_summary *process) {
    static const char *const problems[NVML_STATE_COUNT] = {
        [NVML_NOT_ASKED] = "the run was too short to ask NVML",
        [NVML_MISSING] = "NVML (libnvidia-ml.so.1) is not installed",
        [NVML_FAILED] = "NVML would not start",
        [NVML_ANSWERED] = "NVML did not list the process"};
    if (process->gpu_memory.measured_bytes >= 0 || process->tool != TOOL_CULEAK) return NULL;
    return process->uses_cuda ? problems[process->nvml_state] : "the process did not use CUDA";
}
