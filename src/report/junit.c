/* JUnit XML, for a CI server's table of tests: a failure for each thing to fix, and an error for each gap. */
#include <inttypes.h>
#include <stdlib.h>

#include "report/entries.h"
#include "report/page.h"
#include "report/phrases.h"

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

static void put_other_stack(struct page *page, const char *label, struct stack stack) {
    if (!stack.count) return;
    PAGE_LINE(page, TONE_PLAIN, "%s", label);
    page_stack(page, NULL, stack);
}

static void write_details(FILE *file, const struct report *report, const struct style *style,
                          const struct finding *finding) {
    SCRATCH_ARENA(arena);
    char *text = NULL;
    size_t length = 0;
    struct page page = {.file = checked(open_memstream(&text, &length)),
                        .report = report,
                        .style = &(struct style){.lists_all = style->lists_all},
                        .arena = &arena};
    PAGE_LINE(&page, TONE_PLAIN, "%s", phrase_title(&arena, finding, report->is_diff));
    page_stack(&page, finding->call, finding->stack);
    put_other_stack(&page, "First released at", finding->first_release_stack);
    put_other_stack(&page, "Allocated at", finding->allocation_stack);
    text_array sentences = entry_sentences(&arena, report, finding);
    ARRAY_EACH(sentence, sentences) PAGE_LINE(&page, TONE_PLAIN, "%s", *sentence);
    fclose(page.file);
    write_escaped(file, checked(text), false);
    free(text);
}

/* The name holds no size, so that a server follows the case from run to run. */
static void write_finding(FILE *file, const struct report *report, const struct style *style,
                          const struct finding *finding) {
    SCRATCH_ARENA(arena);
    const struct place *place = stack_main_place(finding->stack);
    const char *where = place ? entry_place_name(&arena, place) : finding->module;
    begin_case(file, verdict_names[finding->verdict],
               arena_format(&arena, "%s from %s [%s]", kind_noun(finding->kind),
                            where ? where : "an unknown place", entry_id(&arena, finding)));
    if (place && place->file) write_attribute(file, "file", place->file);
    if (place && place->file && place->line) fprintf(file, " line=\"%" PRId64 "\"", place->line);
    const char *element = finding_is_entry(finding) ? "failure" : "system-out";
    fprintf(file, "><%s", element);
    if (finding_is_entry(finding)) {
        write_attribute(file, "type", verdict_names[finding->verdict]);
        write_attribute(file, "message", phrase_title(&arena, finding, report->is_diff));
    }
    fputc('>', file);
    write_details(file, report, style, finding);
    fprintf(file, "</%s></testcase>\n", element);
}

/* This case is always there, since servers reject a file with no tests. It passes if nothing was missed. */
static void write_coverage(FILE *file, struct arena *arena, const struct report *report) {
    text_array gaps = entry_gaps(arena, report);
    begin_case(file, "gap", "the whole run was checked");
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
    size_t tests = 1, failures = 0;
    ARRAY_EACH(finding, report->findings) {
        tests += entry_is_listed(report, style, finding);
        failures += finding_is_entry(finding);
    }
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
    ARRAY_EACH(finding, report->findings)
        if (entry_is_listed(report, style, finding)) write_finding(file, report, style, finding);
    text_array lines = entry_notes(&arena, report);
    ARRAY_EACH(process, report->processes)
        if (process->out_of_memory.call) *ARRAY_ADD(&arena, lines) = entry_out_of_memory(&arena, process);
    fputs("<system-out>", file);
    write_escaped(file, phrase_headline(&arena, report), true);
    ARRAY_EACH(line, lines) fputc('\n', file), write_escaped(file, *line, true);
    fputs("</system-out>\n</testsuite>\n</testsuites>\n", file);
}
