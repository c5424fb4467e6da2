/* The seccomp filters that the program has installed. A filter may kill for a call that the program never
 * makes, so each of the agent's own is first run through them here. One thread's filter is taken for all's.
 *
 * They are kept as the text of an environment variable, since they outlast exec and the kernel won't tell the
 * next program's agent. Safe anywhere. */
#pragma once

#include <linux/filter.h>

#include "agent/os/arch.h"
#include "agent/os/macros.h"

#define FILTERS_VARIABLE "CULEAK_FILTERS="

extern bool filters_exist;

/* Takes over those of the program that started this one, from the whole variable. */
void filters_inherit(const char *variable);
const char *filters_variable(void);

/* To be called before the filter is installed; NULL stands for strict mode. Returns what filters_forget
 * needs, should the kernel refuse it. */
size_t filters_add(const struct sock_fprog *filter);
void filters_forget(size_t mark);

/* Whether the calls are allowed without which the agent can't even stay out of the way. */
bool filters_let_agent_work(void);

/* Whether a call would at worst fail. */
bool filters_tolerate(const struct system_call *call);

long filters_checked_call(long number, long a, long b, long c, long d, long e, long f);

ALWAYS_INLINE long filters_call(long number, long a, long b, long c, long d, long e, long f) {
    return UNLIKELY(filters_exist) ? filters_checked_call(number, a, b, c, d, e, f)
                                   : arch_syscall(number, a, b, c, d, e, f);
}
