/* Graphs, and the allocations inside them.
 *
 * An allocation node hands out its address at once, but allocates when the graph is launched. So it is only
 * noted at first. Instantiation lists the graph's net effects: the allocations that it does not free, and the
 * frees of what it did not allocate. Each launch applies them. */
#include "agent/cuda/bindings.h"
#include "agent/cuda/launches.h"
#include "agent/cuda/requests.h"
#include "agent/handles/driver.h"
#include "agent/handles/misuse.h"

enum { MAX_NESTING = 16 };

static bool has_memory_nodes;

bool graphs_is_capturing(const struct hooked *hooked, uintptr_t stream) {
    if (LOAD(sites_captures_open) <= 0) return false;
    int state = 0;
    const char *suffix = hooked->row->call.name;
    while (*suffix && *suffix != '_') suffix++;
    int status = *suffix ? DRIVER_CALL("cuStreamIsCapturing_ptsz", stream, (uintptr_t)&state)
                         : DRIVER_CALL("cuStreamIsCapturing", stream, (uintptr_t)&state);
    return status == 0 && state != 0;
}

void graphs_note_allocation(struct resource allocation) {
    if (!allocation.site || !agent_enter()) return;
    struct resource earlier;
    has_memory_nodes = true;
    resources_take(FAMILY_GRAPH_ALLOCATION, allocation.value, 0, &earlier);
    allocation.family = FAMILY_GRAPH_ALLOCATION;
    resources_put_back(allocation);
    agent_leave();
}

int on_begin_capture(struct hooked *hooked) {
    int status = hooked_forward(hooked);
    if (status != 0) return status;
    ADD(sites_captures_open, 1);
    if (hooked_other(hooked) && agent_enter()) {
        resources_put_back((struct resource){.value = hooked_other(hooked), .family = FAMILY_CAPTURE_TARGET});
        agent_leave();
    }
    return status;
}

/* A capture that fails may or may not have ended. Counting it as open costs only a query. */
int on_end_capture(struct hooked *hooked) {
    struct resource made, target;
    int status = hooked_create(hooked, KIND_GRAPH, CURRENT_DEVICE, 0, &made);
    if (status == 0) ADD(sites_captures_open, -1);
    if (!made.site || !agent_enter()) return status;
    if (!resources_take(FAMILY_CAPTURE_TARGET, made.value, 0, &target)) resources_add(made);
    agent_leave();
    return status;
}

/* A capture into the graph that failed has left its note, which must not apply to the next at this address.
 */
int on_release_graph(struct hooked *hooked) {
    struct resource target;
    if (agent_enter()) {
        while (resources_take(FAMILY_CAPTURE_TARGET, hooked_handle(hooked), 0, &target)) continue;
        agent_leave();
    }
    return on_release(hooked);
}

static void note_node(const struct hooked *hooked, const struct driver_alloc_node *node) {
    int device = driver_device_of(&node->placement);
    graphs_note_allocation((struct resource){
        .value = node->address, .bytes = node->size, .site = hooked_site(hooked, KIND_DEVICE, device)});
}

int on_add_alloc_node(struct hooked *hooked) {
    int status = hooked_forward(hooked);
    if (status == 0) note_node(hooked, (const void *)hooked_other(hooked));
    return status;
}

int on_add_free_node(struct hooked *hooked) {
    has_memory_nodes = true;
    return hooked_forward(hooked);
}

int on_add_node(struct hooked *hooked) {
    int status = hooked_forward(hooked);
    const struct driver_node *node = (const void *)hooked_other(hooked);
    if (status != 0) return status;
    if (node->type == DRIVER_NODE_ALLOC) note_node(hooked, &node->alloc);
    if (node->type == DRIVER_NODE_FREE) has_memory_nodes = true;
    if (node->type == DRIVER_NODE_GRAPH && node->child.ownership == DRIVER_CHILD_MOVED && agent_enter()) {
        struct resource child;
        if (resources_take(KIND_GRAPH, node->child.graph, 0, &child)) resources_count(&child, -1);
        agent_leave();
    }
    return status;
}

/* An effect is filed under the executable graph, with the address as its scope. A free has no site.
 * A graph may use one address for several allocations in turn, so opposites cancel one for one. */
static void add_effect(uintptr_t exec, uintptr_t address, bool is_allocation) {
    if (!agent_enter()) return;
    struct resource noted = {0};
    if (!is_allocation || resources_find(FAMILY_GRAPH_ALLOCATION, address, &noted)) {
        lock_acquire(&resources_lock);
        struct resource *earlier = resources_find_locked(FAMILY_GRAPH_EFFECT, exec, address);
        if (earlier && (earlier->site != 0) != is_allocation)
            resources_remove_locked(earlier);
        else
            resources_insert_locked((struct resource){.value = exec,
                                                      .scope = address,
                                                      .bytes = noted.bytes,
                                                      .site = noted.site,
                                                      .family = FAMILY_GRAPH_EFFECT});
        lock_release(&resources_lock);
    }
    agent_leave();
}

