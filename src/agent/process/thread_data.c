#include "agent/process/thread_data.h"

#include <pthread.h>

#include "agent/heap/allocator.h"
#include "agent/unwind/modules.h"

/* glibc keeps the values of the first keys in the descriptor, within this distance of its start. */
enum { MAX_RANGES = 128, KEY_VALUES_WITHIN_BYTES = 1536 };

static struct range whole, allocators, nvidias[MAX_RANGES];
static size_t nvidia_count;

struct range thread_data_span(void) {
    return whole;
}

struct range thread_data_of_allocator(void) {
    return allocators;
}

const struct range *thread_data_of_nvidia(size_t *count) {
    *count = nvidia_count < MAX_RANGES ? nvidia_count : MAX_RANGES;
    return nvidias;
}

static void note(uintptr_t address, size_t size_bytes, bool is_nvidias) {
    uintptr_t start = address - (uintptr_t)&tls, end = start + size_bytes;
    if ((intptr_t)start < (intptr_t)whole.start) whole.start = start;
    if ((intptr_t)end > (intptr_t)whole.end) whole.end = end;
    size_t index = is_nvidias ? ADD(nvidia_count, 1) - 1 : MAX_RANGES;
    if (index < MAX_RANGES) nvidias[index] = (struct range){start, end};
}

static bool is_nvidias(enum maker maker) { return maker == MAKER_NVIDIA || maker == MAKER_CUDART; }

/* Variables that are not near the descriptor lie in a block from the loader, which has an owner of its own.
 */
static int note_variables(struct dl_phdr_info *info, size_t size, void *unused) {
    enum { NEAR_BYTES = 16 << 20 };
    uintptr_t start = (uintptr_t)info->dlpi_tls_data;
    for (size_t i = 0; start - (uintptr_t)&tls + NEAR_BYTES < 2ul * NEAR_BYTES && i < info->dlpi_phnum; i++) {
        if (info->dlpi_phdr[i].p_type != PT_TLS) continue;
        size_t size_bytes = info->dlpi_phdr[i].p_memsz;
        note(start, size_bytes, is_nvidias(maker_of_module(info->dlpi_name)));
        if (allocator_replacement_holds((uintptr_t)info->dlpi_phdr))
            allocators = (struct range){start - (uintptr_t)&tls, start - (uintptr_t)&tls + size_bytes};
    }
    return 0;
}

void modules_note_static_tls(void) {
    dl_iterate_phdr(note_variables, NULL);
    note(pthread_self(), KEY_VALUES_WITHIN_BYTES, false);
}

/* The descriptor's layout is private, so a key's place is found by setting it and looking. */
static void note_key(pthread_key_t key) {
    static const char marker;
    const void *const *word = (const void *const *)pthread_self();
    if (key >= 32 || pthread_setspecific(key, &marker) != 0) return;
    for (size_t i = 0; i < KEY_VALUES_WITHIN_BYTES / sizeof *word; i++)
        if (word[i] == &marker) note((uintptr_t)&word[i], sizeof *word, true);
    pthread_setspecific(key, NULL);
}

EXPORT int pthread_key_create(pthread_key_t *key, void (*destructor)(void *)) {
    int error = NEXT(pthread_key_create)(key, destructor);
    if (error || !agent_enter()) return error;
    const struct module *caller =
        modules_find(arch_strip_return_address((uintptr_t)__builtin_return_address(0)));
    if (caller && is_nvidias(caller->maker)) note_key(*key);
    agent_leave();
    return error;
}
