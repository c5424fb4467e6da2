/* The text report: the answer, then what the user must fix, worst first, then the rest in a few lines. */
#include "base/units.h"
#include "catalog/frameworks.h"
#include "compare/entries.h"
#include "compare/ranks.h"
#include "report/listing.h"
#include "report/page.h"
#include "report/phrases.h"
#include "report/remarks.h"
#include "report/variables.h"

enum { SHOWN_ENTRIES = 20, SHOWN_REMARKS = 8, SHOWN_PIDS = 8, SHOWN_RUNS = 8 };

static void put_remarks(struct page *page, enum remark_type type) {
    static const char *const labels[] = {
        [REMARKS_GAPS] = "GAP  ", [REMARKS_LIMITS] = "LIMIT  ", [REMARKS_NOTES] = "Note: "};
    text_array texts = report_remarks(page->arena, page->report, type, page->style->lists_all);
    size_t shown = texts.count < SHOWN_REMARKS || page->style->lists_all ? texts.count : SHOWN_REMARKS;
    for (size_t i = 0; i < shown; i++) {
        page_put(page, type == REMARKS_NOTES ? TONE_FAINT : TONE_WARNING, "%s", labels[type]);
        PAGE_LINE(page, TONE_PLAIN, "%s", texts.items[i]);
    }
    if (shown < texts.count) PAGE_LINE(page, TONE_PLAIN, "%sand %zu more", labels[type], texts.count - shown);
}

/* "0-3, 7", cut short if it is long. */
static const char *ranks_describe(struct arena *arena, struct rank_spread spread, bool only_outliers) {
    const char *text = "";
    const struct rank_share *all = spread.ranks.items;
    for (size_t first = 0, runs = 0; first < spread.ranks.count; first++) {
        if (only_outliers && !all[first].stands_out) continue;
        if (runs++ == SHOWN_RUNS) return arena_format(arena, "%s, ...", text);
        size_t last = first;
        while (last + 1 < spread.ranks.count && all[last + 1].rank == all[last].rank + 1 &&
               (!only_outliers || all[last + 1].stands_out))
            last++;
        text = arena_format(arena, "%s%s%d", text, *text ? ", " : "", all[first].rank);
        if (last > first) text = arena_format(arena, "%s-%d", text, all[last].rank);
        first = last;
    }
    return text;
}

static bool put_ranks(struct page *page, const struct entry *entry) {
    enum kind kind = entry_lead(entry)->facts.kind;
    struct arena *arena = page->arena;
    struct rank_spread spread = ranks_of_entry(arena, page->report, entry);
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
        page_put(page, TONE_WARNING, " %s %s %s %s, against a median of %s.", outliers > 1 ? "Ranks" : "Rank",
                 ranks_describe(arena, spread, true),
                 outliers > 1 ? "stand out with up to" : "stands out with",
                 phrase_amount(arena, kind, largest->amount),
                 kind_is_memory(kind) ? units_bytes(arena, (double)spread.typical.bytes)
                                      : arena_format(arena, "%lld", (long long)spread.typical.count));
    page_end_line(page);
    return true;
}

static void put_processes(struct page *page, const struct entry *entry) {
    if (put_ranks(page, entry) || page->report->processes.count < 2) return;
    struct map seen = {0};
    ARRAY_EACH(finding, entry->findings)
        ARRAY_EACH(share, (*finding)->shares)
            if (!(*map_at(page->arena, &seen, (uint64_t)share->pid))++ && seen.count <= SHOWN_PIDS)
                page_put(page, TONE_FAINT, "%s %d", seen.count > 1 ? "," : "  In pid", share->pid);
    if (seen.count > SHOWN_PIDS) page_put(page, TONE_FAINT, " and %zu more", seen.count - SHOWN_PIDS);
    if (seen.count) PAGE_LINE(page, TONE_FAINT, ".");
}

static void put_other_findings(struct page *page, const struct entry *entry) {
    for (size_t i = 1; i < entry->findings.count; i++) {
        struct entry alone = entry_of_finding(page->arena, entry->findings.items[i]);
        PAGE_LINE(page, TONE_PLAIN, "  Of which %s",
                  phrase_title(page->arena, &alone, page->report->is_diff));
        page_stacks(page, entry->findings.items[i]);
    }
}

static void put_entry(struct page *page, const struct entry *entry, size_t number) {
    static const enum tone tones[] = {
        [OUTCOME_CLEAR] = TONE_FAINT, [OUTCOME_DOUBT] = TONE_WARNING, [OUTCOME_FAULT] = TONE_BAD};
    page_end_line(page);
    page_put(page, tones[entry->outcome], "%s %zu", phrase_label(page->report, entry), number);
    PAGE_LINE(page, TONE_STRONG, "  %s", phrase_title(page->arena, entry, page->report->is_diff));
    text_array sentences = entry_sentences(page->arena, page->report, entry);
    size_t first = entry_has_variable(entry);
    if (first) PAGE_LINE(page, TONE_STRONG, "  %s", sentences.items[0]);
    page_stacks(page, entry_lead(entry));
    for (size_t i = first; i < sentences.count; i++) PAGE_LINE(page, TONE_PLAIN, "  %s", sentences.items[i]);
    put_processes(page, entry);
    if (page->style->lists_all) put_other_findings(page, entry);
}

