#include "report/live_table.h"

#include <unistd.h>

#include "base/units.h"
#include "report/page.h"
#include "report/phrases.h"

static int largest_first(const void *left, const void *right) {
    const struct live_row *a = left, *b = right;
    return COMPARE(amount_size(b->amount), amount_size(a->amount));
}

static int fastest_first(const void *left, const void *right) {
    return COMPARE(((const struct live_row *)right)->per_second, ((const struct live_row *)left)->per_second);
}

static void put_heading(struct page *page, const char *title) {
    page_end_line(page);
    PAGE_LINE(page, TONE_STRONG, "%11s %9s %14s  %-10s %-8s %s", "BYTES", "COUNT", "GROWTH", "KIND", "OWNER",
              title);
}

static void put_row(struct page *page, const struct live_row *row) {
    struct arena *arena = page->arena;
    const char *function = row->place ? row->place->function : NULL;
    const char *rate = row->amount.bytes ? units_bytes(arena, row->per_second)
                                         : arena_format(arena, "%.1f", row->per_second);
    PAGE_LINE(page, row->owner == OWNER_PROGRAM ? TONE_PLAIN : TONE_FAINT,
              "%11s %9s %12s/s  %-10s %-8s %.50s%s%s", units_bytes(arena, (double)row->amount.bytes),
              units_count(arena, row->amount.count), rate, kind_name(row->kind), owner_names[row->owner],
              function ? function : "", function ? "  " : "", phrase_location(arena, row->place));
}

void live_table_write(FILE *file, struct live_table *table, size_t shown_rows) {
    SCRATCH_ARENA(arena);
    struct page page = {file, NULL, &(struct style){.uses_colour = style_wants_colour(file)}, &arena};
    if (isatty(fileno(file))) fputs("\033[H\033[2J", file);
    PAGE_LINE(&page, TONE_STRONG, "culeak top: %s (pid %d%s): %s on the host heap, %s on the GPU",
              path_file_name(table->program), table->pid,
              table->process_count > 1 ? arena_format(&arena, "; %zu processes in all", table->process_count)
                                       : "",
              units_bytes(&arena, (double)table->host_bytes), units_bytes(&arena, (double)table->gpu_bytes));
    if (table->damage)
        PAGE_LINE(&page, TONE_WARNING, "Its ledger is damaged (%s), so these figures may be wrong.",
                  table->damage);
    if (shown_rows > table->rows.count) shown_rows = table->rows.count;
    put_heading(&page, "LARGEST SITES");
    ARRAY_SORT(table->rows, largest_first);
    for (size_t i = 0; i < shown_rows; i++) put_row(&page, &table->rows.items[i]);
    put_heading(&page, "FASTEST-GROWING SITES");
    ARRAY_SORT(table->rows, fastest_first);
    for (size_t i = 0; i < shown_rows && table->rows.items[i].per_second > 0; i++)
        put_row(&page, &table->rows.items[i]);
    fflush(file);
}
