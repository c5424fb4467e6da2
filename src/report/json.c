/* The JSON report, which is a contract: see docs/json.md. It is written one finding at a time. */
#include <inttypes.h>

#include "compare/entries.h"
#include "compare/ranks.h"
#include "report/explanations.h"
#include "report/formats.h"
#include "report/json_values.h"
#include "report/phrases.h"
#include "report/remarks.h"
#include "report/variables.h"

static json_object *of_id(uint32_t id) {
    char text[16];
    snprintf(text, sizeof text, "%08" PRIx32, id);
    return json_of_text(text);
}

static json_object *with_amount(json_object *object, struct amount amount) {
    json_put_number(object, "bytes", amount.bytes);
    json_put_number(object, "count", amount.count);
    return object;
}

static void put_source_place(json_object *object, const struct place *place) {
    json_put_text(object, "function", place ? place->function : NULL);
    json_put_text(object, "file", place ? place->file : NULL);
    json_put_figure(object, "line", place && place->line ? place->line : -1);
}

static json_object *of_stack(struct stack stack) {
    json_object *array = json_object_new_array();
    for (size_t i = 0; i < stack.count; i++) {
        const struct place *place = &stack.places[i];
        json_object *frame = json_append(array, json_object_new_object());
        char offset[24];
        snprintf(offset, sizeof offset, "0x%" PRIx64, place->offset);
        json_put_text(frame, "language", place->language);
        put_source_place(frame, place);
        json_put_text(frame, "module", place->module);
        json_put_text(frame, "offset", place->module ? offset : NULL);
    }
    return array;
}

static const char *const moment_names[] = {NULL, "end", "peak"};

static json_object *of_gpu_books(const struct books *books) {
    if (!books->gpu_moment) return NULL;
    json_object *object = json_object_new_object();
    json_put_text(object, "source", gpu_source_names[books->gpu_source]);
    json_put_text(object, "moment", moment_names[books->gpu_moment]);
    json_put(object, "seconds", json_of_real(books->gpu_seconds));
    json_object *parts = json_put(object, "parts", json_object_new_array());
    ARRAY_EACH(book, books->gpus) {
        for (int part = 0; part < GPU_PART_COUNT; part++) {
            if (!book->lines[part].bytes) continue;
            json_object *line = json_append(parts, json_object_new_object());
            json_put_text(line, "part", gpu_part_names[part]);
            json_put_figure(line, "device", book->device);
            json_put_number(line, "bytes", book->lines[part].bytes);
            json_put_text(line, "call", book->lines[part].call);
            json_put(line, "stack", of_stack(book->lines[part].stack));
        }
    }
    return object;
}

static json_object *of_host_books(const struct books *books) {
    if (!books->host_moment) return NULL;
    json_object *object = json_object_new_object();
    json_put_text(object, "moment", moment_names[books->host_moment]);
    json_put(object, "seconds", json_of_real(books->host_seconds));
    json_put_number(object, "copied_bytes", books->copied_bytes);
    json_object *parts = json_put(object, "parts", json_object_new_array());
    for (int part = 0; part < HOST_PART_COUNT; part++) {
        json_object *line = json_append(parts, json_object_new_object());
        json_put_text(line, "part", host_part_names[part]);
        json_put_number(line, "bytes", books->host_bytes[part]);
    }
    return object;
}

static json_object *of_memory(const struct process_summary *process) {
    json_object *memory = json_object_new_object();
    for (int is_gpu = 0; is_gpu < 2; is_gpu++) {
        const struct memory_figures *figures = is_gpu ? &process->gpu_memory : &process->host_memory;
        json_object *object = json_put(memory, is_gpu ? "gpu" : "host", json_object_new_object());
        json_put_number(object, "tracked_bytes", figures->tracked_bytes);
        if (is_gpu) json_put_number(object, "pool_idle_bytes", figures->idle_bytes);
        json_put_figure(object, is_gpu ? "nvml_bytes" : "resident_bytes", figures->measured_bytes);
        json_put_figure(object, "not_attributed_bytes", figures->other_bytes);
        json_put_text(object, "not_attributed_trend", trend_names[figures->other_trend]);
        if (is_gpu) json_put_text(object, "unavailable", nvml_problem_of(process));
        json_put(object, "books", is_gpu ? of_gpu_books(&process->books) : of_host_books(&process->books));
    }
    json_put_figure(memory, "descriptors", process->books.descriptors);
    return memory;
}

