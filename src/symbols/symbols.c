#include "symbols/symbols.h"

#include <dwarf.h>
#include <elfutils/libdwfl.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "base/files.h"
#include "base/keys.h"
#include "catalog/makers.h"
#include "symbols/packages.h"

enum { MAX_SOURCE_BYTES = 8 << 20, MAX_SOURCE_LINE_BYTES = 160, HUGE_MODULE_BYTES = 128 << 20 };

/* A frame to be named. Those of one file are named together, whichever processes they are in. */
struct request {
    uint64_t address;
    struct process *process;
    struct frame *frame;
    const struct module *module;
    const char *symbol;
    uint64_t symbol_bytes;
};

struct source {
    const char *text;
    double modified_seconds;
};

struct namer {
    struct arena *arena, scratch;
    struct map sources, texts;
    double built_seconds; /* Of the module at hand. */
};

static const char *intern(struct namer *namer, const char *text) {
    uint64_t *copy = map_at_text(&namer->scratch, &namer->texts, text);
    if (!*copy) *copy = (uintptr_t)arena_copy(namer->arena, text);
    return (const char *)(uintptr_t)*copy;
}

static double modified_seconds(const struct stat *status) {
    return (double)status->st_mtim.tv_sec + (double)status->st_mtim.tv_nsec / SECOND_NS;
}

/* A forked child runs what its parent loaded. */
static double start_seconds(const struct process *process) {
    return (double)process->origin_unix_us / 1e6 +
           (process->is_fork ? 0 : (double)process->start_ns / SECOND_NS);
}

static const struct source *read_source(struct namer *namer, const char *path) {
    uint64_t *cached = map_at_text(&namer->scratch, &namer->sources, path);
    if (*cached) return (const struct source *)(uintptr_t)*cached;
    struct source *source = ARENA_NEW(&namer->scratch, struct source, 1);
    struct stat status;
    if (stat(path, &status) == 0 && S_ISREG(status.st_mode) && status.st_size <= MAX_SOURCE_BYTES)
        *source =
            (struct source){file_read(&namer->scratch, path, MAX_SOURCE_BYTES), modified_seconds(&status)};
    *cached = (uintptr_t)source;
    return source;
}

/* A file that was edited after it was compiled, or run, has other lines now. And a relative name may mean
 * another file here than it did there. */
static const char *source_line(struct namer *namer, const char *path, int64_t number, double used_seconds) {
    if (!path || *path != '/' || text_starts_with(path, "/usr/include/")) return NULL;
    const struct source *source = read_source(namer, path);
    const char *text = source->text;
    if (!text || source->modified_seconds > used_seconds) return NULL;
    for (; number > 1 && *(text = strchrnul(text, '\n')); number--) text++;
    text += strspn(text, " \t");
    size_t length = strcspn(text, "\r\n");
    return number == 1 && length
               ? arena_copy_part(namer->arena, text,
                                 length < MAX_SOURCE_LINE_BYTES ? length : MAX_SOURCE_LINE_BYTES)
               : NULL;
}

static void add_line(struct namer *namer, const struct request *request, struct line line) {
    if (!request->module->is_installed && request->module->maker == MAKER_OTHER)
        line.source = source_line(namer, line.file, line.number, namer->built_seconds);
    *ARRAY_ADD(namer->arena, request->process->lines) = line;
    if (!request->frame->line_count++) request->frame->first_line = (int64_t)request->process->lines.count;
}

/* Without a branch, since a library's half a million symbols come in no order. `count` is at least 1. */
static struct request *first_at_or_after(struct request *requests, size_t count, uint64_t address) {
    for (; count > 1; count -= count / 2) requests += count / 2 * (requests[count / 2 - 1].address < address);
    return requests + (requests->address < address);
}

/* An alias has more underscores in front, or the letter that NCCL and MPI add for profilers. */
static bool is_more_public(const char *name, const char *other) {
    return strspn(name, "_") < strspn(other, "_") ||
           ((*other == 'p' || *other == 'P') && text_is(name, other + 1));
}

/* The smallest symbol that holds the address. One that merely precedes it would name an unrelated function.
 */
static void find_symbols(Dwfl_Module *module, struct request *requests, size_t count) {
    for (int i = 1, total = dwfl_module_getsymtab(module); i < total; i++) {
        GElf_Sym symbol;
        GElf_Addr start;
        const char *name = dwfl_module_getsym_info(module, i, &symbol, &start, NULL, NULL, NULL);
        if (!name || !symbol.st_size || symbol.st_shndx == SHN_UNDEF ||
            GELF_ST_TYPE(symbol.st_info) == STT_TLS)
            continue;
        for (struct request *request = first_at_or_after(requests, count, start);
             request < requests + count && request->address - start < symbol.st_size; request++) {
            bool is_better =
                !request->symbol || symbol.st_size < request->symbol_bytes ||
                (symbol.st_size == request->symbol_bytes && is_more_public(name, request->symbol));
            if (!is_better || !*name) continue; /* Only now, since reading a name misses the cache. */
            request->symbol = name;
            request->symbol_bytes = symbol.st_size;
        }
    }
}

