/* A node's children form a digital search tree on their frame ids. Unlike one large hash table it never has
 * to be rebuilt, and a new stack's nodes lie side by side. */
#include "agent/sites/stacks.h"

#include "agent/os/dense.h"
#include "agent/os/ledger_writer.h"

struct links {
    uint32_t child, sibling[2];
    uint32_t first_site;
};

enum { LINKS_PER_CHUNK = 1 << 18, MAX_CHUNKS = 1024 };

struct lock stacks_lock;
static struct links *chunks[MAX_CHUNKS];

ALWAYS_INLINE struct links *links_of(uint32_t node) {
    return &chunks[node / LINKS_PER_CHUNK][node % LINKS_PER_CHUNK];
}

ALWAYS_INLINE bool make_room_locked(uint32_t node) {
    size_t chunk = node / LINKS_PER_CHUNK;
    if (LIKELY(chunk >= MAX_CHUNKS || chunks[chunk])) return chunk < MAX_CHUNKS;
    struct links *fresh = os_map(LINKS_PER_CHUNK * sizeof *fresh);
    /* A small program never fills the first. */
    if (fresh && chunk > 0) dense_use_huge_pages(fresh, LINKS_PER_CHUNK * sizeof *fresh);
    STORE(chunks[chunk], fresh);
    return fresh;
}

/* Returns the node, or 0 with the empty link where it belongs. */
ALWAYS_INLINE uint32_t search(uint32_t parent, uint32_t frame, uint32_t **link) {
    *link = &links_of(parent)->child;
    for (uint32_t bits = frame, node; (node = LOAD(**link)); bits >>= 1) {
        if (((const struct ledger_node *)ledger_row(LEDGER_NODES, node))->frame == frame) return node;
        *link = &links_of(node)->sibling[bits & 1];
    }
    return 0;
}

uint32_t stacks_push(struct stack_builder *builder, uint32_t frame) {
    uint32_t *link, parent = builder->node, node = 0;
    if (!builder->is_locked) {
        if (LOAD(chunks[0]) && (node = search(parent, frame, &link))) return builder->node = node;
        lock_acquire(&stacks_lock);
        builder->is_locked = true;
    }
    if (make_room_locked(ledger_last(LEDGER_NODES) + 1) && !(node = search(parent, frame, &link))) {
        node = ledger_append(LEDGER_NODES, &(struct ledger_node){parent, frame});
        STORE(*link, node);
    }
    return builder->node = node;
}

uint32_t *stacks_first_site(uint32_t stack) { return LOAD(chunks[0]) ? &links_of(stack)->first_site : NULL; }

void stacks_each_frame(uint32_t stack, bool (*visit)(const struct ledger_frame *frame, void *state),
                       void *state) {
    while (stack) {
        const struct ledger_node *node = ledger_row(LEDGER_NODES, stack);
        if (!node->frame || !visit(ledger_row(LEDGER_FRAMES, node->frame), state)) return;
        stack = node->parent;
    }
}

void stacks_reset_in_child(void) {
    stacks_lock = (struct lock){0};
    for (size_t i = 0; i < MAX_CHUNKS && chunks[i]; i++) {
        os_unmap(chunks[i]);
        chunks[i] = NULL;
    }
}
