/* An agent that a running process opens is in nobody's way. It records only while it is attached, through the
 * words that patching.c changes, and it never scans. */
#pragma once

/* Finds out whether that is how the agent came. Before any function is looked up. */
void lateness_check(void);
