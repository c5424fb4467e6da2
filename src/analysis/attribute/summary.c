#include "analysis/attribute/summary.h"

#include "analysis/measure/figures.h"
#include "catalog/frameworks.h"
#include "model/gaps.h"

static void copy_text(struct report *report, text_array *texts, const char *text) {
    *ARRAY_ADD(&report->arena, *texts) = report_text_copy(report, text);
}

static void add_history(struct report *report, const struct process *process,
                        struct process_summary *summary) {
    ARRAY_EACH(series, process->series) {
        if (series->source == SERIES_BEAT || series->source == SERIES_SHUTDOWN) continue;
        struct cycle_summary *cycle =
            series->source == SERIES_TIME ? NULL : ARRAY_ADD(&report->arena, summary->cycles);
        if (cycle)
            *cycle = (struct cycle_summary){.name = report_text_copy(report, series->name),
                                            .count = series->cycles};
        for (int64_t i = 0; i < series->sample_count; i++) {
            const struct sample *sample = ROW(process->samples, series->first_sample + i);
            if (cycle)
                *ARRAY_ADD(&report->arena, cycle->sampled_seconds) = seconds_of(sample->time_ns);
            else
                *ARRAY_ADD(&report->arena, summary->timeline) =
                    (struct memory_point){seconds_of(sample->time_ns), sample->host_bytes,
                                          sample->resident_bytes, sample->gpu_bytes, sample->nvml_bytes};
        }
    }
}

static int largest_first(const void *left, const void *right) {
    return COMPARE(((const struct memory_holder *)right)->amount.bytes,
                   ((const struct memory_holder *)left)->amount.bytes);
}

static void add_out_of_memory(struct origins *origins, struct process_summary *summary) {
    const struct process *process = origins->process;
    const struct site *failed = ROW(process->sites, process->out_of_memory_site);
    struct origin origin = origin_of_site(origins, failed);
    summary->out_of_memory.call = origin.call;
    summary->out_of_memory.requested_bytes = process->out_of_memory_bytes;
    summary->out_of_memory.device = (int)failed->device;
    summary->out_of_memory.seconds = seconds_of(process->out_of_memory_ns);
    summary->out_of_memory.stack = origin.stack;
    ARRAY_EACH(holder, process->holders) {
        const struct site *site = ROW(process->sites, holder->site);
        if ((failed->device >= 0 && site->device >= 0 && site->device != failed->device) ||
            site->kind == KIND_IPC || site->flags & SITE_POOL_SEGMENT)
            continue;
        *ARRAY_ADD(&origins->report->arena, summary->out_of_memory.holders) = (struct memory_holder){
            (enum kind)site->kind, {holder->count, holder->bytes}, origin_of_site(origins, site).stack};
    }
    ARRAY_SORT(summary->out_of_memory.holders, largest_first);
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

static void find_hidden_pools(struct attribution *attribution) {
    EACH_VIEW(view, attribution) {
        if (!kind_has((enum kind)view->site->kind, KIND_ON_DEVICE) || view->site->flags & SITE_POOL_SEGMENT)
            continue;
        const struct hidden_pool *pool = hidden_pools;
        while (pool->name && !(stack_has_function(view->origin.stack, pool->functions) &&
                               (!pool->modules || text_is_one_of(view->origin.module, pool->modules))))
            pool++;
        if (pool->name) note_hidden_pool(attribution->report, pool->name);
    }
}

static void add_remarks(struct attribution *attribution, struct process_summary *summary) {
    struct report *report = attribution->report;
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
        else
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
    add_history(report, process, summary);
    if (process->out_of_memory_site) add_out_of_memory(origins, summary);
}
