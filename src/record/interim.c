/* The captures that are made while a run goes on. */
#include <sys/stat.h>
#include <unistd.h>

#include "base/files.h"
#include "base/keys.h"
#include "base/units.h"
#include "capture/capture.h"
#include "record/remote.h"
#include "record/snapshot.h"
#include "record/supervision.h"
#include "symbols/symbols.h"

enum {
    CHECKPOINT_QUIET_SITES = 200,
    FIRST_OBSERVATION_SECONDS = 1,
    OBSERVATION_SECONDS = 5,
    REST_PER_OBSERVATION = 20,
};

/* The copies share their rows, but what is added to one is its own. */
static void add_ended(const struct supervisor *supervisor, struct capture *capture) {
    ARRAY_EACH(process, supervisor->recording->capture.processes) {
        struct process *copy = ARRAY_ADD(&capture->arena, capture->processes);
        *copy = *process;
        copy->gaps.capacity = copy->gaps.count;
        copy->notes.capacity = copy->notes.count;
    }
}

static void note_limit(const struct supervisor *supervisor, struct capture *capture) {
    const struct memory_watch *memory = &supervisor->memory;
    if (memory->now.limit_bytes && capture->processes.count)
        process_add_note(&capture->arena, capture->processes.items,
                         (struct note_row){REMARK_MEMORY_LIMIT, NULL, memory->now.limit_bytes,
                                           memory_watch_seconds_left(memory)});
}

static void sample(struct watched *watched) {
    if (!watched->ledger.header->shutdown.time_ns) timeline_sample(&watched->timeline, &watched->ledger);
}

/* A static worker has no ledger, and a snapshot must not pass over it in silence. */
static void note_if_unwatchable(struct arena *arena, struct process *parent, const char *name) {
    const char *path = launch_find(arena, name);
    if (path && launch_obstacle(path))
        process_add_gap(arena, parent,
                        (struct gap_row){REMARK_CHILD_UNWATCHABLE, name, path_is_installed(path), 0});
}

static void note_unwatchable(struct capture *capture, const struct ledger *ledger) {
    struct process *process = ROW(capture->processes, capture->processes.count);
    const struct ledger_spawn *spawn;
    struct map seen = {0};
    size_t room = ledger_count_spawns(ledger);
    for (ledger_ref ref = ledger->header->spawns;
         room-- && (spawn = ledger_bytes(ledger, ref, sizeof *spawn)); ref = spawn->next) {
        const char *name = spawn->failed ? NULL : ledger_text(ledger, spawn->path);
        if (name && *name && !(*map_at_text(&capture->arena, &seen, name))++)
            note_if_unwatchable(&capture->arena, process, arena_copy(&capture->arena, name));
    }
}

/* Scans the job's processes, or with an `ancestor` only its descendants. `lead` may be NULL, and is left out.
 */
static void add_running(struct supervisor *supervisor, struct capture *capture, const struct watched *lead,
                        int ancestor, size_t quiet_sites) {
    for (struct watched *watched = supervisor->watched; watched; watched = watched->next) {
        if (watched == lead || (ancestor && !pid_descends_from(watched->ledger.pid, ancestor))) continue;
        sample(watched);
        snapshot_add(capture, &watched->ledger,
                     (struct extraction){&watched->timeline, supervisor->origin_ns, quiet_sites, true, NULL});
        note_unwatchable(capture, &watched->ledger);
    }
}

static void note_unwatchable_of_ended(const struct supervisor *supervisor, struct capture *capture,
                                      size_t first) {
    ARRAY_EACH(spawn, supervisor->spawns)
        if (*spawn->path)
            note_if_unwatchable(&capture->arena, ROW(capture->processes, first + (size_t)spawn->parent),
                                spawn->path);
}

static const char *snapshot_path(struct arena *arena, struct watched *watched) {
    const struct ledger_header *header = watched->ledger.header;
    if (*header->snapshot_path)
        return arena_copy_part(arena, header->snapshot_path,
                               strnlen(header->snapshot_path, sizeof header->snapshot_path));
    const char *program = ledger_text(&watched->ledger, header->program),
               *suffix = arena_format(arena, ".%u.db", ++watched->snapshot_count);
    return capture_path_expand(arena, capture_path_default(arena, program ? program : "program", suffix),
                               watched->ledger.pid);
}

