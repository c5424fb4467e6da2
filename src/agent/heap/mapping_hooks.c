/* Each hook makes libc's call, or else the raw one: for syscall(), and while the thread is busy, since an
 * allocator may map memory while dlsym allocates. */
#include "agent/heap/mapping_hooks.h"

#include <errno.h>
#include <stdarg.h>
#include <sys/mman.h>
#include <sys/shm.h>
#include <sys/stat.h>
#include <unistd.h>

#include "agent/growth/shutdown.h"
#include "agent/handles/misuse.h"
#include "agent/heap/allocator.h"
#include "agent/heap/mappings.h"
#include "agent/unwind/stacks.h"

long mapping_hooks_errno(long result) {
    if (result >= 0 || result < -4095) return result;
    errno = (int)-result;
    return -1;
}
#define RAW(...) mapping_hooks_errno(OS_PROGRAMS_CALL(__VA_ARGS__))

/* A collector that has suspended the other threads avoids malloc for fear of its locks, but not mmap. */
static bool can_find_site(void) {
    static int given_up_in;
    if (LOAD(given_up_in) == ledger->pid) return false;
    if (!lock_is_stuck(&stacks_lock) && !lock_is_stuck(&modules_lock)) return true;
    agent_gap(GAP_LOCK_STUCK, NULL);
    STORE(given_up_in, ledger->pid);
    return false;
}

static struct range pages_at(const void *start, size_t size_bytes) {
    return (struct range){(uintptr_t)start,
                          (uintptr_t)start + ((size_bytes + os_page_bytes() - 1) & -os_page_bytes())};
}

/* A call that arrives while the thread is busy comes from inside malloc. */
static void record(struct caller caller, struct call *call, struct mapping mapping, bool carves) {
    int saved_errno = errno;
    bool entered = agent_enter();
    mapping.is_allocators = !entered || allocator_replacement_holds(caller_pc(caller));
    if (!mapping.is_allocators && can_find_site())
        mapping.site = sites_of_call(caller, call, mapping.is_file_view ? KIND_FILE_VIEW : KIND_MMAP, -1, 0);
    mappings_add(mapping, carves);
    if (entered) agent_leave();
    errno = saved_errno;
}

/* The record goes first: once unmapped, the range may be another thread's. */
static struct mapping forget(struct caller caller, struct call *call, struct range span) {
    bool entered = agent_enter();
    if (entered) shutdown_before_release();
    if (entered && call && misuse_registered_count)
        misuse_check_host_release(caller, call, span, MISTAKE_UNMAPPED_REGISTERED);
    struct mapping cut = mappings_erase(span);
    if (entered) agent_leave();
    return cut;
}

static struct mapping forget_pages(struct caller caller, struct call *call, const void *start,
                                   size_t size_bytes) {
    return (uintptr_t)start % os_page_bytes() ? (struct mapping){0}
                                              : forget(caller, call, pages_at(start, size_bytes));
}

static bool is_regular_file(int fd) {
    struct stat file = {0};
    return OS_CALL(SYS_fstat, fd, &file) == 0 && S_ISREG(file.st_mode);
}

static void *map(struct caller caller, bool is_raw, void *hint, size_t size, int protection, int flags,
                 int fd, off_t offset) {
    static struct call call = {"mmap", "munmap", 0, 0};
    if (agent_enter()) agent_leave();
    void *start = is_raw || tls.busy ? (void *)RAW(SYS_mmap, hint, size, protection, flags, fd, offset)
                                     : NEXT(mmap)(hint, size, protection, flags, fd, offset);
    if (start == MAP_FAILED) return start;
    bool is_file = !(flags & MAP_ANONYMOUS), is_reserved = protection == PROT_NONE;
    if (is_file && (tls.busy || !is_regular_file(fd)))
        forget_pages(caller, NULL, start, size);
    else
        record(caller, &call,
               (struct mapping){.span = pages_at(start, size),
                                .is_reserved = is_reserved,
                                .was_reserved = is_reserved,
                                .is_file_view = is_file && !is_reserved && !(protection & PROT_WRITE)},
               flags & MAP_FIXED);
    return start;
}

static int unmap(struct caller caller, bool is_raw, void *start, size_t size) {
    static struct call call = {"munmap", NULL, 0, 0};
    if (!forget_pages(caller, &call, start, size).site && agent_is_late() && *agent_recording)
        ADD(ledger->attachment.earlier.host_bytes, size);
    return is_raw || tls.busy ? (int)RAW(SYS_munmap, start, size) : NEXT(munmap)(start, size);
}

