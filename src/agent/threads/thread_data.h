/* Where each thread's thread-local data lies, and which parts of it are NVIDIA's: the driver keeps the
 * current context there. Ranges are relative to the thread's `tls`. Reading is safe anywhere. */
#pragma once

#include <pthread.h>

#include "agent/unwind/modules.h"

/* These two need agent_enter. `allocator_code` is the module that replaces malloc, or empty. */
void thread_data_init(struct range allocator_code);
void thread_data_note_key(pthread_key_t key, const struct module *creator);

/* The static thread-local variables and the thread's descriptor. */
struct range thread_data_span(void);

/* Of a replacement for malloc. jemalloc keeps rounded addresses there, which point into large blocks. */
struct range thread_data_of_allocator(void);

struct nvidia_thread_data {
    struct range span;
    bool is_drivers;
    uintptr_t if_cudart_at; /* If not 0, it counts only if the module at this address has cudart linked in. */
};
const struct nvidia_thread_data *thread_data_of_nvidia(size_t *count);
