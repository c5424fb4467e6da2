/* Stacks as they are shown. */
#pragma once

#include "base/identity.h"
#include "model/facts.h"

/* What another tool's log may leave unnamed. */
#define UNKNOWN_MODULE "(unknown module)"
#define UNKNOWN_PROGRAM "the program"

/* One frame: inlined functions have one each. Any text but the language may be NULL. */
struct place {
    const char *language, *function, *file, *source;
    int64_t line;
    const char *module, *module_path, *build_id, *version;
    int64_t offset;
    enum maker maker;
    enum owner owner;  /* Whose code this is. */
    bool is_users;     /* The user wrote this line. */
    bool is_installed; /* Its module is, and --own does not name it. Even so it is the user's, if they named
                          the program. */
    bool is_entry;     /* The outermost script frame of one call of the interpreter. */
    uint64_t key, loose_key; /* From place_key, with and without lines; or 0 if not worked out. */
};

/* Innermost first. */
struct stack {
    const struct place *places;
    size_t count;
};

static inline bool place_is_script(const struct place *place) {
    return !place->module && !text_is(place->language, "native");
}

/* Keys are identities, as in base/identity.h. */
uint64_t place_key(const struct place *place, bool with_lines);
uint64_t stack_key(uint64_t start, struct stack stack, bool with_lines);

/* NULL if the stack has none. */
const struct place *stack_users_place(struct stack stack);

/* The user's innermost frame, or else the innermost; NULL for an empty stack. */
const struct place *stack_main_place(struct stack stack);

/* `names` is for text_is_one_of. */
bool stack_has_function(struct stack stack, const char *names);
