#include "analysis/pools.h"

#include <stdlib.h>

#include "analysis/scripts.h"

void pools_add_segments(struct arena *arena, pool_array *pools, const struct finding *segments) {
    if (segments->state == STATE_RELEASED || segments->state == STATE_RECLAIMED) return;
    struct pool *pool = NULL;
    ARRAY_EACH(known, *pools)
        if (known->finding.device == segments->device && known->finding.kind == segments->kind &&
            text_is(known->finding.module, segments->module))
            pool = known;
    bool is_scanned = segments->state != STATE_UNSCANNED;
    if (!pool) {
        pool = ARRAY_ADD(arena, *pools);
        pool->finding = (struct finding){.verdict = VERDICT_HELD,
                                         .kind = segments->kind,
                                         .state = is_scanned ? STATE_REACHABLE : STATE_UNSCANNED,
                                         .owner = OWNER_LIBRARY,
                                         .module = segments->module,
                                         .call = segments->call,
                                         .device = segments->device,
                                         .in_job = segments->in_job,
                                         .known = "framework-cache",
                                         .growth = {.trend = TREND_UNKNOWN}};
        pool->column = is_scanned ? REACH_REACHABLE : TOTAL_UNSCANNED;
    }
    pool->finding.amount.count += segments->amount.count;
    pool->finding.amount.bytes += segments->amount.bytes;
    pool->finding.summed_sites++;
}

static bool is_torchs(const struct finding *pool) {
    return text_is_one_of(pool->module, "libc10* libtorch*");
}

const char *pools_name(const struct finding *pool) {
    return is_torchs(pool) ? "PyTorch's cache" : "CuPy's pool";
}

static int64_t bytes_in_use(const struct process *process, const struct finding *pool) {
    int64_t bytes = 0;
    ARRAY_EACH(site, process->sites)
        if (site->kind == KIND_TENSOR && site->device == pool->device && !process->is_scanned &&
            text_is_one_of(site->call, "PyTorch*") == is_torchs(pool))
            bytes += site->bytes;
    /* A snapshot's sites are read a moment after its scan. */
    ARRAY_EACH(result, process->results) {
        const struct site *site = ROW(process->sites, result->site);
        if (site->kind == KIND_TENSOR && site->device == pool->device &&
            text_is_one_of(site->call, "PyTorch*") == is_torchs(pool))
            bytes += result->bytes;
    }
    return bytes;
}

void pools_settle(struct report *report, const struct process *process, pool_array *pools) {
    ARRAY_EACH(pool, *pools) {
        struct finding *finding = &pool->finding;
        int64_t in_use = bytes_in_use(process, finding);
        ARRAY_EACH(earlier, *pools)
            if (earlier < pool && earlier->finding.device == finding->device &&
                is_torchs(&earlier->finding) == is_torchs(finding))
                in_use -= earlier->finding.pool_in_use_bytes;
        finding->is_pool = true;
        finding->pool_in_use_bytes = in_use < finding->amount.bytes ? in_use : finding->amount.bytes;
        finding->amount.bytes -= finding->pool_in_use_bytes;
        report->totals[finding->kind][pool->column].bytes -= finding->pool_in_use_bytes;
        finding->explanation = "The pool keeps this idle, for reuse.";
    }
}

static const char jax_note[] =
    "JAX's pool hides its arrays, so a leak among them can't be seen. Run again with --no-pooling";

static bool is_jaxs(const char *module) {
    return text_is_one_of(module, "xla_cuda_plugin* pjrt_c_api_gpu_plugin*");
}

void pools_note_jax(struct capture *capture) {
    if (getenv("CULEAK_NO_POOLING") ||
        text_is_one_of(getenv("XLA_PYTHON_CLIENT_ALLOCATOR"), "platform cuda_async"))
        return;
    ARRAY_EACH(process, capture->processes) {
        bool has_jax = false;
        ARRAY_EACH(module, process->modules) has_jax |= is_jaxs(path_file_name(module->path));
        if (!has_jax || !process->uses_cuda) continue;
        ARRAY_ADD(&capture->arena, process->notes)->text = jax_note;
        return; /* Once is enough for a job. */
    }
}