static void *remap(struct caller caller, bool is_raw, void *old, size_t old_size, size_t size, int flags,
                   void *target) {
    static struct call call = {"mremap", "munmap", 0, 0};
    struct mapping cut = forget_pages(caller, NULL, old, old_size);
    void *start = is_raw || tls.busy ? (void *)RAW(SYS_mremap, old, old_size, size, flags, target)
                                     : NEXT(mremap)(old, old_size, size, flags, target);
    if (start != MAP_FAILED && cut.span.end) {
        record(caller, &call,
               (struct mapping){.span = pages_at(start, size),
                                .is_reserved = cut.is_reserved,
                                .was_reserved = cut.was_reserved,
                                .is_file_view = cut.is_file_view},
               flags & MREMAP_FIXED);
    } else if (start != MAP_FAILED) {
        forget_pages(caller, NULL, start, size);
    } else if (cut.span.end && agent_enter()) {
        cut.span = pages_at(old, old_size);
        mappings_add(cut, false);
        agent_leave();
    }
    return start;
}

/* What is committed belongs to the line that reserved it. This needs no stack, so it stays cheap for
 * compilers and collectors that call it all the time. */
static int protect(bool is_raw, void *start, size_t size, int protection) {
    bool entered = agent_enter();
    if (entered) agent_leave();
    int result = is_raw || !entered ? (int)RAW(SYS_mprotect, start, size, protection)
                                    : NEXT(mprotect)(start, size, protection);
    if (result != 0) return result;
    entered = agent_enter();
    mappings_set_access(pages_at(start, size), protection != PROT_NONE);
    if (entered) agent_leave();
    return 0;
}

static void *attach(struct caller caller, bool is_raw, int id, const void *hint, int flags) {
    static struct call call = {"shmat", "shmdt", 0, 0};
    void *start = is_raw ? (void *)RAW(SYS_shmat, id, hint, flags) : NEXT(shmat)(id, hint, flags);
    struct shmid_ds segment = {0};
    if (start != MAP_FAILED && OS_CALL(SYS_shmctl, id, IPC_STAT, &segment) == 0)
        record(caller, &call, (struct mapping){.span = pages_at(start, segment.shm_segsz)},
               flags & SHM_REMAP);
    return start;
}

static int detach(struct caller caller, bool is_raw, const void *start) {
    static struct call call = {"shmdt", NULL, 0, 0};
    if (agent_enter()) {
        struct mapping segment;
        bool is_known = mappings_find((uintptr_t)start, &segment);
        agent_leave();
        if (is_known) forget(caller, &call, segment.span);
    }
    return is_raw ? (int)RAW(SYS_shmdt, start) : NEXT(shmdt)(start);
}

EXPORT void *mmap(void *hint, size_t size, int protection, int flags, int fd, off_t offset) {
    return map(CALLER, false, hint, size, protection, flags, fd, offset);
}

EXPORT void *mmap64(void *hint, size_t size, int protection, int flags, int fd, off64_t offset)
    __attribute__((alias("mmap")));

EXPORT int munmap(void *start, size_t size) { return unmap(CALLER, false, start, size); }

EXPORT void *mremap(void *old, size_t old_size, size_t size, int flags, ...) {
    va_list arguments;
    va_start(arguments, flags);
    void *target = va_arg(arguments, void *);
    va_end(arguments);
    return remap(CALLER, false, old, old_size, size, flags, target);
}

EXPORT int mprotect(void *start, size_t size, int protection) {
    return protect(false, start, size, protection);
}
EXPORT void *shmat(int id, const void *hint, int flags) { return attach(CALLER, false, id, hint, flags); }
EXPORT int shmdt(const void *start) { return detach(CALLER, false, start); }

long mapping_hooks_system_call(struct caller caller, long number, long a, long b, long c, long d, long e,
                               long f) {
    switch (number) {
    case SYS_mmap: return (long)map(caller, true, (void *)a, (size_t)b, (int)c, (int)d, (int)e, f);
    case SYS_munmap: return unmap(caller, true, (void *)a, (size_t)b);
    case SYS_mremap: return (long)remap(caller, true, (void *)a, (size_t)b, (size_t)c, (int)d, (void *)e);
    case SYS_mprotect: return protect(true, (void *)a, (size_t)b, (int)c);
    case SYS_shmat: return (long)attach(caller, true, (int)a, (const void *)b, (int)c);
    default: return detach(caller, true, (const void *)a);
    }
}

/* libc's other name for sbrk, which needs no lookup. */
void *__sbrk(intptr_t increment); // NOLINT(bugprone-reserved-identifier): libc's.

static void note_break(struct caller caller, struct call *call, uintptr_t before, uintptr_t after) {
    if (after > before)
        record(caller, call, (struct mapping){.span = {before, after}, .family = MAPPINGS_BREAK}, false);
    if (after < before) forget(caller, NULL, (struct range){after, before});
}

EXPORT void *sbrk(intptr_t increment) {
    static struct call call = {"sbrk", NULL, 0, 0};
    void *before = __sbrk(increment);
    if (before != MAP_FAILED)
        note_break(CALLER, &call, (uintptr_t)before, (uintptr_t)before + (uintptr_t)increment);
    return before;
}

EXPORT int brk(void *end) {
    static struct call call = {"brk", NULL, 0, 0};
    void *before = __sbrk(0);
    int result = NEXT(brk)(end);
    if (result == 0) note_break(CALLER, &call, (uintptr_t)before, (uintptr_t)__sbrk(0));
    return result;
}
