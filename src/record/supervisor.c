#include "record/supervisor.h"

#include <dirent.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/files.h"
#include "base/keys.h"
#include "base/progress.h"
#include "capture/arguments.h"
#include "record/environment.h"
#include "record/remote.h"
#include "record/snapshot.h"
#include "record/supervision.h"

enum { TICK_MS = 10, GRACE_MS = 1000, SCAN_PATIENCE_MS = 2000 };

static int64_t since_origin(const struct supervisor *supervisor, uint64_t clock_ns) {
    return (int64_t)(clock_ns - supervisor->origin_ns);
}

/* Returns the name of a ledger that could not be opened, if there is one. */
static const char *discover(struct supervisor *supervisor) {
    const char *unopened = NULL;
    DIR *folder = opendir(supervisor->workspace.path);
    for (const struct dirent *entry; folder && (entry = readdir(folder));) {
        if (!text_is(strrchr(entry->d_name, '.'), LEDGER_SUFFIX) ||
            map_get_text(&supervisor->seen_files, entry->d_name))
            continue;
        SCRATCH_ARENA(scratch);
        struct ledger ledger;
        if (!ledger_open(&ledger,
                         arena_format(&scratch, "%s/%s", supervisor->workspace.path, entry->d_name))) {
            if (!unopened && supervisor->child.has_ended)
                unopened = arena_copy(supervisor->arena, entry->d_name);
            continue;
        }
        *map_at_text(supervisor->arena, &supervisor->seen_files, entry->d_name) = true;
        uint64_t *start =
            map_at(supervisor->arena, ledger.is_fork ? &supervisor->fork_starts : &supervisor->image_starts,
                   (uint64_t)ledger.pid);
        if (ledger.start_ns >= *start) *start = ledger.start_ns + 1;
        struct watched *watched = checked(calloc(1, sizeof *watched));
        *watched = (struct watched){.next = supervisor->watched, .ledger = ledger};
        supervisor->watched = watched;
    }
    if (folder) closedir(folder);
    return unopened;
}

static bool was_replaced(const struct supervisor *supervisor, const struct ledger *ledger) {
    return map_get(&supervisor->image_starts, (uint64_t)ledger->pid) > ledger->start_ns + 1;
}

static bool has_ledger(const struct supervisor *supervisor, const struct spawn *spawn) {
    uint64_t start = map_get(&supervisor->image_starts, (uint64_t)spawn->pid);
    uint64_t forked = *spawn->path ? 0 : map_get(&supervisor->fork_starts, (uint64_t)spawn->pid);
    if (forked > start) start = forked;
    return start && since_origin(supervisor, start) > spawn->time_ns;
}

static void collect_spawns(struct supervisor *supervisor, const struct ledger *ledger) {
    const struct ledger_spawn *spawn;
    size_t room = ledger_count_spawns(ledger);
    for (ledger_ref ref = ledger->header->spawns;
         room-- && (spawn = ledger_bytes(ledger, ref, sizeof *spawn)); ref = spawn->next) {
        const char *path = ledger_text(ledger, spawn->path);
        struct spawn started = {path, spawn->pid, since_origin(supervisor, spawn->time_ns),
                                (int64_t)supervisor->recording->capture.processes.count};
        if (spawn->failed || !path || has_ledger(supervisor, &started)) continue;
        started.path = arena_copy(supervisor->arena, path);
        *ARRAY_ADD(supervisor->arena, supervisor->spawns) = started;
    }
}

static void settle_ending(struct supervisor *supervisor, const struct ledger *ledger,
                          struct process *process) {
    int status = supervisor->child.wait_status;
    if (was_replaced(supervisor, ledger)) {
        process->ending = END_EXEC;
    } else if (process->is_root && process->ending != END_EXEC) {
        process->ending = WIFSIGNALED(status) ? END_SIGNAL : END_EXIT;
        process->status = WIFSIGNALED(status) ? WTERMSIG(status) : WEXITSTATUS(status);
    } else if (process->ending == END_RUNNING) {
        process->ending = END_SIGNAL;
    }
    if (!process->is_scanned && !process_is_sampled(process))
        process_add_gap(supervisor->arena, process, (struct gap_row){.code = REMARK_NOT_SCANNED});
}

