/* Reads CPython's frames by their offsets. The public calls for that need the GIL, and waiting for it inside
 * an allocator deadlocks. */
#include <stdlib.h>
#include <string.h>

#include "agent/frames/interpreters.h"
#include "agent/loader/exports.h"

enum { OLDEST_MINOR = 9, NAME_BYTES = 128, FILE_BYTES = 512 };

/* Byte offsets in 64-bit builds with the GIL. 0 for `owner`, `is_entry`, `bytecode` and `serial` means none.
 */
static const struct layout {
    uint8_t current;   /* In the thread state. */
    int8_t in_c_frame; /* Or -1, where the thread state points straight at the frame. */
    uint8_t previous, code, instruction, owner, is_entry; /* In a frame. */
    uint8_t first_line, file, name, bytecode;             /* In a code object. */
    uint8_t ascii_text, wide_text;                        /* In a string. */
    uint8_t serial;                                       /* In a code object. */
} layouts[] = {
    {24, -1, 24, 32, 104, 0, 0, 40, 104, 112, 0, 48, 72, 0},   /* 3.9 */
    {24, -1, 24, 32, 96, 0, 0, 40, 104, 112, 0, 48, 72, 0},    /* 3.10 */
    {56, 8, 48, 32, 56, 69, 68, 72, 112, 120, 184, 48, 72, 0}, /* 3.11 */
    {56, 0, 8, 0, 56, 70, 0, 68, 112, 120, 192, 40, 56, 92},   /* 3.12 */
    {72, -1, 8, 0, 56, 70, 0, 68, 112, 120, 200, 40, 56, 92},  /* 3.13 */
    {72, -1, 8, 0, 56, 74, 0, 68, 112, 120, 208, 40, 56, 92},  /* 3.14 */
};

enum { OBJECT_TYPE = 8, STRING_LENGTH = 16, STRING_HASH = 24, STRING_STATE = 32 };
enum { BYTES_LENGTH = 16, BYTES_DATA = 32, HASHED_LINE_BYTES = 32 };
enum { STATE_KIND_SHIFT = 2, STATE_COMPACT = 32, STATE_ASCII = 64, FIRST_SHIM_OWNER = 3, TAG_BITS = 3 };

static struct {
    struct layout at;
    unsigned minor;
    const void *code_type;
    const void *(*thread_state)(void);
    int (*is_finalising)(void);
    int (*line_of)(const void *code, int offset);
} python;

bool python_attach(const struct module *module) {
    const char *(*get_version)(void) = exports_find(module, "Py_GetVersion");
    if (!get_version) return false;
    char version[48] = "Python ", *end = version + strlen(version);
    const char *full = get_version();
    for (; *full && *full != ' ' && end < version + 24; full++) *end++ = *full;
    unsigned long minor = text_starts_with(version, "Python 3.") ? strtoul(version + 9, NULL, 10) : 0;
    /* Only these builds have these symbols, and their objects have larger headers. */
    bool is_free_threaded = exports_find(module, "_Py_DecRefShared"),
         traces_references = minor < 13 && exports_find(module, "_Py_ForgetReference");
    if (is_free_threaded) os_put_text(end, ", free-threaded");
    python.thread_state = exports_find(module, "PyGILState_GetThisThreadState");
    python.is_finalising = exports_find(module, minor < 13 ? "_Py_IsFinalizing" : "Py_IsFinalizing");
    python.line_of = exports_find(module, "PyCode_Addr2Line");
    python.code_type = exports_find(module, "PyCode_Type");
    if (minor - OLDEST_MINOR >= COUNT_OF(layouts) || is_free_threaded || traces_references ||
        !python.thread_state || !python.is_finalising || !python.line_of || !python.code_type) {
        agent_gap(GAP_SCRIPT_FRAMES, version);
        return false;
    }
    python.minor = (unsigned)minor;
    python.at = layouts[minor - OLDEST_MINOR];
    return true;
}

bool python_is_finalising(void) { return python.is_finalising(); }

