#include "agent/unwind/modules.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <string.h>
#include <sys/auxv.h>

#include "agent/os/ledger_writer.h"
#include "agent/unwind/rules.h"

enum { MAX_MODULES = 8192, MAX_BUILD_ID_BYTES = 64 };

HOT_DATA unsigned modules_epoch, modules_nvidia_unloads;
HOT_DATA struct range modules_loader_span, modules_foreign_calls_span;

static struct module modules[MAX_MODULES];
static size_t module_count;
static uint32_t last_serial;
struct lock modules_lock;

/* glibc 2.35's lock-free lookup, declared here so that older headers will do. */
struct found_object {
    unsigned long long flags;
    void *map_start, *map_end;
    struct link_map *link_map;
    void *eh_frame;
    unsigned long long reserved[10];
};
static int (*find_object)(void *, struct found_object *);

struct module *modules_all(size_t *count) {
    *count = LOAD(module_count);
    return modules;
}

struct ledger_module *module_record(const struct module *module) {
    return ledger_row(LEDGER_MODULES, module->id);
}
const char *module_path(const struct module *module) { return ledger_at(module_record(module)->path); }

void modules_publish_cudart(const struct module *module) {
    module_record(module)->cudart_start = module->cudart.code.start - module->bias;
    module_record(module)->cudart_end = module->cudart.code.end - module->bias;
}

static bool holds(size_t index, uintptr_t address) {
    return address < LOAD(modules[index].span.end) && address >= modules[index].span.start;
}

/* Each CUDA call asks for its caller's, which is nearly always that of the last. */
struct module *modules_find_known(uintptr_t address) {
    static THREAD_LOCAL uint32_t last;
    uint32_t guess = last;
    size_t count = LOAD(module_count);
    if (guess < count && holds(guess, address)) return &modules[guess];
    for (size_t i = 0; i < count; i++)
        if (holds(i, address)) return last = (uint32_t)i, &modules[i];
    return NULL;
}

static void read_build_id(const struct module *module, const ElfW(Phdr) * header, char *hex) {
    size_t align = header->p_align == 8 ? 8 : 4;
    const char *at = (const char *)(module->bias + header->p_vaddr), *end = at + header->p_memsz;
    while (at + sizeof(ElfW(Nhdr)) <= end) {
        const ElfW(Nhdr) *note = (const void *)at;
        const uint8_t *bytes = (const uint8_t *)at + ((sizeof *note + note->n_namesz + align - 1) & -align);
        at = (const char *)bytes + ((note->n_descsz + align - 1) & -align);
        if (at > end || note->n_type != NT_GNU_BUILD_ID || note->n_descsz > MAX_BUILD_ID_BYTES) continue;
        for (size_t i = 0; i < 2 * (size_t)note->n_descsz; i++)
            *hex++ = "0123456789abcdef"[bytes[i / 2] >> (i % 2 ? 0 : 4) & 15];
        *hex = '\0';
        return;
    }
}

static void read_headers(struct module *module, char *build_id) {
    module->span = (struct range){UINTPTR_MAX, 0};
    for (size_t i = 0; i < module->header_count; i++) {
        const ElfW(Phdr) *header = &module->headers[i];
        uintptr_t start = module->bias + header->p_vaddr;
        if (header->p_type == PT_LOAD) {
            if (start < module->span.start) module->span.start = start;
            if (start + header->p_memsz > module->span.end) module->span.end = start + header->p_memsz;
        } else if (header->p_type == PT_GNU_EH_FRAME) {
            module->eh_frame_hdr = (const uint8_t *)start;
        } else if (header->p_type == PT_NOTE && !*build_id) {
            read_build_id(module, header, build_id);
        } else if (header->p_type == PT_DYNAMIC) {
            for (const ElfW(Dyn) *entry = (const void *)start; entry->d_tag != DT_NULL; entry++) {
                if (entry->d_tag == DT_INIT) module->init = module->bias + entry->d_un.d_ptr;
                if (entry->d_tag == DT_FINI) module->fini = module->bias + entry->d_un.d_ptr;
            }
        }
    }
}

/* The kernel leaves the space before the loader's data free: 2 MiB with glibc 2.28. Other things land there.
 */
static uintptr_t end_of_constant_part(const struct module *module) {
    uintptr_t end = module->span.end;
    for (const ElfW(Phdr) *header = module->headers; header < module->headers + module->header_count;
         header++)
        if (header->p_type == PT_LOAD && !(header->p_flags & PF_W))
            end = module->bias + header->p_vaddr + header->p_memsz;
    return end;
}

