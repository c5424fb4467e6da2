/* Reads where a statically linked CUDA runtime lies from a module's symbol table. Safe anywhere. */
#pragma once

#include "agent/os/os.h"

struct cudart_symbols {
    bool is_other_code;  /* The address is in a function that is not cudart's. */
    struct range extent; /* As offsets. Empty if the symbols don't say. */
};

struct cudart_symbols cudart_symbols_around(const char *path, uintptr_t offset);
