/* Sorts what is unmarked into leaders and what they hold, and totals every state per site.
 *
 * As in Valgrind, each unmarked thing in turn becomes a leader and claims all that it points to, earlier
 * leaders included. So a lost cycle gets exactly one. A second pass credits the final leaders. */
#include "agent/os/ledger_writer.h"
#include "agent/scan/state.h"

struct claim {
    struct scan *scan;
    const uint8_t *leader;
    uint32_t leader_site; /* 0 in the first pass. */
    bool sees_resources;
};

static void add_lost(struct scan *scan, uint32_t site, uint32_t leader, uint64_t bytes, bool thread_exited) {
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

/* NVIDIA's blocks point at every resource, so they lead to none. */
static void push_block(struct scan *scan, struct block block) {
    SCAN_PUSH(scan, &scan->queue, struct work, {block.address, block.address + block.size_bytes}, 0,
              !targets_is_nvidias(scan, block.site));
}

static void take_block_at(struct claim *claim, uintptr_t value) {
    struct block block;
    if (targets_may_be_block(value) && targets_find_block(claim->scan, value, &block) &&
        take(claim, targets_mark_of(block.address), block.site, block.size_bytes, false))
        push_block(claim->scan, block);
}

static void push_resource(struct claim *claim, const struct scanned_resource *resource) {
    SCAN_PUSH(claim->scan, &claim->scan->queue, struct work, resource->contents, 0, true);
    if (!kind_is_memory(ledger_site(resource->site)->kind)) take_block_at(claim, resource->value);
}

static void take_resource(void *claim, struct scanned_resource *resource, uintptr_t offset,
                          bool any_offset_will_do) {
    if (take(claim, &resource->mark, resource->site, resource->bytes, resource->thread_exited))
        push_resource(claim, resource);
}

static void read_words(void *state, const uintptr_t *word, const uintptr_t *end) {
    struct claim *claim = state;
    for (; word < end; word++) {
        if (claim->sees_resources && targets_may_be_resource(claim->scan, *word))
            targets_each_resource_at(claim->scan, *word, (uintptr_t)word, take_resource, claim);
        take_block_at(claim, *word);
    }
}

static void follow(struct claim *claim) {
    for (struct vector *stack = &claim->scan->queue; stack->count;) {
        struct work work = ((struct work *)stack->items)[--stack->count];
        claim->sees_resources = work.is_certain;
        pages_visit(claim->scan, work.span, read_words, claim);
    }
}

static void elect_block(struct scan *scan, struct block block, uint8_t *mark) {

    *mark = LEADER;

    push_block(scan, block);
    follow(&(struct claim){scan, mark, 0, false});
}

static void credit_block(struct scan *scan, struct block block, uint8_t *mark) {

    add_lost(scan, block.site, 0, block.size_bytes, false);
    push_block(scan, block);
    follow(&(struct claim){scan, mark, block.site, false});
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
        if (is_second_pass) add_lost(scan, resource->site, 0, resource->bytes, resource->thread_exited);
        struct claim claim = {scan, &resource->mark, is_second_pass ? resource->site : 0, false};
        push_resource(&claim, resource);
        follow(&claim);
    }
}

/* Resources go first, so that a handle leads the blocks behind it. */
void lost_tally(struct scan *scan) {
    lead_resources(scan, false);
    targets_each_block(elect_block, scan, UNREACHED);
    lead_resources(scan, true);
    targets_each_block(credit_block, scan, LEADER);
}
