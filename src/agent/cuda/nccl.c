/* NCCL's communicators, and the handles that it fills in after the call has returned.
 *
 * Within a group, a split or a window gets its handle when the group ends. On a non-blocking communicator it
 * gets it from another thread. Until then the agent notes the slot that the program gave. The slot may be on
 * a stack, so it is believed only while the program must still be waiting for it, or if what it holds is
 * known by other means to be the handle.
 *
 * A note has the slot in `pool`, the communicator that the call was made on in `bytes`, and its stage in
 * `target`. Its scope is the handle's: only a window has one. */
#include "agent/cuda/calls.h"
#include "agent/handles/driver.h"
#include "agent/loader/exports.h"
#include "agent/sites/blocks.h"

enum stage { IN_GROUP, STARTED };

/* All notes are filed under one value. */
static const uintptr_t notes_key = 0xc01eacc100000000u;

static unsigned note_count;
static THREAD_LOCAL unsigned group_depth;
static THREAD_LOCAL uint32_t group_site; /* Of the latest creation in this thread's group. */

static struct resource note_of(const struct hooked *hooked, uint32_t site) {
    return (struct resource){.value = notes_key,
                             .scope = hooked->row->flags & SCOPED ? hooked_other(hooked) : 0,
                             .pool = hooked_handle(hooked),
                             .bytes = hooked_word(hooked, 0),
                             .site = site,
                             .target = IN_GROUP,
                             .family = FAMILY_LATE_HANDLE};
}

static uintptr_t read_slot(const struct resource *note) {
    return os_is_readable(note->pool) ? LOAD(*(const uintptr_t *)note->pool) : 0;
}

static void keep(struct resource note) {
    if (!agent_enter()) return;
    ADD(note_count, 1);
    resources_put_back(note);
    agent_leave();
}

static void record(const struct resource *note, uintptr_t handle) {
    if (handle)
        hooked_record(&(struct resource){.value = handle,
                                         .scope = note->scope,
                                         .site = note->site,
                                         .tid = note->tid,
                                         .family = KIND_NCCL});
}

typedef bool note_test(const struct resource *note, uintptr_t argument);

/* Removes a note that passes the test, if there is one. */
static bool take(note_test *passes, uintptr_t argument, struct resource *taken) {
    if (!LOAD(note_count) || !agent_enter()) return false;
    lock_acquire(&resources_lock);
    struct resource *note = resources_find_locked(FAMILY_LATE_HANDLE, notes_key, 0);
    while (note && !passes(note, argument)) note = resources_next_locked(note);
    if (note) {
        *taken = *note;
        resources_remove_locked(note);
        ADD(note_count, -1);
    }
    lock_release(&resources_lock);
    agent_leave();
    return note;
}

static bool is_in_own_group(const struct resource *note, uintptr_t unused) {
    return note->target == IN_GROUP && note->tid == tls.thread->tid;
}

static bool is_made_on(const struct resource *note, uintptr_t communicator) {
    return note->bytes == communicator;
}

static bool is_started_window_of(const struct resource *note, uintptr_t communicator) {
    return note->target == STARTED && note->scope && note->scope == communicator;
}

static bool is_unrecorded_locked(uintptr_t handle) {
    return handle && !resources_find_locked(KIND_NCCL, handle, 0);
}

/* The program has passed `handle` to NCCL, so it is one. */
static bool holds(const struct resource *note, uintptr_t handle) {
    return note->target == STARTED && is_unrecorded_locked(handle) && read_slot(note) == handle;
}

/* A new communicator may arrive even after its parent has reported success. It is a block that the call
 * allocated, which a stale slot is not likely to point to. */
static bool holds_new_communicator(const struct resource *note, uintptr_t unused) {
    uintptr_t handle = note->target == STARTED && !note->scope ? read_slot(note) : 0;
    const uint32_t *entry = is_unrecorded_locked(handle) ? blocks_entry_at(handle) : NULL;
    uint32_t site = entry ? blocks_decode(entry, handle).site : 0;
    return site && ledger_site(site)->under == note->site;
}

