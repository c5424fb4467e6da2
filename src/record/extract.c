#include "record/extract.h"

#include <stdlib.h>
#include <sys/utsname.h>

#include "base/files.h"
#include "record/history.h"
#include "record/interest.h"
#include "record/nvml.h"
#include "report/agent_gaps.h"

static void copy_header(struct process *process, struct arena *arena, const struct ledger *ledger,
                        const struct history_input *clock) {
    struct ledger_header *header = &(struct ledger_header){0};
    if (ledger_header_is_sound(ledger))
        ledger_copy(header, ledger->header, sizeof *header);
    else
        header->rank = -1;
    struct utsname system;
    uname(&system);
    enum ending ending = header->ending <= END_EXEC ? header->ending : END_RUNNING;
    *process = (struct process){
        .pid = ledger->pid,
        .parent_pid = header->parent_pid,
        .rank = header->rank,
        .is_fork = ledger->is_fork,
        .ending = ending,
        .status = ending == END_EXIT || ending == END_SIGNAL ? header->status & 0xff : -1,
        .uses_cuda = header->uses_cuda != 0,
        .start_ns = history_time(clock, ledger->start_ns),
        .end_ns = history_time(clock, ending == END_RUNNING ? now_ns() : header->end_ns),
        .origin_unix_us = unix_time_us() - history_time(clock, now_ns()) / 1000,
        .shutdown_ns = history_time(clock, header->shutdown.time_ns),
        .shutdown_cpu_ns = (int64_t)(header->shutdown.cpu_ns % (1ull << 56)),
        .shutdown_launches = (int64_t)(header->shutdown.launches % (1ull << 56)),
        .resident_bytes = (int64_t)(header->resident_bytes % (1ull << 50)),
        .driver_version = header->driver_version,
        .driver_name = header->uses_cuda ? arena_copy(arena, nvml_driver_name()) : NULL,
        .nvml_problem = header->uses_cuda ? nvml_problem() : NULL,
        .host = arena_copy(arena, system.nodename),
        .system = arena_format(arena, "%s %s %s", system.sysname, system.release, system.machine),
        .program = arena_copy(arena, ledger_text(ledger, header->program)),
    };
    if (!process->program) process->program = "";
    size_t size_bytes = header->arguments_bytes % LEDGER_LONGEST_TEXT_BYTES;
    const char *arguments = ledger_bytes(ledger, header->arguments, size_bytes);
    for (size_t at = 0, length; arguments && at < size_bytes; at += length + 1)
        ARRAY_ADD(arena, process->arguments)->text =
            arena_copy_part(arena, arguments + at, length = strnlen(arguments + at, size_bytes - at));
    for (int gap = 0; gap < GAP_COUNT; gap++) {
        const char *detail = ledger_text(ledger, header->gap_details[gap]);
        if (header->gaps >> gap & 1)
            ARRAY_ADD(arena, process->gaps)->text =
                detail ? arena_format(arena, "%s: %s", agent_gap_sentence(gap), detail)
                       : agent_gap_sentence(gap);
    }
    for (int i = 0; i < LEDGER_MAX_DEVICES; i++)
        if (header->devices[i].name)
            *ARRAY_ADD(arena, process->devices) =
                (struct device){i, arena_copy(arena, ledger_text(ledger, header->devices[i].name)),
                                (int64_t)(header->devices[i].total_bytes % (1ull << 50))};
}

static void read_results(struct extractor *extractor) {
    const struct ledger *ledger = extractor->copier.ledger;
    uint32_t last = ledger_last(ledger, LEDGER_RESULTS);
    extractor->results.items =
        ARENA_NEW(extractor->copier.scratch, struct ledger_result, extractor->results.capacity = last);
    uint64_t seal = LEDGER_MAGIC, sum = 0;
    for (uint32_t id = 1; id <= last; id++) {
        struct ledger_result result;
        if (!LEDGER_READ(ledger, LEDGER_RESULTS, id, &result)) continue;
        seal = ledger_seal(seal, &result);
        if (!result.count || result.reach >= REACH_COUNT || (result.count | result.bytes) >> 63 ||
            !ledger_row(ledger, LEDGER_SITES, result.site) || result.site > extractor->copier.site_count ||
            !ledger_admit(ledger, &sum, (int64_t)result.count, (int64_t)result.bytes))
            continue;
        extractor->results.items[extractor->results.count++] = result;
        interest_raise(extractor, result.site,
                       result.reach <= REACH_INDIRECT ? INTEREST_KEEP : INTEREST_QUIET);
    }
    if (seal != ledger->header->scan_seal) ledger_note_damage(ledger, "the scan's results were overwritten");
}

