#include "record/attach/images.h"

#include "catalog/makers.h"

/* Exports and unwind tables are in the files themselves, and a search could go to the network. */
static int find_no_debuginfo(Dwfl_Module *module, void **data, const char *name, Dwarf_Addr base,
                             const char *file, const char *link, GElf_Word crc, char **found) {
    return -1;
}

Dwfl *images_open(int pid) {
    static const Dwfl_Callbacks callbacks = {.find_elf = dwfl_linux_proc_find_elf,
                                             .find_debuginfo = find_no_debuginfo};
    Dwfl *images = dwfl_begin(&callbacks);
    if (images && dwfl_linux_proc_report(images, pid) == 0 && dwfl_report_end(images, NULL, NULL) == 0 &&
        dwfl_linux_proc_attach(images, pid, true) == 0)
        return images;
    dwfl_end(images);
    return NULL;
}

static const char *path_of(Dwfl_Module *module) {
    return dwfl_module_info(module, NULL, NULL, NULL, NULL, NULL, NULL, NULL);
}

enum image_role images_role(Dwfl_Module *module) {
    const char *path = module ? path_of(module) : "", *name = path_file_name(path);
    if (text_is_one_of(name, "libc.so* libc-2.* libpthread.* libpthread-2.* libdl.* libdl-2.* [vdso*"))
        return IMAGE_LIBC;
    if (maker_of_module(path) == MAKER_CULEAK) return IMAGE_AGENT;
    bool is_allocator =
        strstr(name, "malloc") || text_is_one_of(name, "libasan* libtsan* liblsan* libclang_rt*");
    return is_allocator || maker_of_module(path) == MAKER_LOADER ? IMAGE_LOCKING : IMAGE_OTHER;
}

struct search {
    enum image_role role;
    const char *path, *name;
    uintptr_t address;
};

static int look_in(Dwfl_Module *module, void **data, const char *path, Dwarf_Addr start, void *state) {
    struct search *search = state;
    if (search->path ? !text_is(path, search->path) : images_role(module) != search->role) return DWARF_CB_OK;
    size_t length = strlen(search->name);
    for (int i = 1, count = dwfl_module_getsymtab(module); i < count; i++) {
        GElf_Sym symbol;
        GElf_Addr address;
        const char *name = dwfl_module_getsym_info(module, i, &symbol, &address, NULL, NULL, NULL);
        /* A full symbol table has versions in its names. */
        if (!name || symbol.st_shndx == SHN_UNDEF || GELF_ST_TYPE(symbol.st_info) != STT_FUNC ||
            GELF_ST_BIND(symbol.st_info) == STB_LOCAL || strncmp(name, search->name, length) != 0 ||
            (name[length] && name[length] != '@'))
            continue;
        search->address = address;
        return DWARF_CB_ABORT;
    }
    return DWARF_CB_OK;
}

uintptr_t images_function(Dwfl *images, enum image_role role, const char *name) {
    struct search search = {.role = role, .name = name};
    dwfl_getmodules(images, look_in, &search, 0);
    return search.address;
}

bool images_has_allocator(Dwfl *images, const char *path) {
    struct search search = {.path = path, .name = "malloc"};
    dwfl_getmodules(images, look_in, &search, 0);
    return search.address;
}
