/* The running processes that a pid stands for, as another command finds them. The culeak command and the
 * program that it started stand for the whole job, and any other process for itself and its descendants. */
#pragma once

#include "record/ledger_reader.h"

struct job {
    struct ledger lead; /* The process that was named, or else the oldest. */
    bool is_whole;
};
typedef ARRAY(struct ledger) ledger_array;

/* Reports why not. */
bool job_open(struct job *job, const char *pid_text);
void job_close(struct job *job);

/* Opens the ledgers of those that are running now, oldest first. */
ledger_array job_open_members(const struct job *job, struct arena *arena);
void job_close_members(ledger_array members);
