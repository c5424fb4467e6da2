/* The part of the text report that says where the memory is. */
#include "base/units.h"
#include "report/books.h"
#include "report/listing.h"
#include "report/page.h"
#include "report/phrases.h"
#include "report/variables.h"

enum { SHOWN_HOLDERS = 5, SHOWN_ONE_PART_IN = 100 };

struct item {
    int64_t bytes;
    const char *title;
    const struct gpu_line *line; /* Or NULL. */
};
typedef ARRAY(struct item) item_array;

static int largest_first(const void *left, const void *right) {
    return COMPARE(((const struct item *)right)->bytes, ((const struct item *)left)->bytes);
}

static void put_row(struct page *page, int64_t bytes, const char *title, const char *call,
                    struct stack stack) {
    page_put(page, TONE_PLAIN, "  %9s  %s", units_bytes(page->arena, (double)bytes), title);
    if (stack.count)
        page_put(page, TONE_FAINT, ", %s%s%s",
                 call ? arena_format(page->arena, "most of it from %s", call) : "from", call ? " in " : " ",
                 phrase_place(page->arena, stack_main_place(stack)));
    page_end_line(page);
}

static void put_table(struct page *page, const char *heading, item_array items) {
    PAGE_LINE(page, TONE_STRONG, "%s", heading);
    ARRAY_EACH(item, items)
        if (item->bytes)
            put_row(page, item->bytes, item->title, item->line ? item->line->call : NULL,
                    item->line ? item->line->stack : (struct stack){0});
}

/* The small parts are summed, so that the figures still add up. */
static const char *in_brief(struct arena *arena, const char *heading, item_array items, int64_t total_bytes) {
    const char *text = heading;
    int64_t rest_bytes = 0;
    ARRAY_EACH(item, items) {
        if (item->bytes && item->bytes >= total_bytes / SHOWN_ONE_PART_IN)
            text = arena_format(arena, "%s%s %s %s", text, text == heading ? ":" : ",", item->title,
                                units_bytes(arena, (double)item->bytes));
        else
            rest_bytes += item->bytes;
    }
    return rest_bytes
               ? arena_format(arena, "%s, smaller parts %s.", text, units_bytes(arena, (double)rest_bytes))
               : arena_format(arena, "%s.", text);
}

static void add_book(struct page *page, text_array *sentences, const char *name, const char *moment,
                     item_array items) {
    int64_t total_bytes = 0;
    ARRAY_EACH(item, items) total_bytes += item->bytes;
    ARRAY_SORT(items, largest_first);
    const char *heading =
        arena_format(page->arena, "%s %s, %s", name, moment, units_bytes(page->arena, (double)total_bytes));
    if (page->style->lists_all)
        put_table(page, heading, items);
    else
        *ARRAY_ADD(page->arena, *sentences) = in_brief(page->arena, heading, items, total_bytes);
}

static const char *moment_of(struct arena *arena, const struct process_summary *process,
                             enum book_moment moment, double seconds) {
    if (moment == MOMENT_PEAK)
        return arena_format(arena, "at its peak after %s", units_duration(arena, seconds));
    return process->ending == END_RUNNING ? arena_format(arena, "after %s", units_duration(arena, seconds))
                                          : "at the end";
}

static void add_gpus(struct page *page, const struct process_summary *process, text_array *sentences) {
    struct arena *arena = page->arena;
    const struct books *books = &process->books;
    ARRAY_EACH(book, books->gpus) {
        item_array items = {0};
        for (int part = 0; part < GPU_PART_COUNT; part++)
            *ARRAY_ADD(arena, items) = (struct item){book->lines[part].bytes,
                                                     gpu_part_title((enum gpu_part)part), &book->lines[part]};
        add_book(page, sentences, book->device < 0 ? "GPUs" : arena_format(arena, "GPU %d", book->device),
                 moment_of(arena, process, books->gpu_moment, books->gpu_seconds), items);
    }
    if (books->gpu_source != GPU_FROM_REQUESTS && process->gpu_names.count)
        *ARRAY_ADD(arena, *sentences) = arena_format(
            arena, "Contexts and handles have no GPU bytes here: %s.", gpu_source_problem(books));
}

static void add_host(struct page *page, const struct process_summary *process, text_array *sentences) {
    const struct books *books = &process->books;
    item_array items = {0};
    for (int part = 0; part < HOST_PART_COUNT; part++)
        *ARRAY_ADD(page->arena, items) =
            (struct item){books->host_bytes[part], host_part_title((enum host_part)part), NULL};
    add_book(page, sentences, "Resident",
             moment_of(page->arena, process, books->host_moment, books->host_seconds), items);
    if (page->style->lists_all && books->descriptors >= 0)
        PAGE_LINE(page, TONE_PLAIN, "  It had %s.",
                  units_of(page->arena, books->descriptors, "open descriptor"));
}

void page_memory(struct page *page) {
    const struct process_summary *process = report_main_process(page->report);
    if (!process) return;
    bool is_wanted = process->books.gpu_moment || process->host_memory.other_trend == TREND_RISING ||
                     page->style->lists_all;
    text_array sentences = {0};
    if (process->books.gpu_moment) add_gpus(page, process, &sentences);
    if (process->books.host_moment && is_wanted) add_host(page, process, &sentences);
    /* A report that is clear has one line for all of it. */
    bool is_one_line = report_outcome(page->report) == OUTCOME_CLEAR;
    for (size_t i = 0; i < sentences.count; i++) {
        page_put(page, TONE_FAINT, "%s", sentences.items[i]);
        if (is_one_line && i + 1 < sentences.count)
            page_put(page, TONE_PLAIN, " ");
        else
            page_end_line(page);
    }
}

void page_out_of_memory(struct page *page, const struct process_summary *process) {
    struct arena *arena = page->arena;
    const struct out_of_memory *failure = &process->out_of_memory;
    page_end_line(page);
    page_put(page, TONE_BAD, "OUT OF MEMORY");
    PAGE_LINE(page, TONE_STRONG, "  %s, at %s", listed_out_of_memory(arena, process),
              phrase_location(arena, stack_main_place(failure->stack)));
    card_row_array rows = card_rows(arena, process, page->style->lists_all ? SIZE_MAX : SHOWN_HOLDERS);
    ARRAY_EACH(row, rows) put_row(page, row->bytes, row->title, NULL, row->stack);
    if (failure->card_bytes)
        put_row(page, failure->card_bytes, arena_format(arena, "in all, on GPU %d", failure->device), NULL,
                (struct stack){0});
    text_array advice = out_of_memory_advice(arena, failure);
    ARRAY_EACH(sentence, advice) PAGE_LINE(page, TONE_PLAIN, "  %s", *sentence);
}
