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

static bool texts_are_same(const char *a, const char *b) { return a == b || text_is(a ? a : "", b ? b : ""); }

static int64_t offset_in_key(const struct place *place, bool with_lines) {
    return place->module && (with_lines || !place->function) ? place->offset : 0;
}

static bool places_are_same(const struct place *a, const struct place *b, bool with_lines) {
    if (!texts_are_same(a->function, b->function) || !a->file != !b->file) return false;
    if (a->file)
        return text_is(path_file_name(a->file), path_file_name(b->file)) &&
               (!with_lines || a->line == b->line);
    return offset_in_key(a, with_lines) == offset_in_key(b, with_lines) &&
           (a->function || texts_are_same(a->module, b->module));
}

bool stacks_are_same(struct stack a, struct stack b, bool with_lines) {
    if (a.count != b.count) return false;
    for (size_t i = 0; a.places != b.places && i < a.count; i++)
        if (!places_are_same(&a.places[i], &b.places[i], with_lines)) return false;
    return true;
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
