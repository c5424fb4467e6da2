#include "agent/python/holdings.h"

#include <sys/uio.h>

#include "agent/frames/interpreters.h"
#include "agent/handles/resources.h"
#include "agent/heap/mappings.h"
#include "agent/heap/sampling.h"
#include "agent/os/index.h"
#include "agent/python/objects.h"
#include "agent/sites/blocks.h"
#include "agent/sites/piles.h"
#include "agent/sites/sites.h"

enum question {
    IS_OBJECT,
    IS_DATA,
    IS_SAVED_DATA,
    IS_SOUGHT,
    HAS_POINTERS,
    HAS_NEAR_PARTS,
    HAS_NATIVE_PARTS
};

/* A C++ object reaches its data in a few steps through small blocks. Beyond that lies what all objects share.
 */
enum { NEAR_STEPS = 2, NATIVE_STEPS = 5, NATIVE_BLOCKS = 96, NATIVE_BLOCK_BYTES = 1024 };

struct hit {
    uint64_t query, site, count, bytes;
};

static struct index claimed; /* Each thing has one holder: the first that was asked about. */
static struct index entered; /* The blocks that this question has been through. */
static struct index sought;  /* Objects that native parts may point to, with their numbers plus 1. */
static struct vector hits;

static bool find_resource(uintptr_t address, bool is_saved, struct hit *hit) {
    lock_acquire(&resources_lock);
    size_t count;
    struct resource *all = resources_all(&count), *found = resources_find_locked(KIND_TENSOR, address, 0);
    if (found && is_saved) found->is_saved = true;
    if (!found) found = resources_find_any_locked(address);
    if (found && found->family == FAMILY_VMM_USE) found = &all[found->target];
    bool is_sample = found && found->family == FAMILY_SAMPLED_OBJECT;
    bool is_counted = found && found->site && (is_sample || found->family < KIND_COUNT) &&
                      !(ledger_site(found->site)->flags & (SITE_UNSCANNABLE | SITE_POOL_SEGMENT));
    if (is_counted) *hit = (struct hit){0, found->site, is_sample ? found->target : 1, found->bytes};
    lock_release(&resources_lock);
    return is_counted;
}

static bool find(uintptr_t address, bool is_saved, struct hit *hit) {
    if (address < UINT16_MAX || address % sizeof address) return false;
    if (find_resource(address, is_saved, hit)) return true;
    const uint32_t *entry = blocks_entry_at(address);
    struct block block = entry ? blocks_decode(entry, address) : (struct block){0};
    uint64_t count = (uint64_t)sampling_weight(block.size_bytes);
    *hit = (struct hit){0, block.site, count, count * block.size_bytes};
    return entry;
}

/* The collector's header comes before an object, and make_shared's counts before a C++ one. Returns the
 * start, or 0. */
static uintptr_t find_behind_header(uintptr_t address, size_t most_bytes, struct hit *hit) {
    enum { STEP_BYTES = 16 };
    most_bytes += objects_debug_header_bytes();
    for (size_t back = 0; back <= most_bytes && back < address; back += STEP_BYTES)
        if (find(address - back, false, hit))
            return !back || hit->bytes / hit->count > back ? address - back : 0;
    return 0;
}

static void claim(uintptr_t start, struct hit hit, size_t query) {
    if (index_get(&claimed, start) || !index_put_locked(&claimed, start, 1)) return;
    struct hit *added = hit.site ? vector_push(&hits, sizeof *added) : NULL;
    if (added) *added = (struct hit){query, hit.site, hit.count, hit.bytes};
}

static void claim_mapping(uintptr_t start, size_t index) {
    struct mapping mapping;
    if (mappings_find(start, &mapping) && !mapping.is_allocators)
        claim(start, (struct hit){0, mapping.site, 1, mapping.span.end - start}, index);
}

/* Shared memory has a count before its data. */
static void claim_data(uintptr_t address, size_t index, bool is_saved) {
    struct hit hit;
    if (find(address, is_saved, &hit))
        claim(address, hit, index);
    else
        claim_mapping(address & -os_page_bytes(), index);
}

/* A thread without the GIL may free a block at any moment, so only the kernel may touch it. */
static size_t read_words(struct block block, uintptr_t *words) {
    struct iovec to = {words, block.size_bytes}, from = {(void *)block.address, block.size_bytes};
    long size_bytes = OS_CALL(SYS_process_vm_readv, ledger->pid, &to, 1, &from, 1, 0);
    return size_bytes > 0 ? (size_t)size_bytes / sizeof *words : 0;
}

static void claim_parts(uintptr_t object, size_t index, int steps) {
    enum { BASIC_SIZE = 16 }; /* In a type, after its header. */
    static struct block queue[NATIVE_BLOCKS];
    static uintptr_t copy[NATIVE_BLOCK_BYTES / sizeof(uintptr_t)];
    size_t queued = 1;
    size_t header_bytes = python_header_bytes(),
           size_bytes =
               FIELD(size_t, FIELD(char *, object, header_bytes - sizeof object), header_bytes + BASIC_SIZE);
    if (size_bytes <= header_bytes || size_bytes > NATIVE_BLOCK_BYTES) return;
    queue[0] = (struct block){object + header_bytes, size_bytes - header_bytes, 0};
    for (size_t next = 0, step_end = 1; next < queued; next++) {
        if (next == step_end) step_end = queued, steps--;
        const uintptr_t *words = next ? copy : (const uintptr_t *)queue[0].address;
        size_t count = next ? read_words(queue[next], copy) : queue[0].size_bytes / sizeof *words;
        for (size_t i = 0; i < count; i++) {
            struct hit hit,
                *pointer = words[i] && index_get(&sought, words[i]) ? vector_push(&hits, sizeof hit) : NULL;
            if (pointer) *pointer = (struct hit){index, 0, index_get(&sought, words[i]) - 1, 0};
            uintptr_t start = find_behind_header(words[i], 2 * sizeof *words, &hit);
            if (!start && !next && words[i] && words[i] % os_page_bytes() == 0)
                claim_mapping(words[i], index);
            if (!start || index_get(&entered, start) || !index_put_locked(&entered, start, 1)) continue;
            claim(start, hit, index);
            bool is_block = hit.site && ledger_site((uint32_t)hit.site)->kind == KIND_HOST;
            if (steps > 1 && is_block && hit.bytes / hit.count <= NATIVE_BLOCK_BYTES &&
                queued < NATIVE_BLOCKS)
                queue[queued++] = (struct block){start, hit.bytes / hit.count, 0};
        }
    }
}

