#include "capture/arguments.h"

#include "catalog/secrets.h"

void arguments_hide_secrets(struct arena *arena, struct process *process) {
    SCRATCH_ARENA(scratch);
    size_t length = 0;
    ARRAY_EACH(argument, process->arguments) length += strlen(argument->text) + 1;
    char *joined = arena_allocate(&scratch, length + 1), *end = joined;
    ARRAY_EACH(argument, process->arguments) end = stpcpy(end, argument->text) + 1;
    /* A secret's mask is never longer than the secret and its name together. */
    char *shown = arena_allocate(arena, 2 * length + 1);
    secrets_hide(shown, 2 * length, joined, length);
    ARRAY_EACH(argument, process->arguments) {
        argument->text = shown;
        shown += strlen(shown) + 1;
    }
}
