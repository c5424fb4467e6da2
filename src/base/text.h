/* Comparisons of text. They allocate nothing, and are safe anywhere. */
#pragma once

#include <stdbool.h>
#include <string.h>

const char *path_file_name(const char *path);
bool text_starts_with(const char *text, const char *prefix);

static inline bool text_is(const char *text, const char *other) {
    return text && other && strcmp(text, other) == 0;
}

/* Whether `word` is one of the space-separated `words`. One that ends in '*' is a prefix. */
bool text_is_one_of(const char *word, const char *words);
