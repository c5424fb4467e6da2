#include "record/extract.h"

#include <stdlib.h>
#include <sys/utsname.h>

#include "base/files.h"
#include "record/constructors.h"
#include "record/history.h"
#include "record/interest.h"
#include "record/nvml.h"
#include "record/variables.h"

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
        .nvml_state = header->uses_cuda ? nvml_state() : NVML_NOT_ASKED,
        .request_state = header->request_state % REQUEST_STATE_COUNT,
        .parts_ns = history_time(clock, header->parts_ns),
        .peak_bytes = (int64_t)(header->peak_bytes % (1ull << 50)),
        .peak_ns = history_time(clock, header->peak_ns),
        .knows_pinned_use = header->knows_pinned_use != 0,
        .pinned_in_use_bytes = (int64_t)(header->pinned_in_use_bytes % (1ull << 50)),
        .commonest_file = clock->timeline && clock->timeline->commonest_file.count
                              ? arena_copy(arena, clock->timeline->commonest_file.name)
                              : NULL,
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
        const char *detail = arena_copy(arena, ledger_text(ledger, header->gap_details[gap]));
        if (header->gaps >> gap & 1)
            process_add_gap(arena, process,
                            (struct gap_row){.code = REMARK_AGENT_GAP, .text = detail, .figure = gap});
    }
    for (int part = 0; header->parts_ns && part < HOST_PART_COUNT; part++)
        *ARRAY_ADD(arena, process->parts) =
            (struct part){part, (int64_t)(header->part_bytes[part] % (1ull << 50))};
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
    }
    if (seal != ledger->header->scan_seal) ledger_note_damage(ledger, "the scan's results were overwritten");
}

/* Sites of a local module are summed by their place in it, so that the sum still has a line. */
static int64_t summary_of(struct extractor *extractor, uint32_t id) {
    struct copier *copier = &extractor->copier;
    enum kind kind = copier->totals[id].kind;
    uint32_t frame = interest_frame_of_site(extractor, id), module = ledger_module_of(copier->ledger, frame);
    bool has_place = copier_is_local_module(copier, module),
         is_steady = extractor->constructors && extractor->constructors[id];
    uint64_t *link = map_at(copier->scratch, &extractor->summaries,
                            (uint64_t)(has_place ? frame : module) << 32 | (uint64_t)kind << 2 |
                                (uint64_t)is_steady << 1 | has_place);
    if (*link) return (int64_t)*link;
    int64_t stack = has_place ? copy_frame_as_stack(copier, frame) : copy_module_as_stack(copier, module);
    *ARRAY_ADD(copier->arena, copier->process->sites) = (struct site){
        .stack = stack, .call = "", .kind = kind, .device = -1, .flags = is_steady ? SITE_STEADY_SUM : 0};
    return (int64_t)(*link = copier->process->sites.count);
}

static void copy_sites(struct extractor *extractor) {
    struct copier *copier = &extractor->copier;
    for (uint32_t id = 1; id <= copier->site_count; id++)
        if (extractor->interest[id] == INTEREST_KEEP) extractor->rows[id] = (uint32_t)copy_site(copier, id);
    for (uint32_t id = 1; id <= copier->site_count; id++) {
        if (extractor->interest[id] != INTEREST_SUM) continue;
        extractor->rows[id] = (uint32_t)summary_of(extractor, id);
        struct site *sum = ROW(copier->process->sites, extractor->rows[id]);
        sum->summed_sites++;
        sum->count += copier->totals[id].count;
        sum->bytes += copier->totals[id].bytes;
        sum->allocations = (sum->allocations + copier->totals[id].allocations) % (INT64_C(1) << 56);
    }
}

static void add_summed_result(struct extractor *extractor, struct map *links,
                              const struct ledger_result *logged) {
    struct copier *copier = &extractor->copier;
    uint32_t site = extractor->rows[logged->site];
    uint64_t *link = map_at(copier->scratch, links, (uint64_t)site * REACH_COUNT + logged->reach);
    if (!*link) {
        *ARRAY_ADD(copier->arena, copier->process->results) =
            (struct result){.site = site, .reach = logged->reach};
        *link = copier->process->results.count;
    }
    ROW(copier->process->results, *link)->count += (int64_t)logged->count;
    ROW(copier->process->results, *link)->bytes += (int64_t)logged->bytes;
}

