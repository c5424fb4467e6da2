/* Threads as resources. One is counted from its creation until it has both ended and been claimed, which is
 * to be joined or detached: only then does its stack go. */
#pragma once

#include <pthread.h>

#include "agent/handles/resources.h"
#include "agent/threads/threads.h"

void thread_lives_init(void);

/* For a new thread, which must be busy. Its creator has counted it at `site`. */
void thread_lives_begin(struct thread *thread);

/* Enters the agent itself. */
void thread_lives_claim(pthread_t id);

/* 0 if it has ended. */
int thread_lives_running_tid(const struct resource *thread);
bool thread_lives_is_claimed(const struct resource *thread);
