/* The elements of compute-sanitizer's XML. A record's <text> is the first line that the text log has for it.
 */
#include <stdlib.h>

#include "import/readers.h"
#include "import/scan.h"
#include "import/xml.h"

static struct log_process *process_of(const struct xml_state *state) {
    struct log_process *process = log_process(state->log, TOOL_SANITIZER, 0);
    process->has_banner = process->is_sanitizer_xml = true;
    return process;
}

static void begin(struct xml_state *state, const char *name) {
    if (state->is_recognised) process_of(state);
    if (text_is(name, "hostStack")) state->in_host_stack = true;
}

static void end_in_host_stack(struct xml_state *state, const char *name, char *text) {
    char *field = text_is(name, "func")     ? state->function
                  : text_is(name, "module") ? state->module
                  : text_is(name, "path")   ? state->file
                                            : NULL;
    if (field) memcpy(field, text, strlen(text) + 1);
    if (text_is(name, "line")) scan_number(text, &state->line);
    if (text_is(name, "pc")) state->offset = (int64_t)(strtoull(text, NULL, 16) & INT64_MAX);
    if (text_is(name, "frame"))
        log_add_frame(
            state->log, process_of(state),
            (struct log_frame){state->function, state->file, state->module, state->line, state->offset});
    state->in_host_stack = !text_is(name, "hostStack");
}

static void end(struct xml_state *state, const char *name, char *text) {
    if (state->in_host_stack) return end_in_host_stack(state, name, text);
    /* Other people's XML has a <record> too. */
    state->is_recognised |= text_is(name, "kind") && text_is_one_of(text, "Leak Api Precise");
    if (!state->is_recognised || !text_is_one_of(name, "kind text record")) return;
    struct log_process *process = process_of(state);
    char *rest;
    log_end_record(state->log, process);
    if (text_is(name, "kind")) {
        state->in_leak = strcasestr(text, "leak");
        process->xml_records++;
    } else if (text_is(name, "record")) {
        /* A leak whose text is missing must not pass in silence. */
        process->other_leaks += state->in_leak;
        state->in_leak = false;
    } else if ((rest = scan_word(text, "Leaked "))) {
        sanitizer_read_leak(state->log, process, rest);
        state->in_leak = false;
    } else if ((rest = scan_word(text, "Program hit"))) {
        sanitizer_read_failed_call(state->log, process, rest);
    } else {
        process->other_errors += !state->in_leak;
    }
}

const struct xml_dialect sanitizer_xml = {"ComputeSanitizerOutput", "<record>", begin, end};
