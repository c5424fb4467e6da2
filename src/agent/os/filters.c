#include "agent/os/filters.h"

#include <errno.h>
#include <linux/audit.h>
#include <linux/futex.h>
#include <linux/seccomp.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>

#include "agent/os/os.h"
#include "agent/os/recording.h"

/* Each filter is a comma and then its instructions, as four bits to a letter. An empty one allows nothing,
 * and stands for any that does not fit. */
enum { TEXT_BYTES = 96 << 10, LETTERS = 2 * sizeof(struct sock_filter), LOGGED = 0x7ffc0000 };
static char text[TEXT_BYTES];
static int is_being_changed;
bool filters_exist;

static char *first_filter(void) { return text + strlen(FILTERS_VARIABLE); }

const char *filters_variable(void) { return LOAD(filters_exist) ? text : NULL; }

void filters_inherit(const char *variable) {
    if (!variable || strlen(variable) >= sizeof text) return;
    os_put_text(text, variable);
    STORE(filters_exist, *first_filter() == ',');
}

static void put_instruction(char *at, struct sock_filter instruction) {
    uint64_t word;
    memcpy(&word, &instruction, sizeof word);
    for (size_t i = 0; i < LETTERS; i++, word >>= 4) at[i] = (char)('a' + word % 16);
}

static struct sock_filter instruction_at(const char *at) {
    struct sock_filter instruction;
    uint64_t word = 0;
    for (size_t i = LETTERS; i-- > 0;) word = word << 4 | (uint64_t)((at[i] - 'a') & 15);
    memcpy(&instruction, &word, sizeof word);
    return instruction;
}

static bool is_known(const char *filter, size_t length) {
    for (const char *at = first_filter(); *at; at = strchrnul(at + 1, ','))
        if ((size_t)(strchrnul(at + 1, ',') - (at + 1)) == length && memcmp(at + 1, filter, length) == 0)
            return true;
    return false;
}

size_t filters_add(const struct sock_fprog *filter) {
    while (__atomic_exchange_n(&is_being_changed, 1, __ATOMIC_ACQUIRE)) continue;
    if (!*text) os_put_text(text, FILTERS_VARIABLE);
    size_t mark = strlen(text), length = filter ? (size_t)filter->len * LETTERS : 0;
    if (mark + length + 4 > sizeof text) length = 0;
    /* It is written past the end, and joined on last. Threads often install the same one each. */
    for (size_t i = 0; i < length / LETTERS; i++)
        put_instruction(text + mark + 1 + i * LETTERS, filter->filter[i]);
    bool is_new = !is_known(text + mark + 1, length);
    if (is_new) {
        text[mark + 1 + length] = '\0';
        STORE(text[mark], ',');
        STORE(filters_exist, true);
    }
    STORE(is_being_changed, 0);
    return is_new ? mark : 0;
}

void filters_forget(size_t mark) {
    while (__atomic_exchange_n(&is_being_changed, 1, __ATOMIC_ACQUIRE)) continue;
    if (mark && !strchr(text + mark + 1, ',')) STORE(text[mark], '\0');
    STORE(filters_exist, *first_filter() == ',');
    STORE(is_being_changed, 0);
}

static uint32_t compute(unsigned operation, uint32_t a, uint32_t b) {
    switch (operation) {
    case BPF_ADD: return a + b;
    case BPF_SUB: return a - b;
    case BPF_MUL: return a * b;
    case BPF_DIV: return b ? a / b : 0;
    case BPF_AND: return a & b;
    case BPF_OR: return a | b;
    case BPF_XOR: return a ^ b;
    case BPF_LSH: return a << b % 32;
    case BPF_RSH: return a >> b % 32;
    default: return -a;
    }
}

static size_t jump(struct sock_filter step, uint32_t a, uint32_t b) {
    switch (BPF_OP(step.code)) {
    case BPF_JA: return step.k;
    case BPF_JEQ: return a == b ? step.jt : step.jf;
    case BPF_JGT: return a > b ? step.jt : step.jf;
    case BPF_JGE: return a >= b ? step.jt : step.jf;
    default: return a & b ? step.jt : step.jf;
    }
}

