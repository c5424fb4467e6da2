/* What crtbegin.o and a constructor in libgcc would define. Debian's have no landing pads, so the guarded
 * agent is linked without them. */
#pragma GCC visibility push(hidden)
void *__dso_handle = &__dso_handle;
_Bool __aarch64_have_lse_atomics;
