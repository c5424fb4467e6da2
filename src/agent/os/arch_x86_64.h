#pragma once

#define ARCH_OLDEST_GLIBC "GLIBC_2.2.5"
#define ARCH_AUDIT_NUMBER AUDIT_ARCH_X86_64

enum { ARCH_FP = 6, ARCH_SP = 7, ARCH_PC = 16, ARCH_REGISTERS = 17 };
enum { ARCH_RED_ZONE_BYTES = 128, ARCH_STUB_BYTES = 16, ARCH_GO_EXIT_BYTES = 12 };

enum { ARCH_RULE_OFFSET_BITS = 21, ARCH_RULE_SLOT_BITS = 8 };

static inline long arch_syscall(long number, long a, long b, long c, long d, long e, long f) {
    register long r10 __asm__("r10") = d, r8 __asm__("r8") = e, r9 __asm__("r9") = f;
    long result;
    __asm__ volatile("syscall"
                     : "=a"(result)
                     : "a"(number), "D"(a), "S"(b), "d"(c), "r"(r10), "r"(r8), "r"(r9)
                     : "rcx", "r11", "memory");
    return result;
}

/* Those that carry no argument, and so may keep a copy of a pointer for long. Cheap enough for malloc. */
static inline void arch_clear_spare_registers(void) {
    __asm__ volatile("xor %%r10d,%%r10d\n xor %%r11d,%%r11d" : : : "r10", "r11", "cc", "memory");
}

static inline uintptr_t arch_strip_return_address(uintptr_t address) { return address; }

#define ARCH_EXPORTED_STUB(symbol, number)                                                                   \
    ".pushsection .text\n.globl " symbol "\n.type " symbol ",@function\n" symbol ":\n"                       \
    "endbr64\nmovl $" number ", %r11d\njmp arch_enter_cuda_hook\n.size " symbol ",.-" symbol                 \
    "\n.popsection\n"

/* The ABI has the thread pointer's second word point to the thread's vector of thread-local blocks. */
static inline const uintptr_t *arch_thread_vector_slot(void) {
    const uintptr_t *thread;
    __asm__("mov %%fs:0,%0" : "=r"(thread));
    return thread + 1;
}
