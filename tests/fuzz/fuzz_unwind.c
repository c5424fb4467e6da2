/* The input is a module's .eh_frame_hdr and .eh_frame. Its code is taken to lie in the 64 bytes before them.
 */
#include "agent/unwind/cfi.h"
#include "fuzz.h"

enum { STACK_WORDS = 64, STACK_ADDRESS = 0x10000, CODE_BYTES = 64 };

/* The real one is in a file that needs the rest of the agent. */
uintptr_t arch_settle_cfa(const struct cfi_row *row, uintptr_t registers[ARCH_REGISTERS], uintptr_t cfa) {
    return cfa;
}

static bool read_word(void *state, uintptr_t address, uintptr_t *word) {
    *word = address + sizeof *word;
    return address - STACK_ADDRESS < STACK_WORDS * sizeof *word;
}

static void check_expression(const uint8_t *expression, struct range bounds) {
    int64_t offset;
    FUZZ_REQUIRE(range_holds(bounds, (uintptr_t)expression));
    cfi_is_frame_relative(expression, true, &offset);
    cfi_is_frame_relative(expression, false, &offset);
}

static bool is_same(const struct cfi_row *a, const struct cfi_row *b) {
    for (size_t i = 0; i < ARCH_REGISTERS; i++)
        if (a->rules[i].how != b->rules[i].how || a->rules[i].operand != b->rules[i].operand) return false;
    return a->cfa_register == b->cfa_register && a->cfa_offset == b->cfa_offset &&
           a->cfa_expression == b->cfa_expression;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size_bytes) {
    struct range bounds = {(uintptr_t)data, (uintptr_t)data + size_bytes};
    struct cfi_progress bookmark = {0};
    for (uintptr_t pc = bounds.start - CODE_BYTES; pc < bounds.start; pc += CODE_BYTES / 4 - 1) {
        struct cfi_row row, resumed;
        bool is_found = cfi_find(data, bounds, pc, NULL, &row);
        FUZZ_REQUIRE(cfi_find(data, bounds, pc, &bookmark, &resumed) == is_found);
        if (!is_found) continue;
        FUZZ_REQUIRE(range_holds(cfi_function_at(data, bounds, pc), pc));
        FUZZ_REQUIRE(is_same(&row, &resumed));
        FUZZ_REQUIRE(row.return_register < ARCH_REGISTERS);
        if (row.cfa_expression) check_expression(row.cfa_expression, bounds);
        uintptr_t registers[ARCH_REGISTERS];
        for (size_t i = 0; i < ARCH_REGISTERS; i++) {
            registers[i] = STACK_ADDRESS + i * sizeof *registers;
            if (row.rules[i].how == CFI_AT_EXPRESSION || row.rules[i].how == CFI_IS_EXPRESSION)
                check_expression((const uint8_t *)row.rules[i].operand, bounds);
        }
        cfi_step(&row, registers, read_word, NULL);
    }
    return 0;
}
