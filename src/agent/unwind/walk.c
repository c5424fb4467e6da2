/* Successive stacks mostly share their outer frames. So a walk stops at the first frame that the last one
 * also had, checks the rest with independent loads, and looks up only the new frames in the stack tree. */
#include "agent/unwind/walk.h"

#include <sys/auxv.h>

#include "agent/unwind/modules.h"
#include "agent/unwind/rules.h"
#include "agent/unwind/stacks.h"

enum { MAX_FOREIGN_FRAME_BYTES = 16 << 20 };

/* The thread's own stack is known to be mapped. A coroutine's or a signal stack is probed page by page. */
struct reader {
    struct range safe;
    bool is_foreign;
};

static struct reader reader_at(const struct walk *walk, uintptr_t sp) {
    if (range_holds(walk->stack, sp))
        return (struct reader){{sp - ARCH_RED_ZONE_BYTES, walk->stack.end}, false};
    return (struct reader){{sp & -(uintptr_t)4096, (sp | 4095) + 1}, true};
}

static NOINLINE bool probe(struct reader *reader, uintptr_t address) {
    if (!reader->is_foreign || address - reader->safe.start > MAX_FOREIGN_FRAME_BYTES ||
        !os_is_readable(address))
        return false;
    reader->safe = (struct range){address & -(uintptr_t)4096, (address | 4095) + 1};
    return true;
}

ALWAYS_INLINE bool can_read(struct reader *reader, const uintptr_t *slot) {
    uintptr_t address = (uintptr_t)slot;
    return address % sizeof *slot == 0 &&
           (LIKELY(range_holds(reader->safe, address)) || probe(reader, address));
}

static bool read_word(void *reader, uintptr_t address, uintptr_t *word) {
    if (!can_read(reader, (const uintptr_t *)address) &&
        !(((struct reader *)reader)->is_foreign && address % sizeof *word == 0 && os_is_readable(address)))
        return false;
    *word = *(const uintptr_t *)address;
    return true;
}

/* Only new frames are looked at, so the cost does not grow with the depth of the stack. */
static void find_foreign_call(struct walk *walk, size_t kept) {
    if (walk->foreign_call_depth && walk->foreign_call_depth <= kept) return;
    struct range span = modules_foreign_calls_span;
    while (kept < walk->depth && !range_holds(span, walk->path[kept].pc)) kept++;
    walk->foreign_call_depth = kept < walk->depth ? kept + 1 : 0;
}

static uint32_t intern(struct walk *walk, size_t kept, size_t fresh) {
    size_t first_fresh = kept;
    struct stack_builder builder = {.node = kept ? walk->path[kept - 1].id : 0};
    struct walk_check *check = walk->checks + (kept ? walk->path[kept - 1].checks_end : 0);
    walk->depth = kept + fresh;
    while (fresh-- > 0) {
        struct walk_frame *frame = &walk->path[kept++];
        *frame = walk->fresh[fresh];
        frame->id = stacks_push(&builder, frame->id);
        frame->fp_depth = frame->fp_slot ? (uint16_t)kept : kept > 1 ? frame[-1].fp_depth : 0;
        if (frame->return_slot) *check++ = (struct walk_check){frame->return_slot, frame->return_word};
        if (frame->cfa_slot) *check++ = (struct walk_check){frame->cfa_slot, frame->cfa};
        if (frame->fp_slot) *check++ = (struct walk_check){frame->fp_slot, frame->fp};
        frame->checks_end = (uint16_t)(check - walk->checks);
    }
    if (modules_foreign_calls_span.end) find_foreign_call(walk, first_fresh);
    walk->is_new = builder.is_locked;
    return stacks_finish(&builder);
}

/* A runaway recursion in the program itself still shows a line of the user's. */
static NOINLINE void note_cut_stack(const struct walk *walk) {
    const struct module *program = modules_find_known(getauxval(AT_ENTRY));
    for (size_t i = 0; program && i < WALK_MAX_FRAMES; i++)
        if (range_holds(program->span, walk->fresh[i].pc)) return;
    agent_gap(GAP_STACK_DEPTH, "2,048 frames of libraries");
}

/* Starts inside the agent, since only there are all the registers known. */
static NOINLINE uint32_t walk_with_all_registers(struct walk *walk, struct caller caller) {
    uintptr_t registers[ARCH_REGISTERS] = {0};
    arch_read_registers(registers);
    size_t count = 0;
    struct reader reader = reader_at(walk, registers[ARCH_SP]);
    for (bool is_exact = false; registers[ARCH_PC] && count < WALK_MAX_FRAMES;) {
        struct cfi_row row;
        uintptr_t sp = registers[ARCH_SP];
        uint32_t frame = rules_full_row(registers[ARCH_PC], is_exact, &walk->bookmark, &row);
        bool is_on_detour = !count && range_holds(walk->detour, sp);
        if (count || (sp >= caller.sp && !is_on_detour))
            walk->fresh[count++] = (struct walk_frame){.pc = registers[ARCH_PC], .id = frame};
        if (!cfi_step(&row, registers, read_word, &reader)) break;
        if (row.is_signal_frame || is_on_detour)
            reader = reader_at(walk, registers[ARCH_SP]);
        else if (registers[ARCH_SP] < sp + !is_exact)
            break;
        is_exact = row.is_signal_frame;
    }
    if (count == WALK_MAX_FRAMES) note_cut_stack(walk);
    uint32_t node = intern(walk, 0, count);
    walk->depth = 0;
    return node;
}

