#include "agent/sites/sites.h"

#include <string.h>

#include "agent/sites/blocks.h"
#include "agent/sites/piles.h"
#include "agent/unwind/stacks.h"

uint64_t sites_changed[MAX_SITES / 64 + 1];
uint32_t sites_made;
THREAD_LOCAL bool sites_asked_for_gpu_memory, sites_in_object_allocator;
int sites_captures_open;

/* A stack's first site hangs on its node. The others, which differ in script stack or device, are here. */
static struct index further_sites;
static unsigned ledger_generation = 1;

enum {
    KEY_FLAGS = SITE_RECLAIMED | SITE_UNSCANNABLE | SITE_VIA_CUDART | SITE_IGNORED | SITE_IN_CAPTURE,
    CONSTRUCTOR_DEPTH = 5
};

static ledger_ref call_text(struct call *call) {
    if (LOAD(call->generation) == ledger_generation) return call->text;
    lock_acquire(&stacks_lock);
    if (call->generation != ledger_generation) {
        const char *release = call->release ? call->release : "";
        call->text = ledger_allocate(strlen(call->name) + strlen(release) + 2);
        if (call->text) os_put_text(os_put_text(ledger_at(call->text), call->name) + 1, release);
        STORE(call->generation, ledger_generation);
    }
    lock_release(&stacks_lock);
    return call->text;
}

static bool is_same(uint32_t id, const struct ledger_site *wanted) {
    const struct ledger_site *site = ledger_site(id);
    return site->stack == wanted->stack && site->script_stack == wanted->script_stack &&
           site->call == wanted->call && site->kind == wanted->kind && site->device == wanted->device &&
           (site->flags & KEY_FLAGS) == wanted->flags;
}

static uint32_t variant_of(enum kind kind, int device, unsigned flags) {
    return (uint32_t)kind << 24 | (uint32_t)(uint8_t)device << 16 | flags;
}

/* Returns the site, or 0 with the free key where it belongs. */
static uint32_t search(uint32_t first, const struct ledger_site *wanted, uint64_t *key) {
    if (!first || is_same(first, wanted)) return first;
    uint64_t rest = (uint64_t)wanted->call << 32 | variant_of(wanted->kind, wanted->device, wanted->flags);
    *key = (((uint64_t)wanted->stack << 32 | wanted->script_stack) * 0xd6e8feb86659fd93ull + rest) | 1;
    uint32_t id;
    while ((id = (uint32_t)index_get(&further_sites, *key)) && !is_same(id, wanted)) *key += 2;
    return id;
}

struct origin {
    unsigned depth, flags;
};

static bool inspect_frame(const struct ledger_frame *frame, void *state) {
    struct origin *origin = state;
    enum maker maker = frame->module
                           ? ((struct ledger_module *)ledger_row(LEDGER_MODULES, frame->module))->maker
                           : MAKER_OTHER;
    if (maker == MAKER_LOADER) origin->flags = origin->depth ? SITE_CONSTRUCTOR : SITE_LOADER;
    return !origin->flags && ++origin->depth < CONSTRUCTOR_DEPTH;
}

static uint32_t find_or_add(struct ledger_site wanted) {
    if (!stacks_can_have_sites() || !wanted.call) return 0;
    uint64_t key = 0;
    uint32_t id = search(stacks_first_site(wanted.stack), &wanted, &key);
    if (id) return id;
    scripts_notice_modules();
    struct origin origin = {0};
    if (wanted.kind == KIND_HOST &&
        walk_may_pass_through(&tls.thread->walk, wanted.stack, modules_loader_span, CONSTRUCTOR_DEPTH))
        stacks_each_frame(wanted.stack, inspect_frame, &origin);
    lock_acquire(&stacks_lock);
    uint32_t first = stacks_first_site(wanted.stack);
    if (!(id = search(first, &wanted, &key)) && stacks_can_link_locked()) {
        wanted.flags |= (uint16_t)origin.flags;
        sites_made = ledger_last(LEDGER_SITES) + 1;
        if (blocks_site_base + sites_made >= MAX_SITES)
            agent_gap(GAP_TOO_MANY_SITES, NULL);
        else if ((id = ledger_append(LEDGER_SITES, &wanted)) && first)
            index_put_locked(&further_sites, key, id);
        else if (id)
            stacks_set_first_site_locked(wanted.stack, id);
    }
    lock_release(&stacks_lock);
    return id;
}

