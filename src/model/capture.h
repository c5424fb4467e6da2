/* A capture: all that was seen of a run, with nothing judged yet.
 *
 * Each table is listed once, as its columns; that gives its struct here and its SQL table. A row refers to
 * another by its position counted from 1, and 0 is none. Times are nanoseconds since the run began.
 * Enumerations are those of terms.h and kinds.h, so their values may only be added to. */
#pragma once

#include "base/arena.h"
#include "model/gaps.h"
#include "model/kinds.h"
#include "model/remarks.h"
#include "model/terms.h"

enum { CAPTURE_FORMAT_VERSION = 2, CAPTURE_MAX_STACK_FRAMES = 4096, CAPTURE_MAX_TRAIL_STEPS = 32 };

// clang-format off
/* NUMBER(name, limit) is an int64_t below `limit`, if that is not 0. LINK(name, table) is a row of `table`.
 */
#define TEXT_COLUMNS(NUMBER, TEXT, LINK) \
    TEXT(text)

/* A gap or a note, as in remarks.h. `text` is its detail. */
#define REMARK_COLUMNS(NUMBER, TEXT, LINK) \
    NUMBER(code, REMARK_CODE_COUNT) TEXT(text) NUMBER(figure, 0) NUMBER(second_figure, 0)

/* `file_stamp` is from module_file_stamp, for a module with no build id. `version` is its package's. */
#define MODULE_COLUMNS(NUMBER, TEXT, LINK) \
    TEXT(path) TEXT(build_id) NUMBER(maker, MAKER_CULEAK + 1) NUMBER(is_installed, 2) \
    NUMBER(cudart_start, 0) NUMBER(cudart_end, 0) NUMBER(file_stamp, 0) TEXT(version)

/* An address in code or data, or a line of a script. Its `lines` run from the innermost inlined function. */
#define FRAME_COLUMNS(NUMBER, TEXT, LINK) \
    LINK(module, modules) NUMBER(offset, 0) NUMBER(role, ROLE_COUNT) TEXT(language) \
    LINK(first_line, lines) NUMBER(line_count, 1024)
/* From ROLE_SCRIPT on it is a script's line, and from ROLE_LISTED on in a file whose folder does not show that
 * it was installed, but that a package lists. */
enum role {
    ROLE_RETURN, ROLE_EXACT, ROLE_DATA, ROLE_SCRIPT, ROLE_SCRIPT_ENTRY, ROLE_LISTED, ROLE_LISTED_ENTRY,
    ROLE_COUNT
};

#define LINE_COLUMNS(NUMBER, TEXT, LINK) \
    TEXT(function) TEXT(file) NUMBER(number, 0) TEXT(source)

/* A parent comes before its children. */
#define NODE_COLUMNS(NUMBER, TEXT, LINK) \
    LINK(parent, nodes) LINK(frame, frames)

/* One with `summed_sites` stands for that many small sites, and its stack is the one frame that they share:
 * a place in a module that was built locally, or else just the module. */
#define SITE_COLUMNS(NUMBER, TEXT, LINK) \
    LINK(stack, nodes) LINK(script_stack, nodes) LINK(under, sites) TEXT(call) TEXT(release) \
    NUMBER(kind, KIND_COUNT) NUMBER(device, 0) NUMBER(flags, 0) NUMBER(evidence_offset, 0) \
    NUMBER(count, 0) NUMBER(bytes, 0) NUMBER(allocations, 0) NUMBER(first_seen_ns, 0) \
    NUMBER(summed_sites, 0)

#define RESULT_COLUMNS(NUMBER, TEXT, LINK) \
    LINK(site, sites) LINK(leader, sites) LINK(trail, trails) NUMBER(reach, REACH_COUNT) \
    NUMBER(interior, INTERIOR_COUNT) NUMBER(interior_offset, 0) NUMBER(flags, 0) NUMBER(count, 0) \
    NUMBER(bytes, 0)

#define TRAIL_COLUMNS(NUMBER, TEXT, LINK) \
    LINK(parent, trails) LINK(site, sites) NUMBER(root, ROOT_COUNT) LINK(variable, frames) TEXT(thread)

