/* SARIF 2.1.0, for code scanning and editors. It is written one result at a time. */
#include <ctype.h>
#include <inttypes.h>
#include <limits.h>
#include <unistd.h>

#include "report/json_values.h"
#include "report/listing.h"
#include "report/phrases.h"
#include "report/remarks.h"

enum { SHOWN_STACKS = 10 };
enum { SARIF_GAP = VERDICT_COUNT, SARIF_OUT_OF_MEMORY, SARIF_DOUBT, SARIF_RULE_COUNT };

static const struct {
    const char *id, *level, *description;
} rules[SARIF_RULE_COUNT] = {
    [VERDICT_LEAK] = {"leak", "error", "A resource was never released."},
    [VERDICT_MISUSE] = {"misuse", "error", "A release failed, or registered memory was freed."},
    [VERDICT_GROWING] = {"growing", "warning", "What a site holds keeps rising."},
    [VERDICT_UPSTREAM] = {"upstream", "note", "Other people's code lost it, or keeps more and more."},
    [VERDICT_HARMLESS] = {"harmless", "none", "A known pattern that does not grow."},
    [VERDICT_HELD] = {"held", "none", "Still in use, and not seen to grow."},
    [SARIF_GAP] = {"gap", "error", "Part of the run went unobserved, so a leak may be missing."},
    [SARIF_OUT_OF_MEMORY] = {"out-of-memory", "warning", "An allocation failed for lack of memory."},
    [SARIF_DOUBT] = {"doubt", "warning", "A rise that can't be judged, or a limit that was reached."},
};

struct writer {
    FILE *file;
    const char *root; /* The current folder and a slash: code scanning wants paths within the checkout. */
    const char *program;
    size_t result_count;
};

static json_object *put_object(json_object *parent, const char *key) {
    return json_put(parent, key, json_object_new_object());
}

/* In a message, braces make a placeholder and "[text](target)" makes a link. */
static void put_message(json_object *object, const char *key, const char *text) {
    SCRATCH_ARENA(arena);
    char *escaped = arena_allocate(&arena, 2 * strlen(text) + 1), *end = escaped;
    bool looks_linked = strstr(text, "](");
    for (; *text; text++) {
        if (*text == '{' || *text == '}') *end++ = *text;
        if (looks_linked && strchr("[]\\", *text)) *end++ = '\\';
        *end++ = *text;
    }
    json_put_text(put_object(object, key), "text", escaped);
}

static const char *uri_of(struct arena *arena, const char *path) {
    char *encoded = arena_allocate(arena, 3 * strlen(path) + 1), *end = encoded;
    for (const unsigned char *at = (const unsigned char *)path; *at; at++)
        end += snprintf(end, 4, (*at < 0x80 && isalnum(*at)) || strchr("/-._~+", *at) ? "%c" : "%%%02X", *at);
    return *path == '/' ? arena_format(arena, "file://%s", encoded) : encoded;
}

/* R's frames have no file, and Python's may have one such as "<string>". */
static const char *path_of(const struct place *place) {
    return place->file && *place->file != '<' ? place->file : place->module_path;
}

/* Code scanning refuses a result whose location is in no file. NULL stands for the program. */
static const struct place *place_of_result(struct stack stack) {
    const struct place *first = NULL;
    for (const struct place *place = stack.places; place && place < stack.places + stack.count; place++) {
        if (!path_of(place)) continue;
        if (place->is_users) return place;
        if (!first) first = place;
    }
    return first;
}

static json_object *of_location(const struct writer *writer, const struct place *place) {
    SCRATCH_ARENA(arena);
    json_object *location = json_object_new_object();
    const char *path = place ? path_of(place) : writer->program;
    if (path && *path) {
        bool has_line = place && path == place->file && place->line > 0;
        if (writer->root && text_starts_with(path, writer->root)) path += strlen(writer->root);
        json_object *physical = put_object(location, "physicalLocation"),
                    *artifact = put_object(physical, "artifactLocation");
        json_put_text(artifact, "uri", uri_of(&arena, path));
        if (*path != '/') json_put_text(artifact, "uriBaseId", "SRCROOT");
        if (has_line) {
            json_object *region = put_object(physical, "region");
            json_put_number(region, "startLine", place->line);
            if (place->source) json_put_text(put_object(region, "snippet"), "text", place->source);
        }
    }
    if (!place) return location;
    json_object *logical = json_append(json_put(location, "logicalLocations", json_object_new_array()),
                                       json_object_new_object());
    json_put_text(logical, "fullyQualifiedName", listed_place_name(&arena, place));
    json_put_text(logical, "kind", "function");
    return location;
}

static void add_stack(const struct writer *writer, json_object *result, const char *label,
                      struct stack stack) {
    if (!stack.count) return;
    json_object *stacks = json_object_object_get(result, "stacks");
    json_object *object = json_append(stacks ? stacks : json_put(result, "stacks", json_object_new_array()),
                                      json_object_new_object());
    put_message(object, "message", label);
    json_object *frames = json_put(object, "frames", json_object_new_array());
    for (size_t i = 0; i < stack.count; i++) {
        json_object *frame = json_append(frames, json_object_new_object());
        json_put(frame, "location", of_location(writer, &stack.places[i]));
        if (stack.places[i].module) json_put_text(frame, "module", stack.places[i].module);
    }
}

static json_object *new_result(const struct writer *writer, int rule, const char *text, struct stack stack) {
    json_object *result = json_object_new_object();
    json_put_text(result, "ruleId", rules[rule].id);
    json_put_number(result, "ruleIndex", rule);
    json_put_text(result, "kind", text_is(rules[rule].level, "none") ? "informational" : "fail");
    json_put_text(result, "level", rules[rule].level);
    put_message(result, "message", text);
    json_append(json_put(result, "locations", json_object_new_array()),
                of_location(writer, place_of_result(stack)));
    return result;
}

