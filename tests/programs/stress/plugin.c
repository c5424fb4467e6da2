/* Built several times, with another SITE each. */
#include <stdlib.h>

#ifndef SITE
#define SITE plugin_site
#endif

static __attribute__((noinline)) void *SITE(size_t size_bytes) { return malloc(size_bytes); }

void *plugin_allocate(size_t size_bytes) { return SITE(size_bytes); }
void plugin_release(void *block) { free(block); }
