#include "agent/heap/emergency_pool.h"

#include "agent/os/ledger_writer.h"
#include "agent/unwind/modules.h"
#include "agent/unwind/stacks.h"

enum { MAX_CANDIDATES = 512 };

static uintptr_t candidates[MAX_CANDIDATES];

static bool note_module(const struct ledger_frame *frame, void *module) {
    *(uint32_t *)module = frame->module;
    return false;
}

static uintptr_t find_record(const struct module *module, struct block block) {
    for (size_t i = 0; i < module->header_count; i++) {
        const ElfW(Phdr) *header = &module->headers[i];
        if (header->p_type != PT_LOAD || !(header->p_flags & PF_W)) continue;
        uintptr_t start = module->bias + header->p_vaddr;
        const uintptr_t *word = (const uintptr_t *)((start + header->p_filesz) & ~(uintptr_t)7);
        for (; (uintptr_t)(word + 3) <= start + header->p_memsz; word++)
            if (word[0] == block.address && word[1] == block.address && word[2] == block.size_bytes)
                return (uintptr_t)word - module->bias;
    }
    return 0;
}

static bool prove(uintptr_t address) {
    const uint32_t *entry = blocks_entry_at(address);
    if (!entry) return false;
    struct block block = blocks_decode(entry, address);
    const size_t *words = (const size_t *)address;
    if (!block.site || !os_is_readable(address) || words[0] != block.size_bytes || words[1] != 0)
        return false;
    struct ledger_site *site = ledger_site(block.site);
    uint32_t module_id = 0;
    stacks_each_frame(site->stack, note_module, &module_id);
    size_t count;
    const struct module *modules = modules_all(&count);
    for (size_t i = 0; i < count; i++) {
        uintptr_t offset =
            modules[i].span.end && modules[i].id == module_id ? find_record(&modules[i], block) : 0;
        if (!offset) continue;
        site->evidence_offset = (uint32_t)offset;
        __atomic_fetch_or(&site->flags, SITE_EMERGENCY_POOL, __ATOMIC_RELAXED);
        return true;
    }
    return false;
}

static bool add_candidate(uintptr_t address) {
    for (size_t i = 0; i < MAX_CANDIDATES; i++) {
        uintptr_t old = LOAD(candidates[i]);
        if (old && blocks_entry_at(old)) continue;
        if (__atomic_compare_exchange_n(&candidates[i], &old, address, false, __ATOMIC_ACQ_REL,
                                        __ATOMIC_RELAXED))
            return true;
    }
    return false;
}

/* Constructors run one at a time, and a pool is set up before the next allocation. So when the list is full,
 * whatever can't be proved by now is no pool. */
void emergency_pool_consider(struct block block) {
    unsigned flags = ledger_site(block.site)->flags;
    if (!(flags & SITE_CONSTRUCTOR) || flags & SITE_EMERGENCY_POOL || add_candidate(block.address)) return;
    for (size_t i = 0; i < MAX_CANDIDATES; i++)
        prove(__atomic_exchange_n(&candidates[i], 0, __ATOMIC_ACQ_REL));
    add_candidate(block.address);
}

void emergency_pool_prove(void) {
    for (size_t i = 0; i < MAX_CANDIDATES; i++)
        if (LOAD(candidates[i]) && prove(candidates[i])) STORE(candidates[i], 0);
}

void emergency_pool_reset_in_child(void) {
    for (size_t i = 0; i < MAX_CANDIDATES; i++) candidates[i] = 0;
}
