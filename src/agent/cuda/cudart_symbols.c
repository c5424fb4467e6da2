#include "agent/cuda/cudart_symbols.h"

#include <fcntl.h>
#include <link.h>
#include <sys/mman.h>
#include <unistd.h>

#include "catalog/makers.h"

/* The functions of one archive member lie together, so the nearest strangers on either side bound it. */
static struct cudart_symbols search(const char *file, size_t size_bytes, const ElfW(Shdr) * symbols,
                                    const ElfW(Shdr) * names, uintptr_t inside) {
    struct range extent = {0, UINTPTR_MAX};
    bool is_confirmed = false;
    if (symbols->sh_offset + symbols->sh_size > size_bytes || names->sh_offset + names->sh_size > size_bytes)
        return (struct cudart_symbols){0};
    const ElfW(Sym) *symbol = (const void *)(file + symbols->sh_offset),
                    *end = symbol + symbols->sh_size / sizeof *symbol;
    for (; symbol < end; symbol++) {
        if (ELF64_ST_TYPE(symbol->st_info) != STT_FUNC || !symbol->st_value ||
            symbol->st_name >= names->sh_size)
            continue;
        if (is_cudart_symbol(file + names->sh_offset + symbol->st_name))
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
    struct cudart_symbols found = {0};
    int fd = os_open(path, O_RDONLY);
    if (fd < 0) return found;
    long size_bytes = OS_CALL(SYS_lseek, fd, 0, SEEK_END);
    char *file = size_bytes > (long)sizeof(ElfW(Ehdr))
                     ? os_map_file(fd, (size_t)size_bytes, PROT_READ, MAP_PRIVATE)
                     : NULL;
    os_close(fd);
    const ElfW(Ehdr) *elf = (const void *)file;
    if (file && elf->e_shoff + elf->e_shnum * sizeof(ElfW(Shdr)) <= (size_t)size_bytes) {
        const ElfW(Shdr) *sections = (const void *)(file + elf->e_shoff);
        for (size_t i = 0; i < elf->e_shnum; i++)
            if (sections[i].sh_type == SHT_SYMTAB && sections[i].sh_link < elf->e_shnum)
                found =
                    search(file, (size_t)size_bytes, &sections[i], &sections[sections[i].sh_link], offset);
    }
    os_unmap(file);
    return found;
}
