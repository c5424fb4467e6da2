#include "agent/scan/faults.h"

#include <signal.h>

#include "agent/os/os.h"

static const int fault_signals[] = {SIGSEGV, SIGBUS};
static struct kernel_sigaction programs_actions[COUNT_OF(fault_signals)];
static THREAD_LOCAL void **recovery;

static void on_fault(int number) {
    if (recovery) __builtin_longjmp(recovery, 1);
    /* A thread that would not stop: it faults again, until the program's handler is back. */
    os_sleep_us(1000);
}

void faults_begin(void) {
    struct kernel_sigaction ours = {on_fault, SA_NODEFER | ARCH_SA_RESTORER, arch_signal_return, 0};
    for (size_t i = 0; i < COUNT_OF(fault_signals); i++)
        OS_CALL(SYS_rt_sigaction, fault_signals[i], &ours, &programs_actions[i], sizeof ours.mask);
}

void faults_end(void) {
    for (size_t i = 0; i < COUNT_OF(fault_signals); i++)
        OS_CALL(SYS_rt_sigaction, fault_signals[i], &programs_actions[i], NULL,
                sizeof programs_actions->mask);
}

NOINLINE bool faults_try(void (*function)(void *), void *argument) {
    void *place[5], **volatile outer = recovery;
    if (__builtin_setjmp(place)) {
        recovery = outer;
        return false;
    }
    recovery = place;
    function(argument);
    recovery = outer;
    return true;
}
