/* The part of the text report that asks nothing of the user. In a report that is clear, it takes two lines.
 */
#include "base/units.h"
#include "compare/entries.h"
#include "report/explanations.h"
#include "report/page.h"
#include "report/phrases.h"

enum { SHOWN_OPEN = 10, SHOWN_IN_A_LINE = 3, SHOWN_LOG_GROUPS = 8, SHOWN_TENSOR_BYTES = 1 << 20 };

static bool is_rest(const struct finding *finding) { return !finding->entry_id && !finding->is_aside; }

static bool is_users_open(const struct finding *finding) {
    const struct facts *facts = &finding->facts;
    if (!is_rest(finding) || finding->judgement.verdict != VERDICT_HELD || facts->owner != OWNER_PROGRAM ||
        facts->state == STATE_RELEASED)
        return false;
    if (facts->is_in_system_program && facts->state == STATE_POSSIBLE) return false;
    if (facts->kind == KIND_THREAD) return false;
    /* A model has hundreds. */
    if (facts->kind == KIND_TENSOR && finding->amount.bytes < SHOWN_TENSOR_BYTES) return false;
    if (facts->kind == KIND_OBJECT) return false;
    /* With no scan, all that a program has in use would be listed. */
    if (finding->is_of_sampled_run) return kind_is_cudas(facts->kind);
    return kind_is_cudas(facts->kind) || facts->state == STATE_POSSIBLE || facts->state == STATE_UNSCANNED;
}

static const char *title_of(struct arena *arena, const struct finding *finding) {
    struct entry alone = entry_of_finding(arena, finding);
    return phrase_title(arena, &alone, false);
}

static const char *shortened(struct arena *arena, text_array items) {
    const char *text = "";
    for (size_t i = 0; i < items.count && i < SHOWN_IN_A_LINE; i++)
        text = arena_format(arena, "%s%s%s", text, i ? "; " : "", items.items[i]);
    return items.count > SHOWN_IN_A_LINE
               ? arena_format(arena, "%s; and %zu more", text, items.count - SHOWN_IN_A_LINE)
               : text;
}

/* One for each line and call, which its largest finding speaks for. */
static finding_array open_by_line(struct page *page) {
    finding_array lines = {0};
    struct map links = {0};
    ARRAY_EACH(finding, page->report->findings) {
        if (!is_users_open(finding)) continue;
        uint64_t *link = map_at_key(page->arena, &links,
                                    KEY_OF(finding->entry_key, identity_with_text(0, finding->call),
                                           finding->facts.state, (uint64_t)finding->device));
        if (!lines.count || !*link) {
            struct finding *first = ARRAY_ADD(page->arena, lines);
            *first = *finding;
            first->amount = (struct amount){0};
            memset(&first->includes, 0, sizeof first->includes);
            *link = lines.count;
        }
        amount_add(&ROW(lines, *link)->amount, finding->amount);
        ARRAY_EACH(included, finding->includes) finding_include(page->arena, ROW(lines, *link), *included);
    }
    return lines;
}

static void put_open(struct page *page) {
    struct arena *arena = page->arena;
    finding_array lines = open_by_line(page);
    if (lines.count) PAGE_LINE(page, TONE_STRONG, "Yours, still open");
    for (size_t i = 0; i < lines.count && i < SHOWN_OPEN; i++) {
        const struct finding *finding = &lines.items[i];
        PAGE_LINE(page, TONE_PLAIN, "  %s, from %s in %s. %s", title_of(arena, finding),
                  finding->call ? finding->call : "calls",
                  phrase_place(arena, stack_main_place(finding->stack)),
                  finding_explanation(arena, page->report, finding));
    }
    if (lines.count > SHOWN_OPEN) PAGE_LINE(page, TONE_PLAIN, "  ... and %zu more", lines.count - SHOWN_OPEN);
}

/* NULL if there is nothing. */
static const char *open_in_brief(struct page *page) {
    struct arena *arena = page->arena;
    text_array items = {0};
    finding_array lines = open_by_line(page);
    ARRAY_EACH(finding, lines)
        *ARRAY_ADD(arena, items) = items.count > SHOWN_IN_A_LINE
                                       ? ""
                                       : arena_format(arena, "%s from %s in %s", title_of(arena, finding),
                                                      finding->call ? finding->call : "calls",
                                                      phrase_place(arena, stack_main_place(finding->stack)));
    return items.count ? arena_format(arena, "Yours, still open: %s.", shortened(arena, items)) : NULL;
}

/* Findings that read alike. The first is the largest. */
struct group {
    const struct finding *first;
    struct amount amount;
};
typedef ARRAY(struct group) group_array;

static int by_importance(const void *left, const void *right) {
    const struct group *a = left, *b = right;
    int order = COMPARE(a->first->judgement.verdict, b->first->judgement.verdict);
    return order ? order : COMPARE(b->amount.bytes, a->amount.bytes);
}

static group_array group_the_rest(struct page *page, bool by_call) {
    group_array groups = {0};
    struct map links = {0};
    ARRAY_EACH(finding, page->report->findings) {
        const struct facts *facts = &finding->facts;
        bool is_gone =
            !facts->is_failed_release && (facts->state == STATE_RELEASED || facts->state == STATE_RECLAIMED);
        if (!is_rest(finding) || is_users_open(finding) || is_gone || facts->kind == KIND_TENSOR ||
            facts->kind == KIND_OBJECT || finding_is_pool(finding) ||
            kind_has(facts->kind, KIND_REQUESTED | KIND_HOST_HANDLE) || facts->kind == KIND_FILE_VIEW)
            continue;
        uint64_t source = identity_with_text(0, finding->module);
        if (by_call)
            source = identity_with_text(IDENTITY_WITH(source, finding->judgement.known), finding->trigger);
        uint64_t *link = map_at_key(
            page->arena, &links,
            KEY_OF(source, finding->judgement.verdict, facts->state == STATE_LOST, facts->is_failed_release));
        struct amount amount = {finding->amount.count, finding_bytes(finding)};
        /* The line of memory figures has these. */
        ARRAY_EACH(included, finding->includes)
            if (kind_has(included->kind, KIND_REQUESTED)) amount.bytes -= included->amount.bytes;
        if (groups.count && *link) {
            amount_add(&ROW(groups, *link)->amount, amount);
        } else {
            *ARRAY_ADD(page->arena, groups) = (struct group){finding, amount};
            *link = groups.count;
        }
    }
    ARRAY_SORT(groups, by_importance);
    return groups;
}

