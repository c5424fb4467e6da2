/* Gives each record the site and the result that a run would have, and supplies what a run would have seen
 * and the log leaves out: the handle that NVIDIA's blocks were made for, and the block that held an indirect
 * one. */
#include "base/keys.h"
#include "catalog/logged_names.h"
#include "catalog/makers.h"
#include "catalog/releases.h"
#include "catalog/runtimes.h"
#include "import/import.h"

struct imported {
    const struct record *record;
    size_t first;  /* The innermost frame that a run would show. */
    size_t caller; /* The first that is neither NVIDIA's nor libc's, or the count. */
    size_t entry;  /* NVIDIA's outermost frame before that, plus 1; or 0. */
    int64_t site, handle, leader;
};

struct importer {
    struct arena *arena, *scratch;
    struct process *process;
    ARRAY(struct imported) records;
    struct map modules, frames, places, chains;
};

static const char *module_of(const struct importer *importer, const struct log_frame *frame) {
    if (frame->module) return frame->module;
    const char *runtime = logged_runtime_module(frame->function, frame->file);
    return runtime ? runtime : frame->file || frame->function ? importer->process->program : UNKNOWN_MODULE;
}

/* A stripped static runtime has no names, but it lies between the driver and a call such as cudaMalloc. */
static const char *function_at(const struct record *record, size_t index) {
    const struct log_frame *frame = &record->frames[index], *outer = frame;
    while (outer + 1 < record->frames + record->frame_count && !outer->function &&
           text_is(outer[1].module, frame->module))
        outer++;
    return outer != frame && outer->function && is_cudart_symbol(outer->function) ? "libcudart_static_"
                                                                                  : frame->function;
}

static enum maker maker_at(const struct importer *importer, const struct record *record, size_t index) {
    const char *function = function_at(record, index);
    enum maker maker = logged_maker(module_of(importer, &record->frames[index]));
    bool is_static_cudart =
        function && is_cudart_symbol(function) && (!record->frames[index].file || !is_cudart_entry(function));
    return maker == MAKER_OTHER && is_static_cudart ? MAKER_CUDART : maker;
}

static uint64_t number_of(struct map *numbers, uint64_t *known) {
    return *known ? *known : (*known = numbers->count);
}

/* Equal places get equal numbers, from 1. With a line, the address does not count. */
static uint64_t place_number(struct importer *importer, const struct log_frame *frame) {
    SCRATCH_ARENA(arena);
    struct key key = {0};
    key_add_text(&arena, &key, frame->function);
    key_add_text(&arena, &key, frame->file ? frame->file : frame->module);
    key_add_number(&arena, &key, (uint64_t)(frame->line ? frame->line : frame->offset));
    return number_of(&importer->places, map_at_key(importer->scratch, &importer->places, key));
}

/* The same for a sequence of places: that of `chain`, or none for 0, and then this one. */
static uint64_t chain_number(struct importer *importer, uint64_t chain, const struct log_frame *frame) {
    uint64_t key = chain << 32 | place_number(importer, frame);
    return number_of(&importer->chains, map_at(importer->scratch, &importer->chains, key));
}

static int64_t add_module(struct importer *importer, const char *path) {
    uint64_t *link = map_at_text(importer->scratch, &importer->modules, path);
    if (*link) return (int64_t)*link;
    *ARRAY_ADD(importer->arena, importer->process->modules) =
        (struct module){.path = arena_copy(importer->arena, path),
                        .maker = logged_maker(path),
                        .is_installed = logged_is_installed(path)};
    return (int64_t)(*link = importer->process->modules.count);
}

static int64_t add_frame(struct importer *importer, struct log_frame frame) {
    struct process *process = importer->process;
    struct arena *arena = importer->arena;
    int64_t module = add_module(importer, module_of(importer, &frame));
    if (frame.module && logged_framework(NULL, frame.function))
        ROW(process->modules, module)->is_installed = true;
    uint64_t parts[] = {(uint64_t)module, place_number(importer, &frame), (uint64_t)frame.offset};
    uint64_t *link = map_at_key(importer->scratch, &importer->frames,
                                (struct key){.bytes = (char *)parts, .size_bytes = sizeof parts});
    if (*link) return (int64_t)*link;
    *ARRAY_ADD(arena, process->lines) =
        (struct line){arena_copy(arena, frame.function), arena_copy(arena, frame.file), .number = frame.line};
    *ARRAY_ADD(arena, process->frames) = (struct frame){.module = module,
                                                        .offset = frame.offset,
                                                        .first_line = (int64_t)process->lines.count,
                                                        .line_count = 1};
    return (int64_t)(*link = process->frames.count);
}

