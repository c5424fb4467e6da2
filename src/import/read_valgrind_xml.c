/* The elements of Memcheck's XML. */
#include <stdlib.h>

#include "import/readers.h"
#include "import/scan.h"
#include "import/xml.h"

static void begin(struct xml_state *state, const char *name) {
    if (text_is(name, "argv")) state->in_arguments = true, *state->command = '\0';
}

static bool end_frame_field(struct xml_state *state, const char *name, char *text) {
    if (text_is(name, "line")) return scan_number(text, &state->line);
    if (text_is(name, "ip")) state->offset = (int64_t)(strtoull(text, NULL, 16) & 0xfff);
    char *field = text_is(name, "fn")     ? state->function
                  : text_is(name, "obj")  ? state->module
                  : text_is(name, "dir")  ? state->folder
                  : text_is(name, "file") ? state->file
                                          : NULL;
    if (field) memcpy(field, text, strlen(text) + 1);
    return field;
}

static void end_frame(struct xml_state *state, struct log_process *process) {
    char path[2 * XML_FIELD_BYTES];
    snprintf(path, sizeof path, "%s%s%s", state->folder, *state->folder ? "/" : "", state->file);
    log_add_frame(state->log, process,
                  (struct log_frame){state->function, *state->file ? path : NULL, state->module, state->line,
                                     *state->file ? 0 : state->offset});
}

static void end(struct xml_state *state, const char *name, char *text) {
    int64_t number;
    if (end_frame_field(state, name, text)) return;
    if (text_is(name, "pid") && scan_number(text, &number)) state->pid = (int)(number & INT32_MAX);
    if (text_is(name, "protocoltool") && !text_is(text, "memcheck"))
        state->log->other_tool = "another Valgrind tool";
    if (state->in_arguments && text_is_one_of(name, "exe arg")) {
        size_t length = strlen(state->command);
        snprintf(state->command + length, sizeof state->command - length, "%s%s", length ? " " : "", text);
    }
    if (!text_is_one_of(name, "frame stack error kind text what argv state signo suppcounts")) return;

    struct log_process *process = log_process(state->log, TOOL_VALGRIND, state->pid);
    if (text_is(name, "frame")) end_frame(state, process);
    if (text_is_one_of(name, "stack error kind")) log_end_record(state->log, process);
    if (text_is(name, "kind") && !(state->in_leak = text_starts_with(text, "Leak_"))) process->other_errors++;
    if (text_is_one_of(name, "text what") && state->in_leak) valgrind_read_loss(state->log, text, state->pid);
    if (text_is(name, "argv"))
        state->in_arguments = false, valgrind_set_command(state->log, process, state->command);
    if (text_is(name, "state")) process->has_banner = true;
    if (text_is(name, "state") && text_is(text, "RUNNING")) valgrind_read_banner(state->log, process);
    if (text_is(name, "signo") && scan_number(text, &number)) process->signal = (int)(number & 127);
    /* XML has no leak summary, but it always lists the leaks, and this comes after them. */
    if (text_is(name, "suppcounts") && !state->log->other_tool)
        process->has_end = process->has_summary = true;
}

const struct xml_dialect valgrind_xml = {"valgrindoutput", "<error> <suppcounts>", begin, end};
