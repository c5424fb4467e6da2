#include "agent/threads/thread_data.h"

/* glibc keeps the values of the first keys in the descriptor, within this distance of its start. */
enum { MAX_RANGES = 128, KEY_VALUES_WITHIN_BYTES = 1536 };

/* Static cudart has one thread-local variable, of this size and alignment, with the last launch's stream in
 * it. It is linked after the program's own code, so it is the module's last such page, symbols or none. */
enum { CUDART_BYTES = 4096 };

static struct range whole, allocators;
static struct nvidia_thread_data nvidias[MAX_RANGES];
static size_t nvidia_count;

struct range thread_data_span(void) {
    return whole;
}

struct range thread_data_of_allocator(void) {
    return allocators;
}

const struct nvidia_thread_data *thread_data_of_nvidia(size_t *count) {
    *count = nvidia_count < MAX_RANGES ? nvidia_count : MAX_RANGES;
    return nvidias;
}

static struct range relative(uintptr_t address, size_t size_bytes) {
    uintptr_t start = address - (uintptr_t)&tls;
    return (struct range){start, start + size_bytes};
}

static void widen_whole(struct range span) {
    if ((intptr_t)span.start < (intptr_t)whole.start) whole.start = span.start;
    if ((intptr_t)span.end > (intptr_t)whole.end) whole.end = span.end;
}

/* A library that is loaded again and again gets the same key each time. */
static void note_nvidias(struct range span, bool is_drivers, uintptr_t if_cudart_at) {
    size_t count, index = 0;
    thread_data_of_nvidia(&count);
    while (index < count && nvidias[index].span.start != span.start) index++;
    if (index == count) index = ADD(nvidia_count, 1) - 1;
    if (index < MAX_RANGES)
        nvidias[index] = (struct nvidia_thread_data){span, is_drivers, if_cudart_at};
    else
        agent_gap(GAP_FIXED_LIMIT, "128 pieces of NVIDIA's thread-local data");
}

static bool is_nvidias(enum maker maker) { return maker == MAKER_NVIDIA || maker == MAKER_CUDART; }

/* Variables that are not near the descriptor lie in a block from the loader, which has an owner of its own.
 */
static int note_variables(struct dl_phdr_info *info, size_t size, void *allocator_code) {
    enum { NEAR_BYTES = 16 << 20 };
    uintptr_t start = (uintptr_t)info->dlpi_tls_data;
    for (size_t i = 0; start - (uintptr_t)&tls + NEAR_BYTES < 2ul * NEAR_BYTES && i < info->dlpi_phnum; i++) {
        if (info->dlpi_phdr[i].p_type != PT_TLS) continue;
        struct range span = relative(start, info->dlpi_phdr[i].p_memsz);
        widen_whole(span);
        if (is_nvidias(maker_of_module(info->dlpi_name)))
            note_nvidias(span, module_is_driver(path_file_name(info->dlpi_name)), 0);
        else if (info->dlpi_phdr[i].p_align == CUDART_BYTES && info->dlpi_phdr[i].p_memsz >= CUDART_BYTES)
            note_nvidias(
                relative(start + (info->dlpi_phdr[i].p_memsz & -CUDART_BYTES) - CUDART_BYTES, CUDART_BYTES),
                false, (uintptr_t)info->dlpi_phdr);
        if (range_holds(*(struct range *)allocator_code, (uintptr_t)info->dlpi_phdr)) allocators = span;
    }
    return 0;
}

void thread_data_init(struct range allocator_code) {
    dl_iterate_phdr(note_variables, &allocator_code);
    widen_whole(relative(pthread_self(), KEY_VALUES_WITHIN_BYTES));
}

/* The descriptor's layout is private, so a key's place is found by setting it and looking. */
void thread_data_note_key(pthread_key_t key, const struct module *creator) {
    static const char marker;
    const void *const *word = (const void *const *)pthread_self();
    if (!is_nvidias(creator->maker) || key >= 32 || pthread_setspecific(key, &marker) != 0) return;
    for (size_t i = 0; i < KEY_VALUES_WITHIN_BYTES / sizeof *word; i++)
        if (word[i] == &marker)
            note_nvidias(relative((uintptr_t)&word[i], sizeof *word), module_record(creator)->is_driver, 0);
    pthread_setspecific(key, NULL);
}
