/* Makes the kernel refuse a call to this process and its children, as a full or an old one would. */
#pragma once

#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include "host/host.h"

/* Refuses the call when that argument has all of these bits. */
static inline void refuse(unsigned call, unsigned argument, unsigned bits, unsigned error) {
    unsigned place = offsetof(struct seccomp_data, args) + 8 * argument;
    struct sock_filter steps[] = {BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
                                  BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, call, 0, 4),
                                  BPF_STMT(BPF_LD | BPF_W | BPF_ABS, place),
                                  BPF_STMT(BPF_ALU | BPF_AND | BPF_K, bits),
                                  BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, bits, 0, 1),
                                  BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | error),
                                  BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)};
    struct sock_fprog filter = {sizeof steps / sizeof *steps, steps};
    REQUIRE(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
    REQUIRE(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) == 0);
}

/* The agent's mappings all have this flag, and glibc can do without those of its own that do. */
static inline void refuse_agents_mappings(void) { refuse(SYS_mmap, 3, MAP_NORESERVE, ENOMEM); }
