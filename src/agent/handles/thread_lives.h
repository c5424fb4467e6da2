/* Threads as resources. One is counted from its creation until it has both ended and been claimed, which is
 * to be joined or detached: only then does its stack go. */
#pragma once

#include <pthread.h>

#include "agent/handles/resources.h"
#include "agent/threads/threads.h"

/* Before a thread is made, which a library's constructor may do before the agent's has run. */
void thread_lives_prepare(void);

/* For a new thread, which must be busy. Its creator has counted it at `site`. */
void thread_lives_begin(struct thread *thread);

/* Before a call that can't fail to claim it, and after a join that could have. Both enter the agent
 * themselves. */
void thread_lives_claim(pthread_t id);
void thread_lives_note_joined(pthread_t id);

/* The memory in which an ended thread keeps its result for whoever joins it. */
struct range thread_lives_result(const struct resource *thread);

/* 0 if it has ended. */
int thread_lives_running_tid(const struct resource *thread);
bool thread_lives_is_claimed(const struct resource *thread);
