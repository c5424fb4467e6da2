/* The text report: the answer, then what the user must fix, worst first, then the rest in a few lines. */
#include <ctype.h>

#include "analysis/pools.h"
#include "analysis/ranks.h"
#include "base/units.h"
#include "report/page.h"
#include "report/phrases.h"

enum { SHOWN_ENTRIES = 20, SHOWN_GAPS = 8, SHOWN_HOLDERS = 5, SHOWN_PIDS = 8 };

static const char *upper_case(struct arena *arena, const char *text) {
    char *copy = arena_copy(arena, text);
    for (char *letter = copy; *letter; letter++) *letter = (char)toupper(*letter);
    return copy;
}

static void put_remark(struct page *page, const char *label, const struct process_summary *process,
                       const char *text, size_t *count) {
    if (++*count > SHOWN_GAPS && !page->style->lists_all) return;
    page_put(page, *label == 'G' ? TONE_WARNING : TONE_FAINT, "%s", label);
    if (process && process->rank >= 0)
        page_put(page, TONE_PLAIN, "%s (rank %d, pid %d): ", path_file_name(process->program), process->rank,
                 process->pid);
    else if (process && page->report->processes.count > 1)
        page_put(page, TONE_PLAIN, "%s (pid %d): ", path_file_name(process->program), process->pid);
    PAGE_LINE(page, TONE_PLAIN, "%s", text);
}

static void put_remarks(struct page *page, bool gaps) {
    const char *label = gaps ? "GAP  " : "Note: ";
    size_t count = 0;
    ARRAY_EACH(text, gaps ? page->report->gaps : page->report->notes)
        put_remark(page, label, NULL, *text, &count);
    ARRAY_EACH(process, page->report->processes)
        ARRAY_EACH(text, gaps ? process->gaps : process->notes)
            if (gaps || !process->is_aside || page->style->lists_all)
                put_remark(page, label, process, *text, &count);
    if (count > SHOWN_GAPS && !page->style->lists_all)
        PAGE_LINE(page, TONE_PLAIN, "%sand %zu more", label, count - SHOWN_GAPS);
}

static bool put_ranks(struct page *page, const struct finding *finding) {
    struct arena *arena = page->arena;
    struct rank_spread spread = ranks_of_finding(arena, page->report, finding);
    size_t count = spread.ranks.count, all = page->report->rank_count;
    if (!count) return false;
    page_put(page, TONE_FAINT, "  In rank%s %s", count > 1 ? "s" : "", ranks_describe(arena, spread, false));
    if (all > 1) page_put(page, TONE_FAINT, " (%zu of %zu)", count, all);
    page_put(page, TONE_FAINT, ".");
    const struct rank_share *largest = NULL;
    size_t outliers = 0;
    ARRAY_EACH(share, spread.ranks)
        if (share->stands_out && (!outliers++ || amount_size(share->amount) > amount_size(largest->amount)))
            largest = share;
    if (largest && outliers < count)
        page_put(
            page, TONE_WARNING, " %s %s %s %s, against a median of %s.", outliers > 1 ? "Ranks" : "Rank",
            ranks_describe(arena, spread, true), outliers > 1 ? "stand out with up to" : "stands out with",
            units_amount(arena, finding->kind, largest->amount.count, largest->amount.bytes),
            kind_is_memory(finding->kind) ? units_bytes(arena, (double)spread.typical.bytes)
                                          : arena_format(arena, "%lld", (long long)spread.typical.count));
    page_end_line(page);
    return true;
}

static void put_processes(struct page *page, const struct finding *finding) {
    if (put_ranks(page, finding)) return;
    if (page->report->processes.count < 2 || !finding->shares.count) return;
    page_put(page, TONE_FAINT, "  In pid");
    for (size_t i = 0; i < finding->shares.count && i < SHOWN_PIDS; i++)
        page_put(page, TONE_FAINT, "%s %d", i ? "," : "", finding->shares.items[i].pid);
    if (finding->shares.count > SHOWN_PIDS)
        page_put(page, TONE_FAINT, " and %zu more", finding->shares.count - SHOWN_PIDS);
    PAGE_LINE(page, TONE_FAINT, ".");
}

static void put_other_stack(struct page *page, const char *label, struct stack stack) {
    if (!stack.count) return;
    PAGE_LINE(page, TONE_PLAIN, "  %s", label);
    page_stack(page, NULL, stack);
}