/* Unless it is brief, sites are kept whatever their size, so that any two snapshots can be compared. A
 * program that asks for a snapshot gets one of itself alone. */
void interim_serve_snapshot(struct supervisor *supervisor, struct watched *lead) {
    struct capture capture = {0};
    struct ledger *ledger = &lead->ledger;
    const char *path = snapshot_path(&capture.arena, lead);
    bool is_alone = ledger->header->snapshot_owner == ledger->pid,
         is_of_job = !is_alone && ledger->header->snapshot_is_of_job;
    size_t quiet_sites = ledger->header->snapshot_is_brief       ? 0
                         : supervisor->recording->keep_all_sites ? SIZE_MAX
                                                                 : EXTRACT_SNAPSHOT_SITES;
    timeline_sample(&lead->timeline, ledger);
    bool written = snapshot_add_scanned(
        &capture, ledger,
        (struct extraction){&lead->timeline, is_alone ? ledger->start_ns : supervisor->origin_ns, quiet_sites,
                            true, NULL});
    if (written && !is_alone) {
        note_unwatchable(&capture, ledger);
        add_running(supervisor, &capture, lead, is_of_job ? 0 : ledger->pid, quiet_sites);
    }
    if (written && is_of_job) {
        size_t first = capture.processes.count;
        symbols_name_frames(
            &supervisor->recording->capture); /* Naming changes the rows, which the copies share. */
        add_ended(supervisor, &capture);
        note_unwatchable_of_ended(supervisor, &capture, first);
    }
    snapshot_arrange(&capture, is_of_job ? supervisor->child.pid : ledger->pid);
    note_limit(supervisor, &capture);
    if (written) symbols_name_frames(&capture);
    uint32_t scanned = SNAPSHOT_SCANNED,
             outcome = written && capture_write(&capture, path) ? SNAPSHOT_WRITTEN : SNAPSHOT_FAILED;
    __atomic_compare_exchange_n(&ledger->header->snapshot_step, &scanned, outcome, false, __ATOMIC_SEQ_CST,
                                __ATOMIC_SEQ_CST);
    arena_deinit(&capture.arena);
}

static void add_unscanned(struct supervisor *supervisor, struct capture *capture, bool is_checkpoint) {
    add_ended(supervisor, capture);
    for (struct watched *watched = supervisor->watched; watched; watched = watched->next) {
        struct process *process = ARRAY_ADD(&capture->arena, capture->processes);
        extract_process(process, &capture->arena, &watched->ledger,
                        (struct extraction){&watched->timeline, supervisor->origin_ns, CHECKPOINT_QUIET_SITES,
                                            false, &watched->checkpoint_frames});
        if (is_checkpoint)
            process_add_gap(&capture->arena, process, (struct gap_row){.code = REMARK_CHECKPOINT});
    }
    snapshot_arrange(capture, supervisor->child.pid);
    note_limit(supervisor, capture);
}

static struct job_state job_state(const struct supervisor *supervisor) {
    struct job_state state = {.processes = supervisor->recording->capture.processes.count};
    state.changes = state.processes;
    for (const struct watched *watched = supervisor->watched; watched; watched = watched->next) {
        const struct timeline *timeline = &watched->timeline;
        const struct ledger_header *header = watched->ledger.header;
        struct sample last = timeline->sample_count ? timeline->samples[timeline->sample_count - 1].figures
                                                    : (struct sample){0};
        state.host_bytes += last.host_bytes;
        state.gpu_bytes += last.gpu_bytes;
        state.resident_bytes += last.resident_bytes;
        state.processes++;
        state.mishaps +=
            (uint64_t)header->gaps + header->tables[LEDGER_MISUSES].last + (header->out_of_memory_site != 0);
        state.changes += timeline->changes + header->tables[LEDGER_SAMPLES].last;
    }
    return state;
}

/* If a batch system kills the program and the command together, this is the capture that is left. */
static void write_checkpoint(struct supervisor *supervisor, const struct job_state *state) {
    uint64_t start_ns = now_ns();
    struct capture capture = {0};
    add_unscanned(supervisor, &capture, true);
    bool written = capture_write(&capture, supervisor->recording->capture_path);
    arena_deinit(&capture.arena);
    checkpoint_note(&supervisor->checkpoints, state, start_ns, written);
}

