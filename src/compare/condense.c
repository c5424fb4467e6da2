#include "compare/condense.h"

#include "analysis/attribute/origin.h"
#include "catalog/runtimes.h"

/* A process with fewer sites is judged in a moment, and the capture at the end of a run has fewer. */
enum { MANY_SITES = 8000 };

/* By site: the module that it can be summed in, or 0 if it must stay. */
typedef int64_t *sum_modules;

/* By node: the innermost module that is not merely allocating for its caller; or -1 if the user's native code
 * is anywhere in the stack. An interpreter that was built locally is none of that. */
static const int64_t *modules_of_nodes(struct arena *arena, const struct process *process,
                                       const struct analysis_options *options) {
    bool *is_users = ARENA_NEW(arena, bool, process->modules.count + 1);
    int64_t *modules = ARENA_NEW(arena, int64_t, process->nodes.count + 1);
    ARRAY_EACH(module, process->modules)
        is_users[LINK_TO(process->modules, module)] =
            module_owner(options, module) == OWNER_PROGRAM ||
            (module->maker == MAKER_OTHER && text_is(module->path, process->program));
    ARRAY_EACH(node, process->nodes) {
        int64_t link = ROW(process->frames, node->frame)->module, outer = modules[node->parent];
        int64_t maker = link ? ROW(process->modules, link)->maker : MAKER_RUNTIME;
        bool is_passed_over = maker == MAKER_RUNTIME || maker == MAKER_CULEAK || outer < 0;
        modules[LINK_TO(process->nodes, node)] = is_users[link] ? -1 : is_passed_over ? outer : link;
    }
    return modules;
}

/* By node: whether a script's stack is importing something. Any other has a line of the user's to show. */
static const bool *find_imports(struct arena *arena, const struct process *process) {
    bool *is_import = ARENA_NEW(arena, bool, process->nodes.count + 1);
    ARRAY_EACH(node, process->nodes) {
        const struct frame *frame = ROW(process->frames, node->frame);
        const char *file = frame->role >= ROLE_SCRIPT && frame->line_count
                               ? ROW(process->lines, frame->first_line)->file
                               : NULL;
        is_import[LINK_TO(process->nodes, node)] =
            is_import[node->parent] || (file && is_import_script(file));
    }
    return is_import;
}

/* A site that other rows refer to, or that has more than a level to tell, is not quiet. */
static void keep_notable(const struct process *process, sum_modules modules) {
    ARRAY_EACH(site, process->sites) modules[site->under] = 0;
    ARRAY_EACH(result, process->results) {
        modules[result->leader] = 0;
        if (result->reach != REACH_REACHABLE || result->flags) modules[result->site] = 0;
    }
    ARRAY_EACH(point, process->points) {
        const struct site *site = ROW(process->sites, point->site);
        if (point->count != site->count || point->bytes != site->bytes) modules[point->site] = 0;
    }
    ARRAY_EACH(misuse, process->misuses) modules[misuse->site] = modules[misuse->meant_site] = 0;
    ARRAY_EACH(holder, process->holders) modules[holder->site] = 0;
    ARRAY_EACH(path, process->paths) modules[path->site] = 0;
    ARRAY_EACH(tally, process->tallies) modules[tally->site] = 0;
}

static sum_modules find_quiet(struct arena *arena, const struct process *process,
                              const struct analysis_options *options) {
    sum_modules modules = ARENA_NEW(arena, int64_t, process->sites.count + 1);
    if (process->sites.count < MANY_SITES || process->tool != TOOL_CULEAK) return modules;
    const int64_t *of_nodes = modules_of_nodes(arena, process, options);
    const bool *is_import = find_imports(arena, process);
    ARRAY_EACH(site, process->sites) {
        bool is_plain = site->kind == KIND_HOST && site->count > 0 && !site->under && !site->summed_sites &&
                        !(site->flags & ~SITE_CONSTRUCTOR),
             is_librarys =
                 of_nodes[site->stack] > 0 && (!site->script_stack || is_import[site->script_stack]);
        if (is_plain && is_librarys) modules[LINK_TO(process->sites, site)] = of_nodes[site->stack];
    }
    keep_notable(process, modules);
    return modules;
}

struct sum {
    int64_t link;
    struct result result;
    struct point *steps; /* By sample: what the sum gained there. */
};

struct condenser {
    struct process *process;
    struct arena *arena, *scratch;
    const int64_t *modules;
    struct sum *sums; /* By module. */
    int64_t *links;   /* By old site: its new link, or 0 if it was summed. */
};

