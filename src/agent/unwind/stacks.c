/* Most nodes need no link from their parent: they were made just after it, or are the first with their frame.
 * The others hang in the parent's digital search tree on their frame ids. Unlike one large hash table it
 * never has to be rebuilt, and what a new stack touches lies side by side. */
#include "agent/unwind/stacks.h"

#include "agent/os/dense.h"
#include "agent/os/ledger_writer.h"

/* A node's head is 0, its tree's root, or ONLY_SITE with a site. In a tree, the site's key is SITE_KEY. */
#define ONLY_SITE 0x80000000u
#define SITE_KEY UINT32_MAX

struct branch {
    uint32_t key, value;
    uint32_t below[2];
};

/* A frame's first node, and that node's parent. */
union first_use {
    uint64_t word;
    struct {
        uint32_t parent, node;
    };
};

enum { CHUNK_BYTES = 4 << 20, MAX_CHUNKS = 1024 };

/* Rows never move, since readers take no lock. */
struct rows {
    char *chunks[MAX_CHUNKS];
};

struct lock stacks_lock;
static struct rows heads, branches, first_uses;
static uint32_t branch_count;

ALWAYS_INLINE void *row_at(const struct rows *rows, size_t offset) {
    return rows->chunks[offset / CHUNK_BYTES] + offset % CHUNK_BYTES;
}
ALWAYS_INLINE uint32_t *head_of(uint32_t node) { return row_at(&heads, node * sizeof(uint32_t)); }
ALWAYS_INLINE struct branch *branch_at(uint32_t id) { return row_at(&branches, id * sizeof(struct branch)); }

ALWAYS_INLINE bool make_room_locked(struct rows *rows, size_t offset) {
    size_t chunk = offset / CHUNK_BYTES;
    if (UNLIKELY(chunk >= MAX_CHUNKS)) {
        agent_gap(GAP_TOO_MANY_SITES, NULL);
        return false;
    }
    if (LIKELY(rows->chunks[chunk])) return true;
    char *fresh = os_map(CHUNK_BYTES);
    /* A small program never fills the first. */
    if (fresh && chunk > 0) dense_use_huge_pages(fresh, CHUNK_BYTES);
    STORE(rows->chunks[chunk], fresh);
    return fresh;
}

/* The link to the branch with this key, or the empty one where it belongs. */
ALWAYS_INLINE uint32_t *descend(uint32_t *link, uint32_t key, uint32_t *id) {
    for (uint32_t bits = key; (*id = LOAD(*link)) && branch_at(*id)->key != key; bits >>= 1)
        link = &branch_at(*id)->below[bits & 1];
    return link;
}

ALWAYS_INLINE uint32_t look_up(uint32_t node, uint32_t key) {
    uint32_t head = LOAD(*head_of(node)), id;
    if (head & ONLY_SITE) return key == SITE_KEY ? head & ~ONLY_SITE : 0;
    descend(&head, key, &id);
    return id ? branch_at(id)->value : 0;
}

bool stacks_can_add_frame_locked(void) {
    if (ledger_last(LEDGER_FRAMES) < (1 << STACKS_FRAME_BITS) - 1) return true;
    agent_gap(GAP_FIXED_LIMIT, "16 million places in code");
    return false;
}

/* Asked first, since a row that could not be linked would be made again at every allocation. */
bool stacks_can_link_locked(void) {
    return make_room_locked(&branches, (branch_count + 2) * sizeof(struct branch));
}

static void add_branch_locked(uint32_t *link, uint32_t key, uint32_t value) {
    *branch_at(++branch_count) = (struct branch){key, value, {0, 0}};
    STORE(*link, branch_count);
}

static void link_locked(uint32_t node, uint32_t key, uint32_t value) {
    uint32_t *head = head_of(node), id;
    if (!*head && key == SITE_KEY) return STORE(*head, ONLY_SITE | value);
    if (*head & ONLY_SITE) add_branch_locked(head, SITE_KEY, *head & ~ONLY_SITE);
    add_branch_locked(descend(head, key, &id), key, value);
}

ALWAYS_INLINE uint32_t child_of(uint32_t parent, uint32_t frame) {
    size_t offset = frame * sizeof(union first_use);
    if (parent >= ledger_last(LEDGER_NODES) || !LOAD(first_uses.chunks[offset / CHUNK_BYTES])) return 0;
    union first_use first = {LOAD(*(uint64_t *)row_at(&first_uses, offset))};
    if (!first.node || first.parent == parent) return first.node;
    const struct ledger_node *next = ledger_row(LEDGER_NODES, parent + 1);
    return next->parent == parent && next->frame == frame ? parent + 1 : look_up(parent, frame);
}

static uint32_t add_child_locked(uint32_t parent, uint32_t frame) {
    size_t offset = frame * sizeof(union first_use);
    if (!make_room_locked(&heads, (ledger_last(LEDGER_NODES) + 1) * sizeof(uint32_t)) ||
        !make_room_locked(&first_uses, offset) || !stacks_can_link_locked())
        return 0;
    uint32_t node = ledger_append(LEDGER_NODES, &(struct ledger_node){parent, frame});
    union first_use *first = row_at(&first_uses, offset), use = {.parent = parent, .node = node};
    if (!first->node)
        STORE(first->word, use.word);
    else if (node > parent + 1)
        link_locked(parent, frame, node);
    return node;
}

uint32_t stacks_push(struct stack_builder *builder, uint32_t frame) {
    uint32_t parent = builder->node, node = 0;
    if (!builder->is_locked) {
        if ((node = child_of(parent, frame))) return builder->node = node;
        lock_acquire(&stacks_lock);
        builder->is_locked = true;
    }
    return builder->node = (node = child_of(parent, frame)) ? node : add_child_locked(parent, frame);
}

bool stacks_can_have_sites(void) { return LOAD(heads.chunks[0]); }
uint32_t stacks_first_site(uint32_t stack) { return look_up(stack, SITE_KEY); }
void stacks_set_first_site_locked(uint32_t stack, uint32_t site) { link_locked(stack, SITE_KEY, site); }

void stacks_each_frame(uint32_t stack, bool (*visit)(const struct ledger_frame *frame, void *state),
                       void *state) {
    while (stack) {
        const struct ledger_node *node = ledger_row(LEDGER_NODES, stack);
        if (!node->frame || !visit(ledger_row(LEDGER_FRAMES, node->frame), state)) return;
        stack = node->parent;
    }
}

static void free_rows(struct rows *rows) {
    for (size_t i = 0; i < MAX_CHUNKS; i++) {
        if (!rows->chunks[i]) continue;
        os_unmap(rows->chunks[i]);
        rows->chunks[i] = NULL;
    }
}

void stacks_reset_in_child(void) {
    stacks_lock = (struct lock){0};
    free_rows(&heads);
    free_rows(&branches);
    free_rows(&first_uses);
    branch_count = 0;
}
