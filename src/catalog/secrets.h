/* Hides what is plainly a secret in a command line. It allocates nothing, and is safe anywhere. */
#pragma once

#include <stddef.h>

/* Copies `length` bytes of arguments, each ended by a NUL, with *** for each secret. One more byte must be
 * readable, and be a NUL. Returns the copy's length; what does not fit is left out. */
size_t secrets_hide(char *copy, size_t capacity, const char *arguments, size_t length);
