/* The roots are the threads' registers and every mapping that is or was writable, less what is heap, dead or
 * the agent's. One that the program made counts only once something leads to it. */
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>

#include "agent/cuda/contents.h"
#include "agent/heap/allocator.h"
#include "agent/heap/mappings.h"
#include "agent/loader/deep_binding.h"
#include "agent/scan/faults.h"
#include "agent/scan/sparse.h"
#include "agent/scan/state.h"

struct map_line {
    struct range span;
    bool is_readable, is_writable, is_shared, is_image_start;
    const char *path;
};

void roots_exclude(struct scan *scan, uintptr_t start, uintptr_t end) {
    if (start < end) SCAN_PUSH(scan, &scan->excluded, struct range, start, end);
}

/* Reads the maps, and lists the agent's own regions, with none coming or going in between. */
static bool read_maps(struct scan *scan) {
    for (size_t capacity = 1 << 16, tries = 0; tries < 32; tries++) {
        size_t region_count;
        const struct range *regions;
        os_regions(&region_count);
        if (!vector_reserve(&scan->maps_text, capacity) ||
            !vector_reserve(&scan->excluded, (region_count + 8) * sizeof *regions))
            return false;
        unsigned generation = os_regions_generation();
        capacity = scan->maps_text.capacity_bytes;
        /* The process's file is empty once its main thread has ended, but only it is right under qemu-user.
         */
        long length = os_read_file("/proc/self/maps", scan->maps_text.items, capacity);
        if (length <= 0) length = os_read_file("/proc/thread-self/maps", scan->maps_text.items, capacity);
        if (length <= 0) return false;
        scan->maps_text.count = (size_t)length;
        scan->excluded.count = 0;
        regions = os_regions(&region_count);
        for (size_t i = 0; i < region_count; i++) roots_exclude(scan, regions[i].start, regions[i].end);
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
        line.is_readable = at[1] == 'r';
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

static void add_image(void *state) {
    const struct scan *scan = state;
    modules_add_mapped(scan->image_start, scan->image_path);
}

/* A module that never allocated is still unknown, but its variables need their owner and names. */
static void find_module(struct scan *scan, const struct map_line *line) {
    if (line->is_image_start && !line->is_writable && *line->path == '/' && !is_device(line->path)) {
        scan->image_start = line->span.start;
        scan->image_path = line->path;
    } else if (scan->image_path && line->is_writable && !line->is_shared &&
               strcmp(line->path, scan->image_path) == 0) {
        faults_try(add_image, scan); /* It may be a file that was only mapped, and never loaded. */
        scan->image_path = NULL;
    }
}

/* Without address randomisation the kernel shows the program's .bss as part of the heap. */
static void exclude_break(struct scan *scan, struct range span) {
    const struct module *program = modules_find_known(span.start);
    roots_exclude(scan, program ? program->span.end : span.start, span.end);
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

/* An arena may have no recorded block: the agent's own questions to libc give a thread one. But what the
 * program has mapped is not read without cause, since that may commit it. */
static bool may_be_heap(uintptr_t start) {
    size_t count;
    const struct mapping *mappings = mappings_all(&count);
    return blocks_window(start) || !clip(mappings, count, sizeof *mappings, &(struct range){start, start});
}

/* glibc's per-thread arenas lie in aligned 64 MiB heaps, each headed by its arena, a link and two sizes. */
static void exclude_heaps(struct scan *scan, const struct map_line *line) {
    enum { HEAP_BYTES = 64 << 20 };
    if (strcmp(line->path, "[heap]") == 0) exclude_break(scan, line->span);
    if (!line->is_writable || *line->path == '/') return;
    for (uintptr_t start = (line->span.start + HEAP_BYTES - 1) & -(uintptr_t)HEAP_BYTES;
         start < line->span.end; start += HEAP_BYTES) {
        const uintptr_t *header = (const uintptr_t *)start;
        if (may_be_heap(start) && os_is_readable(start) && header[0] % HEAP_BYTES - 1 < 64 &&
            header[1] % HEAP_BYTES == 0 && header[2] && header[2] <= header[3] && header[3] <= HEAP_BYTES &&
            header[3] % 4096 == 0)
            roots_exclude(scan, start, start + header[3]);
    }
}

void roots_add(struct scan *scan, struct vector *list, struct root_area area, uintptr_t start,
               uintptr_t end) {
    if (start < end)
        SCAN_PUSH(scan, area.is_deferred ? &scan->mapping_roots : list, struct root_area, {start, end},
                  area.round, area.root, area.module, area.thread_name, area.is_libcs_frames, area.is_drivers,
                  area.is_deferred);
}

static void exclude_segments(struct scan *scan, const struct module *module) {
    for (const ElfW(Phdr) *header = module->headers; header < module->headers + module->header_count;
         header++) {
        uintptr_t start = module->bias + header->p_vaddr;
        if (header->p_type == PT_LOAD) roots_exclude(scan, start, start + header->p_memsz);
    }
}

static void add_modules(struct scan *scan) {
    size_t count;
    const struct module *modules = modules_all(&count);
    for (const struct module *module = modules; module < modules + count; module++) {
        if (!module->span.end) continue;
        /* The loader's own blocks are roots anyway, and it remembers addresses that it has long since
         * unmapped. */
        if (module->maker == MAKER_CULEAK || module->maker == MAKER_LOADER) exclude_segments(scan, module);
        bool is_nvidias = module->maker == MAKER_NVIDIA || module->maker == MAKER_CUDART;
        roots_add(scan, &scan->module_spans,
                  (struct root_area){.round = is_nvidias ? ROUND_NVIDIA : ROUND_PROGRAM,
                                     .root = ROOT_GLOBAL,
                                     .module = module,
                                     .is_drivers = module_record(module)->is_driver},
                  module->span.start, module->span.end);
    }
}

/* Pinned memory is read only if something leads to it. Managed memory would migrate, or fault. */
static void exclude_gpu_memory(struct scan *scan) {
    size_t count;
    const struct resource *all = resources_all(&count);
    for (size_t i = 0; i < count; i++)
        if (all[i].family == KIND_DEVICE || all[i].family == KIND_PINNED || all[i].family == FAMILY_VMM_USE)
            roots_exclude(scan, all[i].value, all[i].value + all[i].span_bytes);
}

static void add_device_variables(struct scan *scan) {
    size_t count;
    const struct resource *all = resources_all(&count);
    for (size_t i = 0; i < count; i++)
        if (all[i].family == FAMILY_DEVICE_VARIABLE)
            roots_add(scan, &scan->roots, (struct root_area){.root = ROOT_DEVICE_VARIABLE},
                      contents_of(&all[i]).start, contents_of(&all[i]).end);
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

bool roots_is_in_module(const struct scan *scan, uintptr_t address) {
    return CLIP(scan->module_spans, struct root_area, (&(struct range){address, address}));
}

/* Whether the program has taken the right to write from some of a module's variables. The loader does so only
 * for what it has relocated. */
static bool holds_variables(const struct module *module, struct range piece) {
    bool holds = false;
    for (const ElfW(Phdr) *header = module->headers; header < module->headers + module->header_count;
         header++) {
        struct range segment = {module->bias + header->p_vaddr,
                                module->bias + header->p_vaddr + header->p_memsz};
        if (header->p_type == PT_GNU_RELRO && piece.end <= segment.end) return false;
        holds |= header->p_type == PT_LOAD && header->p_flags & PF_W && piece.end > segment.start &&
                 piece.start < segment.end;
    }
    return holds;
}

static void touch(void *address) { (void)*(const volatile char *)address; }

/* Shared pages that the process has dropped still have their contents, but look as if never written. */
static void bring_back(struct range span) {
    static unsigned char resident[4096];
    size_t page_bytes = os_page_bytes();
    for (uintptr_t at = span.start & -page_bytes; at < span.end; at += sizeof resident * page_bytes) {
        size_t pages = (span.end - at + page_bytes - 1) / page_bytes;
        if (pages > sizeof resident) pages = sizeof resident;
        if (OS_CALL(SYS_mincore, at, pages * page_bytes, resident) != 0) return;
        for (size_t page = 0; page < pages; page++)
            if (resident[page] & 1) faults_try(touch, (void *)(at + page * page_bytes));
    }
}

static void add_piece(struct scan *scan, const struct map_line *line, struct range *piece) {
    if (CLIP(scan->excluded, struct range, piece) || CLIP(scan->large_blocks, struct range, piece)) return;
    const struct root_area *label = CLIP(scan->nvidia_tls, struct root_area, piece);
    if (!label) label = CLIP(scan->labels, struct root_area, piece);
    if (!label) label = CLIP(scan->module_spans, struct root_area, piece);
    struct root_area area = label ? *label : (struct root_area){.root = ROOT_MAPPING};
    if (label && !line->is_writable && !(label->module && holds_variables(label->module, *piece))) return;
    if (!label) {
        size_t count;
        const struct mapping *mappings = mappings_all(&count),
                             *mapping = clip(mappings, count, sizeof *mappings, piece);
        if (!line->is_writable && (!mapping || mapping->is_file_view)) return;
        if (mapping && mapping->is_allocators && !agent_missed_blocks()) return;
        if (mapping && targets_is_nvidias(scan, mapping->site)) area.round = ROUND_NVIDIA;
        area.is_drivers = mapping && targets_owner(scan, mapping->site) == OWNER_DRIVER;
        area.is_deferred = mapping && mapping->site && !mapping->is_reserved && area.round == ROUND_PROGRAM;
        bool is_shared_memory = line->is_shared && text_starts_with(line->path, "/dev/zero");
        /* The driver's pinned buffers look like this, and are full of GPU addresses. */
        if (is_shared_memory && (!mapping || area.round == ROUND_NVIDIA)) return;
        if (is_shared_memory && mapping->site) bring_back(*piece);
    }
    sparse_add_root(scan, area, *piece);
}

static void add_mapping(struct scan *scan, const struct map_line *line) {
    if (!line->is_readable || is_device(line->path)) return;
    for (struct range piece = line->span; piece.start < line->span.end;
         piece = (struct range){piece.end, line->span.end})
        add_piece(scan, line, &piece);
}

void roots_each_of_resource(const struct scan *scan, const struct scanned_resource *resource,
                            void (*visit)(void *state, struct range span), void *state) {
    if (!resource->is_mapping) return visit(state, resource->contents);
    const struct root_area *roots = scan->mapping_roots.items;
    size_t count = scan->mapping_roots.count;
    for (size_t i = os_count_up_to(roots, count, sizeof *roots, resource->contents.start - 1);
         i < count && roots[i].span.start < resource->contents.end; i++)
        visit(state, roots[i].span);
}

/* What the program took with sbrk lies amid the heap. */
static void add_own_break(struct scan *scan) {
    size_t count;
    const struct mapping *mappings = mappings_all(&count);
    for (const struct mapping *piece = mappings; piece < mappings + count; piece++)
        if (piece->family == MAPPINGS_BREAK && !piece->is_allocators)
            roots_add(scan, &scan->roots,
                      (struct root_area){.root = ROOT_MAPPING, .is_deferred = piece->site}, piece->span.start,
                      piece->span.end);
}

bool roots_collect(struct scan *scan) {
    scan->saved_registers = os_map(scan->thread_count * sizeof *scan->saved_registers);
    roots_add_epoll_sets(scan);
    if (!scan->saved_registers || !read_maps(scan)) return false;
    each_map_line(scan, find_module);
    deep_binding_check();
    /* Blocks that were never recorded hold pointers too. Reading the whole heap may hide leaks, for which
     * there is a gap already; skipping it would invent some. */
    if (!agent_missed_blocks()) {
        each_map_line(scan, exclude_heaps);
        roots_exclude(scan, allocator_first_break,
                      (uintptr_t)OS_CALL(SYS_brk, 0)); /* An emulator names no [heap]. */
        add_own_break(scan);
    }
    add_modules(scan);
    roots_add_threads(scan);
    exclude_gpu_memory(scan);
    add_device_variables(scan);
    merge_excluded(scan);
    struct vector *labelled[] = {&scan->module_spans, &scan->labels, &scan->nvidia_tls};
    for (size_t i = 0; i < COUNT_OF(labelled); i++)
        os_sort(labelled[i]->items, labelled[i]->count, sizeof(struct root_area));
    each_map_line(scan, add_mapping);
    os_sort(scan->mapping_roots.items, scan->mapping_roots.count, sizeof(struct root_area));
    return !scan->out_of_memory;
}

void roots_free(struct scan *scan) {
    os_unmap(scan->saved_registers);
    struct vector *lists[] = {&scan->module_spans,  &scan->roots,     &scan->maps_text,
                              &scan->excluded,      &scan->labels,    &scan->nvidia_tls,
                              &scan->mapping_roots, &scan->epoll_data};
    for (size_t i = 0; i < COUNT_OF(lists); i++) vector_free(lists[i]);
}
