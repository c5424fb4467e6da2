#include "base/text.h"

const char *path_file_name(const char *path) {
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

bool text_starts_with(const char *text, const char *prefix) {
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

static bool ends_word(char letter) { return letter == ' ' || !letter; }
static bool is_wildcard(const char *at) { return *at == '*' && ends_word(at[1]); }

bool text_is_one_of(const char *word, const char *words) {
    /* This runs for each frame of each stack, and nearly always fails at the first letter. */
    while (word && *words) {
        const char *letter = word;
        for (; *words == *letter && !ends_word(*words) && !is_wildcard(words); words++) letter++;
        if (is_wildcard(words) || (!*letter && ends_word(*words))) return true;
        words = strchrnul(words, ' ');
        words += *words == ' ';
    }
    return false;
}
