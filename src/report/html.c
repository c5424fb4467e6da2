/* The HTML report: the page of report/html/, with the findings as JSON that its scripts draw.
 * The user's text is only ever in that JSON, and the scripts make nothing but text nodes of it. */
#include "base/units.h"
#include "compare/entries.h"
#include "report/books.h"
#include "report/json_values.h"
#include "report/listing.h"
#include "report/phrases.h"
#include "report/remarks.h"
#include "report/variables.h"

#define INCLUDE(file) ".incbin \"" PAGE_FOLDER file "\"\n"
#define EMBED(name, parts) __asm__(".pushsection .rodata\n" #name ":\n" parts ".byte 0\n.popsection")

extern const char page_markup[], page_style[], page_script[];
EMBED(page_markup, INCLUDE("page.html"));
EMBED(page_style, INCLUDE("page.css"));
EMBED(page_script, INCLUDE("common.js") INCLUDE("chart.js") INCLUDE("overview.js") INCLUDE("flame.js")
                       INCLUDE("growth.js") INCLUDE("holders.js") INCLUDE("findings.js") INCLUDE("main.js"));

enum { SHOWN_HOLDERS = 8 };

/* Stacks share most of their frames, so each frame is written once and stacks hold its number. */
struct writer {
    const struct report *report;
    struct arena *arena;
    struct map place_numbers;
    ARRAY(const struct place *) places;
};

/* Without a '<', nothing in the value can end its script element. */
static void write_value(FILE *file, json_object *value) {
    const char *text =
        json_object_to_json_string_ext(value, JSON_C_TO_STRING_PLAIN | JSON_C_TO_STRING_NOSLASHESCAPE);
    for (const char *end; *(end = strchrnul(text, '<')); text = end + 1) {
        fwrite(text, 1, (size_t)(end - text), file);
        fputs("\\u003c", file);
    }
    fputs(text, file);
    json_object_put(value);
}

static json_object *of_numbers(const double *numbers, size_t count) {
    json_object *array = json_object_new_array();
    for (size_t i = 0; i < count; i++) json_append(array, json_of_real(numbers[i]));
    return array;
}
#define OF_NUMBERS(...) of_numbers((double[]){__VA_ARGS__}, COUNT_OF(((double[]){__VA_ARGS__})))

static json_object *of_stack(struct writer *writer, struct stack stack) {
    json_object *array = json_object_new_array();
    for (size_t i = 0; i < stack.count; i++) {
        const struct place *place = &stack.places[i];
        uint64_t *link = map_at_place(writer->arena, &writer->place_numbers, place);
        if (!*link) *ARRAY_ADD(writer->arena, writer->places) = place, *link = writer->places.count;
        json_append(array, json_object_new_int64((int64_t)*link - 1));
    }
    return array;
}

static json_object *of_place(const struct place *place) {
    SCRATCH_ARENA(arena);
    json_object *object = json_object_new_object();
    json_put_text(object, "where", phrase_location(&arena, place));
    bool is_start_up = text_is(place->function, "_start"); /* libc's, though it is linked into the program. */
    json_put_text(object, "owner", owner_names[is_start_up ? OWNER_RUNTIME : place->owner]);
    if (place->function) json_put_text(object, "name", place->function);
    if (place->module) json_put_text(object, "module", place->module);
    if (place->file) json_put_text(object, "file", place->file);
    if (place->source) json_put_text(object, "source", place->source);
    if (!text_is(place->language, "native")) json_put_text(object, "language", place->language);
    if (place->is_users && !is_start_up) json_put_number(object, "isUsers", 1);
    return object;
}

static void put_amount(json_object *object, enum kind kind, struct amount amount) {
    json_put_text(object, "kind", kind_name(kind));
    json_put_number(object, "bytes", amount.bytes);
    json_put_number(object, "count", amount.count);
}

static json_object *of_holder_path(struct arena *arena, const struct root_path *path) {
    text_array steps = {0};
    *ARRAY_ADD(arena, steps) = arena_format(arena, "%s%s%s%s%s", root_names[path->root],
                                            path->name ? " " : "", path->name ? path->name : "",
                                            path->module ? " in " : "", path->module ? path->module : "");
    ARRAY_EACH(step, path->steps)
        *ARRAY_ADD(arena, steps) = step->place ? arena_format(arena, "%s from %s", kind_noun(step->kind),
                                                              phrase_location(arena, step->place))
                                               : "...";
    return json_of_texts(steps);
}

