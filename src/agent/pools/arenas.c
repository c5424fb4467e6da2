#include "agent/pools/arenas.h"

#include <string.h>

#include "agent/loader/rebinding.h"
#include "agent/loader/virtuals.h"
#include "agent/os/index.h"
#include "agent/pools/pieces.h"
#include "agent/pools/tensors.h"

enum role { ALLOCATES, ALLOCATES_ALIGNED, ALLOCATES_WITH_OPTIONS, FREES };
typedef void *method(void *pool, uintptr_t first, uintptr_t second, uintptr_t third);

#define EACH_SLOT(X) X(0) X(1) X(2) X(3) X(4) X(5) X(6) X(7) X(8) X(9) X(10) X(11) X(12) X(13) X(14) X(15)
enum { SLOT_COUNT = 16, KNOWN_POOLS = 64 };

static struct binding {
    method *real;
    enum role role;
    struct call *call;
    bool wants_host_pieces;
} bindings[SLOT_COUNT];
static unsigned binding_count;

static struct call xla = {"XLA's pool", NULL, 0, 0}, onnx = {"ONNX Runtime's arena", NULL, 0, 0},
                   rmm = {"RMM's pool", NULL, 0, 0};

/* One class serves the GPU's memory and the host's. A pool keeps to one, so it is looked up only when the
 * pool has grown.
 */
static int device_of(const void *pool, uintptr_t address) {
    static uint64_t known[KNOWN_POOLS]; /* The pool's address, and below that its device plus 1. */
    uint64_t *place = &known[index_hash((uintptr_t)pool) % KNOWN_POOLS], answer = LOAD(*place);
    if (answer >> 8 != (uintptr_t)pool || sites_asked_for_gpu_memory) {
        sites_asked_for_gpu_memory = true; /* Its first segment may have come before the hooks. */
        STORE(*place, answer = (uintptr_t)pool << 8 | (uint8_t)(pieces_device_at(address) + 1));
    }
    return (uint8_t)answer - 1;
}

/* One method may call another, and then the inner has recorded the piece. */
static THREAD_LOCAL const void *last_piece;

static void add(struct caller caller, const struct binding *binding, void *pool, void *piece,
                size_t size_bytes) {
    int device = device_of(pool, (uintptr_t)piece);
    if (device < 0) sites_asked_for_gpu_memory = false;
    if (device >= 0 || binding->wants_host_pieces)
        pieces_add(caller, binding->call,
                   &(struct piece){device >= 0 ? KIND_TENSOR : KIND_POOLED, (uintptr_t)piece, size_bytes,
                                   device, 0});
}

/* The first of XLA's options says that the caller can't do without the memory. */
static void *call_method(struct caller caller, const struct binding *binding, void *pool, uintptr_t first,
                         uintptr_t second, uintptr_t third) {
    if (binding->role == FREES) {
        pieces_remove(KIND_TENSOR, first);
        if (binding->wants_host_pieces) pieces_remove(KIND_POOLED, first);
        return binding->real(pool, first, second, third);
    }
    size_t size_bytes = binding->role == ALLOCATES ? first : second;
    last_piece = NULL;
    void *piece = binding->real(pool, first, second, third);
    if (piece && (uintptr_t)last_piece != ~(uintptr_t)piece) add(caller, binding, pool, piece, size_bytes);
    if (!piece && size_bytes && binding->role == ALLOCATES_WITH_OPTIONS && *(const bool *)third)
        tensors_ran_out(caller, binding->call, size_bytes, -1);
    last_piece = (const void *)~(uintptr_t)piece; /* Not as it is, or it would be a root. */
    return piece;
}

#define X(slot)                                                                                              \
    static void *method_##slot(void *pool, uintptr_t first, uintptr_t second, uintptr_t third) {             \
        return call_method(CALLER, &bindings[slot], pool, first, second, third);                             \
    }
EACH_SLOT(X)
#undef X

/* The function to use in its place, or NULL. */
static void *bind(struct binding binding) {
#define X(slot) method_##slot,
    static method *const methods[SLOT_COUNT] = {EACH_SLOT(X)};
#undef X
    for (unsigned i = 0; i < binding_count; i++)
        if (methods[i] == binding.real || bindings[i].real == binding.real) return methods[i];
    if (!binding.real || binding_count == SLOT_COUNT) return NULL;
    bindings[binding_count] = binding;
    return methods[binding_count++];
}