// NOLINTNEXTLINE(misc-no-recursion): bounded by MAX_NESTING.
static void list_effects(uintptr_t exec, uintptr_t graph, int depth) {
    size_t count = 0;
    if (DRIVER_CALL("cuGraphGetNodes", graph, 0, (uintptr_t)&count) != 0 || !count) return;
    if (depth > MAX_NESTING) return agent_gap(GAP_FIXED_LIMIT, "graphs nested 16 deep");
    uintptr_t *nodes = os_map(count * sizeof *nodes);
    if (!nodes || DRIVER_CALL("cuGraphGetNodes", graph, (uintptr_t)nodes, (uintptr_t)&count) != 0) count = 0;
    for (size_t i = 0; i < count; i++) {
        int type = -1;
        struct driver_alloc_node node = {0};
        uintptr_t value = 0;
        DRIVER_CALL("cuGraphNodeGetType", nodes[i], (uintptr_t)&type);
        if (type == DRIVER_NODE_ALLOC &&
            DRIVER_CALL("cuGraphMemAllocNodeGetParams", nodes[i], (uintptr_t)&node) == 0)
            add_effect(exec, node.address, true);
        if (type == DRIVER_NODE_FREE &&
            DRIVER_CALL("cuGraphMemFreeNodeGetParams", nodes[i], (uintptr_t)&value) == 0)
            add_effect(exec, value, false);
        if (type == DRIVER_NODE_GRAPH &&
            DRIVER_CALL("cuGraphChildGraphNodeGetGraph", nodes[i], (uintptr_t)&value) == 0)
            list_effects(exec, value, depth + 1);
    }
    os_unmap(nodes);
}

static void forget_effects(uintptr_t exec) {
    if (!has_memory_nodes || !agent_enter()) return;
    struct resource effect;
    while (resources_take(FAMILY_GRAPH_EFFECT, exec, 0, &effect)) continue;
    agent_leave();
}

int on_instantiate(struct hooked *hooked) {
    struct resource made;
    int status = hooked_create(hooked, KIND_GRAPH_EXEC, CURRENT_DEVICE, 0, &made);
    hooked_record(&made);
    if (made.site && has_memory_nodes) list_effects(made.value, hooked_word(hooked, 1), 0);
    return status;
}

int on_update_exec(struct hooked *hooked) {
    int status = hooked_forward(hooked);
    if (status != 0 || !has_memory_nodes) return status;
    forget_effects(hooked_handle(hooked));
    list_effects(hooked_handle(hooked), hooked_other(hooked), 0);
    return status;
}

int on_release_exec(struct hooked *hooked) {
    int status = on_release(hooked);
    if (status == 0) forget_effects(hooked_handle(hooked));
    return status;
}

/* Launching again with the allocation still live succeeds only if the graph frees it first. */
int on_launch_graph(struct hooked *hooked) {
    struct resource exec = {0}, any;
    bool allocates = false;
    if (agent_enter()) {
        resources_find(KIND_GRAPH_EXEC, hooked_handle(hooked), &exec);
        allocates = has_memory_nodes && resources_find(FAMILY_GRAPH_EFFECT, hooked_handle(hooked), &any);
        agent_leave();
    }
    launches_count();
    /* The first launch uploads the graph, and gets the memory of its allocation nodes. */
    requests_purpose.is_backing = allocates;
    int status = hooked_forward_under(hooked, allocates ? 0 : exec.site);
    requests_purpose.is_backing = false;
    if (status != 0 || !has_memory_nodes || !agent_enter()) return status;
    uint32_t stack = sites_stack_of(hooked->caller);
    lock_acquire(&resources_lock);
    size_t count;
    for (const struct resource *next = resources_find_locked(FAMILY_GRAPH_EFFECT, hooked_handle(hooked), 0);
         next;) {
        struct resource effect = *next, *live = resources_find_locked(KIND_DEVICE, effect.scope, 0);
        size_t index = (size_t)(next - resources_all(&count));
        if (live) {
            resources_count(live, -1);
            misuse_note_release(live, stack);
            resources_remove_locked(live);
        }
        if (effect.site && resources_insert_locked((struct resource){.value = effect.scope,
                                                                     .bytes = effect.bytes,
                                                                     .span_bytes = effect.bytes,
                                                                     .site = effect.site,
                                                                     .family = KIND_DEVICE}))
            sites_add(effect.site, 1, (int64_t)effect.bytes, 1);
        next = resources_next_locked(resources_all(&count) + index);
    }
    lock_release(&resources_lock);
    agent_leave();
    return status;
}

/* A user object's record has the caller's references in `target`. Those of graphs are the graphs' business.
 */
int on_create_user_object(struct hooked *hooked) {
    struct resource made;
    int status = hooked_create(hooked, KIND_USER_OBJECT, -1, 0, &made);
    made.target = (uint32_t)hooked_other(hooked);
    hooked_record(&made);
    return status;
}

static int change_references(const struct hooked *hooked, int sign) {
    int status = hooked_forward(hooked);
    if (status != 0 || !agent_enter()) return status;
    lock_acquire(&resources_lock);
    struct resource *object = resources_find_locked(KIND_USER_OBJECT, hooked_handle(hooked), 0);
    if (object && (int32_t)(object->target += (uint32_t)sign * (uint32_t)hooked_other(hooked)) <= 0) {
        resources_count(object, -1);
        resources_remove_locked(object);
    }
    lock_release(&resources_lock);
    agent_leave();
    return status;
}

int on_retain_user_object(struct hooked *hooked) { return change_references(hooked, 1); }
int on_release_user_object(struct hooked *hooked) { return change_references(hooked, -1); }
int on_move_user_object(struct hooked *hooked) {
    return change_references(hooked, hooked_word(hooked, 3) & DRIVER_USER_OBJECT_MOVED ? -1 : 0);
}
