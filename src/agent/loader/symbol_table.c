#include "agent/loader/symbol_table.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

struct symbol_table symbol_table_open(const char *path) {
    struct symbol_table table = {0};
    int fd = os_open(path, O_RDONLY);
    if (fd < 0) return table;
    long size_bytes = OS_CALL(SYS_lseek, fd, 0, SEEK_END);
    char *file = size_bytes > (long)sizeof(ElfW(Ehdr))
                     ? os_map_file(fd, (size_t)size_bytes, PROT_READ, MAP_PRIVATE)
                     : NULL;
    os_close(fd);
    const ElfW(Ehdr) *elf = table.file = file;
    if (!file || elf->e_shoff + elf->e_shnum * sizeof(ElfW(Shdr)) > (size_t)size_bytes) return table;
    const ElfW(Shdr) *sections = (const void *)(file + elf->e_shoff);
    for (const ElfW(Shdr) *symbols = sections; symbols < sections + elf->e_shnum; symbols++) {
        if (symbols->sh_type != SHT_SYMTAB || symbols->sh_link >= elf->e_shnum) continue;
        const ElfW(Shdr) *names = &sections[symbols->sh_link];
        if (symbols->sh_offset + symbols->sh_size <= (size_t)size_bytes &&
            names->sh_offset + names->sh_size <= (size_t)size_bytes)
            table = (struct symbol_table){file, (const void *)(file + symbols->sh_offset),
                                          symbols->sh_size / sizeof(ElfW(Sym)), file + names->sh_offset,
                                          names->sh_size};
    }
    return table;
}

void symbol_table_close(struct symbol_table *table) { os_unmap(table->file); }

const char *symbol_table_function_name(const struct symbol_table *table, const ElfW(Sym) * symbol) {
    bool is_function = ELF64_ST_TYPE(symbol->st_info) == STT_FUNC && symbol->st_value &&
                       symbol->st_name < table->names_bytes;
    return is_function ? table->names + symbol->st_name : NULL;
}