/* Pieces must not be recorded unless their release is, so that comes first. */
static void adopt_xla(const struct module *module) {
    static const char *const names[] = {"_ZN3tsl12BFCAllocator13DeallocateRawEPv",
                                        "_ZN3tsl12BFCAllocator11AllocateRawEmm",
                                        "_ZN3tsl12BFCAllocator11AllocateRawEmmRKNS_20AllocationAttributesE"};
    static const enum role roles[] = {FREES, ALLOCATES_ALIGNED, ALLOCATES_WITH_OPTIONS};
    void *functions[COUNT_OF(names)];
    virtuals_find_functions(module, names, functions, COUNT_OF(names));
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        void *hook = bind((struct binding){functions[i], roles[i], &xla, false});
        if (!hook || !virtuals_replace(module, functions[i], hook)) return;
    }
}

/* It is stripped, so its methods go by their places. Those have been the same since it has had the second
 * class. */
static void adopt_onnx(const struct module *module) {
    enum { ALLOCATE = 2, ALLOCATE_ON_STREAM = 4, FREE, RESERVE };
    static const int places[] = {FREE, ALLOCATE, ALLOCATE_ON_STREAM, RESERVE};
    method **tables[] = {virtuals_table_of(module, "N11onnxruntime19StreamAwareBFCArenaE"),
                         virtuals_table_of(module, "N11onnxruntime8BFCArenaE")};
    for (size_t i = 0; tables[0] && tables[1] && i < COUNT_OF(places); i++) {
        for (size_t table = 0; table < COUNT_OF(tables); table++) {
            method **slot = &tables[table][places[i]];
            void *hook = bind((struct binding){*slot, places[i] == FREE ? FREES : ALLOCATES, &onnx, true});
            if (!hook) return;
            rebinding_write(module, (uintptr_t)slot, (uintptr_t)hook);
        }
    }
}

/* Both return their blocks through the caller's own memory. */
struct rmm_block {
    uintptr_t address, size_bytes, is_head;
};
struct rmm_split {
    struct rmm_block taken, rest;
};
static struct rmm_split (*rmm_take)(void *pool, const struct rmm_block *from, size_t size_bytes);
static struct rmm_block (*rmm_give_back)(void *pool, uintptr_t address, size_t size_bytes);

static struct rmm_split on_rmm_take(void *pool, const struct rmm_block *from, size_t size_bytes) {
    add(CALLER, &(struct binding){.call = &rmm}, pool, (void *)from->address, size_bytes);
    return rmm_take(pool, from, size_bytes);
}

static struct rmm_block on_rmm_give_back(void *pool, uintptr_t address, size_t size_bytes) {
    pieces_remove(KIND_TENSOR, address);
    return rmm_give_back(pool, address, size_bytes);
}

/* The names begin with a namespace that carries the release. */
static void *choose_for_rmm(const struct module *module, const char *name, void *function) {
    const char *rest =
        text_starts_with(name, "_ZN3rmm") ? strstr(name, "6detail25pool_memory_resource_impl") : NULL;
    if (!rmm_take && text_is(rest, "6detail25pool_memory_resource_impl19allocate_from_blockERKNS2_5blockEm"))
        return rmm_take = function, on_rmm_take;
    if (!rmm_give_back && text_is(rest, "6detail25pool_memory_resource_impl10free_blockEPvm"))
        return rmm_give_back = function, on_rmm_give_back;
    return NULL;
}

void arenas_adopt(const struct module *module) {
    const char *name = path_file_name(module_path(module));
    if (text_is_one_of(name, "xla_cuda_plugin* pjrt_c_api_gpu_plugin* libtensorflow_framework*"))
        adopt_xla(module);
    if (text_is_one_of(name, "libonnxruntime.* onnxruntime_pybind11_state*")) adopt_onnx(module);
    if (text_is_one_of(name, "librmm.*")) rebinding_apply(module, choose_for_rmm, true);
}
