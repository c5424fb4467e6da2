#include "import/log.h"

#include "base/keys.h"
#include "import/scan.h"

/* Past the first budget a new record keeps only its innermost frames, and past the second, none. */
enum {
    WHOLE_STACKS_BYTES = 16 << 20,
    SHORT_STACKS_BYTES = 24 << 20,
    SHORT_STACK_FRAMES = 4,
    NAME_BYTES = 1000
};

void log_add_amount(struct amount *sum, struct amount amount) {
    const int64_t limit = INT64_C(1) << 47;
    sum->count = sum->count + amount.count < limit ? sum->count + amount.count : limit;
    sum->bytes = sum->bytes + amount.bytes < limit ? sum->bytes + amount.bytes : limit;
}

struct log_process *log_process(struct log *log, enum tool tool, int pid) {
    uint64_t key = (uint64_t)(unsigned)pid * TOOL_COUNT + tool, link = map_get(&log->process_by_key, key);
    if (link) return *ROW(log->processes, link);
    if (pid && log->processes.count >= LOG_MAX_PROCESSES) {
        log->has_merged_processes = true;
        key = tool, pid = 0;
        if ((link = map_get(&log->process_by_key, key))) return *ROW(log->processes, link);
    }
    struct log_process *process = ARENA_NEW(&log->arena, struct log_process, 1);
    *process = (struct log_process){.tool = tool, .pid = pid > 0 ? pid : 0};
    *ARRAY_ADD(&log->arena, log->processes) = process;
    *map_at(&log->arena, &log->process_by_key, key) = log->processes.count;
    return process;
}

struct log_process *log_begin_tagged(struct log *log, enum tool tool, int pid, int tag) {
    log->latest[tool] = log_process(log, tool, pid ? pid : -tag);
    *map_at(&log->arena, &log->process_by_tag, (uint64_t)tag * TOOL_COUNT + tool) =
        (uintptr_t)log->latest[tool];
    return log->latest[tool];
}

struct log_process *log_tagged(struct log *log, enum tool tool, int tag) {
    uintptr_t process = map_get(&log->process_by_tag, (uint64_t)tag * TOOL_COUNT + tool);
    return process             ? (struct log_process *)process
           : log->latest[tool] ? log->latest[tool]
                               : log_process(log, tool, 0);
}

static const char *copy_name(struct arena *arena, const char *name) {
    return name && *name ? arena_copy_part(arena, name, strnlen(name, NAME_BYTES)) : NULL;
}

static uint64_t hash_of(const struct record *record) {
    uint64_t hash = hash_number(hash_text(record->type, record->call), (uint64_t)record->error);
    for (const struct log_frame *frame = record->frames; frame < record->frames + record->frame_count;
         frame++)
        hash = hash_number(hash_text(hash_text(hash_text(hash, frame->function), frame->file), frame->module),
                           (uint64_t)frame->line << 32 ^ (uint64_t)frame->offset);
    return hash;
}

static bool names_are_same(const char *a, const char *b) { return a == b || text_is(a, b); }

static bool is_draft(uint64_t link, const void *data) {
    const struct log_process *process = data;
    const struct record *a = ROW(process->records, link), *b = &process->draft;
    if (a->type != b->type || a->error != b->error || a->is_on_device_heap != b->is_on_device_heap ||
        a->frame_count != b->frame_count || !names_are_same(a->call, b->call))
        return false;
    for (const struct log_frame *x = a->frames, *y = b->frames; x < a->frames + a->frame_count; x++, y++)
        if (x->line != y->line || x->offset != y->offset || !names_are_same(x->function, y->function) ||
            !names_are_same(x->file, y->file) || !names_are_same(x->module, y->module))
            return false;
    return true;
}

static uint64_t key_of_draft(const struct log_process *process) {
    return map_place_of(&process->record_by_key, hash_of(&process->draft), is_draft, process);
}

static const char *keep_name(struct log *log, const char *name) {
    log->kept_bytes += name ? strlen(name) + 16 : 0;
    return arena_copy(&log->arena, name);
}

static void keep(struct log *log, struct log_process *process, const struct record *draft) {
    struct record *record = ARRAY_ADD(&log->arena, process->records);
    *record = (struct record){.type = draft->type,
                              .call = keep_name(log, draft->call),
                              .error_name = keep_name(log, draft->error_name),
                              .error = draft->error,
                              .is_on_device_heap = draft->is_on_device_heap,
                              .frames = ARENA_NEW(&log->arena, struct log_frame, draft->frame_count),
                              .frame_count = draft->frame_count};
    for (size_t i = 0; i < draft->frame_count; i++) {
        const struct log_frame *frame = &draft->frames[i];
        record->frames[i] = (struct log_frame){keep_name(log, frame->function), keep_name(log, frame->file),
                                               keep_name(log, frame->module), frame->line, frame->offset};
    }
    /* What analysis will make of it counts too. */
    log->kept_bytes += sizeof(struct finding) + draft->frame_count * sizeof(struct place);
    uint64_t key = key_of_draft(process);
    *map_at(&log->arena, &process->record_by_key, key) = process->records.count;
}

static void add_bytes(int64_t *sum, int64_t bytes) {
    struct amount amount = {0, *sum};
    log_add_amount(&amount, (struct amount){0, bytes});
    *sum = amount.bytes;
}

