/* How to get from a frame to its caller, in the terms of DWARF's call frame information. It comes from a
 * module's tables, or else from what arch.h knows of the CPU. */
#pragma once

#include "agent/os/arch.h"

enum cfi_how {
    CFI_SAME,
    CFI_UNDEFINED,
    CFI_AT_OFFSET,
    CFI_IS_OFFSET,
    CFI_REGISTER,
    CFI_AT_EXPRESSION,
    CFI_IS_EXPRESSION
};

struct cfi_rule {
    enum cfi_how how;
    int64_t operand; /* An offset from the CFA, a register, or the address of an expression's length. */
};

struct cfi_row {
    unsigned cfa_register;
    int64_t cfa_offset;
    const uint8_t *cfa_expression;
    struct cfi_rule rules[ARCH_REGISTERS];
    unsigned return_register;
    bool is_signal_frame;
    bool is_cfa_guessed; /* It leads to the saved registers, but may lie below the caller's sp. */
};
