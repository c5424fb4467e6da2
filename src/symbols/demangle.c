#include <setjmp.h>

#include "base/time_limit.h"
#include "symbols/symbols.h"

/* A symbol can refer back to its own parts, so a few hundred bytes can stand for terabytes. The demangler
 * also searches them without printing, so its time is limited too. Real names take under a millisecond. */
enum { MAX_DEMANGLED_BYTES = 64 << 10, MAX_MILLISECONDS = 100, HARMLESS_REFERENCES = 16 };

/* libsupc++'s __cxa_demangle without the heap: it hands over the name in pieces, and can be left at any. */
// NOLINTNEXTLINE(bugprone-reserved-identifier): no header declares it.
int __gcclibcxx_demangle_callback(const char *symbol, void (*take)(const char *, size_t, void *),
                                  void *state);

struct demangling {
    const char *symbol;
    bool succeeded;
    jmp_buf too_long;
    size_t length;
    char name[MAX_DEMANGLED_BYTES + 1];
};

static void take_piece(const char *piece, size_t length, void *state) {
    struct demangling *demangling = state;
    if (length > MAX_DEMANGLED_BYTES - demangling->length) longjmp(demangling->too_long, 1);
    memcpy(demangling->name + demangling->length, piece, length);
    demangling->length += length;
    demangling->name[demangling->length] = '\0';
}

static void run_demangler(void *state) {
    struct demangling *demangling = state;
    if (setjmp(demangling->too_long)) return;
    demangling->succeeded = __gcclibcxx_demangle_callback(demangling->symbol, take_piece, demangling) == 0;
}

/* At most: each begins with one of two letters, and can no more than double the work. */
static size_t count_references(const char *symbol) {
    size_t count = 0;
    for (; *symbol; symbol++) count += *symbol == 'S' || *symbol == 'T';
    return count;
}

static bool demangle(const char *symbol, struct demangling *demangling) {
    demangling->symbol = symbol;
    demangling->succeeded = false;
    demangling->length = 0;
    demangling->name[0] = '\0';
    if (count_references(symbol) <= HARMLESS_REFERENCES)
        run_demangler(demangling);
    else
        time_limit_run(run_demangler, demangling, MAX_MILLISECONDS);
    return demangling->succeeded;
}

void symbols_cut_parameters(char *name) {
    char *end = strrchr(name, ')');
    if (!end || strpbrk(end, ":>}")) return; /* They belong to something that the name lies in. */
    for (int depth = 0; end > name; end--) {
        depth += (*end == ')') - (*end == '(');
        if (depth > 0) continue;
        *end = '\0';
        return;
    }
}

/* Only a template's name begins with its return type. */
static const char *skip_return_type(const char *name) {
    const char *start = name, *keyword = strstr(name, "operator");
    if (!*name || name[strlen(name) - 1] != '>') return name;
    int depth = 0;
    for (const char *at = name; *at && at != keyword; at++) {
        depth += (strchr("<({", *at) != NULL) - (strchr(">)}", *at) != NULL);
        if (*at == ' ' && depth == 0) start = at + 1;
    }
    return start;
}

const char *symbols_plain_name(struct arena *arena, const char *symbol) {
    if (!symbol || !*symbol) return NULL;
    /* foo@GLIBC_2.2.5, foo.constprop.0 and foo.cold are all foo. But Go's names have dots of their own. */
    char *bare = arena_copy_part(arena, symbol, 1 + strcspn(symbol + 1, "@"));
    const char *suffix = strrchr(bare + 1, '.');
    if (suffix && (text_starts_with(bare, "_Z") || !suffix[1 + strspn(suffix + 1, "0123456789")] ||
                   text_is_one_of(suffix, ".cold .localalias .resolver .default .avx* .sse* .arch_*")))
        *strchr(bare + 1, '.') = '\0';
    struct demangling demangling;
    if (!text_starts_with(bare, "_Z") || !demangle(bare, &demangling)) return bare;
    symbols_cut_parameters(demangling.name);
    return arena_copy(arena, skip_return_type(demangling.name));
}
