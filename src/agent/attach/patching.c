#include "agent/attach/patching.h"

#include <dlfcn.h>

#include "agent/attach/driver_pointers.h"
#include "agent/attach/heap_hooks.h"
#include "agent/attach/own_threads.h"
#include "agent/cuda/bindings.h"
#include "agent/cuda/call_names.h"
#include "agent/frames/scripts.h"
#include "agent/loader/exports.h"
#include "agent/loader/rebinding.h"
#include "agent/os/index.h"

enum { SECOND_VISIT_NS = 300000000, REST_PER_VISIT = 5 };
#define VISITED_TWICE UINT64_MAX

/* Of the preloaded hooks, those that need none of the others. */
static const char plain_hooks[] = "mmap mmap64 munmap mremap mprotect shmat shmdt ioctl close dlsym";
static const char torch_hooks[] =
    "_ZN3c1027reportMemoryUsageToProfiler* _ZN3c1027reportOutOfMemoryToProfiler*";

static struct module agent;

static struct index first_visits; /* When, by the address of the module's headers. */
static uint64_t begun_ns, next_visit_ns;
static unsigned long long known_loads, known_unloads;

struct visit {
    struct module module;
    void *handle;
    bool is_driver;
};

/* Which of two releases of a library the loader would choose depends on versions that are not read here. */
static void *cuda_function_to_be_bound(const struct visit *visit, const char *name) {
    void *own = agent_dlsym(visit->handle, name), *global = agent_dlsym(_r_debug.r_map, name);
    if (range_holds(visit->module.span, (uintptr_t)global)) global = agent_dlsym(RTLD_NEXT, name);
    if (visit->handle == _r_debug.r_map) return global;
    return !own ? global : !global || global == own ? own : NULL;
}

/* Another maker's function may have the same name, as FFTW's do. */
static void *cuda_hook(const struct visit *visit, const char *name, void *function) {
    struct call_row *row = visit->is_driver ? NULL : call_names_row(name);
    if (!row && !visit->is_driver) row = call_names_row_by_pattern(name);
    if (row && !function) function = cuda_function_to_be_bound(visit, name);
    const struct module *owner = row && function ? modules_find((uintptr_t)function) : NULL;
    return owner && owner->maker == MAKER_NVIDIA ? bindings_stub(row, function) : NULL;
}

/* `function` is NULL if the word is not yet bound. One that leads elsewhere than the hook would is left. */
static void *hook_for(const struct visit *visit, const char *name, void *function) {
    void *real = NULL, *hook = heap_hooks_find(&visit->module, name, &real);
    if (hook) return !function || function == real ? hook : NULL;
    if (text_starts_with(name, "_Z"))
        return text_starts_with(name, "_ZN3c1027") && text_is_one_of(name, torch_hooks)
                   ? exports_find(&agent, name)
                   : NULL;
    if (!text_is_one_of(name, plain_hooks)) return cuda_hook(visit, name, function);
    real = text_is(name, "dlsym") ? agent_real_dlsym() : agent_dlsym(RTLD_NEXT, name);
    if (!function) function = agent_dlsym(RTLD_NEXT, name);
    /* An interposer passes the call on through a word of its own. */
    return function == real && !range_holds(visit->module.span, (uintptr_t)real) ? exports_find(&agent, name)
                                                                                 : NULL;
}

static void patch_slot(void *state, const char *name, uintptr_t *slot, bool is_unbound) {
    const struct visit *visit = state;
    uintptr_t word = LOAD(*slot);
    if (!word || range_holds(agent.span, word)) return;
    void *hook = hook_for(visit, name, is_unbound ? NULL : (void *)word);
    if (hook) rebinding_write(&visit->module, (uintptr_t)slot, (uintptr_t)hook);
}

/* From glibc 2.32 on, the loader looks its allocator up by hand, so no relocation names the place. */
static void patch_loader(const struct module *loader) {
    void *real, *hook = heap_hooks_find(loader, "free", &real);
    for (const ElfW(Phdr) *header = loader->headers; header < loader->headers + loader->header_count;
         header++) {
        void **slot = (void **)(loader->bias + header->p_vaddr),
             **end = slot + header->p_memsz / sizeof *slot;
        for (; header->p_type == PT_GNU_RELRO && slot < end; slot++)
            if (*slot == real) rebinding_write(loader, (uintptr_t)slot, (uintptr_t)hook);
    }
}

