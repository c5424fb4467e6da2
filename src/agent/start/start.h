#pragma once

#include <stdbool.h>

/* A forked child starts an empty ledger: what it inherited is its parent's to report. None of its threads may
 * have recorded anything yet. */
bool start_own_ledger(void);
