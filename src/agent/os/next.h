/* The real functions behind the hooks. */
#pragma once

#include "agent/os/macros.h"

/* The next definition of a libc function. All are looked up at start-up, since dlsym waits for the loader's
 * lock, frees the text that dlerror returned and is not safe in a signal handler. An earlier use looks for
 * itself. */
struct next_symbol {
    void *address;
    const char *name;
};
void *agent_next_symbol(void **cache, const char *name);
#define NEXT(function)                                                                                       \
    ({                                                                                                       \
        static struct next_symbol next_ __attribute__((section("culeak_next"), used)) = {NULL, #function};   \
        (__typeof__(&(function)))(LIKELY(next_.address) ? next_.address                                      \
                                                        : agent_next_symbol(&next_.address, #function));     \
    })

/* Set if the agent was not preloaded, but opened by a running process. It then comes after everything else,
 * and this answers for RTLD_NEXT. */
extern void *(*next_when_late)(const char *name);
static inline bool agent_is_late(void) { return next_when_late; }

/* The real dlsym, called with the agent as its caller. */
void *agent_dlsym(void *handle, const char *name);
void *agent_real_dlsym(void);

/* Looks up every NEXT that has not yet been used. */
void next_find_all(void);
