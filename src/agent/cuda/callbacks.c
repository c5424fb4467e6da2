/* cudart fails a release inside a stream callback without calling the driver, so no hook sees it. What can be
 * seen is that the callback was given the resource, or a small block with it. If that is lost in the end, the
 * report says so. */
#include "agent/cuda/calls.h"
#include "agent/handles/misuse.h"
#include "agent/sites/blocks.h"

enum { SEARCHED_WORDS = 16 };

static void note_if_memory(const struct hooked *hooked, uintptr_t value) {
    struct resource memory;
    if (resources_find(KIND_PINNED, value, &memory) || resources_find(KIND_DEVICE, value, &memory))
        misuse_note_hint(hooked->caller, &hooked->row->call, KIND_HOST, MISTAKE_GIVEN_TO_CALLBACK, &memory);
}

/* Before the call, since the callback may free its data at once. */
int on_add_callback(struct hooked *hooked) {
    uintptr_t data = hooked_other(hooked);
    if (!data || !agent_enter()) return hooked_forward(hooked);
    note_if_memory(hooked, data);
    const uint32_t *entry = blocks_entry_at(data);
    size_t words = entry ? blocks_decode(entry, data).size_bytes / sizeof data : 0;
    for (size_t i = 0; words <= SEARCHED_WORDS && i < words; i++)
        note_if_memory(hooked, ((const uintptr_t *)data)[i]);
    agent_leave();
    return hooked_forward(hooked);
}
