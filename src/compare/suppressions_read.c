/* Reads suppression files. Each entry shows its own syntax, so no option names the format. */
#include <inttypes.h>
#include <stdlib.h>

#include "compare/suppressions.h"
#include "import/lines.h"

enum { MAX_FILE_MIB = 16, MAX_RULE_FRAMES = 1000 };

struct reader {
    struct arena *arena;
    struct lines *lines;
    const char *path;
    bool is_past_limit;
};

static bool reject(const struct reader *reader, const char *expected, const char *line) {
    return fail("%s:%" PRId64 ": expected %s, not '%.80s'", reader->path, reader->lines->number, expected,
                line);
}

static bool check_limits(const struct reader *reader) {
    const struct lines *lines = reader->lines;
    if (lines->read_bytes > lines->limit_bytes)
        return fail("%s is larger than a file of rules can be (%d MiB)", reader->path, MAX_FILE_MIB);
    return !lines->is_unfinished || fail("%s:%" PRId64 ": a line must be shorter than %d KiB", reader->path,
                                         lines->number, LINES_LONGEST_BYTES >> 10);
}

/* Rules that were copied out of a Valgrind log may have kept its prefix. */
static char *next_line(struct reader *reader) {
    for (;;) {
        char *line = lines_next(reader->lines);
        reader->is_past_limit = !check_limits(reader);
        if (!line || reader->is_past_limit) return NULL;
        int prefix_length = 0;
        if (sscanf(line, "==%*[0-9]==%n", &prefix_length) == 0) line = text_trim(line + prefix_length);
        if (*line && *line != '#') return line;
    }
}

static char *after(char *line, const char *prefix) {
    return text_starts_with(line, prefix) ? text_trim(line + strlen(prefix)) : NULL;
}

bool rules_parse_leak_kinds(const char *text, unsigned *reaches) {
    static const char *const names[REACH_COUNT] = {"definite", "indirect", "possible", "reachable"};
    SCRATCH_ARENA(scratch);
    char *rest = arena_copy(&scratch, text);
    *reaches = 0;
    for (char *word; (word = strsep(&rest, ","));) {
        word = text_trim(word);
        unsigned bits = text_is(word, "all") ? (1u << REACH_COUNT) - 1 : 0;
        for (unsigned reach = 0; reach < REACH_COUNT; reach++)
            bits |= text_is(word, names[reach]) ? 1u << reach : 0;
        if (!bits && !text_is(word, "none")) return false;
        *reaches |= bits;
    }
    return true;
}

static unsigned states_of(unsigned reaches) {
    unsigned kept = 1u << STATE_REACHABLE | 1u << STATE_RELEASED | 1u << STATE_UNSCANNED;
    return (reaches >> REACH_LOST & 1 ? 1u << STATE_LOST | 1u << STATE_RECLAIMED : 0) |
           (reaches >> REACH_POSSIBLE & 1 ? 1u << STATE_POSSIBLE : 0) |
           (reaches >> REACH_REACHABLE & 1 ? kept : 0);
}

static bool read_scope(struct rule *rule, const char *word) {
    rule->scope = text_is(word, "gpu")      ? SCOPE_GPU
                  : text_is(word, "misuse") ? SCOPE_MISUSE
                  : text_is(word, "any")    ? SCOPE_ANY
                                            : SCOPE_KIND;
    while (rule->scope == SCOPE_KIND && rule->kind < KIND_COUNT && !text_is(word, kind_name(rule->kind)))
        rule->kind++;
    return rule->kind < KIND_COUNT;
}

static bool read_frame(struct reader *reader, struct rule *rule, char *line) {
    struct frame_pattern pattern = {.type = PATTERN_ANY_FRAMES};
    char *glob = NULL, *colon;
    if (rule->frames.count == MAX_RULE_FRAMES)
        return fail("%s:%" PRId64 ": a rule can have at most %d frames", reader->path, reader->lines->number,
                    MAX_RULE_FRAMES);
    if ((glob = after(line, "fun:"))) {
        pattern =
            (struct frame_pattern){PATTERN_FUNCTION, .plain_glob = rule_plain_glob(reader->arena, glob)};
    } else if ((glob = after(line, "obj:"))) {
        pattern.type = PATTERN_OBJECT;
    } else if ((glob = after(line, "src:"))) {
        pattern.type = PATTERN_SOURCE;
        if ((colon = strrchr(glob, ':'))) *colon = '\0', pattern.line = strtoll(colon + 1, NULL, 10);
    } else if (!text_is(line, "...")) {
        return reject(reader, "fun:, obj:, src:, ... or }", line);
    }
    pattern.glob = arena_copy(reader->arena, glob);
    *ARRAY_ADD(reader->arena, rule->frames) = pattern;
    return true;
}

