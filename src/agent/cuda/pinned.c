#include "agent/cuda/pinned.h"

#include "agent/growth/shutdown.h"
#include "agent/os/ledger_writer.h"
#include "agent/sites/blocks.h"

/* A record's `target` is where its words start in this, plus 1. They end with a 0. */
static struct vector saved;

static bool is_pinned(const struct resource *resource) {
    return resource->family == KIND_PINNED && resource->site &&
           ledger_site(resource->site)->kind == KIND_PINNED;
}

static void save(uintptr_t word) {
    uintptr_t *copy = vector_push(&saved, sizeof word);
    if (copy) *copy = word;
}

void pinned_save_if_exiting(void) {
    if (!shutdown_is_exiting() || !agent_enter()) return;
    lock_acquire(&resources_lock);
    size_t count;
    struct resource *all = resources_all(&count);
    for (struct resource *pinned = all; pinned < all + count; pinned++) {
        if (!is_pinned(pinned) || pinned->target) continue;
        pinned->target = (uint32_t)saved.count + 1;
        for (uintptr_t at = pinned->value; at + sizeof at <= pinned->value + pinned->bytes; at += sizeof at) {
            if ((at == pinned->value || at % (1 << 20) == 0) && !os_is_readable(at)) break;
            uintptr_t word = *(const uintptr_t *)at;
            if (word >> 16 && !(word >> 48) && (blocks_entry_at(word) || resources_has_locked(word)))
                save(word);
        }
        save(0);
    }
    lock_release(&resources_lock);
    agent_leave();
}

struct range pinned_contents(const struct resource *pinned) {
    if (!is_pinned(pinned)) return (struct range){0};
    if (!pinned->target) return (struct range){pinned->value, pinned->value + pinned->bytes};
    const uintptr_t *words = saved.items;
    size_t first = pinned->target - 1, end = first;
    while (end < saved.count && words[end]) end++;
    return (struct range){(uintptr_t)(words + first), (uintptr_t)(words + end)};
}