static void take_amount(struct amount *sum, struct amount amount) {
    *sum = (struct amount){sum->count - amount.count, sum->bytes - amount.bytes};
}

static void undo_check(struct record *record) {
    take_amount(&record->amount, record->checked);
    record->indirect_bytes -= record->checked_indirect_bytes;
}

static void add_draft(const struct log_process *process, struct record *record) {
    if (record->check != process->check) {
        if (record->check >= process->first_check) undo_check(record);
        record->check = process->check;
        record->is_outdated = false;
        record->checked = (struct amount){0};
        record->checked_indirect_bytes = 0;
    }
    log_add_amount(&record->amount, process->draft.amount);
    log_add_amount(&record->checked, process->draft.amount);
    add_bytes(&record->indirect_bytes, process->draft.indirect_bytes);
    add_bytes(&record->checked_indirect_bytes, process->draft.indirect_bytes);
}

void log_end_record(struct log *log, struct log_process *process) {
    if (!process->is_reading) return;
    struct record *draft = &process->draft;
    uint64_t link = map_get(&process->record_by_key, key_of_draft(process));
    if (!link && log->kept_bytes > WHOLE_STACKS_BYTES) {
        log->is_abridged = true;
        if (draft->frame_count > SHORT_STACK_FRAMES) draft->frame_count = SHORT_STACK_FRAMES;
        link = map_get(&process->record_by_key, key_of_draft(process));
    }
    if (!link && log->kept_bytes > SHORT_STACKS_BYTES) {
        draft->frame_count = 0, draft->call = draft->error_name = NULL, draft->error = 0;
        link = map_get(&process->record_by_key, key_of_draft(process));
    }
    if (!link) keep(log, process, draft), link = process->records.count;
    struct record *record = ROW(process->records, link);
    add_draft(process, record);
    process->is_reading = false;
    arena_deinit(&process->draft_arena);
}

static void next_check(struct log_process *process) {
    process->check++;
    process->loss_number = process->loss_count = process->summed_reaches = 0;
}

void log_begin_check(struct log *log, struct log_process *process) {
    log_end_record(log, process);
    if (!process->pid) return log_end_run(log, process); /* It may as well be another process. */
    process->repeated_checks++;
    next_check(process);
}

void log_add_summary(struct log *log, struct log_process *process, enum reach reach, struct amount amount) {
    log_end_record(log, process);
    if (process->summed_reaches >> reach & 1) log_begin_check(log, process);
    process->summed_reaches |= 1u << reach;
    process->has_summary = true;
    /* In an excerpt, a smaller summary may be another run's, and must not clear this one. */
    if (!process->run_has_banner && amount.bytes < process->check_summary[reach].bytes) return;
    take_amount(&process->summary[reach], process->check_summary[reach]);
    process->check_summary[reach] = (struct amount){0};
    log_add_amount(&process->summary[reach], amount);
    log_add_amount(&process->check_summary[reach], amount);
}

/* What the last check no longer lists is gone only if its summary agrees: it may be cut, or list less. */
static void drop_outdated(struct log_process *process) {
    struct amount listed[REACH_COUNT] = {0};
    ARRAY_EACH(record, process->records)
        if (record->type < RECORD_GPU && record->check == process->check)
            log_add_amount(&listed[record->type], record->checked);
    ARRAY_EACH(record, process->records) {
        if (record->type >= RECORD_GPU || record->check < process->first_check ||
            record->check == process->check || !(process->summed_reaches >> record->type & 1) ||
            listed[record->type].bytes < process->check_summary[record->type].bytes)
            continue;
        undo_check(record);
        record->is_outdated = !record->amount.count && !record->amount.bytes;
    }
}

void log_end_run(struct log *log, struct log_process *process) {
    log_end_record(log, process);
    /* In an excerpt, the checks may be those of different runs. */
    if (process->check > process->first_check && process->run_has_banner) drop_outdated(process);
    next_check(process);
    process->first_check = process->check;
    process->run_has_banner = false;
    memset(process->check_summary, 0, sizeof process->check_summary);
}

void log_begin_record(struct log *log, struct log_process *process, struct record record) {
    log_end_record(log, process);
    record.call = copy_name(&process->draft_arena, record.call);
    record.error_name = copy_name(&process->draft_arena, record.error_name);
    record.frames = ARENA_NEW(&process->draft_arena, struct log_frame, LOG_MAX_FRAMES);
    process->draft = record;
    process->is_reading = true;
    process->is_past_main = false;
}

void log_add_frame(struct log *log, struct log_process *process, struct log_frame frame) {
    if (!process->is_reading) return;
    struct record *draft = &process->draft;
    /* Tools differ in how much they show beyond main, and a cut may join another record's frames on there. */
    process->is_past_main =
        draft->frame_count && text_is(draft->frames[draft->frame_count - 1].function, "main");
    if (process->is_past_main || draft->frame_count == LOG_MAX_FRAMES) return log_end_record(log, process);
    struct arena *arena = &process->draft_arena;
    draft->frames[draft->frame_count++] = (struct log_frame){
        scan_plain_function(arena, copy_name(arena, frame.function)), copy_name(arena, frame.file),
        copy_name(arena, frame.module), frame.line, frame.offset};
}

void log_deinit(struct log *log) {
    ARRAY_EACH(process, log->processes) arena_deinit(&(*process)->draft_arena);
    arena_deinit(&log->arena);
}
