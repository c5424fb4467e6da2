#include "import/logged_origin.h"

#include "import/modules.h"

static const struct {
    const char *names, *call, *release;
    enum kind kind;
} gpu_calls[] = {
    {"cuMemHostAlloc* cuMemAllocHost* cudaMallocHost cudaHostAlloc", "cuMemHostAlloc", "cuMemFreeHost",
     KIND_PINNED},
    {"cuMemHostRegister* cudaHostRegister", "cuMemHostRegister", "cuMemHostUnregister", KIND_REGISTERED},
    {"cuMemAllocManaged cudaMallocManaged", "cuMemAllocManaged", "cuMemFree", KIND_MANAGED},
    {"cuArray* cudaMallocArray cudaMalloc3DArray", "cuArrayCreate", "cuArrayDestroy", KIND_ARRAY},
    {"cuMemCreate cuMemMap", "cuMemCreate", "cuMemRelease", KIND_VMM},
    {"cuMemAllocAsync* cuMemAllocFromPool* cudaMallocAsync* cudaMallocFromPool*", "cuMemAllocAsync",
     "cuMemFreeAsync", KIND_DEVICE},
};

/* A run sees the driver's entry point as the call, and none of the frames below it. */
static size_t read_gpu_call(const struct record *record, struct site *site) {
    *site = (struct site){.kind = KIND_DEVICE, .call = "cuMemAlloc", .release = "cuMemFree"};
    size_t first = 0;
    while (first < record->frame_count && record->frames[first].module &&
           (text_is_one_of(path_file_name(record->frames[first].module), "libcuda.so* libsanitizer-*") ||
            strcasestr(record->frames[first].module, "nvcuda")))
        first++;
    for (size_t i = 0; i < record->frame_count; i++) {
        const char *name = record->call ? record->call : record->frames[i].function;
        for (size_t row = 0; row < COUNT_OF(gpu_calls); row++) {
            if (!text_is_one_of(name, gpu_calls[row].names)) continue;
            *site = (struct site){
                .kind = gpu_calls[row].kind, .call = gpu_calls[row].call, .release = gpu_calls[row].release};
            return first;
        }
    }
    return first;
}

static size_t read_host_call(const struct record *record, struct site *site) {
    *site = (struct site){.kind = KIND_HOST, .call = "malloc", .release = "free"};
    if (!record->frame_count || !logged_is_allocator(record->frames)) return 0;
    const char *call = record->frames->function;
    if (call) site->call = call;
    if (call && text_starts_with(call, "operator new"))
        site->release = strchr(call, '[') ? "delete[]" : "delete";
    return 1;
}

/* A stripped static runtime has no names, but it lies between the driver and a call such as cudaMalloc. */
static bool is_unnamed_cudart(const struct record *record, size_t index) {
    const struct log_frame *frame = &record->frames[index], *outer = frame;
    while (outer + 1 < record->frames + record->frame_count && !outer->function &&
           text_is(outer[1].module, frame->module))
        outer++;
    return outer != frame && outer->function && is_cudart_symbol(outer->function);
}

static void add_frame(struct arena *arena, struct process *process, struct log_frame frame,
                      const char *module) {
    if (module)
        *ARRAY_ADD(arena, process->modules) = (struct module){
            .path = module, .maker = logged_maker(module), .is_installed = logged_is_installed(module)};
    *ARRAY_ADD(arena, process->lines) = (struct line){frame.function, frame.file, .number = frame.line};
    *ARRAY_ADD(arena, process->frames) =
        (struct frame){.module = module ? (int64_t)process->modules.count : 0,
                       .offset = frame.offset,
                       .first_line = (int64_t)process->lines.count,
                       .line_count = 1};
    int64_t parent = (int64_t)process->nodes.count;
    *ARRAY_ADD(arena, process->nodes) = (struct node){parent, (int64_t)process->frames.count};
}

