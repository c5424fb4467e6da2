/* The report formats. Each renders the same findings. */
#pragma once

#include <stdio.h>

#include "analysis/findings.h"

struct style {
    bool lists_all, uses_colour;
    const char *capture_path; /* For the hint at the end; may be NULL. */
    bool capture_is_new;
};

bool style_wants_colour(FILE *stream);

typedef void report_writer(FILE *file, const struct report *report, const struct style *style);
report_writer report_write_text, report_write_json, report_write_html, report_write_sarif, report_write_junit,
    report_write_pprof, report_write_issue;

struct format {
    const char *name;
    report_writer *write;
};

/* Text comes first, and a null name last. */
extern const struct format report_formats[];
const struct format *format_named(const char *name);

/* The user's text as valid UTF-8. For a terminal, control characters are made visible too. */
const char *text_made_valid(struct arena *arena, const char *text, bool for_terminal);