const char *pools_hidden_note(const struct origin *origin, const struct site *site) {
    if (!kind_has((enum kind)site->kind, KIND_ON_DEVICE) || site->flags & SITE_POOL_SEGMENT) return NULL;
    if (stack_has_function(origin->stack, "tsl::BFCAllocator::* tensorflow::BFCAllocator::*"))
        return is_jaxs(origin->module) ? jax_note
                                       : "TensorFlow's pool hides its tensors, so a leak among them can't "
                                         "be seen. Run again with --no-pooling";
    if (stack_has_function(origin->stack, "rmm::mr::pool_memory_resource* rmm::mr::arena_memory_resource*"))
        return "an RMM pool hides its contents, so a leak inside it can't be seen. Use "
               "cuda_memory_resource for this run";
    return NULL;
}

bool pools_is_self_limiting(const struct origin *origin, enum kind kind) {
    static const struct {
        const char *functions;
        size_t depth; /* How many of the innermost frames to look at. */
    } records[] = {
        /* The cache's records of its blocks follow the tensors, and it drops them unfreed at exit. */
        {"c10::cuda::CUDACachingAllocator::*", 3},
        /* Autograd's queue of ready work is as long as the widest graph so far, and never shrinks. */
        {"torch::autograd::ReadyQueue::push*", 4},
        /* A ring of the latest collectives, which takes thousands of steps to fill. */
        {"c10d::FlightRecorder*", SIZE_MAX},
        /* The events that the user asked the profiler to keep until it stops. */
        {"torch::profiler::impl::* torch::autograd::profiler::(anonymous* libkineto::*", 8},
        /* A DataLoader's weak references to shared storage, kept as integers and swept now and then. */
        {"at::new_shm_fd_storage THPStorage_newSharedFd", 1},
        /* XLA's spent stream callbacks pile up in some runs of a correct loop, and are freed in the end. */
        {"stream_executor::gpu::StreamCallbackRegistry::*", 3},
    };
    for (size_t i = 0; kind == KIND_HOST && origin->owner == OWNER_LIBRARY && i < COUNT_OF(records); i++) {
        struct stack inner = origin->stack;
        if (inner.count > records[i].depth) inner.count = records[i].depth;
        if (stack_has_function(inner, records[i].functions)) return true;
    }
    return false;
}

bool pools_leads_better(const struct finding *candidate, const struct finding *best) {
    if (candidate->growth.trend != TREND_RISING || candidate->owner == OWNER_NVIDIA) return false;
    bool is_gpus = kind_has(candidate->kind, KIND_GPU_MEMORY);
    bool is_scripts = script_cause(candidate->stack) && kind_is_memory(candidate->kind);
    if (!is_scripts && candidate->kind != KIND_TENSOR) return false;
    if (best && is_gpus != kind_has(best->kind, KIND_GPU_MEMORY)) return is_gpus;
    return !best || candidate->amount.bytes > best->amount.bytes;
}

bool pools_is_bookkeeping(const struct finding *part, const struct finding *leader) {
    enum { SMALL_BLOCK_BYTES = 512, BLOCKS_PER_OBJECT = 16, MINOR_SHARE = 64 };
    if (part == leader || part->growth.trend != TREND_RISING || part->owner == OWNER_PROGRAM ||
        part->owner == OWNER_NVIDIA || part->state == STATE_LOST)
        return false;
    struct amount own = part->amount, leaders = leader->amount;
    /* JAX has an event and an address range for each array. */
    if (!kind_has(part->kind, KIND_HOST_MEMORY))
        return !kind_is_memory(part->kind) && text_is(part->module, leader->module) &&
               own.count <= leaders.count * 2;
    const struct place *cause = script_cause(part->stack), *leaders_cause = script_cause(leader->stack);
    if (kind_has(leader->kind, KIND_GPU_MEMORY) && own.bytes * MINOR_SHARE < leaders.bytes) return true;
    if (cause)
        return leaders_cause && cause->line == leaders_cause->line &&
               text_is(cause->file, leaders_cause->file);
    /* Small blocks have no script frames to go by. */
    return own.bytes <= own.count * SMALL_BLOCK_BYTES &&
           (own.bytes < leaders.bytes || own.count <= leaders.count * BLOCKS_PER_OBJECT);
}
