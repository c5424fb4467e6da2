#include "record/attach/injection.h"

#include <dlfcn.h>
#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include "agent/ledger.h"
#include "base/files.h"
#include "record/attach/safe_point.h"

/* The thread's own stack may be a coroutine's, or nearly full. The lower end holds the calls' texts. */
enum { SCRATCH_BYTES = 256 << 10 };

// clang-format off
#define LIBC_FUNCTIONS(X) \
    X(mmap) X(munmap) X(pause) X(__errno_location) X(dlopen) X(dlerror) \
    X(pthread_create) X(pthread_detach) X(pthread_getcpuclockid)
// clang-format on

struct injection {
    const struct target *target;
    const char *agent, *folder;
#define X(name) uintptr_t name;
    struct {
        LIBC_FUNCTIONS(X)
    } libc;
#undef X
    uintptr_t resume; /* The agent's, once it is loaded. */
    struct tracee borrowed, made;
};

static bool refuse(const struct injection *injection, const char *reason) {
    return fail("cannot attach to process %d: %s", injection->target->pid, reason);
}

/* Before glibc 2.34, a program may have neither libdl nor libpthread. */
static bool find_functions(struct injection *injection, Dwfl *images) {
#define X(name) injection->libc.name = images_function(images, IMAGE_LIBC, #name);
    LIBC_FUNCTIONS(X)
#undef X
    __typeof__(injection->libc) *libc = &injection->libc;
    if (!libc->dlopen) libc->dlopen = images_function(images, IMAGE_LIBC, "__libc_dlopen_mode");
    return libc->mmap && libc->munmap && libc->pause && libc->__errno_location && libc->dlopen;
}

static uintptr_t call_with_text(struct tracee *tracee, uintptr_t place, uintptr_t function, const char *text,
                                uintptr_t second) {
    if (!tracee_write(tracee, place, text, strlen(text) + 1)) tracee->has_died = true;
    return TRACEE_CALL(tracee, function, place, second);
}

static bool report_loaders_error(struct injection *injection, struct tracee *tracee) {
    SCRATCH_ARENA(arena);
    char text[512] = "";
    uintptr_t address = injection->libc.dlerror ? TRACEE_CALL(tracee, injection->libc.dlerror, 0) : 0;
    for (size_t i = 0;
         address && i + 1 < sizeof text && tracee_read(tracee, address + i, text + i, 1) && text[i];)
        i++;
    return refuse(injection, arena_format(&arena,
                                          "it could not load culeak's agent, which its user must be able to "
                                          "read: %s",
                                          *text ? text : injection->agent));
}

static bool start_agent(struct injection *injection, struct tracee *tracee, uintptr_t scratch) {
    static const char *const reasons[] = {
        [ATTACH_TAKEN] = "culeak is watching it already",
        [ATTACH_NO_LEDGER] =
            "it could not make a ledger: the disk is full, or it is at a limit on memory or files",
        [ATTACH_NO_THREAD] = "it could not start a thread"};
    bool is_loaded = call_with_text(tracee, scratch, injection->libc.dlopen, injection->agent, RTLD_NOW);
    if (!is_loaded && !tracee->has_died) return report_loaders_error(injection, tracee);
    Dwfl *images = is_loaded ? images_open(injection->target->pid) : NULL;
    uintptr_t attach = images ? images_function(images, IMAGE_AGENT, LEDGER_ATTACH_SYMBOL) : 0;
    injection->resume = images ? images_function(images, IMAGE_AGENT, LEDGER_RESUME_SYMBOL) : 0;
    dwfl_end(images);
    unsigned answer =
        attach ? (unsigned)call_with_text(tracee, scratch, attach, injection->folder, 0) : UINT_MAX;
    if (tracee->fault_pc)
        return fail("cannot attach to process %d: loading the agent faulted at %#" PRIxPTR
                    ". Please report this",
                    injection->target->pid, tracee->fault_pc);
    if (!tracee->has_died && !attach)
        return refuse(injection, "the agent was loaded, but can't be found in it");
    if (tracee->has_died || answer >= COUNT_OF(reasons))
        return refuse(injection,
                      "it ended, or started another program, while culeak's agent was being loaded");
    return answer == ATTACH_DONE || refuse(injection, reasons[answer]);
}

/* It runs pause, with every signal blocked. Returns its id, or 0. The kernel's name for a thread's clock is
 * the one public way to that. */
static int make_thread(struct injection *injection, uintptr_t scratch) {
    struct tracee *tracee = &injection->borrowed;
    uintptr_t thread = 0;
    int clock = 0;
    if ((int)TRACEE_CALL(tracee, injection->libc.pthread_create, scratch, 0, injection->libc.pause, 0) != 0 ||
        !tracee_read(tracee, scratch, &thread, sizeof thread))
        return 0;
    TRACEE_CALL(tracee, injection->libc.pthread_detach, thread);
    bool is_named = (int)TRACEE_CALL(tracee, injection->libc.pthread_getcpuclockid, thread, scratch) == 0 &&
                    !tracee->has_died && tracee_read(tracee, scratch, &clock, sizeof clock);
    return is_named ? ~clock >> 3 : 0;
}

