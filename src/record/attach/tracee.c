#include "record/attach/tracee.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/ptrace.h>
#include <sys/wait.h>

#include "agent/ledger.h"
#include "base/files.h"

enum { SYSTEM_CALL_STOP = SIGTRAP | 0x80 };

static bool act(enum __ptrace_request request, const struct tracee *tracee, long data) {
    return ptrace(request, tracee->tid, NULL, data) == 0;
}

static bool set_mask(const struct tracee *tracee, uint64_t mask) {
    return ptrace(PTRACE_SETSIGMASK, tracee->tid, sizeof mask, &mask) == 0;
}

struct stop {
    int signal, event; /* The signal is 0 if the thread is gone. */
};

static struct stop await_stop(struct tracee *tracee) {
    int status = 0, tid;
    while ((tid = waitpid(tracee->tid, &status, __WALL)) < 0 && errno == EINTR) continue;
    if (tid > 0 && WIFSTOPPED(status)) return (struct stop){WSTOPSIG(status), status >> 16};
    tracee->has_died = true;
    return (struct stop){0};
}

struct stopped_call tracee_peek(int pid, int tid) {
    SCRATCH_ARENA(arena);
    char *text = file_read(&arena, arena_format(&arena, "/proc/%d/task/%d/syscall", pid, tid), 256);
    if (!text || *text < '0' || *text > '9') return (struct stopped_call){0};
    struct stopped_call call = {.state = CALL_TO_REPEAT, .number = strtol(text, &text, 10)};
    for (size_t i = 0; i < COUNT_OF(call.words); i++) call.words[i] = strtoull(text, &text, 16);
    return call;
}

int tracee_stop(struct tracee *tracee, int pid, int tid) {
    tracee->tid = tid;
    tracee->is_borrowed = tracee->has_died = tracee->is_transferring = false;
    if (!act(PTRACE_SEIZE, tracee, PTRACE_O_TRACESYSGOOD)) return errno;
    struct stopped_call seen = tracee_peek(pid, tid);
    act(PTRACE_INTERRUPT, tracee, 0);
    struct stop stop = await_stop(tracee);
    if (stop.event == PTRACE_EVENT_STOP && stop.signal == SIGTRAP && registers_read(tid, &tracee->saved)) {
        tracee->call = registers_stopped_call(tid, &tracee->saved, &seen);
        tracee->sp = registers_sp(&tracee->saved);
        return 0;
    }
    /* One of the program's signals came first, and takes its course. */
    act(PTRACE_DETACH, tracee, stop.event ? 0 : stop.signal);
    return EAGAIN;
}

/* The kernel removes the handler of a fault's signal that is blocked. And setuid waits for every thread,
 * while it holds a lock that pthread_create needs. */
static uint64_t mask_during_calls(void) {
    return ~(1ull << (SIGSEGV - 1) | 1ull << (SIGBUS - 1) | 1ull << (SIGILL - 1) |
             1ull << (LEDGER_SIGNAL - 1));
}

bool tracee_borrow(struct tracee *tracee) {
    tracee->is_borrowed = registers_read_vectors(tracee->tid, &tracee->vectors) &&
                          ptrace(PTRACE_GETSIGMASK, tracee->tid, sizeof tracee->mask, &tracee->mask) == 0 &&
                          set_mask(tracee, mask_during_calls());
    return tracee->is_borrowed;
}

static bool is_fault(const struct tracee *tracee, int signal) {
    siginfo_t info;
    return (signal == SIGSEGV || signal == SIGBUS || signal == SIGILL) &&
           ptrace(PTRACE_GETSIGINFO, tracee->tid, NULL, &info) == 0 && info.si_code > 0;
}

