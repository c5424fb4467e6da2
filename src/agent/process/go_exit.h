/* A Go program ends by a raw system call, which no hook sees. So the four instructions that make it are
 * replaced by a jump to the agent. Where that can't be done, the process is not scanned, which is a gap. */
#pragma once

void go_exit_init(void);

/* For arch_go_exit_entry. */
_Noreturn void go_exit(int status);
