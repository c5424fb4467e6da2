/* The roots are the threads' registers and every writable mapping, less what is heap, dead or the agent's. */
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>

#include "agent/cuda/resources.h"
#include "agent/heap/mappings.h"
#include "agent/process/threads.h"
#include "agent/scan/state.h"

struct map_line {
    struct range span;
    bool is_writable, is_shared, is_image_start;
    const char *path;
};

static void exclude(struct scan *scan, uintptr_t start, uintptr_t end) {
    if (start < end) SCAN_PUSH(scan, &scan->excluded, struct range, start, end);
}

/* Reads the maps, and lists the agent's own regions, with none coming or going in between. */
static bool read_maps(struct scan *scan) {
    for (size_t capacity = 1 << 16, tries = 0; tries < 32; tries++) {
        size_t region_count;
        const struct range *regions = os_regions(&region_count);
        if (!vector_reserve(&scan->maps_text, capacity) ||
            !vector_reserve(&scan->excluded, (region_count + 8) * sizeof *regions))
            return false;
        unsigned generation = os_regions_generation();
        capacity = scan->maps_text.capacity_bytes;
        /* The process's own file is empty once its main thread has ended. */
        long length = os_read_file("/proc/thread-self/maps", scan->maps_text.items, capacity);
        if (length <= 0 && (length = os_read_file("/proc/self/maps", scan->maps_text.items, capacity)) <= 0)
            return false;
        scan->maps_text.count = (size_t)length;
        scan->excluded.count = 0;
        regions = os_regions(&region_count);
        for (size_t i = 0; i < region_count; i++) exclude(scan, regions[i].start, regions[i].end);
        if ((size_t)length + 1 == capacity)
            capacity++;
        else if (generation == os_regions_generation())
            return true;
    }
    return false;
}

static void each_map_line(struct scan *scan, void (*visit)(struct scan *, const struct map_line *)) {
    char *text = scan->maps_text.items;
    for (char *at = text, *end; at < text + scan->maps_text.count; at = end + 1) {
        *(end = strchrnul(at, '\n')) = '\0';
        struct map_line line;
        line.span.start = strtoul(at, &at, 16);
        line.span.end = strtoul(at + 1, &at, 16);
        line.is_writable = at[1] == 'r' && at[2] == 'w';
        line.is_shared = at[4] == 's';
        line.is_image_start = at[1] == 'r' && !line.is_shared && strtoul(at + 6, NULL, 16) == 0;
        for (int field = 0; field < 4; field++) at = strchrnul(at + 1, ' ');
        line.path = at + strspn(at, " ");
        visit(scan, &line);
    }
}

static bool is_device(const char *path) {
    return text_starts_with(path, "/dev/") && !text_starts_with(path, "/dev/shm/") &&
           !text_starts_with(path, "/dev/zero");
}

/* A module that never allocated is still unknown, but its variables need their owner and names. */
static void find_module(struct scan *scan, const struct map_line *line) {
    if (line->is_image_start && !line->is_writable && *line->path == '/' && !is_device(line->path)) {
        scan->image_start = line->span.start;
        scan->image_path = line->path;
    } else if (scan->image_path && line->is_writable && !line->is_shared &&
               strcmp(line->path, scan->image_path) == 0) {
        if (os_is_readable(scan->image_start)) modules_add_mapped(scan->image_start, scan->image_path);
        scan->image_path = NULL;
    }
}

/* Without address randomisation the kernel shows the program's .bss as part of the heap. */
static void exclude_break(struct scan *scan, struct range span) {
    const struct module *program = modules_find_known(span.start);
    exclude(scan, program ? program->span.end : span.start, span.end);
}

/* glibc's per-thread arenas lie in aligned 64 MiB heaps, each headed by its arena, a link and two sizes. */
static void exclude_heaps(struct scan *scan, const struct map_line *line) {
    enum { HEAP_BYTES = 64 << 20 };
    if (strcmp(line->path, "[heap]") == 0) exclude_break(scan, line->span);
    if (!line->is_writable || *line->path == '/') return;
    for (uintptr_t start = (line->span.start + HEAP_BYTES - 1) & -(uintptr_t)HEAP_BYTES;
         start < line->span.end; start += HEAP_BYTES) {
        const uintptr_t *header = (const uintptr_t *)start;
        if (blocks_window(start) && os_is_readable(start) && header[0] % HEAP_BYTES - 1 < 64 &&
            header[1] % HEAP_BYTES == 0 && header[2] && header[2] <= header[3] && header[3] <= HEAP_BYTES &&
            header[3] % 4096 == 0)
            exclude(scan, start, start + header[3]);
    }
}

