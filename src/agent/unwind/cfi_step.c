/* Applies a row of unwind rules to a full set of registers, expressions included. */
#include "agent/unwind/cfi.h"
#include "agent/unwind/cursor.h"

enum { OP_DEREF = 0x06, OP_LITERAL = 0x30, OP_BASE_REGISTER = 0x70, STACK_WORDS = 16 };

/* cfi_find has checked that the whole expression lies in the module. */
static struct cursor open_expression(const uint8_t *expression) {
    struct cursor cursor = {expression, (const uint8_t *)(UINTPTR_MAX / 2), false};
    uint64_t length = cursor_uleb(&cursor);
    cursor.end = cursor.at + length;
    return cursor;
}

bool cfi_is_frame_relative(const uint8_t *expression, bool dereferenced, int64_t *offset) {
    struct cursor cursor = open_expression(expression);
    if (cursor_unsigned(&cursor, 1) != OP_BASE_REGISTER + ARCH_FP) return false;
    *offset = cursor_sleb(&cursor);
    return (!dereferenced || cursor_unsigned(&cursor, 1) == OP_DEREF) && !cursor.failed &&
           cursor.at == cursor.end;
}

static bool combine(unsigned opcode, uintptr_t *left, uintptr_t right) {
    switch (opcode) {
    case 0x1a: *left &= right; break;
    case 0x1c: *left -= right; break;
    case 0x1e: *left *= right; break;
    case 0x21: *left |= right; break;
    case 0x22: *left += right; break;
    case 0x24: *left <<= right % 64; break;
    case 0x25: *left >>= right % 64; break;
    case 0x2a: *left = (intptr_t)*left >= (intptr_t)right; break;
    default: return false;
    }
    return true;
}

static bool evaluate(const uint8_t *expression, const uintptr_t *registers, uintptr_t cfa, cfi_reader *read,
                     void *state, uintptr_t *result) {
    uintptr_t stack[STACK_WORDS] = {cfa};
    size_t top = 0;
    struct cursor cursor = open_expression(expression);
    while (cursor.at < cursor.end && !cursor.failed) {
        unsigned opcode = (unsigned)cursor_unsigned(&cursor, 1);
        if (top + 1 == STACK_WORDS) return false;
        if (opcode - OP_LITERAL < 32) {
            stack[++top] = opcode - OP_LITERAL;
        } else if (opcode - OP_BASE_REGISTER < ARCH_REGISTERS) {
            stack[++top] = registers[opcode - OP_BASE_REGISTER] + cursor_leb(&cursor, true);
        } else if (opcode >= 0x08 && opcode <= 0x0f) { /* Constants of 1 to 8 bytes, unsigned then signed. */
            size_t size_bytes = (size_t)1 << (opcode - 0x08) / 2;
            stack[++top] = opcode & 1 ? (uintptr_t)cursor_signed(&cursor, size_bytes)
                                      : cursor_unsigned(&cursor, size_bytes);
        } else if (opcode == 0x10 || opcode == 0x11) {
            stack[++top] = cursor_leb(&cursor, opcode == 0x11);
        } else if (opcode == 0x23) {
            stack[top] += cursor_uleb(&cursor);
        } else if (opcode == OP_DEREF) {
            if (!read(state, stack[top], &stack[top])) return false;
        } else if (top > 0 && (opcode == 0x13 || combine(opcode, &stack[top - 1], stack[top]))) {
            top--;
        } else {
            return false;
        }
    }
    *result = stack[top];
    return !cursor.failed;
}

bool cfi_step(const struct cfi_row *row, uintptr_t registers[ARCH_REGISTERS], cfi_reader *read, void *state) {
    uintptr_t cfa = 0, caller[ARCH_REGISTERS];
    if (!row->cfa_expression)
        cfa = registers[row->cfa_register] + (uintptr_t)row->cfa_offset;
    else if (!evaluate(row->cfa_expression, registers, 0, read, state, &cfa))
        return false;
    if (!(cfa = arch_settle_cfa(row, registers, cfa))) return false;
    for (unsigned i = 0; i < ARCH_REGISTERS; i++) {
        struct cfi_rule rule = row->rules[i];
        uintptr_t value = i == ARCH_SP ? cfa : registers[i];
        bool known = rule.how != CFI_UNDEFINED;
        if (rule.how == CFI_AT_OFFSET || rule.how == CFI_IS_OFFSET) value = cfa + (uintptr_t)rule.operand;
        if (rule.how == CFI_REGISTER)
            value = (uint64_t)rule.operand < ARCH_REGISTERS ? registers[rule.operand] : 0;
        if (rule.how == CFI_AT_EXPRESSION || rule.how == CFI_IS_EXPRESSION)
            known = evaluate((const uint8_t *)rule.operand, registers, cfa, read, state, &value);
        if (known && (rule.how == CFI_AT_OFFSET || rule.how == CFI_AT_EXPRESSION))
            known = read(state, value, &value);
        caller[i] = known ? value : 0;
    }
    caller[ARCH_PC] = arch_strip_return_address(caller[row->return_register]);
    memcpy(registers, caller, sizeof caller);
    return true;
}
