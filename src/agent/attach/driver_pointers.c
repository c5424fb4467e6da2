#include "agent/attach/driver_pointers.h"

#include <fcntl.h>
#include <linux/futex.h>
#include <sys/uio.h>

#include "agent/attach/own_threads.h"
#include "agent/cuda/bindings.h"
#include "agent/cuda/cudart.h"
#include "agent/loader/exports.h"
#include "agent/os/index.h"

static struct index functions; /* From an address to the number of its row. */
static struct range code;

struct search {
    struct vector places;
    int page_map;
};

static void add_function(void *function, size_t row) {
    uintptr_t address = (uintptr_t)function;
    if (!function || index_get(&functions, address)) return;
    index_put_locked(&functions, address, row);
    if (!code.end || address < code.start) code.start = address;
    if (address >= code.end) code.end = address + 1;
}

/* Behind a forwarding libcuda.so.1, lookups give the exports of the library that it forwards to. */
static int add_exports(struct dl_phdr_info *info, size_t size, void *unused) {
    struct module driver = {
        .bias = info->dlpi_addr, .headers = info->dlpi_phdr, .header_count = info->dlpi_phnum};
    if (!module_is_libcuda(path_file_name(info->dlpi_name))) return 0;
    for (size_t row = 1; row < call_row_count; row++)
        add_function(exports_find(&driver, call_rows[row].call.name), row);
    return 0;
}

void driver_pointers_prepare(void) {
    index_free(&functions);
    code = (struct range){0};
    dl_iterate_phdr(add_exports, NULL);
}

/* The program may have protected a part of its own data. This has the kernel change no bit of a word. */
static bool is_writable(const void *word) {
    int nobody_waits = 0;
    return OS_CALL(SYS_futex, &nobody_waits, FUTEX_WAKE_OP_PRIVATE, 0, 0, word,
                   FUTEX_OP(FUTEX_OP_OR, 0, FUTEX_OP_CMP_EQ, 0)) >= 0;
}

static void search_words(struct search *search, uintptr_t *word, const uintptr_t *end) {
    for (; word < end; word++) {
        uintptr_t value = __atomic_load_n(word, __ATOMIC_RELAXED);
        if (LIKELY(!range_holds(code, value)) || !index_get(&functions, value)) continue;
        uintptr_t **place = vector_push(&search->places, sizeof *place);
        if (place) *place = word;
    }
}

enum { BATCH_PAGES = 256 };

/* In a sandbox, a system call for each page would take longer than the search. */
static bool are_readable(uintptr_t page, uintptr_t end) {
    char bytes[BATCH_PAGES];
    struct iovec from[BATCH_PAGES];
    size_t count = 0;
    for (; count < BATCH_PAGES && page < end; page += os_page_bytes())
        from[count++] = (struct iovec){(void *)page, 1};
    return OS_CALL(SYS_process_vm_readv, os_pid(), (&(struct iovec){bytes, count}), 1, from, count, 0) ==
           (long)count;
}

/* A library's data may have hundreds of MiB that were never written, and reading would bring them all in. */
static void search_segment(struct search *search, struct range span) {
    enum { OF_FILE = 61, IN_SWAP, PRESENT };
    uint64_t states[BATCH_PAGES] = {0};
    size_t page_bytes = os_page_bytes(), count = 0;
    bool knows_states = false, is_readable = false;
    for (uintptr_t page = span.start & -page_bytes; page < span.end; page += page_bytes, count++) {
        if (count % BATCH_PAGES == 0) {
            knows_states = OS_CALL(SYS_pread64, search->page_map, states, sizeof states,
                                   page / page_bytes * sizeof *states) == sizeof states;
            is_readable = !knows_states && are_readable(page, span.end);
            own_threads_leave_out_time();
        }
        uint64_t state = knows_states ? states[count % BATCH_PAGES] : 1ull << PRESENT;
        if (!(state >> IN_SWAP) || state >> OF_FILE & 1 || !(is_readable || os_is_readable(page))) continue;
        uintptr_t start = page > span.start ? page : (span.start + sizeof start - 1) & -sizeof start,
                  end = page + page_bytes < span.end ? page + page_bytes : span.end & -sizeof end;
        search_words(search, (uintptr_t *)start, (const uintptr_t *)end);
    }
}

void driver_pointers_replace(const struct module *module) {
    if (!code.end) return;
    struct search search = {.page_map = os_open("/proc/thread-self/pagemap", O_RDONLY)};
    for (const ElfW(Phdr) *header = module->headers; header < module->headers + module->header_count;
         header++) {
        uintptr_t start = module->bias + header->p_vaddr;
        if (header->p_type == PT_LOAD && header->p_flags & PF_W)
            search_segment(&search, (struct range){start, start + header->p_memsz});
    }
    if (search.page_map >= 0) os_close(search.page_map);
    /* In NVIDIA's other libraries, nothing depends on whether cudart makes a call. */
    bool is_cudarts = search.places.count && module->maker != MAKER_NVIDIA && cudart_may_be_in(module);
    for (size_t i = 0; i < search.places.count; i++) {
        uintptr_t *place = ((uintptr_t **)search.places.items)[i], real = LOAD(*place);
        uint64_t row = real ? index_get(&functions, real) : 0;
        if (!row || !is_writable(place)) continue;
        void *stub = (is_cudarts ? bindings_cudart_stub : bindings_stub)(&call_rows[row], (void *)real);
        __atomic_compare_exchange_n(place, &real, (uintptr_t)stub, false, __ATOMIC_ACQ_REL, __ATOMIC_RELAXED);
        ledger->uses_cuda = true;
    }
    vector_free(&search.places);
}