static uint32_t load(struct sock_filter step, const struct seccomp_data *data, const uint32_t *memory) {
    uint32_t word = step.k;
    if (BPF_MODE(step.code) == BPF_ABS && step.k <= sizeof *data - sizeof word)
        memcpy(&word, (const char *)data + step.k, sizeof word);
    return BPF_MODE(step.code) == BPF_MEM   ? memory[step.k % BPF_MEMWORDS]
           : BPF_MODE(step.code) == BPF_LEN ? sizeof *data
                                            : word;
}

/* Returns the filter's action. */
static uint32_t run(const char *filter, size_t count, const struct seccomp_data *data) {
    uint32_t a = 0, x = 0, memory[BPF_MEMWORDS] = {0};
    for (size_t at = 0; at < count; at++) {
        struct sock_filter step = instruction_at(filter + at * LETTERS);
        uint32_t operand = BPF_SRC(step.code) == BPF_X ? x : step.k;
        switch (BPF_CLASS(step.code)) {
        case BPF_LD: a = load(step, data, memory); break;
        case BPF_LDX: x = load(step, data, memory); break;
        case BPF_ST: memory[step.k % BPF_MEMWORDS] = a; break;
        case BPF_STX: memory[step.k % BPF_MEMWORDS] = x; break;
        case BPF_ALU: a = compute(BPF_OP(step.code), a, operand); break;
        case BPF_JMP: at += jump(step, a, operand); break;
        case BPF_RET: return (BPF_RVAL(step.code) == BPF_A ? a : step.k) & ~SECCOMP_RET_DATA;
        default: a = x = BPF_MISCOP(step.code) == BPF_TAX ? a : x;
        }
    }
    return SECCOMP_RET_KILL;
}

static bool passes(const struct system_call *call, bool may_fail) {
    struct seccomp_data data = {(int)call->number, ARCH_AUDIT_NUMBER, (uintptr_t)filters_checked_call, {0}};
    for (size_t i = 0; i < COUNT_OF(data.args); i++) data.args[i] = (uint64_t)call->arguments[i];
    for (const char *at = first_filter(), *end; LOAD(filters_exist) && *at; at = end) {
        end = strchrnul(at + 1, ',');
        uint32_t action = run(at + 1, (size_t)(end - (at + 1)) / LETTERS, &data);
        if (action != SECCOMP_RET_ALLOW && action != LOGGED && !(may_fail && action == SECCOMP_RET_ERRNO))
            return false;
    }
    return true;
}

bool filters_tolerate(const struct system_call *call) { return passes(call, true); }

bool filters_let_agent_work(void) {
    static const struct system_call needed[] = {{SYS_rt_sigprocmask, {-1}, 0},
                                                {SYS_rt_sigprocmask, {SIG_SETMASK}, 0},
                                                {SYS_rt_sigaction, {SIGSEGV}, 0},
                                                {SYS_rt_sigreturn, {0}, 0},
                                                {SYS_getpid, {0}, 0},
                                                {SYS_gettid, {0}, 0},
                                                {SYS_futex, {0, FUTEX_WAIT_PRIVATE}, 0},
                                                {SYS_futex, {0, FUTEX_WAKE_PRIVATE}, 0}};
    for (size_t i = 0; i < COUNT_OF(needed); i++)
        if (!passes(&needed[i], false)) return false;
    /* A fatal signal is raised again by the first. libc makes the second, when asked for a thread's stack. */
    return passes(&(struct system_call){SYS_tgkill, {os_pid(), os_tid(), SIGTERM}, 0}, false) &&
           passes(&(struct system_call){.number = SYS_sched_getaffinity}, true);
}

/* Doing without these hides nothing. */
static bool is_optional(long number) {
    return number == SYS_madvise || number == SYS_sysinfo || number == SYS_prlimit64 || number == SYS_flock ||
           number == SYS_sigaltstack || number == SYS_prctl || number == SYS_fchmod || number == SYS_ppoll ||
           number == SYS_timer_create;
}

long filters_checked_call(long number, long a, long b, long c, long d, long e, long f) {
    if (passes(&(struct system_call){number, {a, b, c, d, e, f}, 0}, true))
        return arch_syscall(number, a, b, c, d, e, f);
    if (!is_optional(number)) agent_gap(GAP_CONFINED, NULL);
    return -EPERM;
}
