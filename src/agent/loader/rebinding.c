#include "agent/loader/rebinding.h"

#include <sys/mman.h>

#include "agent/loader/exports.h"

enum { BATCH_CHANGES = 96 };

/* The dynamic tags of each table of relocations, and of its size. */
static const long tables[][2] = {{DT_RELA, DT_RELASZ}, {DT_JMPREL, DT_PLTRELSZ}};

struct changes {
    size_t count;
    struct {
        uintptr_t from, to;
    } items[BATCH_CHANGES];
};

static struct range span_of(const struct module *module, const ElfW(Phdr) * header) {
    return (struct range){module->bias + header->p_vaddr, module->bias + header->p_vaddr + header->p_memsz};
}

static struct module describe(const struct dl_phdr_info *info) {
    struct module module = {.span.start = UINTPTR_MAX,
                            .bias = info->dlpi_addr,
                            .headers = info->dlpi_phdr,
                            .header_count = info->dlpi_phnum};
    for (size_t i = 0; i < module.header_count; i++) {
        if (module.headers[i].p_type != PT_LOAD) continue;
        struct range segment = span_of(&module, &module.headers[i]);
        if (segment.start < module.span.start) module.span.start = segment.start;
        if (segment.end > module.span.end) module.span.end = segment.end;
    }
    return module;
}

static int take_if_it_holds(struct dl_phdr_info *info, size_t size, void *state) {
    struct module *wanted = state, module = describe(info);
    if (!range_holds(module.span, wanted->span.start)) return 0;
    *wanted = module;
    return 1;
}

bool rebinding_describe(const void *address, struct module *module) {
    *module = (struct module){.span.start = (uintptr_t)address};
    return dl_iterate_phdr(take_if_it_holds, module);
}

static int protection_at(const struct module *module, uintptr_t address) {
    int protection = PROT_READ;
    for (const ElfW(Phdr) *header = module->headers; header < module->headers + module->header_count;
         header++) {
        struct range span = span_of(module, header);
        if (header->p_type == PT_LOAD && range_holds(span, address))
            protection |=
                (header->p_flags & PF_W ? PROT_WRITE : 0) | (header->p_flags & PF_X ? PROT_EXEC : 0);
        if (header->p_type == PT_GNU_RELRO &&
            range_holds((struct range){span.start & -os_page_bytes(), span.end & -os_page_bytes()}, address))
            return PROT_READ;
    }
    return protection;
}

void rebinding_write(const struct module *module, uintptr_t address, uintptr_t word) {
    uintptr_t page = address & -os_page_bytes();
    int protection = protection_at(module, address);
    lock_acquire(&modules_lock);
    if (protection & PROT_WRITE ||
        OS_CALL(SYS_mprotect, page, os_page_bytes(), protection | PROT_WRITE) == 0) {
        STORE(*(uintptr_t *)address, word);
        if (!(protection & PROT_WRITE)) OS_CALL(SYS_mprotect, page, os_page_bytes(), protection);
    }
    lock_release(&modules_lock);
}

static size_t count_symbols(const struct module *module) {
    const uint32_t *table = exports_table(module, DT_HASH);
    if (table) return table[1];
    if (!(table = exports_table(module, DT_GNU_HASH))) return 0;
    const uint32_t *buckets = table + 4 + table[2] * (sizeof(ElfW(Addr)) / 4), *chains = buckets + table[0];
    uint32_t last = 0;
    for (uint32_t i = 0; i < table[0]; i++)
        if (buckets[i] > last) last = buckets[i];
    if (!last) return 0;
    while (!(chains[last - table[1]] & 1)) last++;
    return last + 1;
}

static size_t dynamic_number(const struct module *module, long tag) {
    for (size_t i = 0; i < module->header_count; i++) {
        if (module->headers[i].p_type != PT_DYNAMIC) continue;
        for (const ElfW(Dyn) *entry = (const void *)span_of(module, &module->headers[i]).start;
             entry->d_tag != DT_NULL; entry++)
            if (entry->d_tag == tag) return entry->d_un.d_val;
    }
    return 0;
}

static void change_slot(const struct module *module, uintptr_t slot, const struct changes *changes) {
    for (size_t i = 0; slot % sizeof slot == 0 && i < changes->count; i++)
        if (*(const uintptr_t *)slot == changes->items[i].from)
            return rebinding_write(module, slot, changes->items[i].to);
}

