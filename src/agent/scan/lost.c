/* Sorts what is unmarked into leaders and what they hold, and totals every state per site.
 *
 * As in Valgrind, each unmarked thing in turn becomes a leader and claims all that it points to, earlier
 * leaders included. So a lost cycle gets exactly one. A second pass credits the final leaders.
 *
 * A leader is called a cycle if something that it holds points back at its start. A pointer into its middle
 * does not count: that is how the nodes of a std::map refer to the object that they belong to. */
#include "agent/os/ledger_writer.h"
#include "agent/scan/state.h"

/* Unmarked memory whose words have yet to be read. */
struct lost_memory {
    struct range span;
    enum owner owner;
};

struct claim {
    struct scan *scan;
    const uint8_t *leader;
    uint32_t leader_site; /* 0 in the first pass. */
    struct lost_memory reading;
    uintptr_t leader_start; /* Of a block or pinned memory in the second pass, or else 0. */
    bool is_past_leader, is_cycle;
};

static uint32_t add_lost(struct scan *scan, uint32_t site, uint32_t leader, uint64_t bytes,
                         bool thread_exited) {
    uint64_t key = (uint64_t)leader << 32 | site;
    uint32_t row = (uint32_t)index_get(&scan->lost_rows, key);
    if (!row) {
        row =
            ledger_append(LEDGER_RESULTS,
                          &(struct ledger_result){
                              .site = site, .leader = leader, .reach = leader ? REACH_INDIRECT : REACH_LOST});
        if (!row || !index_put_locked(&scan->lost_rows, key, row)) scan->out_of_memory = true;
    }
    scan_count(row, 1, bytes, thread_exited);
    return row;
}

/* Returns whether its contents must now be read. */
static bool take(struct claim *claim, uint8_t *mark, uint32_t site, uint64_t bytes, bool thread_exited) {
    enum mark state = *mark & MARK_STATE;
    if (claim->leader_site) {
        if (state != INDIRECT) return false;
        *mark = TALLIED;
        add_lost(claim->scan, site, claim->leader_site, bytes, thread_exited);
        return true;
    }
    if (mark == claim->leader || (state != UNREACHED && state != LEADER)) return false;
    *mark = INDIRECT;
    return state == UNREACHED;
}

static void push(struct scan *scan, struct range span, uint32_t site) {
    SCAN_PUSH(scan, &scan->lost_queue, struct lost_memory, span, targets_owner(scan, site));
}

static void push_block(struct scan *scan, struct block block) {
    push(scan, (struct range){block.address, block.address + block.size_bytes}, block.site);
}

static void take_block_at(struct claim *claim, uintptr_t value) {
    struct block block;
    if (targets_may_be_block(value) && targets_find_block(claim->scan, value, &block) &&
        take(claim, targets_mark_of(block.address), block.site, block.size_bytes, false))
        push_block(claim->scan, block);
}

struct pushing {
    struct scan *scan;
    uint32_t site;
};

static void push_span(void *state, struct range span) {
    push(((struct pushing *)state)->scan, span, ((struct pushing *)state)->site);
}

static void push_resource(struct claim *claim, const struct scanned_resource *resource) {
    roots_each_of_resource(claim->scan, resource, push_span, &(struct pushing){claim->scan, resource->site});
    if (!kind_is_memory(ledger_site(resource->site)->kind)) take_block_at(claim, resource->value);
}

/* The driver's memory points at every resource, and a library's at those that the program lent it. */
static bool leads_to(enum owner owner, const struct scanned_resource *resource) {
    return owner == OWNER_OTHER || (owner == OWNER_LIBRARY && resource->is_librarys);
}

static void take_resource(void *state, struct scanned_resource *resource, uintptr_t offset,
                          bool any_offset_will_do) {
    struct claim *claim = state;
    if (!leads_to(claim->reading.owner, resource) || resource->running_tid) return;
    if (take(claim, &resource->mark, resource->site, resource->bytes, resource->thread_exited))
        push_resource(claim, resource);
}

/* Most blocks that point at their own start are an empty list's head. But a shared_ptr to an object from
 * make_shared is a pointer into the block and then one to its start, where a vtable pointer lies. */
