/* Hazards of stacks and of the flow of control. */
#include <setjmp.h>
#include <signal.h>
#include <sys/mman.h>
#include <ucontext.h>

#include <initializer_list>

#include "host/host.h"
#include "stress/stress.h"

enum { STACK_BYTES = 256 << 10 };

static void lose_on_signal(int) { lose_block(); }

static void raise_with(int number, int flags) {
    struct sigaction action = {};
    action.sa_handler = lose_on_signal;
    action.sa_flags = flags;
    REQUIRE(sigaction(number, &action, nullptr) == 0 && raise(number) == 0);
}

void in_handler() { raise_with(SIGUSR1, 0); }

void on_alternate_stack() {
    stack_t own = {map_pages(STACK_BYTES), 0, STACK_BYTES}, old;
    REQUIRE(sigaltstack(&own, &old) == 0 && old.ss_flags == SS_DISABLE);
    raise_with(SIGUSR2, SA_ONSTACK);
    REQUIRE(sigaltstack(&old, nullptr) == 0 && munmap(own.ss_sp, STACK_BYTES) == 0);
}

struct coroutine {
    ucontext_t own, caller;
    coroutine *next;
    char stack[STACK_BYTES];
};
static coroutine *suspended;
static __thread coroutine *starting;

static void coroutine_body() {
    coroutine *self = starting;
    lose_block();
    void *volatile held = keep_block();
    while (held) swapcontext(&self->own, &self->caller);
}

void in_coroutine() {
    auto *routine = starting = new coroutine;
    routine->next = __atomic_exchange_n(&suspended, routine, __ATOMIC_RELAXED);
    getcontext(&routine->own);
    routine->own.uc_stack = {routine->stack, 0, STACK_BYTES};
    routine->own.uc_link = nullptr;
    makecontext(&routine->own, coroutine_body, 0);
    for (int turn = 0; turn < 3; turn++) REQUIRE(swapcontext(&routine->caller, &routine->own) == 0);
}

/* Allocates on the way down, so that whatever is remembered of the last stack is about to be wrong. */
static NOINLINE void descend(int depth, void (*at_bottom)()) {
    free(use(malloc(16)));
    if (depth > 0)
        descend(depth - 1, at_bottom);
    else
        at_bottom();
    use(nullptr);
}

void after_exception() {
    try {
        descend(20, [] { throw 1; });
    } catch (int) {
        lose_block();
    }
}

void after_longjmp() {
    static __thread jmp_buf place;
    if (!setjmp(place)) descend(20, [] { longjmp(place, 1); });
    lose_block();
}

void deep_recursion() { descend(5000, lose_block); }

/* Code without unwind tables that calls its first argument. The second stands in for its frame pointer. */
#if defined(__x86_64__)
static const uint8_t with_frame[] = {0x55, 0x48, 0x89, 0xe5, 0xff, 0xd7, 0x5d, 0xc3},
                     without_frame[] = {0x55, 0x48, 0x89, 0xf5, 0xff, 0xd7, 0x5d, 0xc3};
#elif defined(__aarch64__)
static const uint32_t with_frame[] = {0xa9bf7bfd, 0x910003fd, 0xd63f0000, 0xa8c17bfd, 0xd65f03c0},
                      without_frame[] = {0xa9bf7bfd, 0xaa0103fd, 0xd63f0000, 0xa8c17bfd, 0xd65f03c0};
#endif

static void call_generated(const void *instructions, uintptr_t frame_pointer) {
    char *code = static_cast<char *>(map_pages(sizeof with_frame));
    memcpy(code, instructions, sizeof with_frame);
    REQUIRE(mprotect(code, sizeof with_frame, PROT_READ | PROT_EXEC) == 0);
    __builtin___clear_cache(code, code + sizeof with_frame);
    reinterpret_cast<void (*)(void (*)(), uintptr_t)>(code)(lose_block, frame_pointer);
    munmap(code, sizeof with_frame);
}

void under_jit() { call_generated(with_frame, 0); }

void under_frameless_jit() {
    char local;
    for (uintptr_t junk : {uintptr_t{8}, reinterpret_cast<uintptr_t>(&local) + (64 << 20), UINTPTR_MAX - 15})
        call_generated(without_frame, junk & -8);
}
