/* The report formats. Each renders the same findings. */
#pragma once

#include <stdio.h>

#include "base/valid_text.h"
#include "model/report.h"

struct style {
    bool lists_all, uses_colour;
    const char *capture_path; /* For the hint at the end; may be NULL. */
    bool capture_is_new;
};

bool style_wants_colour(FILE *stream);

typedef void report_writer(FILE *file, const struct report *report, const struct style *style);
report_writer report_write_text, report_write_json, report_write_html, report_write_sarif, report_write_junit,
    report_write_pprof, report_write_issue;

/* A rule that matches the finding, wherever its lines move. */
void report_write_suppression(FILE *file, const struct finding *finding);

struct format {
    const char *name;
    report_writer *write;
};

/* Text comes first, and a null name last. */
extern const struct format report_formats[];
const struct format *format_named(const char *name);
