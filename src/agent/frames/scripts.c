#include "agent/frames/scripts.h"

#include <stdlib.h>
#include <string.h>

#include "agent/frames/interpreters.h"
#include "agent/os/index.h"
#include "agent/os/ledger_writer.h"
#include "agent/threads/threads.h"
#include "agent/unwind/stacks.h"

/* CPython keeps smaller objects in its own arenas, so smaller blocks are mostly native code's. */
enum { SMALL_BLOCK_BYTES = 512 };

HOT_DATA size_t scripts_min_block_bytes = SIZE_MAX;
HOT_DATA int (*scripts_ask_if_finalising)(void);
uint64_t scripts_cache[SCRIPT_CACHE_SLOTS];
void (*scripts_module_observer)(const struct module *module);
THREAD_LOCAL bool scripts_are_hidden;
void (*scripts_errand)(void);
uint32_t scripts_backward_stack;
unsigned scripts_backward_count;

enum { FRAMES_PER_ROLE = 8 };
static uint32_t frames_by_role[FRAME_ROLE_COUNT][FRAMES_PER_ROLE]; /* Filled from the start. */
static unsigned counts_by_role[FRAME_ROLE_COUNT];

struct interpreter {
    const struct module *module;
    uintptr_t start; /* Tells whether the module has been unloaded. */
};

static struct interpreter python, r;
static uint32_t modules_seen;
static unsigned generation; /* Of the ledger. */
static struct index frames_by_content, texts;

static bool is_loaded(const struct interpreter *interpreter) {
    const struct module *module = LOAD(interpreter->module);
    return module && module->span.end && module->span.start == interpreter->start;
}

/* The loader binds this only to an interpreter that came with the program, which is never unloaded. */
extern const char *linked_python(void) __asm__("Py_GetVersion") __attribute__((weak));

static void adopt(struct interpreter *interpreter, const struct module *module) {
    interpreter->start = module->span.start;
    STORE(interpreter->module, module);
    /* A program that embeds Python may work on after finalising it. */
    if (interpreter == &python && range_holds(module->span, (uintptr_t)linked_python) &&
        text_starts_with(path_file_name(ledger_at(ledger->program)), "python"))
        STORE(scripts_ask_if_finalising, python_finalising_test());
    STORE(scripts_min_block_bytes, getenv("CULEAK_ALL_SCRIPT_FRAMES") ? 0 : SMALL_BLOCK_BYTES + 1);
}

void scripts_notice_modules(void) {
    uint32_t last = ledger_last(LEDGER_MODULES);
    if (LIKELY(last == LOAD(modules_seen))) return;
    uint32_t seen = __atomic_exchange_n(&modules_seen, last, __ATOMIC_ACQ_REL);
    size_t count;
    const struct module *modules = modules_all(&count);
    for (const struct module *module = modules; module < modules + count; module++) {
        if (!LOAD(module->span.end) || module->id <= seen || module->id > last || !module->loader_name)
            continue;
        if (scripts_module_observer) scripts_module_observer(module);
        /* Any other module may be unloaded by another thread while it is being read. */
        if ((module->maker != MAKER_INTERPRETER && *module->loader_name) ||
            strstr(module_path(module), "/lib-dynload/"))
            continue;
        if (!is_loaded(&python) && python_attach(module)) adopt(&python, module);
        if (!is_loaded(&r) && r_attach(module)) adopt(&r, module);
    }
}

const struct module *scripts_python(void) { return is_loaded(&python) ? python.module : NULL; }

static bool has_role(uint32_t id, enum frame_role role) {
    for (size_t i = 0; i < FRAMES_PER_ROLE && frames_by_role[role][i]; i++)
        if (frames_by_role[role][i] == id) return true;
    return false;
}

void scripts_note_role(uint32_t id, enum frame_role role) {
    if (id && !has_role(id, role))
        STORE(frames_by_role[role][(ADD(counts_by_role[role], 1) - 1) % FRAMES_PER_ROLE], id);
}

/* Readers pay for no fence: a thread that is descheduled, which is the danger, has published its flag. The
 * wait is limited, since a signal handler may have suspended a reader for good. */
void scripts_wait_for_readers(void) {
    enum { PATIENCE_STEPS = 4000, STEP_US = 250 };
    int steps = 0;
    for (const struct thread *thread = threads_first(); thread; thread = thread->next)
        while (LOAD(thread->script_path.is_reading) && steps++ < PATIENCE_STEPS) os_sleep_us(STEP_US);
}