static int change_imports(struct dl_phdr_info *info, size_t size, void *changes) {
    struct module module = describe(info);
    for (size_t i = 0; i < COUNT_OF(tables); i++) {
        const ElfW(Rela) *entries = exports_table(&module, tables[i][0]);
        for (size_t left = entries ? dynamic_number(&module, tables[i][1]) / sizeof *entries : 0; left-- > 0;)
            if (ELF64_R_SYM(entries[left].r_info))
                change_slot(&module, module.bias + entries[left].r_offset, changes);
    }
    /* The loader looks its allocator up by hand, so no relocation names the place. */
    for (size_t i = 0; range_holds(module.span, _r_debug.r_brk) && i < module.header_count; i++) {
        struct range span = span_of(&module, &module.headers[i]);
        for (uintptr_t slot = span.start; module.headers[i].p_type == PT_GNU_RELRO && slot < span.end;
             slot += sizeof slot)
            change_slot(&module, slot, changes);
    }
    return 0;
}

void rebinding_apply(const struct module *module, rebinding_choice *choose, bool also_past) {
    const ElfW(Sym) *symbols = exports_table(module, DT_SYMTAB);
    const char *names = exports_table(module, DT_STRTAB);
    struct changes changes = {0};
    for (size_t i = 0, count = symbols && names ? count_symbols(module) : 0; i < count; i++) {
        if (symbols[i].st_shndx == SHN_UNDEF || ELF64_ST_TYPE(symbols[i].st_info) != STT_FUNC) continue;
        uintptr_t from = module->bias + symbols[i].st_value;
        uintptr_t to = (uintptr_t)choose(module, names + symbols[i].st_name, (void *)from);
        if (!to || to == from) continue;
        rebinding_write(module, (uintptr_t)&symbols[i].st_value, to - module->bias);
        if (!also_past) continue;
        changes.items[changes.count].from = from;
        changes.items[changes.count++].to = to;
        if (changes.count < BATCH_CHANGES) continue;
        dl_iterate_phdr(change_imports, &changes);
        changes.count = 0;
    }
    if (changes.count) dl_iterate_phdr(change_imports, &changes);
}

void rebinding_each_slot(const struct module *module, rebinding_visitor *visit, void *state) {
    const ElfW(Sym) *symbols = exports_table(module, DT_SYMTAB);
    const char *names = exports_table(module, DT_STRTAB);
    for (size_t i = 0; symbols && names && i < COUNT_OF(tables); i++) {
        const ElfW(Rela) *entries = exports_table(module, tables[i][0]);
        for (size_t left = entries ? dynamic_number(module, tables[i][1]) / sizeof *entries : 0;
             left-- > 0;) {
            const ElfW(Sym) *symbol = &symbols[ELF64_R_SYM(entries[left].r_info)];
            uintptr_t *slot = (uintptr_t *)(module->bias + entries[left].r_offset);
            int type = ELF64_ST_TYPE(symbol->st_info);
            if (!symbol->st_name || (type != STT_FUNC && type != STT_NOTYPE) || (uintptr_t)slot % sizeof slot)
                continue;
            bool is_own = symbol->st_shndx != SHN_UNDEF && *slot == module->bias + symbol->st_value;
            visit(state, names + symbol->st_name, slot,
                  tables[i][0] == DT_JMPREL && !is_own && range_holds(module->span, *slot));
        }
    }
}

void rebinding_list_imports(const struct module *module, void (*visit)(const char *name)) {
    const ElfW(Sym) *symbols = exports_table(module, DT_SYMTAB);
    const char *names = exports_table(module, DT_STRTAB);
    for (size_t i = 0; symbols && names && i < COUNT_OF(tables); i++) {
        const ElfW(Rela) *entries = exports_table(module, tables[i][0]);
        for (size_t left = entries ? dynamic_number(module, tables[i][1]) / sizeof *entries : 0;
             left-- > 0;) {
            const ElfW(Sym) *symbol = &symbols[ELF64_R_SYM(entries[left].r_info)];
            if (symbol->st_name && symbol->st_shndx == SHN_UNDEF) visit(names + symbol->st_name);
        }
    }
}
