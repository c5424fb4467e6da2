/* What a log says about each process as a whole, and what it leaves unsaid. */
#include "import/import.h"

#include "capture/arguments.h"
#include "import/probe_log.h"

/* Valgrind puts a backslash before a space or a backslash in an argument. */
static void split_command(struct arena *arena, struct process *process, const char *command) {
    char *end = arena_allocate(arena, strlen(command) + 1);
    for (command += strspn(command, " "); *command; command += strspn(command, " "), end++)
        for (ARRAY_ADD(arena, process->arguments)->text = end; *command && *command != ' ';
             *end++ = *command++)
            command += command[0] == '\\' && command[1];
}

static const char *guess_program(const struct log_process *logged) {
    ARRAY_EACH(record, logged->records) {
        const struct log_frame *last = record->frame_count ? &record->frames[record->frame_count - 1] : NULL;
        if (last && text_is(last->function, "main") && last->module) return last->module;
    }
    return UNKNOWN_PROGRAM;
}

static bool has_gpu_record(const struct log_process *logged) {
    ARRAY_EACH(record, logged->records)
        if (record->type == RECORD_GPU) return true;
    return false;
}

static void check_ending(struct arena *arena, struct process *process, const struct log_process *logged) {
    enum { SANITIZER_PRINT_LIMIT = 100 }; /* Its default. */
    bool lists_blocks = logged->tool == TOOL_SANITIZER ? has_gpu_record(logged) : logged->records.count;
    bool has_nothing = !logged->has_summary && !lists_blocks;
    bool says_nothing_leaked = logged->has_summary && !logged->summary[REACH_LOST].bytes && !lists_blocks;
    struct gap_row gap = {.code = REMARK_LOG_ENDED_BADLY, .second_figure = says_nothing_leaked};
    if (logged->signal)
        gap.figure = LOG_ENDED_BY_SIGNAL;
    else if (logged->hit_fatal_error)
        gap.figure = LOG_ENDED_BY_FATAL_ERROR;
    else if (logged->returned_error && says_nothing_leaked)
        gap.figure = LOG_ENDED_WITH_ERROR;
    else if (logged->is_sanitizer_xml && !lists_blocks)
        gap.code = REMARK_LOG_XML_SILENT;
    else if (logged->xml_records == SANITIZER_PRINT_LIMIT)
        gap.code = REMARK_LOG_PRINT_LIMIT;
    else if (logged->tool == TOOL_SANITIZER && has_nothing && logged->has_end)
        gap.code = REMARK_LOG_NOT_CHECKED;
    else if (logged->tool == TOOL_SANITIZER && says_nothing_leaked && !logged->lists_leaks_at_exit)
        gap.code = REMARK_LOG_NEEDS_RESET;
    else if (has_nothing)
        gap.code = REMARK_LOG_EMPTY;
    else
        gap.code = REMARK_AS_WRITTEN;
    if (gap.code != REMARK_AS_WRITTEN)
        process_add_gap(arena, process, gap);
    else if (!logged->has_summary && logged->tool != TOOL_WINDOWS)
        process_add_note(arena, process, (struct note_row){.code = REMARK_LOG_NO_SUMMARY});
}

/* Valgrind need not list every record that its totals count. */
static void add_unlisted(struct arena *arena, struct process *process, const struct log_process *logged) {
    struct amount counted[REACH_COUNT] = {0};
    ARRAY_EACH(result, process->results)
        if (ROW(process->sites, result->site)->kind == KIND_HOST)
            log_add_amount(&counted[result->reach], (struct amount){result->count, result->bytes});
    *ARRAY_ADD(arena, process->sites) = (struct site){.call = "", .device = -1, .flags = SITE_UNLISTED};
    for (int reach = 0; reach < REACH_COUNT; reach++) {
        struct amount rest = {logged->summary[reach].count - counted[reach].count,
                              logged->summary[reach].bytes - counted[reach].bytes};
        if (rest.count >= 0 && rest.bytes >= 0)
            *ARRAY_ADD(arena, process->results) = (struct result){.site = (int64_t)process->sites.count,
                                                                  .reach = reach,
                                                                  .count = rest.count,
                                                                  .bytes = rest.bytes};
    }
}

