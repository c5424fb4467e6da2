#include "agent/os/ledger_writer.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/resource.h>

#include "agent/os/dense.h"
#include "agent/os/recording.h"
#include "base/text.h"
#include "catalog/secrets.h"

struct ledger_header *ledger;

static char folder[LEDGER_PATH_BYTES - 64], path[LEDGER_PATH_BYTES];
static size_t mapped_bytes, committed_bytes;
static uint64_t next_try_ns;

enum { FIRST_COMMIT_BYTES = 64 << 10, MAX_ARGUMENTS_BYTES = 16 << 10, RETRY_AFTER_NS = 10000000 };
const char *ledger_folder(void) { return folder; }

static bool lengthen(int fd, size_t from, size_t to) {
    long result;
    do result = OS_CALL(SYS_fallocate, fd, 0, from, to - from);
    while (result == -EINTR);
    if (result != -EOPNOTSUPP) return result == 0;
    /* Appending never shortens the file or overwrites a row, whoever else is lengthening it. */
    static const char zeros[4096];
    while ((size_t)OS_CALL(SYS_lseek, fd, 0, SEEK_END) < to)
        if (OS_CALL(SYS_write, fd, zeros, sizeof zeros) <= 0) return false;
    return true;
}

/* Space is reserved before it is used: on a full disk a store to a hole would kill the program with SIGBUS.
 */
static bool commit(size_t needed_bytes) {
    size_t from = LOAD(committed_bytes);
    if (needed_bytes <= from) return true;
    size_t to = (needed_bytes + needed_bytes / 8 + FIRST_COMMIT_BYTES) & -(size_t)FIRST_COMMIT_BYTES;
    if (to > LOAD(mapped_bytes) || os_now_ns() < LOAD(next_try_ns)) return false;
    int fd = to <= os_limit(RLIMIT_FSIZE) ? os_open(path, O_WRONLY | O_APPEND) : -1; /* Or SIGXFSZ. */
    bool done = fd >= 0 && lengthen(fd, from, to);
    if (fd >= 0) os_close(fd);
    /* Trying again for each frame of each allocation would bring the program to a crawl. */
    if (!done) STORE(next_try_ns, os_now_ns() + RETRY_AFTER_NS);
    while (
        done && from < to &&
        !__atomic_compare_exchange_n(&committed_bytes, &from, to, false, __ATOMIC_ACQ_REL, __ATOMIC_ACQUIRE))
        continue;
    return done;
}

void ledger_forget_failures(void) { STORE(next_try_ns, 0); }

ledger_ref ledger_allocate(size_t size_bytes) {
    size_bytes = (size_bytes + 7) & ~(size_t)7;
    uint64_t start = LOAD(ledger->used_bytes);
    do {
        if (!commit(start + size_bytes)) {
            agent_gap(GAP_LEDGER_FULL, NULL);
            return 0;
        }
    } while (!__atomic_compare_exchange_n(&ledger->used_bytes, &start, start + size_bytes, false,
                                          __ATOMIC_SEQ_CST, __ATOMIC_ACQUIRE));
    if (start + size_bytes <= __atomic_load_n(&mapped_bytes, __ATOMIC_SEQ_CST))
        return (ledger_ref)(start / 8);
    agent_gap(GAP_LEDGER_FULL, NULL);
    return 0;
}

static size_t share_of_limit(void) {
    uint64_t share_bytes = os_memory_limit() / 16;
    return share_bytes < LEDGER_MAX_BYTES ? share_bytes : LEDGER_MAX_BYTES;
}

/* ledger_allocate writes and reads the same two words in the other order, so one of them sees the other. */
void ledger_fit_limit(void) {
    size_t share_bytes = share_of_limit(), present = LOAD(mapped_bytes);
    do
        if (share_bytes >= present) return;
    while (!__atomic_compare_exchange_n(&mapped_bytes, &present, share_bytes, false, __ATOMIC_SEQ_CST,
                                        __ATOMIC_ACQUIRE));
    uint64_t used_bytes = __atomic_load_n(&ledger->used_bytes, __ATOMIC_SEQ_CST);
    os_shrink(ledger, used_bytes > share_bytes ? used_bytes : share_bytes);
}