/* Half, since the job goes on growing meanwhile. */
static int64_t room_for_aside(const struct supervisor *supervisor) {
    int64_t room_bytes = memory_watch_room_bytes(&supervisor->memory);
    return room_bytes < 0 ? -1 : room_bytes / 2;
}

/* NULL if no capture is kept, or it goes to a device or a pipe. */
static const char *near_limit_path(const struct supervisor *supervisor) {
    const char *path = supervisor->recording->capture_path;
    struct stat status;
    if (!path || text_starts_with(path, "/dev/std") || (stat(path, &status) == 0 && !S_ISREG(status.st_mode)))
        return NULL;
    size_t length = strlen(path) - (text_is(strrchr(path, '.'), ".db") ? strlen(".db") : 0);
    return arena_format(supervisor->arena, "%.*s" CAPTURE_NEAR_LIMIT_SUFFIX, (int)length, path);
}

/* It is saved at once, and again with names if time and memory allow: a container's files go with it. */
static void save_near_limit(struct supervisor *supervisor) {
    const char *path = near_limit_path(supervisor);
    if (!path) return;
    struct capture capture = {0};
    aside_stop(&supervisor->namer);
    aside_stop(&supervisor->observer);
    add_ended(supervisor, &capture);
    note_unwatchable_of_ended(supervisor, &capture, 0);
    add_running(supervisor, &capture, NULL, 0, EXTRACT_QUIET_SITES);
    snapshot_arrange(&capture, supervisor->child.pid);
    note_limit(supervisor, &capture);
    bool written = capture_write(&capture, path);
    if (written && !supervisor->near_limit_path)
        fail("%s of the cgroup's memory limit of %s is in use. Saved a snapshot as %s",
             units_bytes(&capture.arena, (double)supervisor->memory.now.used_bytes),
             units_bytes(&capture.arena, (double)supervisor->memory.now.limit_bytes), path);
    if (written) supervisor->near_limit_path = path;
    if (written && aside_start(&supervisor->namer, room_for_aside(supervisor))) {
        symbols_name_frames(&capture);
        _exit(!capture_write(&capture, path));
    }
    arena_deinit(&capture.arena);
}

static void observe_if_due(struct supervisor *supervisor) {
    struct aside *last = &supervisor->observer;
    if (aside_is_running(last) || aside_is_running(&supervisor->namer)) return;
    uint64_t rest_ns = REST_PER_OBSERVATION * (last->end_ns - last->start_ns);
    if (rest_ns < OBSERVATION_SECONDS * SECOND_NS) rest_ns = OBSERVATION_SECONDS * SECOND_NS;
    if (now_ns() < (last->start_ns ? last->start_ns + rest_ns
                                   : supervisor->origin_ns + FIRST_OBSERVATION_SECONDS * SECOND_NS))
        return;
    struct capture capture = {0};
    add_unscanned(supervisor, &capture, false);
    if (aside_start(last, room_for_aside(supervisor))) {
        symbols_name_frames(&capture);
        supervisor->recording->observe(supervisor->recording->observer, &capture, supervisor->child.pid);
        _exit(0);
    }
    arena_deinit(&capture.arena);
}

void interim_tend(struct supervisor *supervisor) {
    if (!supervisor->watched) return;
    struct job_state state = job_state(supervisor);
    if (memory_watch_read(&supervisor->memory) &&
        memory_watch_claim_snapshot(&supervisor->memory, state.resident_bytes))
        save_near_limit(supervisor);
    if (supervisor->recording->capture_path && checkpoint_is_due(&supervisor->checkpoints, &state))
        write_checkpoint(supervisor, &state);
    aside_is_running(&supervisor->namer); /* Or it would stay a zombie. */
    if (supervisor->recording->observe) observe_if_due(supervisor);
}

void interim_finish(struct supervisor *supervisor) {
    struct capture *capture = &supervisor->recording->capture;
    aside_stop(&supervisor->observer);
    aside_wait(&supervisor->namer);
    note_limit(supervisor, capture);
    if (supervisor->near_limit_path && capture->processes.count)
        process_add_note(&capture->arena, capture->processes.items,
                         (struct note_row){REMARK_NEAR_LIMIT, supervisor->near_limit_path,
                                           supervisor->memory.now.limit_bytes, 0});
}
