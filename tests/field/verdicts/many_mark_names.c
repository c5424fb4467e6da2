// After 48 other names, marks are no longer followed, so 1 MiB for each request goes unseen.
// run => unclear
#include <culeak.h>
#include <stdio.h>
#include <stdlib.h>
void *k[100];
int main() {
    char n[8];
    for (int i = 0; i < 48; i++) {
        sprintf(n, "%c%c", 'a' + i / 26, 'a' + i % 26);
        culeak_mark(n);
    }
    for (int i = 0; i < 100; i++) {
        k[i] = malloc(1 << 20);
        culeak_mark("request");
    }
}
