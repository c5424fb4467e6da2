/* Where CPython keeps what a stack needs. Safe anywhere. */
#pragma once

#include "agent/unwind/modules.h"

/* Byte offsets in 64-bit builds. 0 for `owner`, `is_entry`, `bytecode`, `serial` and the last two means none.
 */
struct python_layout {
    int16_t current;    /* In the thread state. */
    int16_t in_c_frame; /* Or -1, where the thread state points straight at the frame. */
    int16_t previous, code, instruction, owner, is_entry; /* In a frame. */
    int16_t first_line, file, name, bytecode, serial;     /* In a code object. */
    int16_t ascii_text, wide_text;                        /* In a string. */
    int16_t header_bytes;                                 /* Of any object. */
    int16_t copy_index, copies; /* Without the GIL, a frame runs its thread's own copy of the bytecode. */
};

#define PYTHON_3_12_LAYOUT                                                                                   \
    { 56, 0, 8, 0, 56, 70, 0, 68, 112, 120, 192, 92, 40, 56, 16, 0, 0 }
#define PYTHON_3_13_LAYOUT                                                                                   \
    { 72, -1, 8, 0, 56, 70, 0, 68, 112, 120, 200, 92, 40, 56, 16, 0, 0 }
#define PYTHON_3_14_LAYOUT                                                                                   \
    { 72, -1, 8, 0, 56, 74, 0, 68, 112, 120, 208, 92, 40, 56, 16, 0, 0 }

bool python_layout_find(const struct module *interpreter, unsigned minor, struct python_layout *layout);
