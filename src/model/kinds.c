#include "model/kinds.h"

static const struct {
    const char *name, *noun;
    unsigned traits;
} kinds[KIND_COUNT] = {
#define X(identifier, name, noun, traits) {name, noun, traits},
    KIND_TABLE(X)
#undef X
};

const char *kind_name(enum kind kind) { return kinds[kind].name; }
const char *kind_noun(enum kind kind) { return kinds[kind].noun; }
bool kind_has(enum kind kind, unsigned any_of_traits) { return kinds[kind].traits & any_of_traits; }
