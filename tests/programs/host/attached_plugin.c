/* For attached.c. */
#include <stdlib.h>

void on_plugin_load(void);

__attribute__((constructor)) static void construct(void) { on_plugin_load(); }

void *plugin_allocate(size_t size_bytes) {
    void *volatile block = malloc(size_bytes);
    return block;
}
