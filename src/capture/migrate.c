#include "capture/migrate.h"

#include <limits.h>

/* The columns that not every version has. A version lacks a table if it has none of its columns. */
static const struct {
    const char *tables, *columns;
    int first_version, last_version;
} changes[] = {
    {"gaps notes", "code figure second_figure", 2, INT_MAX},
    {"modules", "version", 2, INT_MAX},
    {"processes", "nvml_state tool", 2, INT_MAX},
    {"processes", "request_state parts_ns out_of_memory_used_bytes commonest_file", 2, INT_MAX},
    {"samples", "nvml_is_current file_bytes copied_bytes descriptors", 2, INT_MAX},
    {"processes", "peak_bytes peak_ns knows_pinned_use pinned_in_use_bytes", 2, INT_MAX},
    {"parts paths tallies", "*", 2, INT_MAX},
    {"processes", "ending_gap nvml_problem", 1, 1},
};

bool migrate_has_column(const char *table, const char *column, int version) {
    for (size_t i = 0; i < COUNT_OF(changes); i++)
        if (text_is_one_of(table, changes[i].tables) && text_is_one_of(column, changes[i].columns))
            return version >= changes[i].first_version && version <= changes[i].last_version;
    return true;
}

static enum nvml_state nvml_state_of(const char *sentence) {
    if (!sentence || strstr(sentence, "too short")) return NVML_NOT_ASKED;
    if (strstr(sentence, "not installed")) return NVML_MISSING;
    return strstr(sentence, "would not start") ? NVML_FAILED : NVML_ANSWERED;
}

/* Format 1 stored sentences. Those that analysis must recognise get their codes; the rest stay as written. */
static void code_sentences(struct arena *arena, struct process *process) {
    ARRAY_EACH(gap, process->gaps)
        if (text_starts_with(gap->text, "the process was still running"))
            *gap = (struct gap_row){.code = REMARK_STILL_RUNNING};
    ARRAY_EACH(note, process->notes)
        if (text_starts_with(note->text, "JAX's pool"))
            *note = (struct note_row){.code = REMARK_HIDDEN_POOL, .text = "JAX"};
    if (process->ending_gap) process_add_gap(arena, process, (struct gap_row){.code = REMARK_NOT_SCANNED});
    process->nvml_state = nvml_state_of(process->nvml_problem);
    process->ending_gap = process->nvml_problem = NULL;
}

/* Its scan called all of NVIDIA's own GPU resources reachable, without looking for what holds them. */
static void flag_untraced(struct process *process) {
    ARRAY_EACH(result, process->results) {
        const struct site *site = ROW(process->sites, result->site);
        if (result->reach == REACH_REACHABLE && !result->trail && !site->summed_sites &&
            !kind_has((enum kind)site->kind, KIND_HOST_MEMORY) && !(site->flags & SITE_UNSCANNABLE))
            result->flags |= RESULT_UNTRACED;
    }
}

/* It had no sample at shutdown. An interpreter frees everything after that moment, so its last timed sample
 * must stand in. For any other program the totals at the end do, as they do for one that was killed. */
static void add_shutdown_sample(struct arena *arena, struct process *process) {
    bool has_interpreter = false;
    ARRAY_EACH(module, process->modules) has_interpreter |= module->maker == MAKER_INTERPRETER;
    const struct series *time = process->series.count ? ROW(process->series, process->series.count) : NULL;
    if (!has_interpreter || !process->shutdown_ns || !time || time->source != SERIES_TIME) return;
    int64_t first_timed = time->first_sample;
    *ARRAY_ADD(arena, process->samples) = (struct sample){.series = (int64_t)process->series.count + 1,
                                                          .cycle = 1,
                                                          .time_ns = process->shutdown_ns,
                                                          .cpu_ns = process->shutdown_cpu_ns,
                                                          .launches = process->shutdown_launches};
    int64_t sample = (int64_t)process->samples.count;
    *ARRAY_ADD(arena, process->series) = (struct series){.name = "shutdown",
                                                         .source = SERIES_SHUTDOWN,
                                                         .cycles = 1,
                                                         .first_sample = sample,
                                                         .sample_count = 1};
    __typeof__(process->points) old = process->points;
    memset(&process->points, 0, sizeof process->points);
    ARRAY_EACH(point, old) {
        *ARRAY_ADD(arena, process->points) = *point;
        bool is_sites_last = point + 1 == old.items + old.count || point[1].site != point->site;
        if (!is_sites_last || point->sample < first_timed) continue;
        struct point *copy = ARRAY_ADD(arena, process->points);
        *copy = *point;
        copy->sample = sample;
    }
}

void migrate_capture(struct capture *capture, int version) {
    if (version >= 2) return;
    ARRAY_EACH(process, capture->processes) {
        code_sentences(&capture->arena, process);
        flag_untraced(process);
        add_shutdown_sample(&capture->arena, process);
    }
}
