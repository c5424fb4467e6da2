#include "record/environment.h"

#include <stdlib.h>

#include "catalog/frameworks.h"

static const struct hidden_pool *pool_in_use(const struct process *process) {
    ARRAY_EACH(site, process->sites)
        if (site->kind == KIND_TENSOR && text_starts_with(site->call, "XLA")) return NULL;
    ARRAY_EACH(module, process->modules) {
        const struct hidden_pool *pool = hidden_pool_of_module(path_file_name(module->path));
        if (pool && !text_is_one_of(getenv(pool->variable), pool->values_that_turn_it_off)) return pool;
    }
    return NULL;
}

void environment_note_pools(struct capture *capture) {
    if (getenv("CULEAK_NO_POOLING")) return;
    ARRAY_EACH(process, capture->processes) {
        const struct hidden_pool *pool = process->uses_cuda ? pool_in_use(process) : NULL;
        if (pool)
            process_add_note(&capture->arena, process,
                             (struct note_row){.code = REMARK_HIDDEN_POOL, .text = pool->name});
    }
}
