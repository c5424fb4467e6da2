#include "model/stacks.h"

/* By name and line where there are any, so that a call that the compiler duplicated is still one site. */
uint64_t place_key(const struct place *place, bool with_lines) {
    uint64_t key = identity_with_text(0, place->function);
    if (place->file) key = identity_with_text(key, path_file_name(place->file));
    if (place->file && with_lines) key = IDENTITY_WITH(key, (uint64_t)place->line);
    if (!place->file && place->module && (with_lines || !place->function))
        key = IDENTITY_WITH(key, (uint64_t)place->offset);
    if (!place->file && !place->function) key = identity_with_text(key, place->module);
    return key;
}

uint64_t stack_key(uint64_t start, struct stack stack, bool with_lines) {
    enum { AT_ONCE = 256 };
    for (size_t at = 0; at < stack.count;) {
        uint64_t keys[AT_ONCE];
        size_t count = 0;
        for (; count < AT_ONCE && at < stack.count; count++, at++) {
            uint64_t known = with_lines ? stack.places[at].key : stack.places[at].loose_key;
            keys[count] = known ? known : place_key(&stack.places[at], with_lines);
        }
        start = identity_with_numbers(start, keys, count);
    }
    return start;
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