static void write_result(struct writer *writer, json_object *result) {
    fputs(writer->result_count++ ? ",\n" : "\n", writer->file);
    json_write(writer->file, result);
}

static int rule_of(const struct entry *entry) {
    return entry->verdict == VERDICT_HELD && entry->outcome == OUTCOME_DOUBT ? SARIF_DOUBT
                                                                             : (int)entry->verdict;
}

static void write_entry(struct writer *writer, const struct report *report, const struct entry *entry) {
    SCRATCH_ARENA(arena);
    const struct finding *lead = entry_lead(entry);
    const char *text = arena_format(&arena, "%s.", phrase_title(&arena, entry, report->is_diff));
    text_array sentences = entry_sentences(&arena, report, entry);
    ARRAY_EACH(sentence, sentences) text = arena_format(&arena, "%s %s", text, *sentence);
    json_object *result = new_result(writer, rule_of(entry), text, lead->stack);
    if (lead->is_aside && entry->verdict <= VERDICT_GROWING) json_put_text(result, "level", "note");
    for (size_t i = 0; i < entry->findings.count && i < SHOWN_STACKS; i++) {
        const struct finding *finding = entry->findings.items[i];
        add_stack(writer, result, finding->call ? finding->call : "Allocated at", finding->stack);
    }
    add_stack(writer, result, "First released at", lead->failure.first_release_stack);
    add_stack(writer, result, "Allocated at", lead->failure.allocation_stack);
    json_put_text(put_object(result, "partialFingerprints"), "culeakSite/v1",
                  arena_format(&arena, "%016" PRIx64, lead->loose_key));
    json_object *properties = put_object(result, "properties");
    json_put_text(properties, "id", listed_id(&arena, lead->id));
    json_put_text(properties, "kind", kind_name(lead->facts.kind));
    json_put_text(properties, "state", state_names[lead->facts.state]);
    json_put_text(properties, "owner", owner_names[lead->facts.owner]);
    json_put_text(properties, "trend", trend_names[entry->growth.trend]);
    ARRAY_EACH(part, entry->parts) {
        if (part->kind != lead->facts.kind) continue;
        json_put_number(properties, "bytes", part->amount.bytes);
        json_put_number(properties, "count", part->amount.count);
    }
    write_result(writer, result);
}

static json_object *of_tool(void) {
    json_object *tool = json_object_new_object(), *driver = put_object(tool, "driver");
    json_put_text(driver, "name", "culeak");
    json_put_text(driver, "version", CULEAK_VERSION);
    json_object *array = json_put(driver, "rules", json_object_new_array());
    for (int i = 0; i < SARIF_RULE_COUNT; i++) {
        json_object *rule = json_append(array, json_object_new_object());
        json_put_text(rule, "id", rules[i].id);
        put_message(rule, "shortDescription", rules[i].description);
        json_put_text(put_object(rule, "defaultConfiguration"), "level", rules[i].level);
    }
    return tool;
}

static json_object *of_invocation(struct arena *arena, const struct report *report) {
    json_object *invocation = json_object_new_object();
    json_put(invocation, "executionSuccessful", json_object_new_boolean(!report_has_gap(report)));
    json_object *array = json_put(invocation, "toolExecutionNotifications", json_object_new_array());
    text_array notes = report_remarks(arena, report, REMARKS_NOTES, false);
    ARRAY_EACH(note, notes) {
        json_object *notification = json_append(array, json_object_new_object());
        json_put_text(notification, "level", "note");
        put_message(notification, "message", *note);
    }
    return invocation;
}

void report_write_sarif(FILE *file, const struct report *report, const struct style *style) {
    SCRATCH_ARENA(arena);
    const struct process_summary *main_process = report_main_process(report);
    struct writer writer = {.file = file, .program = main_process ? main_process->program : NULL};
    char folder[PATH_MAX];
    if (getcwd(folder, sizeof folder)) writer.root = arena_format(&arena, "%s/", folder[1] ? folder : "");
    fputs("{\"$schema\":\"https://json.schemastore.org/sarif-2.1.0.json\",\"version\":\"2.1.0\","
          "\"runs\":[{\n\"tool\":",
          file);
    json_write(file, of_tool());
    if (writer.root)
        fprintf(file, ",\n\"originalUriBaseIds\":{\"SRCROOT\":{\"uri\":\"%s\"}}",
                uri_of(&arena, writer.root));
    fputs(",\n\"invocations\":[", file);
    json_write(file, of_invocation(&arena, report));
    fputs("],\n\"results\":[", file);
    /* A gap is a result, since viewers show a run without results as clean. */
    text_array gaps = report_remarks(&arena, report, REMARKS_GAPS, true);
    ARRAY_EACH(gap, gaps) write_result(&writer, new_result(&writer, SARIF_GAP, *gap, (struct stack){0}));
    text_array limits = report_remarks(&arena, report, REMARKS_LIMITS, true);
    ARRAY_EACH(limit, limits)
        write_result(&writer, new_result(&writer, SARIF_DOUBT, *limit, (struct stack){0}));
    entry_array entries = listed_entries(&arena, report, style);
    ARRAY_EACH(entry, entries) write_entry(&writer, report, entry);
    ARRAY_EACH(process, report->processes) {
        if (!process->out_of_memory.call) continue;
        struct stack stack = process->out_of_memory.stack;
        json_object *result =
            new_result(&writer, SARIF_OUT_OF_MEMORY, listed_out_of_memory(&arena, process), stack);
        add_stack(&writer, result, process->out_of_memory.call, stack);
        write_result(&writer, result);
    }
    fputs("]}]}\n", file);
}