/* Records the handles that have arrived. `used` is one that the program is passing to NCCL. */
static void collect(uintptr_t used) {
    struct resource note;
    if (take(holds, used, &note)) record(&note, used);
    while (take(holds_new_communicator, 0, &note)) record(&note, read_slot(&note));
}

/* The status of the call itself does not say: some releases return success for work that goes on. */
static bool is_in_progress(const struct hooked *hooked, uintptr_t communicator) {
    if (!agent_enter()) return false;
    const struct module *library = modules_find((uintptr_t)hooked->real);
    agent_leave();
    int (*ask)(uintptr_t, int *) = library ? exports_find(library, "ncclCommGetAsyncError") : NULL;
    int state = 0;
    return ask && ask(communicator, &state) == 0 && state == DRIVER_NCCL_IN_PROGRESS;
}

/* For work that has just been set going, so that its slot is sure to be valid. NCCL clears a communicator's
 * slot, and always fills it in the end. A window's may hold anything until the work is done, and may then be
 * empty, where the machine has no use for windows. */
static void start(const struct hooked *hooked, struct resource note) {
    note.target = STARTED;
    if (note.scope ? is_in_progress(hooked, note.scope) : !read_slot(&note))
        keep(note);
    else
        record(&note, read_slot(&note));
}

static bool has_slot(const struct resource *note, uintptr_t slot) { return note->pool == slot; }

int on_create_later(struct hooked *hooked) {
    struct resource earlier;
    collect(hooked_word(hooked, 0));
    take(has_slot, hooked_handle(hooked), &earlier); /* What comes there now is this call's. */
    struct resource note = note_of(hooked, hooked_site(hooked, KIND_NCCL, -1));
    int status = hooked_forward_under(hooked, note.site);
    if (!hooked_succeeded(hooked, status) || !note.site) return status;
    if (group_depth) {
        group_site = note.site;
        keep(note);
    } else {
        start(hooked, note);
    }
    return status;
}

int on_split_communicator(struct hooked *hooked) {
    return (int)hooked_word(hooked, 1) == DRIVER_NCCL_NO_COLOR ? hooked_forward(hooked)
                                                               : on_create_later(hooked);
}

int on_start_group(struct hooked *hooked) {
    int status = hooked_forward(hooked);
    group_depth += status == 0;
    return status;
}

int on_end_group(struct hooked *hooked) {
    if (!group_depth || --group_depth || !group_site) return hooked_forward(hooked);
    int status = hooked_forward_under(hooked, group_site);
    group_site = 0;
    for (struct resource note; take(is_in_own_group, 0, &note);)
        if (hooked_succeeded(hooked, status)) start(hooked, note);
    return status;
}

int on_poll_communicator(struct hooked *hooked) {
    int status = hooked_forward(hooked);
    collect(hooked_handle(hooked));
    int state = status == 0 ? *(const int *)hooked_other(hooked) : DRIVER_NCCL_IN_PROGRESS;
    for (struct resource note;
         state != DRIVER_NCCL_IN_PROGRESS && take(is_started_window_of, hooked_handle(hooked), &note);)
        if (state == 0) record(&note, read_slot(&note));
    return status;
}

int on_release_window(struct hooked *hooked) {
    collect(hooked_handle(hooked));
    return on_release(hooked);
}

int on_release_communicator(struct hooked *hooked) {
    uintptr_t communicator = hooked_handle(hooked);
    collect(communicator);
    for (struct resource note; communicator && take(is_made_on, communicator, &note);) continue;
    int status = on_release(hooked);
    if (hooked_succeeded(hooked, status) && communicator && agent_enter()) {
        resources_end_scope(communicator, false);
        agent_leave();
    }
    return status;
}
