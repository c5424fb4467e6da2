#include "report/formats.h"

const struct format report_formats[] = {{"text", report_write_text}, {"json", report_write_json}, {0}};

const struct format *format_named(const char *name) {
    for (const struct format *format = report_formats; format->name; format++)
        if (text_is(name, format->name)) return format;
    return NULL;
}
