/* One thread of another process, borrowed through ptrace. */
#pragma once

#include "record/attach/registers.h"

struct tracee {
    int tid;
    struct registers saved;
    struct stopped_call call;
    bool is_borrowed, has_died;
    bool is_transferring; /* A signal could make its call return with only a part done. */
    uintptr_t fault_pc;   /* If that is why it counts as dead. */
    uint64_t mask;
    struct vector_state vectors;
    uintptr_t sp; /* Calls use the stack below this. */
};

/* From /proc. The state is CALL_NONE if it is running, or the kernel does not say. */
struct stopped_call tracee_peek(int pid, int tid);

/* Returns 0, or an error number. tracee_release must follow success. */
int tracee_stop(struct tracee *tracee, int pid, int tid);

/* Saves all that a call may change, and holds the program's signals back. */
bool tracee_borrow(struct tracee *tracee);

/* Gives 0 if the thread dies or faults, and so do all later calls. */
uintptr_t tracee_call(struct tracee *tracee, uintptr_t function,
                      const uintptr_t arguments[REGISTERS_ARGUMENTS]);
#define TRACEE_CALL(tracee, function, ...)                                                                   \
    tracee_call(tracee, function, (const uintptr_t[REGISTERS_ARGUMENTS]){__VA_ARGS__})

/* The thread goes on as if it had never stopped. */
void tracee_release(struct tracee *tracee);

bool tracee_read(const struct tracee *tracee, uintptr_t address, void *bytes, size_t size_bytes);
bool tracee_write(const struct tracee *tracee, uintptr_t address, const void *bytes, size_t size_bytes);
