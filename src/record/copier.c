#include "record/copier.h"

#include <limits.h>
#include <stdlib.h>

#include "record/extract.h"

enum { NEAREST_STEPS = 12, MAX_NESTING = 16, MAX_RELEASE_BYTES = 256 };

const char *copy_text(struct copier *copier, ledger_ref ref) {
    uint64_t *copy = map_at(copier->scratch, &copier->texts, ref);
    if (!*copy) *copy = (uintptr_t)arena_copy(copier->arena, ledger_text(copier->ledger, ref));
    return (const char *)(uintptr_t)*copy;
}

int64_t copy_module(struct copier *copier, uint32_t id) {
    struct ledger_module module;
    int64_t known = (int64_t)map_get(&copier->modules, id);
    if (known || !LEDGER_READ(copier->ledger, LEDGER_MODULES, id, &module)) return known;
    if (!module.path || !module.build_id || module.maker > MAKER_CULEAK)
        return ledger_note_damage(copier->ledger, "a module was overwritten"), 0;
    const char *path = copy_text(copier, module.path), *build_id = copy_text(copier, module.build_id);
    if (!path || !build_id) return 0;
    /* libcuda.so.1 is a link to the file whose name has the version. */
    char target[PATH_MAX];
    if (maker_of_module(path) == MAKER_NVIDIA && realpath(path, target) &&
        maker_of_module(target) == MAKER_NVIDIA)
        path = arena_copy(copier->arena, target);
    *ARRAY_ADD(copier->arena, copier->process->modules) =
        (struct module){path,
                        build_id,
                        maker_of_module(path),
                        path_is_installed(path),
                        (uint32_t)module.cudart_start,
                        (uint32_t)module.cudart_end,
                        (int64_t)(module.file_stamp % (1ull << 56)),
                        NULL};
    return (int64_t)(*map_at(copier->scratch, &copier->modules, id) = copier->process->modules.count);
}

bool copier_is_local_module(struct copier *copier, uint32_t id) {
    int64_t link = copy_module(copier, id);
    const struct module *module = link ? ROW(copier->process->modules, link) : NULL;
    return module && module->maker == MAKER_OTHER && !module->is_installed;
}

static int64_t add_frame(struct copier *copier, struct frame frame) {
    *ARRAY_ADD(copier->arena, copier->process->frames) = frame;
    return (int64_t)copier->process->frames.count;
}

static struct frame script_frame(struct copier *copier, ledger_ref ref) {
    struct ledger_script_frame script;
    if (!ledger_copy(&script, ledger_bytes(copier->ledger, ref, sizeof script), sizeof script))
        return (struct frame){0};
    const char *file = copy_text(copier, script.file);
    *ARRAY_ADD(copier->arena, copier->process->lines) =
        (struct line){copy_text(copier, script.function), file, script.line, NULL};
    uint64_t *role = map_at(copier->scratch, &copier->script_roles, script.file);
    if (!*role) *role = script_is_listed(file) ? ROLE_LISTED : ROLE_SCRIPT;
    enum role entry_role = *role == ROLE_LISTED ? ROLE_LISTED_ENTRY : ROLE_SCRIPT_ENTRY;
    return (struct frame){.role = script.is_entry ? entry_role : (enum role) * role,
                          .language = copy_text(copier, script.language),
                          .first_line = (int64_t)copier->process->lines.count,
                          .line_count = 1};
}

static int64_t copy_frame(struct copier *copier, uint32_t id) {
    if (map_get(&copier->frames, id)) return (int64_t)map_get(&copier->frames, id);
    struct ledger_frame logged;
    struct frame frame = {0};
    if (LEDGER_READ(copier->ledger, LEDGER_FRAMES, id, &logged))
        frame = logged.module == LEDGER_SCRIPT_MODULE
                    ? script_frame(copier, (ledger_ref)logged.offset)
                    : (struct frame){.module = copy_module(copier, logged.module),
                                     .offset = (int64_t)logged.offset,
                                     .role = logged.is_exact ? ROLE_EXACT : ROLE_RETURN};
    int64_t link = add_frame(copier, frame);
    *map_at(copier->scratch, &copier->frames, id) = (uint64_t)link;
    return link;
}

static int64_t add_node(struct copier *copier, int64_t parent, int64_t frame) {
    *ARRAY_ADD(copier->arena, copier->process->nodes) = (struct node){parent, frame};
    return (int64_t)copier->process->nodes.count;
}

/* A copied node is remembered as its depth and its link, in one word. */
int64_t copy_stack(struct copier *copier, uint32_t id) {
    struct {
        uint32_t id, frame;
    } fresh[CAPTURE_MAX_STACK_FRAMES + 1];
    size_t count = 0;
    uint64_t outer = 0;
    for (struct ledger_node node; count < COUNT_OF(fresh) && !(outer = map_get(&copier->nodes, id)) &&
                                  ledger_read_node(copier->ledger, id, &node);
         id = node.parent) {
        fresh[count].id = id;
        fresh[count++].frame = node.frame;
    }
    uint64_t depth = outer >> 32;
    int64_t link = (uint32_t)outer;
    if (depth + count > CAPTURE_MAX_STACK_FRAMES)
        return ledger_note_damage(copier->ledger, "a stack is impossibly deep"), 0;
    while (count-- > 0) {
        link = add_node(copier, link, copy_frame(copier, fresh[count].frame));
        *map_at(copier->scratch, &copier->nodes, fresh[count].id) = ++depth << 32 | (uint64_t)link;
    }
    return link;
}

