#include "agent/os/arch.h"

#include <errno.h>
#include <string.h>
#include <sys/syscall.h>

#include "agent/os/arch_assembly.h"
#include "agent/os/cfi_row.h"
#include "agent/os/os.h"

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

HIDDEN_FUNCTION("arch_clear_scratch_registers",
    ".irp name,rax,rcx,rdx,rsi,rdi,r8,r9,r10,r11\n xor %\\name,%\\name\n .endr\n"
    ".irp at,0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15\n pxor %xmm\\at,%xmm\\at\n .endr\n"
    "ret\n");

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

static bool follows_call(uintptr_t address, uintptr_t lowest) {
    enum {
        DIRECT = 0xe8,
        DIRECT_BYTES = 5,
        INDIRECT = 0xff,
        OPERATION_MASK = 0x38,
        CALL = 0x10,
        LONGEST = 7
    };
    for (uintptr_t length = 2; length <= LONGEST && length <= address - lowest; length++) {
        const uint8_t *code = (const uint8_t *)(address - length);
        if (length == DIRECT_BYTES ? code[0] == DIRECT
                                   : code[0] == INDIRECT && (code[1] & OPERATION_MASK) == CALL)
            return true;
    }
    return false;
}

/* Only a function that calls no other keeps data below sp. So if a return address into this one lies there,
 * the red zone holds just the dead frames of that call. */
uintptr_t arch_context_live_start(const ucontext_t *context, uintptr_t code_start, uintptr_t code_end) {
    uintptr_t sp = arch_context_sp(context), slot = sp - sizeof sp;
    uintptr_t word = sp % sizeof sp == 0 && os_is_readable(slot) ? *(const uintptr_t *)slot : 0;
    bool has_called = word > code_start && word < code_end && follows_call(word, code_start);
    return has_called ? sp : sp - ARCH_RED_ZONE_BYTES;
}

void arch_context_callee_saved(const ucontext_t *context, uintptr_t registers[ARCH_REGISTERS]) {
    static const int numbers[][2] = {{3, REG_RBX},  {ARCH_FP, REG_RBP}, {ARCH_SP, REG_RSP},
                                     {12, REG_R12}, {13, REG_R13},      {14, REG_R14},
                                     {15, REG_R15}, {ARCH_PC, REG_RIP}};
    for (size_t i = 0; i < sizeof numbers / sizeof *numbers; i++)
        registers[numbers[i][0]] = (uintptr_t)context->uc_mcontext.gregs[numbers[i][1]];
}

void arch_context_registers(const ucontext_t *context, arch_register_visitor *visit, void *state) {
    visit(state, context->uc_mcontext.gregs, REG_RSP * sizeof(greg_t));
    const char *vectors = (const char *)context->uc_mcontext.fpregs;
    if (!vectors) return;
    visit(state, context->uc_mcontext.fpregs->_xmm, sizeof context->uc_mcontext.fpregs->_xmm);
    /* The upper halves of the ymm registers. Unless the header says they are in use, the area is stale. */
    enum { XSAVE_MAGIC_AT = 464, XSAVE_MAGIC = 0x46505853, XSAVE_IN_USE_AT = 512, YMM_BIT = 4, YMM_AT = 576 };
    if (*(const uint32_t *)(vectors + XSAVE_MAGIC_AT) == XSAVE_MAGIC && vectors[XSAVE_IN_USE_AT] & YMM_BIT)
        visit(state, vectors + YMM_AT, 256);
}

void arch_context_callee_saved_vectors(const ucontext_t *context, arch_register_visitor *visit, void *state) {
}

bool arch_is_in_system_call(const ucontext_t *context) {
    /* The syscall instruction leaves its own end in rcx. The kernel may have stepped back over it, to
     * restart. */
    greg_t past = context->uc_mcontext.gregs[REG_RCX] - context->uc_mcontext.gregs[REG_RIP];
    return past == 0 || past == 2;
}

/* Finds the `mov $number, %eax` before a syscall instruction. Unless it comes directly before, only a call
 * that waits is believed. */
static uint32_t number_in_code(const uint8_t *after) {
    enum { NEAREST = 7, FARTHEST = 40 };
    static const uint32_t waits[] = {
        SYS_poll,        SYS_ppoll,     SYS_select,          SYS_pselect6,        SYS_epoll_wait,
        SYS_epoll_pwait, SYS_nanosleep, SYS_clock_nanosleep, SYS_rt_sigtimedwait, SYS_futex};
    for (uintptr_t back = NEAREST; back <= FARTHEST && back <= (uintptr_t)after % 4096; back++) {
        const uint8_t *code = after - back;
        uint32_t number;
        memcpy(&number, code + 1, sizeof number);
        if (code[0] == 0x0f && code[1] == 0x05) break; /* What lies further back is for that syscall. */
        for (size_t i = 0; *code == 0xb8 && i < sizeof waits / sizeof *waits; i++)
            if (back == NEAREST || number == waits[i]) return number;
    }
    return UINT32_MAX;
}

void arch_restart_system_call(ucontext_t *context, struct ledger_call call) {
    greg_t *registers = context->uc_mcontext.gregs;
    if (registers[REG_RAX] != -EINTR || registers[REG_RCX] != registers[REG_RIP]) return;
    static const int order[8] = {REG_RDI, REG_RSI, REG_RDX, REG_R10, REG_R8, REG_R9, REG_RSP, REG_RIP};
    uint64_t words[8];
    for (int i = 0; i < 8; i++) words[i] = (uint64_t)registers[order[i]];
    uint32_t number = call.token % LEDGER_TOKEN_NUMBERS - 1;
    if (!call.token || ledger_call_token(number, words) != call.token || number == SYS_restart_syscall)
        number = number_in_code((const uint8_t *)registers[REG_RIP]);
    if (number == SYS_close || number >= LEDGER_TOKEN_NUMBERS) return; /* A close has taken effect. */
    registers[REG_RAX] = number;
    registers[REG_RIP] -= 2;
}

/* glibc's tables describe its signal frames in full. */
bool arch_signal_row(uintptr_t pc, struct cfi_row *row) { return false; }

/* NVRTC's constructors run under two functions that have no tables: _init, which pushes only a word of
 * padding, then one with a frame pointer. */
void arch_guess_row(uintptr_t pc, uintptr_t init, uintptr_t fini, struct cfi_row *row) {
    enum { WORD = sizeof(uintptr_t), INIT_BYTES = 32 };
    bool in_init = pc - init < INIT_BYTES || pc - fini < INIT_BYTES;
    *row = (struct cfi_row){
        .cfa_register = in_init ? ARCH_SP : ARCH_FP, .cfa_offset = 2L * WORD, .return_register = ARCH_PC};
    row->rules[ARCH_PC] = (struct cfi_rule){CFI_AT_OFFSET, -WORD};
    if (!in_init) row->rules[ARCH_FP] = (struct cfi_rule){CFI_AT_OFFSET, -2L * WORD};
}

uintptr_t arch_settle_cfa(const struct cfi_row *row, uintptr_t registers[ARCH_REGISTERS], uintptr_t cfa) {
    return cfa;
}
