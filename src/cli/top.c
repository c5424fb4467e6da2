/* A live table. It only reads the ledger, so the program is not disturbed. */
#include <sys/ioctl.h>
#include <unistd.h>

#include "analysis/origin.h"
#include "base/files.h"
#include "base/units.h"
#include "cli/options.h"
#include "record/copier.h"
#include "record/remote.h"
#include "record/timeline.h"
#include "report/page.h"
#include "symbols/symbols.h"

enum { PERIOD_MS = 1000, FIRST_PERIOD_MS = 500, DEFAULT_ROWS = 10 };

struct reading {
    struct arena arena;
    struct totals *totals;
    uint32_t site_count;
    uint64_t time_ns;
};

struct row {
    uint32_t site;
    double weight, bytes_per_second, count_per_second;
};

static void read_now(struct reading *reading, struct ledger *ledger) {
    arena_deinit(&reading->arena);
    ledger_refresh(ledger);
    reading->site_count = ledger_last(ledger, LEDGER_SITES);
    reading->totals = ARENA_NEW(&reading->arena, struct totals, reading->site_count + 1);
    ledger_read_totals(ledger, reading->totals, reading->site_count);
    reading->time_ns = now_ns();
}

/* Keeps `rows` sorted, heaviest first. */
static void offer(struct row *rows, size_t count, struct row row) {
    for (size_t i = count; i-- > 0 && row.weight > rows[i].weight;) {
        if (i + 1 < count) rows[i + 1] = rows[i];
        rows[i] = row;
    }
}

/* The first half of `rows` gets the largest sites, and the second the fastest-growing. */
static struct sample choose_rows(const struct reading *before, const struct reading *now, struct row *rows,
                                 size_t half) {
    struct sample figures = {0};
    double seconds = (double)(now->time_ns - before->time_ns) / SECOND_NS;
    for (uint32_t id = 1; id <= now->site_count; id++) {
        struct totals totals = now->totals[id],
                      old = id <= before->site_count ? before->totals[id] : (struct totals){0};
        if (totals.count <= 0 || totals.flags & SITE_RECLAIMED) continue;
        timeline_add_figure(&figures, totals.kind, totals.flags, totals.bytes);
        struct row row = {id, (double)(totals.bytes + totals.count),
                          (double)(totals.bytes - old.bytes) / seconds,
                          (double)(totals.count - old.count) / seconds};
        offer(rows, half, row);
        row.weight = totals.bytes ? row.bytes_per_second : row.count_per_second;
        offer(rows + half, half, row);
    }
    return figures;
}

static void put_row(struct page *page, struct origins *origins, const struct site *site,
                    const struct row *row) {
    struct arena *arena = page->arena;
    struct origin origin = origin_of_site(origins, site);
    const struct place *place = stack_main_place(origin.stack);
    const char *rate = site->bytes ? units_bytes(arena, row->bytes_per_second)
                                   : arena_format(arena, "%.1f", row->count_per_second);
    PAGE_LINE(page, origin.owner == OWNER_PROGRAM ? TONE_PLAIN : TONE_FAINT,
              "%11s %9s %12s/s  %-10s %-8s %.50s%s%s", units_bytes(arena, (double)site->bytes),
              units_count(arena, site->count), rate, kind_name((enum kind)site->kind),
              owner_names[origin.owner], place && place->function ? place->function : "",
              place && place->function ? "  " : "", place_location(arena, place));
}

static void show(const struct options *options, const struct ledger *ledger, const struct reading *before,
                 const struct reading *now, size_t half) {
    SCRATCH_ARENA(scratch);
    struct row *rows = ARENA_NEW(&scratch, struct row, 2 * half);
    struct sample figures = choose_rows(before, now, rows, half);
    struct capture capture = {0};
    struct process *process = ARRAY_ADD(&capture.arena, capture.processes);
    struct copier copier = {
        process,         ledger,
        &capture.arena,  &scratch,
        now->totals,     ARENA_NEW(&scratch, int64_t, now->site_count + 1),
        now->site_count, .site_links = ARENA_NEW(&scratch, uint32_t, now->site_count + 1)};
    for (size_t i = 0; i < 2 * half; i++) copy_site(&copier, rows[i].site);
    symbols_name_frames(&capture);

    struct report report = {.options = options->analysis};
    struct origins origins;
    origins_init(&origins, &report, process, &scratch);
    bool is_terminal = isatty(STDOUT_FILENO);
    struct page page = {stdout, &report, &(struct style){.uses_colour = style_wants_colour(stdout)},
                        &scratch};
    const char *program = ledger_text(ledger, ledger->header->program);
    if (is_terminal) fputs("\033[H\033[2J", stdout);
    PAGE_LINE(&page, TONE_STRONG, "culeak top: %s (pid %d): %s on the host heap, %s on the GPU",
              path_file_name(program ? program : ""), ledger->pid,
              units_bytes(&scratch, (double)figures.host_bytes),
              units_bytes(&scratch, (double)figures.gpu_bytes));
    if (!ledger_header_is_sound(ledger) || *ledger->damage)
        PAGE_LINE(&page, TONE_WARNING, "Its ledger is damaged (%s), so these figures may be wrong.",
                  *ledger->damage);
    for (size_t i = 0; i < 2 * half; i++) {
        if (i % half == 0) {
            page_end_line(&page);
            PAGE_LINE(&page, TONE_STRONG, "%11s %9s %14s  %-10s %-8s %s", "BYTES", "COUNT", "GROWTH", "KIND",
                      "OWNER", i ? "FASTEST-GROWING SITES" : "LARGEST SITES");
        }
        if (copier.site_links[rows[i].site])
            put_row(&page, &origins, ROW(process->sites, copier.site_links[rows[i].site]), &rows[i]);
    }
    fflush(stdout);
    arena_deinit(&report.arena);
    arena_deinit(&capture.arena);
}

int command_top(struct options *options) {
    struct ledger ledger;
    if (options->operands.count != 1) return fail("usage: culeak top PID"), STATUS_CULEAK_FAILED;
    if (!remote_open(&ledger, options->operands.items[0])) return STATUS_CULEAK_FAILED;
    struct reading readings[2] = {0};
    read_now(&readings[0], &ledger);
    for (unsigned round = 1;; round++) {
        sleep_ns((round == 1 ? FIRST_PERIOD_MS : PERIOD_MS) * MILLISECOND_NS);
        read_now(&readings[round % 2], &ledger);
        struct winsize window = {0};
        bool is_terminal = ioctl(STDOUT_FILENO, TIOCGWINSZ, &window) == 0;
        show(options, &ledger, &readings[1 - round % 2], &readings[round % 2],
             window.ws_row > 10 ? (window.ws_row - 6u) / 2 : DEFAULT_ROWS);
        if (!is_terminal || ledger.header->ending != END_RUNNING || !pid_is_alive(ledger.pid)) break;
    }
    arena_deinit(&readings[0].arena);
    arena_deinit(&readings[1].arena);
    ledger_close(&ledger);
    return 0;
}
