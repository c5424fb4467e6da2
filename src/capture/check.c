/* What analysis takes for granted in a capture. */
#include <inttypes.h>
#include <stdlib.h>

#include "capture/schema.h"
#include "model/gaps.h"

/* Beyond these, sums of figures could overflow. */
#define MAX_FIGURE ((int64_t)1 << 56)
#define MAX_SUM ((int64_t)1 << 57)
#define MAX_POINT ((int64_t)1 << 50)

static const char *check_row(struct arena *arena, const struct process *process, const struct table *table,
                             const char *row) {
    for (const struct column *column = table->columns(); column->name; column++) {
        if (column->type == COLUMN_TEXT) continue;
        int64_t value = *(const int64_t *)(row + column->offset);
        size_t limit =
            column->type == COLUMN_LINK ? schema_array(process, column->limit).count + 1 : column->limit;
        if (limit ? (uint64_t)value >= limit
                  : (value > MAX_FIGURE || value < -MAX_FIGURE) && !strstr(column->name, "offset"))
            return arena_format(arena, "%s.%s is %" PRId64 ", which %s", table->name, column->name, value,
                                column->type == COLUMN_LINK ? "refers to no row" : "is out of range");
    }
    return NULL;
}

static bool span_is_valid(int64_t first, int64_t count, size_t total) {
    return count == 0 || (first > 0 && (size_t)(first - 1 + count) <= total);
}

static bool adds_up(int64_t *sum, int64_t count, int64_t bytes) {
    return (*sum += llabs(count) | llabs(bytes)) <= MAX_SUM;
}

const char *schema_check(struct arena *arena, const struct process *process) {
    const char *problem = check_row(arena, process, &process_table, (const char *)process);
    for (const struct table *table = capture_tables; table < capture_tables + capture_table_count; table++) {
        any_array rows = schema_array(process, table->array_offset);
        for (size_t i = 0; !problem && i < rows.count; i++)
            problem = check_row(arena, process, table, (const char *)rows.items + i * table->row_bytes);
    }
    if (problem) return problem;
    if (!process->program) return "a process has no program";

#define REQUIRE(array, condition, otherwise)                                                                 \
    ARRAY_EACH(row, process->array)                                                                          \
        if (!(condition)) return "a row of " #array " " otherwise
    REQUIRE(arguments, row->text, "has no text");
    REQUIRE(gaps, row->text || row->code != REMARK_AS_WRITTEN, "has no text");
    REQUIRE(gaps, row->code != REMARK_AGENT_GAP || (uint64_t)row->figure < GAP_COUNT,
            "is of an unknown kind");
    REQUIRE(notes, row->text || row->code != REMARK_AS_WRITTEN, "has no text");
    REQUIRE(notes, row->code != REMARK_AGENT_GAP, "is a gap");
    REQUIRE(notes, row->code != REMARK_IDLE_CONTEXT || (uint64_t)row->figure - 1 < process->sites.count,
            "has no site");
    REQUIRE(parts, row->bytes >= 0 && row->bytes < MAX_POINT, "is impossibly large");
    REQUIRE(modules, row->path && row->build_id, "has no path or no build id");
    REQUIRE(frames, span_is_valid(row->first_line, row->line_count, process->lines.count),
            "refers to lines that don't exist");
    REQUIRE(nodes, row->frame, "has no frame");
    REQUIRE(nodes, row->parent < LINK_TO(process->nodes, row), "comes before its parent, as in a cycle");
    REQUIRE(sites, row->call, "has no call");
    REQUIRE(results, row->site, "has no site");
    REQUIRE(results, row->count >= 0 && row->bytes >= 0, "has a negative figure");
    REQUIRE(trails, row->parent < LINK_TO(process->trails, row), "comes before its parent, as in a cycle");
    REQUIRE(misuses, row->site, "has no site");
    REQUIRE(misuses, row->count >= 0 && row->bytes >= 0, "has a negative figure");
    REQUIRE(series, row->name, "has no name");
    REQUIRE(series, span_is_valid(row->first_sample, row->sample_count, process->samples.count),
            "refers to samples that don't exist");
    REQUIRE(samples, row->series, "has no series");
    REQUIRE(points, row->site && row->sample, "has no site or no sample");
    REQUIRE(points, row == process->points.items || row[-1].site <= row->site, "is out of order");
    REQUIRE(points, llabs(row->count) < MAX_POINT && llabs(row->bytes) < MAX_POINT, "is impossibly large");
    REQUIRE(holders, row->site, "has no site");

    REQUIRE(paths, row->site, "has no site");
    REQUIRE(paths, row->count >= 0 && row->bytes >= 0, "has a negative figure");
    REQUIRE(tallies, row->site, "has no site");
    REQUIRE(tallies, row->count >= 0 && row->bytes >= 0, "has a negative figure");

    int64_t sums[6] = {0};
    REQUIRE(paths, adds_up(&sums[4], row->count, row->bytes), "makes their sum impossibly large");
    REQUIRE(tallies, adds_up(&sums[5], row->count, row->bytes), "makes their sum impossibly large");
    REQUIRE(sites, adds_up(&sums[0], row->count, row->bytes), "makes their sum impossibly large");
    REQUIRE(results, adds_up(&sums[1], row->count, row->bytes), "makes their sum impossibly large");
    REQUIRE(misuses, adds_up(&sums[2], row->count, row->bytes), "makes their sum impossibly large");
    REQUIRE(holders, adds_up(&sums[3], row->count, row->bytes), "makes their sum impossibly large");

    SCRATCH_ARENA(scratch);
    uint16_t *depths = ARENA_NEW(&scratch, uint16_t, process->nodes.count + 1);
    ARRAY_EACH(node, process->nodes)
        if ((depths[LINK_TO(process->nodes, node)] = depths[node->parent] + 1) > CAPTURE_MAX_STACK_FRAMES)
            return arena_format(arena, "a stack is deeper than %d frames", CAPTURE_MAX_STACK_FRAMES);
    uint8_t *steps = ARENA_NEW(&scratch, uint8_t, process->trails.count + 1);
    ARRAY_EACH(trail, process->trails)
        if ((steps[LINK_TO(process->trails, trail)] = steps[trail->parent] + 1) > CAPTURE_MAX_TRAIL_STEPS)
            return arena_format(arena, "a path from a root has over %d steps", CAPTURE_MAX_TRAIL_STEPS);
    return NULL;
}
