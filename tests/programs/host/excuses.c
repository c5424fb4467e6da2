/* excuses CASE: calls excuses_library.c, which loses a block in each of the ways that a library can. */
#include "host.h"

void library_lose(void), library_once(void), library_work(void), library_use_at_exit(void);

int main(int argc, char **argv) {
    read_arguments(argc, argv);
    if (is_case("plain")) library_lose();
    if (is_case("once")) library_once();
    if (is_case("exit")) library_use_at_exit();
    for (volatile int i = 0; i < 300 && (is_case("again") || (is_case("first") && !i)); i++) {
        library_work();
        usleep(3000);
    }
    scrub_stack();
    return 0;
}
