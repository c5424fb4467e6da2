/* Tells apart what the driver takes for kernels: their code, their local memory and the device heap. These
 * call the driver, so they are used outside the agent and never from inside a request. */
#pragma once

#include <stdint.h>

/* For a launch that made requests. */
void kernel_memory_after_launch(uintptr_t kernel);

/* For just before the current context ends. Notes a limit if its kernels have called malloc. */
void kernel_memory_check_heap(void);
