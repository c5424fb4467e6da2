/* Loads the agent into a running process.
 *
 * A thread of the program's is borrowed only to make a new one, and that calls the loader. It holds none of
 * the program's locks, so it can wait for the loader's as long as need be. */
#pragma once

#include "record/attach/target.h"

/* Returns once the process is recording into a ledger in `folder`. Reports a failure. Until then a signal
 * must not end the command, since the process would crash. */
bool injection_run(const struct target *target, const char *agent, const char *folder);
