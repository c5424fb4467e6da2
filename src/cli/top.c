/* A live table. It only reads the ledgers, so the program is not disturbed. */
#include <sys/ioctl.h>
#include <unistd.h>

#include "analysis/attribute/origin.h"
#include "base/files.h"
#include "base/units.h"
#include "cli/options.h"
#include "record/copier.h"
#include "record/job.h"
#include "record/remote.h"
#include "record/timeline.h"
#include "report/live_table.h"
#include "symbols/symbols.h"

enum { PERIOD_MS = 1000, FIRST_PERIOD_MS = 500, DEFAULT_ROWS = 10 };

/* Naming a site is slow, so only so many are looked at for each row that is shown. */
enum { SITES_PER_ROW = 20 };

struct reading {
    uint64_t start_ns; /* With the pid, it tells the process. */
    int pid;
    struct totals *totals;
    uint32_t site_count;
    uint64_t time_ns;
};

/* The job at one moment. Its two arrays are in step. */
struct round {
    struct arena arena;
    ledger_array members;
    ARRAY(struct reading) readings;
};

struct row {
    uint32_t site;
    double weight, bytes_per_second, count_per_second;
};

static void forget(struct round *round) {
    job_close_members(round->members);
    arena_deinit(&round->arena);
    *round = (struct round){0};
}

static void read_now(struct round *round, const struct job *job) {
    forget(round);
    round->members = job_open_members(job, &round->arena);
    ARRAY_EACH(ledger, round->members) {
        ledger_refresh(ledger);
        uint32_t site_count = ledger_last(ledger, LEDGER_SITES);
        struct totals *totals = ARENA_NEW(&round->arena, struct totals, site_count + 1);
        ledger_read_totals(ledger, totals, site_count);
        *ARRAY_ADD(&round->arena, round->readings) =
            (struct reading){ledger->start_ns, ledger->pid, totals, site_count, now_ns()};
    }
}

/* What a new process holds, it has gained since it started. */
static struct reading earlier_reading(const struct round *before, const struct reading *now) {
    ARRAY_EACH(reading, before->readings)
        if (reading->pid == now->pid && reading->start_ns == now->start_ns) return *reading;
    return (struct reading){.time_ns = now->start_ns};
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
    double seconds = (double)(now->time_ns - before->time_ns + 1) / SECOND_NS;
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
    uint64_t *link =
        map_at_key(arena, links, KEY_OF(key, (uint64_t)site->kind, origin.owner == OWNER_NVIDIA));
    if (!*link) {
        *ARRAY_ADD(arena, table->rows) =
            (struct live_row){.kind = (enum kind)site->kind, .owner = origin.owner, .place = place};
        *link = table->rows.count;
    }
    struct live_row *sum = ROW(table->rows, *link);
    amount_add(&sum->amount, (struct amount){site->count, site->bytes});
    sum->per_second += site->bytes ? row->bytes_per_second : row->count_per_second;
}

/* Adds the process's telling sites to the capture, and returns their rows, with links in place of the
 * ledger's ids. */
static struct row *copy_sites(struct capture *capture, struct live_table *table, const struct ledger *ledger,
                              const struct reading *before, const struct reading *now, size_t half) {
    SCRATCH_ARENA(scratch);
    struct row *rows = ARENA_NEW(&capture->arena, struct row, 2 * half);
    struct sample figures = choose_rows(before, now, rows, half);
    table->host_bytes += figures.host_bytes;
    table->gpu_bytes += figures.gpu_bytes;
    struct copier copier = {.process = ARRAY_ADD(&capture->arena, capture->processes),
                            .ledger = ledger,
                            .arena = &capture->arena,
                            .scratch = &scratch,
                            .totals = now->totals,
                            .first_seen_ns = ARENA_NEW(&scratch, int64_t, now->site_count + 1),
                            .site_count = now->site_count,
                            .site_links = ARENA_NEW(&scratch, uint32_t, now->site_count + 1)};
    for (size_t i = 0; i < 2 * half; i++) rows[i].site = (uint32_t)copy_site(&copier, rows[i].site);
    if (!ledger_header_is_sound(ledger) || *ledger->damage) table->damage = *ledger->damage;
    return rows;
}

static void show(const struct options *options, const struct job *job, const struct round *before,
                 const struct round *now, size_t shown_rows) {
    SCRATCH_ARENA(scratch);
    size_t half = shown_rows * SITES_PER_ROW, count = now->members.count;
    const struct ledger *lead = &job->lead;
    ARRAY_EACH(member, now->members)
        if (member->pid == job->lead.pid) lead = member; /* It may have called exec. */
    const char *program = ledger_text(lead, lead->header->program);
    struct live_table table = {.program = program ? program : "", .pid = lead->pid, .process_count = count};
    struct capture capture = {0};
    struct row **rows = ARENA_NEW(&scratch, struct row *, count);
    for (size_t i = 0; i < count; i++) {
        struct reading earlier = earlier_reading(before, &now->readings.items[i]);
        rows[i] =
            copy_sites(&capture, &table, &now->members.items[i], &earlier, &now->readings.items[i], half);
    }
    symbols_name_frames(&capture);

    struct report report = {.options = options->analysis};
    struct map links = {0};
    for (size_t i = 0; i < count; i++) {
        struct process *process = &capture.processes.items[i];
        struct origins origins;
        struct map seen = {0};
        origins_init(&origins, &report, process, false, &scratch);
        for (const struct row *row = rows[i]; row < rows[i] + 2 * half; row++)
            if (row->site && !(*map_at(&scratch, &seen, row->site))++)
                add_to_table(&scratch, &table, &links, &origins, ROW(process->sites, row->site), row);
    }
    live_table_write(stdout, &table, shown_rows);
    arena_deinit(&report.arena);
    arena_deinit(&capture.arena);
}

int command_top(struct options *options) {
    struct job job;
    if (options->operands.count != 1) return fail("usage: culeak top PID"), STATUS_CULEAK_FAILED;
    if (!job_open(&job, options->operands.items[0])) return STATUS_CULEAK_FAILED;
    struct round rounds[2] = {0};
    read_now(&rounds[0], &job);
    for (unsigned number = 1;; number++) {
        struct round *before = &rounds[1 - number % 2], *now = &rounds[number % 2];
        sleep_ns((number == 1 ? FIRST_PERIOD_MS : PERIOD_MS) * MILLISECOND_NS);
        read_now(now, &job);
        bool has_ended = !now->members.count && !pid_is_alive(job.lead.pid);
        struct winsize window = {0};
        bool is_terminal = ioctl(STDOUT_FILENO, TIOCGWINSZ, &window) == 0;
        if (!has_ended || number == 1)
            show(options, &job, before, has_ended ? before : now,
                 window.ws_row > 10 ? (window.ws_row - 6u) / 2 : DEFAULT_ROWS);
        if (!is_terminal || has_ended) break;
    }
    forget(&rounds[0]);
    forget(&rounds[1]);
    job_close(&job);
    return 0;
}
