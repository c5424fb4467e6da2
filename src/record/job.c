#include "record/job.h"

#include <dirent.h>
#include <stdlib.h>

#include "record/remote.h"

static int oldest_first(const void *left, const void *right) {
    return COMPARE(((const struct ledger *)left)->start_ns, ((const struct ledger *)right)->start_ns);
}

ledger_array job_open_members(const struct job *job, struct arena *arena) {
    ledger_array members = {0};
    const char *own = job->lead.path,
               *path = arena_copy_part(arena, own, (size_t)(path_file_name(own) - own));
    DIR *folder = opendir(path);
    for (const struct dirent *entry; folder && (entry = readdir(folder));) {
        struct ledger ledger;
        if (!text_is(strrchr(entry->d_name, '.'), LEDGER_SUFFIX) ||
            !ledger_open(&ledger, arena_format(arena, "%s%s", path, entry->d_name)))
            continue;
        bool is_running = pid_is_alive(ledger.pid) &&
                          (ledger.header->ending == END_RUNNING || !ledger_header_is_sound(&ledger));
        if (is_running && (job->is_whole || pid_descends_from(ledger.pid, job->lead.pid)))
            *ARRAY_ADD(arena, members) = ledger;
        else
            ledger_close(&ledger);
    }
    if (folder) closedir(folder);
    ARRAY_SORT(members, oldest_first);
    return members;
}

void job_close_members(ledger_array members) {
    ARRAY_EACH(member, members) ledger_close(member);
}

/* Its parent is still the one that started it, and is not watched itself. */
static bool is_root(const struct job *job) {
    SCRATCH_ARENA(arena);
    int parent = pid_parent(job->lead.pid);
    bool is_root = parent == job->lead.header->parent_pid;
    ledger_array members = job_open_members(&(struct job){job->lead, true}, &arena);
    ARRAY_EACH(member, members) is_root &= member->pid != parent;
    job_close_members(members);
    return is_root;
}

/* The command may not have mapped every ledger yet. */
static void let_oldest_lead(struct job *job) {
    SCRATCH_ARENA(arena);
    ledger_array members = job_open_members(job, &arena);
    if (members.count) {
        struct ledger oldest = *members.items;
        *members.items = job->lead;
        job->lead = oldest;
    }
    job_close_members(members);
}

bool job_open(struct job *job, const char *pid_text) {
    if (!remote_open(&job->lead, pid_text)) return false;
    bool is_command = job->lead.pid != strtol(pid_text, NULL, 10);
    job->is_whole = is_command || is_root(job);
    if (is_command) let_oldest_lead(job);
    return true;
}

void job_close(struct job *job) { ledger_close(&job->lead); }