/* Moves a process into the capture, and forgets its ledger. */
static void finish(struct supervisor *supervisor, struct watched **link, bool is_alive) {
    struct watched *watched = *link;
    struct ledger *ledger = &watched->ledger;
    bool use_scan = ledger->header->scan_is_final;
    if (is_alive && !use_scan &&
        (use_scan = !remote_scan(ledger, NULL, false, SCAN_PATIENCE_MS * MILLISECOND_NS)))
        remote_release(ledger);
    struct process *process = ARRAY_ADD(supervisor->arena, supervisor->recording->capture.processes);
    size_t quota = supervisor->recording->keep_all_sites ? SIZE_MAX : EXTRACT_QUIET_SITES;
    extract_process(process, supervisor->arena, ledger,
                    (struct extraction){&watched->timeline, supervisor->origin_ns, quota,
                                        use_scan && !(ledger->header->scan_sequence & 1), NULL});
    process->is_root = process->pid == supervisor->child.pid;
    const char *gpu_file =
        is_alive && !process->uses_cuda ? descriptors_gpu_file(supervisor->arena, ledger->pid) : NULL;
    if (gpu_file)
        process_add_note(supervisor->arena, process,
                         (struct note_row){.code = REMARK_KEEPS_GPU_OPEN, .text = gpu_file});
    if (is_alive && process->ending == END_RUNNING)
        process_add_gap(supervisor->arena, process, (struct gap_row){.code = REMARK_STILL_RUNNING});
    else
        settle_ending(supervisor, ledger, process);
    collect_spawns(supervisor, ledger);
    *link = watched->next;
    if (!is_alive) unlink(ledger->path);
    ledger_close(ledger);
    timeline_deinit(&watched->timeline);
    site_frames_deinit(&watched->checkpoint_frames);
    free(watched);
}

static void show_final_scan(const struct ledger_header *header) {
    if (header->end_ns && header->scan_sequence & 1)
        progress_show("scanning the program");
    else if (header->ending != END_EXIT && header->ending != END_SIGNAL)
        progress_end(); /* After an exec, the terminal is the program's again. */
}

static void tend(struct supervisor *supervisor) {
    discover(supervisor);
    for (struct watched **link = &supervisor->watched; *link;) {
        struct watched *watched = *link;
        const struct ledger_header *header = watched->ledger.header;
        bool is_due = timeline_is_due(&watched->timeline, &watched->ledger),
             is_root = watched->ledger.pid == supervisor->child.pid;
        if (is_root) show_final_scan(header);
        bool may_have_ended = is_due || header->ending != END_RUNNING || supervisor->child.has_ended;
        if (was_replaced(supervisor, &watched->ledger) ||
            (is_root ? supervisor->child.has_ended : may_have_ended && !pid_is_alive(watched->ledger.pid))) {
            discover(supervisor); /* It may have started another program just before. */
            while (*link != watched) link = &(*link)->next;
            finish(supervisor, link, false);
            link = &supervisor->watched;
            continue;
        }
        if (__atomic_load_n(&header->snapshot_step, __ATOMIC_ACQUIRE) == SNAPSHOT_SCANNED) {
            discover(supervisor); /* The snapshot must have all that began before it was asked for. */
            interim_serve_snapshot(supervisor, watched);
        } else if (is_due && !header->shutdown.time_ns) {
            timeline_sample(&watched->timeline, &watched->ledger);
        }
        link = &watched->next;
    }
}

static bool awaits_stragglers(const struct supervisor *supervisor) {
    ARRAY_EACH(spawn, supervisor->spawns)
        if (!has_ledger(supervisor, spawn) && pid_is_alive(spawn->pid)) return true;
    return supervisor->watched;
}

static void note_unwatched(struct supervisor *supervisor, const struct spawn *spawn) {
    struct arena *arena = supervisor->arena;
    struct process *parent = ROW(supervisor->recording->capture.processes, spawn->parent);
    if (!*spawn->path) {
        /* A fork that failed to make a ledger has left a gap of its own, and one killed at once did nothing.
         */
        if (pid_is_alive(spawn->pid))
            process_add_gap(arena, parent, (struct gap_row){.code = REMARK_FORK_UNWATCHED});
        return;
    }
    const char *path = launch_find(arena, spawn->path);
    bool is_closed = path && launch_obstacle(path);
    process_add_gap(
        arena, parent,
        (struct gap_row){.code = is_closed ? REMARK_CHILD_UNWATCHABLE : REMARK_CHILD_VANISHED,
                         .text = spawn->path,
                         .figure = path && spawn->pid != supervisor->child.pid && path_is_installed(path)});
}

