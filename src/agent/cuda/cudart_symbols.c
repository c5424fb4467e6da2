#include "agent/cuda/cudart_symbols.h"

#include "agent/loader/symbol_table.h"
#include "catalog/makers.h"

/* The functions of one archive member lie together, so the nearest strangers on either side bound it. */
static struct cudart_symbols search(const struct symbol_table *table, uintptr_t inside) {
    struct range extent = {0, UINTPTR_MAX};
    bool is_confirmed = false;
    for (const ElfW(Sym) *symbol = table->symbols; symbol && symbol < table->symbols + table->count;
         symbol++) {
        const char *name = symbol_table_function_name(table, symbol);
        if (!name) continue;
        if (is_cudart_symbol(name))
            is_confirmed |= inside - symbol->st_value < symbol->st_size;
        else if (inside - symbol->st_value < symbol->st_size)
            return (struct cudart_symbols){.is_other_code = true};
        else if (symbol->st_value > inside && symbol->st_value < extent.end)
            extent.end = symbol->st_value;
        else if (symbol->st_value <= inside && symbol->st_value + symbol->st_size >= extent.start)
            extent.start =
                symbol->st_value + symbol->st_size + 1; /* A return address may be a function's end. */
    }
    return (struct cudart_symbols){.extent = is_confirmed && extent.end != UINTPTR_MAX ? extent
                                                                                       : (struct range){0}};
}

struct cudart_symbols cudart_symbols_around(const char *path, uintptr_t offset) {
    struct symbol_table table = symbol_table_open(path);
    struct cudart_symbols found = search(&table, offset);
    symbol_table_close(&table);
    return found;
}
