/* shared_call ORDER: one call instruction reaches malloc both directly ('d') and through a function ('w'). */
#include "host.h"

static NOINLINE void *wrapped(size_t size) { return use(malloc(size)); }

static NOINLINE void call_either(void *(*volatile allocate)(size_t), size_t size) { drop(allocate(size)); }

int main(int argc, char **argv) {
    read_arguments(argc, argv);
    for (const char *letter = chosen_case; *letter; letter++)
        call_either(*letter == 'd' ? malloc : wrapped, *letter == 'd' ? 100 : 7);
    scrub_stack();
    return 0;
}
