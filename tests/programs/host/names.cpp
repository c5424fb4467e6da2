/* Leaks from places whose names take work to find. */
#include <csignal>
#include <vector>

#include "host.h"

static inline __attribute__((always_inline)) void inner_inlined() {
    void *block = malloc(101);
    drop(block);
}

static inline __attribute__((always_inline)) void outer_inlined() { inner_inlined(); /* in outer_inlined */ }

static NOINLINE void holds_inlined() {
    outer_inlined(); /* in holds_inlined */
    use(nullptr);
}

namespace solver {
template <class Value> struct Grid {
    NOINLINE void resize(int count) {
        auto *cells = static_cast<Value *>(use(new Value[count]));
        if (clean) delete[] cells;
    }
};
} // namespace solver

static NOINLINE void forget_vector() {
    auto *values = static_cast<std::vector<char> *>(use(new std::vector<char>(103)));
    if (clean) delete values;
}

static NOINLINE void recurse(int depth) {
    if (depth > 1)
        recurse(depth - 1);
    else
        drop(malloc(104));
    use(nullptr);
}

static int compare_and_leak(const void *, const void *) {
    drop(malloc(105));
    return 0;
}

/* NOLINTNEXTLINE(bugprone-signal-handler): the signal is raised synchronously */
static void leak_in_handler(int) { drop(malloc(106)); }

int main(int argc, char **argv) {
    read_arguments(argc, argv);
    holds_inlined();
    solver::Grid<double>().resize(25);
    forget_vector();
    recurse(300);
    int pair[2] = {};
    qsort(pair, 2, sizeof *pair, compare_and_leak);
    signal(SIGUSR1, leak_in_handler);
    raise(SIGUSR1);
    return 0;
}