#define MISUSE_COLUMNS(NUMBER, TEXT, LINK) \
    LINK(site, sites) LINK(meant_site, sites) LINK(first_release_stack, nodes) \
    NUMBER(mistake, MISTAKE_COUNT) NUMBER(error, 0) NUMBER(offset, 0) NUMBER(bytes, 0) NUMBER(count, 0)

/* A series' samples are consecutive. One of SERIES_BEAT has a single site. */
#define SERIES_COLUMNS(NUMBER, TEXT, LINK) \
    TEXT(name) NUMBER(source, SERIES_SOURCE_COUNT) NUMBER(cycles, 0) NUMBER(last_ns, 0) \
    NUMBER(last_launches, 0) LINK(first_sample, samples) NUMBER(sample_count, 4096)

/* In time, `cycle` counts the beats of the program's own rhythm, and the figures are filled in, or -1.
 * `nvml_is_current` says that the driver made no request since NVML was asked. `file_bytes` is the part of the
 * resident size that lies in files, and `copied_bytes` what a forked process has copied from its parent. */
#define SAMPLE_COLUMNS(NUMBER, TEXT, LINK) \
    LINK(series, series) NUMBER(cycle, 0) NUMBER(time_ns, 0) NUMBER(cpu_ns, 0) NUMBER(launches, 0) \
    NUMBER(host_bytes, 0) NUMBER(resident_bytes, 0) NUMBER(gpu_bytes, 0) NUMBER(pool_idle_bytes, 0) \
    NUMBER(nvml_bytes, 0) NUMBER(nvml_is_current, 2) NUMBER(file_bytes, 0) NUMBER(copied_bytes, 0) \
    NUMBER(descriptors, 0)

/* A site's totals from this sample until its next point in the series. Sorted by site, then sample. */
#define POINT_COLUMNS(NUMBER, TEXT, LINK) \
    LINK(site, sites) LINK(sample, samples) NUMBER(count, 0) NUMBER(bytes, 0) NUMBER(allocations, 0)

#define DEVICE_COLUMNS(NUMBER, TEXT, LINK) \
    NUMBER(number, 0) TEXT(name) NUMBER(total_bytes, 0)

/* Of the resident size, at the process's `parts_ns`. */
#define PART_COLUMNS(NUMBER, TEXT, LINK) \
    NUMBER(part, HOST_PART_COUNT) NUMBER(bytes, 0)

/* How a Python variable held some of a site when it was last seen, or when memory ran out. See enum path_text. */
#define PATH_COLUMNS(NUMBER, TEXT, LINK) \
    LINK(site, sites) NUMBER(ways, WAYS_END) TEXT(holder) TEXT(whole) TEXT(scope) TEXT(container) \
    TEXT(item) TEXT(shape) TEXT(cycle) NUMBER(containers, 0) NUMBER(length, 0) NUMBER(count, 0) \
    NUMBER(bytes, 0)

/* The amount is the largest on any one of the occasions. */
#define TALLY_COLUMNS(NUMBER, TEXT, LINK) \
    LINK(site, sites) NUMBER(meaning, TALLY_MEANING_COUNT) NUMBER(occasions, 0) NUMBER(count, 0) \
    NUMBER(bytes, 0)

/* X(array, struct, columns) */
#define PROCESS_TABLES(X)                                                                                    \
    X(arguments, argument, TEXT_COLUMNS)                                                                     \
    X(gaps, gap_row, REMARK_COLUMNS)                                                                         \
    X(notes, note_row, REMARK_COLUMNS)                                                                       \
    X(modules, module, MODULE_COLUMNS)                                                                       \
    X(frames, frame, FRAME_COLUMNS)                                                                          \
    X(lines, line, LINE_COLUMNS)                                                                             \
    X(nodes, node, NODE_COLUMNS)                                                                             \
    X(sites, site, SITE_COLUMNS)                                                                             \
    X(results, result, RESULT_COLUMNS)                                                                       \
    X(trails, trail, TRAIL_COLUMNS)                                                                          \
    X(misuses, misuse, MISUSE_COLUMNS)                                                                       \
    X(series, series, SERIES_COLUMNS)                                                                        \
    X(samples, sample, SAMPLE_COLUMNS)                                                                       \
    X(points, point, POINT_COLUMNS)                                                                          \
    X(holders, holder, POINT_COLUMNS)                                                                        \
    X(devices, device, DEVICE_COLUMNS)                                                                       \
    X(parts, part, PART_COLUMNS)                                                                             \
    X(paths, path_row, PATH_COLUMNS)                                                                         \
    X(tallies, tally, TALLY_COLUMNS)