/* Only the frames inside those that it shares with the last stack are looked up. */
static uint32_t intern_stack(struct script_path *last, uint32_t base, const uint32_t *frames, size_t count) {
    size_t depth = 0, known = last->generation == generation && last->base == base ? last->depth : 0;
    while (depth < known && depth < count && last->frames[depth] == frames[count - 1 - depth]) depth++;
    struct stack_builder builder = {.node = depth ? last->nodes[depth - 1] : base};
    for (; depth < count; depth++) {
        last->frames[depth] = frames[count - 1 - depth];
        last->nodes[depth] = stacks_push(&builder, last->frames[depth]);
    }
    last->depth = count;
    last->base = base;
    last->generation = generation;
    return stacks_finish(&builder);
}

uint32_t scripts_stack(void) {
    if (LIKELY(scripts_min_block_bytes == SIZE_MAX) || UNLIKELY(scripts_are_hidden)) return 0;
    void (*errand)(void) = LOAD(scripts_errand);
    if (UNLIKELY(errand) && is_loaded(&python)) errand();
    struct script_path *path = &tls.thread->script_path;
    uint32_t *frames = path->fresh;
    STORE(path->is_reading, true);
    size_t count = is_loaded(&python) ? python_read_frames(frames) : 0;
    STORE(path->is_reading, false);
    if (!count && is_loaded(&r)) count = r_read_frames(frames);
    if (UNLIKELY(count == SCRIPT_MAX_FRAMES)) agent_gap(GAP_STACK_DEPTH, "1,024 frames of a script");
    if (!count) return 0;
    uint32_t base =
        UNLIKELY(has_role(frames[count - 1], FRAME_RUN_BY_BACKWARD)) ? LOAD(scripts_backward_stack) : 0;
    uint32_t stack = intern_stack(path, base, frames, count);
    if (LIKELY(!has_role(frames[0], FRAME_CALLS_BACKWARD))) return stack;
    /* A checkpoint calls it again from within, once for each layer. */
    if (!base) STORE(scripts_backward_stack, stack);
    ADD(scripts_backward_count, 1);
    return stack;
}

static uint64_t hash_of(const char *text) {
    uint64_t hash = 1;
    for (; text && *text; text++) hash = scripts_mix(hash, (uint8_t)*text);
    return hash;
}

static ledger_ref intern_text_locked(const char *text) {
    uint64_t key = hash_of(text) | 1;
    ledger_ref ref = text ? (ledger_ref)index_get(&texts, key) : 0;
    if (text && !ref && (ref = ledger_add_text(text))) index_put_locked(&texts, key, ref);
    return ref;
}

uint32_t scripts_frame(const char *language, const char *function, const char *file, uint32_t line,
                       bool is_entry) {
    uint64_t key = scripts_mix(scripts_mix(hash_of(function), line * 2ull + is_entry), hash_of(file)) | 1;
    uint32_t id = (uint32_t)index_get(&frames_by_content, key);
    if (id) return id;
    lock_acquire(&stacks_lock);
    if (!(id = (uint32_t)index_get(&frames_by_content, key)) && stacks_can_add_frame_locked()) {
        struct ledger_script_frame script = {intern_text_locked(language), intern_text_locked(function),
                                             intern_text_locked(file), line, is_entry};
        struct ledger_frame frame = {LEDGER_SCRIPT_MODULE, 0, ledger_add_bytes(&script, sizeof script)};
        if (frame.offset && (id = ledger_append(LEDGER_FRAMES, &frame)))
            index_put_locked(&frames_by_content, key, id);
    }
    lock_release(&stacks_lock);
    return id;
}

void scripts_reset_in_child(void) {
    if (scripts_min_block_bytes != SIZE_MAX) memset(scripts_cache, 0, sizeof scripts_cache);
    index_free(&frames_by_content);
    index_free(&texts);
    /* The modules have been listed anew, and may have moved. */
    python = r = (struct interpreter){0};
    modules_seen = scripts_backward_stack = 0;
    memset(frames_by_role, 0, sizeof frames_by_role);
    memset(counts_by_role, 0, sizeof counts_by_role);
    /* The child has the hooks that the parent put in. */
    void (*observer)(const struct module *) = scripts_module_observer;
    scripts_module_observer = NULL;
    generation++;
    scripts_notice_modules();
    scripts_module_observer = observer;
}