/* Telling whose each record is, is what a log is read for. */
static void put_logs_groups(struct page *page, bool are_users) {
    struct arena *arena = page->arena;
    group_array groups = group_the_rest(page, true);
    size_t count = 0;
    ARRAY_EACH(group, groups) {
        const struct finding *first = group->first;
        if ((first->facts.owner == OWNER_PROGRAM) != are_users || count++ >= SHOWN_LOG_GROUPS) continue;
        if (count == 1)
            PAGE_LINE(page, TONE_STRONG, "%s",
                      are_users ? "Yours, and harmless or still reachable" : "Not yours");
        page_put(page, first->judgement.verdict == VERDICT_UPSTREAM ? TONE_WARNING : TONE_FAINT, "  %-8s",
                 verdict_names[first->judgement.verdict]);
        PAGE_LINE(page, TONE_PLAIN, " %9s  %s: %s%s%s",
                  group->amount.bytes ? units_bytes(arena, (double)group->amount.bytes) : "?",
                  first->module ? first->module : "unknown code",
                  units_of(arena, group->amount.count, "block"), first->trigger ? " from " : "",
                  first->trigger ? first->trigger : "");
        PAGE_LINE(page, TONE_FAINT, "%22s%s", "", finding_explanation(arena, page->report, first));
    }
    if (count > SHOWN_LOG_GROUPS)
        PAGE_LINE(page, TONE_PLAIN, "  ... and %zu more; --all lists them.", count - SHOWN_LOG_GROUPS);
}

/* NULL for what nobody would miss, such as stdio's buffers. */
static const char *group_in_brief(struct arena *arena, const struct group *group) {
    const struct finding *first = group->first;
    const char *bytes = units_bytes(arena, (double)group->amount.bytes),
               *module = phrase_module(arena, first);
    if (first->facts.owner == OWNER_PROGRAM && first->judgement.verdict == VERDICT_HELD) return NULL;
    if (first->facts.is_failed_release)
        return first->judgement.known
                   ? known_description(first)
                   : arena_format(arena, "%s by %s", units_of(arena, group->amount.count, "failed release"),
                                  module);
    if (first->facts.state == STATE_LOST && first->judgement.known == KNOWN_EMERGENCY_POOL)
        return arena_format(arena, "%s of %s, which is %s", bytes, module, known_description(first));
    if (!group->amount.bytes || first->facts.owner == OWNER_RUNTIME) return NULL;
    bool is_lost = first->facts.state == STATE_LOST && first->judgement.verdict == VERDICT_UPSTREAM;
    return arena_format(arena, "%s %s by %s", bytes, is_lost ? "lost" : "held", module);
}

static const char *helpers_in_brief(struct page *page) {
    struct arena *arena = page->arena;
    int64_t helpers = 0, blamed = 0;
    text_array names = {0};
    struct map seen = {0};
    ARRAY_EACH(process, page->report->processes) {
        const char *name = path_file_name(process->program);
        helpers += process->is_aside;
        if (process->is_aside && names.count < 4 && !(*map_at_text(arena, &seen, name))++)
            *ARRAY_ADD(arena, names) = name;
    }
    ARRAY_EACH(finding, page->report->findings)
        blamed += finding->is_aside && finding->judgement.verdict <= VERDICT_UPSTREAM;
    if (!helpers) return NULL;
    return arena_format(
        arena, "Set aside: %s (%s)%s.", units_of(arena, helpers, "helper process"), phrase_list(arena, names),
        blamed ? arena_format(arena, ", with %s that --all lists", units_of(arena, blamed, "finding")) : "");
}

static const char *others_in_brief(struct page *page) {
    group_array groups = group_the_rest(page, false);
    text_array items = {0};
    ARRAY_EACH(group, groups) {
        const char *text = group_in_brief(page->arena, group);
        if (text) *ARRAY_ADD(page->arena, items) = text;
    }
    return items.count ? arena_format(page->arena, "Not yours: %s.", shortened(page->arena, items)) : NULL;
}

void page_rest(struct page *page) {
    bool is_log = report_is_of_log(page->report), is_clear = report_outcome(page->report) == OUTCOME_CLEAR;
    if (is_log || !is_clear) put_open(page);
    if (is_log) {
        put_logs_groups(page, true);
        put_logs_groups(page, false);
        return;
    }
    const char *parts[] = {is_clear ? open_in_brief(page) : NULL, others_in_brief(page),
                           helpers_in_brief(page)};
    size_t shown = 0;
    for (size_t i = 0; i < COUNT_OF(parts); i++) {
        if (!parts[i]) continue;
        /* The line of memory figures is the fourth, so with it these have two between them. */
        if (shown++ && report_main_process(page->report)->uses_cuda && is_clear)
            page_put(page, TONE_PLAIN, " ");
        else if (shown > 1)
            page_end_line(page);
        page_put(page, i ? TONE_FAINT : TONE_PLAIN, "%s", parts[i]);
    }
    if (shown) page_end_line(page);
}
