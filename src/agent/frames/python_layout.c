/* From 3.13 on, the interpreter has a table of offsets for debuggers. Each release adds sections to it, and
 * fields to the sections. So a section is found by how its first fields, which begin with a size, relate to
 * each other. */
#include "agent/frames/python_layout.h"

#include <string.h>

#include "agent/loader/exports.h"

enum { OLDEST_MINOR = 9, NEWEST_CHECKED_MINOR = 15, WORD = 8, FIRST_SECTION = 3, SEARCHED_WORDS = 400 };

static const struct python_layout before_the_table[] = {
    {24, -1, 24, 32, 104, 0, 0, 40, 104, 112, 0, 0, 48, 72, 16, 0, 0},
    {24, -1, 24, 32, 96, 0, 0, 40, 104, 112, 0, 0, 48, 72, 16, 0, 0},
    {56, 8, 48, 32, 56, 69, 68, 72, 112, 120, 184, 0, 48, 72, 16, 0, 0},
    PYTHON_3_12_LAYOUT,
};

struct thread_section {
    uint64_t size, previous, next, interpreter, current_frame;
};
struct frame_section {
    uint64_t size, previous, executable, instruction, locals, owner, stack_pointer, copy_index;
};
struct code_section {
    uint64_t size, file, name, qualified_name, lines, first_line, arguments, local_names, local_kinds,
        bytecode, copies;
};
struct object_section {
    uint64_t size, type;
};

static bool is_thread(const void *words) {
    const struct thread_section *at = words;
    return at->previous == 0 && at->next == WORD && at->interpreter == 2ul * WORD &&
           at->current_frame > at->interpreter && at->current_frame < at->size;
}

static bool is_frame(const void *words) {
    const struct frame_section *at = words;
    return at->previous == WORD && at->executable == 0 && at->locals + WORD == at->size &&
           at->instruction < at->owner && at->owner < at->locals;
}

static bool is_code(const void *words) {
    const struct code_section *at = words;
    return at->name == at->file + WORD && at->qualified_name == at->name + WORD &&
           at->lines == at->qualified_name + WORD && at->first_line < at->file &&
           at->bytecode + WORD == at->size;
}

static bool is_object(const void *words) {
    const struct object_section *at = words;
    return (at->size == 2ul * WORD || at->size == 4ul * WORD) && at->type + WORD == at->size;
}

/* Moves `next` past it. */
static const void *find_section(const uint64_t **next, const uint64_t *end,
                                bool (*is_wanted)(const void *words)) {
    for (; *next < end; ++*next)
        if (is_wanted(*next)) return (*next)++;
    return NULL;
}

static bool read_table(const uint64_t *table, unsigned minor, struct python_layout *layout) {
    if (!table || memcmp(table, "xdebugpy", WORD) != 0) return false;
    const uint64_t *next = table + FIRST_SECTION, *end = table + SEARCHED_WORDS;
    const struct thread_section *thread = find_section(&next, end, is_thread);
    const struct frame_section *frame = find_section(&next, end, is_frame);
    const struct code_section *code = find_section(&next, end, is_code);
    const struct object_section *object = find_section(&next, end, is_object);
    if (!object) return false;
    bool has_copies = table[2] && minor >= 14;
    *layout = (struct python_layout){
        .current = (int16_t)thread->current_frame,
        .in_c_frame = -1,
        .previous = (int16_t)frame->previous,
        .code = (int16_t)frame->executable,
        .instruction = (int16_t)frame->instruction,
        .owner = (int16_t)frame->owner,
        .first_line = (int16_t)code->first_line,
        .file = (int16_t)code->file,
        .name = (int16_t)code->name,
        .bytecode = (int16_t)code->bytecode,
        /* The table leaves it out, and it only saves time. */
        .serial = (int16_t)(minor <= NEWEST_CHECKED_MINOR ? code->first_line + 3ul * WORD : 0),
        .ascii_text = (int16_t)(object->size + 3ul * WORD),
        .wide_text = (int16_t)(object->size + 5ul * WORD),
        .header_bytes = (int16_t)object->size,
        .copy_index = (int16_t)(has_copies ? frame->copy_index : 0),
        .copies = (int16_t)(has_copies ? code->copies : 0)};
    return true;
}

bool python_layout_find(const struct module *interpreter, unsigned minor, struct python_layout *layout) {
    if (minor >= OLDEST_MINOR + COUNT_OF(before_the_table))
        return read_table(exports_find(interpreter, "_PyRuntime"), minor, layout);
    /* Only a build that traces references has that symbol, and its objects have larger headers. */
    if (minor < OLDEST_MINOR || exports_find(interpreter, "_Py_ForgetReference")) return false;
    *layout = before_the_table[minor - OLDEST_MINOR];
    return true;
}