static json_object *of_variable(const struct variable *variable) {
    static const char *const ways[] = {"view",    "autograd-graph", "gradient",
                                       "closure", "traceback",      "native"};
    if (!variable) return NULL;
    json_object *object = json_object_new_object();
    json_put_text(object, "path", variable->texts[PATH_WHOLE]);
    json_put_text(object, "function", variable->texts[PATH_SCOPE]);
    json_put_text(object, "container", variable->texts[PATH_CONTAINER]);
    json_put_figure(object, "containers", variable->texts[PATH_CONTAINER] ? variable->containers : -1);
    json_put_figure(object, "length", variable->texts[PATH_CONTAINER] ? variable->length : -1);
    json_put_text(object, "item", variable->texts[PATH_ITEM]);
    json_put_text(object, "shape", variable->texts[PATH_SHAPE]);
    json_put_text(object, "cycle", variable->texts[PATH_CYCLE]);
    json_object *through = json_put(object, "through", json_object_new_array());
    for (size_t i = 0; i < COUNT_OF(ways); i++)
        if (variable->ways >> i & 1) json_append(through, json_of_text(ways[i]));
    return object;
}

static json_object *of_holders(memory_holder_array holders) {
    json_object *array = json_object_new_array();
    ARRAY_EACH(holder, holders) {
        json_object *entry = json_append(array, with_amount(json_object_new_object(), holder->amount));
        json_put_text(entry, "kind", kind_name(holder->kind));
        json_put_text(entry, "handle", holder->handle == holder->kind ? NULL : kind_name(holder->handle));
        json_put(entry, "holder", of_variable(holder->variable));
        json_put(entry, "stack", of_stack(holder->stack));
    }
    return array;
}

static json_object *of_tensor_peak(const struct tensor_peak *peak) {
    if (!peak->bytes) return NULL;
    json_object *object = json_object_new_object();
    json_put_number(object, "bytes", peak->bytes);
    json_put(object, "seconds", json_of_real(peak->seconds));
    json_put(object, "holders", of_holders(peak->holders));
    return object;
}

static json_object *of_out_of_memory(const struct process_summary *process) {
    if (!process->out_of_memory.call) return NULL;
    json_object *object = json_object_new_object();
    json_put_text(object, "call", process->out_of_memory.call);
    json_put_number(object, "requested_bytes", process->out_of_memory.requested_bytes);
    json_put_figure(object, "device", process->out_of_memory.device);
    json_put(object, "stack", of_stack(process->out_of_memory.stack));
    json_put(object, "holders", of_holders(process->out_of_memory.holders));
    json_put(object, "pins", of_holders(process->out_of_memory.pins));
    const struct out_of_memory *failure = &process->out_of_memory;
    json_put_number(object, "cache_bytes", failure->cache_bytes);
    json_put_number(object, "spare_bytes", failure->spare_bytes);
    json_put_figure(object, "others_bytes", failure->card_bytes ? failure->others_bytes : -1);
    json_put_figure(object, "free_bytes", failure->card_bytes ? failure->free_bytes : -1);
    json_put_figure(object, "card_bytes", failure->card_bytes ? failure->card_bytes : -1);
    return object;
}

static json_object *of_process(const struct report *report, const struct process_summary *process) {
    json_object *object = json_object_new_object();
    bool by_signal = process->ending == END_SIGNAL && process->status > 0;
    json_put_number(object, "pid", process->pid);
    json_put(object, "command", json_of_texts(process->command));
    json_put_figure(object, "rank", process->rank);
    json_put_text(object, "end", ending_names[process->ending]);
    json_put_figure(object, "status",
                    by_signal                     ? 128 + process->status
                    : process->ending == END_EXIT ? process->status
                                                  : -1);
    json_put_figure(object, "signal", by_signal ? process->status : -1);
    json_put(object, "uses_cuda", json_object_new_boolean(process->uses_cuda));
    SCRATCH_ARENA(arena);
    json_object *gaps =
        json_put(object, "gaps", json_of_texts(remark_sentences(&arena, process->gaps, process)));
    if (process == report->processes.items)
        ARRAY_EACH(gap, report->gaps) json_append(gaps, json_of_text(remark_sentence(&arena, gap, NULL)));
    json_put(object, "limits", json_of_texts(remark_sentences(&arena, process->limits, process)));
    json_put(object, "notes", json_of_texts(remark_sentences(&arena, process->notes, process)));
    json_put(object, "aside", json_object_new_boolean(process->is_aside));
    json_put_text(object, "host", process->host);
    json_put_text(object, "driver", process->driver_name);
    json_put(object, "gpus", json_of_texts(process->gpu_names));
    json_put(object, "nvidia_libraries", json_of_texts(process->nvidia_libraries));
    json_put(object, "memory", of_memory(process));
    json_put(object, "tensor_peak", of_tensor_peak(&process->tensor_peak));
    bool is_limited = process->memory_limit_bytes > 0;
    json_put_figure(object, "memory_limit_bytes", is_limited ? process->memory_limit_bytes : -1);
    json_put_figure(object, "seconds_until_memory_limit", is_limited ? process->seconds_until_limit : -1);
    json_put(object, "out_of_memory", of_out_of_memory(process));
    return object;
}

