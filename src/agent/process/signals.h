/* Scans before a fatal signal takes effect, and serves the agent's private signal. */
#pragma once

#include "agent/agent.h"

void signals_init(void);

/* Puts the agent's handler for LEDGER_SIGNAL in front of glibc's. Safe anywhere. */
void signals_take_private_signal(void);

/* Sends LEDGER_SIGNAL with this request to one thread. Safe anywhere. */
bool signals_send(int tid, int request);
