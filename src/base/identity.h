/* One number that stands for a sequence of texts and numbers, in any report that this process makes. Two are
 * equal only if their sequences are, so an identity can be a map's key, or part of another identity.
 *
 * It is the sequence's hash unless another has that, and so stays the same from run to run. Sequences are
 * remembered until the process ends: keep addresses and times out of them, and use one thread. */
#pragma once

#include "base/arena.h"

/* Each extends `start`, which is an identity or 0. The result is never 0, unless nothing was added. */
uint64_t identity_with_numbers(uint64_t start, const uint64_t *numbers, size_t count);
#define IDENTITY_WITH(start, ...)                                                                            \
    identity_with_numbers(start, (const uint64_t[]){__VA_ARGS__}, COUNT_OF(((const uint64_t[]){__VA_ARGS__})))

/* NULL and the empty text both count as the number 0. */
uint64_t identity_with_text(uint64_t start, const char *text);
