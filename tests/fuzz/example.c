#include "example.h"

#include "base/files.h"
#include "fuzz.h"

enum { LEDGER_BYTES = 64 << 10, NO_SUCH_PID = INT32_MAX, CYCLES = 10, MIB = 1 << 20 };
enum { APP = 1, DRIVER, LIBC, PYTHON, TORCH };
enum {
    LOST_HOST = 1,
    HELD_BY_LOST,
    GROWING_DEVICE,
    HANDLE,
    UNDER_HANDLE,
    CACHE,
    SEGMENT,
    TENSOR,
    RECLAIMED,
    RELEASE
};

static struct ledger_header *made;

/* A frame's offset picks its name. */
static const char *const functions[] = {NULL,
                                        "main",
                                        "load",
                                        "cudaMalloc",
                                        "cuInit",
                                        "strdup",
                                        "operator new",
                                        "_PyEval_EvalFrameDefault",
                                        "c10::cuda::CUDACachingAllocator::malloc",
                                        "cublasCreate_v2"};

static ledger_ref add_bytes(const void *bytes, size_t size_bytes) {
    ledger_ref ref = (ledger_ref)(made->used_bytes / 8);
    made->used_bytes += (size_bytes + 7) / 8 * 8;
    FUZZ_REQUIRE(made->used_bytes <= LEDGER_BYTES);
    if (bytes) memcpy((uint64_t *)made + ref, bytes, size_bytes);
    return ref;
}
#define ADD_TEXT(text) add_bytes(text, sizeof(text))

static void *row_in(struct ledger_header *header, enum ledger_table_id table, uint32_t id) {
    return (char *)header + made->tables[table].chunks[0] * 8ul +
           id % LEDGER_FIRST_CHUNK_ROWS * ledger_row_bytes(table);
}

static uint32_t add_row(enum ledger_table_id table, const void *row) {
    struct ledger_table *rows = &made->tables[table];
    if (!rows->last) rows->chunks[0] = add_bytes(NULL, LEDGER_FIRST_CHUNK_ROWS * ledger_row_bytes(table));
    memcpy(row_in(made, table, ++rows->last), row, ledger_row_bytes(table));
    return rows->last;
}
#define ADD_ROW(table, type, ...) add_row(LEDGER_##table, &(struct ledger_##type){__VA_ARGS__})

static uint32_t call(uint32_t caller, uint32_t module, uint64_t offset) {
    return ADD_ROW(NODES, node, caller, ADD_ROW(FRAMES, frame, .module = module, .offset = offset));
}

static void add_modules(void) {
    static const char *const paths[] = {"/example/app", "/example/libcuda.so.1", "/example/libc.so.6",
                                        "/example/libpython3.12.so", "/example/site-packages/libc10_cuda.so"};
    for (size_t i = 0; i < COUNT_OF(paths); i++)
        ADD_ROW(MODULES, module, .path = add_bytes(paths[i], strlen(paths[i]) + 1),
                .build_id = ADD_TEXT("0a1b"), .maker = maker_of_module(paths[i]));
}

