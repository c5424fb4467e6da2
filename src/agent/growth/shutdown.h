/* Shutdown is when the program stops working and begins to clear up: exit is called, or Python runs its exit
 * handlers or finalises. What is freed from then on was held to the end, so the sites' totals are sampled
 * first. */
#pragma once

#include "agent/frames/scripts.h"
#include "agent/unwind/walk.h"

/* Notes the time alone, for an ending after which nothing is freed. Safe anywhere. */
void shutdown_note_moment(void);

/* For the hooks of exit, before any handler has run. Enters the agent itself, and takes no sample if a signal
 * handler has interrupted it. */
void shutdown_begin_exit(void);

/* Names what else is to be measured with the sample. It is called inside the agent, with no lock held. */
void shutdown_on_sample(void (*sample)(void));

/* Whether exit has begun. Safe anywhere. */
bool shutdown_is_exiting(void);

/* err, error and the last thread's end call exit from inside libc, past the hook. This finds that on the
 * stack. Handlers have run by then, so there is no sample. Enters the agent itself. */
void shutdown_notice_exit(struct caller caller);

/* For an interpreter that begins to clear up. Needs agent_enter. */
void shutdown_begin(void);

void shutdown_with_interpreter(void);

/* Python finalises long before exit and tells nobody, so it is asked before each release is counted. Needs
 * agent_enter, and no lock may be held. */
ALWAYS_INLINE void shutdown_before_release(void) {
    int (*is_finalising)(void) = LOAD(scripts_ask_if_finalising);
    if (is_finalising && UNLIKELY(is_finalising())) shutdown_with_interpreter();
}
