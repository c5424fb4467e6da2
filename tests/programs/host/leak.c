/* leak STATUS [clean]: loses one block. */
#include "host.h"

static NOINLINE void forget_buffer(void) {
    void *buffer = malloc(1000);
    drop(buffer);
}

int main(int argc, char **argv) {
    read_arguments(argc, argv);
    forget_buffer();
    return atoi(chosen_case);
}
