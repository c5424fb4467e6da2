/* Memcheck's XML. A paste may be cut anywhere, or hold several documents, so after a syntax error the reader
 * starts afresh at the next <error>. */
#include <expat.h>
#include <stdlib.h>

#include "base/valid_text.h"
#include "import/readers.h"
#include "import/scan.h"

/* expat keeps every open element, every name and an unfinished token, so it is restarted now and then. */
enum { FIELD_BYTES = 1024, MAX_DEPTH = 16, RESTART_BYTES = 4 << 20, GIVE_UP_BYTES = 8 << 20 };

struct xml_reader {
    struct log *log;
    XML_Parser parser;
    size_t fed_bytes, text_length;
    int depth, pid;
    bool is_finished, in_arguments, in_leak;
    char text[FIELD_BYTES], function[FIELD_BYTES], module[FIELD_BYTES], folder[FIELD_BYTES],
        file[FIELD_BYTES];
    char command[4 * FIELD_BYTES];
    int64_t line, offset;
};

static void on_start(void *data, const char *name, const char **attributes) {
    struct xml_reader *reader = data;
    if (++reader->depth > MAX_DEPTH) XML_StopParser(reader->parser, false);
    reader->text_length = 0;
    if (text_is(name, "argv")) reader->in_arguments = true, *reader->command = '\0';
    if (!text_is(name, "frame")) return;
    *reader->function = *reader->module = *reader->folder = *reader->file = '\0';
    reader->line = reader->offset = 0;
}

static void on_text(void *data, const char *text, int length) {
    struct xml_reader *reader = data;
    size_t room = FIELD_BYTES - 1 - reader->text_length,
           taken = (size_t)length < room ? (size_t)length : room;
    memcpy(reader->text + reader->text_length, text, taken);
    reader->text_length += taken;
}

static bool end_frame_field(struct xml_reader *reader, const char *name, char *text) {
    char *field = text_is(name, "fn")     ? reader->function
                  : text_is(name, "obj")  ? reader->module
                  : text_is(name, "dir")  ? reader->folder
                  : text_is(name, "file") ? reader->file
                                          : NULL;
    if (field) return memcpy(field, text, strlen(text) + 1);
    if (text_is(name, "line")) return scan_number(text, &reader->line);
    if (text_is(name, "ip")) reader->offset = (int64_t)(strtoull(text, NULL, 16) & 0xfff);
    return false;
}

static void end_frame(struct xml_reader *reader, struct log_process *process) {
    char path[2 * FIELD_BYTES];
    snprintf(path, sizeof path, "%s%s%s", reader->folder, *reader->folder ? "/" : "", reader->file);
    log_add_frame(reader->log, process,
                  (struct log_frame){reader->function, *reader->file ? path : NULL, reader->module,
                                     reader->line, *reader->file ? 0 : reader->offset});
}

static void on_end(void *data, const char *name) {
    struct xml_reader *reader = data;
    reader->text[reader->text_length] = '\0';
    reader->text_length = 0;
    reader->is_finished = --reader->depth == 0;
    char *text = text_trim(reader->text);
    int64_t number;
    if (end_frame_field(reader, name, text)) return;
    if (text_is(name, "pid") && scan_number(text, &number)) reader->pid = (int)(number & INT32_MAX);
    if (text_is(name, "protocoltool") && !text_is(text, "memcheck"))
        reader->log->other_tool = "another Valgrind tool";
    if (reader->in_arguments && text_is_one_of(name, "exe arg")) {
        size_t length = strlen(reader->command);
        snprintf(reader->command + length, sizeof reader->command - length, "%s%s", length ? " " : "", text);
    }
    if (!text_is_one_of(name, "frame stack error kind text what argv state signo suppcounts")) return;

    struct log_process *process = log_process(reader->log, TOOL_VALGRIND, reader->pid);
    if (text_is(name, "frame")) end_frame(reader, process);
    if (text_is_one_of(name, "stack error kind")) log_end_record(reader->log, process);
    if (text_is(name, "kind") && !(reader->in_leak = text_starts_with(text, "Leak_")))
        process->other_errors++;
    if (text_is_one_of(name, "text what") && reader->in_leak)
        valgrind_read_loss(reader->log, text, reader->pid);
    if (text_is(name, "argv"))
        reader->in_arguments = false, valgrind_set_command(reader->log, process, reader->command);
    if (text_is(name, "state")) process->has_banner = true;
    if (text_is(name, "state") && text_is(text, "RUNNING")) valgrind_read_banner(reader->log, process);
    if (text_is(name, "signo") && scan_number(text, &number)) process->signal = (int)(number & 127);
    /* XML has no leak summary, but it always lists the leaks, and this comes after them. */
    if (text_is(name, "suppcounts") && !reader->log->other_tool)
        process->has_end = process->has_summary = true;
}

static void stop(struct xml_reader *reader) {
    if (reader->parser) XML_ParserFree(reader->parser);
    reader->parser = NULL;
}

static void feed(struct xml_reader *reader, const char *text) {
    SCRATCH_ARENA(scratch);
    text = text_made_valid(&scratch, text, true);
    reader->fed_bytes += strlen(text);
    if (XML_Parse(reader->parser, text, (int)strlen(text), false) != XML_STATUS_OK || reader->is_finished ||
        reader->fed_bytes > GIVE_UP_BYTES)
        stop(reader);
}

static void restart(struct xml_reader *reader) {
    stop(reader);
    *reader = (struct xml_reader){
        .log = reader->log, .pid = reader->pid, .parser = checked(XML_ParserCreate("UTF-8"))};
    XML_SetUserData(reader->parser, reader);
    XML_SetElementHandler(reader->parser, on_start, on_end);
    XML_SetCharacterDataHandler(reader->parser, on_text);
    feed(reader, "<valgrindoutput>");
}

/* Open MPI's prefix looks like a tag. */
static const char *find_markup(const char *line) {
    const char *start = strchr(line, '<');
    return start && text_is_one_of(start, "<stdout>* <stderr>*") ? strchr(start + 1, '<') : start;
}

bool xml_read_line(struct xml_reader *reader, const struct lines *lines, const char *line) {
    if (lines->is_continuation && reader->parser) return feed(reader, line), true;
    const char *start = find_markup(line), *root = start ? strstr(start, "<valgrindoutput>") : NULL;
    if (!start) return false;
    if (root) {
        restart(reader);
        start = root + strlen("<valgrindoutput>");
    } else if (!lines->is_unfinished && line[strlen(line) - 1] != '>' && !strstr(start, "<![CDATA[")) {
        return false;
    } else if (text_is_one_of(start, "<error> <suppcounts>") &&
               (!reader->parser || reader->depth != 1 || reader->fed_bytes > RESTART_BYTES)) {
        restart(reader);
    }
    if (!reader->parser) return text_starts_with(start, "<text>");
    /* A rule's raw text adds nothing, and the line that would end it has no tag to be known by. */
    if (!text_is_one_of(start, "<![CDATA[ <insert_a_suppression_name_here>")) feed(reader, start);
    return true;
}

struct xml_reader *xml_reader_create(struct log *log) {
    struct xml_reader *reader = ARENA_NEW(&log->arena, struct xml_reader, 1);
    reader->log = log;
    return reader;
}

void xml_reader_destroy(struct xml_reader *reader) { stop(reader); }
