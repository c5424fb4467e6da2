/* Reads CPython's frames by their offsets. The public calls for that need the GIL, and waiting for it inside
 * an allocator deadlocks. */
#include <stdlib.h>
#include <string.h>

#include "agent/frames/interpreters.h"
#include "agent/frames/python_layout.h"
#include "agent/loader/exports.h"

enum { NAME_BYTES = 128, FILE_BYTES = 512 };

/* From the end of an object's header. */
enum {
    OBJECT_TYPE = -8,
    STRING_LENGTH = 0,
    STRING_HASH = 8,
    STRING_STATE = 16,
    BYTES_LENGTH = 0,
    BYTES_DATA = 16
};
enum { STATE_COMPACT = 8, STATE_ASCII = 16, FIRST_SHIM_OWNER = 3, TAG_BITS = 3, HASHED_LINE_BYTES = 32 };

static const struct python_layout common_layouts[] = {PYTHON_3_12_LAYOUT, PYTHON_3_13_LAYOUT,
                                                      PYTHON_3_14_LAYOUT};

static struct {
    struct python_layout at;
    size_t common_layout; /* Its index, or their count. */
    unsigned minor;
    bool uses_mimalloc;
    const void *code_type, *int_type;
    const void *(*thread_state)(void);
    int (*is_finalising)(void);
    int (*line_of)(const void *code, int offset);
} python;

#define BODY(type, object, offset) FIELD(type, object, python.at.header_bytes + (ptrdiff_t)(offset))

bool python_attach(const struct module *module) {
    const char *(*get_version)(void) = exports_find(module, "Py_GetVersion");
    if (!get_version) return false;
    char version[48] = "Python ", *end = version + strlen(version);
    const char *full = get_version();
    for (; *full && *full != ' ' && end < version + 24; full++) *end++ = *full;
    python.minor = text_starts_with(version, "Python 3.") ? (unsigned)strtoul(version + 9, NULL, 10) : 0;
    python.thread_state = exports_find(module, "PyGILState_GetThisThreadState");
    python.is_finalising = exports_find(module, python.minor < 13 ? "_Py_IsFinalizing" : "Py_IsFinalizing");
    python.line_of = exports_find(module, "PyCode_Addr2Line");
    python.code_type = exports_find(module, "PyCode_Type");
    python.int_type = exports_find(module, "PyLong_Type");
    if (!python_layout_find(module, python.minor, &python.at) || !python.thread_state ||
        !python.is_finalising || !python.line_of || !python.code_type) {
        agent_gap(GAP_SCRIPT_FRAMES, version);
        return false;
    }
    /* A fork comes here again, and the program may have changed the variable. */
    python.uses_mimalloc |= python_is_free_threaded() || text_is_one_of(getenv("PYTHONMALLOC"), "mimalloc*");
    python.common_layout = 0;
    while (python.common_layout < COUNT_OF(common_layouts) &&
           memcmp(&python.at, &common_layouts[python.common_layout], sizeof python.at) != 0)
        python.common_layout++;
    return true;
}

bool python_is_finalising(void) { return python.is_finalising(); }
int (*python_finalising_test(void))(void) { return python.is_finalising; }
bool python_uses_mimalloc(void) { return python.uses_mimalloc; }
size_t python_header_bytes(void) { return (size_t)python.at.header_bytes; }
const void *python_int_type(void) { return python.int_type; }
bool python_is_free_threaded(void) { return python_header_bytes() > 2 * sizeof(void *); }

void *const *python_locals_of(const char *frame_object) {
    enum { LOCALS_3_9 = 360, LOCALS_3_10 = 352, FRAME_OF_OBJECT = 24, LOCALS = 72 };
    if (python.minor < 11)
        return (void *const *)(frame_object + (python.minor == 9 ? LOCALS_3_9 : LOCALS_3_10));
    return (void *const *)(FIELD(char *, frame_object, FRAME_OF_OBJECT) + LOCALS);
}

struct string {
    const char *units;
    size_t length, unit_bytes;
};

static struct string string_of(const char *object) {
    /* The bits before these say whether it is interned. Without the GIL, they have had a byte since 3.14. */
    unsigned state = BODY(uint16_t, object, STRING_STATE) >> (python.at.copies ? 8 : 2);
    if (!(state & STATE_COMPACT)) return (struct string){"?", 1, 1};
    return (struct string){object + (state & STATE_ASCII ? python.at.ascii_text : python.at.wide_text),
                           BODY(size_t, object, STRING_LENGTH), state & 7};
}

static char *put_utf8(char *end, uint32_t point) {
    /* This is how Python keeps a byte of a file name that it could not decode. */
    if (point < 0x80 || (point >= 0xdc80 && point <= 0xdcff)) return *end = (char)point, end + 1;
    int more = point < 0x800 ? 1 : point < 0x10000 ? 2 : 3;
    *end++ = (char)(0xff80 >> more | point >> 6 * more);
    while (more-- > 0) *end++ = (char)(0x80 | (point >> 6 * more & 0x3f));
    return end;
}

static const char *to_utf8(const char *object, char *buffer, size_t capacity) {
    struct string string = string_of(object);
    char *end = buffer;
    for (size_t i = 0; i < string.length && end + 5 <= buffer + capacity; i++)
        end = put_utf8(end, string.unit_bytes == 1   ? FIELD(uint8_t, string.units, i)
                            : string.unit_bytes == 2 ? FIELD(uint16_t, string.units, i * 2)
                                                     : FIELD(uint32_t, string.units, i * 4));
    *end = '\0';
    return buffer;
}