/* Whether the stack ends among libraries, short of both the program's code and the start of its thread. Tools
 * stop at a set depth, and a fast unwinder stops at the first library that was built without frame pointers.
 */
static bool is_cut(const struct importer *importer, const struct record *record, size_t first) {
    bool has_left_libc = false;
    for (size_t i = first; i < record->frame_count; i++) {
        const struct log_frame *frame = &record->frames[i];
        const char *module = module_of(importer, frame);
        enum maker maker = maker_at(importer, record, i);
        bool is_last = i + 1 == record->frame_count;
        /* Further out, a frame in no module is the rubbish that stopped the unwinder. */
        bool is_programs = text_is(module, UNKNOWN_MODULE)
                               ? i == first
                               : maker == MAKER_OTHER && !logged_is_installed(module) &&
                                     !logged_framework(NULL, frame->function);
        /* A stripped libc or interpreter has no names for the functions that begin a thread. */
        bool is_unnamed_start =
            is_last && has_left_libc && !frame->function &&
            (maker == MAKER_INTERPRETER || text_is_one_of(path_file_name(module), "libc.* libc-*"));
        if (is_programs || is_unnamed_start || maker == MAKER_LOADER ||
            text_is_one_of(frame->function, logged_outermost_calls) ||
            text_is_one_of(frame->function, interpreter_evaluators))
            return false;
        has_left_libc |= maker != MAKER_RUNTIME && maker != MAKER_INTERPRETER;
    }
    return true;
}

/* What is still pointed to is nobody's leak, whoever asked for it. */
static bool needs_its_caller(const struct record *record) {
    return record->type <= RECORD_INDIRECT || record->type == RECORD_OPEN ||
           (record->type == RECORD_GPU && !record->is_on_device_heap);
}

static int64_t add_site(struct importer *importer, struct site site, const struct record *record,
                        size_t first) {
    struct process *process = importer->process;
    for (size_t i = record->frame_count; i-- > first;) {
        struct log_frame frame = record->frames[i];
        frame.function = function_at(record, i);
        int64_t link = add_frame(importer, frame);
        *ARRAY_ADD(importer->arena, process->nodes) = (struct node){site.stack, link};
        site.stack = (int64_t)process->nodes.count;
    }
    site.device = -1;
    if (needs_its_caller(record) && is_cut(importer, record, first)) site.flags |= SITE_CUT_STACK;
    site.call = arena_copy(importer->arena, site.call);
    *ARRAY_ADD(importer->arena, process->sites) = site;
    return (int64_t)process->sites.count;
}

static struct site read_gpu_call(struct imported *imported) {
    const struct record *record = imported->record;
    while (imported->first < record->frame_count &&
           logged_is_beneath_cuda_call(record->frames[imported->first].module))
        imported->first++;
    if (record->type == RECORD_FAILED_CALL)
        return (struct site){.kind = KIND_DEVICE, .call = record->call ? record->call : ""};
    if (record->is_on_device_heap)
        return (struct site){.kind = KIND_DEVICE, .call = "malloc", .release = "free"};
    const struct creating_call *call = NULL;
    for (size_t i = 0; i < record->frame_count && !(call && kind_is_memory(call->kind)); i++)
        call = creating_call_named(record->frames[i].function);
    if (!call || !kind_is_memory(call->kind)) call = creating_call_named(record->call);
    if (!call) call = creating_call_named("cuMemAlloc");
    /* cuda-memcheck says "at cudaMalloc time" of the driver's calls too. So that counts only where the
     * driver's caller has no name, as in a stripped static runtime. */
    bool is_cudarts = text_is(record->call, "cudaMalloc") &&
                      (imported->first == record->frame_count || !record->frames[imported->first].function);
    return (struct site){.kind = call->kind,
                         .call = is_cudarts && call == creating_call_named(record->call) ? record->call
                                                                                         : call->symbol,
                         .release = call->release,
                         .flags = is_cudarts ? SITE_VIA_CUDART : 0};
}

static struct site read_host_call(struct imported *imported) {
    const struct log_frame *frame = imported->record->frames;
    struct site site = {.kind = KIND_HOST, .call = "malloc", .release = "free"};
    if (!imported->record->frame_count || !logged_is_allocator(frame->function, frame->file, frame->module))
        return site;
    imported->first = 1;
    if (frame->function) site.call = frame->function;
    if (text_starts_with(site.call, "operator new"))
        site.release = strchr(site.call, '[') ? "delete[]" : "delete";
    return site;
}

