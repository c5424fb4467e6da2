#include "agent/scan/private_signal.h"

#include <signal.h>

#include "agent/os/os.h"
#include "agent/scan/resume.h"
#include "agent/scan/snapshot.h"
#include "agent/scan/stop.h"

static struct kernel_sigaction glibc_action;

static struct ledger_call cut_call;

static struct ledger_call name_cut_call(const ucontext_t *context) { return cut_call; }

/* For arch_private_signal_entry. */
ucontext_t *private_signal_handle(int number, siginfo_t *info, ucontext_t *context);

ucontext_t *private_signal_handle(int number, siginfo_t *info, ucontext_t *context) {
    int request = info->si_code == SI_QUEUE ? info->si_value.sival_int : 0;
    if (request == LEDGER_SIGNAL_STOP) return resume_after(stop_this_thread, context);
    if (request == LEDGER_SIGNAL_SNAPSHOT) return resume_after(snapshot_serve, context);
    if (request == LEDGER_SIGNAL_RESUME) return resume_after(name_cut_call, context);
    if (glibc_action.handler != SIG_DFL && glibc_action.handler != SIG_IGN)
        ((void (*)(int, siginfo_t *, void *))glibc_action.handler)(number, info, context);
    return NULL;
}

void private_signal_take(void) {
    struct kernel_sigaction present = {0};
    struct kernel_sigaction ours = {arch_private_signal_entry,
                                    SA_SIGINFO | SA_RESTART | SA_ONSTACK | ARCH_SA_RESTORER,
                                    arch_signal_return, UINT64_MAX};
    OS_CALL(SYS_rt_sigaction, LEDGER_SIGNAL, NULL, &present, sizeof ours.mask);
    if (present.handler == ours.handler) return;
    glibc_action = present;
    OS_CALL(SYS_rt_sigaction, LEDGER_SIGNAL, &ours, NULL, sizeof ours.mask);
}

void private_signal_resume(struct ledger_call call) {
    cut_call = call;
    private_signal_take();
    os_block_signals();
    os_send_request(os_tid(), LEDGER_SIGNAL_RESUME);
}
