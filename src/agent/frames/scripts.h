/* The calling thread's Python or R frames, as a stack in the tree of stacks. Needs agent_enter. */
#pragma once

#include "agent/unwind/modules.h"

/* Host blocks of at least this size get script frames, as do all beneath a call through ctypes or cffi.
 * SIZE_MAX while no interpreter is known. */
extern size_t scripts_min_block_bytes;

/* Looks for an interpreter among the modules that are new since the last call, and shows each to the
 * observer. */
void scripts_notice_modules(void);
extern void (*scripts_module_observer)(const struct module *module);

/* NULL unless it is loaded, and can be read. */
const struct module *scripts_python(void);

/* Set while the thread runs culeak's own Python, whose allocations no line of the program's has made. */
extern THREAD_LOCAL bool scripts_are_hidden;

/* If set, it is called before each reading of frames, which is a moment with no lock held. */
extern void (*scripts_errand)(void);

/* The stack of the latest call of backward(), and a count that changes with each. */
extern uint32_t scripts_backward_stack;
extern unsigned scripts_backward_count;

/* Set once the program is known to be Python itself, and cleared by whoever sees it finalise. It says yes
 * from the end of Python's atexit functions, before any module is cleared. */
extern int (*scripts_ask_if_finalising)(void);

/* Waits for threads that began to read their frames before that, since Python is about to free what they
 * read. No lock may be held. */
void scripts_wait_for_readers(void);

/* 0 if no script is running on this thread. */
uint32_t scripts_stack(void);

void scripts_reset_in_child(void);
