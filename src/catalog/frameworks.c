#include "catalog/frameworks.h"

#include <stdint.h>

#include "base/text.h"

/* The last takes whatever is left, since CuPy's modules have many names. */
static const struct visible_pool visible_pools[] = {
    {"PyTorch's cache", "libc10* libtorch*", "PyTorch*"},
    {"CuPy's pool", "*", "*"},
};

const struct visible_pool *visible_pool_of_module(const char *name) {
    const struct visible_pool *pool = visible_pools;
    while (!text_is_one_of(name ? name : "", pool->modules)) pool++;
    return pool;
}

const struct visible_pool *visible_pool_of_call(const char *call) {
    const struct visible_pool *pool = visible_pools;
    while (!text_is_one_of(call ? call : "", pool->calls)) pool++;
    return pool;
}

const struct hidden_pool hidden_pools[] = {
    {.name = "JAX",
     .contents = "arrays",
     .cure = "Run again with --no-pooling",
     .functions = "tsl::BFCAllocator::*",
     .modules = "xla_cuda_plugin* pjrt_c_api_gpu_plugin*",
     .variable = "XLA_PYTHON_CLIENT_ALLOCATOR",
     .values_that_turn_it_off = "platform cuda_async"},
    {.name = "TensorFlow",
     .contents = "tensors",
     .cure = "Run again with --no-pooling",
     .functions = "tsl::BFCAllocator::* tensorflow::BFCAllocator::*"},
    {.name = "RMM",
     .contents = "contents",
     .cure = "Use cuda_memory_resource for this run",
     .functions = "rmm::mr::pool_memory_resource* rmm::mr::arena_memory_resource*"},
    {0},
};

const struct hidden_pool *hidden_pool_of_module(const char *name) {
    for (const struct hidden_pool *pool = hidden_pools; pool->name; pool++)
        if (pool->modules && text_is_one_of(name, pool->modules)) return pool;
    return NULL;
}

const struct hidden_pool *hidden_pool_named(const char *name) {
    for (const struct hidden_pool *pool = hidden_pools; pool->name; pool++)
        if (text_is(name, pool->name)) return pool;
    return NULL;
}

const struct bounded_record bounded_records[] = {
    {"c10::cuda::CUDACachingAllocator::*", 3, "the cache's records of its blocks, which follow the tensors",
     KIND_HOST},
    {"torch::autograd::ReadyQueue::push*", 4, "autograd's queue, which is as long as the widest graph so far",
     KIND_HOST},
    {"c10d::FlightRecorder*", SIZE_MAX,
     "a ring of the latest collectives, which takes thousands of steps to fill", KIND_HOST},
    {"torch::profiler::impl::* torch::autograd::profiler::(anonymous* libkineto::*", 8,
     "the events that the profiler was asked to keep until it stops", KIND_HOST},
    {"at::new_shm_fd_storage THPStorage_newSharedFd", 1,
     "a DataLoader's weak references to shared storage, which are swept now and then", KIND_HOST},
    {"stream_executor::gpu::StreamCallbackRegistry::*", 3,
     "XLA's spent stream callbacks, which it frees later", KIND_HOST},
    {"c10d::CUDAEventCache::create", 1,
     "a process group's cache of events, one for each collective in flight", KIND_HOST},
    {"c10d::ProcessGroupNCCL::collective*", 2,
     "a process group's cache of events, one for each collective in flight", KIND_EVENT},
    {"xla::EventPool::AllocateEvent", 4, "XLA's pool of events, which follow the arrays", KIND_EVENT},
    {0},
};

const char framework_workspace_calls[] =
    "at::cuda::getCurrentCUDABlas* at::cuda::getNew* at::cuda::getCUDABlasLt* at::cuda::setWorkspace*";
const char framework_async_allocators[] = "cudaMallocAsync cuMemAllocAsync";
const char framework_backward_calls[] = "torch::autograd::Engine::thread_main*";
const char framework_pool_hook[] = "malloc_postprocess";

bool is_generated_by_framework(const char *path) {
    return text_is_one_of(path_file_name(path), "cuda_utils.* __triton_launcher.*") ||
           strstr(path, "/torchinductor_") || text_starts_with(path, "<eval_with_key>");
}