static void find_caller(const struct importer *importer, struct imported *imported) {
    const struct record *record = imported->record;
    for (imported->caller = imported->first; imported->caller < record->frame_count; imported->caller++) {
        enum maker maker = maker_at(importer, record, imported->caller);
        if (maker == MAKER_OTHER || maker == MAKER_INTERPRETER) return;
        if (maker == MAKER_NVIDIA || maker == MAKER_CUDART) imported->entry = imported->caller + 1;
    }
}

static void add_record(struct importer *importer, const struct record *record) {
    struct imported imported = {.record = record};
    struct site site = record->type == RECORD_GPU || record->type == RECORD_FAILED_CALL
                           ? read_gpu_call(&imported)
                           : read_host_call(&imported);
    find_caller(importer, &imported);
    if (record->type != RECORD_FAILED_CALL) {
        site.count = site.allocations = record->amount.count;
        site.bytes = record->amount.bytes;
    }
    /* The Windows tools list all that is open, the driver's own state too. */
    if (record->type == RECORD_OPEN || (importer->process->tool == TOOL_WINDOWS && imported.entry))
        site.flags |= SITE_UNJUDGED;
    imported.site = add_site(importer, site, record, imported.first);
    *ARRAY_ADD(importer->scratch, importer->records) = imported;
}

static bool may_belong_to_handle(const struct importer *importer, const struct imported *imported) {
    const struct record *record = imported->record;
    for (size_t i = imported->first; i < imported->caller; i++)
        if (text_is_one_of(record->frames[i].function, logged_start_up_calls)) return false;
    return imported->entry && !imported->handle &&
           !(ROW(importer->process->sites, imported->site)->flags & SITE_UNJUDGED) &&
           (record->type == RECORD_GPU || record->type <= RECORD_INDIRECT);
}

static const struct creating_call *handle_call_of(const struct imported *imported) {
    const struct creating_call *call =
        creating_call_named(imported->record->frames[imported->entry - 1].function);
    bool is_handle = call && (kind_has(call->kind, KIND_LIBRARY_HANDLE) || call->kind == KIND_STREAM ||
                              call->kind == KIND_EVENT);
    return is_handle ? call : NULL;
}

static int64_t add_handle(struct importer *importer, const struct imported *imported,
                          const struct creating_call *call) {
    bool is_cudarts = maker_at(importer, imported->record, imported->entry - 1) == MAKER_CUDART;
    struct site site = {
        .kind = call->kind, .call = call->symbol, .release = call->release, .count = INT32_MAX};
    return add_site(importer, site, imported->record, is_cudarts ? imported->entry - 1 : imported->caller);
}

/* A fast unwinder may skip the creating call's own frame, so a second pass goes by the calling line alone. */
static void find_handles(struct importer *importer) {
    struct map by_stack = {0}, by_line = {0};
    for (int is_second = 0; is_second < 2; is_second++) {
        ARRAY_EACH(imported, importer->records) {
            if (!may_belong_to_handle(importer, imported)) continue;
            const struct record *record = imported->record;
            const struct creating_call *call = handle_call_of(imported);
            uint64_t line_key = imported->caller < record->frame_count
                                    ? place_number(importer, &record->frames[imported->caller])
                                    : 0;
            uint64_t key =
                chain_number(importer, 0, &(struct log_frame){.function = call ? call->symbol : NULL});
            for (size_t i = imported->caller; i < record->frame_count; i++)
                key = chain_number(importer, key, &record->frames[i]);
            if (call && !map_get(&by_stack, key)) {
                uint64_t link = (uint64_t)add_handle(importer, imported, call);
                *map_at(importer->scratch, &by_stack, key) = *map_at(importer->scratch, &by_line, line_key) =
                    link;
            }
            bool is_unnamed = is_second && line_key && !record->frames[imported->entry - 1].function;
            imported->handle = (int64_t)(call         ? map_get(&by_stack, key)
                                         : is_unnamed ? map_get(&by_line, line_key)
                                                      : 0);
            if (!imported->handle) continue;
            /* Each handle has at least one block from each of these stacks. */
            struct site *handle = ROW(importer->process->sites, imported->handle);
            if (record->amount.count < handle->count) handle->count = record->amount.count;
            handle->allocations = handle->count;
            ROW(importer->process->sites, imported->site)->under = imported->handle;
        }
    }
}

