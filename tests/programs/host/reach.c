/* Heap shapes, and the roots that hold them. */
#include <sys/mman.h>

#include "host.h"

struct node {
    struct node *next, *other;
};

struct node *volatile registry, *volatile shortcut;
char *volatile cursor;
static __thread void *volatile thread_cache;

static NOINLINE struct node *make_head(void) { return use(calloc(1, 48)); }
static NOINLINE struct node *make_middle(void) { return use(calloc(1, 32)); }
static NOINLINE struct node *make_tail(void) { return use(calloc(1, 16)); }

static struct node *make_chain(void) {
    struct node *head = make_head();
    head->next = make_middle();
    head->next->next = make_tail();
    return use(head);
}

static NOINLINE void make_ring(void) {
    struct node *first = make_middle(), *last = first;
    for (int i = 0; i < 2; i++) last = last->next = make_middle();
    last->next = first;
    use(first);
}

/* Each node has a stack of its own. */
static NOINLINE struct node *make_list_by_recursion(int length) {
    struct node *node = make_head();
    if (length > 1) node->next = make_list_by_recursion(length - 1);
    return use(node);
}

static NOINLINE void make_long_list(void) {
    struct node *head = NULL;
    for (int i = 0; i < 300000; i++) {
        struct node *node = make_tail();
        node->next = head;
        head = use(node);
    }
}

/* The next block of this size reuses the memory, with the old pointer still in it. */
static NOINLINE void leave_stale_pointer(size_t size) {
    void *tail = make_tail(), **holder = use(malloc(size));
    holder[size / sizeof *holder / 2] = tail;
    if (is_case("stale")) holder[0] = tail;
    uintptr_t address = (uintptr_t)holder;
    free(use(holder));
    cursor = malloc(size);
    REQUIRE((uintptr_t)cursor == address);
}

/* malloc remembers where it last split a free chunk, even when a block has since grown over that place. */
static NOINLINE void lose_over_a_split(void) {
    void *large = use(malloc(20000));
    cursor = malloc(2000);
    free(large);
    use(realloc(use(malloc(200)), 20000));
}

static NOINLINE void hold_in_mapping(void) {
    size_t page = getpagesize();
    char *pages = mmap(NULL, 3 * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    REQUIRE(pages != MAP_FAILED && mprotect(pages + page, page, PROT_NONE) == 0);
    *(void **)(pages + 2 * page) = make_chain();
    cursor = pages;
}

/* Reading this mapping raises SIGBUS. */
static NOINLINE void map_past_end_of_file(void) {
    int file = memfd_create("empty", 0);
    cursor = mmap(NULL, 1 << 20, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    REQUIRE(cursor != MAP_FAILED);
}

/* glibc's own pointer to the next chunk falls inside the last block, for some sizes. */
static NOINLINE void lose_last_block(size_t size) { use(malloc(size)); }

static NOINLINE void build(const char *argument) {
    if (is_case("lost") || is_case("unreadable")) make_chain();
    if (is_case("unreadable")) map_past_end_of_file();
    if (is_case("global") || is_case("shortcut")) registry = make_chain();
    if (is_case("shortcut")) shortcut = registry->next;
    if (is_case("tls")) thread_cache = make_chain();
    if (is_case("mapping")) hold_in_mapping();
    if (is_case("interior")) cursor = (char *)make_chain() + 21;
    if (is_case("past-end")) cursor = (char *)make_chain() + 48;
    if (is_case("empty")) cursor = malloc(0);
    if (is_case("over-a-split")) lose_over_a_split();
    if (is_case("random-state")) initstate(1, malloc(256), 256);
    if (is_case("ring")) make_ring();
    if (is_case("long-list")) make_long_list();
    if (is_case("recursive-list")) registry = make_list_by_recursion(atoi(argument));
    if (is_case("stale") || is_case("stale-behind-zeros")) leave_stale_pointer(atoi(argument));
    if (is_case("last")) lose_last_block(atoi(argument));
    if (is_case("self")) {
        struct node *node = make_head();
        node->next = node;
        use(node);
    }
}

int main(int argc, char **argv) {
    read_arguments(argc, argv);
    build(argv[argc - 1]);
    return 0;
}