struct listed {
    const void *headers;
    bool has_been_searched; /* Its data, which takes long. Only a new module is likely to be filling a table.
                             */
    char name[LEDGER_PATH_BYTES];
};

/* A listed module may be only half relocated, or about to go. Opening it waits for the one and prevents the
 * other. */
static void visit_module(const struct listed *listed) {
    enum maker maker = maker_of_module(listed->name);
    bool is_permanent = !*listed->name || maker == MAKER_LOADER;
    struct visit visit = {.handle = is_permanent ? _r_debug.r_map
                                                 : NEXT(dlopen)(listed->name, RTLD_LAZY | RTLD_NOLOAD),
                          .is_driver = module_is_driver(path_file_name(listed->name))};
    if (!visit.handle) return;
    if (rebinding_describe(((struct link_map *)visit.handle)->l_ld, &visit.module) &&
        (maker != MAKER_LOADER || rebinding_describe(listed->headers, &visit.module)) &&
        maker != MAKER_CULEAK && !heap_hooks_is_allocator(&visit.module)) {
        visit.module.maker = maker;
        modules_find(visit.module.span.start);
        rebinding_each_slot(&visit.module, patch_slot, &visit);
        if (maker == MAKER_LOADER) patch_loader(&visit.module);
        if (!visit.is_driver && maker != MAKER_LOADER && !listed->has_been_searched)
            driver_pointers_replace(&visit.module);
    }
    if (!is_permanent) NEXT(dlclose)(visit.handle);
    own_threads_leave_out_time();
}

static int list_if_due(struct dl_phdr_info *info, size_t size, void *due) {
    uint64_t key = (uintptr_t)info->dlpi_phdr, first_ns = index_get(&first_visits, key), now_ns = os_now_ns();
    if (first_ns == VISITED_TWICE) return 0;
    bool is_second = first_ns && now_ns >= first_ns + SECOND_VISIT_NS;
    if (!is_second) next_visit_ns = now_ns + SECOND_VISIT_NS;
    if (first_ns && !is_second) return 0;
    index_put_locked(&first_visits, key, is_second ? VISITED_TWICE : now_ns);
    struct listed *listed =
        strlen(info->dlpi_name) < sizeof listed->name ? vector_push(due, sizeof *listed) : NULL;
    if (!listed) return 0;
    listed->headers = info->dlpi_phdr;
    listed->has_been_searched = is_second && first_ns <= begun_ns;
    os_put_text(listed->name, info->dlpi_name);
    return 0;
}

static void visit_those_due(void) {
    struct vector due = {0};
    next_visit_ns = UINT64_MAX;
    dl_iterate_phdr(list_if_due, &due);
    driver_pointers_prepare();
    for (size_t i = 0; i < due.count; i++) visit_module((const struct listed *)due.items + i);
    vector_free(&due);
    dlerror();
}

/* After an unloading, a new module may lie where a visited one did. */
static int has_list_changed(struct dl_phdr_info *info, size_t size, void *unused) {
    bool has_changed = info->dlpi_adds != known_loads;
    if (has_changed && info->dlpi_subs != known_unloads) {
        index_free(&first_visits);
        known_unloads = info->dlpi_subs;
    }
    known_loads = info->dlpi_adds;
    return has_changed ? 1 : -1;
}

void patching_begin(void) {
    rebinding_describe((void *)patching_begin, &agent);
    dl_iterate_phdr(has_list_changed, NULL);
    index_free(&first_visits);
    visit_those_due();
    begun_ns = os_now_ns();
}

void patching_catch_up(void) {
    static uint64_t rested_ns; /* A program may load and unload all the time. */
    uint64_t now_ns = os_now_ns();
    if (now_ns >= rested_ns && (dl_iterate_phdr(has_list_changed, NULL) > 0 || now_ns >= next_visit_ns)) {
        visit_those_due();
        rested_ns = now_ns + (os_now_ns() - now_ns) * REST_PER_VISIT;
    }
    scripts_notice_modules();
}
