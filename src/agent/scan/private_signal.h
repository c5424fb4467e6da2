/* Serves LEDGER_SIGNAL, which stops a thread or asks for a snapshot, and passes glibc's own uses on. */
#pragma once

#include "agent/ledger.h"

/* Puts the agent's handler in front of glibc's. Safe anywhere. */
void private_signal_take(void);

/* For a thread that a tracer has taken out of a system call. It blocks all signals. Once the tracer has put
 * the mask and the registers back, the handler finishes that call. */
void private_signal_resume(struct ledger_call call);