static json_object *of_totals(const struct report *report) {
    static const char *const columns[TOTAL_COUNT] = {"lost",      "indirect",  "possible",
                                                     "reachable", "reclaimed", "unscanned"};
    json_object *totals = json_object_new_object();
    for (int kind = 0; kind < KIND_COUNT; kind++) {
        json_object *entry = json_put(totals, kind_name(kind), json_object_new_object());
        for (int column = 0; column < TOTAL_COUNT; column++)
            if (column < REACH_COUNT || report->totals[kind][column].count)
                json_put(entry, columns[column],
                         with_amount(json_object_new_object(), report->totals[kind][column]));
    }
    return totals;
}

static json_object *of_growth(const struct growth *growth, double seconds_until_full) {
    json_object *object = json_object_new_object();
    bool is_rising = growth->trend == TREND_RISING;
    json_put_text(object, "trend", trend_names[growth->trend]);
    json_put(object, "doubtful", json_object_new_boolean(growth->is_doubtful));
    json_put_text(object, "cycle", is_rising ? growth->cycle : NULL);
    json_put(object, "bytes_per_cycle", json_of_real(is_rising ? growth->rate.bytes_per_cycle : 0));
    json_put(object, "count_per_cycle", json_of_real(is_rising ? growth->rate.count_per_cycle : 0));
    json_put(object, "bytes_per_second", is_rising ? json_of_real(growth->rate.bytes_per_second) : NULL);
    json_put(object, "seconds_until_full", seconds_until_full < 0 ? NULL : json_of_real(seconds_until_full));
    return object;
}

static json_object *of_path(const struct root_path *path) {
    if (path->root == ROOT_NONE) return NULL;
    json_object *object = json_object_new_object(),
                *root = json_put(object, "root", json_object_new_object());
    json_put_text(root, "kind", root_names[path->root]);
    json_put_text(root, "name", path->name);
    json_put_text(root, "module", path->module);
    json_object *through = json_put(object, "through", json_object_new_array());
    ARRAY_EACH(step, path->steps) {
        json_object *entry = json_append(through, json_object_new_object());
        json_put_text(entry, "kind", step->place ? kind_name(step->kind) : NULL);
        put_source_place(entry, step->place);
    }
    return object;
}

static json_object *of_interior(const struct finding *finding) {
    if (finding->interior == INTERIOR_NONE) return NULL;
    json_object *object = json_object_new_object();
    json_put_number(object, "offset", finding->interior_offset);
    json_put_text(object, "meaning", interior_names[finding->interior]);
    return object;
}

static json_object *of_misuse(const struct finding *finding) {
    if (!finding->facts.is_failed_release) return NULL;
    json_object *object = json_object_new_object();
    json_put_text(object, "mistake", mistake_names[finding->failure.mistake]);
    json_put_number(object, "error", finding->failure.error);
    json_put(object, "leak",
             finding->failure.leak_key ? of_id((uint32_t)(finding->failure.leak_key >> 32)) : NULL);
    json_put(object, "allocation_stack", of_stack(finding->failure.allocation_stack));
    json_put(object, "first_release_stack", of_stack(finding->failure.first_release_stack));
    return object;
}

static json_object *of_pool(const struct finding *finding, bool is_on_host) {
    if (!finding_is_pool(finding) ||
        (finding->facts.kind == KIND_PINNED || finding->facts.kind == KIND_MMAP) != is_on_host)
        return NULL;
    json_object *object = json_object_new_object();
    json_put_number(object, "in_use_bytes", finding->pool_in_use_bytes);
    json_put_number(object, "idle_bytes", finding_idle_bytes(finding));
    return object;
}

static void put_ranks(json_object *object, const struct report *report, const struct finding *finding) {
    SCRATCH_ARENA(arena);
    struct entry alone = entry_of_finding(&arena, finding);
    struct rank_spread spread = ranks_of_entry(&arena, report, &alone);
    json_object *ranks = json_put(object, "ranks", json_object_new_array()),
                *outliers = json_put(object, "outliers", json_object_new_array());
    ARRAY_EACH(share, spread.ranks) {
        json_append(ranks, json_object_new_int(share->rank));
        if (!share->stands_out) continue;
        json_object *outlier = json_append(outliers, json_object_new_object());
        json_put_number(outlier, "rank", share->rank);
        with_amount(outlier, share->amount);
    }
}

