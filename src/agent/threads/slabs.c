#include "agent/threads/slabs.h"

#include <sys/mman.h>
#include <sys/resource.h>

/* The program's own SA_ONSTACK handlers will run on a signal stack too, so it is as large as a usual stack.
 */
enum { STACK_BYTES = 8 << 20, MOST_THREADS = 64, GUARD_INSTALL = 102 /* Older headers lack its name. */ };

/* A slab is all its stacks, and then the rest of each record, which a stack's overflow therefore can't reach.
 */
static char *slab;
static size_t capacity, left, taken;

static size_t record_bytes(void) {
    return (memo_most_bytes() + sizeof(struct thread) + os_page_bytes() - 1) & -os_page_bytes();
}

static bool add_slab(size_t count) {
    size_t size_bytes = count * (STACK_BYTES + record_bytes());
    if (!(slab = os_map_file(-1, size_bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS)))
        return false;
    os_advise(slab, size_bytes, MADV_NOHUGEPAGE);
    OS_CALL(SYS_mprotect, slab, os_page_bytes(), PROT_NONE);
    capacity = count;
    STORE(left, count); /* Last, so that a fork at any moment leaves the child a whole slab or none. */
    return true;
}

struct thread *slabs_take_locked(void) {
    size_t wanted = taken / 2 < MOST_THREADS ? taken / 2 + 1 : MOST_THREADS;
    /* Under a limit on address space, the stack and the room are not worth that much. */
    if (!left && (os_memory_limit() != RLIM_INFINITY || !add_slab(wanted)))
        return os_map(sizeof(struct thread));
    size_t index = capacity - left--;
    char *stack = slab + index * STACK_BYTES, *room = slab + capacity * STACK_BYTES + index * record_bytes();
    taken++;
    /* From Linux 6.13 on, a guard needs no mapping of its own. */
    if (index) os_advise(stack, os_page_bytes(), GUARD_INSTALL);
    struct thread *thread = (struct thread *)(room + memo_most_bytes());
    thread->signal_stack = (struct range){(uintptr_t)stack + os_page_bytes(), (uintptr_t)stack + STACK_BYTES};
    thread->memo.room = room;
    return thread;
}