static void condense_sites(struct condenser *condenser) {
    struct process *process = condenser->process;
    struct site *totals = ARENA_NEW(condenser->scratch, struct site, process->modules.count + 1);
    size_t kept = 0;
    ARRAY_EACH(site, process->sites) {
        int64_t link = LINK_TO(process->sites, site);
        struct site *sum = &totals[condenser->modules[link]];
        if (sum == totals) {
            process->sites.items[kept] = *site;
            condenser->links[link] = (int64_t)++kept;
            continue;
        }
        sum->summed_sites++;
        sum->count += site->count;
        sum->bytes += site->bytes;
        sum->allocations = (sum->allocations + site->allocations) % (INT64_C(1) << 56);
    }
    process->sites.count = kept;
    for (size_t module = 1; module <= process->modules.count; module++) {
        struct site sum = totals[module];
        if (!sum.summed_sites) continue;
        *ARRAY_ADD(condenser->arena, process->frames) = (struct frame){.module = (int64_t)module};
        *ARRAY_ADD(condenser->arena, process->nodes) = (struct node){0, (int64_t)process->frames.count};
        sum.stack = (int64_t)process->nodes.count;
        sum.call = "";
        sum.kind = KIND_HOST;
        sum.device = -1;
        sum.flags = SITE_STEADY_SUM;
        *ARRAY_ADD(condenser->arena, process->sites) = sum;
        int64_t link = (int64_t)process->sites.count;
        condenser->sums[module] =
            (struct sum){link,
                         {.site = link, .reach = REACH_REACHABLE},
                         ARENA_NEW(condenser->scratch, struct point, process->samples.count + 1)};
    }
}

static void condense_results(struct condenser *condenser) {
    struct process *process = condenser->process;
    size_t kept = 0;
    ARRAY_EACH(result, process->results) {
        struct sum *sum = &condenser->sums[condenser->modules[result->site]];
        if (sum->link) {
            sum->result.count += result->count;
            sum->result.bytes += result->bytes;
            continue;
        }
        result->site = condenser->links[result->site];
        result->leader = condenser->links[result->leader];
        process->results.items[kept++] = *result;
    }
    process->results.count = kept;
    for (size_t module = 1; module <= process->modules.count; module++)
        if (condenser->sums[module].result.count)
            *ARRAY_ADD(condenser->arena, process->results) = condenser->sums[module].result;
}

/* Within the limit that a capture's points have, whatever a damaged one holds. */
static void add_to_point(struct point *point, int64_t count, int64_t bytes, int64_t allocations) {
    const int64_t limit = INT64_C(1) << 50;
    point->count = (point->count + count) % limit;
    point->bytes = (point->bytes + bytes) % limit;
    point->allocations = (point->allocations + allocations) % limit;
}

static void add_points_of_sum(struct condenser *condenser, const struct sum *sum) {
    struct process *process = condenser->process;
    struct point level = {0};
    ARRAY_EACH(sample, process->samples) {
        const struct point *step = &sum->steps[LINK_TO(process->samples, sample)];
        if (sample == process->samples.items || sample->series != sample[-1].series)
            level = (struct point){.site = sum->link};
        level.sample = LINK_TO(process->samples, sample);
        add_to_point(&level, step->count, step->bytes, step->allocations);
        if (step->count || step->bytes || step->allocations)
            *ARRAY_ADD(condenser->arena, process->points) = level;
    }
}

static void condense_points(struct condenser *condenser) {
    struct process *process = condenser->process;
    size_t kept = 0;
    struct point last = {0};
    ARRAY_EACH(point, process->points) {
        const struct sum *sum = &condenser->sums[condenser->modules[point->site]];
        if (last.site != point->site ||
            ROW(process->samples, last.sample)->series != ROW(process->samples, point->sample)->series)
            last = (struct point){0};
        if (sum->link)
            add_to_point(&sum->steps[point->sample], point->count - last.count, point->bytes - last.bytes,
                         point->allocations - last.allocations);
        last = *point;
        point->site = condenser->links[point->site];
        if (point->site) process->points.items[kept++] = *point;
    }
    process->points.count = kept;
    for (size_t module = 1; module <= process->modules.count; module++)
        if (condenser->sums[module].link) add_points_of_sum(condenser, &condenser->sums[module]);
}

static void relink(struct process *process, const int64_t *links) {
    ARRAY_EACH(site, process->sites) site->under = links[site->under];
    ARRAY_EACH(trail, process->trails) trail->site = links[trail->site];
    ARRAY_EACH(misuse, process->misuses)
        misuse->site = links[misuse->site], misuse->meant_site = links[misuse->meant_site];
    ARRAY_EACH(holder, process->holders) holder->site = links[holder->site];
    ARRAY_EACH(path, process->paths) path->site = links[path->site];
    ARRAY_EACH(tally, process->tallies) tally->site = links[tally->site];
    ARRAY_EACH(note, process->notes)
        if (note->code == REMARK_IDLE_CONTEXT) note->figure = links[note->figure];
    process->out_of_memory_site = links[process->out_of_memory_site];
}

