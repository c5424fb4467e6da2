/* Builds the stacks that are shown. The agent's frames go, cudart's fold into the call that the user made,
 * and a script's take the places of the interpreter's that ran them. */
#include "analysis/attribute/origin.h"

#include "analysis/attribute/linked_libraries.h"
#include "analysis/attribute/scripts.h"
#include "catalog/frameworks.h"
#include "catalog/makers.h"
#include "catalog/releases.h"
#include "catalog/runtimes.h"

typedef ARRAY(struct place) place_array;

uint64_t *origin_node_keys(const struct process *process, const enum owner *owners, struct arena *scratch) {
    uint64_t *modules = ARENA_NEW(scratch, uint64_t, process->modules.count + 1),
             *frames = ARENA_NEW(scratch, uint64_t, process->frames.count + 1),
             *nodes = ARENA_NEW(scratch, uint64_t, process->nodes.count + 1);
    ARRAY_EACH(module, process->modules) {
        int64_t link = LINK_TO(process->modules, module);
        modules[link] =
            IDENTITY_WITH(identity_with_text(identity_with_text(0, module->path), module->build_id),
                          (uint64_t)module->is_installed, owners[link], (uint64_t)module->cudart_start,
                          (uint64_t)module->cudart_end);
    }
    ARRAY_EACH(frame, process->frames) {
        uint64_t key = IDENTITY_WITH(modules[frame->module], (uint64_t)frame->offset, (uint64_t)frame->role);
        for (int64_t i = 0; i < frame->line_count; i++) {
            const struct line *line = ROW(process->lines, frame->first_line + i);
            key = IDENTITY_WITH(key, identity_with_text(0, line->function), identity_with_text(0, line->file),
                                (uint64_t)line->number);
        }
        frames[LINK_TO(process->frames, frame)] = key;
    }
    ARRAY_EACH(node, process->nodes)
        nodes[LINK_TO(process->nodes, node)] = IDENTITY_WITH(0, nodes[node->parent], frames[node->frame]);
    return nodes;
}

void origins_init(struct origins *origins, struct report *report, const struct process *process,
                  bool owns_program, struct arena *scratch) {
    enum owner *owners = ARENA_NEW(scratch, enum owner, process->modules.count + 1);
    ARRAY_EACH(module, process->modules) {
        bool is_owned =
            owns_program && module->maker == MAKER_OTHER && text_is(module->path, process->program);
        owners[LINK_TO(process->modules, module)] =
            is_owned ? OWNER_PROGRAM : module_owner(&report->options, module);
    }
    *origins = (struct origins){.report = report,
                                .process = process,
                                .scratch = scratch,
                                .frames = ARENA_NEW(scratch, struct stack, process->frames.count + 1),
                                .module_owners = owners,
                                .linked_libraries = linked_libraries_of(scratch, process),
                                .node_keys = origin_node_keys(process, owners, scratch)};
    for (size_t link = 1; link <= process->modules.count; link++)
        origins->has_linked_libraries |= origins->linked_libraries[link] != NULL;
}

/* cuda_runtime.h wraps cudaMalloc and others in inline functions, which land in the user's module. */
static bool is_cudart(const struct place *place, const struct module *module) {
    if (module->maker != MAKER_OTHER) return module->maker == MAKER_CUDART;
    if (place->offset >= module->cudart_start && place->offset < module->cudart_end) return true;
    if (place->file && text_is(path_file_name(place->file), "cuda_runtime.h")) return true;
    return place->function && is_cudart_symbol(place->function) &&
           (!place->file || !is_cudart_entry(place->function));
}

/* Templates and inline functions are compiled into the user's module, but the user did not write them. Nor is
 * code that has no name any line of theirs. */
static bool is_borrowed(const struct place *place) {
    return is_system_header(place->file) || text_is_one_of(place->function, runtime_templates) ||
           text_is(place->module, UNKNOWN_MODULE);
}

static void identify(struct place *place) {
    place->key = place_key(place, true);
    place->loose_key = place_key(place, false);
}

