/* Each hazard loses or keeps blocks in an awkward place. Any may run on any thread, beside any other. */
#pragma once

#include <pthread.h>
#include <stddef.h>

// clang-format off
#define HAZARDS(X) \
    X(forking) X(vforking) X(closing_descriptors) X(changing_folder) X(blocking_signals) X(many_threads) \
    X(taking_snapshot) X(in_handler) X(on_alternate_stack) X(in_coroutine) X(after_exception) \
    X(after_longjmp) X(under_jit) X(under_frameless_jit) X(deep_recursion) X(reusing_addresses) \
    X(deep_binding) X(unreadable_pages) X(sparse_mapping)
// clang-format on

#define X(name) void name();
HAZARDS(X)
#undef X

struct settings {
    const char *program, *plugins[3];
    int thread_count;
    bool frees_all;
};
extern settings run;

/* Every block is counted, and each process prints its counts as it ends. */
void lose_block();
void lose_block_of(void *(*allocate)(size_t));
void *keep_block();
void forget_counts();
void print_counts();

pthread_t start_thread(void *(*work)(void *), void *argument);
void *map_pages(size_t size_bytes);
