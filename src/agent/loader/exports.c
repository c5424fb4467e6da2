#include "agent/loader/exports.h"

#include <string.h>

/* A vDSO may have been linked for the top of the address space, so comparing with the bias won't do. */
static bool is_mapped(const struct module *module, uintptr_t address) {
    for (const ElfW(Phdr) *header = module->headers; header < module->headers + module->header_count;
         header++)
        if (header->p_type == PT_LOAD && address - module->bias - header->p_vaddr <= header->p_memsz)
            return true;
    return false;
}

const void *exports_table(const struct module *module, long tag) {
    for (size_t i = 0; i < module->header_count; i++) {
        if (module->headers[i].p_type != PT_DYNAMIC) continue;
        for (const ElfW(Dyn) *entry = (const void *)(module->bias + module->headers[i].p_vaddr);
             entry->d_tag != DT_NULL; entry++) {
            /* The loader relocates these only where the section is writable. */
            uintptr_t address = entry->d_un.d_ptr;
            if (entry->d_tag == tag)
                return (const void *)(is_mapped(module, address) ? address : module->bias + address);
        }
    }
    return NULL;
}

/* The symbols that may have this name, as [start, end). */
static struct range candidates(const struct module *module, const char *name) {
    const uint32_t *table = exports_table(module, DT_GNU_HASH);
    if (!table || !table[0]) {
        table = exports_table(module, DT_HASH);
        return (struct range){0, table ? table[1] : 0};
    }
    uint32_t hash = 5381;
    for (; *name; name++) hash = hash * 33 + (uint8_t)*name;
    const uint32_t *buckets = table + 4 + table[2] * (sizeof(ElfW(Addr)) / 4), *chains = buckets + table[0];
    uint32_t first = buckets[hash % table[0]], last = first;
    if (!first || first < table[1]) return (struct range){0, 0};
    while (!(chains[last - table[1]] & 1)) last++;
    return (struct range){first, last + 1};
}

void *exports_find(const struct module *module, const char *name) {
    const ElfW(Sym) *symbols = exports_table(module, DT_SYMTAB);
    const char *names = exports_table(module, DT_STRTAB);
    struct range range = candidates(module, name);
    for (uintptr_t i = range.start; symbols && names && i < range.end; i++)
        if (symbols[i].st_shndx != SHN_UNDEF && strcmp(names + symbols[i].st_name, name) == 0)
            return (void *)(module->bias + symbols[i].st_value);
    return NULL;
}
