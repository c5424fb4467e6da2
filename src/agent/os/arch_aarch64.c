#include "agent/os/arch.h"

#include <errno.h>
#include <signal.h>
#include <string.h>
#include <sys/syscall.h>

#include "agent/os/arch_assembly.h"
#include "agent/os/cfi_row.h"
#include "agent/os/os.h"

#define OPEN_FRAME                                                                                           \
    "stp x29,x30,[sp,#-16]!\n.cfi_def_cfa_offset 16\n.cfi_offset 29,-16\n.cfi_offset 30,-8\n"                \
    "mov x29,sp\n.cfi_def_cfa_register 29\n"
#define CLOSE_FRAME "mov sp,x29\nldp x29,x30,[sp],#16\n.cfi_def_cfa 31,0\n.cfi_restore 29\n.cfi_restore 30\n"

// clang-format off
HIDDEN_FUNCTION("arch_read_registers",
    "stp x19,x20,[x0,#152]\n stp x21,x22,[x0,#168]\n stp x23,x24,[x0,#184]\n"
    "stp x25,x26,[x0,#200]\n stp x27,x28,[x0,#216]\n stp x29,x30,[x0,#232]\n"
    "mov x1,sp\n stp x1,x30,[x0,#248]\n"
    "ret\n");

HIDDEN_FUNCTION("arch_call_on_stack",
    OPEN_FRAME
    "mov sp,x2\n mov x2,x0\n mov x0,x1\n blr x2\n"
    CLOSE_FRAME "ret\n");

HIDDEN_FUNCTION("arch_clear_scratch_registers",
    ".irp at,0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16,17\n mov x\\at,xzr\n .endr\n"
    ".irp at,0,1,2,3,4,5,6,7,16,17,18,19,20,21,22,23,24,25,26,27,28,29,30,31\n movi v\\at\\().2d,#0\n .endr\n"
    "ret\n");

/* Debuggers and unwinders know a signal frame by exactly these two instructions. */
__asm__(".pushsection .text\n .p2align 2\n nop\n .globl arch_signal_return\n .hidden arch_signal_return\n"
        "arch_signal_return:\n mov x8,#139\n svc #0\n .popsection\n");

/* A signal's frame begins with its siginfo, of 128 bytes. */
HIDDEN_FUNCTION("arch_private_signal_entry",
    ARCH_LANDING_PAD OPEN_FRAME "bl private_signal_handle\n" CLOSE_FRAME
    "cbnz x0,1f\n ret\n"
    "1: sub sp,x0,#128\n b resume_finish\n");

HIDDEN_FUNCTION("arch_go_exit_entry",
    ".cfi_undefined 30\n" ARCH_LANDING_PAD "ldr w0,[sp,#8]\n sub sp,sp,#16\n bl go_exit\n");

/* A system call leaves x9 alone. */
#define SET_MASK(place) "mov x8,#135\n mov x0,#2\n add x1,x9,#" place "\n mov x2,#0\n mov x3,#8\n svc #0\n"
HIDDEN_FUNCTION("arch_make_unmasked_call",
    "mov x9,x0\n"
    SET_MASK("64")
    "ldr x8,[x9]\n ldp x0,x1,[x9,#8]\n ldp x2,x3,[x9,#24]\n ldp x4,x5,[x9,#40]\n svc #0\n"
    "unmasked_call_returned: str x0,[x9,#56]\n"
    SET_MASK("72")
    "unmasked_call_end: ret\n");

/* Gathers a struct call_arguments, and calls cuda_dispatch(stub, arguments, frame, sp). */
HIDDEN_FUNCTION("arch_enter_cuda_hook",
    OPEN_FRAME
    "sub sp,sp,#208\n"
    "stp x0,x1,[sp]\n stp x2,x3,[sp,#16]\n stp x4,x5,[sp,#32]\n stp x6,x7,[sp,#48]\n"
    "str d0,[sp,#192]\n"
    ".irp at,0,16,32,48,64,80,96,112\n ldp x0,x1,[x29,#16+\\at]\n stp x0,x1,[sp,#64+\\at]\n .endr\n"
    "mov w0,w9\n mov x1,sp\n mov x2,x29\n add x3,x29,#16\n bl cuda_dispatch\n"
    CLOSE_FRAME "ret\n");

HIDDEN_FUNCTION("arch_bound_stubs",
    ".set stub," NUMBER(ARCH_FIRST_BOUND_STUB) "\n.rept " NUMBER(ARCH_BOUND_STUBS) "\n"
    ARCH_LANDING_PAD "mov w9,#stub\n b arch_enter_cuda_hook\n nop\n .set stub,stub+1\n"
    ".endr\n");

