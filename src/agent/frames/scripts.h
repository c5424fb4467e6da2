/* The calling thread's Python or R frames, as a stack in the tree of stacks. Needs agent_enter. */
#pragma once

#include "agent/agent.h"

/* More than Python allows by default. Of a deeper stack the innermost frames are kept, with a gap. */
enum { SCRIPT_MAX_FRAMES = 1024 };

/* A thread's last script stack, from the outermost frame. */
struct script_path {
    unsigned generation;
    size_t depth;
    uint32_t frames[SCRIPT_MAX_FRAMES], nodes[SCRIPT_MAX_FRAMES];
    uint32_t fresh[SCRIPT_MAX_FRAMES]; /* The stack being read, from the innermost frame. */
};

/* Host blocks of at least this size get script frames, as do all beneath a call through ctypes or cffi.
 * SIZE_MAX while no interpreter is known. */
extern size_t scripts_min_block_bytes;

/* Looks for an interpreter among the modules that are new since the last call. */
void scripts_notice_modules(void);

/* Set once the program is known to be Python itself, and cleared by whoever sees it finalise. */
extern bool scripts_await_finalising;

/* True from the end of Python's atexit functions, before it clears any module. */
bool scripts_is_finalising(void);

/* 0 if no script is running on this thread. */
uint32_t scripts_stack(void);

void scripts_reset_in_child(void);
