/* The hooks that tell the agent of new threads, their keys and their signal stacks. */
#pragma once

/* Needs agent_enter. */
void thread_hooks_init(void);
