#pragma once

#define ARCH_OLDEST_GLIBC "GLIBC_2.17"
#define ARCH_AUDIT_NUMBER AUDIT_ARCH_AARCH64

/* The last is no register. It is nonzero if sp is only a lower bound, as it is after a frame without tables.
 */
enum { ARCH_FP = 29, ARCH_LR = 30, ARCH_SP = 31, ARCH_PC = 32, ARCH_SP_IS_GUESSED = 33, ARCH_REGISTERS = 34 };
enum { ARCH_RED_ZONE_BYTES = 0, ARCH_STUB_BYTES = 16, ARCH_GO_EXIT_BYTES = 16 };

/* The return address lies at the far end of its frame, so a cached rule must reach as far for it as for sp.
 */
enum { ARCH_RULE_OFFSET_BITS = 15, ARCH_RULE_SLOT_BITS = 11 };

static inline long arch_syscall(long number, long a, long b, long c, long d, long e, long f) {
    register long x8 __asm__("x8") = number, x0 __asm__("x0") = a, x1 __asm__("x1") = b, x2 __asm__("x2") = c;
    register long x3 __asm__("x3") = d, x4 __asm__("x4") = e, x5 __asm__("x5") = f;
    __asm__ volatile("svc #0" : "+r"(x0) : "r"(x8), "r"(x1), "r"(x2), "r"(x3), "r"(x4), "r"(x5) : "memory");
    return x0;
}

/* Those that carry no argument, and so may keep a copy of a pointer for long. Cheap enough for malloc. */
static inline void arch_clear_spare_registers(void) {
    __asm__ volatile(".irp at,8,9,10,11,12,13,14,15\n mov x\\at,xzr\n .endr"
                     :
                     :
                     : "x8", "x9", "x10", "x11", "x12", "x13", "x14", "x15", "memory");
}

/* xpaclri, which does nothing on a processor that can't sign addresses. */
static inline uintptr_t arch_strip_return_address(uintptr_t address) {
    register uintptr_t x30 __asm__("x30") = address;
    __asm__("hint #7" : "+r"(x30));
    return x30;
}

/* bti c, spelt so that older assemblers take it. */
#define ARCH_LANDING_PAD "hint #34\n"

#define ARCH_EXPORTED_STUB(symbol, number)                                                                   \
    ".pushsection .text\n.p2align 2\n.globl " symbol "\n.type " symbol ",%function\n" symbol                 \
    ":\n" ARCH_LANDING_PAD "mov w9,#" number "\nb arch_enter_cuda_hook\n.size " symbol ",.-" symbol          \
    "\n.popsection\n"

/* The ABI has the thread pointer's first word point to the thread's vector of thread-local blocks. */
static inline const uintptr_t *arch_thread_vector_slot(void) { return __builtin_thread_pointer(); }
