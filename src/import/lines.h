/* Reads text as people save and paste it, a line at a time and in fixed memory: UTF-8 or what a byte-order
 * mark declares, any line ending, colour codes, tabs and no-break spaces. */
#pragma once

#include <iconv.h>
#include <stdio.h>

#include "base/arena.h"

enum { LINES_LONGEST_BYTES = 64 << 10 };

struct lines {
    FILE *file;
    const char *encoding; /* NULL if there is nothing to convert. */
    iconv_t converter;
    char encoded[32 << 10]; /* As UTF-8, it always fits in the block. */
    size_t encoded_bytes;
    char block[64 << 10];
    size_t next, end;
    bool after_return;
    int64_t read_bytes, limit_bytes; /* Reading stops once it is past the limit, if the caller sets one. */

    char text[LINES_LONGEST_BYTES + 8];
    int64_t number;
    bool is_unfinished, is_continuation; /* A line that is too long comes in pieces. */
    int error;
};

/* "-" is the standard input. Reports a failure or a file that is not text, and returns NULL. */
struct lines *lines_open(struct arena *arena, const char *path);

/* Reports whether the file could not be read to its end. */
bool lines_close(struct lines *lines, const char *path);

/* The next line without the spaces around it, or NULL. It may be changed, and lasts until the next call. */
char *lines_next(struct lines *lines);

char *text_trim(char *text);