/* The way to a site that stays is shown, with the places of the blocks on it. */
static void keep_holders(struct arena *arena, const struct process *process, sum_modules modules) {
    bool *is_shown = ARENA_NEW(arena, bool, process->trails.count + 1);
    ARRAY_EACH(result, process->results) is_shown[result->trail] |= !modules[result->site];
    for (size_t link = process->trails.count; link; link--) {
        const struct trail *trail = ROW(process->trails, link);
        if (is_shown[link]) is_shown[trail->parent] = true, modules[trail->site] = 0;
    }
    ARRAY_EACH(note, process->notes)
        if (note->code == REMARK_IDLE_CONTEXT) modules[note->figure] = 0;
    modules[process->out_of_memory_site] = 0;
}

static void condense(struct arena *arena, struct process *process, const int64_t *modules) {
    SCRATCH_ARENA(scratch);
    if (process->sites.count < MANY_SITES) return;
    struct condenser condenser = {.process = process,
                                  .arena = arena,
                                  .scratch = &scratch,
                                  .modules = modules,
                                  .sums = ARENA_NEW(&scratch, struct sum, process->modules.count + 1),
                                  .links = ARENA_NEW(&scratch, int64_t, process->sites.count + 1)};
    condense_sites(&condenser);
    condense_results(&condenser);
    condense_points(&condenser);
    relink(process, condenser.links);
}

bool condense_for_report(struct capture *capture, const struct analysis_options *options) {
    bool has_summed = false;
    ARRAY_EACH(process, capture->processes) {
        SCRATCH_ARENA(scratch);
        size_t site_count = process->sites.count;
        sum_modules modules = find_quiet(&scratch, process, options);
        keep_holders(&scratch, process, modules);
        condense(&capture->arena, process, modules);
        has_summed |= process->sites.count < site_count;
    }
    return has_summed;
}

bool condense_hides_stacks(const struct report *report) {
    ARRAY_EACH(finding, report->findings)
        if (report->is_condensed && finding->entry_id && finding->summed_sites) return true;
    return false;
}

/* One side of a diff. */
struct side {
    struct capture *capture;
    sum_modules *modules; /* By process, like `keys`. */
    uint64_t **keys;      /* By site: the same for the same stack and amount in any capture. */
};

static uint64_t *keys_of_sites(struct arena *arena, const struct process *process) {
    SCRATCH_ARENA(scratch);
    const uint64_t *nodes =
        origin_node_keys(process, ARENA_NEW(&scratch, enum owner, process->modules.count + 1), &scratch);
    uint64_t *keys = ARENA_NEW(arena, uint64_t, process->sites.count + 1);
    ARRAY_EACH(site, process->sites)
        keys[LINK_TO(process->sites, site)] =
            IDENTITY_WITH(identity_with_text(0, site->call), nodes[site->stack], nodes[site->script_stack],
                          (uint64_t)site->count, (uint64_t)site->bytes, (uint64_t)process->is_scanned);
    return keys;
}

static struct side side_of(struct arena *arena, struct capture *capture,
                           const struct analysis_options *options) {
    struct side side = {capture, ARENA_NEW(arena, sum_modules, capture->processes.count),
                        ARENA_NEW(arena, uint64_t *, capture->processes.count)};
    for (size_t i = 0; i < capture->processes.count; i++) {
        const struct process *process = &capture->processes.items[i];
        side.modules[i] = find_quiet(arena, process, options);
        side.keys[i] = keys_of_sites(arena, process);
    }
    return side;
}

static void add_to_balance(struct arena *arena, struct map *balance, struct side side, uint64_t step) {
    for (size_t i = 0; i < side.capture->processes.count; i++)
        for (size_t link = 1; link <= side.capture->processes.items[i].sites.count; link++)
            if (side.modules[i][link]) *map_at(arena, balance, side.keys[i][link]) += step;
}

/* Keeps each site of which the two sides do not have equally many quiet ones. */
static void keep_unbalanced(struct arena *arena, const struct side sides[2]) {
    struct map balance = {0};
    add_to_balance(arena, &balance, sides[0], 1);
    add_to_balance(arena, &balance, sides[1], (uint64_t)-1);
    for (const struct side *side = sides; side < sides + 2; side++)
        for (size_t i = 0; i < side->capture->processes.count; i++)
            for (size_t link = 1; link <= side->capture->processes.items[i].sites.count; link++)
                if (side->modules[i][link] && map_get(&balance, side->keys[i][link]))
                    side->modules[i][link] = 0;
}

void condense_for_diff(struct capture *before, struct capture *after,
                       const struct analysis_options *options) {
    SCRATCH_ARENA(scratch);
    const struct side sides[] = {side_of(&scratch, before, options), side_of(&scratch, after, options)};
    keep_unbalanced(&scratch, sides);
    for (const struct side *side = sides; side < sides + 2; side++)
        for (size_t i = 0; i < side->capture->processes.count; i++)
            keep_holders(&scratch, &side->capture->processes.items[i], side->modules[i]);
    keep_unbalanced(&scratch, sides);
    for (const struct side *side = sides; side < sides + 2; side++)
        for (size_t i = 0; i < side->capture->processes.count; i++)
            condense(&side->capture->arena, &side->capture->processes.items[i], side->modules[i]);
}