static void add_root(struct scan *scan, struct vector *list, struct root_area area, uintptr_t start,
                     uintptr_t end) {
    if (start < end)
        SCAN_PUSH(scan, list, struct root_area, {start, end}, area.round, area.root, area.module,
                  area.thread_name);
}

struct register_visit {
    struct scan *scan;
    struct root_area area;
};

static void add_registers(void *state, const void *start, size_t size_bytes) {
    struct register_visit *visit = state;
    add_root(visit->scan, &visit->scan->roots, visit->area, (uintptr_t)start, (uintptr_t)start + size_bytes);
}

static void add_thread(struct scan *scan, const struct stopped_thread *stopped) {
    bool is_self = stopped == scan->threads;
    const ucontext_t *context = is_self ? scan->request->context : stopped->context;
    const struct thread *thread = stopped->tls->thread;
    struct root_area area = {.root = ROOT_THREAD,
                             .thread_name = stopped->tid == os_pid() ? "main" : stopped->name};
    if (thread && thread->is_nvidias) area.round = ROUND_NVIDIA;
    if (context) arch_context_registers(context, add_registers, &(struct register_visit){scan, area});

    for (size_t i = 0; i < scan->module_spans.count; i++) {
        struct range offsets = ((const struct root_area *)scan->module_spans.items)[i].module->static_tls;
        uintptr_t base = (uintptr_t)stopped->tls;
        add_root(
            scan, &scan->nvidia_tls,
            (struct root_area){.round = ROUND_NVIDIA, .root = ROOT_THREAD, .thread_name = area.thread_name},
            base + offsets.start, base + offsets.end);
    }
    if (!thread) return;

    uintptr_t sp = context ? arch_context_sp(context) - ARCH_RED_ZONE_BYTES : scan->request->live_sp;
    struct range signal_stack = {(uintptr_t)thread->signal_stack, (uintptr_t)(thread + 1)},
                 stack = thread->walk.stack;
    if (range_holds(signal_stack, sp)) add_root(scan, &scan->roots, area, sp, signal_stack.end);
    if (!thread->frames_end) return;
    if (sp == SCAN_NO_LIVE_FRAMES) sp = thread->frames_end;
    /* On a coroutine or a signal stack there is no telling how much of the thread's own stack is live. */
    if (sp < stack.start || sp > thread->frames_end) sp = stack.start;
    if (!thread->has_users_stack) exclude(scan, stack.start, sp);
    add_root(scan, &scan->labels, area, thread->frames_end, stack.end);
    if (is_self && scan->request->stack_keeps_no_resources) area.round = ROUND_EXITING_STACK;
    add_root(scan, &scan->labels, area, sp, thread->frames_end);
}

static void add_threads(struct scan *scan) {
    for (size_t i = 0; i < scan->thread_count; i++)
        if (scan->threads[i].tid && LOAD(scan->threads[i].tls)) add_thread(scan, &scan->threads[i]);
    for (const struct thread *thread = threads_first(); thread; thread = thread->next) {
        if (thread->argument)
            add_root(scan, &scan->roots, (struct root_area){.root = ROOT_THREAD, .thread_name = "starting"},
                     (uintptr_t)&thread->argument, (uintptr_t)(&thread->argument + 1));
        if (thread->tid == os_pid() && !targets_is_alive(scan, thread->tid))
            exclude(scan, thread->walk.stack.start, thread->frames_end);
    }
    size_t count;
    const struct dead_stack *dead = threads_dead_stacks(&count);
    for (size_t i = 0; i < count; i++)
        if (!targets_is_alive(scan, dead[i].tid) && threads_stack_is_still_dead(&dead[i]))
            exclude(scan, dead[i].span.start, dead[i].span.end);
}

static void add_modules(struct scan *scan) {
    size_t count;
    const struct module *modules = modules_all(&count);
    for (const struct module *module = modules; module < modules + count; module++) {
        if (!module->span.end) continue;
        if (module->maker == MAKER_CULEAK) exclude(scan, module->span.start, module->span.end);
        bool is_nvidias = module->maker == MAKER_NVIDIA || module->maker == MAKER_CUDART;
        add_root(scan, &scan->module_spans,
                 (struct root_area){.round = is_nvidias ? ROUND_NVIDIA : ROUND_PROGRAM,
                                    .root = ROOT_GLOBAL,
                                    .module = module},
                 module->span.start, module->span.end);
    }
}

