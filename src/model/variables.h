/* A Python variable that holds memory, with the path from it. docs/python.md explains the notation. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "model/terms.h"

struct variable {
    const char *texts[PATH_TEXT_COUNT]; /* Any may be NULL. */
    unsigned ways;
    int64_t containers, length;
    int64_t bytes;
    bool is_outdated; /* The pile grew on after it was last seen. */
};

/* If not, no variable was found, and only native code holds the memory. */
static inline bool variable_is_named(const struct variable *variable) {
    return variable && variable->texts[PATH_WHOLE];
}
