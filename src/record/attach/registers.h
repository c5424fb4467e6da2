/* A stopped thread's registers. This is all of attaching that depends on the CPU. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/user.h>

enum { REGISTERS_ARGUMENTS = 6 };

struct registers {
    struct user_regs_struct general;
};

/* All that a function may change besides: vectors, masks, tiles, and their modes. */
struct vector_state {
    unsigned set;
    size_t size_bytes;
    _Alignas(16) char bytes[32 << 10];
};

/* The system call that a stop has come upon. */
struct stopped_call {
    enum {
        CALL_NONE,
        CALL_TO_REPEAT,   /* It was waiting, and has done nothing yet. */
        CALL_TO_CONTINUE, /* Likewise, and the kernel has kept its deadline. */
        CALL_RETURNED
    } state;
    long number, result;
    uint64_t words[REGISTERS_ARGUMENTS + 2]; /* The arguments, sp and pc, as /proc/PID/syscall has them. */
};

bool registers_read(int tid, struct registers *registers);
bool registers_write(int tid, const struct registers *registers);
bool registers_read_vectors(int tid, struct vector_state *state);
bool registers_write_vectors(int tid, struct vector_state *state);

uintptr_t registers_pc(const struct registers *registers);
uintptr_t registers_sp(const struct registers *registers);
uintptr_t registers_result(const struct registers *registers);

/* `seen` is what /proc showed of the thread just before it stopped. */
struct stopped_call registers_stopped_call(int tid, const struct registers *registers,
                                           const struct stopped_call *seen);

/* Sets them to make a call that was waiting again, or to go on with it. */
void registers_resume_call(struct registers *registers, const struct stopped_call *call);

/* Sets them as if a signal had ended that wait. */
void registers_end_call(struct registers *registers, struct stopped_call *call);

/* Sets them to call a function that returns to address 0. It may use the stack below `sp`, and spares the red
 * zone. */
bool registers_prepare_call(int tid, struct registers *registers, uintptr_t function, uintptr_t sp,
                            const uintptr_t arguments[REGISTERS_ARGUMENTS]);