static bool is_pausing(const struct stopped_call *call) {
#ifdef SYS_pause
    if (call->number == SYS_pause) return call->state == CALL_TO_REPEAT;
#endif
    return call->number == SYS_ppoll && call->state == CALL_TO_REPEAT;
}

/* Once it is released, pause returns and the thread ends. */
static bool borrow_made_thread(struct injection *injection, int tid) {
    enum { PATIENCE_MS = 30000 };
    struct tracee *made = &injection->made;
    for (int tries = 0; tries < PATIENCE_MS; tries++, sleep_ns(MILLISECOND_NS)) {
        int error = tracee_stop(made, injection->target->pid, tid);
        if (error && error != EAGAIN) break;
        if (error) continue;
        if (is_pausing(&made->call) && tracee_borrow(made)) {
            registers_end_call(&made->saved, &made->call);
            return true;
        }
        tracee_release(made);
    }
    return refuse(injection, "it ended, or its new thread would not start");
}

struct loan {
    uintptr_t scratch, errno_address, sp;
    int errno_value;
};

static bool begin_loan(struct injection *injection, struct loan *loan) {
    struct tracee *tracee = &injection->borrowed;
    loan->sp = tracee->sp;
    loan->errno_address = TRACEE_CALL(tracee, injection->libc.__errno_location, 0);
    if (!tracee_read(tracee, loan->errno_address, &loan->errno_value, sizeof loan->errno_value)) return false;
    uintptr_t scratch = TRACEE_CALL(tracee, injection->libc.mmap, 0, SCRATCH_BYTES, PROT_READ | PROT_WRITE,
                                    MAP_PRIVATE | MAP_ANONYMOUS, UINTPTR_MAX, 0);
    if (!scratch || scratch == (uintptr_t)MAP_FAILED) return false;
    loan->scratch = scratch;
    tracee->sp = scratch + SCRATCH_BYTES;
    return true;
}

static void end_loan(struct injection *injection, const struct loan *loan, bool frees_scratch) {
    struct tracee *tracee = &injection->borrowed;
    const struct stopped_call *call = &tracee->call;
    if (injection->resume && safe_point_has_cut_transfer(tracee))
        TRACEE_CALL(tracee, injection->resume, ledger_call_token((uint64_t)call->number, call->words),
                    call->words[0]);
    tracee->sp = loan->sp;
    if (frees_scratch && loan->scratch)
        TRACEE_CALL(tracee, injection->libc.munmap, loan->scratch, SCRATCH_BYTES);
    if (loan->errno_address)
        tracee_write(tracee, loan->errno_address, &loan->errno_value, sizeof loan->errno_value);
    tracee_release(tracee);
}

static bool load_on_new_thread(struct injection *injection, int tid, uintptr_t scratch, bool frees_scratch) {
    if (!borrow_made_thread(injection, tid)) return false;
    bool is_started = start_agent(injection, &injection->made, scratch);
    if (frees_scratch) TRACEE_CALL(&injection->made, injection->libc.munmap, scratch, SCRATCH_BYTES);
    tracee_release(&injection->made);
    return is_started;
}

static bool load(struct injection *injection) {
    struct loan loan = {0};
    /* Without libpthread there is no other thread that could have the loader's lock. */
    bool is_alone = !injection->libc.pthread_create, is_ready = begin_loan(injection, &loan);
    int tid = is_ready && !is_alone ? make_thread(injection, loan.scratch) : 0;
    /* Only the agent can finish a transfer that has been cut short. */
    bool is_kept = !tid || safe_point_has_cut_transfer(&injection->borrowed);
    if (!is_kept) end_loan(injection, &loan, false);
    bool is_started =
        tid ? load_on_new_thread(injection, tid, loan.scratch, !is_kept)
        : is_ready && is_alone
            ? start_agent(injection, &injection->borrowed, loan.scratch)
            : refuse(injection, "it could not start a thread. It may be at a limit on memory or processes");
    if (is_kept) end_loan(injection, &loan, true);
    return is_started;
}

bool injection_run(const struct target *target, const char *agent, const char *folder) {
    struct injection *injection = checked(calloc(1, sizeof *injection));
    injection->target = target, injection->agent = agent, injection->folder = folder;
    Dwfl *images = images_open(target->pid);
    bool is_ready = images && find_functions(injection, images)
                        ? safe_point_find(&injection->borrowed, target, images)
                        : refuse(injection, "its libc can't be read, or is not loaded yet. Try again");
    bool is_started = is_ready && load(injection);
    dwfl_end(images); /* Only now, since a thread waits meanwhile. */
    free(injection);
    return is_started;
}
