/* Markdown for a bug report to NVIDIA. It will be public, so it is made of chosen fields alone: it has no
 * arguments, host names or folders, and of the user's code only the module's name and offsets. */
#include "report/issue.h"

#include <ctype.h>
#include <inttypes.h>

#include "base/keys.h"
#include "base/units.h"
#include "catalog/makers.h"
#include "report/listing.h"
#include "report/phrases.h"

enum { SHOWN_FINDINGS = 10, SHOWN_FRAMES = 40 };

struct writer {
    FILE *file;
    const struct report *report;
    const struct style *style;
    struct arena *arena;
    struct map seen_modules;
    ARRAY(const struct place *) modules;
};

/* The name of a cycle is the user's text, and may hold a path. It is cut off there. */
static const char *without_path(struct arena *arena, const char *text) {
    for (const char *at = text; *at; at++)
        if (*at == '/' && (at == text || !isalnum((unsigned char)at[-1])))
            return arena_format(arena, "%.*s...", (int)(at - text), text);
    return text;
}

/* A code span is literal whatever it holds, if its fence is longer than any run of backticks within. */
static const char *code(struct writer *writer, const char *text) {
    text = text_made_valid(writer->arena, text && *text ? text : "unknown", true);
    size_t longest = 0;
    for (const char *at = text; (at = strchr(at, '`')); at += strspn(at, "`"))
        if (strspn(at, "`") > longest) longest = strspn(at, "`");
    char *fence = memset(arena_allocate(writer->arena, longest + 2), '`', longest + 1);
    const char *pad = longest ? " " : "";
    return arena_format(writer->arena, "%s%s%s%s%s", fence, pad, text, pad, fence);
}

/* Each line starts with the frame's number, so no name can close the fence. */
static void write_stack(struct writer *writer, struct stack stack, const char *call) {
    fputs("\n```text\n", writer->file);
    size_t number = 0;
    if (call) fprintf(writer->file, "#%-2zu %s\n", number++, text_made_valid(writer->arena, call, true));
    for (const struct place *place = stack.places; place && place < stack.places + stack.count; place++) {
        bool is_inlined = place + 1 < stack.places + stack.count && place->offset &&
                          place[1].offset == place->offset && text_is(place[1].module, place->module);
        if (is_inlined || !text_is(place->language, "native")) continue;
        if (number > SHOWN_FRAMES && !writer->style->lists_all) {
            fputs("...\n", writer->file);
            break;
        }
        const char *line = place->module && place->offset
                               ? arena_format(writer->arena, "%s+0x%" PRIx64, place->module, place->offset)
                           : place->module ? place->module
                                           : "(generated code)";
        if (place->function && place->owner != OWNER_PROGRAM)
            line = arena_format(writer->arena, "%s  %s", line, place->function);
        fprintf(writer->file, "#%-2zu %s\n", number++, text_made_valid(writer->arena, line, true));
        struct key key = {0};
        key_add_text(writer->arena, &key, place->module);
        key_add_text(writer->arena, &key, place->build_id);
        if (place->module && !(*map_at_key(writer->arena, &writer->seen_modules, key))++)
            *ARRAY_ADD(writer->arena, writer->modules) = place;
    }
    fputs("```\n", writer->file);
}

static void write_growth(struct writer *writer, const struct growth *growth) {
    static const char *const trends[] = {[TREND_UNKNOWN] = "the run was too short to tell",
                                         [TREND_ONCE] = "none; it happened once",
                                         [TREND_BOUNDED] = "it levels off",
                                         [TREND_RISING] = "it keeps rising"};
    if (growth->trend != TREND_RISING || !growth->cycle) {
        fprintf(writer->file, "- Growth: %s\n", trends[growth->trend]);
        return;
    }
    fprintf(writer->file, "- Growth: **%s per cycle**; a cycle is %s\n",
            growth->rate.bytes_per_cycle > 0
                ? units_bytes(writer->arena, growth->rate.bytes_per_cycle)
                : arena_format(writer->arena, "%.3g", growth->rate.count_per_cycle),
            code(writer, without_path(writer->arena, growth->cycle)));
}

static void write_finding(struct writer *writer, const struct finding *finding, size_t number) {
    struct arena *arena = writer->arena;
    FILE *file = writer->file;
    bool is_lost = finding->facts.state == STATE_LOST;
    fprintf(file, "\n## %zu. %s %s %s", number, code(writer, finding->module),
            finding->facts.is_failed_release ? "fails to release"
            : is_lost                        ? "loses"
                                             : "keeps",
            kind_is_memory(finding->facts.kind)
                ? kind_noun(finding->facts.kind)
                : units_of(arena, finding->amount.count, kind_noun(finding->facts.kind)));
    if (finding->trigger) fprintf(file, " in %s", code(writer, finding->trigger));
    fprintf(file, "\n\n- Triggered by: %s\n",
            finding->trigger ? code(writer, finding->trigger) : "no public call is on the stack");
    if (finding->facts.is_failed_release)
        fprintf(file, "- Failure: %s returned error %d, %s\n", code(writer, finding->call),
                finding->failure.error, units_of(arena, finding->amount.count, "time"));
    else
        fprintf(file, "- Amount: %s in %s (%s)\n", units_bytes(arena, (double)finding->amount.bytes),
                units_of(arena, finding->amount.count, "allocation"),
                is_lost                    ? "no pointer is left"
                : finding->facts.is_probed ? "never freed"
                                           : state_names[finding->facts.state]);
    ARRAY_EACH(included, finding->includes)
        fprintf(file, "- Also holds: %s\n", phrase_amount(arena, included->kind, included->amount));
    write_growth(writer, &finding->growth);
    if (finding->judgement.known)
        fprintf(file, "- Known pattern: %s\n", code(writer, known_names[finding->judgement.known]));
    const char *probe = issue_probe_command(arena, writer->report, finding);
    fprintf(file, "- To reproduce: %s\n",
            probe ? code(writer, probe) : "culeak has no probe for this call; please attach a small program");
    write_stack(writer, finding->stack, finding->call);
}

