// `bad`: an early return skips fclose. libc's own list still points to each stream.
// run bad => unclear here says=fclose
// run ok => passes clear
#include <stdio.h>
#include <string.h>

static int has_name(int closes) {
    char line[200];
    FILE *file = fopen("/proc/self/status", "r");
    while (fgets(line, sizeof line, file)) { // HERE
        if (strncmp(line, "Name:", 5) != 0) continue;
        if (closes) fclose(file);
        return 1;
    }
    fclose(file);
    return 0;
}

int main(int argc, char **argv) {
    for (int i = 0; i < 500; i++) has_name(argc > 1 && strcmp(argv[1], "ok") == 0);
    return 0;
}