uint32_t sites_find(struct site_key key) {
    return find_or_add((struct ledger_site){.stack = key.stack,
                                            .script_stack = key.script_stack,
                                            .under = tls.under,
                                            .call = call_text(key.call),
                                            .kind = (uint8_t)key.kind,
                                            .device = (int8_t)key.device,
                                            .flags = (uint16_t)key.flags});
}

static uint32_t move(uint32_t site, struct ledger_site twin, uint64_t size_bytes) {
    twin.flags &= KEY_FLAGS;
    twin.count = twin.bytes = 0;
    twin.allocations = twin.peak_beat = 0;
    uint32_t id = find_or_add(twin);
    sites_add(site, -1, -(int64_t)size_bytes, 0);
    sites_add(id, 1, (int64_t)size_bytes, 1);
    return id;
}

uint32_t sites_move_to_twin(uint32_t site, enum site_flags flag, uint64_t size_bytes) {
    if (!site) return 0;
    struct ledger_site twin = *ledger_site(site);
    twin.flags |= flag;
    return move(site, twin, size_bytes);
}

uint32_t sites_move_to_kind(uint32_t site, enum kind kind, ledger_ref call, uint64_t size_bytes) {
    if (!site) return 0;
    struct ledger_site twin = *ledger_site(site);
    twin.kind = (uint8_t)kind;
    if (call) twin.call = call;
    return move(site, twin, size_bytes);
}

uint32_t sites_move_to_other_call(uint32_t site, uint32_t other, uint64_t size_bytes) {
    if (!site || ledger_site(site)->flags & SITE_IGNORED) return site;
    struct ledger_site twin = *ledger_site(other);
    twin.kind = ledger_site(site)->kind;
    twin.device = ledger_site(site)->device;
    twin.flags &= SITE_VIA_CUDART;
    return move(site, twin, size_bytes);
}

static uint32_t walk_after_miss(struct caller caller) {
    uint32_t stack = walk_stack(&tls.thread->walk, caller);
    memo_offer(&tls.thread->memo, caller, &tls.thread->walk);
    return stack;
}

ALWAYS_INLINE struct memo_stack *guess_stack(struct caller caller) {
    return memo_guess(&tls.thread->memo, &tls.thread->walk, caller);
}

static uint32_t stack_of(struct caller caller, struct memo_stack *guess) {
    const struct memo_stack *known = memo_confirm(&tls.thread->memo, &tls.thread->walk, caller, guess);
    return known ? known->stack : walk_after_miss(caller);
}

/* For threads_call_with_room. */
struct question {
    struct caller caller;
    struct call *call;
    struct memo_stack *known;
    enum kind kind;
    int device;
    unsigned flags;
    uint32_t answer;
};

static void answer_stack(void *state) {
    struct question *question = state;
    question->answer = stack_of(question->caller, guess_stack(question->caller));
}

uint32_t sites_stack_of(struct caller caller) {
    struct question question = {.caller = caller};
    threads_call_with_room(answer_stack, &question);
    return question.answer;
}

ALWAYS_INLINE struct recent_site *recent_site_of(uint32_t stack, uint32_t script_stack) {
    return &tls.thread->recent_sites[index_hash((uint64_t)script_stack << 32 | stack) % RECENT_SITES];
}

ALWAYS_INLINE uint32_t site_with_script_frames(uint32_t stack, uint32_t script_stack, struct call *call,
                                               enum kind kind, int device, unsigned flags) {
    uint32_t tag = sites_call_tag(call), variant = variant_of(kind, device, flags);
    struct recent_site *recent = recent_site_of(stack, script_stack);
    if (recent->stack != stack || recent->script_stack != script_stack || recent->call != tag ||
        recent->variant != variant || recent->generation != ledger_generation || !recent->site)
        *recent = (struct recent_site){
            stack,
            script_stack,
            tag,
            variant,
            ledger_generation,
            sites_find((struct site_key){stack, script_stack, call, kind, device, flags})};
    return recent->site;
}

/* In this order, each part's work hides the next part's wait for memory. */
static void answer_call(void *state) {
    struct question *question = state;
    struct memo_stack *guess = guess_stack(question->caller);
    uint32_t script_stack = scripts_stack();
    /* backward() runs on threads that have no frames. Analysis sees whether this is one of them. */
    if (question->kind == KIND_TENSOR && !script_stack) script_stack = LOAD(scripts_backward_stack);
    if (guess) __builtin_prefetch(recent_site_of(guess->stack, script_stack));
    question->answer =
        site_with_script_frames(stack_of(question->caller, guess), script_stack, question->call,
                                question->kind, question->device, question->flags);
}

