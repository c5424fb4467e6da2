/* A library for loader.c. SITE renames its inner function, and IMPOSTOR adds a constructor. */
#include <dlfcn.h>
#include <pthread.h>

#include "host.h"

#ifndef SITE
#define SITE plugin_site
#endif

typedef void (*callback)(void);

static void *volatile state;

/* Once stripped, this is the nearest symbol before SITE. */
int unrelated_export(void) { return getpid(); }

static NOINLINE void *SITE(void) { return use(malloc(640)); }

void plugin_leak(void) { use(SITE()); }
void plugin_start_up(void) {
    state = malloc(8);
    for (volatile int i = 0; i < 20; i++) use(SITE());
}
void plugin_clean(void) { free(SITE()); }
void plugin_keep(void) { state = SITE(); }
void plugin_strdup(void) { use(strdup("eleven long")); }

void plugin_call_back(callback function) {
    function();
    use(NULL);
}

static void *plugin_thread(void *function) {
    ((callback)function)();
    return NULL;
}

void plugin_call_back_on_thread(callback function) {
    pthread_t thread;
    REQUIRE(pthread_create(&thread, NULL, plugin_thread, (void *)function) == 0);
    pthread_join(thread, NULL);
}

/* Both lookups depend on who the caller is, which a wrapper around dlsym would change. */
void plugin_look_up(void) {
    REQUIRE(dlsym(RTLD_DEFAULT, "unrelated_export") != NULL);
    REQUIRE(dlsym(RTLD_NEXT, "unrelated_export") == NULL);
    REQUIRE(dlsym(RTLD_NEXT, "getpid") != NULL);
}

static __attribute__((destructor)) void free_state(void) {
    if (getenv("PLUGIN_FREES_STATE")) free(state);
}

#ifdef IMPOSTOR
/* Like libstdc++'s emergency pool in its size, its timing and its first two words. */
static __attribute__((constructor)) void make_table(void) {
    size_t *table = malloc(72704);
    table[0] = 72704;
    table[1] = 0;
    state = use(table);
}
#endif
