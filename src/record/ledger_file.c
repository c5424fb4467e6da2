/* Maps a ledger's file, so that no read of it can fault, whatever the program does to the file. */
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "model/kinds.h"
#include "record/ledger_reader.h"
#include "record/remote.h"

/* It stays where it is while its `struct ledger` is copied about, so the signal handler can find it. */
struct ledger_mapping {
    struct ledger_mapping *next;
    char *start;
    size_t size_bytes; /* In whole pages. A page of zeros follows, which ends any text. */
    const char *damage;
};

static struct ledger_mapping *mappings;
static size_t page_bytes;
static struct sigaction earlier_action;

/* A page that is no longer in the file becomes a page of zeros. */
static void on_bus_error(int number, siginfo_t *info, void *context) {
    for (struct ledger_mapping *mapping = mappings; mapping; mapping = mapping->next) {
        size_t offset = (uintptr_t)info->si_addr - (uintptr_t)mapping->start;
        if (info->si_code <= 0 || offset >= mapping->size_bytes) continue;
        mapping->damage = "its file was cut short";
        if (mmap(mapping->start + (offset & -page_bytes), mapping->size_bytes - (offset & -page_bytes),
                 PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED | MAP_NORESERVE, -1,
                 0) != MAP_FAILED)
            return;
    }
    sigaction(number, &earlier_action, NULL);
    if (info->si_code <= 0) raise(number);
}

static struct ledger_mapping *add_mapping(void) {
    if (!page_bytes) {
        page_bytes = (size_t)sysconf(_SC_PAGESIZE);
        sigaction(SIGBUS, &(struct sigaction){.sa_sigaction = on_bus_error, .sa_flags = SA_SIGINFO},
                  &earlier_action);
    }
    struct ledger_mapping *mapping = checked(calloc(1, sizeof *mapping));
    mapping->next = mappings;
    return mappings = mapping;
}

static bool map_bytes(struct ledger_mapping *mapping, int fd, size_t size_bytes) {
    size_bytes = (size_bytes + page_bytes - 1) & -page_bytes;
    char *start = mmap(NULL, size_bytes + page_bytes, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (start == MAP_FAILED) return false;
    /* Moving the old mapping keeps the pages that have been faulted in. */
    bool is_moved = mapping->start && mremap(mapping->start, mapping->size_bytes, size_bytes,
                                             MREMAP_MAYMOVE | MREMAP_FIXED, start) != MAP_FAILED;
    if (!is_moved &&
        mmap(start, size_bytes, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED, fd, 0) == MAP_FAILED) {
        munmap(start, size_bytes + page_bytes);
        return false;
    }
    if (mapping->start) munmap(mapping->start + mapping->size_bytes, page_bytes);
    if (mapping->start && !is_moved) munmap(mapping->start, mapping->size_bytes);
    mapping->start = start;
    mapping->size_bytes = size_bytes;
    return true;
}

/* Returns why the file could not be mapped as it now is, or NULL. */
static const char *map_file(struct ledger *ledger) {
    struct stat status;
    int fd = open(ledger->path, O_RDWR | O_CLOEXEC | O_NONBLOCK);
    if (fd < 0) return "its file is gone, or can't be opened";
    size_t size_bytes = fstat(fd, &status) == 0 ? (size_t)status.st_size : 0;
    if (size_bytes > LEDGER_MAX_BYTES) size_bytes = LEDGER_MAX_BYTES;
    bool has_grown = size_bytes > ledger->size_bytes && size_bytes >= sizeof *ledger->header;
    bool is_mapped = has_grown && map_bytes(ledger->mapping, fd, size_bytes);
    close(fd);
    if (!is_mapped) return has_grown ? "culeak has no memory left to map it" : NULL;
    ledger->header = (struct ledger_header *)ledger->mapping->start;
    ledger->size_bytes = size_bytes;
    return NULL;
}

/* A header with no magic number is unfinished, unless its process is over and it has been wiped. */
static bool was_finished(const struct ledger *ledger) {
    const struct ledger_header *header = ledger->header;
    if (__atomic_load_n(&header->magic, __ATOMIC_ACQUIRE)) return true;
    return !pid_is_alive(ledger->pid) && (header->pid != ledger->pid || header->tables[LEDGER_MODULES].last);
}

bool ledger_open(struct ledger *ledger, const char *path) {
    char *rest;
    *ledger = (struct ledger){.path = checked(strdup(path)), .mapping = add_mapping()};
    ledger->damage = &ledger->mapping->damage;
    ledger->pid = (int)strtol(path_file_name(path), &rest, 10);
    ledger->start_ns = *rest == '.' ? strtoull(rest + 1, NULL, 10) : 0;
    if (ledger->pid > 0 && ledger->start_ns) map_file(ledger);
    if (!ledger->header || !was_finished(ledger)) return ledger_close(ledger), false;
    ledger->is_fork = ledger_header_is_sound(ledger) && ledger->header->is_fork;
    return true;
}

void ledger_close(struct ledger *ledger) {
    struct ledger_mapping **link = &mappings;
    while (*link != ledger->mapping) link = &(*link)->next;
    if (ledger->mapping) *link = ledger->mapping->next;
    if (ledger->mapping && ledger->mapping->start)
        munmap(ledger->mapping->start, ledger->mapping->size_bytes + page_bytes);
    free(ledger->mapping);
    free(ledger->path);
    *ledger = (struct ledger){0};
}

void ledger_refresh(struct ledger *ledger) {
    /* The agent lengthens the file before it uses the space. */
    uint64_t used_bytes = __atomic_load_n(&ledger->header->used_bytes, __ATOMIC_ACQUIRE);
    if (used_bytes <= ledger->size_bytes) return;
    const char *problem = map_file(ledger);
    if (used_bytes > ledger->size_bytes && ledger_header_is_sound(ledger))
        ledger_note_damage(ledger, problem ? problem : "its file is shorter than its contents");
}
