/* Finds the real function behind each hook, by all three routes: exported symbols, dlsym and
 * cuGetProcAddress. A lookup is answered with a stub bound to the function that it found, so several versions
 * of a library can live in one process. These call the loader, so unless noted none may be used between
 * agent_enter and agent_leave. */
#pragma once

#include "agent/cuda/calls.h"

/* Fills in the row and the real function of a stub. */
bool bindings_resolve(unsigned stub, struct hooked *hooked);

/* Whether `inner` is a library's own use of a public call while it serves `outer`. */
bool bindings_is_nested(const struct hooked *outer, const struct hooked *inner);

/* A stub that hooks `real` as the row's call; or `real` itself, with a gap, if none is left. Safe anywhere.
 */
void *bindings_stub(struct call_row *row, void *real);

/* Likewise for a word of a table that cudart filled before the agent came. */
void *bindings_cudart_stub(struct call_row *row, void *real);

/* Whether a module that is linked to this name reaches a stub. */
bool bindings_is_hooked_globally(const char *name);

/* Returns false to leave the lookup to dlsym. */
bool bindings_look_up(void *handle, const char *name, uintptr_t caller, void **answer);

/* One of the driver's own functions, unhooked; or NULL. `cache` is static, and two words long. */
void *bindings_driver_function(uintptr_t *cache, const char *name);

/* Calls the driver. Fails with a nonzero status if it has no such function. */
#define DRIVER_CALL(name, ...)                                                                               \
    ({                                                                                                       \
        static uintptr_t cache_[2];                                                                          \
        uintptr_t words_[3] = {__VA_ARGS__};                                                                 \
        int (*function_)(uintptr_t, uintptr_t, uintptr_t) = bindings_driver_function(cache_, name);          \
        function_ ? function_(words_[0], words_[1], words_[2]) : -1;                                         \
    })
