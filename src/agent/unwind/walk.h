/* Walks the calling thread's stack and returns its id. Needs agent_enter. */
#pragma once

#include "agent/agent.h"
#include "agent/unwind/cfi.h"

/* Of a deeper stack the innermost frames are kept. */
enum { WALK_MAX_FRAMES = 2048, WALK_WORDS_PER_FRAME = 3 };

/* Where a hook was called from. The agent is built with frame pointers, so `frame` is {fp, return address}.
 */
struct caller {
    const uintptr_t *frame;
    uintptr_t sp;
};
#define CALLER ((struct caller){__builtin_frame_address(0), (uintptr_t)__builtin_dwarf_cfa()})

ALWAYS_INLINE uintptr_t caller_pc(struct caller caller) { return arch_strip_return_address(caller.frame[1]); }

/* A frame, and the words that were read to get from it to its caller. A slot is NULL if it was not read. */
struct walk_frame {
    uintptr_t sp, pc;
    const uintptr_t *fp_slot, *cfa_slot, *return_slot;
    uintptr_t fp, cfa, return_word;
    uint32_t id;       /* The frame's while it is new, then its node's. */
    uint16_t fp_depth; /* Of the nearest frame, from this one outwards, that has an fp_slot; or 0. */
    uint16_t checks_end;
};

/* The slots and their words once more, packed, since most of a walk's time goes to checking them. A frame's
 * come in the order return, cfa, fp: the reverse of that in which they were read. */
struct walk_check {
    const uintptr_t *slot;
    uintptr_t word;
};

struct walk {
    struct range stack;
    unsigned epoch;
    size_t depth; /* Of `path`, which is 0 unless the same words are sure to give the same stack. */
    size_t foreign_call_depth; /* Of the outermost frame in modules_foreign_calls_span, or 0. */
    bool is_new;               /* The last stack had never been seen. */
    struct range detour;       /* The stack that the agent has left the caller's for, if it has. */
    struct cfi_progress bookmark;
    struct walk_frame path[WALK_MAX_FRAMES]; /* The last stack, from the outermost frame. */
    struct walk_check checks[WALK_MAX_FRAMES * WALK_WORDS_PER_FRAME];
    struct walk_frame fresh[WALK_MAX_FRAMES];
};

uint32_t walk_stack(struct walk *walk, struct caller caller);

/* False only if `stack` is the last one walked, and none of its innermost frames lies in `code`. */
bool walk_may_pass_through(const struct walk *walk, uint32_t stack, struct range code, size_t frames);

/* False only if the stack just walked has no frame of ctypes, cffi or libffi. */
ALWAYS_INLINE bool walk_may_be_in_foreign_call(const struct walk *walk) {
    return !walk->depth || walk->foreign_call_depth;
}
