#include "agent/loader/virtuals.h"

#include <string.h>

#include "agent/loader/exports.h"
#include "agent/loader/rebinding.h"
#include "agent/loader/symbol_table.h"

void virtuals_find_functions(const struct module *module, const char *const *names, void **functions,
                             size_t count) {
    bool has_all = true;
    for (size_t i = 0; i < count; i++) has_all &= (functions[i] = exports_find(module, names[i])) != NULL;
    if (has_all) return;
    struct symbol_table table = symbol_table_open(module_path(module));
    for (const ElfW(Sym) *symbol = table.symbols; symbol && symbol < table.symbols + table.count; symbol++) {
        const char *name = symbol_table_function_name(&table, symbol);
        for (size_t i = 0; name && i < count; i++)
            if (strcmp(name, names[i]) == 0) functions[i] = (void *)(module->bias + symbol->st_value);
    }
    symbol_table_close(&table);
}

/* The tables and the types' records lie in what is made read-only after relocation. */
static struct range relocated_constants(const struct module *module) {
    for (const ElfW(Phdr) *header = module->headers; header < module->headers + module->header_count;
         header++) {
        uintptr_t start = module->bias + header->p_vaddr;
        if (header->p_type == PT_GNU_RELRO)
            return (struct range){start & -sizeof start, (start + header->p_filesz) & -sizeof start};
    }
    return (struct range){0};
}

/* The next word with that value, or NULL. */
static const uintptr_t *find_word(struct range span, const uintptr_t *after, uintptr_t value) {
    for (const uintptr_t *word = after ? after + 1 : (const uintptr_t *)span.start;
         (uintptr_t)word < span.end; word++)
        if (*word == value) return word;
    return NULL;
}

bool virtuals_replace(const struct module *module, const void *function, const void *replacement) {
    bool is_found = false;
    for (const uintptr_t *slot = NULL;
         (slot = find_word(relocated_constants(module), slot, (uintptr_t)function)); is_found = true)
        rebinding_write(module, (uintptr_t)slot, (uintptr_t)replacement);
    return is_found;
}

/* The word that points to that text. A symbol's name may end in it too, and nothing points to that. */
static const uintptr_t *find_pointer_to(const struct module *module, const char *text) {
    for (const ElfW(Phdr) *header = module->headers; header < module->headers + module->header_count;
         header++) {
        const char *next = (const char *)(module->bias + header->p_vaddr), *end = next + header->p_filesz;
        bool is_constant = header->p_type == PT_LOAD && header->p_flags & PF_R && !(header->p_flags & PF_W);
        for (; is_constant && (next = memmem(next, (size_t)(end - next), text, strlen(text) + 1)); next++) {
            const uintptr_t *slot = find_word(relocated_constants(module), NULL, (uintptr_t)next);
            if (slot) return slot;
        }
    }
    return NULL;
}

/* A type's record has its name second. A table has that record before its functions, and 0 before that. */
void *virtuals_table_of(const struct module *module, const char *type_name) {
    struct range span = relocated_constants(module);
    const uintptr_t *name_slot = find_pointer_to(module, type_name);
    for (const uintptr_t *slot = NULL;
         name_slot && (slot = find_word(span, slot, (uintptr_t)(name_slot - 1)));)
        if ((uintptr_t)slot > span.start && !slot[-1] && range_holds(module->span, slot[1]))
            return (void *)(slot + 1);
    return NULL;
}
