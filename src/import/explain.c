/* What a log says about each process as a whole, and what it leaves unsaid. */
#include "import/explain.h"

#include <stdlib.h>

#include "base/units.h"

static const struct {
    const char *name, *blind_spot;
} tools[TOOL_COUNT] = {
    [TOOL_VALGRIND] = {"Valgrind", "sees neither GPU memory nor CUDA handles"},
    [TOOL_LSAN] = {"LeakSanitizer", "sees neither GPU memory nor CUDA handles"},
    [TOOL_SANITIZER] = {"compute-sanitizer",
                        "sees neither host memory nor streams, events and other handles"},
    [TOOL_WINDOWS] = {"A Windows heap tool",
                      "lists host blocks that are open, lost or not; culeak itself runs on Linux"},
};

static const char *shell_word(struct arena *arena, const char *word) {
    static const char safe[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+=./:,@%";
    if (!word[strspn(word, safe)]) return word;
    char *quoted = arena_allocate(arena, strlen(word) * 4 + 3), *end = stpcpy(quoted, "'");
    for (; *word; word++) end = *word == '\'' ? stpcpy(end, "'\\''") : mempcpy(end, word, 1);
    *end = '\'';
    return quoted;
}

/* Valgrind puts a backslash before a space or a backslash in an argument. */
static text_array split_command(struct arena *arena, const char *command) {
    text_array words = {0};
    char *end = arena_allocate(arena, strlen(command) + 1);
    for (command += strspn(command, " "); *command; command += strspn(command, " "), end++)
        for (*ARRAY_ADD(arena, words) = end; *command && *command != ' '; *end++ = *command++)
            command += command[0] == '\\' && command[1];
    return words;
}

static const char *guess_program(const struct log_process *process) {
    ARRAY_EACH(record, process->records) {
        const struct log_frame *last = record->frame_count ? &record->frames[record->frame_count - 1] : NULL;
        if (last && text_is(last->function, "main") && last->module) return last->module;
    }
    return NULL;
}

static void add_gap(struct report *report, struct process_summary *summary, const char *text) {
    *ARRAY_ADD(&report->arena, summary->gaps) = text;
}

static void check_ending(struct report *report, const struct log_process *process,
                         struct process_summary *summary) {
    struct arena *arena = &report->arena;
    bool says_nothing_leaked =
        process->has_summary && !process->summary[REACH_LOST].bytes && !process->records.count;
    const char *what = process->signal > 0
                           ? arena_format(arena, "the program was killed by signal %d", process->signal)
                       : process->signal                                ? "the program did not end normally"
                       : process->hit_fatal_error                       ? "the run stopped at an error"
                       : process->returned_error && says_nothing_leaked ? "the program ended with an error"
                                                                        : NULL;
    if (what && says_nothing_leaked)
        add_gap(
            report, summary,
            arena_format(
                arena,
                "%s, so \"0 bytes leaked\" proves nothing: it may never have reached its leak, or the check",
                what));
    else if (what)
        add_gap(report, summary,
                arena_format(arena, "%s, so the leak check was cut short or never made", what));
    else if (process->tool == TOOL_SANITIZER && process->has_end && !process->has_summary &&
             !process->records.count)
        add_gap(report, summary, "leaks were not checked: compute-sanitizer needs --leak-check full");
    else if (!process->has_summary && !process->records.count)
        add_gap(
            report, summary,
            "the log has no leak records and no leak summary: it is cut short, or leaks were not checked");
    else if (!process->has_summary && process->tool != TOOL_WINDOWS)
        *ARRAY_ADD(arena, summary->notes) = "the log has no leak summary, so it may be only a part";
}

/* The tool's own totals are used where it gives them, since it need not list every record. */
static void add_totals(struct report *report, const struct log_process *process,
                       struct process_summary *summary) {
    struct arena *arena = &report->arena;
    struct amount listed[REACH_COUNT] = {0};
    bool has_bare_stack = false;
    ARRAY_EACH(record, process->records) {
        if (record->type <= RECORD_GPU)
            log_add_amount(&listed[record->type == RECORD_GPU ? REACH_LOST : (int)record->type],
                           record->amount);
        has_bare_stack |= record->type == RECORD_OPEN;
    }
    bool is_valgrind = process->tool == TOOL_VALGRIND;
    for (int reach = 0; reach < REACH_COUNT; reach++)
        log_add_amount(&report->totals[process->tool == TOOL_SANITIZER ? KIND_DEVICE : KIND_HOST][reach],
                       is_valgrind && process->summary[reach].bytes > listed[reach].bytes
                           ? process->summary[reach]
                           : listed[reach]);
    int64_t missing_bytes = process->summary[REACH_LOST].bytes - listed[REACH_LOST].bytes -
                            (is_valgrind ? 0 : listed[REACH_INDIRECT].bytes);
    if (missing_bytes > 0)
        add_gap(report, summary,
                arena_format(
                    arena, "the summary counts %s lost that the log has no stacks for: it was cut, or %s",
                    units_bytes(arena, (double)missing_bytes),
                    is_valgrind ? "made without --leak-check=full" : "the tool's output was limited"));
    if (has_bare_stack)
        add_gap(report, summary,
                "a stack alone says whose a block is, but not its size or whether it is lost");
    int64_t unlisted_bytes = process->summary[REACH_POSSIBLE].bytes - listed[REACH_POSSIBLE].bytes +
                             process->summary[REACH_REACHABLE].bytes - listed[REACH_REACHABLE].bytes;
    if (unlisted_bytes > 0)
        *ARRAY_ADD(arena, summary->notes) =
            arena_format(arena, "another %s is still reachable or possibly lost, with no stacks in the log",
                         units_bytes(arena, (double)unlisted_bytes));
}

static const char *add_process(struct report *report, const struct log_process *process) {
    struct arena *arena = &report->arena;
    struct process_summary *summary = ARRAY_ADD(arena, report->processes);
    const struct memory_figures unknown = {-1, 0, -1, .other_bytes = -1};
    *summary = (struct process_summary){.pid = process->pid,
                                        .rank = -1,
                                        .host_memory = unknown,
                                        .gpu_memory = unknown,
                                        .ending = process->signal ? END_SIGNAL : END_EXIT,
                                        .status = process->signal > 0 ? process->signal : -1,
                                        .is_root = true};
    if (process->command) summary->command = split_command(arena, process->command);
    summary->program =
        summary->command.count ? summary->command.items[0] : arena_copy(arena, guess_program(process));
    const char *run = summary->program ? "culeak" : "culeak PROGRAM";
    if (!summary->command.count && summary->program)
        run = arena_format(arena, "culeak %s%s", strchr(summary->program, '/') ? "" : "./",
                           shell_word(arena, summary->program));
    for (size_t i = 0; i < summary->command.count && i < 32; i++)
        run = arena_format(arena, "%s %s", run, shell_word(arena, summary->command.items[i]));
    if (!summary->program) summary->program = "the program";
    check_ending(report, process, summary);
    add_totals(report, process, summary);
    if (process->repeated_checks)
        *ARRAY_ADD(arena, summary->notes) = arena_format(
            arena,
            "the leak check was repeated %s; each stack has its figures from the last check that lists it",
            units_of(arena, process->repeated_checks, "time"));
    if (process->other_errors)
        *ARRAY_ADD(arena, summary->notes) =
            arena_format(arena, "the log also has %s, such as an invalid access, which culeak does not judge",
                         units_of(arena, process->other_errors, "other error"));
    explain_add_records(report, process, summary, run);
    return run;
}

void explain_add_log(struct report *report, const struct log *log, const char *name) {
    struct arena *arena = &report->arena;
    bool is_noted[TOOL_COUNT] = {0};
    ARRAY_EACH(process, log->processes) {
        const char *run = add_process(report, *process);
        enum tool tool = (*process)->tool;
        if (!is_noted[tool])
            *ARRAY_ADD(arena, report->notes) =
                arena_format(arena, "%s %s, and no log shows growth. To settle it all: %s", tools[tool].name,
                             tools[tool].blind_spot, run);
        is_noted[tool] = true;
    }
    if (log->is_abridged)
        *ARRAY_ADD(arena, report->gaps) = arena_format(
            arena, "%s has too many different stacks: later ones were shortened or summed", name);
    if (log->has_merged_processes)
        *ARRAY_ADD(arena, report->gaps) = arena_format(
            arena, "%s has over %d processes: later ones were read as one", name, LOG_MAX_PROCESSES);
}
