/* A capture of processes that carry on. */
#pragma once

#include "record/extract.h"
#include "record/job.h"

/* Adds a process that has just scanned itself, and whose claim is held. Reports a failure. */
bool snapshot_add_scanned(struct capture *capture, struct ledger *ledger, struct extraction how);

/* Has a process scan itself, and adds it; with a gap, if it would not. One that has ended is added as it was.
 */
void snapshot_add(struct capture *capture, struct ledger *ledger, struct extraction how);

/* Puts the processes in the order that they started, and marks those with the root's pid. */
void snapshot_arrange(struct capture *capture, int root_pid);

/* For a job whose command is gone, and its timelines with it. The lead has scanned itself. */
bool snapshot_write_unsupervised(struct job *job, const char *path);
