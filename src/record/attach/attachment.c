#include "record/attach/attachment.h"

#include <dirent.h>
#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/files.h"
#include "capture/capture.h"
#include "record/attach/attached.h"
#include "record/attach/injection.h"
#include "record/remote.h"
#include "record/workspace.h"
#include "symbols/symbols.h"

enum { TICK_MS = 10, LOOK_PATIENCE_MS = 30000, STOP_PATIENCE_MS = 5000 };

/* However slow a sample is, a short attachment must have enough for a trend. */
enum { LEAST_SAMPLES = 40 };

struct watch {
    struct attachment *attachment;
    struct workspace workspace;
    struct ledger ledger;
    struct timeline timeline;
    uint64_t sampled_ns;
    sigset_t endings;
};

static uint32_t step_of(const struct watch *watch) {
    return __atomic_load_n(&watch->ledger.header->attachment.step, __ATOMIC_ACQUIRE);
}

/* The process may have called exec, and so be alive without the agent. */
static bool has_agent(const struct watch *watch) {
    char path[64];
    int pid = watch->ledger.pid, tid = watch->ledger.header->attachment.tid;
    snprintf(path, sizeof path, "/proc/%d/task/%d", pid, tid);
    return step_of(watch) != ATTACH_STOPPED && access(path, F_OK) == 0;
}

/* Returns false at Ctrl-C or the like. */
static bool tick(const struct watch *watch) {
    return sigtimedwait(&watch->endings, NULL, &(struct timespec){0, TICK_MS * MILLISECOND_NS}) < 0;
}

/* Root must not follow what another user may put in the folder, so it takes that user's place meanwhile. */
static bool act_as(uid_t user, gid_t group) {
    if (getuid() != 0) return true;
    return (seteuid(0) == 0 && setegid(group) == 0 && seteuid(user) == 0) ||
           fail("cannot act as user %u: %s", user, strerror(errno));
}

static bool open_ledger(struct watch *watch) {
    SCRATCH_ARENA(arena);
    DIR *folder = opendir(watch->workspace.path);
    for (const struct dirent *entry; folder && !watch->ledger.header && (entry = readdir(folder));)
        if (strtol(entry->d_name, NULL, 10) == watch->attachment->target.pid)
            ledger_open(&watch->ledger, arena_format(&arena, "%s/%s", watch->workspace.path, entry->d_name));
    if (folder) closedir(folder);
    return watch->ledger.header || fail("process %d left no ledger", watch->attachment->target.pid);
}

/* The process is told the folder, and says when it has attached itself. */
static bool invite(const struct watch *watch) {
    char answer;
    return printf("%s\n", watch->workspace.path) > 0 && fflush(stdout) == 0 &&
           read(STDIN_FILENO, &answer, 1) == 1;
}

static bool inject(const struct watch *watch) {
    const struct target *target = &watch->attachment->target;
    sigset_t all, before;
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, &before);
    bool is_started =
        act_as(0, getgid()) && injection_run(target, watch->attachment->agent, watch->workspace.path);
    sigprocmask(SIG_SETMASK, &before, NULL);
    return act_as(target->user, target->group) && is_started;
}

static void add_process(struct watch *watch, struct capture *capture, size_t quiet_sites) {
    attached_extract(capture, &watch->ledger,
                     (struct extraction){&watch->timeline, watch->ledger.start_ns, quiet_sites, false, NULL});
}

static void sample(struct watch *watch) {
    watch->sampled_ns = now_ns();
    if (!watch->ledger.header->shutdown.time_ns) timeline_sample(&watch->timeline, &watch->ledger);
}

