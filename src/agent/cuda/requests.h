/* GPU memory at its source: what NVIDIA's libraries ask of the kernel module, by ioctl. These requests add up
 * to the figure that nvidia-smi has for the process. The interface is private, so a request is only ever
 * read, and only after it has succeeded. */
#pragma once

#include "agent/agent.h"

/* What the thread's present call is for, where tls.under does not say. */
struct request_purpose {
    bool is_launch;
    bool is_backing;                     /* The memory is for allocations that are counted already. */
    uint32_t pool_site;                  /* They come from this pool of the program's. */
    uint64_t largest_bytes, largest_key; /* Of a launch's requests. Whoever reads the first clears it. */
};
extern THREAD_LOCAL struct request_purpose requests_purpose;

/* These need agent_enter. The first gives the key of a request within those sizes that belongs to
 * no handle but code, or 0. */
uint64_t requests_find_unowned(uint64_t least_bytes, uint64_t most_bytes);
void requests_change_kind(uint64_t key, enum kind kind, ledger_ref call);
