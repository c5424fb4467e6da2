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

HIDDEN_FUNCTION("arch_private_signal_entry",
    "endbr64\n" OPEN_FRAME "call private_signal_handle\n" CLOSE_FRAME
    "test %rax,%rax\n jnz 1f\n ret\n"
    "1: lea -8(%rax),%rsp\n mov %rax,%rdi\n jmp resume_finish\n");

HIDDEN_FUNCTION("arch_go_exit_entry",
    ".cfi_undefined 16\n endbr64\n mov 8(%rsp),%edi\n and $-16,%rsp\n call go_exit\n");

#define SET_MASK(place) \
    "mov $14,%eax\n mov $2,%edi\n lea " place "(%rbx),%rsi\n xor %edx,%edx\n mov $8,%r10d\n syscall\n"
HIDDEN_FUNCTION("arch_make_unmasked_call",
    "push %rbx\n .cfi_def_cfa_offset 16\n .cfi_offset 3,-16\n mov %rdi,%rbx\n"
    SET_MASK("64")
    "mov (%rbx),%rax\n mov 8(%rbx),%rdi\n mov 16(%rbx),%rsi\n mov 24(%rbx),%rdx\n"
    "mov 32(%rbx),%r10\n mov 40(%rbx),%r8\n mov 48(%rbx),%r9\n syscall\n"
    "unmasked_call_returned: mov %rax,56(%rbx)\n"
    SET_MASK("72")
    "unmasked_call_end: pop %rbx\n .cfi_def_cfa_offset 8\n .cfi_restore 3\n ret\n");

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

static bool is_wait(uint32_t number) {
    static const uint32_t waits[] = {
        SYS_poll,        SYS_ppoll,     SYS_select,          SYS_pselect6,        SYS_epoll_wait,
        SYS_epoll_pwait, SYS_nanosleep, SYS_clock_nanosleep, SYS_rt_sigtimedwait, SYS_futex};
    for (size_t i = 0; i < COUNT_OF(waits); i++)
        if (number == waits[i]) return true;
    return false;
}

static bool follows(const uint8_t *after, const char *code, size_t size_bytes) {
    return os_is_readable((uintptr_t)after - size_bytes) && memcmp(after - size_bytes, code, size_bytes) == 0;
}

/* The result has replaced the number, so this looks at how rax was loaded. Unless `mov $number, %eax` comes
 * directly before the syscall instruction, it is believed only of a wait that failed. */
static long number_in_code(const greg_t *registers) {
    enum { NEAREST = 7, FARTHEST = 40 };
    const uint8_t *after = (const uint8_t *)registers[REG_RIP];
    if (follows(after - 2, "\x31\xc0", 2)) return SYS_read; /* xor %eax, %eax */
    /* From glibc 2.41 on, all that can be cancelled shares two instructions. One loads rax from the stack, */
    if (follows(after - 3, "\x48\x8b\x44\x24", 4))
        return *(const long *)(registers[REG_RSP] + (int8_t)after[-3]);
    if (follows(after - 3, "\x48\x8b\x45", 3)) return *(const long *)(registers[REG_RBP] + (int8_t)after[-3]);
    /* and the other, in __syscall_cancel_arch, follows `mov %r11, 8(%rsp)`. */
    if (follows(after - 2, "\x4c\x89\x5c\x24\x08", 5)) return ARCH_NUMBER_IS_CALLERS_ARGUMENT;
    for (uintptr_t back = NEAREST; back <= FARTHEST && os_is_readable((uintptr_t)after - back); back++) {
        const uint8_t *code = after - back;
        uint32_t number;
        memcpy(&number, code + 1, sizeof number);
        if (code[0] == 0x0f && code[1] == 0x05) break; /* What lies further back is for that syscall. */
        if (*code == 0xb8 && (back == NEAREST || (registers[REG_RAX] == -EINTR && is_wait(number))))
            return number;
    }
    return ARCH_NUMBER_UNKNOWN;
}

bool arch_read_system_call(const ucontext_t *context, struct ledger_call seen, struct system_call *call) {
    static const int order[8] = {REG_RDI, REG_RSI, REG_RDX, REG_R10, REG_R8, REG_R9, REG_RSP, REG_RIP};
    const greg_t *registers = context->uc_mcontext.gregs;
    if (registers[REG_RCX] != registers[REG_RIP] ||
        !follows((const uint8_t *)registers[REG_RIP], "\x0f\x05", 2))
        return false;
    uint64_t words[8];
    for (int i = 0; i < 8; i++) words[i] = (uint64_t)registers[order[i]];
    uint32_t number = seen.token % LEDGER_TOKEN_NUMBERS - 1;
    call->number =
        seen.token && ledger_call_token(number, words) == seen.token ? number : number_in_code(registers);
    memcpy(call->arguments, words, sizeof call->arguments);
    call->result = registers[REG_RAX];
    return true;
}

void arch_repeat_system_call(ucontext_t *context, const struct system_call *call) {
    context->uc_mcontext.gregs[REG_RAX] = call->number;
    context->uc_mcontext.gregs[REG_RIP] -= 2;
}

void arch_set_system_call_result(ucontext_t *context, long result) {
    context->uc_mcontext.gregs[REG_RAX] = result;
}

struct unmasked_call *arch_unmasked_call_of(const ucontext_t *context) {
    const greg_t *registers = context->uc_mcontext.gregs;
    return unmasked_call_at((uintptr_t)registers[REG_RIP], (struct unmasked_call *)registers[REG_RBX],
                            registers[REG_RAX]);
}

ucontext_t *arch_copy_signal_frame(const ucontext_t *context, uintptr_t end, uintptr_t sp) {
    enum { XSAVE_ALIGNMENT = 64 };
    uintptr_t start = (uintptr_t)context - sizeof(void *); /* The handler's return address. */
    uintptr_t shift = (sp - ARCH_RED_ZONE_BYTES - end) & -(uintptr_t)XSAVE_ALIGNMENT;
    os_move_words((void *)(start + shift), (const void *)start, end - start);
    ucontext_t *copy = (ucontext_t *)((uintptr_t)context + shift);
    if (copy->uc_mcontext.fpregs)
        copy->uc_mcontext.fpregs = (void *)((uintptr_t)copy->uc_mcontext.fpregs + shift);
    return copy;
}

/* mov 8(%rsp), %edi; mov $231, %eax; syscall; ret */
const uint8_t arch_go_exit_code[] = {0x8b, 0x7c, 0x24, 0x08, 0xb8, 0xe7, 0, 0, 0, 0x0f, 0x05, 0xc3};

void arch_replace_go_exit(uint8_t *code) {
    const struct __attribute__((packed)) {
        uint8_t load_rax[2];
        void (*target)(void);
        uint8_t jump_to_rax[2];
    } jump = {{0x48, 0xb8}, arch_go_exit_entry, {0xff, 0xe0}};
    memcpy(code, &jump, ARCH_GO_EXIT_BYTES);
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
