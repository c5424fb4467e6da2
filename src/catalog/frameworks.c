#include "catalog/frameworks.h"

#include <stdint.h>

#include "base/text.h"

/* The last takes whatever is left, since CuPy's modules have many names. */
static const struct visible_pool visible_pools[] = {
    {"PyTorch's cache", "libc10* libtorch*", "PyTorch*",
     "Set PYTORCH_CUDA_ALLOC_CONF=expandable_segments:True.", "that of set_per_process_memory_fraction"},
    {"XLA's pool", "xla_cuda_plugin* pjrt_c_api_gpu_plugin* libtensorflow*", "XLA*", NULL,
     "the pool's share of it, XLA_PYTHON_CLIENT_MEM_FRACTION in JAX"},
    {"ONNX Runtime's arena", "libonnxruntime* onnxruntime_pybind11_state*", "ONNX*", NULL, NULL},
    {"RMM's pool", "librmm* _memory_resource.*", "RMM*", NULL, NULL},
    {"CuPy's pool", "*", "*", "Make long-lived arrays before the temporary ones.",
     "that of CUPY_GPU_MEMORY_LIMIT or set_limit"},
};

const struct visible_pool *visible_pool_of(enum kind kind, const char *module) {
    static const struct visible_pool pinned = {.title = "PyTorch's pinned cache"},
                                     objects = {.title = "Python's arenas"};
    return kind == KIND_PINNED ? &pinned : kind == KIND_MMAP ? &objects : visible_pool_of_module(module);
}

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
    {.name = "ONNX Runtime",
     .contents = "tensors",
     .cure = "Turn its arena off for this run",
     .functions = "onnxruntime::BFCArena::*"},
    {0},
};

const struct hidden_pool *hidden_pool_of_module(const char *name) {
    for (const struct hidden_pool *pool = hidden_pools; pool->name; pool++)
        if (pool->modules && text_is_one_of(name, pool->modules)) return pool;
    return NULL;
}

const struct hidden_pool *hidden_pool_behind(struct stack stack, const char *module) {
    for (const struct hidden_pool *pool = hidden_pools; pool->name; pool++)
        if (stack_has_function(stack, pool->functions) &&
            (!pool->modules || text_is_one_of(module, pool->modules)))
            return pool;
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
    {"at::CachingHostAllocatorImpl*", 1, "the pinned cache's records of its blocks, which follow the tensors",
     KIND_HOST},
    {"tsl::BFCAllocator::*", 3, "the pool's records of its chunks, which follow the arrays", KIND_HOST},
    {"tsl::BFCAllocator::Extend*", 8, "the addresses of the pool's segments", KIND_ADDRESS_RANGE},
    {"c10d::CUDAEventCache::create", 1,
     "a process group's cache of events, one for each collective in flight", KIND_HOST},
    {"c10d::ProcessGroupNCCL::collective*", 2,
     "a process group's cache of events, one for each collective in flight", KIND_EVENT},
    {"xla::EventPool::AllocateEvent", 4, "XLA's pool of events, which follow the arrays", KIND_EVENT},
    {0},
};

const char framework_workspace_calls[] =
    "at::cuda::getCurrentCUDABlas* at::cuda::getNew* at::cuda::getCUDABlasLt* at::cuda::setWorkspace*";
const char framework_pinned_cache_calls[] = "at::CachingHostAllocatorI* at::cuda::CUDAHostAllocator*";
const char framework_allocator_calls[] = "c10::* at::detail::* at::native::resize* at::native::empty* "
                                         "at::cuda::(anonymous* tsl::* stream_executor::*";
const char framework_async_allocators[] = "cudaMallocAsync cuMemAllocAsync";
const char framework_backward_calls[] = "torch::autograd::Engine::thread_main*";
const char framework_pool_hook[] = "malloc_postprocess";

const char *framework_cause_in(struct stack stack) {
    static const struct {
        const char *functions, *explanation;
    } causes[] = {
        {framework_workspace_calls, "PyTorch keeps a cuBLAS workspace for each stream that has multiplied "
                                    "matrices. Use a few streams again and again."},
        {"backend_compile* _cached_compilation _cached_lowering* trace_to_jaxpr* _pjit_lower* cache_miss "
         "_python_pjit_helper",
         "JAX compiles a function anew for each shape, and for each new function object, and keeps every "
         "result. Pad the inputs to a few shapes, and call jit once."},
        {"compile_inner _compile_inner compile_fx*",
         "torch.compile compiles anew whenever a guard fails, and keeps every result. TORCH_LOGS=recompiles "
         "says why."},
        {"at::native::detail::CuFFTConfig* at::native::detail::CuFFTParamsLRUCache* at::native::_exec_fft*",
         "PyTorch caches a cuFFT plan for each shape, up to torch.backends.cuda.cufft_plan_cache.max_size. "
         "Lower that, or use fewer shapes."},
        {"at::native::run_single_conv* at::native::run_fused_conv* at::native::try_configs*",
         "PyTorch caches a cuDNN plan for each shape, up to TORCH_CUDNN_V8_API_LRU_CACHE_LIMIT. Lower that, "
         "or use fewer shapes."},
        {"ideep::* dnnl_primitive_create* dnnl_primitive_desc_create*",
         "oneDNN caches a plan for each shape, up to ONEDNN_PRIMITIVE_CACHE_CAPACITY and LRU_CACHE_CAPACITY. "
         "Lower those, or use fewer shapes."},
        {"stream_executor::gpu::BlasLt::GetOrCreateMatmulPlan*",
         "XLA caches a cuBLASLt plan for each product that it has compiled."}};
    for (size_t i = 0; i < COUNT_OF(causes); i++)
        if (stack_has_function(stack, causes[i].functions)) return causes[i].explanation;
    return NULL;
}

const char *framework_noun_of(const char *type) {
    return text_is_one_of(type, "Tensor Parameter")      ? "tensor"
           : text_is_one_of(type, "ndarray ArrayImpl")   ? "array"
           : text_is_one_of(type, "dict list tuple set") ? type
                                                         : NULL;
}

bool is_framework_plumbing(const char *path) {
    static const char *const parts[] = {"/torch/nn/modules/",
                                        "/torch/nn/functional.py",
                                        "/torch/_",
                                        "/torch/utils/",
                                        "/torch/autograd/",
                                        "/jax/_src/",
                                        "/cupy/_"};
    for (size_t i = 0; path && i < COUNT_OF(parts); i++)
        if (strstr(path, parts[i])) return true;
    return false;
}

bool is_generated_by_framework(const char *path) {
    return text_is_one_of(path_file_name(path), "cuda_utils.* __triton_launcher.*") ||
           strstr(path, "/torchinductor_") || text_starts_with(path, "<eval_with_key>");
}
