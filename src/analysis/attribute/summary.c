#include "analysis/attribute/summary.h"

#include "analysis/measure/figures.h"
#include "catalog/frameworks.h"
#include "model/gaps.h"

static void copy_text(struct report *report, text_array *texts, const char *text) {
    *ARRAY_ADD(&report->arena, *texts) = report_text_copy(report, text);
}

static void add_cycles(struct report *report, const struct process *process,
                       struct process_summary *summary) {
    ARRAY_EACH(series, process->series) {
        if (series->source >= SERIES_BEAT) continue;
        struct cycle_summary *cycle = ARRAY_ADD(&report->arena, summary->cycles);
        *cycle =
            (struct cycle_summary){.name = report_text_copy(report, series->name), .count = series->cycles};
        for (int64_t i = 0; i < series->sample_count; i++)
            *ARRAY_ADD(&report->arena, cycle->sampled_seconds) =
                seconds_of(ROW(process->samples, series->first_sample + i)->time_ns);
    }
}

/* How a helper ended hides nothing of the user's. A program that it started and nobody saw might, and so
 * might the end of the command itself. */
static bool is_harmless_gap(const struct attribution *attribution, const struct gap_row *gap) {
    bool is_of_ending = gap->code == REMARK_NOT_SCANNED || gap->code == REMARK_STILL_RUNNING;
    if (is_of_ending) return attribution->role == RUN_HELPER && !attribution->process->is_root;
    return gap->code == REMARK_CHILD_UNWATCHABLE && gap->figure;
}

static struct remark remark_of(struct report *report, int64_t code, const char *text, int64_t figure,
                               int64_t second_figure) {
    return (struct remark){.code = (enum remark_code)code,
                           .detail = report_text_copy(report, text),
                           .figures = {figure, second_figure}};
}

/* Once is enough for a report. */
static void note_hidden_pool(struct report *report, const char *name) {
    ARRAY_EACH(known, report->notes)
        if (known->code == REMARK_HIDDEN_POOL && text_is(known->detail, name)) return;
    *ARRAY_ADD(&report->arena, report->notes) = remark_of(report, REMARK_HIDDEN_POOL, name, 0, 0);
}

/* A segment that no piece ever lay in is not flagged, though the pool is seen. */
static bool sees_pieces_of(const struct attribution *attribution, const struct site_view *segments) {
    ARRAY_EACH(site, attribution->process->sites)
        if (site->kind == KIND_TENSOR &&
            visible_pool_of_call(site->call) == visible_pool_of_module(segments->origin.module))
            return true;
    return false;
}

static void find_hidden_pools(struct attribution *attribution) {
    EACH_VIEW(view, attribution)
    if (view->pool_role == POOL_HIDDEN_SEGMENT && !sees_pieces_of(attribution, view))
        note_hidden_pool(attribution->report,
                         hidden_pool_behind(view->origin.stack, view->origin.module)->name);
}

static void add_remarks(struct attribution *attribution, struct process_summary *summary) {
    struct report *report = attribution->report;
    report->is_sampled |= attribution->is_sampled;
    ARRAY_EACH(gap, attribution->process->gaps) {
        bool is_limit = gap->code == REMARK_AGENT_GAP && gap_is_only_limit((enum gap)gap->figure);
        remark_array *remarks = is_harmless_gap(attribution, gap) ? &summary->notes
                                : is_limit                        ? &summary->limits
                                                                  : &summary->gaps;
        *ARRAY_ADD(&report->arena, *remarks) =
            remark_of(report, gap->code, gap->text, gap->figure, gap->second_figure);
    }
    ARRAY_EACH(note, attribution->process->notes) {
        if (note->code == REMARK_HIDDEN_POOL)
            note_hidden_pool(report, note->text);
        else if (note->code == REMARK_MEMORY_LIMIT)
            summary->memory_limit_bytes = note->figure, summary->seconds_until_limit = note->second_figure;
        else if (note->code != REMARK_IDLE_CONTEXT)
            *ARRAY_ADD(&report->arena, summary->notes) =
                remark_of(report, note->code, note->text, note->figure, note->second_figure);
    }
    find_hidden_pools(attribution);
}

void summary_add(struct attribution *attribution) {
    struct origins *origins = &attribution->origins;
    struct report *report = origins->report;
    const struct process *process = origins->process;
    struct process_summary *summary = ARRAY_ADD(&report->arena, report->processes);
    *summary = (struct process_summary){.pid = (int)process->pid,
                                        .rank = (int)process->rank,
                                        .tool = (enum tool)process->tool,
                                        .is_aside = attribution->role == RUN_HELPER,
                                        .nvml_state = (enum nvml_state)process->nvml_state,
                                        .program = report_text_copy(report, process->program),
                                        .host = report_text_copy(report, process->host),
                                        .system = report_text_copy(report, process->system),
                                        .ending = (enum ending)process->ending,
                                        .status = (int)process->status,
                                        .start_seconds = seconds_of(process->start_ns),
                                        .seconds = seconds_of(process->end_ns - process->start_ns),
                                        .is_root = process->is_root,
                                        .is_attached = attribution->is_attached,
                                        .uses_cuda = process->uses_cuda,
                                        .driver_name = report_text_copy(report, process->driver_name),
                                        .driver_version = (int)process->driver_version,
                                        .host_memory = memory_figures_of(process, false),
                                        .gpu_memory = memory_figures_of(process, true)};
    if (process->tool != TOOL_CULEAK)
        summary->host_memory.tracked_bytes = summary->gpu_memory.tracked_bytes = -1;
    ARRAY_EACH(argument, process->arguments) copy_text(report, &summary->command, argument->text);
    add_remarks(attribution, summary);
    ARRAY_EACH(device, process->devices)
        if (device->name && *device->name) copy_text(report, &summary->gpu_names, device->name);
    ARRAY_EACH(module, process->modules)
        if (module->maker == MAKER_NVIDIA || module->maker == MAKER_CUDART)
            copy_text(report, &summary->nvidia_libraries, path_file_name(module->path));
    add_cycles(report, process, summary);
    books_draw_up(attribution, summary);
    memory_notes_add(attribution, summary);
    peaks_describe(attribution, &summary->tensor_peak);
    variables_list(attribution, summary);
    if (process->out_of_memory_site) out_of_memory_add(attribution, &summary->out_of_memory);
}