/* Stands for a program whose agent could not make its ledger, so that there is a report with a gap. */
static void add_unrecorded_program(struct supervisor *supervisor) {
    struct process *process = ARRAY_ADD(supervisor->arena, supervisor->recording->capture.processes);
    int status = supervisor->child.wait_status;
    *process = (struct process){.pid = supervisor->child.pid,
                                .parent_pid = getpid(),
                                .rank = -1,
                                .is_root = true,
                                .program = supervisor->recording->command[0],
                                .host = "",
                                .system = "",
                                .ending = WIFSIGNALED(status) ? END_SIGNAL : END_EXIT,
                                .status = WIFSIGNALED(status) ? WTERMSIG(status) : WEXITSTATUS(status),
                                .end_ns = since_origin(supervisor, now_ns())};
    for (char *const *word = supervisor->recording->command; *word; word++)
        ARRAY_ADD(supervisor->arena, process->arguments)->text = *word;
    arguments_hide_secrets(supervisor->arena, process);
    process_add_gap(supervisor->arena, process, (struct gap_row){.code = REMARK_NOT_RECORDED});
}

static void note_missing(struct supervisor *supervisor) {
    struct capture *capture = &supervisor->recording->capture;
    const char *unopened = discover(supervisor);
    while (supervisor->watched) finish(supervisor, &supervisor->watched, true);
    ARRAY_EACH(spawn, supervisor->spawns)
        if (!has_ledger(supervisor, spawn)) note_unwatched(supervisor, spawn);
    if ((unopened || capture->processes.count) &&
        !map_get(&supervisor->image_starts, (uint64_t)supervisor->child.pid))
        add_unrecorded_program(supervisor);
    if (unopened)
        process_add_gap(supervisor->arena, capture->processes.items,
                        (struct gap_row){.code = REMARK_LEDGER_UNREADABLE,
                                         .figure = strtol(unopened, NULL, 10) % INT32_MAX});
}

static void watch(struct supervisor *supervisor) {
    while (!supervisor->child.has_ended) {
        launch_wait(&supervisor->child, TICK_MS * MILLISECOND_NS);
        tend(supervisor);
        if (!supervisor->child.has_ended) interim_tend(supervisor);
    }
    progress_show("reading the scan");
    /* Helpers often end just after their parent. A daemon must not hold up the report. */
    for (uint64_t deadline_ns = now_ns() + GRACE_MS * MILLISECOND_NS;
         awaits_stragglers(supervisor) && now_ns() < deadline_ns; tend(supervisor))
        sleep_ns(MILLISECOND_NS);
    while (supervisor->watched) finish(supervisor, &supervisor->watched, true);
    note_missing(supervisor);
    snapshot_arrange(&supervisor->recording->capture, supervisor->child.pid);
    interim_finish(supervisor);
    environment_note_pools(&supervisor->recording->capture);
}

int supervisor_record(struct recording *recording) {
    struct supervisor supervisor = {
        .recording = recording, .arena = &recording->capture.arena, .origin_ns = now_ns()};
    if (!workspace_create(&supervisor.workspace, supervisor.arena)) return STATUS_CULEAK_FAILED;
    int status = launch_start(&supervisor.child, recording->command, supervisor.workspace.path);
    if (status == 0) {
        if (recording->capture_pattern)
            recording->capture_path =
                capture_path_expand(supervisor.arena, recording->capture_pattern, supervisor.child.pid);
        checkpoint_pace_init(&supervisor.checkpoints);
        memory_watch_init(&supervisor.memory, supervisor.arena);
        watch(&supervisor);
        int ended = supervisor.child.wait_status;
        recording->program_status = WIFSIGNALED(ended) ? 128 + WTERMSIG(ended) : WEXITSTATUS(ended);
    }
    workspace_remove(&supervisor.workspace);
    if (status || recording->capture.processes.count) return status;
    fail("the agent never started in %s, which ended with status %d, so nothing was checked",
         recording->command[0], recording->program_status);
    return STATUS_CULEAK_FAILED;
}
