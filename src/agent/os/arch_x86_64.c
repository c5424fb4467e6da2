#include "agent/os/arch.h"

#include <errno.h>
#include <string.h>
#include <sys/syscall.h>

#define TEXT_OF(number) #number
#define NUMBER(macro) TEXT_OF(macro)
#define FUNCTION(name, body)                                                                                 \
    __asm__(".pushsection .text\n.p2align 4\n.globl " name "\n.type " name ",@function\n" name ":\n"         \
            ".cfi_startproc\n" body ".cfi_endproc\n.size " name ",.-" name "\n.popsection\n")
#define HIDDEN_FUNCTION(name, body) FUNCTION(name, ".hidden " name "\n" body)
#define OPEN_FRAME                                                                                           \
    "push %rbp\n.cfi_def_cfa_offset 16\n.cfi_offset 6,-16\nmov %rsp,%rbp\n.cfi_def_cfa_register 6\n"
#define CLOSE_FRAME "leave\n.cfi_def_cfa 7,8\n.cfi_restore 6\n"

// clang-format off
HIDDEN_FUNCTION("arch_read_registers",
    "mov %rbx,24(%rdi)\n mov %rbp,48(%rdi)\n"
    "lea 8(%rsp),%rax\n mov %rax,56(%rdi)\n"
    "mov %r12,96(%rdi)\n mov %r13,104(%rdi)\n mov %r14,112(%rdi)\n mov %r15,120(%rdi)\n"
    "mov (%rsp),%rax\n mov %rax,128(%rdi)\n"
    "ret\n");

HIDDEN_FUNCTION("arch_call_on_stack",
    OPEN_FRAME
    "mov %rdx,%rsp\n mov %rdi,%rax\n mov %rsi,%rdi\n call *%rax\n"
    CLOSE_FRAME "ret\n");

/* Debuggers know a signal frame by exactly these two instructions. */
__asm__(".pushsection .text\n nop\n .globl arch_signal_return\n .hidden arch_signal_return\n"
        "arch_signal_return:\n movq $15,%rax\n syscall\n .popsection\n");

/* Gathers a struct call_arguments, and calls cuda_dispatch(stub, arguments, frame). */
HIDDEN_FUNCTION("arch_enter_cuda_hook",
    OPEN_FRAME
    "sub $208,%rsp\n"
    "mov %rdi,(%rsp)\n mov %rsi,8(%rsp)\n mov %rdx,16(%rsp)\n"
    "mov %rcx,24(%rsp)\n mov %r8,32(%rsp)\n mov %r9,40(%rsp)\n"
    "movq %xmm0,192(%rsp)\n"
    ".irp at,0,16,32,48,64,80,96,112,128\n movups 16+\\at(%rbp),%xmm0\n movups %xmm0,48+\\at(%rsp)\n .endr\n"
    "mov %r11d,%edi\n mov %rsp,%rsi\n mov %rbp,%rdx\n lea 16(%rbp),%rcx\n call cuda_dispatch\n"
    CLOSE_FRAME "ret\n");

HIDDEN_FUNCTION("arch_bound_stubs",
    ".set stub," NUMBER(ARCH_FIRST_BOUND_STUB) "\n.rept " NUMBER(ARCH_BOUND_STUBS) "\n"
    "endbr64\n movl $stub,%r11d\n jmp arch_enter_cuda_hook\n .p2align 4\n .set stub,stub+1\n"
    ".endr\n");

/* glibc finds the caller of these by return address, so a hook only picks the function to jump to. */
#define TAIL_HOOK(name) FUNCTION(name, \
    "endbr64\n" OPEN_FRAME \
    "push %rdi\n push %rsi\n push %rdx\n push %rcx\n" \
    "mov 8(%rbp),%rcx\n call route_" name "\n" \
    "pop %rcx\n pop %rdx\n pop %rsi\n pop %rdi\n" \
    CLOSE_FRAME "jmp *%rax\n")
// clang-format on

TAIL_HOOK("dlsym");
TAIL_HOOK("dlopen");
TAIL_HOOK("dlmopen");

uintptr_t arch_context_sp(const ucontext_t *context) {
    return (uintptr_t)context->uc_mcontext.gregs[REG_RSP];
}

void arch_context_registers(const ucontext_t *context, void (*visit)(void *, const void *, size_t),
                            void *state) {
    visit(state, context->uc_mcontext.gregs, REG_RSP * sizeof(greg_t));
    const char *vectors = (const char *)context->uc_mcontext.fpregs;
    if (!vectors) return;
    visit(state, context->uc_mcontext.fpregs->_xmm, sizeof context->uc_mcontext.fpregs->_xmm);
    /* The upper halves of the ymm registers. Unless the header says they are in use, the area is stale. */
    enum { XSAVE_MAGIC_AT = 464, XSAVE_MAGIC = 0x46505853, XSAVE_IN_USE_AT = 512, YMM_BIT = 4, YMM_AT = 576 };
    if (*(const uint32_t *)(vectors + XSAVE_MAGIC_AT) == XSAVE_MAGIC && vectors[XSAVE_IN_USE_AT] & YMM_BIT)
        visit(state, vectors + YMM_AT, 256);
}

void arch_restart_system_call(ucontext_t *context, long number) {
    greg_t *registers = context->uc_mcontext.gregs;
    /* The syscall instruction leaves its own end in rcx. */
    if (registers[REG_RAX] != -EINTR || registers[REG_RCX] != registers[REG_RIP]) return;
    const uint8_t *after = (const uint8_t *)registers[REG_RIP];
    if (number < 0 || number == SYS_restart_syscall) {
        if ((uintptr_t)after % 4096 < 7 || after[-7] != 0xb8) return; /* mov $number, %eax */
        uint32_t immediate;
        memcpy(&immediate, after - 6, sizeof immediate);
        number = immediate;
    }
    if (number == SYS_close) return; /* It has taken effect. */
    registers[REG_RAX] = number;
    registers[REG_RIP] -= 2;
}
