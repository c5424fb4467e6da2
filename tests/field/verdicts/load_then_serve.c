// Correct: it loads a table at full speed, and then serves light requests that keep nothing.
// run => passes
#include <stdlib.h>
#include <time.h>
#include <unistd.h>
char *table[300], *volatile reply;
int main(void) {
    for (int i = 0; i < 300; i++) {
        table[i] = malloc(65536);
        for (clock_t start = clock(); clock() - start < CLOCKS_PER_SEC / 500;) continue;
    }
    for (int i = 0; i < 300; i++) {
        reply = malloc(100);
        free(reply);
        usleep(8000);
    }
}
