/* Defines whole functions in assembly, for the arch_*.c files. */
#pragma once

#include <errno.h>

#include "agent/os/arch.h"

#define TEXT_OF(number) #number
#define NUMBER(macro) TEXT_OF(macro)
#define FUNCTION(name, body)                                                                                 \
    __asm__(".pushsection .text\n.p2align 4\n.globl " name "\n.type " name ",%function\n" name ":\n"         \
            ".cfi_startproc\n" body ".cfi_endproc\n.size " name ",.-" name "\n.popsection\n")
#define HIDDEN_FUNCTION(name, body) FUNCTION(name, ".hidden " name "\n" body)

/* Places in arch_make_unmasked_call, and the offsets that it uses. */
extern const char unmasked_call_returned[] __attribute__((visibility("hidden"))),
    unmasked_call_end[] __attribute__((visibility("hidden")));
_Static_assert(offsetof(struct unmasked_call, call.result) == 56 &&
                   offsetof(struct unmasked_call, all_signals) == 72,
               "as in the assembly");

static inline struct unmasked_call *unmasked_call_at(uintptr_t pc, struct unmasked_call *call, long result) {
    if (pc < (uintptr_t)arch_make_unmasked_call || pc >= (uintptr_t)unmasked_call_end) return NULL;
    call->was_cut = pc <= (uintptr_t)unmasked_call_returned;
    if (call->was_cut) call->call.result = pc == (uintptr_t)unmasked_call_returned ? result : -EINTR;
    return call;
}
