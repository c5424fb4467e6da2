#include "agent/scan/stop.h"

#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "agent/os/os.h"
#include "agent/scan/private_signal.h"

enum { ASKED, STOPPED, GONE };
enum { MAX_THREADS = 1 << 16, MAX_LAGGARDS = 1024, KERNEL_WORKER_FLAGS = 0x4010 };

/* A thread that sleeps on instead of stopping is probably waiting for a lock that a stopped one holds. So all
 * are let go and asked again, with twice the patience each time, and such laggards first. The last attempt
 * stops them even inside the agent. A thread that only lacks a processor is given far longer. */
enum { FIRST_PATIENCE_MS = 8, LAST_PATIENCE_MS = 512, PATIENCE_WHEN_RUNNABLE_MS = 10000 };

static struct stopped_thread *threads;
static size_t thread_count;
static int round_number; /* Odd while threads are to stay stopped. */
static int arrivals;
static int visitors; /* Threads in the handler, which may be using the list. */
static bool even_if_busy;
static int laggards[MAX_LAGGARDS];
static size_t laggard_count;

static struct stopped_thread *find(int tid) {
    for (size_t i = 0, count = LOAD(thread_count); i < count; i++)
        if (threads[i].tid == tid) return &threads[i];
    return NULL;
}

struct ledger_call stop_this_thread(const ucontext_t *context) {
    __atomic_add_fetch(&visitors, 1, __ATOMIC_SEQ_CST);
    int round = __atomic_load_n(&round_number, __ATOMIC_SEQ_CST);
    struct stopped_thread *self = round & 1 ? find(os_tid()) : NULL;
    struct ledger_call system_call = self ? self->system_call : (struct ledger_call){0};
    if (self && tls.busy && !tls.is_abandoned && !LOAD(even_if_busy)) {
        tls.defer_stop = tls.deferred = true;
    } else if (self) {
        self->context = context;
        STORE(self->tls, &tls);
        STORE(self->state, STOPPED);
        ADD(arrivals, 1);
        while (LOAD(round_number) == round) os_wait(&round_number, round);
    }
    __atomic_sub_fetch(&visitors, 1, __ATOMIC_SEQ_CST);
    return system_call;
}

static bool read_task_file(int tid, const char *name, char *text, size_t capacity) {
    char path[64];
    os_put_text(os_put_number(os_put_text(path, "/proc/self/task/"), (uint64_t)tid), name);
    return os_read_file(path, text, capacity) > 0;
}

/* Reads the thread's name and whether it sleeps. Returns false for one that will never run the program's code
 * again. */
static bool can_run(struct stopped_thread *thread) {
    char text[512];
    if (!read_task_file(thread->tid, "/stat", text, sizeof text)) return os_thread_exists(thread->tid);
    const char *name = strchr(text, '('), *field = strrchr(text, ')');
    if (!name || !field) return true;
    size_t length = (size_t)(field - name - 1) < sizeof thread->name ? (size_t)(field - name - 1)
                                                                     : sizeof thread->name - 1;
    memcpy(thread->name, name + 1, length);
    thread->is_asleep = field[2] == 'S';
    if (field[2] == 'Z' || field[2] == 'X') return false;
    for (int skipped = 0; field && skipped < 7; skipped++) field = strchr(field + 1, ' ');
    return !field || !(strtoul(field, NULL, 10) & KERNEL_WORKER_FLAGS); /* io_uring's and vhost's. */
}

static void ask(struct stopped_thread *thread) {
    char text[256];
    thread->system_call =
        ledger_call_of(read_task_file(thread->tid, "/syscall", text, sizeof text) ? text : NULL);
    if (!os_send_request(thread->tid, LEDGER_SIGNAL_STOP) && !os_thread_exists(thread->tid))
        thread->state = GONE;
}

static struct stopped_thread *add(int tid, int state) {
    struct stopped_thread *thread = &threads[thread_count];
    *thread = (struct stopped_thread){.tid = tid, .state = state};
    if (!can_run(thread)) thread->state = GONE;
    STORE(thread_count, thread_count + 1);
    return thread;
}

static void ask_if_new(int tid) {
    if (find(tid)) return;
    if (thread_count == MAX_THREADS) return agent_gap(GAP_THREAD_RAN_ON, NULL);
    struct stopped_thread *thread = add(tid, ASKED);
    if (thread->state == ASKED) ask(thread);
}

/* Returns how many threads were new, or -1. */
static long ask_new_threads(void) {
    struct entry {
        uint64_t inode, offset;
        uint16_t length;
        uint8_t type;
        char name[];
    };
    int fd = os_open("/proc/self/task", O_RDONLY | O_DIRECTORY);
    if (fd < 0) return -1;
    size_t count_before = thread_count;
    uint64_t entries[512] = {0};
    for (long length; (length = OS_CALL(SYS_getdents64, fd, entries, sizeof entries)) > 0;) {
        for (char *at = (char *)entries; at < (char *)entries + length; at += ((struct entry *)at)->length) {
            int tid = (int)strtol(((struct entry *)at)->name, NULL, 10);
            if (tid > 0) ask_if_new(tid);
        }
    }
    os_close(fd);
    return (long)(thread_count - count_before);
}

