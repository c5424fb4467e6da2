// Correct: it reads its rows, sums them and frees them.
// run => passes clear
#include <stdlib.h>
#include <unistd.h>
int main(void) {
    char *rows[1000];
    long sum = 0;
    for (int i = 0; i < 1000; i++)
        rows[i] = calloc(1, 1000), usleep(500); /* the sleep stands for reading a row */
    for (int i = 0; i < 1000; i++) sum += rows[i][0];
    for (int i = 0; i < 1000; i++) free(rows[i]);
    return sum != 0;
}