static void add_sites(void) {
    struct ledger_script_frame line = {ADD_TEXT("python"), ADD_TEXT("step"), ADD_TEXT("train.py"), 7, true};
    uint32_t main = call(0, APP, 1), load = call(main, APP, 2), cudart = call(load, APP, 3),
             torch = call(call(main, PYTHON, 7), TORCH, 8),
             script = call(0, LEDGER_SCRIPT_MODULE, add_bytes(&line, sizeof line));
    ledger_ref on_host = ADD_TEXT("malloc\0free"), on_device = ADD_TEXT("cuMemAlloc_v2\0cuMemFree");
#define ADD_SITE(of_stack, of_call, of_kind, of_count, of_bytes, ...)                                        \
    ADD_ROW(SITES, site, .stack = (of_stack), .call = (of_call), .kind = KIND_##of_kind,                     \
            .count = (of_count), .bytes = (of_bytes), .allocations = (of_count), __VA_ARGS__)
    ADD_SITE(call(load, LIBC, 5), on_host, HOST, 2, 48, .device = -1);
    ADD_SITE(call(load, LIBC, 6), on_host, HOST, 1, 300, .device = -1);
    ADD_SITE(cudart, on_device, DEVICE, CYCLES, (int64_t)CYCLES * MIB, .flags = SITE_VIA_CUDART);
    ADD_SITE(load, ADD_TEXT("cublasCreate_v2\0cublasDestroy"), CUBLAS, 2, 0, .device = -1);
    ADD_SITE(call(load, DRIVER, 9), on_device, DEVICE, 2, MIB, .under = HANDLE);
    ADD_SITE(call(main, DRIVER, 4), on_host, HOST, CYCLES, 640, .device = -1);
    ADD_SITE(torch, on_device, DEVICE, 1, MIB, .flags = SITE_POOL_SEGMENT, .script_stack = script);
    ADD_SITE(torch, ADD_TEXT("torch\0"), TENSOR, 3, 1536, .script_stack = script);
    ADD_SITE(load, on_device, PINNED, 1, 64, .flags = SITE_RECLAIMED);
    ADD_SITE(cudart, ADD_TEXT("cuMemFree_v2\0"), DEVICE, 0, 0, .device = 0);
    union ledger_counter counters[LEDGER_COUNTERS] = {[CACHE] = {.allocations = 2, .frees = 2}};
    ADD_ROW(THREADS, thread, add_bytes(counters, sizeof counters));
}

static void add_history(void) {
    uint32_t series =
        ADD_ROW(SERIES, series, .name = ADD_TEXT("request"), .cycles = CYCLES, .last_ns = CYCLES * SECOND_NS);
    for (int64_t i = 1; i <= CYCLES; i++) {
        struct ledger_change device = {GROWING_DEVICE, i, i * MIB, (uint64_t)i};
        add_row(LEDGER_CHANGES, &device);
        uint32_t end = ADD_ROW(CHANGES, change, CACHE, i < 4 ? i : 4, i < 4 ? i * 64 : 256, (uint64_t)i);
        ADD_ROW(SAMPLES, sample, series, end, (uint64_t)i, {.time_ns = (uint64_t)i * SECOND_NS});
        ADD_ROW(BEATS, beat, device, (uint64_t)i * SECOND_NS, (uint64_t)i);
    }
    made->out_of_memory_site = GROWING_DEVICE;
    made->out_of_memory_bytes = MIB;
    ADD_ROW(HOLDERS, change, GROWING_DEVICE, 1, MIB, 0);
    ADD_ROW(MISUSES, misuse, .site = RELEASE, .meant_site = RECLAIMED, .mistake = MISTAKE_ADDRESS_OF,
            .error = 1, .count = 1);
}

static void add_results(void) {
    uint32_t global = ADD_ROW(TRAILS, trail, .root = ROOT_GLOBAL, .module = APP, .offset = 2), step = global;
    uint32_t thread = ADD_ROW(TRAILS, trail, .root = ROOT_THREAD, .thread_name = "worker");
    for (int i = 0; i < 14; i++)
        step = ADD_ROW(TRAILS, trail, .parent = step, .site = CACHE, .first = global);
    ADD_ROW(RESULTS, result, .site = LOST_HOST, .reach = REACH_LOST, .count = 2, .bytes = 48);
    ADD_ROW(RESULTS, result, .site = HELD_BY_LOST, .leader = LOST_HOST, .reach = REACH_INDIRECT, .count = 1,
            .bytes = 300);
    ADD_ROW(RESULTS, result, .site = HANDLE, .reach = REACH_LOST, .count = 2);
    ADD_ROW(RESULTS, result, .site = CACHE, .trail = thread, .reach = REACH_POSSIBLE,
            .interior = INTERIOR_UNKNOWN, .count = 1, .bytes = 64);
    for (uint32_t id = GROWING_DEVICE; id <= TENSOR; id++) {
        const struct ledger_site *site = row_in(made, LEDGER_SITES, id);
        if (id != HANDLE)
            ADD_ROW(RESULTS, result, .site = id, .trail = step, .reach = REACH_REACHABLE,
                    .count = (uint64_t)site->count, .bytes = (uint64_t)site->bytes);
    }
}