static struct stack places_of_frame(struct origins *origins, int64_t link) {
    if (origins->frames[link].places) return origins->frames[link];
    struct report *report = origins->report;
    const struct frame *frame = ROW(origins->process->frames, link);
    const struct module *module = frame->module ? ROW(origins->process->modules, frame->module) : NULL;
    size_t count = frame->line_count ? (size_t)frame->line_count : 1;
    struct place *places = ARENA_NEW(origins->scratch, struct place, count);
    for (size_t i = 0; i < count; i++) {
        struct line line = frame->line_count ? *ROW(origins->process->lines, frame->first_line + (int64_t)i)
                                             : (struct line){0};
        struct place *place = &places[i];
        *place =
            (struct place){.language = report_text_copy(report, frame->language ? frame->language : "native"),
                           .function = report_text_copy(report, line.function),
                           .file = report_text_copy(report, line.file),
                           .source = report_text_copy(report, line.source),
                           .line = line.number};
        if (module) {
            place->module_path = report_text_copy(report, module->path);
            place->module = path_file_name(place->module_path);
            place->build_id = report_text_copy(report, module->build_id);
            place->version = report_text_copy(report, module->version);
            place->is_installed =
                module_is_installed(module) && !path_is_claimed(&report->options, module->path);
            place->offset = frame->offset;
            place->maker = is_cudart(place, module) ? MAKER_CUDART : (enum maker)module->maker;
            place->owner =
                place->maker == MAKER_CUDART ? OWNER_NVIDIA : origins->module_owners[frame->module];
        }
        place->is_users = module && place->owner == OWNER_PROGRAM && !is_borrowed(place);
        place->is_entry = frame->role == ROLE_SCRIPT_ENTRY || frame->role == ROLE_LISTED_ENTRY;
        if (frame->role >= ROLE_SCRIPT) {
            place->is_users = script_is_users(&report->options, frame, &line);
            place->owner = place->is_users ? OWNER_PROGRAM : OWNER_LIBRARY;
        }
        identify(place);
        /* Part of an address told two frames of a log apart, but would mislead if it were shown as an offset.
         */
        if (origins->process->tool == TOOL_VALGRIND || origins->process->tool == TOOL_WINDOWS)
            place->offset = 0;
    }
    return origins->frames[link] = (struct stack){places, count};
}

static place_array expand(struct origins *origins, int64_t node, struct arena *arena) {
    place_array places = {0};
    for (int64_t at = node; at; at = ROW(origins->process->nodes, at)->parent)
        places.capacity += places_of_frame(origins, ROW(origins->process->nodes, at)->frame).count;
    if (places.capacity) places.items = ARENA_NEW(arena, struct place, places.capacity);
    for (; node; node = ROW(origins->process->nodes, node)->parent) {
        struct stack frame = places_of_frame(origins, ROW(origins->process->nodes, node)->frame);
        for (size_t i = 0; i < frame.count; i++)
            /* libstdc++'s new[] jumps to new, so only the agent's frame tells which was called. */
            if (frame.places[i].maker != MAKER_CULEAK || text_is(frame.places[i].function, "operator new[]"))
                *ARRAY_ADD(arena, places) = frame.places[i];
    }
    if (origins->has_linked_libraries)
        linked_libraries_claim(origins->process, origins->linked_libraries, places.items, places.count);
    /* The program's entry point is libc's code, though it lies in the program. */
    struct place *last = places.count > 1 ? &places.items[places.count - 1] : NULL;
    if (last && text_is_one_of(last[-1].function, runtime_program_starters)) last->is_users = false;
    return places;
}

/* Each run of cudart's frames, with libc's between them, becomes its outermost. */
static void fold_cudart(place_array *places) {
    size_t kept = 0;
    for (size_t i = 0; i < places->count; i++) {
        for (size_t next = i + 1; places->items[i].maker == MAKER_CUDART && next < places->count; next++) {
            struct place *outer = &places->items[next];
            bool is_entry = outer->function && is_cudart_entry(outer->function) &&
                            outer->module == places->items[i].module &&
                            !(places->items[i].function && is_cudart_entry(places->items[i].function));
            if (is_entry) outer->maker = MAKER_CUDART, outer->owner = OWNER_NVIDIA, outer->is_users = false;
            if (outer->maker == MAKER_CUDART)
                i = next;
            else if (outer->maker != MAKER_RUNTIME || text_is_one_of(outer->function, runtime_exit_calls))
                break;
        }
        struct place *place = &places->items[kept++];
        *place = places->items[i];
        if (place->maker != MAKER_CUDART) continue;
        place->file = place->source = NULL;
        place->line = 0;
        if (place->function && !is_cudart_entry(place->function)) place->function = NULL;
        identify(place);
    }
    places->count = kept;
}

/* A report has one copy of each text. */
static bool is_stack(uint64_t kept, const void *sought) {
    const struct stack *stack = (const struct stack *)(uintptr_t)kept;
    const place_array *places = sought;
    bool is_same = stack->count == places->count;
    for (size_t i = 0; is_same && i < stack->count; i++) {
        const struct place *a = &stack->places[i], *b = &places->items[i];
        is_same = a->key == b->key && a->function == b->function && a->file == b->file &&
                  a->line == b->line && a->module == b->module && a->offset == b->offset &&
                  a->owner == b->owner;
    }
    return is_same;
}

/* Equal stacks share their memory, so that many ranks of one job cost little more than one. */
static struct stack keep(struct report *report, place_array places) {
    if (!places.count) return (struct stack){0};
    uint64_t hash = 0;
    ARRAY_EACH(place, places) hash = hash_number(hash_number(hash, place->key), (uint64_t)place->offset);
    uint64_t *kept =
        map_at(&report->arena, &report->stacks, map_place_of(&report->stacks, hash, is_stack, &places));
    if (!*kept) {
        struct stack *stack = ARENA_NEW(&report->arena, struct stack, 1);
        *stack = (struct stack){memcpy(ARENA_NEW(&report->arena, struct place, places.count), places.items,
                                       places.count * sizeof *places.items),
                                places.count};
        *kept = (uintptr_t)stack;
    }
    return *(const struct stack *)(uintptr_t)*kept;
}

