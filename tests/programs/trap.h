/* Ends a program so that the scan reads every register, with the vector registers as the last call left them.
 */
#ifndef TRAP_H
#define TRAP_H

/* Word by word, since libc would use a vector register. The arguments overwrite the general ones. */
__attribute__((noinline)) static long scrub_gently(long a, long b, long c, long d, long e, long f) {
    volatile long dead[4096];
    for (int i = 0; i < 4096; i++) dead[i] = a | b | c | d | e | f;
    return dead[0];
}

__attribute__((always_inline)) static inline void trap_at_once(void) {
    static volatile long zero;
    zero = scrub_gently(zero, zero, zero, zero, zero, zero);
    __builtin_trap();
}

#endif