/* Pinned memory is read only if something leads to it. Managed memory would migrate, or fault. */
static void exclude_gpu_memory(struct scan *scan) {
    size_t count;
    const struct resource *all = resources_all(&count);
    for (size_t i = 0; i < count; i++)
        if (all[i].family == KIND_DEVICE || all[i].family == KIND_PINNED || all[i].family == FAMILY_VMM_USE)
            exclude(scan, all[i].value, all[i].value + all[i].span_bytes);
}

static void merge_excluded(struct scan *scan) {
    struct range *spans = scan->excluded.items;
    os_sort(spans, scan->excluded.count, sizeof *spans);
    size_t kept = 0;
    for (size_t i = 0; i < scan->excluded.count; i++) {
        if (!kept || spans[i].start > spans[kept - 1].end)
            spans[kept++] = spans[i];
        else if (spans[i].end > spans[kept - 1].end)
            spans[kept - 1].end = spans[i].end;
    }
    scan->excluded.count = kept;
}

/* Among sorted items that begin with a range, finds the one that holds piece->start, if any.
 * Shortens the piece to where that answer changes. */
static const void *clip(const void *items, size_t count, size_t item_bytes, struct range *piece) {
    size_t at = os_count_up_to(items, count, item_bytes, piece->start);
    const struct range *before = at ? (const void *)((const char *)items + (at - 1) * item_bytes) : NULL;
    bool is_inside = before && piece->start < before->end;
    uintptr_t limit = is_inside    ? before->end
                      : at < count ? *(const uintptr_t *)((const char *)items + at * item_bytes)
                                   : UINTPTR_MAX;
    if (limit < piece->end) piece->end = limit;
    return is_inside ? before : NULL;
}
#define CLIP(vector, type, piece) ((const type *)clip((vector).items, (vector).count, sizeof(type), piece))

bool roots_is_in_module(const struct scan *scan, uintptr_t address) {
    return CLIP(scan->module_spans, struct root_area, (&(struct range){address, address}));
}

static void add_piece(struct scan *scan, const struct map_line *line, struct range *piece) {
    if (CLIP(scan->excluded, struct range, piece) || CLIP(scan->large_blocks, struct range, piece)) return;
    const struct root_area *label = CLIP(scan->nvidia_tls, struct root_area, piece);
    if (!label) label = CLIP(scan->labels, struct root_area, piece);
    if (!label) label = CLIP(scan->module_spans, struct root_area, piece);
    struct root_area area = label ? *label : (struct root_area){.root = ROOT_MAPPING};
    if (!label) {
        size_t count;
        const struct mapping *mappings = mappings_all(&count),
                             *mapping = clip(mappings, count, sizeof *mappings, piece);
        if (mapping && mapping->is_allocators) return;
        if (mapping && targets_is_nvidias(scan, mapping->site)) area.round = ROUND_NVIDIA;
        /* The driver's pinned buffers look like this, and are full of GPU addresses. */
        if (line->is_shared && text_starts_with(line->path, "/dev/zero") &&
            (!mapping || area.round == ROUND_NVIDIA))
            return;
    }
    add_root(scan, &scan->roots, area, piece->start, piece->end);
}

static void add_mapping(struct scan *scan, const struct map_line *line) {
    if (!line->is_writable || is_device(line->path)) return;
    for (struct range piece = line->span; piece.start < line->span.end;
         piece = (struct range){piece.end, line->span.end})
        add_piece(scan, line, &piece);
}

bool roots_collect(struct scan *scan) {
    scan->pagemap = os_open("/proc/thread-self/pagemap", O_RDONLY) + 1;
    if (!read_maps(scan)) return false;
    each_map_line(scan, find_module);
    each_map_line(scan, exclude_heaps);
    add_modules(scan);
    add_threads(scan);
    exclude_gpu_memory(scan);
    merge_excluded(scan);
    struct vector *labelled[] = {&scan->module_spans, &scan->labels, &scan->nvidia_tls};
    for (size_t i = 0; i < COUNT_OF(labelled); i++)
        os_sort(labelled[i]->items, labelled[i]->count, sizeof(struct root_area));
    each_map_line(scan, add_mapping);
    return !scan->out_of_memory;
}

void roots_free(struct scan *scan) {
    if (scan->pagemap > 0) os_close(scan->pagemap - 1);
    struct vector *lists[] = {&scan->module_spans, &scan->roots,  &scan->maps_text,
                              &scan->excluded,     &scan->labels, &scan->nvidia_tls};
    for (size_t i = 0; i < COUNT_OF(lists); i++) vector_free(lists[i]);
}
