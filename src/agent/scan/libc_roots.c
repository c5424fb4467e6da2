/* The stale words among libc's roots.
 *
 * The frames of a thread that waits or dies in libc are mostly unwritten, so they keep only what libc itself
 * allocated. The caller's pointers are still found, in the registers that each frame has saved. */
#include <string.h>

#include "agent/scan/state.h"
#include "agent/unwind/cfi.h"
#include "agent/unwind/stacks.h"

static bool is_libc(const struct ledger_module *module) {
    const char *name = path_file_name(ledger_at(module->path));
    return text_starts_with(name, "libc.") || text_starts_with(name, "libc-") ||
           text_starts_with(name, "libpthread");
}

static bool find_allocator(const struct ledger_frame *frame, void *is_libcs) {
    if (!frame->module) return false;
    const struct ledger_module *module = ledger_row(LEDGER_MODULES, frame->module);
    *(bool *)is_libcs = is_libc(module);
    return module->maker == MAKER_CULEAK;
}

static bool libc_allocated(uint32_t site) {
    bool is_libcs = !site;
    if (site) stacks_each_frame(ledger_site(site)->stack, find_allocator, &is_libcs);
    return is_libcs;
}

/* An empty bin of malloc's is two links to a chunk that would begin two words earlier. */
static bool is_empty_bin(const uintptr_t *bin) { return bin[0] == (uintptr_t)(bin - 2) && bin[1] == bin[0]; }

/* malloc remembers where it last split a free chunk, even once that lies inside a block. The bins follow that
 * word, and the last of them is never used. */
static bool is_last_remainder(const struct root_area *root, const uintptr_t *slot) {
    enum { BIN_WORDS = 254 };
    const uintptr_t *after_bins = slot + 1 + BIN_WORDS;
    return root->module && root->module->maker == MAKER_RUNTIME &&
           (uintptr_t)(after_bins + 2) <= root->span.end && is_empty_bin(after_bins - 2) &&
           !is_empty_bin(after_bins);
}

bool libc_word_is_stale(const struct root_area *root, uintptr_t slot, uintptr_t value, struct block block) {
    /* To malloc, a block's end is the next chunk. */
    if (block.size_bytes && value == block.address + block.size_bytes && root->module &&
        root->module->maker == MAKER_RUNTIME)
        return true;
    return root->is_libcs_frames ? !libc_allocated(block.site)
                                 : is_last_remainder(root, (const uintptr_t *)slot);
}

static bool read_word(void *unused, uintptr_t address, uintptr_t *word) {
    if (address % sizeof *word || !os_is_readable(address)) return false;
    *word = *(const uintptr_t *)address;
    return true;
}

struct libc_frames libc_frames_leave(struct saved_registers *saved) {
    uintptr_t libc_end = 0;
    for (unsigned depth = 0; depth + 1 < MAX_LIBC_FRAMES; depth++) {
        const uintptr_t *registers = saved->by_frame[depth];
        uintptr_t pc = registers[ARCH_PC] - (depth > 0);
        const struct module *module = modules_find_known(pc);
        bool is_agents = module && depth == 0 && module->maker == MAKER_CULEAK;
        bool is_runtimes = is_agents || (module && module->maker == MAKER_RUNTIME);
        if (!libc_end && !(is_agents || (is_runtimes && is_libc(module_record(module)))))
            libc_end = registers[ARCH_SP];
        if (!is_runtimes && depth) return (struct libc_frames){libc_end, registers[ARCH_SP], depth};
        if (!is_runtimes) break;
        struct cfi_row row;
        uintptr_t *callers = memcpy(saved->by_frame[depth + 1], registers, sizeof *saved->by_frame);
        if (!cfi_find(module->eh_frame_hdr, module->span, pc, NULL, &row) || row.is_signal_frame ||
            !cfi_step(&row, callers, read_word, NULL))
            break;
    }
    return (struct libc_frames){0};
}