static void drop_first(place_array *places) {
    places->items++;
    places->count--;
}

struct stack origin_stack(struct origins *origins, int64_t node) {
    SCRATCH_ARENA(arena);
    place_array places = expand(origins, node, &arena);
    fold_cudart(&places);
    if (places.count > 1 && places.items->maker == MAKER_CUDART) drop_first(&places);
    return keep(origins->report, places);
}

static const char *source_name(struct report *report, const char *symbol) {
    SCRATCH_ARENA(arena);
    if (!symbol || !*symbol) return NULL;
    size_t length = source_name_of(&symbol);
    return report_text_copy(report, arena_copy_part(&arena, symbol, length));
}

static struct origin find_origin(struct origins *origins, const struct site *site) {
    SCRATCH_ARENA(arena);
    struct report *report = origins->report;
    struct origin origin = {.call = source_name(report, site->call),
                            .release = source_name(report, site->release)};
    place_array places = expand(origins, site->stack, &arena);
    fold_cudart(&places);
    if (kind_has((enum kind)site->kind, KIND_REQUESTED)) origin.release = NULL;
    bool is_host = !kind_is_cudas((enum kind)site->kind), is_cudarts_own = false;
    if (!is_host && places.count && (places.items->maker == MAKER_CUDART || site->flags & SITE_VIA_CUDART)) {
        const char *entry = places.items->maker == MAKER_CUDART ? places.items->function : NULL;
        /* cudart loads the program's kernels, and makes its context, on its own account. */
        is_cudarts_own =
            (site->kind == KIND_CONTEXT || site->kind == KIND_MODULE || site->kind == KIND_LIBRARY) &&
            !text_is_one_of(entry, "cudaLibrary* cudaGreenCtx*");
        if (entry && !is_cudarts_own) origin.call = source_name(report, entry);
        origin.release = release_in_cudart(origin.release);
        if (places.items->maker == MAKER_CUDART && !is_cudarts_own && places.count > 1) drop_first(&places);
    }
    for (; site->kind == KIND_HOST && places.count > 1 && places.items->maker != MAKER_NVIDIA &&
           text_starts_with(places.items->function ? places.items->function : "", "operator new");
         drop_first(&places)) {
        origin.call = places.items->function;
        origin.release = strchr(origin.call, '[') ? "delete[]" : "delete";
    }
    origin.stack = (struct stack){places.items, places.count};
    origin_find_owner(&origin, (enum kind)site->kind);
    origin.is_foreign_call = script_made_foreign_call(origin.stack);
    /* A tensor from a thread with no frames has those of the latest backward(), which may be another's. */
    bool is_borrowed_in_vain = site->kind == KIND_TENSOR && !script_runs_in(origin.stack) &&
                               !stack_has_function(origin.stack, framework_backward_calls);
    if (site->script_stack && !is_borrowed_in_vain) {
        place_array script = expand(origins, site->script_stack, &arena);
        origin.stack = script_weave(&arena, origin.stack, (struct stack){script.items, script.count});
        script_correct_owner(&origin, (enum kind)site->kind);
    }
    origin.stack = keep(report, (place_array){(struct place *)origin.stack.places, origin.stack.count, 0});
    if (is_cudarts_own) origin.owner = OWNER_NVIDIA;
    origin_find_caller(&report->arena, &origin, (enum kind)site->kind);
    origin.trigger = source_name(report, origin.trigger);
    return origin;
}

/* The ranks of a job mostly have the same stacks, and working one out is most of the cost of a capture. */
struct origin origin_of_site(struct origins *origins, const struct site *site) {
    struct report *report = origins->report;
    uint64_t *known =
        map_at_key(&report->arena, &report->origins,
                   KEY_OF(origins->node_keys[site->stack], origins->node_keys[site->script_stack],
                          identity_with_text(identity_with_text(0, site->call), site->release),
                          (uint64_t)site->kind, (uint64_t)site->flags & SITE_VIA_CUDART));
    if (!*known) {
        struct origin *origin = ARENA_NEW(&report->arena, struct origin, 1);
        *origin = find_origin(origins, site);
        *known = (uintptr_t)origin;
    }
    return *(const struct origin *)(uintptr_t)*known;
}

/* An installed program without lines is nothing that its user could mend place by place. */
uint64_t origin_line_key(const struct origin *origin) {
    const struct place *line = origin->line;
    if (!line) return 0;
    if (line->file) return IDENTITY_WITH(identity_with_text(0, line->file), (uint64_t)line->line);
    return identity_with_text(line->is_installed ? 0 : line->key, line->module);
}

bool origin_is_in_system_program(const struct origin *origin) {
    const struct place *line = origin->line;
    return line && line->is_installed && !line->file && is_system_file(line->module_path);
}