/* The kernel's name for the file, since the loader's may be relative to a folder that the program has left.
 */
static const char *full_path_locked(const struct module *module, const char *name) {
    static char path[LEDGER_PATH_BYTES];
    static const char digits[] = "0123456789abcdef";
    char link[96] = "/proc/self/exe";
    if (*name == '/') return name;
    if (module->headers != (const void *)getauxval(AT_PHDR) || *name) {
        const ElfW(Phdr) *first = module->headers;
        while (first->p_type != PT_LOAD) first++;
        uintptr_t mask = os_page_bytes() - 1, start = module->bias + first->p_vaddr;
        uintptr_t bounds[] = {start & ~mask, (start + first->p_filesz + mask) & ~mask};
        char *end = os_put_text(link, "/proc/self/map_files/");
        for (int i = 0; i < 2; i++) {
            for (int shift = (63 - __builtin_clzl(bounds[i] | 1)) & ~3; shift >= 0; shift -= 4)
                *end++ = digits[bounds[i] >> shift & 15];
            *end++ = i ? '\0' : '-';
        }
    }
    long length = OS_CALL(SYS_readlinkat, AT_FDCWD, link, path, sizeof path - 1);
    if (length <= 0) return name;
    path[length] = '\0';
    return path;
}

static uint32_t publish_locked(const char *path, const char *build_id, enum maker maker) {
    struct stat file = {0};
    uint64_t stamp =
        !*build_id && OS_CALL(SYS_newfstatat, AT_FDCWD, path, &file, 0) == 0 ? module_file_stamp(&file) : 0;
    for (uint32_t id = 1; id <= ledger_last(LEDGER_MODULES); id++) {
        const struct ledger_module *known = ledger_row(LEDGER_MODULES, id);
        if (strcmp(ledger_at(known->build_id), build_id) == 0 && strcmp(ledger_at(known->path), path) == 0 &&
            known->file_stamp == stamp)
            return id;
    }
    struct ledger_module record = {.path = ledger_add_text(path),
                                   .build_id = ledger_add_text(build_id),
                                   .maker = maker,
                                   .file_stamp = stamp,
                                   .is_driver = module_is_driver(path_file_name(path)),
                                   .is_foreign_calls = module_makes_foreign_calls(path_file_name(path))};
    return record.path && record.build_id ? ledger_append(LEDGER_MODULES, &record) : 0;
}

/* It only widens, so a reader with no lock always sees at least the old span. */
static void cover_foreign_calls_locked(struct range span) {
    struct range *all = &modules_foreign_calls_span;
    if (!all->end || span.start < all->start) STORE(all->start, span.start);
    if (span.end > all->end) STORE(all->end, span.end);
}

static struct module *add_locked(struct module module, const char *name) {
    char build_id[MAX_BUILD_ID_BYTES * 2 + 1] = "";
    read_headers(&module, build_id);
    if (module.span.start >= module.span.end) return NULL;
    struct module *slot = modules_find_known(module.span.start);
    if (slot) {
        if (!slot->loader_name) slot->loader_name = module.loader_name;
        return slot;
    }
    const char *path = full_path_locked(&module, name);
    module.maker = maker_of_module(path);
    if (module.maker == MAKER_LOADER) module.span.end = end_of_constant_part(&module);
    module.id = publish_locked(path, build_id, module.maker);
    module.serial = ++last_serial;
    for (slot = modules; slot < modules + module_count && slot->span.end;) slot++;
    if (slot == modules + MAX_MODULES) agent_gap(GAP_FIXED_LIMIT, "8,192 modules loaded at once");
    if (!module.id || slot == modules + MAX_MODULES) return NULL;
    if (module_record(&module)->is_foreign_calls) cover_foreign_calls_locked(module.span);
    uintptr_t end = module.span.end;
    module.span.end = 0;
    *slot = module;
    STORE(slot->span.end, end);
    if (slot == modules + module_count) STORE(module_count, module_count + 1);
    return slot;
}

static struct module *add(struct module module, const char *name) {
    lock_acquire(&modules_lock);
    uint32_t serial_before = last_serial;
    struct module *added = add_locked(module, name);
    lock_release(&modules_lock);
    if (added && added->serial > serial_before) rules_forget_generated(added->span);
    return added;
}

