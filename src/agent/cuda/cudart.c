#include "agent/cuda/cudart.h"

#include <string.h>

#include "agent/cuda/cudart_symbols.h"
#include "agent/handles/resources.h"
#include "agent/os/index.h"
#include "agent/unwind/cfi.h"
#include "agent/unwind/modules.h"

/* The driver's private interface, and two calls behind parts of the runtime's own that have nothing to do
 * with each other. Only a table of the whole driver has all three. */
static const char *const landmarks[] = {"cuGetExportTable", "cuProfilerStart",
                                        "cuGraphicsUnregisterResource"};
enum { LANDMARK_BITS = COUNT_OF(landmarks), ALL_LANDMARKS = (1 << LANDMARK_BITS) - 1 };

/* One of cudaGetErrorName's answers. Bindings of the whole driver, such as cuda-python's, lack it. */
static const char error_name[] = "cudaErrorCudartUnloading";

/* From a function's module and offset to its number, above a bit for each landmark that it has asked for. */
static struct index askers;

/* cudart opens the driver, and finds cuGetProcAddress, in a function of its own. */
static THREAD_LOCAL uintptr_t opener_pc;

static struct range constants_around(const struct module *module, uintptr_t address) {
    for (const ElfW(Phdr) *header = module->headers; header < module->headers + module->header_count;
         header++) {
        uintptr_t start = module->bias + header->p_vaddr;
        struct range span = {start, start + header->p_filesz};
        if (header->p_type == PT_LOAD && !(header->p_flags & PF_W) && range_holds(span, address)) return span;
    }
    return (struct range){0};
}

/* A linker keeps strings together. The search stays near one, as the segment may hold a gigabyte of kernels.
 */
static bool has_error_name_near(struct range constants, uintptr_t text) {
    enum { FIRST_REACH_BYTES = 32 << 10, LAST_REACH_BYTES = 8 << 20 };
    for (size_t reach = FIRST_REACH_BYTES; reach <= LAST_REACH_BYTES; reach *= 4) {
        uintptr_t start = text - constants.start > reach ? text - reach : constants.start;
        uintptr_t end = constants.end - text > reach ? text + reach : constants.end;
        if (memmem((const void *)start, end - start, error_name, sizeof error_name)) return true;
    }
    return false;
}

/* Strings come before a segment's kernels. */
bool cudart_may_be_in(const struct module *module) {
    enum { REACH_BYTES = 64 << 20 };
    for (const ElfW(Phdr) *header = module->headers + module->header_count; header-- > module->headers;)
        if (header->p_type == PT_LOAD && (header->p_flags & (PF_R | PF_W)) == PF_R &&
            memmem((const void *)(module->bias + header->p_vaddr),
                   header->p_filesz < REACH_BYTES ? header->p_filesz : REACH_BYTES, error_name,
                   sizeof error_name))
            return true;
    return false;
}

/* cudart asks for names of its own, so one that was passed in from elsewhere settles nothing. */
static bool may_be_cudarts(struct module *module, const char *name) {
    struct range constants = constants_around(module, (uintptr_t)name);
    if (LOAD(module->cudart.asker) || !constants.end) return false;
    if (!*name) return true;
    if (LOAD(module->cudart.presence) == CUDART_NOT_SOUGHT)
        STORE(module->cudart.presence,
              has_error_name_near(constants, (uintptr_t)name) ? CUDART_LIKELY : CUDART_ABSENT);
    return LOAD(module->cudart.presence) == CUDART_LIKELY;
}

static void widen(struct module *module, uintptr_t pc) {
    struct range *code = &module->cudart.code;
    if (!code->end || pc < code->start) code->start = pc;
    if (pc >= code->end) code->end = pc + 1;
    modules_publish_cudart(module);
}

/* In NVIDIA's own modules, nothing depends on where cudart lies. */
static void accept(struct module *module, struct range function, unsigned asker) {
    if (module->maker == MAKER_OTHER) {
        struct cudart_symbols symbols =
            cudart_symbols_around(module_path(module), function.start - module->bias);
        if (symbols.is_other_code) return;
        module->cudart.is_guessed = !symbols.extent.end;
        struct range code = symbols.extent.end ? (struct range){module->bias + symbols.extent.start,
                                                                module->bias + symbols.extent.end}
                                               : function;
        widen(module, code.start);
        widen(module, code.end - 1);
        if (module->cudart.is_guessed && range_holds(module->span, opener_pc)) widen(module, opener_pc);
    }
    module->cudart.filler = function;
    STORE(module->cudart.asker, asker);
}

static unsigned note_asker(struct module *module, const char *name, uintptr_t pc) {
    struct range function = module->eh_frame_hdr ? cfi_function_at(module->eh_frame_hdr, module->span, pc - 1)
                                                 : (struct range){0};
    if (!function.end) return 0;
    uint64_t key = (uint64_t)module->serial << 40 | (function.start - module->bias);
    lock_acquire(&resources_lock);
    uint64_t before = index_get(&askers, key);
    uint64_t state = before ? before : (uint64_t)++module->cudart.asker_count << LANDMARK_BITS;
    for (size_t i = 0; i < COUNT_OF(landmarks); i++) state |= (uint64_t)text_is(name, landmarks[i]) << i;
    if (!*name) state |= ALL_LANDMARKS; /* Only cudart asks for that, though not each release does. */
    index_put_locked(&askers, key, state);
    lock_release(&resources_lock);
    unsigned asker = (unsigned)(state >> LANDMARK_BITS);
    if (state != before && (state & ALL_LANDMARKS) == ALL_LANDMARKS) accept(module, function, asker);
    return asker;
}

static bool is_table_filler(const struct module *module, uintptr_t pc) {
    return LOAD(module->cudart.asker) && range_holds(module->cudart.filler, pc - 1);
}

unsigned cudart_note_lookup(const char *name, uintptr_t pc) {
    if ((*name && !is_driver_call_name(name)) || !agent_enter()) return 0;
    struct module *module = modules_find(pc);
    unsigned asker = 0;
    if (module && is_table_filler(module, pc))
        asker = module->cudart.asker;
    else if (module && may_be_cudarts(module, name))
        asker = note_asker(module, name, pc);
    agent_leave();
    return asker;
}

void cudart_note_opener(uintptr_t pc) { opener_pc = pc; }

bool cudart_note_call(unsigned asker, uintptr_t pc) {
    if (!asker || !agent_enter()) return false;
    struct module *module = modules_find(pc);
    if (asker == CUDART_UNSEEN_ASKER && module &&
        __atomic_exchange_n(&module->cudart.presence, CUDART_LIKELY, __ATOMIC_ACQ_REL) == CUDART_NOT_SOUGHT)
        accept(module, (struct range){pc - 1, pc}, asker);
    bool is_cudarts = module && LOAD(module->cudart.asker) == asker;
    if (is_cudarts && module->cudart.is_guessed && !range_holds(module->cudart.code, pc)) widen(module, pc);
    agent_leave();
    return is_cudarts;
}
