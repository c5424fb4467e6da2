/* The calls of the stand-in NCCL, with the real ones' arguments. */
#ifndef NCCL_CALLS_H
#define NCCL_CALLS_H

#include <stddef.h>

enum { NCCL_IN_PROGRESS = 7, NCCL_NO_COLOR = -1 };

/* The stand-in's own settings, in the place of ncclConfig_t. */
struct nccl_config {
    int is_non_blocking;
    int lacks_windows;
    int reports_early; /* The parent reports success one poll before its child arrives. */
};

#pragma GCC visibility push(default)
int ncclCommInitRankConfig(void **communicator, int ranks, long id, int rank,
                           const struct nccl_config *config);
int ncclCommSplit(void *parent, int color, int key, void **child, void *config);
int ncclCommShrink(void *parent, int *excluded, int excluded_count, void **child, void *config, int flags);
int ncclCommGrow(void *parent, int ranks, const void *id, int rank, void **child, void *config);
int ncclCommDestroy(void *communicator);
int ncclCommGetAsyncError(void *communicator, int *state);
int ncclCommWindowRegister(void *communicator, void *buffer, size_t size_bytes, void **window, int flags);
int ncclCommWindowDeregister(void *communicator, void *window);
int ncclGroupStart(void);
int ncclGroupEnd(void);

/* Not NCCL's: does what its background threads would have done by now. */
void standin_nccl_advance(void);
#pragma GCC visibility pop

#endif