static json_object *of_finding(struct writer *writer, const struct finding *finding) {
    SCRATCH_ARENA(arena);
    const struct report *report = writer->report;
    json_object *object = json_object_new_object();
    json_put_text(object, "id", listed_id(&arena, finding->id));
    struct entry alone = entry_of_finding(&arena, finding);
    json_put_text(object, "verdict", verdict_names[finding->judgement.verdict]);
    json_put_text(object, "title", phrase_title(&arena, &alone, report->is_diff));
    put_amount(object, finding->facts.kind, finding->amount);
    json_put_text(object, "state", state_names[finding->facts.state]);
    json_put_text(object, "owner", owner_names[finding->facts.owner]);
    json_put_text(object, "trend", trend_names[finding->growth.trend]);
    json_put_text(object, "module", finding->module);
    json_put_text(object, "call", finding->call);
    json_put(object, "sentences", json_of_texts(entry_sentences(&arena, report, &alone)));
    json_put(object, "stack", of_stack(writer, finding->stack));
    if (finding->device >= 0) json_put_number(object, "device", finding->device);
    if (finding->trigger) json_put_text(object, "trigger", finding->trigger);
    if (finding->judgement.known) json_put_text(object, "known", known_names[finding->judgement.known]);
    if (finding->summed_sites) json_put_number(object, "summedSites", finding->summed_sites);
    if (finding->is_aside) json_put_number(object, "isAside", 1);
    if (finding->held_by.root != ROOT_NONE)
        json_put(object, "heldBy", of_holder_path(&arena, &finding->held_by));
    if (finding->facts.is_failed_release) {
        json_put_number(object, "isFailedRelease", 1);
        json_put(object, "allocatedAt", of_stack(writer, finding->failure.allocation_stack));
        json_put(object, "firstReleasedAt", of_stack(writer, finding->failure.first_release_stack));
    }
    json_object *array = json_put(object, "includes", json_object_new_array());
    ARRAY_EACH(included, finding->includes) {
        json_object *entry = json_append(array, json_object_new_object());
        put_amount(entry, included->kind, included->amount);
        if (included->device >= 0) json_put_number(entry, "device", included->device);
    }
    array = json_put(object, "shares", json_object_new_array());
    ARRAY_EACH(share, finding->shares)
        json_append(array, OF_NUMBERS(share->pid, share->rank, share->amount.bytes, share->amount.count));
    array = json_put(object, "curve", json_object_new_array());
    ARRAY_EACH(point, finding->curve)
        json_append(array, OF_NUMBERS(point->seconds, point->amount.bytes, point->amount.count));
    return object;
}

/* Its sites are given by their positions among the written findings, since two may have the same id. */
static json_object *of_entry(const struct report *report, const struct entry *entry,
                             const int64_t *positions) {
    SCRATCH_ARENA(arena);
    json_object *object = json_object_new_object();
    json_put_text(object, "id", listed_id(&arena, entry->id));
    json_put_text(object, "label", phrase_label(report, entry));
    json_put_text(object, "verdict", verdict_names[entry->verdict]);
    json_put_text(object, "title", phrase_title(&arena, entry, report->is_diff));
    json_put_text(object, "outcome", outcome_names[entry->outcome]);
    json_put(object, "sentences", json_of_texts(entry_sentences(&arena, report, entry)));
    json_object *sites = json_put(object, "sites", json_object_new_array());
    ARRAY_EACH(finding, entry->findings)
        json_append(sites, json_object_new_int64(positions[*finding - report->findings.items]));
    return object;
}

static json_object *of_out_of_memory(struct writer *writer, const struct process_summary *process) {
    json_object *object = json_object_new_object();
    json_put_text(object, "title", listed_out_of_memory(writer->arena, process));
    json_put(object, "seconds", json_of_real(process->out_of_memory.seconds));
    json_put(object, "stack", of_stack(writer, process->out_of_memory.stack));
    json_object *holders = json_put(object, "holders", json_object_new_array());
    card_row_array rows = card_rows(writer->arena, process, SHOWN_HOLDERS);
    ARRAY_EACH(row, rows) {
        json_object *entry = json_append(holders, json_object_new_object());
        json_put_number(entry, "bytes", row->bytes);
        json_put_text(entry, "title", row->title);
        json_put(entry, "stack", of_stack(writer, row->stack));
    }
    json_put(object, "advice", json_of_texts(out_of_memory_advice(writer->arena, &process->out_of_memory)));
    return object;
}

static json_object *of_point(const struct memory_point *point) {
    json_object *object = json_object_new_object();
    json_put(object, "seconds", json_of_real(point->seconds));
    json_put_number(object, "blocks", point->host_bytes);
    json_put_number(object, "resident", point->resident_bytes);
    json_put_number(object, "files", point->file_bytes);
    json_put_number(object, "nvml", point->nvml_bytes);
    json_object *parts = json_put(object, "gpu", json_object_new_array());
    for (int part = 0; part < GPU_PART_COUNT; part++)
        json_append(parts, json_object_new_int64(point->gpu_parts[part]));
    return object;
}

