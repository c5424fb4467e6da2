/* Loses a block that is smaller than a page and can't be read, as a guarded buffer for a secret is. */
#include <malloc.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

__attribute__((noinline)) static int lose_unreadable_block(void) {
    /* The block gets a mapping of its own, so nothing else lies on its page. */
    mallopt(M_MMAP_THRESHOLD, 0);
    void *block = memalign(1 << 20, 77);
    return !block || mprotect(block, getpagesize(), PROT_NONE) != 0;
}

int main(void) { return lose_unreadable_block(); }