static void put_entry(struct page *page, const struct finding *finding, size_t number) {
    enum tone tone = finding->verdict <= VERDICT_MISUSE    ? TONE_BAD
                     : finding->verdict == VERDICT_GROWING ? TONE_WARNING
                                                           : TONE_FAINT;
    page_end_line(page);
    page_put(page, tone, "%s %zu",
             page->report->is_diff && finding->verdict == VERDICT_HELD
                 ? "CHANGE"
                 : upper_case(page->arena, verdict_names[finding->verdict]),
             number);
    PAGE_LINE(page, TONE_STRONG, "  %s", phrase_title(page->arena, finding, page->report->is_diff));
    if (finding->summed_sites)
        PAGE_LINE(page, TONE_FAINT, "    %s in %s", units_of(page->arena, finding->summed_sites, "site"),
                  finding->module ? finding->module : "generated code");
    else
        page_stack(page, finding->call, finding->stack);
    put_other_stack(page, "First released at", finding->first_release_stack);
    put_other_stack(page, "Allocated at", finding->allocation_stack);
    bool is_explained = false;
    ARRAY_EACH(other, page->report->findings) {
        if (finding->verdict != VERDICT_LEAK || other->verdict > VERDICT_MISUSE) break;
        if (other->leak_key == finding->key)
            is_explained = true, PAGE_LINE(page, TONE_PLAIN, "  %s", other->explanation);
    }
    if (!is_explained) PAGE_LINE(page, TONE_PLAIN, "  %s", finding->explanation);
    ARRAY_EACH(evidence, finding->evidence) PAGE_LINE(page, TONE_FAINT, "  Evidence: %s.", *evidence);
    const char *forecast = phrase_forecast(page->arena, finding);
    if (forecast) PAGE_LINE(page, TONE_PLAIN, "  %s", forecast);
    if (finding->growth.is_doubtful || (finding->verdict == VERDICT_LEAK &&
                                        finding->growth.trend == TREND_UNKNOWN && finding->amount.count > 1))
        PAGE_LINE(page, TONE_FAINT, "  Whether it grows: too short to tell.");
    put_processes(page, finding);
}

static bool put_entries(struct page *page) {
    size_t numbers[VERDICT_COUNT] = {0}, count = 0;
    ARRAY_EACH(finding, page->report->findings) {
        bool has_grown = page->report->is_diff && !finding->leak_key && finding_has_grown(finding);
        if (!finding_is_entry(finding) && !has_grown && !(page->style->lists_all && !finding->leak_key))
            continue;
        if (++count <= SHOWN_ENTRIES || page->style->lists_all)
            put_entry(page, finding, ++numbers[finding->verdict]);
    }
    if (count > SHOWN_ENTRIES && !page->style->lists_all) {
        page_end_line(page);
        PAGE_LINE(page, TONE_STRONG, "... and %zu more; --all lists them.", count - SHOWN_ENTRIES);
    }
    return count;
}

static void put_out_of_memory(struct page *page, const struct process_summary *process) {
    struct arena *arena = page->arena;
    page_end_line(page);
    page_put(page, TONE_BAD, "OUT OF MEMORY");
    PAGE_LINE(page, TONE_STRONG, "  %s of %s failed after %s, at %s", process->out_of_memory.call,
              units_bytes(arena, (double)process->out_of_memory.requested_bytes),
              units_duration(arena, process->out_of_memory.seconds),
              place_location(arena, stack_main_place(process->out_of_memory.stack)));
    ARRAY_EACH(holder, process->out_of_memory.holders) {
        if (holder - process->out_of_memory.holders.items == SHOWN_HOLDERS && !page->style->lists_all) break;
        const struct place *place = stack_main_place(holder->stack);
        PAGE_LINE(page, TONE_PLAIN, "  then held: %s in %s, from %s%s%s",
                  units_amount(arena, holder->kind, holder->amount.count, holder->amount.bytes),
                  units_of(arena, holder->amount.count, "block"),
                  place && place->function ? place->function : "", place && place->function ? " at " : "",
                  place_location(arena, place));
    }
}

static void put_pools(struct page *page) {
    ARRAY_EACH(pool, page->report->findings) {
        if (!pool->is_pool) continue;
        PAGE_LINE(page, TONE_FAINT, "%s on %s: %s in use + %s idle", pools_name(pool),
                  pool->device < 0 ? "all GPUs" : arena_format(page->arena, "GPU %d", pool->device),
                  units_bytes(page->arena, (double)pool->pool_in_use_bytes),
                  units_bytes(page->arena, (double)pool->amount.bytes));
    }
}

void report_write_text(FILE *file, const struct report *report, const struct style *style) {
    SCRATCH_ARENA(arena);
    struct page page = {file, report, style, &arena};
    bool has_entries = false;
    ARRAY_EACH(finding, report->findings) has_entries |= finding_is_entry(finding);
    PAGE_LINE(&page,
              has_entries              ? TONE_BAD
              : report_has_gap(report) ? TONE_WARNING
                                       : TONE_GOOD,
              "culeak: %s", phrase_headline(&arena, report));
    put_remarks(&page, true);
    bool is_long = put_entries(&page);
    size_t out_of_memory_count = 0;
    ARRAY_EACH(process, report->processes)
        if (process->out_of_memory.call && (out_of_memory_count++ < 2 || style->lists_all))
            is_long = true, put_out_of_memory(&page, process);
    if (is_long) page_end_line(&page);
    if (!style->lists_all && !report->is_diff) page_rest(&page);
    if (!report->is_diff) put_pools(&page);
    if (!report->is_diff) page_memory(&page);
    put_remarks(&page, false);
    if (style->capture_path && style->capture_is_new)
        page_put(&page, TONE_FAINT, "Saved %s. ", style->capture_path);
    if (style->capture_path && !style->lists_all)
        page_put(&page, TONE_FAINT, "More: culeak report --all %s", style->capture_path);
    if (style->capture_path && (style->capture_is_new || !style->lists_all)) page_end_line(&page);
}
