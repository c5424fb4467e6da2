/* Finds a tool's XML among the lines of a log. A paste may be cut anywhere, or hold several documents, so
 * after a syntax error the reader starts afresh at the next record. */
#include <expat.h>

#include "base/valid_text.h"
#include "import/readers.h"
#include "import/xml.h"

/* expat keeps every open element, every name and an unfinished token, so it is restarted now and then. */
enum { MAX_DEPTH = 16, RESTART_BYTES = 4 << 20, GIVE_UP_BYTES = 8 << 20 };

static const struct xml_dialect *const dialects[] = {&valgrind_xml, &sanitizer_xml};

struct xml_reader {
    const struct xml_dialect *dialect;
    XML_Parser parser;
    size_t fed_bytes, text_length;
    int depth;
    bool is_finished;
    char text[XML_FIELD_BYTES];
    struct xml_state state;
};

static void on_start(void *data, const char *name, const char **attributes) {
    struct xml_reader *reader = data;
    struct xml_state *state = &reader->state;
    if (++reader->depth > MAX_DEPTH) XML_StopParser(reader->parser, false);
    reader->text_length = 0;
    reader->dialect->begin(state, name);
    if (!text_is(name, "frame")) return;
    *state->function = *state->module = *state->folder = *state->file = '\0';
    state->line = state->offset = 0;
}

static void on_text(void *data, const char *text, int length) {
    struct xml_reader *reader = data;
    size_t room = XML_FIELD_BYTES - 1 - reader->text_length,
           taken = (size_t)length < room ? (size_t)length : room;
    memcpy(reader->text + reader->text_length, text, taken);
    reader->text_length += taken;
}

static void on_end(void *data, const char *name) {
    struct xml_reader *reader = data;
    reader->text[reader->text_length] = '\0';
    reader->text_length = 0;
    reader->is_finished = --reader->depth == 0;
    reader->dialect->end(&reader->state, name, text_trim(reader->text));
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

static void restart(struct xml_reader *reader, const struct xml_dialect *dialect, bool has_root) {
    stop(reader);
    *reader = (struct xml_reader){
        .dialect = dialect,
        .parser = checked(XML_ParserCreate("UTF-8")),
        .state = {.log = reader->state.log, .pid = reader->state.pid, .is_recognised = has_root}};
    XML_SetUserData(reader->parser, reader);
    XML_SetElementHandler(reader->parser, on_start, on_end);
    XML_SetCharacterDataHandler(reader->parser, on_text);
    feed(reader, "<"), feed(reader, dialect->root), feed(reader, ">");
}

/* Starts afresh if a document begins on this line, and returns what follows its tag; or NULL. */
static const char *begin_document(struct xml_reader *reader, const char *markup) {
    for (size_t i = 0; i < COUNT_OF(dialects); i++) {
        const char *name = strstr(markup, dialects[i]->root), *end = name ? strchr(name, '>') : NULL;
        if (!end || name[-1] != '<') continue;
        restart(reader, dialects[i], true);
        return end + 1;
    }
    return NULL;
}

static void begin_record(struct xml_reader *reader, const char *markup) {
    for (size_t i = 0; i < COUNT_OF(dialects); i++)
        if (text_is_one_of(markup, dialects[i]->records) &&
            (!reader->parser || reader->depth != 1 || reader->fed_bytes > RESTART_BYTES))
            restart(reader, dialects[i], false);
}

/* Open MPI's prefix looks like a tag. */
static const char *find_markup(const char *line) {
    const char *start = strchr(line, '<');
    return start && text_is_one_of(start, "<stdout>* <stderr>*") ? strchr(start + 1, '<') : start;
}

bool xml_read_line(struct xml_reader *reader, const struct lines *lines, const char *line) {
    if (lines->is_continuation && reader->parser) return feed(reader, line), true;
    const char *start = find_markup(line);
    if (!start) return false;
    const char *contents = begin_document(reader, start);
    if (contents)
        start = contents;
    else if (!lines->is_unfinished && line[strlen(line) - 1] != '>' && !strstr(start, "<![CDATA["))
        return false;
    else
        begin_record(reader, start);
    if (!reader->parser) return text_starts_with(start, "<text>");
    /* A rule's raw text adds nothing, and the line that would end it has no tag to be known by. */
    if (!text_is_one_of(start, "<![CDATA[ <insert_a_suppression_name_here>")) feed(reader, start);
    return true;
}

struct xml_reader *xml_reader_create(struct log *log) {
    struct xml_reader *reader = ARENA_NEW(&log->arena, struct xml_reader, 1);
    reader->state.log = log;
    return reader;
}

void xml_reader_destroy(struct xml_reader *reader) { stop(reader); }
