/* Serves LEDGER_SIGNAL, which stops a thread or asks for a snapshot, and passes glibc's own uses on. */
#pragma once

/* Puts the agent's handler in front of glibc's. Safe anywhere. */
void private_signal_take(void);
