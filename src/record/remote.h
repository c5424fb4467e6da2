/* Reaches a program that is running under culeak. */
#pragma once

#include "record/ledger_reader.h"

bool pid_is_alive(int pid);
int pid_parent(int pid);

/* A process counts as its own descendant. */
bool pid_descends_from(int pid, int ancestor);

/* Opens the ledger of one of this user's processes, or of the program that a culeak command runs.
 * Reports why not. */
bool remote_open(struct ledger *ledger, const char *pid_text);

/* Has the process scan itself, for a capture at `path` or, if that is NULL, for the caller alone.
 * Returns why not, or NULL; the caller then holds the ledger's snapshot_step until remote_release. */
const char *remote_scan(struct ledger *ledger, const char *path, bool is_of_job, uint64_t patience_ns);
void remote_release(struct ledger *ledger);

/* Whether the culeak command that started the program is still there. */
bool remote_is_supervised(const struct ledger *ledger);
