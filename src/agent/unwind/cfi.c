#include "agent/unwind/cfi.h"

/* The fuzzer's inputs are short, so it makes this 0. */
#ifndef CFI_LONG_ENTRY_BYTES
#define CFI_LONG_ENTRY_BYTES 1024
#endif

enum { ENCODING_PC_RELATIVE = 0x10, ENCODING_TABLE = 0x3b };

struct cie {
    uint64_t code_alignment;
    int64_t data_alignment;
    uint8_t address_encoding;
    bool has_augmentation;
    struct cursor instructions;
};

static uintptr_t read_encoded(struct cursor *cursor, uint8_t encoding) {
    uintptr_t base = (encoding & 0x70) == ENCODING_PC_RELATIVE ? (uintptr_t)cursor->at : 0;
    switch (encoding & 0x0f) {
    case 0x0:
    case 0x4:
    case 0xc: return base + cursor_unsigned(cursor, 8);
    case 0x1: return base + cursor_uleb(cursor);
    case 0x2: return base + cursor_unsigned(cursor, 2);
    case 0x3: return base + cursor_unsigned(cursor, 4);
    case 0x9: return base + (uintptr_t)cursor_sleb(cursor);
    case 0xa: return base + (uintptr_t)cursor_signed(cursor, 2);
    case 0xb: return base + (uintptr_t)cursor_signed(cursor, 4);
    default: cursor->failed = true; return 0;
    }
}

/* A cursor over the body of the CIE or FDE at `start`. */
static struct cursor open_entry(uintptr_t start, struct range bounds) {
    struct cursor cursor = {(const uint8_t *)start, (const uint8_t *)bounds.end, !range_holds(bounds, start)};
    uint64_t length = cursor_unsigned(&cursor, 4);
    const uint8_t *body = cursor.at;
    cursor_skip(&cursor, length);
    return (struct cursor){body, cursor.at, cursor.failed};
}

static bool read_cie(struct cursor cursor, struct cie *cie, struct cfi_row *row) {
    cursor_skip(&cursor, 4);
    uint64_t version = cursor_unsigned(&cursor, 1);
    const char *augmentation = (const char *)cursor.at;
    while (cursor_unsigned(&cursor, 1)) continue;
    if (cursor.failed) return false;
    cie->code_alignment = cursor_uleb(&cursor);
    cie->data_alignment = cursor_sleb(&cursor);
    row->return_register = (unsigned)(version == 1 ? cursor_unsigned(&cursor, 1) : cursor_uleb(&cursor));
    cie->has_augmentation = *augmentation == 'z';
    if (cie->has_augmentation) {
        uint64_t length = cursor_uleb(&cursor);
        struct cursor data = cursor;
        cursor_skip(&cursor, length);
        for (const char *letter = augmentation + 1; *letter; letter++) {
            if (*letter == 'R') cie->address_encoding = (uint8_t)cursor_unsigned(&data, 1);
            if (*letter == 'L') cursor_skip(&data, 1);
            if (*letter == 'P') read_encoded(&data, (uint8_t)cursor_unsigned(&data, 1));
            if (*letter == 'S') row->is_signal_frame = true;
        }
    }
    cie->instructions = cursor;
    return !cursor.failed && row->return_register < ARCH_REGISTERS;
}

static void set_rule(struct cfi_row *row, uint64_t number, enum cfi_how how, int64_t operand) {
    if (number < ARCH_REGISTERS) row->rules[number] = (struct cfi_rule){how, operand};
}

static const uint8_t *skip_expression(struct cursor *cursor) {
    const uint8_t *expression = cursor->at;
    cursor_skip(cursor, cursor_uleb(cursor));
    return expression;
}

static int64_t scaled(const struct cie *cie, uint64_t factor) {
    return (int64_t)(factor * (uint64_t)cie->data_alignment);
}

