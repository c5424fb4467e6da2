/* JUnit XML, for a CI server's table of tests: a failure for each thing to fix, and an error for each gap. */
#include <inttypes.h>
#include <stdlib.h>

#include "report/listing.h"
#include "report/page.h"
#include "report/phrases.h"
#include "report/remarks.h"

/* XML has no way to write most control characters, U+FFFE or U+FFFF, so their bytes are shown as \xNN. */
static void write_escaped(FILE *file, const char *text, bool is_attribute) {
    SCRATCH_ARENA(arena);
    for (const char *at = text_made_valid(&arena, text, is_attribute); *at; at++) {
        if (strchr("<>&\"", *at)) {
            fprintf(file, "&#%d;", *at);
        } else if (text_starts_with(at, "\xef\xbf\xbe") || text_starts_with(at, "\xef\xbf\xbf")) {
            at += 2;
            fprintf(file, "\\xef\\xbf\\x%02x", (unsigned char)*at);
        } else if ((unsigned char)*at < ' ' && *at != '\n') {
            fprintf(file, "\\x%02x", *at);
        } else {
            fputc(*at, file);
        }
    }
}

static void write_attribute(FILE *file, const char *name, const char *value) {
    fprintf(file, " %s=\"", name);
    write_escaped(file, value, true);
    fputc('"', file);
}

static void begin_case(FILE *file, const char *group, const char *name) {
    fprintf(file, "<testcase classname=\"culeak.%s\"", group);
    write_attribute(file, "name", name);
}

static void write_details(FILE *file, const struct report *report, const struct style *style,
                          const struct entry *entry) {
    SCRATCH_ARENA(arena);
    char *text = NULL;
    size_t length = 0;
    struct page page = {.file = checked(open_memstream(&text, &length)),
                        .report = report,
                        .style = &(struct style){.lists_all = style->lists_all},
                        .arena = &arena};
    PAGE_LINE(&page, TONE_PLAIN, "%s", phrase_title(&arena, entry, report->is_diff));
    page_stacks(&page, entry_lead(entry));
    text_array sentences = entry_sentences(&arena, report, entry);
    ARRAY_EACH(sentence, sentences) PAGE_LINE(&page, TONE_PLAIN, "%s", *sentence);
    fclose(page.file);
    write_escaped(file, checked(text), false);
    free(text);
}

static bool is_failure(const struct entry *entry) {
    return entry->outcome == OUTCOME_FAULT && !entry_lead(entry)->is_aside;
}

/* The name holds no size, so that a server follows the case from run to run. */
static void write_entry(FILE *file, const struct report *report, const struct style *style,
                        const struct entry *entry) {
    SCRATCH_ARENA(arena);
    const struct finding *finding = entry_lead(entry);
    const struct place *place = stack_main_place(finding->stack);
    const char *where = place ? listed_place_name(&arena, place) : finding->module;
    begin_case(file, verdict_names[finding->judgement.verdict],
               arena_format(&arena, "%s from %s [%s]", kind_noun(finding->facts.kind),
                            where ? where : "an unknown place", listed_id(&arena, entry->id)));
    if (place && place->file) write_attribute(file, "file", place->file);
    if (place && place->file && place->line) fprintf(file, " line=\"%" PRId64 "\"", place->line);
    const char *element = is_failure(entry) ? "failure" : "system-out";
    fprintf(file, "><%s", element);
    if (is_failure(entry)) {
        write_attribute(file, "type", verdict_names[finding->judgement.verdict]);
        write_attribute(file, "message", phrase_title(&arena, entry, report->is_diff));
    }
    fputc('>', file);
    write_details(file, report, style, entry);
    fprintf(file, "</%s></testcase>\n", element);
}

/* This case is always there, since servers reject a file with no tests. It passes if nothing was missed. */
static void write_coverage(FILE *file, struct arena *arena, const struct report *report) {
    text_array gaps = report_remarks(arena, report, REMARKS_GAPS, true);
    begin_case(file, "gap", report->is_sampled ? "the whole run was sampled" : "the whole run was checked");
    fputc('>', file);
    if (gaps.count) {
        fputs("<error type=\"gap\"", file);
        write_attribute(file, "message", gaps.items[0]);
        fputc('>', file);
        ARRAY_EACH(gap, gaps) write_escaped(file, *gap, true), fputc('\n', file);
        fputs("</error>", file);
    }
    fputs("</testcase>\n", file);
}

void report_write_junit(FILE *file, const struct report *report, const struct style *style) {
    SCRATCH_ARENA(arena);
    const struct process_summary *main_process = report_main_process(report);
    entry_array entries = listed_entries(&arena, report, style);
    size_t tests = 1 + entries.count, failures = 0;
    ARRAY_EACH(entry, entries) failures += is_failure(entry);
    const char *figures =
        arena_format(&arena, "tests=\"%zu\" failures=\"%zu\" errors=\"%d\" time=\"%.3f\"", tests, failures,
                     report_has_gap(report), main_process ? main_process->seconds : 0);
    fprintf(file, "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites %s>\n<testsuite", figures);
    write_attribute(file, "name",
                    main_process && main_process->program
                        ? arena_format(&arena, "culeak %s", path_file_name(main_process->program))
                        : "culeak");
    fprintf(file, " %s skipped=\"0\">\n", figures);
    write_coverage(file, &arena, report);
    ARRAY_EACH(entry, entries) write_entry(file, report, style, entry);
    text_array lines = report_remarks(&arena, report, REMARKS_NOTES, false);
    text_array limits = report_remarks(&arena, report, REMARKS_LIMITS, true);
    ARRAY_EACH(limit, limits) *ARRAY_ADD(&arena, lines) = *limit;
    ARRAY_EACH(process, report->processes)
        if (process->out_of_memory.call) *ARRAY_ADD(&arena, lines) = listed_out_of_memory(&arena, process);
    fputs("<system-out>", file);
    write_escaped(file, phrase_headline(&arena, report), true);
    ARRAY_EACH(line, lines) fputc('\n', file), write_escaped(file, *line, true);
    fputs("</system-out>\n</testsuite>\n</testsuites>\n", file);
}