static Dwarf_Die *find_unit(Dwfl_Module *module, Dwarf_Addr address, Dwarf_Addr *bias) {
    Dwarf_Die *unit = dwfl_module_addrdie(module, address, bias);
    if (unit && dwarf_haspc(unit, address - *bias) > 0) return unit;
    /* Clang writes no table of address ranges. */
    for (unit = NULL; (unit = dwfl_module_nextcu(module, unit, bias));)
        if (dwarf_haspc(unit, address - *bias) > 0) break;
    return unit;
}

static const char *full_path(struct namer *namer, Dwarf_Die *unit, const char *file) {
    Dwarf_Attribute attribute;
    const char *folder = dwarf_formstring(dwarf_attr(unit, DW_AT_comp_dir, &attribute));
    if (!file) return NULL;
    return intern(namer, *file != '/' && folder && *folder == '/'
                             ? arena_format(&namer->scratch, "%s/%s", folder, file)
                             : file);
}

static const char *function_name(struct namer *namer, Dwarf_Die *function) {
    Dwarf_Attribute attribute;
    const char *name = dwarf_formstring(dwarf_attr_integrate(function, DW_AT_linkage_name, &attribute));
    return name ? symbols_plain_name(namer->arena, name) : arena_copy(namer->arena, dwarf_diename(function));
}

/* Adds a line for each inlined function, and moves `line` to where the outermost of them was called. */
static void add_inlined(struct namer *namer, const struct request *request, Dwarf_Die *unit,
                        Dwarf_Addr address, struct line *line) {
    Dwarf_Die *lexical = NULL, *scopes = NULL;
    Dwarf_Files *files = NULL;
    int count = dwarf_getscopes(unit, address, &lexical) > 0 ? dwarf_getscopes_die(lexical, &scopes) : 0;
    dwarf_getsrcfiles(unit, &files, NULL);
    for (int i = 0;
         i < count && dwarf_tag(&scopes[i]) != DW_TAG_subprogram && request->frame->line_count < 1000; i++) {
        if (dwarf_tag(&scopes[i]) != DW_TAG_inlined_subroutine) continue;
        line->function = function_name(namer, &scopes[i]);
        add_line(namer, request, *line);
        Dwarf_Attribute attribute;
        Dwarf_Word file = 0, number = 0;
        dwarf_formudata(dwarf_attr(&scopes[i], DW_AT_call_file, &attribute), &file);
        dwarf_formudata(dwarf_attr(&scopes[i], DW_AT_call_line, &attribute), &number);
        *line = (struct line){
            .file = full_path(namer, unit, files ? dwarf_filesrc(files, file, NULL, NULL) : NULL),
            .number = (int64_t)(number % INT32_MAX)};
    }
    free(lexical);
    free(scopes);
}

static void name_frame(struct namer *namer, Dwfl_Module *module, const struct request *request,
                       bool may_read_lines) {
    struct line line = {0};
    Dwarf_Addr bias = 0;
    /* The runtime's lines are of no use to the user, and unpacking libc's takes a fifth of a second. */
    bool wants_lines =
        may_read_lines && request->frame->role != ROLE_DATA &&
        (request->module->maker == MAKER_OTHER || request->module->maker == MAKER_NVIDIA) &&
        !(request->symbol && is_cudart_symbol(request->symbol) && !is_cudart_entry(request->symbol));
    Dwarf_Die *unit = wants_lines ? find_unit(module, request->address, &bias) : NULL;
    Dwarf_Line *found = unit ? dwarf_getsrc_die(unit, request->address - bias) : NULL;
    int number = 0;
    if (found && dwarf_lineno(found, &number) == 0) {
        line =
            (struct line){.file = full_path(namer, unit, dwarf_linesrc(found, NULL, NULL)), .number = number};
        add_inlined(namer, request, unit, request->address - bias, &line);
    }
    line.function = symbols_plain_name(namer->arena, request->symbol);
    if (line.function || line.file) add_line(namer, request, line);
}

static bool is_same_build(Dwfl_Module *module, const struct stat *file, const struct module *wanted) {
    const char *build_id = wanted->build_id;
    if (!*build_id) return module_file_stamp(file) == (uint64_t)wanted->file_stamp;
    const unsigned char *bytes;
    GElf_Addr place;
    Dwarf_Addr bias;
    int length = dwfl_module_getelf(module, &bias) ? dwfl_module_build_id(module, &bytes, &place) : -1;
    if (length < 0 || strlen(build_id) != 2 * (size_t)length) return false;
    for (int i = 0; i < length; i++, build_id += 2) {
        char hex[3];
        snprintf(hex, sizeof hex, "%02x", bytes[i]);
        if (strncmp(hex, build_id, 2) != 0) return false;
    }
    return true;
}

