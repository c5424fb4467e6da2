#include "agent/heap/mappings.h"

#include <errno.h>
#include <stdarg.h>
#include <string.h>
#include <sys/mman.h>

#include "agent/growth/shutdown.h"
#include "agent/handles/misuse.h"
#include "agent/heap/allocator.h"
#include "agent/unwind/stacks.h"

static struct vector mappings;
static struct lock lock;

const struct mapping *mappings_all(size_t *count) {
    *count = mappings.count;
    return mappings.items;
}

static void count(struct mapping mapping, int sign, bool is_new) {
    if (!mapping.is_reserved)
        sites_add(mapping.site, sign, sign * (int64_t)(mapping.span.end - mapping.span.start), is_new);
}

static void insert_locked(struct mapping mapping, bool is_new) {
    size_t at = os_count_up_to(mappings.items, mappings.count, sizeof mapping, mapping.span.start);
    if (!vector_push(&mappings, sizeof mapping)) return;
    struct mapping *all = mappings.items;
    memmove(all + at + 1, all + at, (mappings.count - 1 - at) * sizeof mapping);
    all[at] = mapping;
    count(mapping, 1, is_new);
}

/* Returns one of the mappings that it cut, or an empty one. */
static struct mapping erase_locked(struct range span) {
    struct mapping cut = {0};
    for (size_t at; (at = os_count_up_to(mappings.items, mappings.count, sizeof cut, span.end - 1));) {
        struct mapping *all = mappings.items;
        if (all[at - 1].span.end <= span.start) break;
        struct mapping before = cut = all[at - 1], after = cut;
        memmove(all + at - 1, all + at, (mappings.count - at) * sizeof cut);
        mappings.count--;
        count(cut, -1, false);
        before.span.end = span.start;
        after.span.start = span.end;
        if (cut.span.start < span.start) insert_locked(before, false);
        if (cut.span.end > span.end) insert_locked(after, false);
    }
    return cut;
}

/* A signal handler may map memory too, or suspend the thread for a garbage collector that does. */
static struct mapping replace(struct range span, const struct mapping *with) {
    if (!*agent_recording || span.start >= span.end) return (struct mapping){0};
    uint64_t mask = os_block_signals();
    lock_acquire(&lock);
    struct mapping cut = erase_locked(span);
    if (with) insert_locked(*with, true);
    lock_release(&lock);
    arch_clear_scratch_registers();
    os_restore_signals(mask);
    return cut;
}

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
static void record(struct caller caller, struct call *call, struct range span, bool is_anonymous,
                   bool is_reserved) {
    int saved_errno = errno;
    bool entered = agent_enter();
    struct mapping mapping = {span, 0, !entered || allocator_replacement_holds(caller_pc(caller)),
                              is_reserved};
    if (is_anonymous && !mapping.is_allocators && can_find_site())
        mapping.site = sites_of_call(caller, call, KIND_MMAP, -1, 0);
    replace(span, is_anonymous ? &mapping : NULL);
    if (entered) agent_leave();
    errno = saved_errno;
}

/* An allocator may map memory while dlsym allocates, so a nested call can't wait for a lookup. */
static long direct(long result) {
    if (result >= 0 || result < -4095) return result;
    errno = (int)-result;
    return -1;
}

EXPORT void *mmap(void *hint, size_t size, int protection, int flags, int fd, off_t offset) {
    static struct call call = {"mmap", "munmap", 0, 0};
    if (agent_enter()) agent_leave();
    void *start = tls.busy ? (void *)direct(OS_CALL(SYS_mmap, hint, size, protection, flags, fd, offset))
                           : NEXT(mmap)(hint, size, protection, flags, fd, offset);
    if (start != MAP_FAILED)
        record(CALLER, &call, pages_at(start, size), flags & MAP_ANONYMOUS, protection == PROT_NONE);
    return start;
}

EXPORT void *mmap64(void *hint, size_t size, int protection, int flags, int fd, off64_t offset)
    __attribute__((alias("mmap")));

/* The record goes first: once unmapped, the range may be another thread's. */
static struct mapping forget(struct caller caller, struct call *call, struct range span) {
    if (span.start % os_page_bytes()) return (struct mapping){0};
    bool entered = agent_enter();
    if (entered) shutdown_before_release();
    if (entered && call && misuse_registered_count)
        misuse_check_host_release(caller, call, span, MISTAKE_UNMAPPED_REGISTERED);
    struct mapping cut = replace(span, NULL);
    if (entered) agent_leave();
    return cut;
}

EXPORT int munmap(void *start, size_t size) {
    static struct call call = {"munmap", NULL, 0, 0};
    forget(CALLER, &call, pages_at(start, size));
    return tls.busy ? (int)direct(OS_CALL(SYS_munmap, start, size)) : NEXT(munmap)(start, size);
}

EXPORT void *mremap(void *old, size_t old_size, size_t size, int flags, ...) {
    static struct call call = {"mremap", "munmap", 0, 0};
    va_list arguments;
    va_start(arguments, flags);
    void *target = va_arg(arguments, void *);
    va_end(arguments);
    struct mapping cut = forget(CALLER, NULL, pages_at(old, old_size));
    void *start = tls.busy ? (void *)direct(OS_CALL(SYS_mremap, old, old_size, size, flags, target))
                           : NEXT(mremap)(old, old_size, size, flags, target);
    if (start != MAP_FAILED) {
        record(CALLER, &call, pages_at(start, size), cut.span.end, cut.is_reserved);
    } else if (cut.span.end && agent_enter()) {
        cut.span = pages_at(old, old_size);
        replace(cut.span, &cut);
        agent_leave();
    }
    return start;
}

void mappings_reset_in_child(void) {
    lock = (struct lock){0};
    for (size_t i = 0; i < mappings.count; i++) ((struct mapping *)mappings.items)[i].site = 0;
}