/* `status` is the exit status or the signal, or -1 if unknown. `rank` is -1 outside a job.
 * `origin_unix_us` is when the run began, by the calendar. Only format 1 has `ending_gap` and
 * `nvml_problem`: see capture/migrate.c. `out_of_memory_used_bytes` is all that the card held then, or 0.
 * `commonest_file` is what most of its descriptors refer to, if it had many. The peak is that of all tensors.
 * `pinned_in_use_bytes` is of PyTorch's pinned cache. */
#define PROCESS_COLUMNS(NUMBER, TEXT, LINK) \
    NUMBER(pid, 0) NUMBER(parent_pid, 0) NUMBER(rank, 0) TEXT(program) NUMBER(is_root, 2) \
    NUMBER(is_fork, 2) NUMBER(ending, END_EXEC + 1) NUMBER(status, 0) TEXT(ending_gap) \
    NUMBER(is_scanned, 2) NUMBER(is_named, 2) NUMBER(uses_cuda, 2) NUMBER(start_ns, 0) NUMBER(end_ns, 0) \
    NUMBER(shutdown_ns, 0) NUMBER(shutdown_cpu_ns, 0) NUMBER(shutdown_launches, 0) \
    NUMBER(resident_bytes, 0) NUMBER(driver_version, 0) TEXT(driver_name) TEXT(nvml_problem) TEXT(host) \
    TEXT(system) LINK(out_of_memory_site, sites) NUMBER(out_of_memory_bytes, 0) \
    NUMBER(out_of_memory_ns, 0) NUMBER(origin_unix_us, 0) NUMBER(nvml_state, NVML_STATE_COUNT) \
    NUMBER(tool, TOOL_COUNT) NUMBER(request_state, REQUEST_STATE_COUNT) NUMBER(parts_ns, 0) \
    NUMBER(out_of_memory_used_bytes, 0) TEXT(commonest_file) NUMBER(peak_bytes, 0) NUMBER(peak_ns, 0) \
    NUMBER(knows_pinned_use, 2) NUMBER(pinned_in_use_bytes, 0)
// clang-format on

#define NUMBER_FIELD(name, limit) int64_t name;
#define TEXT_FIELD(name) const char *name;
#define LINK_FIELD(name, table) int64_t name;

#define X(array, type, columns)                                                                              \
    struct type {                                                                                            \
        columns(NUMBER_FIELD, TEXT_FIELD, LINK_FIELD)                                                        \
    };
PROCESS_TABLES(X)
#undef X

/* One program image: a process that calls exec has two. */
struct process {
    PROCESS_COLUMNS(NUMBER_FIELD, TEXT_FIELD, LINK_FIELD)
#define X(array, type, columns) ARRAY(struct type) array; // NOLINT(bugprone-macro-parentheses): a name.
    PROCESS_TABLES(X)
#undef X
};

struct capture {
    struct arena arena;
    ARRAY(struct process) processes;
};

/* By what a call asked for. The driver's requests cover the same bytes again. */
static inline bool site_occupies_card(enum kind kind, unsigned flags) {
    return kind_has(kind, KIND_ON_DEVICE) && !kind_has(kind, KIND_REQUESTED) && !(flags & SITE_RECLAIMED);
}

/* Whether it ran with --sample. Then it was never scanned. */
static inline bool process_is_sampled(const struct process *process) {
    ARRAY_EACH(gap, process->gaps)
        if (gap->code == REMARK_AGENT_GAP && gap->figure == GAP_SAMPLED) return true;
    return false;
}

static inline void process_add_gap(struct arena *arena, struct process *process, struct gap_row gap) {
    *ARRAY_ADD(arena, process->gaps) = gap;
}

static inline void process_add_note(struct arena *arena, struct process *process, struct note_row note) {
    *ARRAY_ADD(arena, process->notes) = note;
}
