/* The reachability scan.
 *
 * It stops the other threads, marks what the roots lead to, sorts the rest into lost and indirect as Valgrind
 * does, and leaves totals per site in the ledger. It makes only raw system calls, runs on a stack of its own
 * and changes none of the tables, so it is safe in a signal handler and can be repeated.
 *
 * Marking has four rounds:
 *   1. The program's roots. NVIDIA's blocks are not entered, since the driver holds every GPU pointer.
 *   2. The stack of a thread that exits with status 0, which keeps host blocks but no GPU resource.
 *   3. NVIDIA's data, threads and blocks. They keep NVIDIA's own blocks, and make the program's "possible".
 *      They keep a library's resource too, unless the pointer lies in the driver, which knows of them all.
 *   4. A library's pinned memory that is still unmarked, which keeps host blocks but no GPU resource.
 *
 * A library's resource is a GPU resource that one of NVIDIA's libraries made outside the creation of a listed
 * handle, as nppiMalloc does: its caller may owe the release. Contexts and code are not among them. All else
 * that NVIDIA made on the GPU counts as reachable.
 *
 * A forked child first tries a quicker scan: see inherited.c. With --sample it only measures the resident
 * size: see heap/sampling.h.
 *
 * Blind spots: any word that looks like a pointer is one, and pointers that are encoded are not seen. Nor are
 * those in GPU or managed memory, unless they have been saved: see cuda/contents.h. */
#pragma once

#include <ucontext.h>

#include "agent/agent.h"

struct scan_request {
    const ucontext_t *context;  /* Of a signal handler; or NULL, and then: */
    uintptr_t live_sp;          /* where the calling thread's live frames begin. */
    const uintptr_t *registers; /* From arch_read_registers, if libc called the agent. */
    bool stack_keeps_no_resources, leave_stopped, only_if_idle, is_final;

    /* Makes it a scan that leaves no results. It sets `was_held` of each of the program's GPU resources that
     * it reaches, and this if there is one that it does not. */
    bool *has_unreached;
};

#define SCAN_NO_LIVE_FRAMES UINTPTR_MAX

/* A function that uses scan_live_sp begins with this, which spills its caller's registers to its frame. */
#define SCAN_SAVE_REGISTERS() __builtin_unwind_init()
uintptr_t scan_live_sp(void);

bool scan_run(const struct scan_request *request);
void scan_reset_in_child(void);
