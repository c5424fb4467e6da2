#include "record/attach/registers.h"

#include <elf.h>
#include <errno.h>
#include <linux/futex.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <time.h>

enum { SP = REGISTERS_ARGUMENTS, PC };

static bool read_set(int tid, unsigned set, void *bytes, size_t *size_bytes) {
    struct iovec place = {bytes, *size_bytes};
    bool is_read = ptrace(PTRACE_GETREGSET, tid, (uintptr_t)set, &place) == 0;
    *size_bytes = place.iov_len;
    return is_read;
}

static bool write_set(int tid, unsigned set, const void *bytes, size_t size_bytes) {
    return ptrace(PTRACE_SETREGSET, tid, (uintptr_t)set, &(struct iovec){(void *)bytes, size_bytes}) == 0;
}

bool registers_read(int tid, struct registers *registers) {
    size_t size_bytes = sizeof registers->general;
    return read_set(tid, NT_PRSTATUS, &registers->general, &size_bytes) &&
           size_bytes == sizeof registers->general;
}

bool registers_write(int tid, const struct registers *registers) {
    return write_set(tid, NT_PRSTATUS, &registers->general, sizeof registers->general);
}

#if defined(__x86_64__)

enum { WIDEST_VECTORS = NT_X86_XSTATE, RED_ZONE_BYTES = 128, SYSCALL_BYTES = 2, DIRECTION_FLAG = 1 << 10 };

/* The kernel's own results, which no program sees. */
enum { RESTART_SYS = 512, RESTART_NO_HANDLER = 514, RESTART_WITH_BLOCK = 516 };

uintptr_t registers_pc(const struct registers *registers) { return registers->general.rip; }
uintptr_t registers_sp(const struct registers *registers) { return registers->general.rsp; }
uintptr_t registers_result(const struct registers *registers) { return registers->general.rax; }

/* Or the kernel might take the thread for one in a system call, and step back. */
static void jump(struct registers *registers, uintptr_t pc) {
    registers->general.rip = pc;
    registers->general.orig_rax = UINT64_MAX;
}

struct stopped_call registers_stopped_call(int tid, const struct registers *registers,
                                           const struct stopped_call *seen) {
    const struct user_regs_struct *all = &registers->general;
    struct stopped_call call = {
        CALL_RETURNED,
        (long)all->orig_rax,
        (long)all->rax,
        {all->rdi, all->rsi, all->rdx, all->r10, all->r8, all->r9, all->rsp, all->rip}};
    /* A sandbox may leave the last call's number there, but only the instruction puts its own end in rcx. */
    if (call.number < 0 || all->rcx != all->rip) return (struct stopped_call){0};
    if (call.result == -RESTART_WITH_BLOCK) call.state = CALL_TO_CONTINUE;
    if ((call.result <= -RESTART_SYS && call.result >= -RESTART_NO_HANDLER) ||
        (call.result == -EINTR && call.number != SYS_close))
        call.state = CALL_TO_REPEAT;
    return call;
}

void registers_resume_call(struct registers *registers, const struct stopped_call *call) {
    jump(registers, call->words[PC] - SYSCALL_BYTES);
    registers->general.rax = call->state == CALL_TO_CONTINUE ? SYS_restart_syscall : (uint64_t)call->number;
}

void registers_end_call(struct registers *registers, struct stopped_call *call) {
    jump(registers, call->words[PC]);
    registers->general.rax = (uint64_t)-EINTR;
    call->state = CALL_RETURNED;
}

bool registers_prepare_call(int tid, struct registers *registers, uintptr_t function, uintptr_t sp,
                            const uintptr_t arguments[REGISTERS_ARGUMENTS]) {
    struct user_regs_struct *all = &registers->general;
    jump(registers, function);
    all->rdi = arguments[0], all->rsi = arguments[1], all->rdx = arguments[2];
    all->rcx = arguments[3], all->r8 = arguments[4], all->r9 = arguments[5];
    all->rax = 0;
    all->eflags &= ~(uint64_t)DIRECTION_FLAG;
    all->rsp = ((sp - RED_ZONE_BYTES) & -(uintptr_t)16) - sizeof sp;
    return ptrace(PTRACE_POKEDATA, tid, all->rsp, NULL) == 0;
}