static bool describe_image(uintptr_t start, struct module *module) {
    const ElfW(Ehdr) *elf = (const void *)start;
    if (memcmp(elf->e_ident, ELFMAG, SELFMAG) != 0 ||
        elf->e_phoff + elf->e_phnum * sizeof(ElfW(Phdr)) > os_page_bytes())
        return false;
    module->headers = (const void *)(start + elf->e_phoff);
    module->header_count = elf->e_phnum;
    for (size_t i = 0; i < module->header_count; i++) {
        if (module->headers[i].p_type != PT_LOAD) continue;
        module->bias = start - (module->headers[i].p_vaddr & -os_page_bytes());
        return true;
    }
    return false;
}

void modules_add_mapped(uintptr_t start, const char *path) {
    struct module module = {0};
    if (LOAD(modules_lock.state) || modules_find_known(start) || !describe_image(start, &module)) return;
    add_locked(module, path);
}

static struct module *add_listed(const struct dl_phdr_info *info) {
    struct module module = {.bias = info->dlpi_addr,
                            .headers = info->dlpi_phdr,
                            .header_count = info->dlpi_phnum,
                            .loader_name = info->dlpi_name};
    return add(module, info->dlpi_name);
}

static int add_if_it_holds(struct dl_phdr_info *info, size_t size, void *address) {
    for (size_t i = 0; i < info->dlpi_phnum; i++) {
        const ElfW(Phdr) *header = &info->dlpi_phdr[i];
        if (header->p_type == PT_LOAD &&
            (uintptr_t)address - info->dlpi_addr - header->p_vaddr < header->p_memsz)
            return add_listed(info) != NULL;
    }
    return 0;
}

struct module *modules_find(uintptr_t address) {
    struct module *known = modules_find_known(address), module = {0};
    if (known && known->loader_name) return known;
    /* Preferred because a child forked while another thread listed modules can never take the loader's lock.
     */
    if (find_object) {
        struct found_object found;
        if (find_object((void *)address, &found) != 0) return NULL;
        module.loader_name = found.link_map->l_name;
        if (describe_image((uintptr_t)found.map_start & -os_page_bytes(), &module) &&
            module.bias == found.link_map->l_addr)
            return add(module, module.loader_name);
    }
    dl_iterate_phdr(add_if_it_holds, (void *)address);
    return modules_find_known(address);
}

void modules_notice_free(const void *block) {
    for (size_t i = 0, count = LOAD(module_count); i < count; i++) {
        struct module *module = &modules[i];
        /* One that only a scan found has no name to watch for, so any free by the loader forgets it. */
        if (!LOAD(module->span.end) || (module->loader_name && module->loader_name != block)) continue;
        struct range span = module->span;
        bool had_rules = module->loader_name;
        module_record(module)->unloads += had_rules;
        if (had_rules && module->maker == MAKER_NVIDIA) ADD(modules_nvidia_unloads, 1);
        STORE(module->span.end, 0);
        if (had_rules) rules_forget(span);
    }
}

static int is_listed(struct dl_phdr_info *info, size_t size, void *module) {
    return info->dlpi_name == ((const struct module *)module)->loader_name;
}

void modules_forget_unloaded(void) {
    for (size_t i = 0, count = LOAD(module_count); i < count; i++)
        if (LOAD(modules[i].span.end) && !dl_iterate_phdr(is_listed, &modules[i]))
            modules_notice_free(modules[i].loader_name);
}

void modules_init(void) {
    /* A failed lookup would leave an error for the program's dlerror to find. */
    find_object = agent_dlsym(RTLD_DEFAULT, "_dl_find_object");
    if (!find_object) dlerror();
    struct module *loader = modules_find(_r_debug.r_brk);
    if (loader) modules_loader_span = loader->span;
}

void modules_reset_in_child(void) {
    modules_lock = (struct lock){0};
    for (size_t i = 0; i < module_count; i++) {
        struct module old = modules[i];
        if (!old.span.end) continue;
        modules[i].span.end = 0;
        /* Another thread may have been in the middle of unloading it. */
        if (!old.loader_name || !os_is_readable((uintptr_t)old.headers) || !os_is_readable(old.span.end - 1))
            continue;
        struct module *again = add_locked(old, old.loader_name);
        if (again && again->cudart.code.end) modules_publish_cudart(again);
    }
    modules_epoch++;
}