static void make_ledger(void) {
    *(made = checked(calloc(1, LEDGER_BYTES))) = (struct ledger_header){.magic = LEDGER_MAGIC,
                                                                        .used_bytes = sizeof *made,
                                                                        .pid = NO_SUCH_PID,
                                                                        .rank = -1,
                                                                        .start_ns = 1,
                                                                        .end_ns = 20 * SECOND_NS,
                                                                        .ending = END_EXIT,
                                                                        .uses_cuda = true,
                                                                        .driver_version = 13000,
                                                                        .scan_sequence = 2,
                                                                        .scan_is_final = true,
                                                                        .resident_bytes = MIB};
    made->program = ADD_TEXT("/example/app");
    made->arguments = add_bytes("app\0-v", made->arguments_bytes = sizeof "app\0-v");
    made->devices[0] = (struct ledger_device){.total_bytes = 1ull << 34, .name = ADD_TEXT("Example GPU")};
    made->spawns = add_bytes(&(struct ledger_spawn){.path = made->program}, sizeof(struct ledger_spawn));
    add_modules();
    add_sites();
    add_history();
    add_results();
}

void example_init(struct example *example) {
    if (!made) make_ledger();
    /* A zero follows the end, as it does a mapped ledger's. */
    *example = (struct example){
        .ledger = {.header = memcpy(checked(calloc(1, made->used_bytes + 1)), made, made->used_bytes),
                   .size_bytes = made->used_bytes,
                   .damage = &example->damage,
                   .pid = made->pid,
                   .start_ns = made->start_ns}};
    example_seal(example);
    fuzz_clock_ns = made->start_ns;
}

void example_deinit(struct example *example) {
    timeline_deinit(&example->timeline);
    free(example->ledger.header);
}

void *example_row(const struct example *example, enum ledger_table_id table, uint32_t id) {
    return row_in(example->ledger.header, table, id);
}

void example_seal(struct example *example) {
    struct ledger_header *header = example->ledger.header;
    header->scan_seal = LEDGER_MAGIC;
    for (uint32_t id = 1; id <= header->tables[LEDGER_RESULTS].last && id < LEDGER_FIRST_CHUNK_ROWS; id++)
        header->scan_seal = ledger_seal(header->scan_seal, example_row(example, LEDGER_RESULTS, id));
}

void example_pass_time(struct example *example) {
    fuzz_clock_ns += SECOND_NS;
    for (uint32_t id = LOST_HOST; id <= TENSOR; id += TENSOR - LOST_HOST) {
        struct ledger_site *site = example_row(example, LEDGER_SITES, id);
        site->allocations++;
        site->count = (int64_t)((uint64_t)site->count + 1);
        site->bytes = (int64_t)((uint64_t)site->bytes + 512);
    }
    timeline_sample(&example->timeline, &example->ledger);
}

struct process *example_extract(struct example *example, struct capture *capture, size_t quiet_sites,
                                bool use_scan) {
    struct process *process = ARRAY_ADD(&capture->arena, capture->processes);
    extract_process(process, &capture->arena, &example->ledger,
                    (struct extraction){&example->timeline, made->start_ns, quiet_sites, use_scan, NULL});
    process->is_root = process->is_named = true;
    ARRAY_EACH(frame, process->frames) {
        const char *function = functions[(uint64_t)frame->offset % COUNT_OF(functions)];
        if (!function || frame->line_count) continue;
        *ARRAY_ADD(&capture->arena, process->lines) =
            (struct line){function, frame->offset < 3 ? "/example/app.cu" : NULL, 12, NULL};
        frame->first_line = (int64_t)process->lines.count;
        frame->line_count = 1;
    }
    return process;
}
