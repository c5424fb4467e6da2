/* From facts about a finding to its verdict and the words that explain it. */
#pragma once

#include "analysis/origin.h"

struct facts {
    struct arena *arena; /* For the arrays of a finding that is not yet in the report. */
    const struct origin *origin;
    unsigned site_flags;
    int64_t evidence_offset;
    bool in_interpreter;
    bool only_nvidia_points;
    const char *driver_name;
    const char *program; /* Its file's name. An installed one, such as a shell, takes its losses with it. */
    bool call_may_be_single; /* The user may have called the library only once from there. */
};

/* Needs the finding's kind, state, owner, amount, growth, stack and path. May correct the owner. */
void judge_finding(struct report *report, struct finding *finding, const struct facts *facts);

/* Sets `known` and the evidence if the finding is a known pattern. Returns whether that makes it harmless. */
bool known_recognise(struct report *report, struct finding *finding, const struct facts *facts);

/* `meant` is the allocation that the release was meant for, or NULL. */
void judge_failed_release(struct report *report, struct finding *finding, const struct origin *meant,
                          int64_t offset);

/* "the global cache -> a block from add_item (app.c:12)", or NULL if nothing is known to hold it. */
const char *judge_describe_path(struct arena *arena, const struct root_path *path);

#define REPORT_FORMAT(report, ...) report_text_copy(report, arena_format(&scratch, __VA_ARGS__))
