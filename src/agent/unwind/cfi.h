/* Reads DWARF call frame information from .eh_frame. Pure functions, safe anywhere. */
#pragma once

#include "agent/os/cfi_row.h"
#include "agent/os/os.h"
#include "agent/unwind/cursor.h"

enum { CFI_MAX_REMEMBERED_ROWS = 2 };

/* How far one function's instructions have been run. A generated constructor makes tens of thousands of calls
 * in order, and starting afresh for each would be quadratic. */
struct cfi_progress {
    uintptr_t entry, pc; /* Clear `entry` when a module goes. */
    struct cursor instructions;
    uintptr_t location;
    size_t depth;
    struct cfi_row row, initial, remembered[CFI_MAX_REMEMBERED_ROWS];
};

/* Finds the rules at `pc`. Nothing outside `bounds` is read. `bookmark` may be NULL. */
bool cfi_find(const uint8_t *eh_frame_hdr, struct range bounds, uintptr_t pc, struct cfi_progress *bookmark,
              struct cfi_row *row);

/* The extent of the function at `pc`, which is empty if the tables have none. */
struct range cfi_function_at(const uint8_t *eh_frame_hdr, struct range bounds, uintptr_t pc);

/* Reads one word of the stack, or fails. */
typedef bool cfi_reader(void *state, uintptr_t address, uintptr_t *word);

/* Turns a frame's registers into its caller's. ARCH_PC becomes 0 at the outermost frame. */
bool cfi_step(const struct cfi_row *row, uintptr_t registers[ARCH_REGISTERS], cfi_reader *read, void *state);

/* Whether an expression is "frame pointer + offset", followed by a dereference if `dereferenced`. */
bool cfi_is_frame_relative(const uint8_t *expression, bool dereferenced, int64_t *offset);
