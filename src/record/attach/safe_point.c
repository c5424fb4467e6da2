#include "record/attach/safe_point.h"

#include <dirent.h>
#include <errno.h>
#include <linux/futex.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/utsname.h>

#include "base/files.h"
#include "record/remote.h"

enum { PATIENCE_MS = 5000, MOST_FRAMES = 4096, EPOLL_PWAIT2 = 441 };

/* How well a thread takes being stopped. Each sort is tried only once those before it have had some time. */
enum sort {
    SORT_WAITING,
    SORT_RUNNING,
    SORT_LOSES_TIMEOUT, /* The kernel keeps no deadline for it, so its timeout starts again. */
    SORT_TRANSFERRING,
    SORT_UNSAFE
};
enum { MS_PER_SORT = 100 };

/* These have been the same since before glibc 2.28: a lock's waiter expects 2, and a condition's does not. */
static bool waits_for_lock(const struct stopped_call *call) {
    int command = (int)call->words[1] & FUTEX_CMD_MASK;
    return command == FUTEX_WAIT ? (int)call->words[2] == 2 : command != FUTEX_WAIT_BITSET;
}

static enum sort sort_of(const struct stopped_call *call) {
    if (call->state == CALL_NONE) return SORT_RUNNING;
    switch (call->number) {
    case SYS_futex: return waits_for_lock(call) ? SORT_UNSAFE : SORT_WAITING;
    case SYS_recvfrom: return call->words[3] & MSG_WAITALL ? SORT_TRANSFERRING : SORT_WAITING;
    case SYS_recvmsg: return call->words[2] & MSG_WAITALL ? SORT_TRANSFERRING : SORT_WAITING;
#ifdef SYS_poll
    case SYS_poll:
    case SYS_select:
    case SYS_pause:
#endif
    case SYS_ppoll:
    case SYS_pselect6:
    case SYS_nanosleep:
    case SYS_clock_nanosleep:
    case SYS_restart_syscall:
    case SYS_rt_sigsuspend:
    case SYS_wait4:
    case SYS_waitid:
    case SYS_read:
    case SYS_readv:
    case SYS_accept:
    case SYS_accept4:
    case SYS_msgrcv:
    case SYS_mq_timedreceive:
    case SYS_flock: return SORT_WAITING;
#ifdef SYS_epoll_wait
    case SYS_epoll_wait:
#endif
    case SYS_epoll_pwait: return (int)call->words[3] < 0 ? SORT_WAITING : SORT_LOSES_TIMEOUT;
    case EPOLL_PWAIT2:
    case SYS_rt_sigtimedwait:
    case SYS_semop:
    case SYS_semtimedop:
    case SYS_io_getevents: return SORT_LOSES_TIMEOUT;
    case SYS_write:
    case SYS_writev:
    case SYS_sendto:
    case SYS_sendmsg:
    case SYS_sendfile: return SORT_TRANSFERRING;
    default: return SORT_UNSAFE;
    }
}

/* Only for these is the whole size at hand. The agent looks closely at any other. */
bool safe_point_has_cut_transfer(const struct tracee *tracee) {
    const struct stopped_call *call = &tracee->call;
    if (call->state != CALL_RETURNED || call->result <= 0 || !tracee->is_transferring) return false;
    bool has_size = call->number == SYS_write || call->number == SYS_sendto || call->number == SYS_recvfrom;
    return !has_size || (uint64_t)call->result < call->words[2];
}

/* Before Linux 5.1, ptrace gives the mask that such a call has put on, and the thread's own would be lost. */
static bool hides_its_mask(const struct tracee *tracee) {
    const struct stopped_call *call = &tracee->call;
    uint64_t mask = call->number == SYS_rt_sigsuspend                                 ? 1
                    : call->number == SYS_ppoll                                       ? call->words[3]
                    : call->number == SYS_epoll_pwait || call->number == EPOLL_PWAIT2 ? call->words[4]
                                                                                      : 0;
    if (call->number == SYS_pselect6 && call->words[5])
        tracee_read(tracee, call->words[5], &mask, sizeof mask);
    struct utsname system;
    return mask && (uname(&system) != 0 || strverscmp(system.release, "5.1") < 0);
}