/* One line, with each text once, though several processes have it. */
static void write_fact(struct writer *writer, const char *label, text_array texts, const char *otherwise) {
    struct map seen = {0};
    fprintf(writer->file, "- %s:", label);
    ARRAY_EACH(text, texts)
        if (*text && !(*map_at_text(writer->arena, &seen, *text))++)
            fprintf(writer->file, "%s %s", seen.count > 1 ? "," : "", code(writer, *text));
    fprintf(writer->file, "%s%s\n", seen.count ? "" : " ", seen.count ? "" : otherwise);
}

static void write_versions(struct writer *writer) {
    struct arena *arena = writer->arena;
    text_array gpus = {0}, drivers = {0}, interfaces = {0}, toolkit = {0}, libraries = {0}, systems = {0};
    ARRAY_EACH(process, writer->report->processes) {
        ARRAY_EACH(name, process->gpu_names) *ARRAY_ADD(arena, gpus) = *name;
        ARRAY_EACH(name, process->nvidia_libraries) *ARRAY_ADD(arena, libraries) = *name;
        *ARRAY_ADD(arena, drivers) = process->driver_name;
        if (process->driver_version)
            *ARRAY_ADD(arena, interfaces) = arena_format(arena, "%d.%d", process->driver_version / 1000,
                                                         process->driver_version % 1000 / 10);
        *ARRAY_ADD(arena, systems) = issue_distribution(arena, process);
        *ARRAY_ADD(arena, systems) = process->system;
    }
    *ARRAY_ADD(arena, toolkit) = issue_toolkit_version(arena, writer->report);
    fputs("\n## Versions\n\n", writer->file);
    write_fact(writer, "GPU", gpus, "not recorded");
    write_fact(writer, "Driver", drivers, "not recorded");
    write_fact(writer, "CUDA version of the driver", interfaces, "not recorded");
    write_fact(writer, "Toolkit", toolkit, "no shared runtime was loaded; please add `nvcc --version`");
    write_fact(writer, "NVIDIA libraries", libraries, "none recorded");
    write_fact(writer, "OS", systems, "not recorded");
    fputs("- Found with: `culeak " CULEAK_VERSION "`\n", writer->file);
}

static void write_modules(struct writer *writer) {
    if (writer->modules.count) fputs("\n## Build ids\n\n", writer->file);
    ARRAY_EACH(module, writer->modules) {
        const char *version =
            (*module)->version ? (*module)->version : issue_library_version(writer->arena, *module);
        fprintf(writer->file, "- %s", code(writer, (*module)->module));
        if (version) fprintf(writer->file, " (%s)", code(writer, version));
        fprintf(writer->file, ": %s\n", (*module)->build_id ? code(writer, (*module)->build_id) : "none");
    }
}

/* What a C++ runtime loses is NVIDIA's to fix too, when NVIDIA has linked it into a library. */
static bool is_for_nvidia(const struct style *style, const struct finding *finding) {
    bool is_in_theirs = finding->facts.owner == OWNER_RUNTIME && finding->module &&
                        maker_of_module(finding->module) == MAKER_NVIDIA;
    return (finding->facts.owner == OWNER_NVIDIA || is_in_theirs) &&
           (finding->judgement.verdict == VERDICT_UPSTREAM ||
            (style->lists_all && finding->facts.state == STATE_LOST));
}

void report_write_issue(FILE *file, const struct report *report, const struct style *style) {
    SCRATCH_ARENA(arena);
    struct writer writer = {.file = file, .report = report, .style = style, .arena = &arena};
    int64_t count = 0, users = 0;
    ARRAY_EACH(finding, report->findings) count += is_for_nvidia(style, finding);
    ARRAY_EACH(entry, report->entries) users += entry->outcome == OUTCOME_FAULT;
    if (count)
        fprintf(file, "# Memory lost or growing at %s in NVIDIA's libraries\n",
                units_of(&arena, count, "site"));
    else
        fprintf(file, "# %s\n",
                report_has_gap(report) || report->is_sampled
                    ? "Can't tell whether NVIDIA's libraries leak"
                    : "Nothing to report: NVIDIA's libraries were not seen to leak");
    if (users)
        fprintf(file, "\nLeft out: %s in the program or its other libraries, which `culeak report` lists.\n",
                units_of(&arena, users, "problem"));
    if (report_has_gap(report)) fputs("\nThe check is incomplete; `culeak report` says why.\n", file);
    if (report->is_sampled) fputs("\nThe run was sampled, which shows growth but not what is lost.\n", file);
    write_versions(&writer);
    size_t number = 0;
    ARRAY_EACH(finding, report->findings)
        if (is_for_nvidia(style, finding) && (number < SHOWN_FINDINGS || style->lists_all))
            write_finding(&writer, finding, ++number);
    if ((int64_t)number < count)
        fprintf(file, "\n`--all` lists %" PRId64 " more.\n", count - (int64_t)number);
    write_modules(&writer);
}
