#include "agent/cuda/stale_holders.h"

#include "agent/cuda/callers.h"
#include "agent/os/index.h"
#include "agent/os/ledger_writer.h"

/* A loop gets the same addresses again and again, so only a site's first few allocations pay for a search. */
enum { REMEMBERED = 1024, SEARCHED_ALLOCATIONS = 4, MAX_SEARCHED_BYTES = 16 << 20 };

/* Threads may race here, and then a holder is missed or looked for in vain. */
static struct release {
    uintptr_t value, stale_slot;
    uint32_t site;
} releases[REMEMBERED];

static struct release *release_of(uintptr_t value) { return &releases[index_hash(value) % REMEMBERED]; }

void stale_holders_note_release(const struct resource *released) {
    if (released->span_bytes)
        *release_of(released->value) =
            (struct release){released->value, released->stale_slot, released->site};
}

static uintptr_t search(struct range span, uintptr_t value, uintptr_t result) {
    for (uintptr_t at = (span.start + 7) & ~(uintptr_t)7; at + sizeof at <= span.end; at += sizeof at) {
        if ((at % 4096 == 0 || at - span.start < sizeof at) && !os_is_readable(at))
            at = (at | 4095) + 1 - sizeof at;
        else if (*(const uintptr_t *)at == value && at != result)
            return at;
    }
    return 0;
}

bool stale_holders_may_exist(const struct resource *made) {
    const struct release *last = release_of(made->value);
    return made->site && last->value == made->value && (last->stale_slot || last->site != made->site);
}

uintptr_t stale_holders_find(const struct resource *made, uintptr_t result) {
    struct release last = *release_of(made->value);
    if (last.stale_slot &&
        search((struct range){last.stale_slot, last.stale_slot + sizeof result}, made->value, result))
        return last.stale_slot;
    /* A line that is reached again mostly puts its result where it did before. */
    if (last.site == made->site || ledger_site(made->site)->allocations >= SEARCHED_ALLOCATIONS) return 0;
    const struct module *module = callers_own_module(made->site);
    for (size_t i = 0; module && i < module->header_count; i++) {
        const ElfW(Phdr) *header = &module->headers[i];
        if (header->p_type != PT_LOAD || !(header->p_flags & PF_W)) continue;
        uintptr_t start = module->bias + header->p_vaddr;
        uintptr_t slot =
            search((struct range){start, start + (header->p_memsz < MAX_SEARCHED_BYTES ? header->p_memsz
                                                                                       : MAX_SEARCHED_BYTES)},
                   made->value, result);
        if (slot) return slot;
    }
    return 0;
}