/* For culeak.snapshot() and culeak.report(). */
static void serve_snapshot(struct watch *watch) {
    struct capture capture = {0};
    const char *asked = watch->ledger.header->snapshot_path,
               *path = arena_copy_part(&capture.arena, asked, strnlen(asked, LEDGER_PATH_BYTES));
    sample(watch);
    add_process(watch, &capture, SIZE_MAX);
    symbols_name_frames(&capture);
    uint32_t outcome = *path && capture_write(&capture, path) ? SNAPSHOT_WRITTEN : SNAPSHOT_FAILED;
    __atomic_store_n(&watch->ledger.header->snapshot_step, outcome, __ATOMIC_SEQ_CST);
    arena_deinit(&capture.arena);
}

static void follow(struct watch *watch) {
    uint64_t duration_ns = (uint64_t)(watch->attachment->seconds * SECOND_NS),
             end_ns = watch->attachment->seconds > 0 ? now_ns() + duration_ns : UINT64_MAX;
    for (sample(watch); tick(watch) && has_agent(watch) && now_ns() < end_ns;) {
        if (__atomic_load_n(&watch->ledger.header->snapshot_step, __ATOMIC_ACQUIRE) == SNAPSHOT_SCANNED)
            serve_snapshot(watch);
        else if (timeline_is_due(&watch->timeline, &watch->ledger) ||
                 (duration_ns && now_ns() - watch->sampled_ns > duration_ns / LEAST_SAMPLES))
            sample(watch);
    }
    if (has_agent(watch)) sample(watch);
}

/* Another Ctrl-C ends the wait. */
static void ask(struct watch *watch, enum attach_step step, uint64_t patience_ms) {
    if (!has_agent(watch)) return;
    __atomic_store_n(&watch->ledger.header->attachment.step, step, __ATOMIC_RELEASE);
    for (uint64_t end_ns = now_ns() + patience_ms * MILLISECOND_NS;
         step_of(watch) == step && has_agent(watch) && now_ns() < end_ns && tick(watch);)
        continue;
}

static void watch_process(struct watch *watch) {
    struct attachment *attachment = watch->attachment;
    bool speaks = attachment->agent && !attachment->is_quiet;
    if (speaks)
        fprintf(stderr, "culeak: attached to process %d. Ctrl-C detaches and reports.\n", watch->ledger.pid);
    follow(watch);
    if (attachment->agent) ask(watch, ATTACH_LOOK_ASKED, LOOK_PATIENCE_MS);
    bool has_gone = !has_agent(watch);
    if (attachment->agent) {
        add_process(watch, &attachment->capture, attachment->keep_all_sites ? SIZE_MAX : EXTRACT_QUIET_SITES);
        attached_note_ending(&attachment->capture, &watch->ledger, has_gone);
    }
    ask(watch, ATTACH_STOP_ASKED, STOP_PATIENCE_MS);
}

bool attachment_record(struct attachment *attachment) {
    static const int endings[] = {SIGINT, SIGTERM, SIGHUP, SIGQUIT};
    struct watch watch = {.attachment = attachment};
    sigset_t before;
    sigemptyset(&watch.endings);
    for (size_t i = 0; i < COUNT_OF(endings); i++) sigaddset(&watch.endings, endings[i]);
    sigprocmask(SIG_BLOCK, &watch.endings, &before);
    signal(SIGPIPE, SIG_IGN);
    bool has_folder = act_as(attachment->target.user, attachment->target.group) &&
                      workspace_create(&watch.workspace, &attachment->capture.arena);
    bool is_attached =
        has_folder && (attachment->agent ? inject(&watch) : invite(&watch)) && open_ledger(&watch);
    if (is_attached) watch_process(&watch);
    if (is_attached) ledger_close(&watch.ledger);
    timeline_deinit(&watch.timeline);
    if (has_folder) workspace_remove(&watch.workspace);
    if (is_attached && attachment->agent && !attachment->is_quiet) fputs("culeak: detached.\n", stderr);
    while (sigtimedwait(&watch.endings, NULL, &(struct timespec){0}) > 0)
        continue; /* They have been obeyed. */
    sigprocmask(SIG_SETMASK, &before, NULL);
    return act_as(0, getgid()) && is_attached;
}
