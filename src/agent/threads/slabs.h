/* The memory of threads' records. Many share one mapping, since the kernel lets a process have only so many
 * (vm.max_map_count), and the program may need them all. */
#pragma once

#include "agent/threads/threads.h"

/* A zeroed record, with its signal stack and the room for its memo; or NULL. Under the threads' lock. */
struct thread *slabs_take_locked(void);
