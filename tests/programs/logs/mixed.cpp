// One leak of each shape that Valgrind and LeakSanitizer tell apart. With an argument, it ends by a signal.
#include <csignal>
#include <cstdlib>
#include <cstring>

#define NOINLINE __attribute__((noinline))

void *volatile sink, *volatile kept;

namespace shop {
struct Cart {
    NOINLINE void fill(int count) { sink = new int[count]; }
};
} // namespace shop

extern "C" {
NOINLINE void lose_list() {
    void **head = static_cast<void **>(malloc(40));
    sink = head;
    *head = malloc(300);
}
NOINLINE void lose_name(const char *name) { sink = strdup(name); }
NOINLINE void keep_table() { kept = malloc(64); }

// Dead frames would otherwise keep the lost blocks reachable.
NOINLINE void wipe_stack() {
    volatile char room[4096];
    for (volatile char &byte : room) byte = 0;
}
}

int main(int argc, char **) {
    shop::Cart().fill(25);
    lose_list();
    lose_name("eleven long");
    keep_table();
    sink = nullptr;
    wipe_stack();
    if (argc > 1) raise(SIGTERM);
}
