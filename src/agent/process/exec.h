/* Follows the program into the programs that it starts, even with an environment of their own. */
#pragma once

/* Keeps the variables that load the agent, before the program can change them. */
void exec_init(void);