static json_object *of_process(struct writer *writer, const struct process_summary *process) {
    json_object *object = json_object_new_object();
    json_put_number(object, "pid", process->pid);
    json_put_number(object, "rank", process->rank);
    json_put(object, "command", json_of_texts(process->command));
    json_put_text(object, "ending", phrase_ending(writer->arena, process));
    json_put(object, "start", json_of_real(process->start_seconds));
    json_put(object, "seconds", json_of_real(process->seconds));
    json_put_number(object, "isMain", process == report_main_process(writer->report));
    json_put_number(object, "usesCuda", process->uses_cuda);
    json_put_text(object, "driver", process->driver_name);
    json_put_text(object, "gpuProblem", gpu_source_problem(&process->books));
    json_put(object, "gpus", json_of_texts(process->gpu_names));
    json_object *array = json_put(object, "timeline", json_object_new_array());
    ARRAY_EACH(point, process->timeline) json_append(array, of_point(point));
    array = json_put(object, "cycles", json_object_new_array());
    ARRAY_EACH(cycle, process->cycles) {
        json_object *entry = json_append(array, json_object_new_object());
        json_put_text(entry, "name", cycle->name);
        json_put_number(entry, "count", cycle->count);
        json_put(entry, "seconds", of_numbers(cycle->sampled_seconds.items, cycle->sampled_seconds.count));
    }
    if (process->tensor_peak.holders.count)
        json_put_text(object, "peak", tensor_peak_sentence(writer->arena, &process->tensor_peak));
    array = json_put(object, "holders", json_object_new_array());
    ARRAY_EACH(variable, process->variables) {
        json_object *entry = json_append(array, json_object_new_object());
        json_put_text(entry, "path", variable->texts[PATH_WHOLE]);
        json_put_text(entry, "scope", variable->texts[PATH_SCOPE]);
        json_put_text(entry, "shape", variable->texts[PATH_SHAPE]);
        json_put_number(entry, "bytes", variable->bytes);
    }
    if (process->out_of_memory.call) json_put(object, "outOfMemory", of_out_of_memory(writer, process));
    return object;
}

static json_object *of_run(struct writer *writer) {
    const struct report *report = writer->report;
    json_object *object = json_object_new_object();
    json_put_text(object, "version", CULEAK_VERSION);
    json_put_text(object, "headline", phrase_headline(writer->arena, report));
    json_put_number(object, "isDiff", report->is_diff);
    json_put_number(object, "suppressed", report->suppressed_count);
    json_put(object, "gaps", json_of_texts(report_remarks(writer->arena, report, REMARKS_GAPS, true)));
    json_put_text(object, "outcome", outcome_names[report_outcome(report)]);
    json_put(object, "limits", json_of_texts(report_remarks(writer->arena, report, REMARKS_LIMITS, true)));
    json_put(object, "notes", json_of_texts(report_remarks(writer->arena, report, REMARKS_NOTES, false)));
    json_object *places = json_put(object, "kindPlaces", json_object_new_object());
    for (int kind = 0; kind < KIND_COUNT; kind++)
        json_put_text(places, kind_name(kind),
                      kind_has(kind, KIND_HOST_MEMORY)  ? "host"
                      : kind_has(kind, KIND_PIECE)      ? "pool"
                      : kind_has(kind, KIND_GPU_MEMORY) ? "gpu"
                                                        : "handle");
    json_object *titles = json_put(object, "gpuParts", json_object_new_array());
    for (int part = 0; part < GPU_PART_COUNT; part++)
        json_append(titles, json_of_text(gpu_part_title((enum gpu_part)part)));
    json_object *processes = json_put(object, "processes", json_object_new_array());
    ARRAY_EACH(process, report->processes) json_append(processes, of_process(writer, process));
    return object;
}

static void write_data(FILE *file, const struct report *report) {
    SCRATCH_ARENA(arena);
    struct writer writer = {.report = report, .arena = &arena};
    fputs("{\"run\":", file);
    write_value(file, of_run(&writer));
    fputs(",\n\"findings\":[", file);
    int64_t *positions = ARENA_NEW(&arena, int64_t, report->findings.count), written = 0;
    ARRAY_EACH(finding, report->findings) {
        if (finding->failure.leak_key) continue;
        fputs(written ? ",\n" : "\n", file);
        write_value(file, of_finding(&writer, finding));
        positions[finding - report->findings.items] = written++;
    }
    fputs("],\n\"entries\":[", file);
    ARRAY_EACH(entry, report->entries) {
        fputs(entry == report->entries.items ? "\n" : ",\n", file);
        write_value(file, of_entry(report, entry, positions));
    }
    fputs("],\n\"places\":[", file);
    ARRAY_EACH(place, writer.places) {
        fputs(place == writer.places.items ? "\n" : ",\n", file);
        write_value(file, of_place(*place));
    }
    fputs("]}", file);
}

/* Writes the markup up to the slot, and returns what follows it. */
static const char *write_until(FILE *file, const char *markup, const char *slot) {
    const char *end = strstr(markup, slot);
    fwrite(markup, 1, (size_t)(end - markup), file);
    return end + strlen(slot);
}

void report_write_html(FILE *file, const struct report *report, const struct style *style) {
    const char *rest = write_until(file, page_markup, "/*STYLE*/");
    fputs(page_style, file);
    rest = write_until(file, rest, "/*DATA*/");
    write_data(file, report);
    rest = write_until(file, rest, "/*SCRIPT*/");
    fputs(page_script, file);
    fputs(rest, file);
}
