/* Host memory that does not come from malloc: mmap and its kin, sbrk, and System V segments. */
#pragma once

#include "agent/os/os.h"
#include "agent/unwind/walk.h"

/* Whether a call made through syscall() is one for mapping_hooks_system_call. */
static inline bool mapping_hooks_watch(long number) {
    return number == SYS_mmap || number == SYS_munmap || number == SYS_mremap || number == SYS_mprotect ||
           number == SYS_shmat || number == SYS_shmdt;
}

long mapping_hooks_system_call(struct caller caller, long number, long a, long b, long c, long d, long e,
                               long f);

/* Turns a raw system call's result into libc's. */
long mapping_hooks_errno(long result);
