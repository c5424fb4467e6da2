#include "agent/os/recording.h"

#include "agent/os/ledger_writer.h"

static const int not_recording;
HOT_DATA const volatile int *agent_recording = &not_recording;

void agent_stop_recording(void) { STORE(agent_recording, &not_recording); }

bool agent_owns_ledger(void) { return *agent_recording && ledger->pid == os_pid(); }

void agent_gap(enum gap gap, const char *detail) {
    if (!*agent_recording) return;
    if (__atomic_fetch_or(&ledger->gaps, 1u << gap, __ATOMIC_RELAXED) & 1u << gap) return;
    if (detail) ledger->gap_details[gap] = ledger_add_text(detail);
}

bool agent_missed_blocks(void) {
    return LOAD(ledger->gaps) & (1u << GAP_LEDGER_FULL | 1u << GAP_NO_MEMORY | 1u << GAP_TOO_MANY_SITES |
                                 1u << GAP_OWN_ALLOCATOR | 1u << GAP_BYPASSED | 1u << GAP_HOOK_ABANDONED);
}
