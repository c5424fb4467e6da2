#include <ctype.h>

#include "base/units.h"
#include "import/explain.h"
#include "report/page.h"
#include "report/phrases.h"

enum { SHOWN_ENTRIES = 20, SHOWN_GROUPS = 10, SHOWN_REMARKS = 8 };

struct group {
    const struct finding *first;
    struct amount amount;
};

static void put_headline(struct page *page) {
    int64_t counts[VERDICT_COUNT] = {0};
    ARRAY_EACH(finding, page->report->findings) counts[finding->verdict]++;
    bool has_gap = report_has_gap(page->report), has_both = counts[VERDICT_LEAK] && counts[VERDICT_MISUSE];
    const char *leaks = counts[VERDICT_LEAK] ? units_of(page->arena, counts[VERDICT_LEAK], "leak") : "";
    const char *misuses =
        counts[VERDICT_MISUSE] ? units_of(page->arena, counts[VERDICT_MISUSE], "misuse") : "";
    if (*leaks || *misuses)
        PAGE_LINE(page, TONE_BAD, "culeak: %s%s%s in this log%s", leaks, has_both ? " and " : "", misuses,
                  has_gap ? ", which is incomplete" : "");
    else if (has_gap)
        PAGE_LINE(page, TONE_WARNING, "culeak: can't tell from this log whether there are leaks");
    else
        PAGE_LINE(page, TONE_GOOD, "culeak: nothing in this log is yours to fix");
}

static void put_remarks(struct page *page, bool gaps) {
    const struct report *report = page->report;
    const char *label = gaps ? "GAP  " : "Note: ";
    size_t count = 0;
    ARRAY_EACH(process, report->processes) {
        const char *whose = report->processes.count > 1 && process->pid
                                ? arena_format(page->arena, "pid %d: ", process->pid)
                                : "";
        ARRAY_EACH(text, gaps ? process->gaps : process->notes)
            if (++count <= SHOWN_REMARKS || page->style->lists_all)
                PAGE_LINE(page, TONE_PLAIN, "%s%s%s", label, whose, *text);
    }
    if (count > SHOWN_REMARKS && !page->style->lists_all)
        PAGE_LINE(page, TONE_PLAIN, "%sand %zu more", label, count - SHOWN_REMARKS);
    ARRAY_EACH(text, gaps ? report->gaps : report->notes) PAGE_LINE(page, TONE_PLAIN, "%s%s", label, *text);
}

static bool is_entry(const struct page *page, const struct finding *finding) {
    return page->style->lists_all || finding_is_entry(finding) ||
           (finding->owner == OWNER_PROGRAM && finding->verdict == VERDICT_HELD &&
            finding->state != STATE_REACHABLE);
}

static void put_entries(struct page *page) {
    size_t numbers[VERDICT_COUNT] = {0}, count = 0;
    ARRAY_EACH(finding, page->report->findings) {
        if (!is_entry(page, finding) || (++count > SHOWN_ENTRIES && !page->style->lists_all)) continue;
        char *label = arena_copy(page->arena, verdict_names[finding->verdict]);
        for (char *letter = label; *letter; letter++) *letter = (char)toupper(*letter);
        page_end_line(page);
        page_put(page, finding_is_entry(finding) ? TONE_BAD : TONE_FAINT, "%s %zu", label,
                 ++numbers[finding->verdict]);
        PAGE_LINE(page, TONE_STRONG, "  %s",
                  finding->state == STATE_UNSCANNED && !finding->amount.bytes
                      ? "host memory of unknown size"
                      : phrase_title(page->arena, finding, false));
        page_stack(page, finding->call, finding->stack);
        PAGE_LINE(page, TONE_PLAIN, "  %s", finding->explanation);
    }
    if (count > SHOWN_ENTRIES && !page->style->lists_all)
        PAGE_LINE(page, TONE_STRONG, "... and %zu more; --all lists them.", count - SHOWN_ENTRIES);
    if (count) page_end_line(page);
}

static void put_group(struct page *page, const struct group *group) {
    const struct finding *first = group->first;
    page_put(page, first->verdict == VERDICT_UPSTREAM ? TONE_WARNING : TONE_FAINT, "  %-8s",
             verdict_names[first->verdict]);
    PAGE_LINE(page, TONE_PLAIN, " %9s  %s: %s%s%s",
              group->amount.bytes ? units_bytes(page->arena, (double)group->amount.bytes) : "?",
              first->module ? first->module : "unknown code",
              units_of(page->arena, group->amount.count, "block"), first->trigger ? " from " : "",
              first->trigger ? first->trigger : "");
    PAGE_LINE(page, TONE_FAINT, "%22s%s", "", first->explanation);
}

static void put_groups(struct page *page, bool users) {
    ARRAY(struct group) groups = {0};
    struct map links = {0};
    ARRAY_EACH(finding, page->report->findings) {
        if (is_entry(page, finding) || (finding->owner == OWNER_PROGRAM) != users) continue;
        uint64_t *link =
            map_at(page->arena, &links,
                   hash_text(hash_text(hash_text(finding->verdict, finding->module), finding->trigger),
                             finding->explanation));
        if (!*link) ARRAY_ADD(page->arena, groups)->first = finding, *link = groups.count;
        log_add_amount(&ROW(groups, *link)->amount, finding->amount);
        ARRAY_EACH(included, finding->includes) log_add_amount(&ROW(groups, *link)->amount, included->amount);
    }
    if (groups.count)
        PAGE_LINE(page, TONE_STRONG, "%s", users ? "Yours, and harmless or still reachable" : "Not yours");
    for (size_t i = 0; i < groups.count && i < SHOWN_GROUPS; i++) put_group(page, &groups.items[i]);
    if (groups.count > SHOWN_GROUPS)
        PAGE_LINE(page, TONE_PLAIN, "  ... and %zu more; --all lists them.", groups.count - SHOWN_GROUPS);
}

void explain_write_text(FILE *file, const struct report *report, const struct style *style) {
    SCRATCH_ARENA(arena);
    struct page page = {file, report, style, &arena};
    put_headline(&page);
    put_remarks(&page, true);
    put_entries(&page);
    put_groups(&page, true);
    put_groups(&page, false);
    put_remarks(&page, false);
}
