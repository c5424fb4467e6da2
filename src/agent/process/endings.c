#include "agent/process/endings.h"

#include <stdlib.h>
#include <unistd.h>

#include "agent/cuda/kernel_memory.h"
#include "agent/growth/shutdown.h"
#include "agent/os/ledger_writer.h"
#include "agent/process/gpu_ending.h"
#include "agent/process/signals.h"
#include "agent/scan/scan.h"

typedef int main_function(int, char **, char **);

static main_function *program_main;
static int quick_exit_status;

/* Exit handlers reuse the stack below this, where dead pointers lie. */
static THREAD_LOCAL uintptr_t exit_sp;

static void begin_exit(struct caller caller, uintptr_t live_sp, int status) {
    if (!agent_owns_ledger()) return;
    agent_leave_for_good();
    exit_sp = live_sp;
    if (shutdown_is_exiting()) return;
    bool may_ask_driver = gpu_ending_can_call_driver(caller);
    if (may_ask_driver) kernel_memory_check_heap();
    shutdown_begin_exit();
    gpu_ending_begin((struct scan_request){.live_sp = live_sp, .stack_keeps_no_resources = !(status & 0xff)},
                     may_ask_driver);
}

static void end(enum ending ending, int status, struct scan_request request) {
    if (!agent_owns_ledger()) return;
    shutdown_note_moment();
    request.is_final = true;
    if (ledger_is_orphaned()) {
        ledger_remove(ending != END_EXEC);
    } else if (!LOAD(ledger->scan_is_final)) {
        ledger->end_ns = os_now_ns();
        signals_note_pending();
        scan_run(&request);
    }
    ledger->status = status;
    STORE(ledger->ending, ending);
    if (ending != END_SIGNAL) signals_die_if_overtaken();
}

static void end_by_exit(int status, struct scan_request request) {
    status &= 0xff;
    request.stack_keeps_no_resources = status == 0;
    end(END_EXIT, status, request);
}

void endings_exit_from_own_stack(int status) {
    end_by_exit(status, (struct scan_request){.live_sp = SCAN_NO_LIVE_FRAMES});
}

void endings_die_of(int signal, const ucontext_t *context) {
    end(END_SIGNAL, signal, (struct scan_request){.context = context, .leave_stopped = true});
}

void endings_before_exec(uintptr_t live_sp) {
    if (!agent_owns_ledger()) return;
    /* A snapshot's signal must not be left pending for the next program. Whoever sends one claims first and
     * then reads takes_signal, so one of the two sides sees the other. */
    __atomic_store_n(&ledger->takes_signal, 0, __ATOMIC_SEQ_CST);
    for (int tries = 0;
         tries < 1000 && __atomic_load_n(&ledger->snapshot_step, __ATOMIC_SEQ_CST) == SNAPSHOT_CLAIMED;
         tries++)
        os_sleep_us(1000);
    end(END_EXEC, 0, (struct scan_request){.live_sp = live_sp});
}

void endings_exec_failed(void) {
    if (!agent_owns_ledger()) return;
    STORE(ledger->ending, END_RUNNING);
    STORE(ledger->scan_is_final, 0);
    STORE(ledger->takes_signal, 1);
    if (!shutdown_is_exiting()) ledger->shutdown = (struct ledger_moment){0};
}

static void after_exit_handlers(int status, void *unused) {
    SCAN_SAVE_REGISTERS();
    uintptr_t registers[ARCH_REGISTERS] = {0};
    arch_read_registers(registers);
    end_by_exit(status, exit_sp ? (struct scan_request){.live_sp = exit_sp}
                                : (struct scan_request){.live_sp = scan_live_sp(), .registers = registers});
}

static void after_quick_exit_handlers(void) { after_exit_handlers(quick_exit_status, NULL); }

/* Registered before the loader registers its own handler, so it runs after every library's destructors. */
void endings_init(void) {
    on_exit(after_exit_handlers, NULL);
    at_quick_exit(after_quick_exit_handlers);
}

static int run_main(int argc, char **argv, char **environment) {
    int status = program_main(argc, argv, environment);
    begin_exit(CALLER, SCAN_NO_LIVE_FRAMES, status);
    return status;
}

// NOLINTNEXTLINE(bugprone-reserved-identifier): libc's.
EXPORT int __libc_start_main(main_function *main, int argc, char **argv, void *init, void *fini,
                             void *loader_fini, void *stack_end) {
    program_main = main;
    return NEXT(__libc_start_main)(run_main, argc, argv, init, fini, loader_fini, stack_end);
}

EXPORT void exit(int status) {
    SCAN_SAVE_REGISTERS();
    begin_exit(CALLER, scan_live_sp(), status);
    NEXT(exit)(status);
    __builtin_unreachable();
}

EXPORT void quick_exit(int status) {
    SCAN_SAVE_REGISTERS();
    begin_exit(CALLER, scan_live_sp(), status);
    quick_exit_status = status;
    NEXT(quick_exit)(status);
    __builtin_unreachable();
}

EXPORT void _exit(int status) {
    SCAN_SAVE_REGISTERS();
    end_by_exit(status, (struct scan_request){.live_sp = scan_live_sp()});
    NEXT(_exit)(status);
    __builtin_unreachable();
}

EXPORT void _Exit(int status) { _exit(status); }
