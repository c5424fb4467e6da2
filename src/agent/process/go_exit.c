#include "agent/process/go_exit.h"

#include <sys/auxv.h>
#include <sys/mman.h>

#include "agent/loader/exports.h"
#include "agent/process/endings.h"

enum { STACK_BYTES = 64 << 10 };

static char *stack;
static int is_exiting;

static void scan_and_exit(void *status) {
    endings_exit_from_own_stack((int)(intptr_t)status);
    OS_PROGRAMS_CALL(SYS_exit_group, status);
}

/* A goroutine's stack has room for little more than this frame. */
void go_exit(int status) {
    if (!__atomic_exchange_n(&is_exiting, 1, __ATOMIC_ACQ_REL))
        arch_call_on_stack(scan_and_exit, (void *)(intptr_t)status, stack + STACK_BYTES);
    for (;;) os_wait(&is_exiting, 1);
}

static bool has_go_note(const struct module *program, const ElfW(Phdr) * header) {
    static const char build_id[] = {4, 0, 0, 0, 'G', 'o', 0, 0}; /* A note's type and name. */
    return header->p_type == PT_NOTE && memmem((const void *)(program->bias + header->p_vaddr),
                                               header->p_memsz, build_id, sizeof build_id);
}

static void redirect(uint8_t *code) {
    uintptr_t page = (uintptr_t)code & -os_page_bytes(),
              size_bytes = (uintptr_t)code + ARCH_GO_EXIT_BYTES - page;
    if (!(stack = os_map(STACK_BYTES)) ||
        OS_CALL(SYS_mprotect, page, size_bytes, PROT_READ | PROT_WRITE | PROT_EXEC) != 0)
        return;
    arch_replace_go_exit(code);
    OS_CALL(SYS_mprotect, page, size_bytes, PROT_READ | PROT_EXEC);
}

void go_exit_init(void) {
    const struct module *program = modules_find(getauxval(AT_ENTRY));
    if (!program) return;
    const ElfW(Phdr) *first = program->headers, *end = first + program->header_count;
    bool is_go = exports_find(program, "_cgo_topofstack");
    for (const ElfW(Phdr) *header = first; header < end; header++) is_go |= has_go_note(program, header);
    for (const ElfW(Phdr) *header = first; is_go && header < end; header++) {
        if (header->p_type != PT_LOAD || header->p_flags != (PF_R | PF_X)) continue;
        uint8_t *code = memmem((const void *)(program->bias + header->p_vaddr), header->p_filesz,
                               arch_go_exit_code, ARCH_GO_EXIT_BYTES);
        if (code) return redirect(code);
    }
}