/* Part of an address told two frames apart, but would mislead if it were shown as an offset. */
static struct stack finish_places(struct report *report, struct stack stack, bool has_offsets) {
    struct place *places = ARENA_NEW(&report->arena, struct place, stack.count);
    for (size_t i = 0; i < stack.count; i++) {
        places[i] = stack.places[i];
        if (!has_offsets) places[i].offset = 0;
        if (logged_is_system_header(places[i].function, places[i].file)) places[i].is_users = false;
        if (!places[i].module) places[i].module = places[i].module_path = "(unknown module)";
    }
    return (struct stack){places, stack.count};
}

struct logged_origin logged_origin(struct report *report, const struct record *record, const char *program) {
    SCRATCH_ARENA(scratch);
    struct site site;
    struct process process = {0};
    struct logged_origin result = {0};
    bool is_gpu = record->type == RECORD_GPU || record->type == RECORD_FAILED_CALL;
    size_t first = is_gpu ? read_gpu_call(record, &site) : read_host_call(record, &site);
    for (size_t i = record->frame_count; i-- > first;) {
        struct log_frame frame = record->frames[i];
        if (is_unnamed_cudart(record, i)) frame.function = "libcudart_static_";
        add_frame(&scratch, &process, frame, logged_module(&frame, program));
    }
    site.stack = (int64_t)process.nodes.count;
    struct origins origins;
    origins_init(&origins, report, &process, &scratch);
    ARRAY_EACH(module, process.modules) {
        result.in_interpreter |= module->maker == MAKER_INTERPRETER;
        /* Analysis knows only Linux's names for NVIDIA's modules and the runtime's. */
        if (module->maker != MAKER_OTHER)
            origins.module_owners[LINK_TO(process.modules, module)] =
                module->maker == MAKER_NVIDIA || module->maker == MAKER_CUDART ? OWNER_NVIDIA : OWNER_RUNTIME;
    }
    result.kind = (enum kind)site.kind;
    result.origin = origin_of_site(&origins, &site);
    result.origin.stack = finish_places(report, result.origin.stack, record->has_offsets);
    return result;
}

size_t stack_first_caller(struct stack stack) {
    size_t at = 0;
    while (at < stack.count && stack.places[at].owner >= OWNER_NVIDIA &&
           stack.places[at].maker != MAKER_INTERPRETER)
        at++;
    return at;
}

const struct handle_call *stack_handle_call(struct stack stack, size_t caller) {
    static const struct handle_call calls[] = {
        {"cublasCreate", "cublasDestroy", KIND_CUBLAS},
        {"cublasLtCreate", "cublasLtDestroy", KIND_CUBLAS},
        {"cudnnCreate", "cudnnDestroy", KIND_CUDNN},
        {"cufftCreate", "cufftDestroy", KIND_CUFFT},
        {"cufftPlan1d", "cufftDestroy", KIND_CUFFT},
        {"cufftPlan2d", "cufftDestroy", KIND_CUFFT},
        {"cufftPlan3d", "cufftDestroy", KIND_CUFFT},
        {"cufftPlanMany", "cufftDestroy", KIND_CUFFT},
        {"curandCreateGenerator", "curandDestroyGenerator", KIND_CURAND},
        {"cusolverDnCreate", "cusolverDnDestroy", KIND_CUSOLVER},
        {"cusolverSpCreate", "cusolverSpDestroy", KIND_CUSOLVER},
        {"cusparseCreate", "cusparseDestroy", KIND_CUSPARSE},
        {"ncclCommInitRank", "ncclCommDestroy", KIND_NCCL},
        {"ncclCommInitAll", "ncclCommDestroy", KIND_NCCL},
        {"nvrtcCreateProgram", "nvrtcDestroyProgram", KIND_NVRTC},
        {"nvJitLinkCreate", "nvJitLinkDestroy", KIND_NVJITLINK},
    };
    /* Through ctypes, the runtime's frames come between the call and its caller. */
    while (caller && stack.places[caller - 1].owner != OWNER_NVIDIA) caller--;
    const char *name = caller ? stack.places[caller - 1].function : NULL;
    for (size_t i = 0; name && i < COUNT_OF(calls); i++) {
        const char *found = strstr(name, calls[i].create);
        if (found && strchr("_", found[strlen(calls[i].create)])) return &calls[i];
    }
    return NULL;
}
