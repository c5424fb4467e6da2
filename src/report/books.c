#include "report/books.h"

#include "base/units.h"
#include "report/variables.h"

const char *gpu_part_title(enum gpu_part part) {
    static const char *const titles[GPU_PART_COUNT] = {[GPU_TENSORS] = "tensors",
                                                       [GPU_CACHE] = "idle in the framework's cache",
                                                       [GPU_ALLOCATIONS] = "allocations",
                                                       [GPU_CONTEXTS] = "contexts",
                                                       [GPU_HANDLES] = "streams and other handles",
                                                       [GPU_CODE] = "kernels' code",
                                                       [GPU_LOCAL] = "local memory",
                                                       [GPU_DEVICE_HEAP] = "device heap",
                                                       [GPU_SPARE] = "rounding and idle in the driver",
                                                       [GPU_OTHER] = "the driver's other memory",
                                                       [GPU_UNEXPLAINED] = "unexplained"};
    return titles[part];
}

const char *host_part_title(enum host_part part) {
    static const char *const titles[HOST_PART_COUNT] = {
        [HOST_IN_USE] = "blocks in use",      [HOST_IDLE] = "kept by malloc",
        [HOST_MAPPED] = "mappings",           [HOST_STACKS] = "stacks",
        [HOST_FILES] = "code and data files", [HOST_DRIVERS] = "pinned and the driver's",
        [HOST_OWN] = "culeak's own",          [HOST_UNEXPLAINED] = "unexplained"};
    return titles[part];
}

const char *gpu_source_problem(const struct books *books) {
    static const char *const problems[] = {
        [GPU_NO_REQUESTS] = "the driver's requests to the kernel were not seen",
        [GPU_UNKNOWN_LAYOUT] = "the driver's requests to the kernel have a layout that culeak does not know",
        [GPU_NVML_DIFFERS] = "the driver's requests to the kernel do not add up to NVML's figure"};
    return problems[books->gpu_source];
}

static const char *holder_title(struct arena *arena, const struct memory_holder *holder) {
    if (holder->handle != holder->kind) return kind_noun(holder->handle);
    const char *title = arena_format(arena, "%s in %s", kind_noun(holder->kind),
                                     units_of(arena, holder->amount.count, "block"));
    return variable_is_named(holder->variable)
               ? arena_format(arena, "%s, held by %s", title, variable_name(arena, holder->variable))
               : title;
}

card_row_array card_rows(struct arena *arena, const struct process_summary *process, size_t most_holders) {
    const struct out_of_memory *failure = &process->out_of_memory;
    card_row_array rows = {0};
    int64_t smaller_bytes = 0, smaller_count = 0;
    ARRAY_EACH(holder, failure->holders) {
        if (rows.count < most_holders || holder->handle == KIND_CONTEXT)
            *ARRAY_ADD(arena, rows) =
                (struct card_row){holder->amount.bytes, holder_title(arena, holder), holder->stack};
        else
            smaller_bytes += holder->amount.bytes, smaller_count++;
    }
    const struct card_row rest[] = {{smaller_bytes, units_of(arena, smaller_count, "smaller holder"), {0}},
                                    {failure->cache_bytes, gpu_part_title(GPU_CACHE), {0}},
                                    {failure->spare_bytes, gpu_part_title(GPU_SPARE), {0}},
                                    {failure->others_bytes,
                                     process->books.gpu_source == GPU_FROM_REQUESTS
                                         ? "other processes, and the driver's reserve"
                                         : "contexts, other processes and the driver's reserve",
                                     {0}},
                                    {failure->free_bytes, "free", {0}}};
    for (size_t i = 0; i < COUNT_OF(rest); i++)
        if (rest[i].bytes) *ARRAY_ADD(arena, rows) = rest[i];
    return rows;
}
