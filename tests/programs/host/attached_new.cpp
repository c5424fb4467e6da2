/* Deletes with sizes, which jemalloc and tcmalloc trust, while one line grows. See tests/attaching.py. */
#include <poll.h>
#include <sys/prctl.h>

#include <string>
#include <vector>

#include "host/host.h"

struct Node {
    Node *next;
    char bytes[65528];
};

int main() {
    prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
    REQUIRE(write(STDOUT_FILENO, "ready\n", 6) == 6);
    std::vector<std::string> texts(512);
    uint64_t state = 1;
    Node *head = nullptr;
    for (pollfd input = {STDIN_FILENO, POLLIN, 0}; poll(&input, 1, 2) == 0;) {
        for (int i = 0; i < 100; i++) {
            std::string &text = texts[random_below(&state, 512)];
            REQUIRE(text.find_first_not_of((char)text.size()) == std::string::npos);
            size_t length = random_below(&state, 130);
            std::string(length, (char)length).swap(text);
        }
        head = (Node *)use(new Node{head, {}}); /* kept */
    }
}