int64_t copy_frame_as_stack(struct copier *copier, uint32_t frame) {
    return add_node(copier, 0, copy_frame(copier, frame));
}

int64_t copy_module_as_stack(struct copier *copier, uint32_t module) {
    return add_node(copier, 0, add_frame(copier, (struct frame){.module = copy_module(copier, module)}));
}

/* Returns the site that this one is under. */
static uint32_t copy_one_site(struct copier *copier, uint32_t id) {
    struct ledger_site logged;
    if (!ledger_read_site(copier->ledger, id, &logged) || id > copier->site_count || copier->site_links[id])
        return 0;
    const char *call = copy_text(copier, logged.call);
    if (!call) return 0;
    size_t release_at = (size_t)logged.call * 8 + strlen(call) + 1;
    size_t room_bytes = release_at < copier->ledger->size_bytes ? copier->ledger->size_bytes - release_at : 0;
    const char *release = room_bytes ? (const char *)copier->ledger->header + release_at : "";
    size_t release_bytes = strnlen(release, room_bytes < MAX_RELEASE_BYTES ? room_bytes : MAX_RELEASE_BYTES);
    struct site site = {.stack = copy_stack(copier, logged.stack),
                        .script_stack = copy_stack(copier, logged.script_stack),
                        .call = call,
                        .release =
                            release_bytes ? arena_copy_part(copier->arena, release, release_bytes) : NULL,
                        .kind = logged.kind,
                        .device = (int64_t)logged.device,
                        .flags = logged.flags,
                        .evidence_offset = logged.kind == KIND_HOST ? logged.evidence_offset : 0,
                        .count = copier->totals[id].count,
                        .bytes = copier->totals[id].bytes,
                        .allocations = copier->totals[id].allocations,
                        .first_seen_ns = copier->first_seen_ns[id]};
    *ARRAY_ADD(copier->arena, copier->process->sites) = site;
    copier->site_links[id] = (uint32_t)copier->process->sites.count;
    return logged.under < id ? logged.under : 0;
}

int64_t copy_site(struct copier *copier, uint32_t id) {
    if (id <= copier->site_count && copier->site_links[id]) return copier->site_links[id];
    for (uint32_t inner = id, outer = copy_one_site(copier, id), depth = 0; outer && depth < MAX_NESTING;
         depth++) {
        uint32_t next = copy_one_site(copier, outer);
        ROW(copier->process->sites, copier->site_links[inner])->under = copier->site_links[outer];
        inner = outer;
        outer = next;
    }
    return id <= copier->site_count ? copier->site_links[id] : 0;
}

static int64_t add_trail(struct copier *copier, int64_t parent, const struct ledger_trail *logged) {
    struct trail trail = {
        .parent = parent, .site = copy_site(copier, logged->site), .root = logged->root % ROOT_COUNT};
    if (trail.root == ROOT_GLOBAL || trail.root == ROOT_WAITING)
        trail.variable =
            add_frame(copier, (struct frame){.module = copy_module(copier, logged->module),
                                             .offset = (int64_t)logged->offset,
                                             .role = trail.root == ROOT_GLOBAL ? ROLE_DATA : ROLE_RETURN});
    if (trail.root == ROOT_THREAD)
        trail.thread = arena_copy_part(copier->arena, logged->thread_name,
                                       strnlen(logged->thread_name, sizeof logged->thread_name));
    *ARRAY_ADD(copier->arena, copier->process->trails) = trail;
    return (int64_t)copier->process->trails.count;
}

/* Of a long path, the root and the steps nearest the end are kept, with an empty step between them. A copied
 * step is remembered as its depth and its link, so that paths that build on each other stay short too. */
int64_t copy_trail(struct copier *copier, uint32_t id) {
    struct {
        uint32_t id;
        struct ledger_trail trail;
    } fresh[NEAREST_STEPS];
    size_t count = 0;
    int64_t link = 0;
    uint64_t depth = 0;
    for (struct ledger_trail trail, root; LEDGER_READ(copier->ledger, LEDGER_TRAILS, id, &trail);
         id = trail.parent < id ? trail.parent : 0) {
        uint64_t copied = map_get(&copier->trails, id);
        if (copied && (copied >> 32) + count <= CAPTURE_MAX_TRAIL_STEPS) {
            link = (uint32_t)copied;
            depth = copied >> 32;
            break;
        }
        if (count == NEAREST_STEPS) {
            if (LEDGER_READ(copier->ledger, LEDGER_TRAILS, trail.parent ? trail.first : id, &root))
                link = add_trail(copier, 0, &root), depth++;
            if (trail.parent) link = add_trail(copier, link, &(struct ledger_trail){0}), depth++;
            break;
        }
        fresh[count].id = id;
        fresh[count++].trail = trail;
    }
    while (count-- > 0) {
        link = add_trail(copier, link, &fresh[count].trail);
        *map_at(copier->scratch, &copier->trails, fresh[count].id) = ++depth << 32 | (uint64_t)link;
    }
    return link;
}