static bool read_block(struct reader *reader, rule_array *rules) {
    struct rule rule = {.states = ~0u};
    int64_t first_line = reader->lines->number;
    bool is_about_leaks = true;
    char *line, *value;
    for (int index = 0; (line = next_line(reader)); index++) {
        unsigned reaches;
        if (text_is(line, "}") && index >= 2) {
            if (is_about_leaks && !rule.frames.count) return reject(reader, "at least one frame", line);
            if (is_about_leaks) *ARRAY_ADD(reader->arena, *rules) = rule;
            return true;
        }
        if (text_is(line, "{")) return reject(reader, "the } of the rule before", line);
        if (index == 0) {
            if (text_is(line, "}")) return reject(reader, "the rule's name", line);
            rule.label = arena_format(reader->arena, "%s:%" PRId64 ": %s", reader->path, first_line, line);
        } else if (index == 1 && (value = after(line, "culeak:"))) {
            if (!read_scope(&rule, value))
                return reject(reader, "gpu, misuse, any or a kind such as device", value);
        } else if (index == 1) {
            if (!(value = strchr(line, ':')) || text_is_one_of(line, "fun:* obj:* src:* match-leak-kinds:*"))
                return reject(reader, "Memcheck:Leak or the like, after a line with the rule's name", line);
            value = text_trim(value + 1);
            bool is_memchecks = strcasestr(line, "memcheck");
            if (is_memchecks &&
                !text_is_one_of(value, "Leak Addr* Value* Cond Jump Param Free Overlap Mempool CoreMem "
                                       "User Fishy* Realloc* Bad* Size* Unsafe*"))
                return reject(reader, "a kind of Memcheck error, such as Leak", value);
            is_about_leaks = is_memchecks && text_is(value, "Leak");
        } else if (is_about_leaks && (value = after(line, "match-leak-kinds:"))) {
            if (!rules_parse_leak_kinds(value, &reaches))
                return reject(reader, "definite, indirect, possible, reachable, all or none", value);
            rule.states = states_of(reaches);
        } else if (is_about_leaks && !read_frame(reader, &rule, line)) {
            return false;
        }
    }
    if (reader->is_past_limit) return false;
    return fail("%s:%" PRId64 ": the rule that begins here has no closing }", reader->path, first_line);
}

/* LeakSanitizer's patterns match anywhere in a name, unless ^ or $ anchors them. */
static bool read_one_liner(struct reader *reader, rule_array *rules, char *line) {
    if (text_is_one_of(line, "interceptor_* odr_violation:* race* deadlock:* mutex:* thread:* signal:* "
                             "called_from_lib:* vptr_check:*"))
        return true;
    struct rule rule = {.states = ~0u, .scope = text_starts_with(line, "gpu-") ? SCOPE_GPU : SCOPE_IMPORTED};
    char *text = after(line, rule.scope == SCOPE_GPU ? "gpu-leak:" : "leak:");
    if (!text || !*text) return reject(reader, "{, leak:PATTERN or gpu-leak:PATTERN", line);
    rule.label = arena_format(reader->arena, "%s:%" PRId64 ": %s", reader->path, reader->lines->number, line);
    const char *start = *text == '^' ? "" : "*", *end = text[strlen(text) - 1] == '$' ? "" : "*";
    text += !*start;
    if (!*end && *text) text[strlen(text) - 1] = '\0';
    /* culeak's names have no parameter lists. */
    const char *parameters = strrchr(text, '(');
    struct frame_pattern pattern = {PATTERN_ANY_NAME,
                                    .glob = arena_format(reader->arena, "%s%s%s", start, text, end)};
    pattern.plain_glob = parameters && parameters > text
                             ? arena_format(reader->arena, "%s%.*s", start, (int)(parameters - text), text)
                             : pattern.glob;
    ARRAY_ADD(reader->arena, rule.frames)->type = PATTERN_ANY_FRAMES;
    *ARRAY_ADD(reader->arena, rule.frames) = pattern;
    *ARRAY_ADD(reader->arena, *rules) = rule;
    return true;
}

bool rules_read(struct arena *arena, rule_array *rules, const char *path) {
    struct reader reader = {.arena = arena, .lines = lines_open(arena, path), .path = path};
    if (!reader.lines) return false;
    reader.lines->limit_bytes = MAX_FILE_MIB << 20;
    bool is_good = true;
    for (char *line; is_good && (line = next_line(&reader));) {
        /* compute-sanitizer's XML has rules for API errors, races and uninitialised reads, and none for
         * leaks. */
        if (text_starts_with(line, "<ComputeSanitizerOutput")) break;
        if (text_starts_with(line, "<?xml")) continue;
        is_good = text_is(line, "{") ? read_block(&reader, rules) : read_one_liner(&reader, rules, line);
    }
    return lines_close(reader.lines, path) && is_good && !reader.is_past_limit;
}