static void answer(enum question question, void *item, size_t index) {
    enum { LARGEST_HEADER_BYTES = 32 };
    bool is_data = question == IS_DATA || question == IS_SAVED_DATA;
    uintptr_t address = (uintptr_t)(is_data ? python_api.PyLong_AsVoidPtr(item) : item);
    if (!agent_enter()) return;
    struct hit hit;
    uintptr_t start = question == IS_OBJECT ? find_behind_header(address, LARGEST_HEADER_BYTES, &hit) : 0;
    if (start) claim(start, hit, index);
    if (question == IS_SOUGHT) index_put_locked(&sought, address, index + 1);
    if (is_data) claim_data(address, index, question == IS_SAVED_DATA);
    if (question == HAS_POINTERS) claim_parts(address, index, 1);
    if (question == HAS_NEAR_PARTS) claim_parts(address, index, NEAR_STEPS);
    if (question == HAS_NATIVE_PARTS) claim_parts(address, index, NATIVE_STEPS);
    arch_clear_scratch_registers();
    agent_leave();
}

void *holdings_find(void *self, void *arguments) {
    int question;
    void *items;
    if (!python_api.PyArg_ParseTuple(arguments, "iO", &question, &items)) return NULL;
    hits.count = 0;
    index_free(&entered);
    for (long i = 0, count = python_api.PyList_Size(items); i < count; i++)
        answer((enum question)question, python_api.PyList_GetItem(items, i), (size_t)i);
    void *list = python_api.PyList_New(0);
    const struct hit *all = hits.items;
    for (size_t i = 0; list && i < hits.count; i++)
        list = python_append(
            list, python_api.Py_BuildValue("kkkk", all[i].query, all[i].site, all[i].count, all[i].bytes));
    return list;
}

void *holdings_every_nth(void *self, void *arguments) {
    void *items;
    long stride;
    if (!python_api.PyArg_ParseTuple(arguments, "Ol", &items, &stride)) return NULL;
    void *list = python_api.PyList_New(0);
    for (long i = 0; list && i < python_api.PyList_Size(items); i += stride) {
        void *item = python_api.PyList_GetItem(items, i);
        if (item) list = python_append(list, python_api.Py_BuildValue("O", item));
    }
    return list;
}

void *holdings_forget_claims(void *self, void *arguments) {
    index_free(&claimed);
    index_free(&entered);
    index_free(&sought);
    vector_free(&hits);
    return python_none();
}

void *holdings_piles(void *self, void *arguments) {
    size_t count;
    const uint32_t *piles = piles_all(&count);
    void *list = python_api.PyList_New(0);
    for (size_t i = 0; list && i < count; i++)
        list = python_append(list, python_api.Py_BuildValue("I", piles[i]));
    return list;
}

/* A pool's segments are nobody's. */
void *holdings_site_totals(void *self, void *arguments) {
    uint32_t id;
    if (!python_api.PyArg_ParseTuple(arguments, "I", &id)) return NULL;
    struct ledger_site site =
        id && id <= ledger_last(LEDGER_SITES) ? *ledger_site(id) : (struct ledger_site){0};
    if (site.flags & SITE_POOL_SEGMENT) site.count = site.bytes = 0;
    return python_api.Py_BuildValue("lli", site.count, site.bytes, site.kind == KIND_TENSOR);
}

void *holdings_add_path(void *self, void *arguments) {
    const char *texts[PATH_TEXT_COUNT];
    struct ledger_path path = {0};
    if (!python_api.PyArg_ParseTuple(
            arguments, "III(yyyyyyy)kkkk", &path.site, &path.look, &path.ways, &texts[PATH_HOLDER],
            &texts[PATH_WHOLE], &texts[PATH_SCOPE], &texts[PATH_CONTAINER], &texts[PATH_ITEM],
            &texts[PATH_SHAPE], &texts[PATH_CYCLE], &path.containers, &path.length, &path.count, &path.bytes))
        return NULL;
    if (!agent_enter()) return python_none();
    for (int i = 0; i < PATH_TEXT_COUNT; i++) path.texts[i] = *texts[i] ? ledger_add_text(texts[i]) : 0;
    ledger_append(LEDGER_PATHS, &path);
    agent_leave();
    return python_none();
}

void *holdings_local(void *self, void *arguments) {
    const char *frame;
    unsigned index;
    if (!python_api.PyArg_ParseTuple(arguments, "OI", &frame, &index)) return NULL;
    void *value = python_locals_of(frame)[index];
    return value ? python_api.Py_BuildValue("O", value) : python_none();
}
