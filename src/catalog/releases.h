/* Which calls hand something out, and what takes it back. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "model/kinds.h"

/* The call that releases what a function of libc or of a common library returns, or NULL if it is not known.
 */
const char *release_of_function(const char *function);

/* The CUDA runtime's name for one of the driver's releases, or else the same name. */
const char *release_in_cudart(const char *driver_release);

/* Whether a call of NVIDIA's is named like one that hands something out, though no table may list it. */
bool is_named_like_creation(const char *call);

/* Where the name in the source begins, and its length: cuMemAlloc_v2 is cuMemAlloc there, and
 * __nvJitLinkCreate_13_0 is nvJitLinkCreate. */
size_t source_name_of(const char **symbol);

/* A row of calls.def that creates something. */
struct creating_call {
    const char *symbol, *release;
    enum kind kind;
};

/* By the name in the source, the driver's or the runtime's; or NULL. */
const struct creating_call *creating_call_named(const char *name);