static bool put_entries(struct page *page) {
    entry_array entries = listed_entries(page->arena, page->report, page->style);
    size_t shown = entries.count < SHOWN_ENTRIES || page->style->lists_all ? entries.count : SHOWN_ENTRIES;
    for (size_t i = 0; i < shown; i++) put_entry(page, &entries.items[i], i + 1);
    if (shown < entries.count) {
        page_end_line(page);
        PAGE_LINE(page, TONE_STRONG, "... and %zu more; --all lists them.", entries.count - shown);
    }
    return entries.count;
}

/* The scan comes after Python has freed its tensors. The books have the pool as it was before that. */
static bool was_emptied_at_exit(const struct report *report, const struct finding *pool) {
    const struct process_summary *process = report_main_process(report);
    if (!process || process->ending != END_EXIT || !kind_has(pool->facts.kind, KIND_ON_DEVICE)) return false;
    int64_t tensor_bytes = 0;
    ARRAY_EACH(book, process->books.gpus) tensor_bytes += book->lines[GPU_TENSORS].bytes;
    return pool->pool_in_use_bytes != tensor_bytes && tensor_bytes;
}

static void put_pools(struct page *page) {
    enum { SHOWN_PINNED_BYTES = 1 << 20 }; /* Each .item() pins a few bytes. */
    ARRAY_EACH(pool, page->report->findings) {
        bool is_minor = pool->facts.kind == KIND_MMAP || was_emptied_at_exit(page->report, pool) ||
                        (pool->facts.kind == KIND_PINNED && pool->amount.bytes < SHOWN_PINNED_BYTES);
        if (!finding_is_pool(pool) || pool->is_aside || (is_minor && !page->style->lists_all)) continue;
        page_put(page, TONE_FAINT, "%s", visible_pool_of(pool->facts.kind, pool->module)->title);
        if (kind_has(pool->facts.kind, KIND_ON_DEVICE))
            page_put(page, TONE_FAINT, " on %s",
                     pool->device < 0 ? "all GPUs" : arena_format(page->arena, "GPU %d", pool->device));
        if (pool->is_untraced)
            PAGE_LINE(page, TONE_FAINT, ": %s, in use or idle",
                      units_bytes(page->arena, (double)pool->amount.bytes));
        else
            PAGE_LINE(page, TONE_FAINT, ": %s in use + %s idle",
                      units_bytes(page->arena, (double)pool->pool_in_use_bytes),
                      units_bytes(page->arena, (double)finding_idle_bytes(pool)));
    }
}

static void put_tensor_peak(struct page *page) {
    const struct process_summary *process = report_main_process(page->report);
    const struct tensor_peak *peak = process ? &process->tensor_peak : NULL;
    if (peak && peak->holders.count)
        PAGE_LINE(page, TONE_FAINT, "%s", tensor_peak_sentence(page->arena, peak));
}

void report_write_text(FILE *file, const struct report *report, const struct style *style) {
    SCRATCH_ARENA(arena);
    struct page page = {file, report, style, &arena};
    static const enum tone tones[] = {
        [OUTCOME_CLEAR] = TONE_GOOD, [OUTCOME_DOUBT] = TONE_WARNING, [OUTCOME_FAULT] = TONE_BAD};
    PAGE_LINE(&page, tones[report_outcome(report)], "culeak: %s", phrase_headline(&arena, report));
    put_remarks(&page, REMARKS_GAPS);
    put_remarks(&page, REMARKS_LIMITS);
    bool is_long = put_entries(&page);
    size_t out_of_memory_count = 0;
    ARRAY_EACH(process, report->processes)
        if (process->out_of_memory.call && (out_of_memory_count++ < 2 || style->lists_all))
            is_long = true, page_out_of_memory(&page, process);
    if (is_long) page_end_line(&page);
    if (!style->lists_all && !report->is_diff) page_rest(&page);
    bool has_totals = !report->is_diff && !report_is_of_attachment(report);
    if (has_totals) put_tensor_peak(&page);
    if (has_totals) put_pools(&page);
    if (!report->is_diff) page_memory(&page);
    put_remarks(&page, REMARKS_NOTES);
    if (style->capture_path && style->capture_is_new)
        page_put(&page, TONE_FAINT, "Saved %s. ", style->capture_path);
    if (style->capture_path && !style->lists_all)
        page_put(&page, TONE_FAINT, "More: culeak report --all %s", style->capture_path);
    if (style->capture_path && (style->capture_is_new || !style->lists_all)) page_end_line(&page);
}
