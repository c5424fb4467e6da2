/* Counts the words of each request. A request that is too short returns early, and leaks its copy. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "culeak.h"

static int count_words(const char *request) {
    char *copy = strdup(request), *rest;
    if (!copy) return -1;
    if (!strchr(copy, ' ')) return 1;

    int words = 0;
    for (char *word = strtok_r(copy, " ", &rest); word; word = strtok_r(NULL, " ", &rest)) words++;
    free(copy);
    return words;
}

int main(void) {
    int words = 0;
    for (int batch = 0; batch < 100; batch++) {
        words += count_words("the quick brown fox");
        words += count_words("antidisestablishmentarianism");
        culeak_mark("batch"); /* Optional: it names the cycle in the report. */
    }
    printf("%d words\n", words);
    return 0;
}
