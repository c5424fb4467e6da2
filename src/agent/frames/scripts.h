/* The calling thread's Python or R frames, as a stack in the tree of stacks. Needs agent_enter. */
#pragma once

#include "agent/agent.h"

/* Host blocks of at least this size get script frames, as do all beneath a call through ctypes or cffi.
 * SIZE_MAX while no interpreter is known. */
extern size_t scripts_min_block_bytes;

/* Looks for an interpreter among the modules that are new since the last call. */
void scripts_notice_modules(void);

/* Set once the program is known to be Python itself, and cleared by whoever sees it finalise. */
extern bool scripts_await_finalising;

/* True from the end of Python's atexit functions, before it clears any module. */
bool scripts_is_finalising(void);

/* Waits for threads that began to read their frames before that, since Python is about to free what they
 * read. No lock may be held. */
void scripts_wait_for_readers(void);

/* 0 if no script is running on this thread. */
uint32_t scripts_stack(void);

void scripts_reset_in_child(void);