struct string {
    const char *units;
    size_t length, unit_bytes;
};

static struct string string_of(const char *object) {
    unsigned state = FIELD(uint8_t, object, STRING_STATE);
    if (!(state & STATE_COMPACT)) return (struct string){"?", 1, 1};
    return (struct string){object + (state & STATE_ASCII ? python.at.ascii_text : python.at.wide_text),
                           FIELD(size_t, object, STRING_LENGTH), state >> STATE_KIND_SHIFT & 7};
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
    return scripts_frame("python", name, file, (uint32_t)line, is_entry);
}

static NOINLINE uint64_t fingerprint_of_content(const char *code, int offset, bool is_entry) {
    const char *file = FIELD(char *, code, python.at.file), *name = FIELD(char *, code, python.at.name);
    struct string path = string_of(file);
    uint64_t tail = path.length >= 8 ? FIELD(uint64_t, path.units, path.length * path.unit_bytes - 8)
                                     : FIELD(uint8_t, path.units, 0);
    uint64_t place = (uint64_t)FIELD(uint32_t, code, python.at.first_line) << 32 | (uint32_t)offset;
    const char *lines = FIELD(char *, code, python.at.name + (python.minor < 11 ? 8 : 16));
    for (size_t i = 0; i < FIELD(size_t, lines, BYTES_LENGTH) && i < HASHED_LINE_BYTES; i += 8)
        tail = scripts_mix(tail, FIELD(uint64_t, lines, BYTES_DATA + i));
    return scripts_mix(
        scripts_mix((uintptr_t)code ^ (uintptr_t)file << 20, FIELD(uint64_t, name, STRING_HASH)),
        scripts_mix(place * 2 + is_entry, tail));
}

/* A dead code object's address is soon another's, so the address alone won't do. */
ALWAYS_INLINE uint64_t fingerprint(const struct layout *at, const char *code, int offset, bool is_entry) {
    uint64_t serial = at->serial ? FIELD(uint32_t, code, at->serial) : 0;
    /* The serial numbers stop at their largest, or at 0. */
    if (UNLIKELY(serial - 1 >= UINT32_MAX - 1)) return fingerprint_of_content(code, offset, is_entry);
    return scripts_mix(((uintptr_t)code + is_entry) * 0x9e3779b97f4a7c15ull, serial << 32 | (uint32_t)offset);
}

ALWAYS_INLINE bool is_shim(const struct layout *at, const char *frame) {
    return at->owner && FIELD(int8_t, frame, at->owner) >= FIRST_SHIM_OWNER;
}

ALWAYS_INLINE uint32_t identify(const struct layout *at, const char *frame) {
    const char *code = (const char *)(FIELD(uintptr_t, frame, at->code) & ~(uintptr_t)TAG_BITS),
               *previous = FIELD(char *, frame, at->previous);
    if (UNLIKELY(!code || FIELD(void *, code, OBJECT_TYPE) != python.code_type)) return 0;
    int offset = at->bytecode ? (int)(FIELD(char *, frame, at->instruction) - (code + at->bytecode))
                              : FIELD(int, frame, at->instruction) * (python.minor == 10 ? 2 : 1);
    bool is_entry =
        at->is_entry ? FIELD(uint8_t, frame, at->is_entry) : !at->owner || !previous || is_shim(at, previous);
    uint64_t hash = fingerprint(at, code, offset, is_entry);
    uint32_t id = scripts_recall(hash);
    if (UNLIKELY(!id) && (id = describe(code, offset, is_entry))) scripts_remember(hash, id);
    return id;
}

ALWAYS_INLINE size_t read_frames(const struct layout *at, const char *state, uint32_t *frames) {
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
    switch (python.minor) {
    case 12: return read_frames(&layouts[12 - OLDEST_MINOR], state, frames);
    case 13: return read_frames(&layouts[13 - OLDEST_MINOR], state, frames);
    case 14: return read_frames(&layouts[14 - OLDEST_MINOR], state, frames);
    default: return read_frames(&python.at, state, frames);
    }
}
