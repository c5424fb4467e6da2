/* Loses a block in a function that has a second name, ALIAS. That is local, and so comes first in the table.
 */
#include "host.h"

NOINLINE void make_handle(void) { use(malloc(1000)); }
static void ALIAS(void) __attribute__((alias("make_handle"), used));

int main(void) {
    make_handle();
    return 0;
}