ledger_ref ledger_add_bytes(const void *bytes, size_t size_bytes) {
    ledger_ref ref = ledger_allocate(size_bytes + 1);
    if (ref) memcpy(ledger_at(ref), bytes, size_bytes);
    return ref;
}

ledger_ref ledger_add_text(const char *text) { return ledger_add_bytes(text, strlen(text)); }

bool ledger_prepare_rows(enum ledger_table_id table, uint32_t id) {
    enum { BULK_ROWS = 4096 };
    struct ledger_table *rows = &ledger->tables[table];
    unsigned chunk = ledger_chunk_of(id);
    if (chunk >= LEDGER_CHUNKS) {
        agent_gap(GAP_LEDGER_FULL, NULL);
        return false;
    }
    if (!rows->chunks[chunk])
        rows->chunks[chunk] =
            ledger_allocate(((size_t)LEDGER_FIRST_CHUNK_ROWS << chunk) * ledger_row_bytes(table));
    if (!rows->chunks[chunk]) return false;
    if (id > BULK_ROWS / 2 && ledger_row_in_chunk(id, chunk) % BULK_ROWS == 0)
        dense_fill_now(ledger_row(table, id), BULK_ROWS * ledger_row_bytes(table));
    return true;
}

struct ledger_moment ledger_now(void) {
    return (struct ledger_moment){os_now_ns(), ledger_own_cpu_ns(ledger, os_cpu_ns()),
                                  LOAD(ledger->launches)};
}

void ledger_pause_clock(void) { STORE(ledger->pause_began_cpu_ns, os_cpu_ns()); }

void ledger_resume_clock(void) {
    if (ledger->pause_began_cpu_ns) ledger->paused_cpu_ns += os_cpu_ns() - ledger->pause_began_cpu_ns;
    STORE(ledger->pause_began_cpu_ns, 0);
}

/* 0 if nobody holds the folder, or minus an error number. */
static long try_folders_lock(void) {
    int fd = os_open(folder, O_RDONLY | O_DIRECTORY);
    if (fd < 0) return fd;
    long result = OS_CALL(SYS_flock, fd, LOCK_SH | LOCK_NB);
    os_close(fd);
    return result;
}

bool ledger_is_supervised(void) { return try_folders_lock() == -EWOULDBLOCK; }

bool ledger_is_orphaned(void) {
    return text_starts_with(path_file_name(folder), LEDGER_FOLDER_PREFIX) && try_folders_lock() == 0;
}

void ledger_remove(bool with_folder) {
    OS_CALL(SYS_unlinkat, AT_FDCWD, path, 0);
    if (with_folder) OS_CALL(SYS_unlinkat, AT_FDCWD, folder, AT_REMOVEDIR);
}

/* Slurm also sets SLURM_PROCID, to 0, for sbatch's script and for an interactive shell. The first is in no
 * step, and the second is in one with a reserved number, or is its step's only task. */
static bool is_one_of_sruns_tasks(void) {
    const unsigned long first_reserved_step = 0xfffffff0;
    const char *step = getenv("SLURM_STEP_ID");
    return step && *step >= '0' && *step <= '9' && strtoul(step, NULL, 10) < first_reserved_step &&
           !text_is(getenv("SLURM_STEP_NUM_TASKS"), "1");
}

static int rank_in_job(void) {
    static const char *const variables[] = LEDGER_RANK_VARIABLES;
    for (size_t i = 0; i < COUNT_OF(variables); i++) {
        if (text_is(variables[i], "SLURM_PROCID") && !is_one_of_sruns_tasks()) continue;
        const char *value = getenv(variables[i]);
        if (value && *value >= '0' && *value <= '9') return (int)strtol(value, NULL, 10);
    }
    return -1;
}