static bool is_shared_ptr_to_self(const struct claim *claim, const uintptr_t *slot) {
    struct range block = claim->reading.span;
    return (uintptr_t)slot > block.start && slot[-1] > block.start && slot[-1] < (uintptr_t)slot &&
           interior_is_vtable(claim->scan, *(const uintptr_t *)block.start);
}

static void note_way_back(struct claim *claim, const uintptr_t *slot) {
    if (claim->is_past_leader || is_shared_ptr_to_self(claim, slot)) claim->is_cycle = true;
}

static void read_words(void *state, const uintptr_t *word, const uintptr_t *end) {
    struct claim *claim = state;
    for (; word < end; word++) {
        if (targets_may_be_resource(claim->scan, *word))
            targets_each_resource_at(claim->scan, *word, (uintptr_t)word, take_resource, claim);
        take_block_at(claim, *word);
        if (UNLIKELY(*word == claim->leader_start) && *word) note_way_back(claim, word);
    }
}

static void follow(struct claim *claim) {
    for (struct vector *stack = &claim->scan->lost_queue; stack->count;) {
        claim->reading = ((struct lost_memory *)stack->items)[--stack->count];
        pages_visit(claim->scan, claim->reading.span, read_words, claim);
        claim->is_past_leader = true;
    }
}

static void flag_if_cycle(const struct claim *claim, uint32_t row) {
    if (row && claim->is_cycle)
        ((struct ledger_result *)ledger_row(LEDGER_RESULTS, row))->flags |= RESULT_CYCLE;
}

static void elect_block(struct scan *scan, struct block block, uint8_t *mark) {
    *mark = LEADER;
    push_block(scan, block);
    follow(&(struct claim){.scan = scan, .leader = mark});
}

static void copy_word(void *copy, const uintptr_t *word, const uintptr_t *end) { *(uintptr_t *)copy = *word; }

/* SQLite and others keep a block's size in its first word, and point past that. The program may have made the
 * block unreadable. */
static uintptr_t address_in_use(const struct scan *scan, struct block block) {
    uintptr_t first_word = 0, past_prefix = block.address + sizeof first_word;
    if (block.size_bytes <= sizeof first_word) return block.address;
    pages_visit(scan, (struct range){block.address, past_prefix}, copy_word, &first_word);
    return first_word == block.size_bytes - sizeof first_word ? past_prefix : block.address;
}

static void credit_block(struct scan *scan, struct block block, uint8_t *mark) {
    uint32_t row = add_lost(scan, block.site, 0, block.size_bytes, false);
    struct claim claim = {
        .scan = scan, .leader = mark, .leader_site = block.site, .leader_start = address_in_use(scan, block)};
    push_block(scan, block);
    follow(&claim);
    flag_if_cycle(&claim, row);
}

static void lead_resources(struct scan *scan, bool is_second_pass) {
    struct scanned_resource *resources = scan->resources.items;
    for (struct scanned_resource *resource = resources; resource < resources + scan->resources.count;
         resource++) {
        if (!resource->site) continue;
        if (!is_second_pass && (resource->mark == POSSIBLE || resource->mark == REACHABLE))
            scan_count(scan->sites[resource->site].rows[resource->mark == REACHABLE], 1, resource->bytes,
                       resource->thread_exited);
        if (resource->mark != (is_second_pass ? LEADER : UNREACHED)) continue;
        resource->mark = LEADER;
        struct claim claim = {.scan = scan, .leader = &resource->mark};
        uint32_t row = 0;
        if (is_second_pass) {
            row = add_lost(scan, resource->site, 0, resource->bytes, resource->thread_exited);
            claim.leader_site = resource->site;
            claim.leader_start = resource->contents.end && !resource->is_mapping ? resource->value : 0;
        }
        push_resource(&claim, resource);
        follow(&claim);
        flag_if_cycle(&claim, row);
    }
}

/* Resources go first, so that a handle leads the blocks behind it. */
void lost_tally(struct scan *scan) {
    lead_resources(scan, false);
    targets_each_block(elect_block, scan, UNREACHED);
    lead_resources(scan, true);
    targets_each_block(credit_block, scan, LEADER);
}