static json_object *of_finding(const struct report *report, const struct finding *finding) {
    SCRATCH_ARENA(arena);
    json_object *object = json_object_new_object();
    json_put(object, "id", of_id(finding->id));
    json_put(object, "entry", finding->entry_id ? of_id(finding->entry_id) : NULL);
    json_object *pids = json_put(object, "pids", json_object_new_array());
    ARRAY_EACH(share, finding->shares)
        if (share == finding->shares.items || share[-1].pid != share->pid)
            json_append(pids, json_object_new_int(share->pid));
    put_ranks(object, report, finding);
    json_put_text(object, "verdict", verdict_names[finding->judgement.verdict]);
    json_put_text(object, "rule", rule_names[finding->judgement.rule]);
    json_put_text(object, "kind", kind_name(finding->facts.kind));
    json_put_text(object, "state", state_names[finding->facts.state]);
    json_put_text(object, "owner", owner_names[finding->facts.owner]);
    json_put_text(object, "module", finding->module);
    with_amount(object, finding->amount);
    json_put_figure(object, "device", finding->device);
    json_put_text(object, "call", finding->call);
    json_put_text(object, "release", finding->release);
    json_put_text(object, "trigger", finding->trigger);
    json_object *includes = json_put(object, "includes", json_object_new_array());
    ARRAY_EACH(included, finding->includes) {
        json_object *entry = json_append(includes, json_object_new_object());
        json_put_text(entry, "kind", kind_name(included->kind));
        with_amount(entry, included->amount);
    }
    json_put_text(object, "known", known_names[finding->judgement.known]);
    json_put_text(object, "explanation", finding_explanation(&arena, report, finding));
    json_put(object, "evidence", json_of_texts(finding_evidence(&arena, report, finding)));
    json_put(object, "growth", of_growth(&finding->growth, growth_seconds_until_full(&finding->growth)));
    json_put(object, "held_by", of_path(&finding->held_by));
    json_put(object, "holder", of_variable(finding->variable));
    json_put(object, "interior", of_interior(finding));
    json_put(object, "thread_exited", json_object_new_boolean(finding->thread_exited));
    json_put(object, "misuse", of_misuse(finding));
    json_put(object, "pool", of_pool(finding, false));
    json_put(object, "host_pool", of_pool(finding, true));
    json_put_number(object, "summed_sites", finding->summed_sites);
    json_put(object, "aside", json_object_new_boolean(finding->is_aside));
    json_put(object, "stack", of_stack(finding->stack));
    return object;
}

static json_object *of_entry(const struct report *report, const struct entry *entry) {
    SCRATCH_ARENA(arena);
    json_object *object = json_object_new_object();
    const struct place *line = stack_users_place(entry_lead(entry)->stack);
    json_put(object, "id", of_id(entry->id));
    json_put_text(object, "verdict", verdict_names[entry->verdict]);
    json_put_text(object, "outcome", outcome_names[entry->outcome]);
    json_put_text(object, "title", phrase_title(&arena, entry, report->is_diff));
    put_source_place(object, line);
    json_put_number(object, "bytes", entry->bytes);
    json_put(object, "holder", of_variable(entry_variable(entry)));
    json_object *parts = json_put(object, "parts", json_object_new_array());
    ARRAY_EACH(part, entry->parts)
        json_put_text(json_append(parts, with_amount(json_object_new_object(), part->amount)), "kind",
                      kind_name(part->kind));
    json_put(object, "growth", of_growth(&entry->growth, entry->seconds_until_full));
    json_object *findings = json_put(object, "findings", json_object_new_array());
    ARRAY_EACH(finding, entry->findings) json_append(findings, of_id((*finding)->id));
    ARRAY_EACH(finding, entry->failed_releases) json_append(findings, of_id((*finding)->id));
    return object;
}

void report_write_json(FILE *file, const struct report *report, const struct style *style) {
    SCRATCH_ARENA(arena);
    fprintf(file, "{\"schema\":1,\"outcome\":\"%s\",\n\"processes\":[",
            outcome_names[report_outcome(report)]);
    ARRAY_EACH(process, report->processes) {
        fputs(process == report->processes.items ? "\n" : ",\n", file);
        json_write(file, of_process(report, process));
    }
    fputs("],\n\"totals\":", file);
    json_write(file, of_totals(report));
    fprintf(file, ",\n\"suppressed\":%" PRId64 ",\"unused_rules\":", report->suppressed_count);
    json_write(file, json_of_texts(report->unused_rules));
    fputs(",\"notes\":", file);
    json_write(file, json_of_texts(remark_sentences(&arena, report->notes, NULL)));
    fputs(",\n\"entries\":[", file);
    ARRAY_EACH(entry, report->entries) {
        fputs(entry == report->entries.items ? "\n" : ",\n", file);
        json_write(file, of_entry(report, entry));
    }
    fputs("],\n\"findings\":[", file);
    ARRAY_EACH(finding, report->findings) {
        fputs(finding == report->findings.items ? "\n" : ",\n", file);
        json_write(file, of_finding(report, finding));
    }
    fputs("]}\n", file);
}