/* Returns whether the thread has come to address 0. The fault that tells so is never delivered. */
static bool run_to_fault(struct tracee *tracee, struct registers *registers) {
    for (int signal = 0; act(PTRACE_CONT, tracee, signal);) {
        struct stop stop = await_stop(tracee);
        signal = stop.event ? 0 : stop.signal;
        if (is_fault(tracee, signal))
            return registers_read(tracee->tid, registers) && !(tracee->fault_pc = registers_pc(registers));
    }
    return false;
}

uintptr_t tracee_call(struct tracee *tracee, uintptr_t function,
                      const uintptr_t arguments[REGISTERS_ARGUMENTS]) {
    struct registers registers = tracee->saved;
    if (!tracee->has_died &&
        registers_prepare_call(tracee->tid, &registers, function, tracee->sp, arguments) &&
        registers_write(tracee->tid, &registers) && run_to_fault(tracee, &registers))
        return registers_result(&registers);
    tracee->has_died = true;
    return 0;
}

static bool has_signal(const struct tracee *tracee) {
    SCRATCH_ARENA(arena);
    const char *status = file_read(&arena, arena_format(&arena, "/proc/%d/status", tracee->tid), 1 << 20);
    uint64_t pending = 0;
    for (const char *field = status; field && (field = strstr(field + 1, "Pnd:\t"));)
        pending |= strtoull(field + strlen("Pnd:\t"), NULL, 16);
    return pending & ~tracee->mask;
}

/* Signals come back only inside the call. One that arrived meanwhile then ends the wait, as it would have.
 * But the call takes the tracer's leaving for a signal too, and only some start again after that. */
static void enter_system_call(struct tracee *tracee) {
    for (int signal = 0; act(PTRACE_SYSCALL, tracee, signal);) {
        struct stop stop = await_stop(tracee);
        if (stop.signal == SYSTEM_CALL_STOP) return;
        signal = stop.event ? 0 : stop.signal;
    }
}

void tracee_release(struct tracee *tracee) {
    struct registers registers = tracee->saved;
    bool was_waiting = tracee->call.state == CALL_TO_REPEAT || tracee->call.state == CALL_TO_CONTINUE;
    /* The kernel restarts what it can, unless the thread has run since. */
    bool must_resume = was_waiting && (tracee->is_borrowed || tracee->call.result == -EINTR);
    if (must_resume) registers_resume_call(&registers, &tracee->call);
    if (must_resume || tracee->is_borrowed) registers_write(tracee->tid, &registers);
    if (tracee->is_borrowed) {
        registers_write_vectors(tracee->tid, &tracee->vectors);
        bool restarts = tracee->call.result != -EINTR && !tracee->is_transferring;
        if (must_resume && (restarts || has_signal(tracee))) enter_system_call(tracee);
        set_mask(tracee, tracee->mask);
    }
    act(PTRACE_DETACH, tracee, 0);
}

bool tracee_read(const struct tracee *tracee, uintptr_t address, void *bytes, size_t size_bytes) {
    for (size_t done = 0; done < size_bytes;) {
        size_t skipped = (address + done) % sizeof(long), part = sizeof(long) - skipped;
        errno = 0;
        long word = ptrace(PTRACE_PEEKDATA, tracee->tid, address + done - skipped, NULL);
        if (errno) return false;
        if (part > size_bytes - done) part = size_bytes - done;
        memcpy((char *)bytes + done, (char *)&word + skipped, part);
        done += part;
    }
    return true;
}

bool tracee_write(const struct tracee *tracee, uintptr_t address, const void *bytes, size_t size_bytes) {
    for (size_t done = 0; done < size_bytes; done += sizeof(long)) {
        size_t part = size_bytes - done < sizeof(long) ? size_bytes - done : sizeof(long);
        long word = 0;
        if (part < sizeof word && !tracee_read(tracee, address + done, &word, sizeof word)) return false;
        memcpy(&word, (const char *)bytes + done, part);
        if (ptrace(PTRACE_POKEDATA, tracee->tid, address + done, word) != 0) return false;
    }
    return true;
}
