/* The cache from a return address to its frame's id and the way to its caller. Needs agent_enter. */
#pragma once

#include "agent/os/index.h"
#include "agent/unwind/cfi.h"
#include "agent/unwind/stacks.h"

enum rule_form {
    RULE_FROM_SP = 1, /* CFA = sp + offset */
    RULE_FROM_FP,     /* CFA = fp + offset */
    RULE_REALIGNED,   /* CFA = *(fp - offset), and fp is saved at *fp */
    RULE_OUTERMOST,
    RULE_COMPLEX, /* Needs every register: signal frames, the lazy binder, some assembly. */
};

union rule {
    uint64_t word;
    struct {
        uint64_t offset : ARCH_RULE_OFFSET_BITS;
        uint64_t form : 3;
        uint64_t return_slot : ARCH_RULE_SLOT_BITS; /* In words below the CFA. */
        uint64_t fp_slot : ARCH_RULE_SLOT_BITS;     /* Likewise, or 0 if fp is unchanged. */
        uint64_t frame : STACKS_FRAME_BITS;
    };
};

extern struct index rules;

union rule rules_compute(uintptr_t return_address, struct cfi_progress *bookmark);

ALWAYS_INLINE union rule rules_get(uintptr_t return_address, struct cfi_progress *bookmark) {
    union rule rule = {index_get(&rules, return_address)};
    return LIKELY(rule.word) ? rule : rules_compute(return_address, bookmark);
}

/* The full rules for a frame, guessed where there are no tables, and its id. `is_exact` as in ledger_frame.
 */
uint32_t rules_full_row(uintptr_t pc, bool is_exact, struct cfi_progress *bookmark, struct cfi_row *row);

void rules_forget(struct range span);
void rules_forget_generated(struct range span);
void rules_reset_in_child(void);