static void add_to_summary(struct extractor *extractor, uint32_t id, enum reach reach, int64_t count,
                           int64_t bytes) {
    struct copier *copier = &extractor->copier;
    struct process *process = copier->process;
    enum kind kind = copier->totals[id].kind;
    uint32_t module = interest_module_of_site(extractor, id);
    uint64_t *summary =
        map_at(copier->scratch, &extractor->summaries, (uint64_t)module << 32 | (uint64_t)kind << 8 | reach);
    if (!*summary) {
        int64_t stack = copy_module_as_stack(copier, module);
        *ARRAY_ADD(copier->arena, process->sites) =
            (struct site){.stack = stack, .call = "", .kind = kind, .device = -1};
        if (process->is_scanned)
            *ARRAY_ADD(copier->arena, process->results) =
                (struct result){.site = (int64_t)process->sites.count, .reach = reach};
        *summary = process->sites.count << 32 | process->results.count;
    }
    struct site *site = ROW(process->sites, *summary >> 32);
    site->summed_sites++;
    site->count += count;
    site->bytes += bytes;
    if (!process->is_scanned) return;
    ROW(process->results, (uint32_t)*summary)->count += count;
    ROW(process->results, (uint32_t)*summary)->bytes += bytes;
}

static void copy_states(struct extractor *extractor) {
    struct copier *copier = &extractor->copier;
    for (uint32_t id = 1; id <= copier->site_count; id++) {
        if (extractor->interest[id] == INTEREST_KEEP)
            copy_site(copier, id);
        else if (!copier->process->is_scanned && copier->totals[id].count > 0)
            add_to_summary(extractor, id, REACH_REACHABLE, copier->totals[id].count,
                           copier->totals[id].bytes);
    }
    ARRAY_EACH(logged, extractor->results) {
        if (extractor->interest[logged->site] != INTEREST_KEEP) {
            add_to_summary(extractor, logged->site, logged->reach, (int64_t)logged->count,
                           (int64_t)logged->bytes);
            continue;
        }
        struct result result = {copy_site(copier, logged->site),
                                copy_site(copier, logged->leader),
                                copy_trail(copier, logged->trail),
                                logged->reach,
                                logged->interior % INTERIOR_COUNT,
                                (int64_t)logged->interior_offset,
                                logged->flags,
                                (int64_t)logged->count,
                                (int64_t)logged->bytes};
        if (result.site) *ARRAY_ADD(copier->arena, copier->process->results) = result;
    }
}

static void copy_misuses(struct copier *copier) {
    const struct ledger *ledger = copier->ledger;
    uint64_t sum = 0;
    for (uint32_t id = 1, last = ledger_last(ledger, LEDGER_MISUSES); id <= last; id++) {
        struct ledger_misuse logged;
        if (!LEDGER_READ(ledger, LEDGER_MISUSES, id, &logged)) continue;
        if (!logged.site || logged.mistake >= MISTAKE_COUNT || (logged.count | logged.bytes) >> 63) {
            ledger_note_damage(ledger, "a failed release was overwritten");
            continue;
        }
        if (!copy_site(copier, logged.site) ||
            !ledger_admit(ledger, &sum, (int64_t)logged.count, (int64_t)logged.bytes))
            continue;
        struct misuse misuse = {copy_site(copier, logged.site),
                                copy_site(copier, logged.meant_site),
                                copy_stack(copier, logged.first_release_stack),
                                logged.mistake,
                                logged.error,
                                (int64_t)logged.offset,
                                (int64_t)logged.bytes,
                                (int64_t)logged.count};
        *ARRAY_ADD(copier->arena, copier->process->misuses) = misuse;
    }
}

static void copy_out_of_memory(struct copier *copier, const struct history_input *clock) {
    const struct ledger *ledger = copier->ledger;
    struct process *process = copier->process;
    if (!(process->out_of_memory_site = copy_site(copier, ledger->header->out_of_memory_site))) return;
    uint64_t sum = 0, asked_bytes = __atomic_load_n(&ledger->header->out_of_memory_bytes, __ATOMIC_RELAXED);
    process->out_of_memory_bytes = (int64_t)(asked_bytes >> 56 ? 1ull << 56 : asked_bytes);
    process->out_of_memory_ns = history_time(clock, ledger->header->out_of_memory_ns);
    for (uint32_t id = 1, last = ledger_last(ledger, LEDGER_HOLDERS); id <= last; id++) {
        struct ledger_change held;
        int64_t site = LEDGER_READ(ledger, LEDGER_HOLDERS, id, &held) ? copy_site(copier, held.site) : 0;
        if (site && ledger_admit(ledger, &sum, held.count, held.bytes))
            *ARRAY_ADD(copier->arena, process->holders) =
                (struct holder){.site = site, .count = held.count, .bytes = held.bytes};
    }
}

