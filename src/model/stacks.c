#include "model/stacks.h"

/* By name and line where there are any, so that a call that the compiler duplicated is still one site. */
uint64_t place_key(const struct place *place, bool with_lines) {
    uint64_t hash = hash_text(0, place->function);
    if (place->file) hash = hash_text(hash, path_file_name(place->file));
    if (place->file && with_lines) hash = hash_number(hash, (uint64_t)place->line);
    if (!place->file && place->module && (with_lines || !place->function))
        hash = hash_number(hash, (uint64_t)place->offset);
    if (!place->file && !place->function) hash = hash_text(hash, place->module);
    return hash;
}

const struct place *stack_users_place(struct stack stack) {
    for (size_t i = 0; i < stack.count; i++)
        if (stack.places[i].is_users) return &stack.places[i];
    return NULL;
}

const struct place *stack_main_place(struct stack stack) {
    const struct place *users = stack_users_place(stack);
    return users || !stack.count ? users : stack.places;
}

bool stack_has_function(struct stack stack, const char *names) {
    for (size_t i = 0; i < stack.count; i++)
        if (text_is_one_of(stack.places[i].function, names)) return true;
    return false;
}