uint32_t sites_of_call(struct caller caller, struct call *call, enum kind kind, int device, unsigned flags) {
    if (kind == KIND_DEVICE || kind == KIND_VMM || kind == KIND_MANAGED) sites_asked_for_gpu_memory = true;
    if (UNLIKELY(LOAD(sites_captures_open) > 0) &&
        (kind == KIND_DEVICE || kind == KIND_VMM || kind == KIND_TENSOR))
        flags |= SITE_IN_CAPTURE;
    struct question question = {caller, call, NULL, kind, device, flags, 0};
    threads_call_with_room(answer_call, &question);
    uint32_t site = question.answer;
    if (UNLIKELY(kind == KIND_MMAP && sites_in_object_allocator) && site)
        __atomic_fetch_or(&ledger_site(site)->flags, SITE_POOL_SEGMENT, __ATOMIC_RELAXED);
    return site;
}

/* What a callback's interpreter or a library's constructor allocates is no work of the foreign call's. */
static bool find_foreign_call(const struct ledger_frame *frame, void *is_found) {
    if (!frame->module) return true;
    const struct ledger_module *module = ledger_row(LEDGER_MODULES, frame->module);
    *(bool *)is_found = module->is_foreign_calls;
    return !module->is_foreign_calls && module->maker != MAKER_INTERPRETER && module->maker != MAKER_LOADER;
}

static bool is_in_foreign_call(uint32_t stack, bool was_just_walked) {
    if (scripts_min_block_bytes == SIZE_MAX) return false;
    if (!modules_foreign_calls_span.end ||
        (was_just_walked && !walk_may_be_in_foreign_call(&tls.thread->walk)))
        return false;
    bool is_found = false;
    stacks_each_frame(stack, find_foreign_call, &is_found);
    return is_found;
}

static uint32_t site_of_block(struct caller caller, struct call *call, struct memo_stack *known) {
    uint32_t stack = known ? known->stack : walk_after_miss(caller);
    /* The memo does not get this site, since other lines of the script have the same native stack. */
    if (is_in_foreign_call(stack, !known))
        return site_with_script_frames(stack, scripts_stack(), call, KIND_HOST, -1, 0);
    uint32_t site = sites_find((struct site_key){stack, 0, call, KIND_HOST, -1, 0});
    if (known) {
        known->call = sites_call_tag(call);
        known->site = site;
    }
    return site;
}

static void answer_block(void *state) {
    struct question *question = state;
    question->answer = site_of_block(question->caller, question->call, question->known);
}

uint32_t sites_of_block_slowly(struct caller caller, struct call *call, struct memo_stack *known) {
    struct question question = {.caller = caller, .call = call, .known = known};
    threads_call_with_room(answer_block, &question);
    return question.answer;
}

void sites_add(uint32_t site, int64_t count, int64_t bytes, uint64_t allocations) {
    if (!site) return;
    struct ledger_site *totals = ledger_site(site);
    /* In order with the bit's load, or the sampler could clear the bit and still read the old totals. */
    int64_t now = count ? __atomic_add_fetch(&totals->count, count, __ATOMIC_SEQ_CST) : 0,
            before = now - count;
    if (bytes) now = __atomic_add_fetch(&totals->bytes, bytes, __ATOMIC_SEQ_CST), before = now - bytes;
    if (UNLIKELY(piles_are_watched && now > before && (now ^ before) > before)) piles_note_doubling(site);
    if (allocations) ADD(totals->allocations, allocations);
    uint64_t bit = 1ull << site % 64;
    if ((count || bytes) && !(__atomic_load_n(&sites_changed[site / 64], __ATOMIC_SEQ_CST) & bit))
        __atomic_fetch_or(&sites_changed[site / 64], bit, __ATOMIC_RELEASE);
}

/* Most of a large program's sites allocate once. Their rows are in the cache now, and won't be when a counter
 * would be evicted. */
bool sites_claim_counter(union ledger_counter *slot, uint32_t site) {
    union ledger_counter old = *slot;
    uint32_t old_site = ledger_counter_site(old, site % LEDGER_COUNTERS);
    if (old_site != site && LOAD(ledger_site(site)->allocations) < 2) return false;
    if (!(old.allocations | old.frees)) return true;
    STORE(slot->word, 0);
    sites_add(old_site, old.allocations - old.frees, old.bytes, old.allocations);
    return true;
}

void sites_reset_in_child(void) {
    stacks_reset_in_child();
    piles_reset_in_child();
    index_free(&further_sites);
    memset(sites_changed, 0, (sites_made / 64 + 1) * sizeof *sites_changed);
    sites_made = 0;
    ledger_generation++;
}