static void check_totals(struct arena *arena, struct process *process, const struct log_process *logged) {
    struct amount listed[REACH_COUNT] = {0};
    bool has_bare_stack = false;
    ARRAY_EACH(record, logged->records) {
        if (record->type <= RECORD_GPU)
            log_add_amount(&listed[record->type == RECORD_GPU ? REACH_LOST : (int)record->type],
                           record->amount);
        has_bare_stack |= record->type == RECORD_OPEN;
    }
    int64_t lost_bytes = logged->summary[REACH_LOST].bytes - listed[REACH_LOST].bytes -
                         (logged->tool == TOOL_VALGRIND ? 0 : listed[REACH_INDIRECT].bytes);
    int64_t kept_bytes = logged->summary[REACH_POSSIBLE].bytes - listed[REACH_POSSIBLE].bytes +
                         logged->summary[REACH_REACHABLE].bytes - listed[REACH_REACHABLE].bytes;
    if (lost_bytes > 0)
        process_add_gap(arena, process,
                        (struct gap_row){.code = REMARK_LOG_LOST_UNLISTED, .figure = lost_bytes});
    if (has_bare_stack) process_add_gap(arena, process, (struct gap_row){.code = REMARK_LOG_BARE_STACK});
    if (logged->other_leaks)
        process_add_gap(arena, process,
                        (struct gap_row){.code = REMARK_LOG_OTHER_LEAKS, .figure = logged->other_leaks});
    if (kept_bytes > 0)
        process_add_note(arena, process,
                         (struct note_row){.code = REMARK_LOG_KEPT_UNLISTED, .figure = kept_bytes});
}

static struct process *add_process(struct capture *capture, const struct log_process *logged) {
    struct arena *arena = &capture->arena;
    struct process *process = ARRAY_ADD(arena, capture->processes);
    *process = (struct process){.pid = logged->pid,
                                .rank = -1,
                                .is_root = true,
                                .ending = logged->signal ? END_SIGNAL : END_EXIT,
                                .status = logged->signal > 0 ? logged->signal : -1,
                                .is_scanned = true,
                                .is_named = true,
                                .tool = logged->tool};
    if (logged->command) split_command(arena, process, logged->command);
    arguments_hide_secrets(arena, process);
    process->program =
        process->arguments.count ? process->arguments.items->text : arena_copy(arena, guess_program(logged));
    check_ending(arena, process, logged);
    check_totals(arena, process, logged);
    if (logged->repeated_checks)
        process_add_note(
            arena, process,
            (struct note_row){.code = REMARK_LOG_REPEATED_CHECKS, .figure = logged->repeated_checks});
    if (logged->other_errors)
        process_add_note(arena, process,
                         (struct note_row){.code = REMARK_LOG_OTHER_ERRORS, .figure = logged->other_errors});
    import_records(arena, process, logged);
    if (logged->tool == TOOL_VALGRIND) add_unlisted(arena, process, logged);
    return process;
}

static void add_log(struct capture *capture, const struct log *log, const char *path) {
    struct arena *arena = &capture->arena;
    bool is_noted[TOOL_COUNT] = {0};
    ARRAY_EACH(logged, log->processes) {
        struct process *process = add_process(capture, *logged);
        if (!is_noted[process->tool])
            process_add_note(arena, process, (struct note_row){.code = REMARK_LOG_BLIND_SPOT});
        is_noted[process->tool] = true;
    }
    ARRAY_EACH(run, log->probe_runs) probe_add_process(capture, *run);
    if (log->probe_runs.count)
        process_add_note(arena, ROW(capture->processes, capture->processes.count),
                         (struct note_row){.code = REMARK_LOG_BLIND_SPOT});
    struct process *first = capture->processes.items;
    if (first && log->is_abridged)
        process_add_gap(arena, first, (struct gap_row){.code = REMARK_LOG_TOO_MANY_STACKS, .text = path});
    if (first && log->has_merged_processes)
        process_add_gap(arena, first,
                        (struct gap_row){.code = REMARK_LOG_TOO_MANY_PROCESSES,
                                         .text = path,
                                         .figure = LOG_MAX_PROCESSES});
}

bool import_log(struct capture *capture, const char *path) {
    struct log log = {0};
    bool is_read = log_read(&log, path);
    if (is_read) add_log(capture, &log, path);
    log_deinit(&log);
    return is_read;
}