struct walk {
    Dwfl *images;
    bool is_waiting, is_unsafe;
    size_t frames, own_frames;
    size_t libc_frames; /* Since the last one that was not libc's. */
    bool has_callback;
};

static int check_frame(Dwfl_Frame *frame, void *state) {
    enum { STARTING_FRAMES = 2 }; /* What calls main, or a thread's function. */
    struct walk *walk = state;
    Dwarf_Addr pc;
    bool is_interrupted;
    if (!dwfl_frame_pc(frame, &pc, &is_interrupted)) return DWARF_CB_ABORT;
    enum image_role role = images_role(dwfl_addrmodule(walk->images, pc - !is_interrupted));
    /* Only _start comes after the frames that call main. */
    walk->is_unsafe = role >= IMAGE_LOCKING || (is_interrupted && walk->frames) || walk->has_callback;
    if (role != IMAGE_LIBC) {
        walk->has_callback = walk->libc_frames;
        walk->own_frames++;
    } else {
        walk->is_unsafe |= walk->own_frames ? ++walk->libc_frames > STARTING_FRAMES : !walk->is_waiting;
    }
    return walk->is_unsafe || ++walk->frames == MOST_FRAMES ? DWARF_CB_ABORT : DWARF_CB_OK;
}

/* The frames of an allocator that is linked into the program look like any others. */
static bool is_safe(const struct tracee *tracee, Dwfl *images, bool has_own_allocator) {
    const struct stopped_call *call = &tracee->call;
    struct walk walk = {.images = images,
                        .is_waiting = call->state == CALL_RETURNED
                                          ? sort_of(call) == SORT_TRANSFERRING
                                          : call->state != CALL_NONE && sort_of(call) != SORT_UNSAFE};
    if ((has_own_allocator && !walk.is_waiting) || hides_its_mask(tracee)) return false;
    dwfl_getthread_frames(images, tracee->tid, check_frame, &walk);
    return walk.frames && !walk.is_unsafe;
}

/* Returns 0 with the thread stopped, or an error number. */
static int try_threads(struct tracee *tracee, int pid, Dwfl *images, enum sort worst,
                       bool has_own_allocator) {
    SCRATCH_ARENA(arena);
    DIR *folder = opendir(arena_format(&arena, "/proc/%d/task", pid));
    int error = folder ? EAGAIN : ESRCH;
    for (const struct dirent *entry; error == EAGAIN && (entry = readdir(folder));) {
        int tid = (int)strtol(entry->d_name, NULL, 10);
        if (tid <= 0) continue;
        struct stopped_call seen = tracee_peek(pid, tid);
        if (sort_of(&seen) > worst) continue;
        int refusal = tracee_stop(tracee, pid, tid);
        if (refusal == EPERM && tid == pid) error = refusal; /* Any other may just be ending. */
        if (refusal) continue;
        tracee->is_transferring = sort_of(&tracee->call) == SORT_TRANSFERRING;
        if (is_safe(tracee, images, has_own_allocator) && tracee_borrow(tracee))
            error = 0;
        else
            tracee_release(tracee);
    }
    if (folder) closedir(folder);
    return error;
}

bool safe_point_find(struct tracee *tracee, const struct target *target, Dwfl *images) {
    bool has_own_allocator = images_has_allocator(images, target->program);
    for (uint64_t start_ns = now_ns(), waited_ms = 0; waited_ms < PATIENCE_MS;
         waited_ms = (now_ns() - start_ns) / MILLISECOND_NS) {
        uint64_t worst = waited_ms / MS_PER_SORT;
        int error =
            try_threads(tracee, target->pid, images,
                        worst < SORT_TRANSFERRING ? (enum sort)worst : SORT_TRANSFERRING, has_own_allocator);
        if (!error) return true;
        if (!pid_is_alive(target->pid)) return fail("process %d has ended", target->pid);
        if (error == EPERM) return target_refused(target);
        sleep_ns(MILLISECOND_NS);
    }
    return fail(
        "cannot attach to process %d: for %d s each of its threads was inside malloc, the loader, a signal "
        "handler or another part of libc where a call could deadlock. Try again",
        target->pid, PATIENCE_MS / 1000);
}
