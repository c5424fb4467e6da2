/* Stands in for NCCL, as far as when it fills in a handle: at once, at the end of a group, or later still if
 * the communicator does not block. As in some releases, a call returns success even then, and a window's slot
 * is left as it was until the work is done. */
#include <stdlib.h>

#include "nccl_calls.h"

enum { MAX_JOBS = 8, COMMUNICATOR_BYTES = 1 << 20, WINDOW_BYTES = 200 };

struct communicator {
    struct nccl_config config;
    int state;
};

static struct job {
    struct communicator *parent, *child;
    void **slot;
} jobs[MAX_JOBS];
static int job_count, group_depth;

static void finish(void) {
    for (int i = 0; i < job_count; i++) {
        struct job *job = &jobs[i];
        *job->slot = job->child                          ? job->child
                     : job->parent->config.lacks_windows ? NULL
                                                         : calloc(1, WINDOW_BYTES);
        job->parent->state = 0;
        *job = (struct job){0};
    }
    job_count = 0;
}

void standin_nccl_advance(void) {
    if (job_count && jobs->parent->config.reports_early && jobs->parent->state)
        jobs->parent->state = 0;
    else
        finish();
}

int ncclGroupStart(void) {
    group_depth++;
    return 0;
}

int ncclGroupEnd(void) {
    if (--group_depth || !job_count) return 0;
    if (!jobs->parent->config.is_non_blocking) return finish(), 0;
    for (int i = 0; i < job_count; i++) jobs[i].parent->state = NCCL_IN_PROGRESS;
    return NCCL_IN_PROGRESS;
}

static int submit(struct communicator *parent, struct communicator *child, void **slot) {
    ncclGroupStart();
    jobs[job_count++] = (struct job){parent, child, slot};
    ncclGroupEnd();
    return 0;
}

static struct communicator *create(struct nccl_config config) {
    struct communicator *communicator = calloc(1, COMMUNICATOR_BYTES);
    communicator->config = config;
    return communicator;
}

static int derive(struct communicator *parent, void **child) {
    *child = NULL;
    return submit(parent, create(parent->config), child);
}

int ncclCommInitRankConfig(void **communicator, int ranks, long id, int rank,
                           const struct nccl_config *config) {
    *communicator = create(*config);
    return 0;
}

int ncclCommSplit(void *parent, int color, int key, void **child, void *config) {
    *child = NULL;
    return color == NCCL_NO_COLOR ? 0 : derive(parent, child);
}

int ncclCommShrink(void *parent, int *excluded, int excluded_count, void **child, void *config, int flags) {
    return derive(parent, child);
}

int ncclCommGrow(void *parent, int ranks, const void *id, int rank, void **child, void *config) {
    return derive(parent, child);
}

int ncclCommDestroy(void *communicator) {
    free(communicator);
    return 0;
}

int ncclCommGetAsyncError(void *communicator, int *state) {
    *state = ((struct communicator *)communicator)->state;
    return 0;
}

int ncclCommWindowRegister(void *communicator, void *buffer, size_t size_bytes, void **window, int flags) {
    return submit(communicator, NULL, window);
}

int ncclCommWindowDeregister(void *communicator, void *window) {
    free(window);
    return 0;
}