static void note_unnamed(struct namer *namer, struct request *requests, size_t count, enum remark_code why) {
    const char *path = requests->module->path;
    for (size_t i = 0; i < count; i++) {
        struct process *process = requests[i].process;
        if (!process->notes.count || ROW(process->notes, process->notes.count)->text != path)
            process_add_note(namer->arena, process, (struct note_row){.code = why, .text = path});
    }
}

static void name_module(struct namer *namer, struct request *requests, size_t count) {
    static const Dwfl_Callbacks callbacks = {.find_elf = dwfl_build_id_find_elf,
                                             .find_debuginfo = dwfl_standard_find_debuginfo,
                                             .section_address = dwfl_offline_section_address};
    const struct module *wanted = requests->module;
    struct stat status;
    if (!strchr(wanted->path, '/')) return;
    Dwfl *session = checked(dwfl_begin(&callbacks));
    Dwfl_Module *module = stat(wanted->path, &status) == 0 && S_ISREG(status.st_mode)
                              ? dwfl_report_elf(session, wanted->path, wanted->path, -1, 0, true)
                              : NULL;
    dwfl_report_end(session, NULL, NULL);
    if (!module || !is_same_build(module, &status, wanted)) {
        note_unnamed(namer, requests, count, module ? REMARK_MODULE_REBUILT : REMARK_MODULE_GONE);
    } else {
        namer->built_seconds = modified_seconds(&status);
        find_symbols(module, requests, count);
        /* Triton ships its debug information, and a snapshot's thousands of lines there take minutes. */
        bool may_read_lines = !wanted->is_installed || status.st_size < HUGE_MODULE_BYTES;
        for (struct request *request = requests; request < requests + count; request++) {
            const struct request *twin = request > requests && request[-1].address == request->address &&
                                                 request[-1].frame->role == request->frame->role
                                             ? request - 1
                                             : NULL;
            if (!twin) name_frame(namer, module, request, may_read_lines);
            for (int64_t i = 0; twin && i < twin->frame->line_count; i++)
                add_line(namer, request, *ROW(twin->process->lines, twin->frame->first_line + i));
        }
    }
    dwfl_end(session);
}

static int by_module(const struct request *a, const struct request *b) {
    if (a->module == b->module) return 0;
    int order = strcmp(a->module->path, b->module->path);
    if (!order) order = strcmp(a->module->build_id, b->module->build_id);
    return order ? order : COMPARE(a->module->file_stamp, b->module->file_stamp);
}

static int by_module_then_address(const void *left, const void *right) {
    const struct request *a = left, *b = right;
    int order = by_module(a, b);
    return order ? order : COMPARE(a->address, b->address);
}

static void quote_scripts(struct namer *namer, struct process *process) {
    ARRAY_EACH(frame, process->frames) {
        struct line *line = frame->line_count ? ROW(process->lines, frame->first_line) : NULL;
        if (line && line->file && frame->role < ROLE_LISTED && !strstr(line->file, "-packages/"))
            line->source = source_line(namer, line->file, line->number, start_seconds(process));
    }
}

void symbols_name_frames(struct capture *capture) {
    struct namer namer = {.arena = &capture->arena};
    ARRAY(struct request) requests = {0};
    unsetenv("DEBUGINFOD_URLS"); /* libdw would wait on the network for each stripped library. */
    ARRAY_EACH(process, capture->processes) {
        if (process->is_named) continue;
        process->is_named = true;
        ARRAY_EACH(module, process->modules)
            if (module->maker == MAKER_NVIDIA)
                module->version = packages_nvidia_version(namer.arena, module->path);
        quote_scripts(&namer, process);
        ARRAY_EACH(frame, process->frames)
            if (frame->module && frame->offset && !frame->line_count)
                *ARRAY_ADD(&namer.scratch, requests) =
                    (struct request){(uint64_t)frame->offset - (frame->role == ROLE_RETURN),
                                     process,
                                     frame,
                                     ROW(process->modules, frame->module),
                                     NULL,
                                     0};
    }
    ARRAY_SORT(requests, by_module_then_address);
    for (size_t first = 0, end; first < requests.count; first = end) {
        for (end = first;
             end < requests.count && by_module(&requests.items[first], &requests.items[end]) == 0;)
            end++;
        name_module(&namer, requests.items + first, end - first);
    }
    arena_deinit(&namer.scratch);
}
