/* What pointers alone do not decide. */
#include "agent/scan/marker.h"
#include "agent/threads/threads.h"

static bool find_loaders_block(const struct scan *scan, uintptr_t value, struct block *block) {
    return targets_may_be_block(value) && targets_find_block(scan, value, block) && block->site &&
           ledger_site(block->site)->flags & SITE_LOADER;
}

static void keep_unread(struct marker *marker, struct block block) {
    static const struct root_area loader = {.root = ROOT_LOADER};
    uint8_t *mark = targets_mark_of(block.address);
    if (*mark != UNREACHED) return;
    *mark = REACHABLE;
    marker_note(marker, &(struct pointer){.root = &loader},
                (struct ledger_result){.site = block.site, .reach = REACH_REACHABLE});
    scan_count(marker->scan->sites[block.site].rows[true], 1, block.size_bytes, false);
}

/* glibc keeps an ended thread's variables with its stack, in blocks that a vector lists. They hold nothing.
 */
void settle_ended_threads(struct marker *marker) {
    size_t count;
    const struct dead_stack *dead = threads_dead_stacks(&count);
    for (struct block vector, variables; count-- > 0; dead++) {
        if (targets_is_alive(marker->scan, dead->tid) || !threads_stack_is_still_dead(dead) ||
            !find_loaders_block(marker->scan, *dead->variables, &vector))
            continue;
        keep_unread(marker, vector);
        for (size_t i = 0; i < vector.size_bytes / sizeof(uintptr_t); i++)
            if (find_loaders_block(marker->scan, ((const uintptr_t *)vector.address)[i], &variables))
                keep_unread(marker, variables);
    }
}

static void settle_small_handle(struct marker *marker, struct scanned_resource *handle) {
    enum trace trace = small_handle_trace(marker->scan, handle);
    struct root_area global = {.root = ROOT_GLOBAL, .module = modules_find_known(handle->slot)};
    struct pointer pointer = {.slot = handle->slot, .root = trace == TRACE_IN_GLOBAL ? &global : NULL};
    struct block block;
    if (trace == TRACE_IN_BLOCK && targets_find_block(marker->scan, handle->slot, &block))
        pointer.trail = marker->scan->sites[block.site].trail;
    if (handle->was_held && (trace == TRACE_UNKNOWN || trace == TRACE_LOST))
        marker_mark_resource(
            marker, &pointer, handle,
            (struct ledger_result){.reach = REACH_REACHABLE, .flags = RESULT_HELD_AT_SHUTDOWN});
    else if (trace != TRACE_LOST)
        marker_mark_resource(
            marker, &pointer, handle,
            (struct ledger_result){.reach = trace == TRACE_UNKNOWN ? REACH_POSSIBLE : REACH_REACHABLE});
    marker->last_root = NULL;
}

/* A destructor that runs after cudart has shut down can no longer release anything. */
void settle_what_was_held(struct marker *marker) {
    struct scanned_resource *resources = marker->scan->resources.items;
    for (struct scanned_resource *resource = resources; resource < resources + marker->scan->resources.count;
         resource++)
        if (resource->site && resource->was_held && !resource->slot && resource->mark == UNREACHED)
            marker_mark_resource(
                marker, &(struct pointer){0}, resource,
                (struct ledger_result){.reach = REACH_REACHABLE, .flags = RESULT_HELD_AT_SHUTDOWN});
}

/* NVIDIA holds what is its own, but for a library's resources, and what can't be scanned for is not called
 * lost. A lost library handle's block is barred, so that what only it holds is folded into it even if the
 * library still lists it. */
static void settle_resources(struct marker *marker) {
    struct scan *scan = marker->scan;
    struct scanned_resource *resources = scan->resources.items;
    for (struct scanned_resource *resource = resources; resource < resources + scan->resources.count;
         resource++) {
        if (!resource->site || resource->mark != UNREACHED || resource->is_librarys) continue;
        const struct ledger_site *site = ledger_site(resource->site);
        if (resource->slot && !targets_is_nvidias(scan, resource->site)) {
            settle_small_handle(marker, resource);
        } else if (site->flags & SITE_UNSCANNABLE || targets_is_nvidias(scan, resource->site)) {
            marker_mark_resource(marker, &(struct pointer){0}, resource,
                                 (struct ledger_result){.reach = REACH_REACHABLE});
        } else if (kind_has(site->kind, KIND_LIBRARY_HANDLE) && blocks_entry_at(resource->value)) {
            *targets_mark_of(resource->value) |= MARK_BARRED;
        }
    }
}

static uint32_t trail_to_wait(const struct scan *scan, int tid) {
    for (size_t i = 0; i < scan->thread_count; i++) {
        uintptr_t pc =
            scan->threads[i].tid == tid ? arch_strip_return_address(scan->saved_registers[i].waiting_at) : 0;
        const struct module *module = pc ? modules_find_known(pc) : NULL;
        if (module)
            return ledger_append(LEDGER_TRAILS, &(struct ledger_trail){.root = ROOT_WAITING,
                                                                       .module = module->id,
                                                                       .offset = pc - module->bias});
    }
    return 0;
}

/* A thread that has ended is lost if nothing has its handle. One that still runs is in use, unless it is
 * only the newest of those that its site loses. */
static void settle_threads(struct marker *marker) {
    struct scan *scan = marker->scan;
    struct scanned_resource *all = scan->resources.items, *end = all + scan->resources.count;
    for (const struct scanned_resource *thread = all; thread < end; thread++)
        if (thread->site && ledger_site(thread->site)->kind == KIND_THREAD && !thread->running_tid &&
            thread->mark == UNREACHED)
            scan->sites[thread->site].has_lost_thread = true;
    for (struct scanned_resource *thread = all; thread < end; thread++) {
        const struct site_scan *site = &scan->sites[thread->site];
        if (!thread->running_tid || (site->has_lost_thread && !thread->is_claimed)) continue;
        thread->mark = REACHABLE;
        if (site->rows[true]) continue;
        marker_note(marker, &(struct pointer){.trail = trail_to_wait(scan, thread->running_tid)},
                    (struct ledger_result){.site = thread->site, .reach = REACH_REACHABLE});
    }
}

void settle_unreached(struct marker *marker) {
    settle_threads(marker);
    settle_resources(marker);
}
