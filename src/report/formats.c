#include "report/formats.h"

const struct format report_formats[] = {
    {"text", report_write_text},   {"json", report_write_json},
    {"html", report_write_html},   {"sarif", report_write_sarif},
    {"junit", report_write_junit}, {"pprof", report_write_pprof},
    {"issue", report_write_issue}, {0},
};

const struct format *format_named(const char *name) {
    for (const struct format *format = report_formats; format->name; format++)
        if (text_is(name, format->name)) return format;
    return NULL;
}
