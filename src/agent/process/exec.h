/* Follows the program into the programs that it starts, even with an environment of their own. */
#pragma once

/* Keeps the variables that load the agent, before the program can change them. */
void exec_init(void);

/* Takes the agent out of the variables that a shell sees. Only from its constructor. */
void exec_hide_from_shell(void);
