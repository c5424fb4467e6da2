/* Divides the resident size into its parts, and leaves them in the ledger. Only the kernel's figures and the
 * agent's tables are read, never the program's memory, so other threads may go on running. */
#pragma once

/* Needs agent_enter. */
void resident_measure(void);

/* For a scan, which may take no lock. */
void resident_measure_stopped(void);