#elif defined(__aarch64__)

enum { WIDEST_VECTORS = NT_ARM_SVE, NUMBER = 8, LINK = 30, SVC_BYTES = 4, BRANCH_TYPE = 3 << 10 };

uintptr_t registers_pc(const struct registers *registers) { return registers->general.pc; }
uintptr_t registers_sp(const struct registers *registers) { return registers->general.sp; }
uintptr_t registers_result(const struct registers *registers) { return registers->general.regs[0]; }

static void jump(struct registers *registers, uintptr_t pc) {
    registers->general.pc = pc;
    registers->general.pstate &= ~(uint64_t)BRANCH_TYPE;
}

static bool is_svc(int tid, uintptr_t address) {
    return (uint32_t)ptrace(PTRACE_PEEKTEXT, tid, address, NULL) == 0xd4000001;
}

static bool kernel_keeps_deadline(const struct stopped_call *call) {
    return call->number == SYS_nanosleep ||
           (call->number == SYS_clock_nanosleep && !(call->words[1] & TIMER_ABSTIME)) ||
           (call->number == SYS_futex && ((int)call->words[1] & FUTEX_CMD_MASK) == FUTEX_WAIT &&
            call->words[3]);
}

/* The kernel has already stepped back over a call that it would restart, and has forgotten that it was in
 * one. In any other, the result has replaced the first argument. */
struct stopped_call registers_stopped_call(int tid, const struct registers *registers,
                                           const struct stopped_call *seen) {
    const struct user_regs_struct *all = &registers->general;
    struct stopped_call call = {CALL_RETURNED, (long)all->regs[NUMBER], (long)all->regs[0], {0}};
    memcpy(call.words, all->regs, REGISTERS_ARGUMENTS * sizeof *call.words);
    bool has_stepped_back = is_svc(tid, all->pc);
    call.words[SP] = all->sp;
    call.words[PC] = all->pc + (has_stepped_back ? SVC_BYTES : 0);
    bool was_seen = seen->state && seen->number == call.number &&
                    memcmp(seen->words + 1, call.words + 1, PC * sizeof *call.words) == 0;
    if (has_stepped_back) {
        call.state = was_seen && kernel_keeps_deadline(&call) ? CALL_TO_CONTINUE : CALL_TO_REPEAT;
        return call;
    }
    if (!was_seen) return (struct stopped_call){0};
    call.words[0] = seen->words[0];
    if (call.result == -EINTR && call.number != SYS_close) call.state = CALL_TO_REPEAT;
    return call;
}

void registers_resume_call(struct registers *registers, const struct stopped_call *call) {
    jump(registers, call->words[PC] - SVC_BYTES);
    registers->general.regs[0] = call->words[0];
    if (call->state == CALL_TO_CONTINUE) registers->general.regs[NUMBER] = SYS_restart_syscall;
}

void registers_end_call(struct registers *registers, struct stopped_call *call) {
    jump(registers, call->words[PC]);
    registers->general.regs[0] = (uint64_t)-EINTR;
    call->state = CALL_RETURNED;
}

bool registers_prepare_call(int tid, struct registers *registers, uintptr_t function, uintptr_t sp,
                            const uintptr_t arguments[REGISTERS_ARGUMENTS]) {
    jump(registers, function);
    memcpy(registers->general.regs, arguments, REGISTERS_ARGUMENTS * sizeof *arguments);
    registers->general.regs[LINK] = 0;
    registers->general.sp = sp & -(uintptr_t)16;
    return true;
}

#else
#error "culeak does not support this CPU"
#endif

bool registers_read_vectors(int tid, struct vector_state *state) {
    static const unsigned sets[] = {WIDEST_VECTORS, NT_PRFPREG};
    for (size_t i = 0; i < sizeof sets / sizeof *sets; i++) {
        state->set = sets[i];
        state->size_bytes = sizeof state->bytes;
        if (read_set(tid, state->set, state->bytes, &state->size_bytes)) return true;
    }
    return false;
}

bool registers_write_vectors(int tid, struct vector_state *state) {
    return write_set(tid, state->set, state->bytes, state->size_bytes);
}
