/* For attached.c. */
#include <stdlib.h>

void on_plugin_load(void);

__attribute__((constructor)) static void construct(void) { on_plugin_load(); }

void *plugin_allocate(void) {
    void *volatile block = malloc(65536);
    return block;
}