/* Checks the last stack from path[top] outwards. Returns how many frames failed or lie beyond the failure. */
ALWAYS_INLINE size_t check_outer_frames(struct walk *walk, size_t top, const uintptr_t *fp_slot) {
    for (size_t depth = walk->path[top].fp_depth; depth;) {
        struct walk_frame *frame = &walk->path[depth - 1];
        if ((uintptr_t)frame->fp_slot >= walk->path[top].sp) break;
        /* It was saved by one of the inner frames, which have been replaced. */
        walk->checks[frame->checks_end - 1].slot = frame->fp_slot = fp_slot;
        depth = depth > 1 ? frame[-1].fp_depth : 0;
    }
    const struct walk_check *check = walk->checks + walk->path[top].checks_end;
#pragma GCC unroll 4
    for (; check > walk->checks; check--)
        if (UNLIKELY(*check[-1].slot != check[-1].word)) break;
    if (check == walk->checks) return 0;
    while (top && walk->checks + walk->path[top - 1].checks_end >= check) top--;
    return top + 1;
}

/* Fills in the slots that lead to the frame's caller. Returns the caller's sp, or 0 if there is none. */
ALWAYS_INLINE uintptr_t step(struct walk_frame *frame, union rule rule, const uintptr_t **fp_slot,
                             struct reader *reader) {
    uintptr_t cfa = frame->sp + rule.offset;
    const uintptr_t *saved_fp = NULL;
    if (rule.form != RULE_FROM_SP) {
        if (rule.form == RULE_OUTERMOST) return 0;
        frame->fp_slot = *fp_slot;
        frame->fp = **fp_slot;
        cfa = frame->fp + rule.offset;
        if (UNLIKELY(rule.form == RULE_REALIGNED)) {
            saved_fp = (const uintptr_t *)frame->fp;
            if (!can_read(reader, (const uintptr_t *)(frame->fp - rule.offset))) return 0;
            frame->cfa_slot = (const uintptr_t *)(frame->fp - rule.offset);
            cfa = frame->cfa = *frame->cfa_slot;
        }
        if (cfa <= frame->sp) return 0;
    }
    if (rule.fp_slot) saved_fp = (const uintptr_t *)cfa - rule.fp_slot;
    const uintptr_t *return_slot = (const uintptr_t *)cfa - rule.return_slot;
    if ((saved_fp && !can_read(reader, saved_fp)) || !can_read(reader, return_slot)) return 0;
    if (saved_fp) *fp_slot = saved_fp;
    frame->return_slot = return_slot;
    frame->return_word = *return_slot;
    return frame->return_word >= 4096 ? cfa : 0;
}

uint32_t walk_stack(struct walk *walk, struct caller caller) {
    struct reader reader = reader_at(walk, caller.sp);
    unsigned epoch = LOAD(modules_epoch);
    /* On the thread's own stack, the last walk's words can be read again in any order. */
    bool is_comparable = walk->epoch == epoch && !reader.is_foreign && walk->depth &&
                         range_holds(walk->stack, walk->path[walk->depth - 1].sp);
    size_t candidates = is_comparable ? walk->depth : 0;
    if (walk->epoch != epoch) walk->bookmark.entry = 0;
    walk->epoch = epoch;
    uintptr_t sp = caller.sp, pc = caller_pc(caller);
    const uintptr_t *fp_slot = caller.frame;
    for (size_t count = 0; count < WALK_MAX_FRAMES;) {
        while (candidates && walk->path[candidates - 1].sp < sp) candidates--;
        if (candidates && walk->path[candidates - 1].sp == sp && walk->path[candidates - 1].pc == pc &&
            candidates + count <= WALK_MAX_FRAMES) {
            size_t failed = check_outer_frames(walk, candidates - 1, fp_slot);
            if (!failed) return intern(walk, candidates, count);
            candidates = failed - 1;
        }
        union rule rule = rules_get(pc, &walk->bookmark);
        if (UNLIKELY(rule.form == RULE_COMPLEX)) return walk_with_all_registers(walk, caller);
        struct walk_frame *frame = &walk->fresh[count++];
        frame->sp = sp;
        frame->pc = pc;
        frame->id = rule.frame;
        frame->fp_slot = frame->cfa_slot = frame->return_slot = NULL;
        if (!(sp = step(frame, rule, &fp_slot, &reader))) return intern(walk, 0, count);
        pc = arch_strip_return_address(frame->return_word);
    }
    note_cut_stack(walk);
    uint32_t node = intern(walk, 0, WALK_MAX_FRAMES);
    walk->depth = 0;
    return node;
}

bool walk_may_pass_through(const struct walk *walk, uint32_t stack, struct range code, size_t frames) {
    if (!walk->depth || walk->path[walk->depth - 1].id != stack || walk->epoch != LOAD(modules_epoch) ||
        !code.end)
        return true;
    for (size_t i = walk->depth; i-- > 0 && frames-- > 0;)
        if (range_holds(code, walk->path[i].pc)) return true;
    return false;
}
