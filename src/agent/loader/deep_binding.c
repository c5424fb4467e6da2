#include "agent/loader/deep_binding.h"

#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>

#include "agent/loader/exports.h"
#include "agent/loader/rebinding.h"
#include "agent/os/ledger_writer.h"

static char first_library[256];
static struct module agent;

/* With another interposer in between, which may look its own next function up later, the hook would loop. */
static void *choose_hook(const struct module *libc, const char *name, void *function) {
    void *hook = exports_find(&agent, name), *next = hook ? agent_dlsym(RTLD_NEXT, name) : NULL;
    return next == hook || range_holds(libc->span, (uintptr_t)next) ? hook : NULL;
}

static bool point_libc_at_hooks(void) {
    /* Before glibc 2.34 these lie in three libraries. */
    static const char *const landmarks[] = {"pthread_tryjoin_np", "dlvsym", "gnu_get_libc_version"};
    struct module library;
    /* Until the constructors have run, a hook may still have to look up the function that it forwards to. */
    if (!agent_is_constructed || !rebinding_describe((void *)choose_hook, &agent)) return false;
    for (size_t i = 0; i < COUNT_OF(landmarks); i++) {
        if (!rebinding_describe(agent_dlsym(RTLD_NEXT, landmarks[i]), &library)) return false;
        rebinding_apply(&library, choose_hook, false);
    }
    return exports_find(&library, "malloc") == (void *)malloc;
}

void deep_binding_prepare(const char *path) {
    static bool is_hooked;
    if (!agent_enter()) return;
    if (!*first_library) strncpy(first_library, path_file_name(path), sizeof first_library - 1);
    if (LOAD(is_hooked) || point_libc_at_hooks())
        STORE(is_hooked, true);
    else
        agent_gap(GAP_BYPASSED, path);
    agent_leave();
}

void deep_binding_check(void) {
    for (uint32_t id = 1; *first_library && id <= ledger_last(LEDGER_MODULES); id++) {
        enum maker maker = ((const struct ledger_module *)ledger_row(LEDGER_MODULES, id))->maker;
        if (maker == MAKER_NVIDIA || maker == MAKER_CUDART) agent_gap(GAP_DEEP_BOUND, first_library);
    }
}