/* LeakSanitizer doesn't say what held an indirect block. The direct leak that shares most callers is the best
 * guess. */
static void match_callers(struct importer *importer, struct map *by_callers, struct imported *imported) {
    const struct record *record = imported->record;
    uint64_t key = 0;
    for (size_t i = record->frame_count; i-- > imported->first;) {
        const struct log_frame *frame = &record->frames[i];
        enum maker maker = maker_at(importer, record, i);
        key = chain_number(importer, key, frame);
        if (maker == MAKER_RUNTIME || maker == MAKER_LOADER || maker == MAKER_INTERPRETER) continue;
        /* Made elsewhere in the same function, or else by the very same call. */
        uint64_t caller = i + 1 < record->frame_count ? chain_number(importer, 0, frame + 1) : 0;
        uint64_t keys[] = {chain_number(importer, caller, &(struct log_frame){.function = frame->function}),
                           key};
        for (size_t k = !frame->function; k < COUNT_OF(keys); k++) {
            uint64_t *link = map_at(importer->scratch, by_callers, keys[k]);
            if (record->type == RECORD_LOST && !*link) *link = (uint64_t)imported->site;
            if (record->type == RECORD_INDIRECT && *link) imported->leader = (int64_t)*link;
        }
    }
}

static void guess_leaders(struct importer *importer) {
    struct map by_callers = {0};
    for (enum record_type type = RECORD_LOST; type <= RECORD_INDIRECT; type++)
        ARRAY_EACH(imported, importer->records)
            if (imported->record->type == type && !imported->handle)
                match_callers(importer, &by_callers, imported);
}

static void add_result(struct importer *importer, struct result result) {
    *ARRAY_ADD(importer->arena, importer->process->results) = result;
}

static void add_outcome(struct importer *importer, const struct imported *imported) {
    const struct record *record = imported->record;
    if (record->type == RECORD_FAILED_CALL) {
        bool is_late = record->error_name && (strcasestr(record->error_name, "unloading") ||
                                              strcasestr(record->error_name, "deinit"));
        *ARRAY_ADD(importer->arena, importer->process->misuses) =
            (struct misuse){.site = imported->site,
                            .mistake = is_late ? MISTAKE_SHUTDOWN : MISTAKE_UNKNOWN,
                            .error = record->error,
                            .count = record->amount.count};
        return;
    }
    if (ROW(importer->process->sites, imported->site)->flags & SITE_UNJUDGED) return;
    bool is_untraced = record->type == RECORD_GPU || importer->process->tool == TOOL_WINDOWS;
    add_result(importer,
               (struct result){.site = imported->site,
                               .leader = imported->handle ? imported->handle : imported->leader,
                               .reach = record->type == RECORD_GPU ? REACH_LOST : (enum reach)record->type,
                               .flags = is_untraced ? RESULT_UNTRACED : 0,
                               .count = record->amount.count,
                               .bytes = record->amount.bytes});
    if (record->indirect_bytes)
        add_result(importer, (struct result){.site = imported->site,
                                             .leader = imported->handle ? imported->handle : imported->site,
                                             .reach = REACH_INDIRECT,
                                             .bytes = record->indirect_bytes});
}

void import_records(struct arena *arena, struct process *process, const struct log_process *logged) {
    SCRATCH_ARENA(scratch);
    struct importer importer = {.arena = arena, .scratch = &scratch, .process = process};
    bool has_counted_indirect = false, has_indirect = false;
    ARRAY_EACH(record, logged->records) has_counted_indirect |= record->indirect_bytes > 0;
    ARRAY_EACH(record, logged->records) {
        /* Valgrind has counted these already, with the blocks that hold them. */
        if (record->type == RECORD_INDIRECT && has_counted_indirect) continue;
        has_indirect |= record->type == RECORD_INDIRECT;
        add_record(&importer, record);
    }
    size_t record_sites = process->sites.count;
    find_handles(&importer);
    if (has_indirect) guess_leaders(&importer);
    ARRAY_EACH(imported, importer.records) add_outcome(&importer, imported);
    for (size_t link = record_sites + 1; link <= process->sites.count; link++)
        add_result(&importer, (struct result){.site = (int64_t)link,
                                              .reach = REACH_LOST,
                                              .count = ROW(process->sites, link)->count});
}
