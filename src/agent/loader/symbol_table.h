/* A module's full symbol table, which is not loaded with it and so is read from its file. Safe anywhere. */
#pragma once

#include <link.h>

#include "agent/os/os.h"

struct symbol_table {
    void *file;
    const ElfW(Sym) * symbols; /* NULL if it has none. */
    size_t count;
    const char *names;
    size_t names_bytes;
};

struct symbol_table symbol_table_open(const char *path);
void symbol_table_close(struct symbol_table *table);

/* NULL unless the module defines a function by it. */
const char *symbol_table_function_name(const struct symbol_table *table, const ElfW(Sym) * symbol);
