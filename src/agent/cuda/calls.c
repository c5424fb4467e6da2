#include "agent/cuda/calls.h"

#include "agent/cuda/bindings.h"
#include "agent/cuda/contents.h"
#include "agent/cuda/stale_holders.h"
#include "agent/handles/driver.h"
#include "agent/handles/misuse.h"

struct call_row call_rows[] = {
#define CALL(symbol, version, handler, kind, handle, other, flags, release)                                  \
    {{#symbol, #release, 0, 0}, on_##handler, version, KIND_##kind, handle, other, flags},
#include "catalog/calls.def"
#undef CALL
};
const size_t call_row_count = COUNT_OF(call_rows);
_Static_assert(COUNT_OF(call_rows) <= ARCH_FIRST_BOUND_STUB, "exported and bound stubs share one numbering");

#define CALLS_EXPORTED_ONLY
__asm__(".set culeak_row, 0\n"
#define CALL(symbol, ...) ARCH_EXPORTED_STUB(#symbol, "culeak_row") ".set culeak_row, culeak_row + 1\n"
#include "catalog/calls.def"
#undef CALL
);

#define EIGHT_TYPES uintptr_t, uintptr_t, uintptr_t, uintptr_t, uintptr_t, uintptr_t, uintptr_t, uintptr_t
#define EIGHT(w) (w)[0], (w)[1], (w)[2], (w)[3], (w)[4], (w)[5], (w)[6], (w)[7]

/* Passing too many arguments is harmless, and this covers structs passed by value on the stack. */
int hooked_forward(const struct hooked *hooked) {
    const uintptr_t *word = hooked->arguments->word;
    uintptr_t (*real)(EIGHT_TYPES, EIGHT_TYPES, EIGHT_TYPES, double) = hooked->real;
    *hooked->result = real(EIGHT(word), EIGHT(word + 8), EIGHT(word + 16), hooked->arguments->first_double);
    return hooked->row->flags & (RETURNED | NO_STATUS) ? 0 : (int)*hooked->result;
}

int hooked_forward_under(const struct hooked *hooked, uint32_t site) {
    uint32_t outer = tls.under;
    tls.under = site;
    int status = hooked_forward(hooked);
    tls.under = outer;
    return status;
}

static bool starts_recording(const struct hooked *hooked) {
    /* A library that implements one public call with another, as cufftPlan1d does, makes only one handle. */
    if (hooked->outer && bindings_is_nested(hooked->outer, hooked)) return false;
    if (!agent_enter()) return false;
    if (!ledger->uses_cuda) ledger->uses_cuda = true;
    agent_leave();
    return true;
}

/* Entered from the stubs. It returns a whole word, which may be a pointer or cuFile's pair of statuses. */
uintptr_t cuda_dispatch(unsigned stub, const struct call_arguments *arguments, const uintptr_t *frame,
                        uintptr_t sp) {
    uintptr_t result = 0;
    struct hooked hooked = {
        .arguments = arguments, .caller = {frame, sp}, .outer = tls.cuda_call, .result = &result};
    if (!bindings_resolve(stub, &hooked)) return hooked.row->flags & RETURNED ? 0 : DRIVER_NOT_INITIALIZED;
    if (!starts_recording(&hooked)) {
        hooked_forward(&hooked);
        return result;
    }
    tls.cuda_call = &hooked;
    if (hooked.row->kind == KIND_CONTEXT) contents_save_pinned_if_exiting();
    hooked.row->handler(&hooked);
    tls.cuda_call = hooked.outer;
    arch_clear_scratch_registers();
    /* A copy of a returned pointer in this dead frame could hide its leak. */
    uintptr_t returned = result;
    *(volatile uintptr_t *)&result = 0;
    return returned;
}

uint32_t hooked_site(const struct hooked *hooked, enum kind kind, int device) {
    if (!agent_enter()) return 0;
    hooked = for_caller_origin(hooked);
    unsigned flags = (hooked->row->flags & SMALL_INTEGER ? SITE_UNSCANNABLE : 0) |
                     (hooked->via_cudart ? SITE_VIA_CUDART : 0);
    uint32_t site = sites_of_call(hooked->caller, &hooked->row->call, kind, device, flags);
    agent_leave();
    return site;
}

ALWAYS_INLINE uintptr_t read_handle(const struct hooked *hooked, bool by_address) {
    uintptr_t word = hooked_handle(hooked);
    if (hooked->row->flags & RETURNED) return *hooked->result;
    if (hooked->row->flags & INT32) return by_address && word ? *(const uint32_t *)word : (uint32_t)word;
    return by_address && word ? *(const uintptr_t *)word : word;
}

bool hooked_succeeded(const struct hooked *hooked, int status) {
    return status == 0 || (hooked->row->kind == KIND_NCCL && status == DRIVER_NCCL_IN_PROGRESS);
}

/* A library has one session. No context or handle has so small an address. */
static uintptr_t session_of(const struct call_row *row) { return row->kind; }

void calls_note_out_of_memory(uint32_t site, uint64_t size_bytes) {
    size_t free_bytes = 0, total_bytes = 0;
    if (LOAD(ledger->out_of_memory_site)) return;
    bool is_known = DRIVER_CALL("cuMemGetInfo_v2", (uintptr_t)&free_bytes, (uintptr_t)&total_bytes) == 0;
    resources_note_out_of_memory(site, size_bytes, is_known ? total_bytes - free_bytes : 0);
}

int hooked_create(const struct hooked *hooked, enum kind kind, int device, uint64_t size_bytes,
                  struct resource *made) {
    const struct call_row *row = hooked->row;
    int current_device = -1;
    uintptr_t context = kind_has(kind, KIND_LIBRARY_HANDLE) ? 0 : contexts_current(&current_device);
    if (device == CURRENT_DEVICE) device = current_device;
    uint32_t site = hooked_site(hooked, kind, device);
    int status = hooked_forward_under(hooked, site);
    *made = (struct resource){0};
    if (status == DRIVER_OUT_OF_MEMORY && !kind_has(kind, KIND_LIBRARY_HANDLE))
        calls_note_out_of_memory(site, size_bytes);
    if (!hooked_succeeded(hooked, status)) return status;
    bool has_addresses = kind != KIND_ARRAY && kind != KIND_VMM;
    *made = (struct resource){.value = read_handle(hooked, !(row->flags & GIVEN)),
                              .scope = row->flags & SCOPED       ? hooked_other(hooked)
                                       : row->flags & IN_CONTEXT ? context
                                       : row->flags & IN_SESSION ? session_of(row)
                                                                 : 0,
                              .bytes = kind_is_memory(kind) ? size_bytes : 0,
                              .span_bytes = has_addresses ? size_bytes : 0,
                              .site = site,
                              .family = resources_family(kind)};
    if (!made->value && !(row->flags & SMALL_INTEGER)) made->site = 0;
    if (row->flags & GIVEN) return status;
    if (row->flags & SMALL_INTEGER && !(row->flags & RETURNED)) made->slot = hooked_handle(hooked);
    if (made->span_bytes && stale_holders_may_exist(made) && agent_enter()) {
        made->stale_slot = stale_holders_find(made, hooked_handle(hooked));
        agent_leave();
    }
    return status;
}

void hooked_record(const struct resource *made) {
    if (!made->site || !agent_enter()) return;
    resources_add(*made);
    agent_leave();
}

static uint64_t size_if_from_before(uintptr_t address) {
    uintptr_t base = 0;
    size_t size_bytes = 0;
    if (agent_is_late())
        DRIVER_CALL("cuMemGetAddressRange_v2", (uintptr_t)&base, (uintptr_t)&size_bytes, address);
    return base == address ? size_bytes : 0;
}

int hooked_release(const struct hooked *hooked, struct resource *released) {
    const struct call_row *row = hooked->row;
    int device;
    uintptr_t value = read_handle(hooked, row->flags & BY_ADDRESS);
    uintptr_t scope = row->flags & SCOPED       ? hooked_other(hooked)
                      : row->flags & IN_CONTEXT ? contexts_current(&device)
                                                : 0;
    *released = (struct resource){0};
    if (!agent_enter()) return hooked_forward(hooked);
    if (!value && !(row->flags & SMALL_INTEGER)) {
        if (kind_has(row->kind, KIND_GPU_MEMORY))
            misuse_note_hint(hooked->caller, &hooked->row->call, row->kind, MISTAKE_NULL, NULL);
        agent_leave();
        return hooked_forward(hooked);
    }
    /* The record goes first: once released, the handle may be another thread's. */
    bool known = resources_take(resources_family(row->kind), value, scope, released);
    agent_leave();
    uint64_t earlier_bytes = !known && row->kind == KIND_DEVICE ? size_if_from_before(value) : 0;
    int status = hooked_forward_under(hooked, 0);
    if (!agent_enter()) return status;
    if (earlier_bytes && status == 0) ADD(ledger->attachment.earlier.gpu_bytes, earlier_bytes);
    const struct hooked *origin = for_caller_origin(hooked);
    if (!hooked_succeeded(hooked, status)) {
        if (known) resources_put_back(*released);
        misuse_note_failure(origin->caller, &origin->row->call, row->kind, value, status,
                            known ? released : NULL);
        released->site = 0;
    } else if (known ||
               (kind_has(row->kind, KIND_GPU_MEMORY) && resources_take_any_memory(value, released))) {
        resources_count(released, -1);
        stale_holders_note_release(released);
        misuse_note_release(released, sites_stack_of(origin->caller));
    }
    agent_leave();
    return status;
}

int on_create(struct hooked *hooked) {
    struct resource made;
    uint64_t size_bytes = hooked->row->flags & SCOPED ? 0 : hooked_other(hooked);
    int status = hooked_create(hooked, hooked->row->kind, CURRENT_DEVICE, size_bytes, &made);
    hooked_record(&made);
    return status;
}

int on_create_several(struct hooked *hooked) {
    struct resource made;
    int status = hooked_create(hooked, hooked->row->kind, CURRENT_DEVICE, 0, &made);
    const uintptr_t *handles = (const uintptr_t *)hooked_handle(hooked);
    for (int i = 0; made.site && handles && i < (int)hooked_other(hooked); i++) {
        made.value = handles[i];
        hooked_record(&made);
    }
    return status;
}

int on_extend(struct hooked *hooked) {
    struct resource handle = {0};
    if (agent_enter()) {
        resources_find(hooked->row->kind, read_handle(hooked, false), &handle);
        agent_leave();
    }
    return hooked_forward_under(hooked, handle.site);
}

int on_release(struct hooked *hooked) {
    struct resource released;
    return hooked_release(hooked, &released);
}

int on_end_session(struct hooked *hooked) {
    int status = hooked_forward(hooked);
    if (status != 0 || !agent_enter()) return status;
    /* The library ends its own session at exit, which must not hide what the program left open. */
    const struct module *caller = modules_find(caller_pc(hooked->caller));
    if (!caller || caller->maker != MAKER_NVIDIA) resources_end_scope(session_of(hooked->row), false);
    agent_leave();
    return status;
}

int on_untracked(struct hooked *hooked) {
    agent_gap(GAP_UNTRACKED_CALL, hooked->name ? hooked->name : hooked->row->call.name);
    return hooked_forward(hooked);
}
