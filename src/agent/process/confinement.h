/* Hooks of the calls by which a program puts itself under a seccomp filter. */
#pragma once

#include <sys/syscall.h>

#include "agent/os/arch.h"

/* Whether a call made through syscall() is one for confinement_system_call. */
static inline bool confinement_watches(long number) { return number == SYS_seccomp || number == SYS_prctl; }

/* Returns the result, or minus the error number. */
long confinement_system_call(long number, long a, long b, long c, long d, long e);