static NOINLINE uint32_t describe(const char *code, int offset, bool is_entry) {
    char name[NAME_BYTES], file[FILE_BYTES];
    int line = python.line_of(code, offset);
    to_utf8(FIELD(char *, code, python.at.name), name, sizeof name);
    to_utf8(FIELD(char *, code, python.at.file), file, sizeof file);
    /* From 3.13 a made-up frame checks what __init__ returns. */
    if (line <= 0 && !is_entry && strcmp(file, "__init__") == 0) return 0;
    if (line <= 0) line = FIELD(int, code, python.at.first_line);
    uint32_t id = scripts_frame("python", name, file, (uint32_t)line, is_entry);
    if (strcmp(name, "_engine_run_backward") == 0) scripts_note_role(id, FRAME_CALLS_BACKWARD);
    if (strcmp(name, "apply") == 0 && strstr(file, "/autograd/function.py"))
        scripts_note_role(id, FRAME_RUN_BY_BACKWARD);
    return id;
}

static NOINLINE uint64_t fingerprint_of_content(const char *code, int offset, bool is_entry) {
    const char *file = FIELD(char *, code, python.at.file), *name = FIELD(char *, code, python.at.name);
    struct string path = string_of(file);
    uint64_t tail = path.length >= 8 ? FIELD(uint64_t, path.units, path.length * path.unit_bytes - 8)
                                     : FIELD(uint8_t, path.units, 0);
    uint64_t place = (uint64_t)FIELD(uint32_t, code, python.at.first_line) << 32 | (uint32_t)offset;
    const char *lines = FIELD(char *, code, python.at.name + (python.minor < 11 ? 8 : 16));
    for (size_t i = 0; i < BODY(size_t, lines, BYTES_LENGTH) && i < HASHED_LINE_BYTES; i += 8)
        tail = scripts_mix(tail, BODY(uint64_t, lines, BYTES_DATA + i));
    return scripts_mix(
        scripts_mix((uintptr_t)code ^ (uintptr_t)file << 20, BODY(uint64_t, name, STRING_HASH)),
        scripts_mix(place * 2 + is_entry, tail));
}

/* A dead code object's address is soon another's, so the address alone won't do. */
ALWAYS_INLINE uint64_t fingerprint(const struct python_layout *at, const char *code, int offset,
                                   bool is_entry) {
    uint64_t serial = at->serial ? FIELD(uint32_t, code, at->serial) : 0;
    /* The serial numbers stop at their largest, or at 0. */
    if (UNLIKELY(serial - 1 >= UINT32_MAX - 1)) return fingerprint_of_content(code, offset, is_entry);
    return scripts_mix(((uintptr_t)code + is_entry) * 0x9e3779b97f4a7c15ull, serial << 32 | (uint32_t)offset);
}

ALWAYS_INLINE bool is_shim(const struct python_layout *at, const char *frame) {
    return at->owner && FIELD(int8_t, frame, at->owner) >= FIRST_SHIM_OWNER;
}

ALWAYS_INLINE uint32_t identify(const struct python_layout *at, const char *frame) {
    const char *code = (const char *)(FIELD(uintptr_t, frame, at->code) & ~(uintptr_t)TAG_BITS),
               *previous = FIELD(char *, frame, at->previous);
    if (UNLIKELY(!code || FIELD(void *, code, at->header_bytes + OBJECT_TYPE) != python.code_type)) return 0;
    /* The copies follow their count. */
    const char *bytecode = at->copies
                               ? FIELD(char **, code, at->copies)[1 + FIELD(int32_t, frame, at->copy_index)]
                               : code + at->bytecode;
    int offset = at->bytecode ? (int)(FIELD(char *, frame, at->instruction) - bytecode)
                              : FIELD(int, frame, at->instruction) * (python.minor == 10 ? 2 : 1);
    bool is_entry =
        at->is_entry ? FIELD(uint8_t, frame, at->is_entry) : !at->owner || !previous || is_shim(at, previous);
    uint64_t hash = fingerprint(at, code, offset, is_entry);
    uint32_t id = scripts_recall(hash);
    if (UNLIKELY(!id) && (id = describe(code, offset, is_entry))) scripts_remember(hash, id);
    return id;
}

ALWAYS_INLINE size_t read_frames(const struct python_layout *at, const char *state, uint32_t *frames) {
    const char *frame = FIELD(char *, state, at->current);
    /* The state may have been freed and reused since it was asked for, and then that word is no frame. */
    __atomic_thread_fence(__ATOMIC_ACQUIRE);
    if (UNLIKELY(python.is_finalising())) return 0;
    if (frame && at->in_c_frame >= 0) frame = FIELD(char *, frame, at->in_c_frame);
    size_t count = 0;
    for (; frame && count < SCRIPT_MAX_FRAMES; frame = FIELD(char *, frame, at->previous))
        if (!is_shim(at, frame) && (frames[count] = identify(at, frame))) count++;
    return count;
}

size_t python_read_frames(uint32_t *frames) {
    /* Finalising frees the states of daemon threads, which may still be running native code. */
    const char *state = python.is_finalising() ? NULL : python.thread_state();
    if (!state) return 0;
    /* Constant offsets halve the loop. Before 3.12 there are no serial numbers, and hashing costs more. */
    switch (python.common_layout) {
    case 0: return read_frames(&common_layouts[0], state, frames);
    case 1: return read_frames(&common_layouts[1], state, frames);
    case 2: return read_frames(&common_layouts[2], state, frames);
    default: return read_frames(&python.at, state, frames);
    }
}
