/* Between scripts.c and the reader of each language. A reader runs no script and takes no lock of the
 * interpreter's: a thread's own frames can't change while it is inside a hook. Needs agent_enter. */
#pragma once

#include "agent/frames/scripts.h"
#include "agent/threads/threads.h"
#include "agent/unwind/modules.h"
#include "agent/unwind/stacks.h"

/* These return whether the module is an interpreter that can be read. */
bool python_attach(const struct module *module);
bool r_attach(const struct module *module);

/* These store frame ids from the innermost, and return their number. */
size_t python_read_frames(uint32_t *frames);
size_t r_read_frames(uint32_t *frames);

/* Only once it is attached. These are safe anywhere. */
bool python_is_finalising(void);
int (*python_finalising_test(void))(void);
bool python_is_free_threaded(void);
bool python_uses_mimalloc(void); /* By PYTHONMALLOC, which -E makes Python ignore. */
size_t python_header_bytes(void);
const void *python_int_type(void);
void *const *python_locals_of(const char *frame_object); /* Only before 3.13. */

/* PyTorch's backward() allocates as it begins, with the first as its innermost frame. The second is the
 * outermost frame of the Python that its own thread then runs. */
enum frame_role { FRAME_CALLS_BACKWARD, FRAME_RUN_BY_BACKWARD, FRAME_ROLE_COUNT };
void scripts_note_role(uint32_t id, enum frame_role role);

/* The id of a frame, or 0 on failure. The texts are copied. `file` may be NULL. */
uint32_t scripts_frame(const char *language, const char *function, const char *file, uint32_t line,
                       bool is_entry);

/* A fixed-size cache from a well-mixed hash to a frame's id. A miss gives 0, and costs a search of the code's
 * line table. So each hash has two slots, or two frames of one loop would often evict each other. */
enum {
    SCRIPT_CACHE_SLOTS = 1 << 15,
    SCRIPT_ID_BITS = STACKS_FRAME_BITS,
    SCRIPT_ID_MASK = (1 << SCRIPT_ID_BITS) - 1
};
extern uint64_t scripts_cache[SCRIPT_CACHE_SLOTS];

ALWAYS_INLINE uint32_t scripts_recall(uint64_t hash) {
    uint64_t entry = LOAD(scripts_cache[hash % SCRIPT_CACHE_SLOTS]);
    if (UNLIKELY((entry ^ hash) >> SCRIPT_ID_BITS))
        entry = LOAD(scripts_cache[hash % SCRIPT_CACHE_SLOTS ^ 1]);
    return UNLIKELY((entry ^ hash) >> SCRIPT_ID_BITS) ? 0 : entry & SCRIPT_ID_MASK;
}

ALWAYS_INLINE void scripts_remember(uint64_t hash, uint32_t frame) {
    size_t slot = hash % SCRIPT_CACHE_SLOTS;
    uint64_t evicted = LOAD(scripts_cache[slot]);
    if (evicted) STORE(scripts_cache[slot ^ 1], evicted);
    STORE(scripts_cache[slot], (hash & ~(uint64_t)SCRIPT_ID_MASK) | frame);
}

ALWAYS_INLINE uint64_t scripts_mix(uint64_t hash, uint64_t word) {
    hash = (hash ^ word) * 0xd6e8feb86659fd93ull;
    return hash ^ hash >> 32;
}

#define FIELD(type, object, offset) (*(type const *)((const char *)(object) + (offset)))
