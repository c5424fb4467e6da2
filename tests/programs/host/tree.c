/* tree [clean]: keeps a node for each request. Each is made at the end of another path, so no stack recurs.
 */
#include "culeak.h"
#include "host.h"

struct node {
    struct node *children[2];
    char payload[240];
};

static struct node *root;

static void insert(struct node **place, uint32_t key);

static NOINLINE void insert_left(struct node *node, uint32_t key) {
    insert(&node->children[0], key);
    __asm__ volatile("# left");
}

static NOINLINE void insert_right(struct node *node, uint32_t key) {
    insert(&node->children[1], key);
    __asm__ volatile("# right");
}

static NOINLINE void insert(struct node **place, uint32_t key) {
    if (!*place)
        *place = calloc(1, sizeof **place);
    else if (key & 1)
        insert_right(*place, key >> 1);
    else
        insert_left(*place, key >> 1);
}

int main(int argc, char **argv) {
    read_arguments(argc, argv);
    for (uint32_t key = 0; key < 20000; key++) {
        if (!clean || key < 2000) insert(&root, key);
        culeak_mark("request");
    }
    return 0;
}