/* glibc finds the caller of these by return address, so a hook only picks the function to jump to.
 * A function's landing pad accepts a jump only through x16 or x17. */
#define TAIL_HOOK(name) FUNCTION(name, \
    ARCH_LANDING_PAD OPEN_FRAME \
    "stp x0,x1,[sp,#-32]!\n str x2,[sp,#16]\n" \
    "mov x3,x30\n bl route_" name "\n mov x16,x0\n" \
    "ldp x0,x1,[sp]\n ldr x2,[sp,#16]\n" \
    CLOSE_FRAME "br x16\n")
// clang-format on

TAIL_HOOK("dlsym");
TAIL_HOOK("dlopen");
TAIL_HOOK("dlmopen");

enum { WORD = sizeof(uintptr_t), FIRST_CALLEE_SAVED = 19 };
static const uint32_t system_call = 0xd4000001, load_sigreturn_number = 0xd2801168;

uintptr_t arch_context_sp(const ucontext_t *context) { return context->uc_mcontext.sp; }

uintptr_t arch_context_live_start(const ucontext_t *context, uintptr_t code_start, uintptr_t code_end) {
    return arch_context_sp(context);
}

void arch_context_callee_saved(const ucontext_t *context, uintptr_t registers[ARCH_REGISTERS]) {
    for (int i = FIRST_CALLEE_SAVED; i <= ARCH_LR; i++) registers[i] = context->uc_mcontext.regs[i];
    registers[ARCH_SP] = context->uc_mcontext.sp;
    registers[ARCH_PC] = context->uc_mcontext.pc;
}

/* The records that follow the general registers in a signal frame. */
struct record {
    uint32_t magic, size_bytes;
    union {
        const struct record *more; /* Where the records go on, if they don't fit in the context. */
        uint16_t vector_bytes;
    };
};
enum { RECORD_VECTORS = 0x46508001, RECORD_SVE = 0x53564501, RECORD_MORE = 0x45585401 };
enum { VECTOR_COUNT = 32, VECTOR_BYTES = 16 };

static const struct record *find_record(const ucontext_t *context, uint32_t magic) {
    const struct record *record = (const void *)context->uc_mcontext.__reserved;
    while (record->size_bytes && record->magic != magic)
        record = record->magic == RECORD_MORE ? record->more
                                              : (const void *)((const char *)record + record->size_bytes);
    return record->size_bytes ? record : NULL;
}

void arch_context_registers(const ucontext_t *context, arch_register_visitor *visit, void *state) {
    visit(state, context->uc_mcontext.regs, sizeof context->uc_mcontext.regs);
    const struct record *vectors = find_record(context, RECORD_VECTORS);
    if (vectors) visit(state, vectors + 1, (size_t)VECTOR_COUNT * VECTOR_BYTES);
    /* This record is only a header unless the thread is using SVE. */
    const struct record *wide = find_record(context, RECORD_SVE);
    if (wide && wide->size_bytes > sizeof *wide)
        visit(state, wide + 1, (size_t)VECTOR_COUNT * wide->vector_bytes);
}

void arch_context_callee_saved_vectors(const ucontext_t *context, arch_register_visitor *visit, void *state) {
    enum { FIRST = 8, LAST = 15 }; /* Only their lower halves are kept. */
    const struct record *vectors = find_record(context, RECORD_VECTORS);
    for (size_t i = FIRST; vectors && i <= LAST; i++)
        visit(state, (const char *)(vectors + 1) + i * VECTOR_BYTES, WORD);
}

bool arch_is_in_system_call(const ucontext_t *context) {
    /* The kernel may have stepped back over the instruction, to restart. */
    const uint32_t *code = (const uint32_t *)context->uc_mcontext.pc;
    return code[-1] == system_call || code[0] == system_call;
}

/* The result has replaced the first argument, so only a call that was seen beforehand can be read. */
bool arch_read_system_call(const ucontext_t *context, struct ledger_call seen, struct system_call *call) {
    const mcontext_t *machine = &context->uc_mcontext;
    uint64_t words[8] = {seen.first_argument, [6] = machine->sp, [7] = machine->pc};
    for (int i = 1; i < 6; i++) words[i] = machine->regs[i];
    if (!seen.token || ledger_call_token(machine->regs[8], words) != seen.token) return false;
    *call = (struct system_call){.number = (long)machine->regs[8], .result = (long)machine->regs[0]};
    for (int i = 0; i < 6; i++) call->arguments[i] = (long)words[i];
    return true;
}

