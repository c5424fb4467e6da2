/* A live table. It only reads the ledger, so the program is not disturbed. */
#include <sys/ioctl.h>
#include <unistd.h>

#include "analysis/attribute/origin.h"
#include "base/files.h"
#include "base/units.h"
#include "cli/options.h"
#include "record/copier.h"
#include "record/remote.h"
#include "record/timeline.h"
#include "report/live_table.h"
#include "symbols/symbols.h"

enum { PERIOD_MS = 1000, FIRST_PERIOD_MS = 500, DEFAULT_ROWS = 10 };

/* Naming a site is slow, so only so many are looked at for each row that is shown. */
enum { SITES_PER_ROW = 20 };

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

/* The sites of one line of the user's share a row, as they share an entry in a report. */
static void add_to_table(struct arena *arena, struct live_table *table, struct map *links,
                         struct origins *origins, const struct site *site, const struct row *row) {
    struct origin origin = origin_of_site(origins, site);
    const struct place *place = stack_main_place(origin.stack);
    uint64_t key = origin.line ? origin_line_key(&origin) : place ? place->key : 0;
    uint64_t *link = map_at(
        arena, links, hash_number(hash_number(key, (uint64_t)site->kind), origin.owner == OWNER_NVIDIA));
    if (!*link) {
        *ARRAY_ADD(arena, table->rows) =
            (struct live_row){.kind = (enum kind)site->kind, .owner = origin.owner, .place = place};
        *link = table->rows.count;
    }
    struct live_row *sum = ROW(table->rows, *link);
    amount_add(&sum->amount, (struct amount){site->count, site->bytes});
    sum->per_second += site->bytes ? row->bytes_per_second : row->count_per_second;
}

static void show(const struct options *options, const struct ledger *ledger, const struct reading *before,
                 const struct reading *now, size_t shown_rows) {
    SCRATCH_ARENA(scratch);
    size_t half = shown_rows * SITES_PER_ROW;
    struct row *rows = ARENA_NEW(&scratch, struct row, 2 * half);
    struct sample figures = choose_rows(before, now, rows, half);
    struct capture capture = {0};
    struct process *process = ARRAY_ADD(&capture.arena, capture.processes);
    struct copier copier = {.process = process,
                            .ledger = ledger,
                            .arena = &capture.arena,
                            .scratch = &scratch,
                            .totals = now->totals,
                            .first_seen_ns = ARENA_NEW(&scratch, int64_t, now->site_count + 1),
                            .site_count = now->site_count,
                            .site_links = ARENA_NEW(&scratch, uint32_t, now->site_count + 1)};
    for (size_t i = 0; i < 2 * half; i++) copy_site(&copier, rows[i].site);
    symbols_name_frames(&capture);

    struct report report = {.options = options->analysis};
    struct origins origins;
    origins_init(&origins, &report, process, false, &scratch);
    const char *program = ledger_text(ledger, ledger->header->program);
    struct live_table table = {
        .program = program ? program : "",
        .pid = ledger->pid,
        .host_bytes = figures.host_bytes,
        .gpu_bytes = figures.gpu_bytes,
        .damage = ledger_header_is_sound(ledger) && !*ledger->damage ? NULL : *ledger->damage};
    struct map links = {0}, seen = {0};
    for (const struct row *row = rows; row < rows + 2 * half; row++)
        if (copier.site_links[row->site] && !(*map_at(&scratch, &seen, row->site))++)
            add_to_table(&scratch, &table, &links, &origins,
                         ROW(process->sites, copier.site_links[row->site]), row);
    live_table_write(stdout, &table, shown_rows);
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
