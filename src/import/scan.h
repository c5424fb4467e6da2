/* Picks apart the lines of a log. Each function takes NULL for text that is not there, and passes it on. */
#pragma once

#include "import/log.h"

/* What follows `words`, without its leading spaces; or NULL. The first needs them at the start. */
char *scan_word(char *text, const char *words);
char *scan_find(char *text, const char *words);

/* "1,024". Returns what follows it. */
char *scan_number(char *text, int64_t *number);

/* "1,024 bytes in 2 blocks" and its like. */
char *scan_amount(char *text, struct amount *amount);

/* If the text ends in a bracketed group, cuts that off and returns what was inside. */
char *scan_cut_group(char *text, char open, char close);

/* Cuts ":12" or ":12:5" off a file's name, and returns the line or 0. */
int64_t scan_cut_line(char *text);

/* A function's name as culeak shows it, or NULL for "???". */
const char *scan_plain_function(struct arena *arena, const char *name);
