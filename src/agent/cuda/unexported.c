/* Hooks the calls that the agent can't export, in the libraries that the program starts with.
 *
 * cuFFTW has the names of FFTW itself. Exporting those would put the agent in the path of every program that
 * uses the real FFTW, and would make FFTW seem present to a weak reference. nvJitLink's names hold its
 * release, so they can't all be listed. Here the library's own symbols are pointed at stubs instead.
 *
 * A library that is loaded later is hooked only through dlsym: the loader binds a plugin that is linked to it
 * before the agent can act. */
#include <errno.h>

#include "agent/cuda/bindings.h"
#include "agent/cuda/call_names.h"
#include "agent/loader/rebinding.h"

static void *choose_stub(const struct module *library, const char *name, void *function) {
    struct call_row *row = call_names_unexported_row(name);
    return row ? bindings_stub(row, function) : NULL;
}

static int rebind_if_needed(struct dl_phdr_info *info, size_t size, void *unused) {
    struct module library;
    if (text_is_one_of(path_file_name(info->dlpi_name),
                       "libcufftw.* libcufftw-* libnvJitLink.* libnvJitLink-*") &&
        rebinding_describe(info->dlpi_phdr, &library))
        rebinding_apply(&library, choose_stub, true);
    return 0;
}

__attribute__((constructor)) static void hook_unexported_calls(void) {
    if (!agent_enter()) return;
    int saved_errno = errno;
    dl_iterate_phdr(rebind_if_needed, NULL);
    errno = saved_errno;
    agent_leave();
}
