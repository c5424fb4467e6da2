#include "agent/cuda/cudart.h"

#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "agent/unwind/modules.h"

/* cudart makes all its lookups from one function, of about this size at most. */
enum { LOOKUP_FUNCTION_BYTES = 32 << 10 };

static THREAD_LOCAL uintptr_t last_dlsym_pc, first_lookup_pc;
static bool some_extent_is_guessed;

/* The symbols show that the lookup came from other code. An empty extent means that they don't say. */
#define NOT_CUDART ((struct range){1, 1})

/* The functions of one archive member lie together, so the nearest strangers on either side bound it. */
static struct range extent_in_symbols(const char *file, size_t size_bytes, const ElfW(Shdr) * symbols,
                                      const ElfW(Shdr) * names, uintptr_t inside) {
    struct range extent = {0, UINTPTR_MAX};
    bool is_confirmed = false;
    if (symbols->sh_offset + symbols->sh_size > size_bytes || names->sh_offset + names->sh_size > size_bytes)
        return (struct range){0};
    const ElfW(Sym) *symbol = (const void *)(file + symbols->sh_offset),
                    *end = symbol + symbols->sh_size / sizeof *symbol;
    for (; symbol < end; symbol++) {
        if (ELF64_ST_TYPE(symbol->st_info) != STT_FUNC || !symbol->st_value ||
            symbol->st_name >= names->sh_size)
            continue;
        if (is_cudart_symbol(file + names->sh_offset + symbol->st_name))
            is_confirmed |= inside - symbol->st_value < symbol->st_size;
        else if (inside - symbol->st_value < symbol->st_size)
            return NOT_CUDART;
        else if (symbol->st_value > inside && symbol->st_value < extent.end)
            extent.end = symbol->st_value;
        else if (symbol->st_value <= inside && symbol->st_value + symbol->st_size >= extent.start)
            extent.start =
                symbol->st_value + symbol->st_size + 1; /* A return address may be a function's end. */
    }
    return is_confirmed && extent.end != UINTPTR_MAX ? extent : (struct range){0};
}

static struct range extent_in_file(const char *path, uintptr_t inside) {
    struct range extent = {0};
    int fd = os_open(path, O_RDONLY);
    if (fd < 0) return extent;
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
                extent = extent_in_symbols(file, (size_t)size_bytes, &sections[i],
                                           &sections[sections[i].sh_link], inside);
    }
    os_unmap(file);
    return extent;
}

static void widen(struct module *module, uintptr_t pc) {
    if (!module->cudart.end || pc < module->cudart.start) module->cudart.start = pc;
    if (pc >= module->cudart.end) module->cudart.end = pc + 1;
    module_record(module)->cudart_start = module->cudart.start - module->bias;
    module_record(module)->cudart_end = module->cudart.end - module->bias;
}

void cudart_note_dlsym(uintptr_t pc) { last_dlsym_pc = pc; }

void cudart_note_first_lookup(uintptr_t pc) {
    if (!agent_enter()) return;
    first_lookup_pc = pc;
    struct module *module = modules_find(pc);
    if (module && module->maker == MAKER_OTHER && !module->cudart.end) {
        struct range extent = extent_in_file(module_path(module), pc - module->bias);
        if (extent.start == NOT_CUDART.start && extent.end == NOT_CUDART.end) {
            first_lookup_pc = 0;
            agent_leave();
            return;
        }
        some_extent_is_guessed |= module->cudart_is_guessed = !extent.end;
        widen(module, extent.end ? module->bias + extent.start : pc);
        if (extent.end)
            widen(module, module->bias + extent.end - 1);
        else if (range_holds(module->span, last_dlsym_pc))
            widen(module, last_dlsym_pc);
    }
    agent_leave();
}

bool cudart_is_looking_up(uintptr_t pc) {
    return first_lookup_pc &&
           pc - first_lookup_pc + LOOKUP_FUNCTION_BYTES < 2 * (size_t)LOOKUP_FUNCTION_BYTES;
}

void cudart_note_caller(uintptr_t pc) {
    if (!some_extent_is_guessed || !agent_enter()) return;
    struct module *module = modules_find(pc);
    if (module && module->cudart.end && !range_holds(module->cudart, pc) && module->cudart_is_guessed)
        widen(module, pc);
    agent_leave();
}
