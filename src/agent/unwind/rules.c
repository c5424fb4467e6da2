#include "agent/unwind/rules.h"

#include "agent/os/ledger_writer.h"
#include "agent/unwind/modules.h"
#include "agent/unwind/stacks.h"

struct index rules;

/* Only the frames that `rules` does not lead to: interrupted ones, and those of code that has gone. */
static struct index other_frames;
static bool saw_generated_code;

enum {
    WORD = sizeof(uintptr_t),
    MAX_OFFSET = (1 << ARCH_RULE_OFFSET_BITS) - 1,
    MAX_SLOT = (1 << ARCH_RULE_SLOT_BITS) - 1,
};

static uint64_t key_of(const struct ledger_frame *frame) {
    return (uint64_t)frame->module << 49 | (uint64_t)frame->is_exact << 48 |
           (frame->offset & ((1ull << 48) - 1));
}

static uint32_t find_or_add_frame_locked(const struct ledger_frame *frame) {
    uint32_t id = (uint32_t)index_get(&other_frames, key_of(frame));
    return id || !stacks_can_add_frame_locked() ? id : ledger_append(LEDGER_FRAMES, frame);
}

static struct ledger_frame describe(uintptr_t pc, bool is_exact, struct cfi_progress *bookmark,
                                    struct cfi_row *row) {
    uintptr_t inside = is_exact ? pc : pc - 1;
    const struct module *module = modules_find(inside);
    if (!module) saw_generated_code = true;
    bool has_tables = module && cfi_find(module->eh_frame_hdr, module->span, inside, bookmark, row);
    if ((!has_tables || row->is_signal_frame) && arch_signal_row(pc, row)) has_tables = true;
    if (!has_tables) arch_guess_row(inside, module ? module->init : 0, module ? module->fini : 0, row);
    return (struct ledger_frame){module ? module->id : 0, is_exact, module ? pc - module->bias : pc};
}

uint32_t rules_full_row(uintptr_t pc, bool is_exact, struct cfi_progress *bookmark, struct cfi_row *row) {
    struct ledger_frame frame = describe(pc, is_exact, bookmark, row);
    if (!is_exact) return rules_get(pc, bookmark).frame;
    uint32_t id = (uint32_t)index_get(&other_frames, key_of(&frame));
    if (id) return id;
    lock_acquire(&stacks_lock);
    if ((id = find_or_add_frame_locked(&frame))) index_put_locked(&other_frames, key_of(&frame), id);
    lock_release(&stacks_lock);
    return id;
}

/* 0 if the rule is not a nearby slot. */
static unsigned slot_of(struct cfi_rule rule) {
    bool fits = rule.how == CFI_AT_OFFSET && rule.operand < 0 && rule.operand >= -MAX_SLOT * (int64_t)WORD &&
                rule.operand % WORD == 0;
    return fits ? (unsigned)(-rule.operand / WORD) : 0;
}

static union rule simplify(const struct cfi_row *row) {
    struct cfi_rule fp = row->rules[ARCH_FP];
    union rule rule = {.form = RULE_COMPLEX,
                       .return_slot = slot_of(row->rules[row->return_register]),
                       .fp_slot = slot_of(fp)};
    if (row->rules[row->return_register].how == CFI_UNDEFINED) return (union rule){.form = RULE_OUTERMOST};
    if (row->is_signal_frame || row->is_cfa_guessed || !rule.return_slot ||
        row->rules[ARCH_SP].how != CFI_SAME)
        return rule;
    int64_t offset = row->cfa_offset, fp_offset;
    enum rule_form form;
    if (row->cfa_expression) {
        if (!cfi_is_frame_relative(row->cfa_expression, true, &offset) || fp.how != CFI_AT_EXPRESSION ||
            !cfi_is_frame_relative((const uint8_t *)fp.operand, false, &fp_offset) || fp_offset != 0)
            return rule;
        form = RULE_REALIGNED;
        offset = -offset;
    } else {
        if ((row->cfa_register != ARCH_SP && row->cfa_register != ARCH_FP) ||
            (fp.how != CFI_SAME && !rule.fp_slot))
            return rule;
        form = row->cfa_register == ARCH_SP ? RULE_FROM_SP : RULE_FROM_FP;
    }
    if (offset <= 0 || offset > MAX_OFFSET) return rule;
    rule.form = form;
    rule.offset = (uint64_t)offset;
    return rule;
}

union rule rules_compute(uintptr_t return_address, struct cfi_progress *bookmark) {
    struct cfi_row row;
    struct ledger_frame frame = describe(return_address, false, bookmark, &row);
    lock_acquire(&stacks_lock);
    union rule rule = {index_get(&rules, return_address)};
    if (!rule.word) {
        rule = simplify(&row);
        rule.frame = find_or_add_frame_locked(&frame);
        index_put_locked(&rules, return_address, rule.word);
    }
    lock_release(&stacks_lock);
    return rule;
}

/* A library that is loaded again must get the same frames, or each load would have sites of its own. */
static void keep_frame_locked(uint64_t word) {
    uint32_t id = (union rule){word}.frame;
    if (id) index_put_locked(&other_frames, key_of(ledger_row(LEDGER_FRAMES, id)), id);
}

void rules_forget(struct range span) {
    lock_acquire(&stacks_lock);
    index_erase_locked(&rules, span.start, span.end + 1, keep_frame_locked);
    ADD(modules_epoch, 1);
    lock_release(&stacks_lock);
}

void rules_forget_generated(struct range span) {
    if (saw_generated_code) rules_forget(span);
}

void rules_reset_in_child(void) {
    index_free(&rules);
    index_free(&other_frames);
}