/* The instructions whose first operand is a register. */
static bool run_register_rule(uint8_t opcode, uint64_t number, struct cursor *cursor, const struct cie *cie,
                              const struct cfi_row *initial, struct cfi_row *row) {
    switch (opcode) {
    case 0x05: set_rule(row, number, CFI_AT_OFFSET, scaled(cie, cursor_uleb(cursor))); break;
    case 0x06:
        if (number < ARCH_REGISTERS) row->rules[number] = initial->rules[number];
        break;
    case 0x07: set_rule(row, number, CFI_UNDEFINED, 0); break;
    case 0x08: set_rule(row, number, CFI_SAME, 0); break;
    case 0x09: set_rule(row, number, CFI_REGISTER, (int64_t)cursor_uleb(cursor)); break;
    case 0x0c:
    case 0x0d:
    case 0x12:
        row->cfa_register = (unsigned)number;
        row->cfa_expression = NULL;
        if (opcode == 0x0c) row->cfa_offset = (int64_t)cursor_uleb(cursor);
        if (opcode == 0x12) row->cfa_offset = scaled(cie, cursor_leb(cursor, true));
        break;
    case 0x10: set_rule(row, number, CFI_AT_EXPRESSION, (int64_t)skip_expression(cursor)); break;
    case 0x11: set_rule(row, number, CFI_AT_OFFSET, scaled(cie, cursor_leb(cursor, true))); break;
    case 0x14: set_rule(row, number, CFI_IS_OFFSET, scaled(cie, cursor_uleb(cursor))); break;
    case 0x15: set_rule(row, number, CFI_IS_OFFSET, scaled(cie, cursor_leb(cursor, true))); break;
    case 0x16: set_rule(row, number, CFI_IS_EXPRESSION, (int64_t)skip_expression(cursor)); break;
    case 0x2f: set_rule(row, number, CFI_AT_OFFSET, scaled(cie, -cursor_uleb(cursor))); break;
    default: return false;
    }
    return true;
}

/* Runs the instructions that apply up to `pc`. */
static bool run(struct cfi_progress *progress, const struct cie *cie, uintptr_t pc) {
    struct cursor cursor = progress->instructions;
    uintptr_t location = progress->location;
    const struct cfi_row *initial = &progress->initial;
    struct cfi_row *row = &progress->row;
    while (cursor.at < cursor.end && !cursor.failed && location <= pc) {
        uint8_t opcode = (uint8_t)cursor_unsigned(&cursor, 1), low = opcode & 0x3f;
        switch (opcode & 0xc0 ? opcode & 0xc0 : opcode) {
        case 0x40: location += low * cie->code_alignment; break;
        case 0x80: run_register_rule(0x05, low, &cursor, cie, initial, row); break;
        case 0xc0: run_register_rule(0x06, low, &cursor, cie, initial, row); break;
        case 0x00:
        case 0x2c:
        case 0x2d: break; /* Two of these toggle return address signing, and addresses are always stripped. */
        case 0x01: location = read_encoded(&cursor, cie->address_encoding); break;
        case 0x02:
        case 0x03:
        case 0x04:
            location += cursor_unsigned(&cursor, (size_t)1 << (opcode - 2)) * cie->code_alignment;
            break;
        case 0x0a:
            if (progress->depth == CFI_MAX_REMEMBERED_ROWS) return false;
            progress->remembered[progress->depth++] = *row;
            break;
        case 0x0b:
            if (progress->depth == 0) return false;
            *row = progress->remembered[--progress->depth];
            break;
        case 0x0e: row->cfa_offset = (int64_t)cursor_uleb(&cursor); break;
        case 0x13: row->cfa_offset = scaled(cie, cursor_leb(&cursor, true)); break;
        case 0x0f: row->cfa_expression = skip_expression(&cursor); break;
        case 0x2e: cursor_uleb(&cursor); break;
        default:
            if (!run_register_rule(opcode, cursor_uleb(&cursor), &cursor, cie, initial, row)) return false;
        }
    }
    progress->instructions = cursor;
    progress->location = location;
    return !cursor.failed;
}