static void copy_results(struct extractor *extractor) {
    struct copier *copier = &extractor->copier;
    struct map summed_links = {0};
    ARRAY_EACH(logged, extractor->results) {
        if (extractor->interest[logged->site] == INTEREST_SUM) {
            add_summed_result(extractor, &summed_links, logged);
            continue;
        }
        struct result result = {.site = copy_site(copier, logged->site),
                                .leader = copy_site(copier, logged->leader),
                                .trail = copy_trail(copier, logged->trail),
                                .reach = logged->reach,
                                .interior = logged->interior % INTERIOR_COUNT,
                                .interior_offset = (int64_t)logged->interior_offset,
                                .flags = logged->flags,
                                .count = (int64_t)logged->count,
                                .bytes = (int64_t)logged->bytes};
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
    process->out_of_memory_used_bytes = (int64_t)(ledger->header->out_of_memory_used_bytes % (1ull << 50));
    process->out_of_memory_ns = history_time(clock, ledger->header->out_of_memory_ns);
    for (uint32_t id = 1, last = ledger_last(ledger, LEDGER_HOLDERS); id <= last; id++) {
        struct ledger_change held;
        int64_t site = LEDGER_READ(ledger, LEDGER_HOLDERS, id, &held) ? copy_site(copier, held.site) : 0;
        if (site && ledger_admit(ledger, &sum, held.count, held.bytes))
            *ARRAY_ADD(copier->arena, process->holders) =
                (struct holder){.site = site, .count = held.count, .bytes = held.bytes};
    }
}

static void copy_idle_contexts(struct copier *copier) {
    struct ledger_context contexts[LEDGER_MAX_CONTEXTS] = {0};
    ledger_copy(contexts, copier->ledger->header->contexts, sizeof contexts);
    int64_t count = 0;
    while (ledger_header_is_sound(copier->ledger) && count < LEDGER_MAX_CONTEXTS && contexts[count].site)
        count++;
    for (const struct ledger_context *context = contexts; context < contexts + count; context++) {
        int64_t site = context->has_run_kernel ? 0 : copy_site(copier, context->site);
        if (!site) continue;
        const char *thread = arena_copy_part(copier->arena, context->thread_name,
                                             strnlen(context->thread_name, sizeof context->thread_name));
        process_add_note(copier->arena, copier->process,
                         (struct note_row){REMARK_IDLE_CONTEXT, thread, site, count});
    }
}

void site_frames_deinit(struct site_frames *frames) { free(frames->by_site); }

static uint32_t *make_room(struct site_frames *frames, uint32_t site_count) {
    if (site_count >= frames->count) {
        frames->by_site = checked(reallocarray(frames->by_site, site_count + 1ul, sizeof *frames->by_site));
        memset(frames->by_site + frames->count, 0,
               (site_count + 1ul - frames->count) * sizeof *frames->by_site);
        frames->count = site_count + 1ul;
    }
    return frames->by_site;
}

static void copy_process(struct process *process, struct arena *arena, const struct ledger *ledger,
                         struct extraction how) {
    SCRATCH_ARENA(scratch);
    uint32_t site_count = ledger_last(ledger, LEDGER_SITES);
    struct totals *totals = ARENA_NEW(&scratch, struct totals, site_count + 1);
    ledger_read_totals(ledger, totals, site_count);
    struct history_input input = {.ledger = ledger,
                                  .timeline = how.timeline,
                                  .totals = totals,
                                  .site_count = site_count,
                                  .origin_ns = how.origin_ns};
    copy_header(process, arena, ledger, &input);
    process->is_scanned = how.use_scan && !process_is_sampled(process);
    struct survey survey = history_survey(&input, &scratch);

    __attribute__((cleanup(site_frames_deinit))) struct site_frames own_frames = {0};
    struct extractor extractor = {
        .copier = {process, ledger, arena, &scratch, totals, survey.first_seen_ns, site_count,
                   .site_links = ARENA_NEW(&scratch, uint32_t, site_count + 1)},
        .how = how,
        .extents = survey.extents,
        .interest = ARENA_NEW(&scratch, uint8_t, site_count + 1),
        .rows = ARENA_NEW(&scratch, uint32_t, site_count + 1),
        .frames = make_room(how.known_frames ? how.known_frames : &own_frames, site_count)};
    if (how.use_scan) read_results(&extractor);
    interest_settle(&extractor);
    variables_keep_sites(&extractor);
    if (how.quiet_sites == EXTRACT_SNAPSHOT_SITES) constructors_sum_sites(&extractor);
    copy_sites(&extractor);
    copy_results(&extractor);
    copy_misuses(&extractor.copier);
    copy_out_of_memory(&extractor.copier, &input);
    copy_idle_contexts(&extractor.copier);
    variables_copy(&extractor);
    history_build(process, &input, extractor.rows, arena);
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
        process_add_gap(arena, process, (struct gap_row){.code = REMARK_SCAN_REPLACED});
    }
    if (!ledger_header_is_sound(ledger) || *ledger->damage)
        process_add_gap(arena, process,
                        (struct gap_row){.code = REMARK_LEDGER_DAMAGED, .text = *ledger->damage});
}