/* Returns false if some thread did not stop. */
static bool wait_for_all(uint64_t patience_ms) {
    enum { STEP_US = 50, STEPS_UNTIL_LATE = 20 };
    uint64_t start_ns = os_now_ns(), last_stir_ns = start_ns;
    for (bool is_late = false;;) {
        int seen = LOAD(arrivals);
        bool is_waiting = false, all_sleep = is_late;
        for (struct stopped_thread *thread = threads; thread < threads + thread_count; thread++) {
            if (LOAD(thread->state) != ASKED) continue;
            if (is_late && !can_run(thread)) thread->state = GONE;
            all_sleep &= thread->is_asleep;
            is_waiting = true;
        }
        if (!is_waiting) return true;
        uint64_t now_ns = os_now_ns();
        if (!all_sleep) last_stir_ns = now_ns;
        if ((now_ns - last_stir_ns) / 1000000 > patience_ms ||
            (now_ns - start_ns) / 1000000 > PATIENCE_WHEN_RUNNABLE_MS)
            return false;
        /* Not a futex with a timeout, which can replace the kernel's note of this thread's own deadline. */
        for (int i = 0; i < STEPS_UNTIL_LATE && LOAD(arrivals) == seen; i++) os_sleep_us(STEP_US);
        is_late = LOAD(arrivals) == seen;
    }
}

enum outcome { ALL_STOPPED, SOME_RAN_ON, NO_LIST };

static enum outcome attempt(uint64_t patience_ms) {
    for (int waits = 0; waits < 10000 && __atomic_load_n(&visitors, __ATOMIC_SEQ_CST) > 0; waits++)
        os_sleep_us(100);
    STORE(thread_count, 0);
    add(os_tid(), STOPPED)->tls = &tls;
    STORE(round_number, round_number + 1);
    for (size_t i = 0; !even_if_busy && i < laggard_count; i++) ask_if_new(laggards[i]);
    if (!wait_for_all(patience_ms)) return SOME_RAN_ON;
    long added;
    while ((added = ask_new_threads()) > 0)
        if (!wait_for_all(patience_ms)) return SOME_RAN_ON;
    return added < 0 ? NO_LIST : ALL_STOPPED;
}

static void note_laggards(void) {
    for (size_t i = 0; i < thread_count && laggard_count < MAX_LAGGARDS; i++)
        if (LOAD(threads[i].state) == ASKED) laggards[laggard_count++] = threads[i].tid;
}

/* In a new pid namespace with the old /proc, the listed ids are not the ones that signals take. */
static bool proc_is_foreign(void) {
    char pid[24] = "";
    return OS_CALL(SYS_readlinkat, AT_FDCWD, "/proc/self", pid, sizeof pid - 1) > 0 &&
           strtol(pid, NULL, 10) != os_pid();
}

static bool is_alone(void) {
    struct stat folder = {0};
    return OS_CALL(SYS_newfstatat, AT_FDCWD, "/proc/self/task", &folder, 0) == 0 && folder.st_nlink == 3;
}

const struct stopped_thread *stop_others(size_t *count) {
    if (!threads && !(threads = os_map(MAX_THREADS * sizeof *threads))) return NULL;
    private_signal_take();
    uint64_t start_ns = os_now_ns();
    enum outcome outcome;
    laggard_count = 0;
    for (uint64_t patience_ms = FIRST_PATIENCE_MS;; patience_ms *= 2) {
        STORE(even_if_busy, patience_ms >= LAST_PATIENCE_MS ||
                                (os_now_ns() - start_ns) / 1000000 > PATIENCE_WHEN_RUNNABLE_MS);
        if ((outcome = attempt(patience_ms)) != SOME_RAN_ON || even_if_busy) break;
        note_laggards();
        stop_release();
        os_sleep_us((long)patience_ms * 250);
    }
    for (size_t i = 0; i < thread_count; i++) {
        if (LOAD(threads[i].state) == ASKED) agent_gap(GAP_THREAD_RAN_ON, threads[i].name);
        if (threads[i].state == GONE) threads[i].tid = 0;
    }
    if (outcome == SOME_RAN_ON || (proc_is_foreign() && !is_alone())) agent_gap(GAP_THREAD_RAN_ON, NULL);
    *count = thread_count;
    return outcome == NO_LIST ? NULL : threads;
}

void stop_release(void) {
    if (!(round_number & 1)) return;
    __atomic_add_fetch(&round_number, 1, __ATOMIC_SEQ_CST);
    os_wake(&round_number);
}

void stop_reset_in_child(void) {
    visitors = 0;
    stop_release();
}