void arch_repeat_system_call(ucontext_t *context, const struct system_call *call) {
    context->uc_mcontext.regs[0] = (uint64_t)call->arguments[0];
    context->uc_mcontext.pc -= sizeof system_call;
}

void arch_set_system_call_result(ucontext_t *context, long result) {
    context->uc_mcontext.regs[0] = (uint64_t)result;
}

struct unmasked_call *arch_unmasked_call_of(const ucontext_t *context) {
    const mcontext_t *machine = &context->uc_mcontext;
    return unmasked_call_at(machine->pc, (struct unmasked_call *)machine->regs[9], (long)machine->regs[0]);
}

ucontext_t *arch_copy_signal_frame(const ucontext_t *context, uintptr_t end, uintptr_t sp) {
    enum { ALIGNMENT = 16 };
    uintptr_t start = (uintptr_t)context - sizeof(siginfo_t), shift = (sp - end) & -(uintptr_t)ALIGNMENT;
    os_move_words((void *)(start + shift), (const void *)start, end - start);
    const struct record *link = find_record(context, RECORD_MORE);
    if (link) ((struct record *)((uintptr_t)link + shift))->more = (void *)((uintptr_t)link->more + shift);
    return (ucontext_t *)((uintptr_t)context + shift);
}

/* ldrsw x0, [sp, #8]; mov x8, #94; svc #0; ret */
const uint8_t arch_go_exit_code[] = {0xe0, 0x0b, 0x80, 0xb9, 0xc8, 0x0b, 0x80, 0xd2,
                                     0x01, 0,    0,    0xd4, 0xc0, 0x03, 0x5f, 0xd6};

void arch_replace_go_exit(uint8_t *code) {
    const struct {
        uint32_t load_x16, jump_to_x16;
        void (*target)(void);
    } jump = {0x58000050, 0xd61f0200, arch_go_exit_entry};
    memcpy(code, &jump, ARCH_GO_EXIT_BYTES);
    __builtin___clear_cache((char *)code, (char *)code + ARCH_GO_EXIT_BYTES);
}

static bool is_signal_return(uintptr_t pc) {
    const uint32_t *code = (const uint32_t *)pc;
    return pc % sizeof *code == 0 && os_is_readable(pc) && code[0] == load_sigreturn_number &&
           os_is_readable(pc + sizeof *code) && code[1] == system_call;
}

/* The kernel's code for returning from a handler has no tables, or ones that leave out most registers. */
bool arch_signal_row(uintptr_t pc, struct cfi_row *row) {
    if (!is_signal_return(pc)) return false;
    *row = (struct cfi_row){.cfa_register = ARCH_SP, .return_register = ARCH_PC, .is_signal_frame = true};
    /* sp and pc follow x30, in the context as in our numbering. */
    int64_t first = sizeof(siginfo_t) + offsetof(ucontext_t, uc_mcontext.regs);
    for (int i = 0; i <= ARCH_PC; i++) row->rules[i] = (struct cfi_rule){CFI_AT_OFFSET, first + i * WORD};
    return true;
}

/* A frame pointer leads to the return address. But the two may lie anywhere in their frame, which leaves the
 * caller's sp unknown. */
void arch_guess_row(uintptr_t pc, uintptr_t init, uintptr_t fini, struct cfi_row *row) {
    *row = (struct cfi_row){.cfa_register = ARCH_FP, .cfa_offset = 2L * WORD, .return_register = ARCH_LR};
    row->rules[ARCH_FP] = (struct cfi_rule){CFI_AT_OFFSET, -2L * WORD};
    row->rules[ARCH_LR] = (struct cfi_rule){CFI_AT_OFFSET, -WORD};
    row->is_cfa_guessed = true;
}

/* A function that saves fp beside its return address points fp there, and that places the rest of its frame.
 */
uintptr_t arch_settle_cfa(const struct cfi_row *row, uintptr_t registers[ARCH_REGISTERS], uintptr_t cfa) {
    struct cfi_rule fp = row->rules[ARCH_FP], lr = row->rules[ARCH_LR];
    bool has_record = fp.how == CFI_AT_OFFSET && lr.how == CFI_AT_OFFSET && lr.operand == fp.operand + WORD;
    if (registers[ARCH_SP_IS_GUESSED] && row->cfa_register == ARCH_SP &&
        registers[ARCH_FP] >= registers[ARCH_SP]) {
        if (has_record && !row->is_signal_frame) cfa = registers[ARCH_FP] - (uintptr_t)fp.operand;
        /* The kernel's record follows the context, at a distance that varies, so the stack ends here. */
        if (row->is_signal_frame) cfa = 0;
    }
    registers[ARCH_SP_IS_GUESSED] = row->is_cfa_guessed;
    return cfa;
}