static int by_site_then_sample(const void *left, const void *right) {
    const struct point *a = left, *b = right;
    return a->site != b->site ? COMPARE(a->site, b->site) : COMPARE(a->sample, b->sample);
}

static void copy_points(struct copier *copier, const struct process *with_points) {
    ARRAY_EACH(point, with_points->points) {
        if (!copier->site_links[point->site]) continue;
        struct point *copy = ARRAY_ADD(copier->arena, copier->process->points);
        *copy = *point;
        copy->site = copier->site_links[point->site];
    }
    ARRAY_SORT(copier->process->points, by_site_then_sample);
}

void site_modules_deinit(struct site_modules *modules) { free(modules->by_site); }

static uint32_t *make_room(struct site_modules *modules, uint32_t site_count) {
    if (site_count >= modules->count) {
        modules->by_site =
            checked(reallocarray(modules->by_site, site_count + 1ul, sizeof *modules->by_site));
        memset(modules->by_site + modules->count, 0,
               (site_count + 1ul - modules->count) * sizeof *modules->by_site);
        modules->count = site_count + 1ul;
    }
    return modules->by_site;
}

static void copy_process(struct process *process, struct arena *arena, const struct ledger *ledger,
                         struct extraction how) {
    SCRATCH_ARENA(scratch);
    uint32_t site_count = ledger_last(ledger, LEDGER_SITES);
    struct totals *totals = ARENA_NEW(&scratch, struct totals, site_count + 1);
    ledger_read_totals(ledger, totals, site_count);
    struct history_input input = {ledger,     how.timeline,
                                  totals,     ARENA_NEW(&scratch, int64_t, site_count + 1),
                                  site_count, how.origin_ns};
    copy_header(process, arena, ledger, &input);
    process->is_scanned = how.use_scan;
    history_build(process, &input, arena, &scratch);
    struct process with_points = *process;
    memset(&process->points, 0, sizeof process->points);

    __attribute__((cleanup(site_modules_deinit))) struct site_modules own_modules = {0};
    struct extractor extractor = {
        .copier = {process, ledger, arena, &scratch, totals, input.first_seen_ns, site_count,
                   .site_links = ARENA_NEW(&scratch, uint32_t, site_count + 1)},
        .how = how,
        .interest = ARENA_NEW(&scratch, uint8_t, site_count + 1),
        .modules = make_room(how.known_modules ? how.known_modules : &own_modules, site_count)};
    if (how.use_scan) read_results(&extractor);
    interest_settle(&extractor, &with_points);
    copy_states(&extractor);
    copy_misuses(&extractor.copier);
    copy_out_of_memory(&extractor.copier, &input);
    copy_points(&extractor.copier, &with_points);
    /* A report names the versions of NVIDIA's libraries, and must know of an interpreter. */
    for (uint32_t id = 1, last = ledger_last(ledger, LEDGER_MODULES); id <= last; id++) {
        struct ledger_module module;
        if (LEDGER_READ(ledger, LEDGER_MODULES, id, &module) && module.maker >= MAKER_INTERPRETER &&
            module.maker <= MAKER_NVIDIA)
            copy_module(&extractor.copier, id);
    }
}

void extract_process(struct process *process, struct arena *arena, struct ledger *ledger,
                     struct extraction how) {
    uint32_t sequence = __atomic_load_n(&ledger->header->scan_sequence, __ATOMIC_ACQUIRE);
    ledger_refresh(ledger);
    ledger_count_spawns(ledger);
    const char *earlier_damage = *ledger->damage;
    copy_process(process, arena, ledger, how);
    __atomic_thread_fence(__ATOMIC_ACQUIRE);
    if (how.use_scan && (sequence & 1 || sequence != ledger->header->scan_sequence)) {
        *ledger->damage = earlier_damage;
        ARRAY_ADD(arena, process->gaps)->text = "a new scan replaced the results while they were being read";
    }
    if (!ledger_header_is_sound(ledger) || *ledger->damage)
        ARRAY_ADD(arena, process->gaps)->text = arena_format(
            arena,
            "the ledger is damaged (%s), so findings may be missing or wrong. If the program wrote outside "
            "its own memory, AddressSanitizer or Valgrind can find where",
            *ledger->damage);
}