static void begin(struct cfi_progress *progress, struct cursor instructions, uintptr_t start) {
    progress->instructions = instructions;
    progress->location = start;
    progress->depth = 0;
    progress->initial = progress->row;
}

static uintptr_t find_fde(const uint8_t *header, struct range bounds, uintptr_t pc) {
    struct cursor cursor = {header, (const uint8_t *)bounds.end, !range_holds(bounds, (uintptr_t)header)};
    uint64_t fields = cursor_unsigned(&cursor, 4);
    if ((uint8_t)fields != 1 || fields >> 24 != ENCODING_TABLE) return 0;
    read_encoded(&cursor, (uint8_t)(fields >> 8));
    uint64_t count = read_encoded(&cursor, (uint8_t)(fields >> 16));
    const uint8_t *table = cursor.at;
    if (count > UINT32_MAX || !cursor_skip(&cursor, count * 8)) return 0;
    uintptr_t fde = 0;
    for (uint64_t low = 0, high = count; low < high;) {
        uint64_t middle = (low + high) / 2;
        int32_t entry[2];
        memcpy(entry, table + middle * 8, sizeof entry);
        if ((uintptr_t)header + (uintptr_t)(intptr_t)entry[0] <= pc) {
            fde = (uintptr_t)header + (uintptr_t)(intptr_t)entry[1];
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    return fde;
}

/* Moves a cursor from the body of an FDE to its instructions. Returns the code that it describes, or none. */
static struct range read_fde(struct cursor *fde, struct range bounds, struct cie *cie, struct cfi_row *row) {
    uintptr_t body = (uintptr_t)fde->at;
    uint64_t cie_distance = cursor_unsigned(fde, 4);
    *cie = (struct cie){0};
    *row = (struct cfi_row){0};
    if (fde->failed || !read_cie(open_entry(body - cie_distance, bounds), cie, row)) return (struct range){0};
    uintptr_t start = read_encoded(fde, cie->address_encoding);
    struct range code = {start, start + read_encoded(fde, cie->address_encoding & 0x0f)};
    if (cie->has_augmentation) cursor_skip(fde, cursor_uleb(fde));
    return code;
}

struct range cfi_function_at(const uint8_t *eh_frame_hdr, struct range bounds, uintptr_t pc) {
    struct cursor fde = open_entry(find_fde(eh_frame_hdr, bounds, pc), bounds);
    struct cie cie;
    struct cfi_row row;
    struct range code = read_fde(&fde, bounds, &cie, &row);
    return range_holds(code, pc) ? code : (struct range){0};
}

bool cfi_find(const uint8_t *eh_frame_hdr, struct range bounds, uintptr_t pc, struct cfi_progress *bookmark,
              struct cfi_row *row) {
    struct cursor fde = open_entry(find_fde(eh_frame_hdr, bounds, pc), bounds);
    uintptr_t body = (uintptr_t)fde.at;
    struct cie cie;
    struct range code = read_fde(&fde, bounds, &cie, row);
    if (!range_holds(code, pc)) return false;

    /* The short functions that a long one calls must not take its bookmark. */
    struct cfi_progress own,
        *progress = bookmark && fde.end - fde.at >= CFI_LONG_ENTRY_BYTES ? bookmark : &own;
    bool resumes = progress == bookmark && bookmark->entry == body && bookmark->pc <= pc;
    progress->entry = 0;
    if (!resumes) {
        progress->row = *row;
        begin(progress, cie.instructions, code.start);
        if (!run(progress, &cie, UINTPTR_MAX)) return false;
        begin(progress, fde, code.start);
    }
    if (!run(progress, &cie, pc)) return false;
    progress->entry = body;
    progress->pc = pc;
    *row = progress->row;
    return row->cfa_expression || row->cfa_register < ARCH_REGISTERS;
}