static void record_arguments(void) {
    static char arguments[MAX_ARGUMENTS_BYTES], shown[MAX_ARGUMENTS_BYTES];
    long length = OS_CALL(SYS_readlinkat, AT_FDCWD, "/proc/self/exe", arguments, LEDGER_PATH_BYTES);
    if (length > 0) ledger->program = ledger_add_bytes(arguments, (size_t)length);
    length = os_read_file("/proc/self/cmdline", arguments, sizeof arguments);
    if (length <= 0) return;
    ledger->arguments_bytes = (uint32_t)secrets_hide(shown, sizeof shown, arguments, (size_t)length);
    ledger->arguments = ledger_add_bytes(shown, ledger->arguments_bytes);
}

static struct ledger_header *create_file(void) {
    int fd = os_open(path, O_RDWR | O_CREAT | O_EXCL);
    if (fd < 0) return NULL;
    OS_CALL(SYS_fchmod, fd, 0600); /* Whatever the umask. */
    mapped_bytes = share_of_limit();
    committed_bytes = 0;
    ledger_forget_failures();
    struct ledger_header *header = os_map_file(fd, mapped_bytes, PROT_READ | PROT_WRITE, MAP_SHARED);
    os_close(fd);
    if (header && commit(sizeof *header)) return header;
    os_unmap(header);
    return NULL;
}

bool ledger_choose_folder(const char *given) {
    if (!given || strlen(given) >= sizeof folder) return false;
    os_put_text(folder, given);
    return true;
}

/* Returns the time that is in the name. */
static uint64_t name_file(void) {
    uint64_t now_ns = os_now_ns();
    char *end = os_put_number(os_put_text(os_put_text(path, folder), "/"), (uint64_t)os_pid());
    os_put_text(os_put_number(os_put_text(end, "."), now_ns), LEDGER_SUFFIX);
    return now_ns;
}

bool ledger_move(void) {
    uint64_t now_ns = name_file();
    size_t used_bytes = ledger->used_bytes, done = 0;
    int fd = committed_bytes <= os_limit(RLIMIT_FSIZE) ? os_open(path, O_RDWR | O_CREAT | O_EXCL) : -1;
    if (fd < 0) return false;
    OS_CALL(SYS_fchmod, fd, 0600);
    for (long more = lengthen(fd, 0, committed_bytes); more > 0 && done < used_bytes;)
        if ((more = OS_CALL(SYS_pwrite64, fd, (char *)ledger + done, used_bytes - done, done)) > 0)
            done += (size_t)more;
    size_t size_bytes = mapped_bytes;
    bool is_moved =
        done == used_bytes && OS_CALL(SYS_mmap, ledger, size_bytes, PROT_READ | PROT_WRITE,
                                      MAP_SHARED | MAP_FIXED | MAP_NORESERVE, fd, 0) == (long)ledger;
    os_close(fd);
    if (is_moved) ledger->start_ns = now_ns;
    ledger_forget_failures();
    return is_moved;
}

bool ledger_open(bool is_fork) {
    int rank = is_fork ? ledger->rank : rank_in_job();
    if (!is_fork && !*folder && !ledger_choose_folder(getenv(LEDGER_FOLDER_VARIABLE))) return false;
    uint64_t now_ns = name_file();
    struct ledger_header *parents = ledger, *own = create_file();
    if (!own) {
        /* Otherwise the command would never hear of this process. An empty file it does report. */
        if (parents) __atomic_fetch_or(&parents->gaps, 1u << GAP_CHILD_UNSEEN, __ATOMIC_RELAXED);
        return false;
    }
    ledger = own;
    os_unmap(parents);
    ledger->used_bytes = sizeof *ledger;
    ledger->pid = os_pid();
    ledger->parent_pid = (int)OS_CALL(SYS_getppid);
    ledger->is_fork = is_fork;
    ledger->rank = rank;
    ledger->start_ns = now_ns;
    record_arguments();
    STORE(ledger->magic, LEDGER_MAGIC);
    return true;
}
