/* Suppression rules: Valgrind's, LeakSanitizer's and culeak's own. See docs/suppressions.md. */
#pragma once

#include "model/report.h"

struct frame_pattern {
    enum { PATTERN_FUNCTION, PATTERN_OBJECT, PATTERN_SOURCE, PATTERN_ANY_NAME, PATTERN_ANY_FRAMES } type;
    const char *glob;
    const char *plain_glob; /* For a function, as culeak would spell it. */
    int64_t line;
};

struct rule {
    const char *label; /* "app.supp:12: its name" */
    enum { SCOPE_IMPORTED, SCOPE_KIND, SCOPE_GPU, SCOPE_MISUSE, SCOPE_ANY } scope;
    enum kind kind;
    unsigned states; /* Bits by state. */
    ARRAY(struct frame_pattern) frames;
    bool is_used;
};
typedef ARRAY(struct rule) rule_array;

/* Reports a syntax error, with its line. */
bool rules_read(struct arena *arena, rule_array *rules, const char *path);

/* Turns Valgrind's "definite,possible", "all" or "none" into bits by reach. */
bool rules_parse_leak_kinds(const char *text, unsigned *reaches);

/* Whether the stack fits; the scope and the states are not looked at. */
bool rule_matches_stack(const struct rule *rule, const struct finding *finding);

/* The glob for the names that culeak shows, from one for the linker's. */
const char *rule_plain_glob(struct arena *arena, const char *glob);

/* Removes the findings that match, and says so in the report's notes. */
void rules_apply(rule_array rules, struct report *report);
