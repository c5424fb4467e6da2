/* A pprof profile: a gzipped protocol buffer. Fields may come in any order, so each string, function and
 * location is written when it is first needed, and nothing but their numbers is kept. */
#define ZLIB_CONST
#include <zlib.h>

#include "base/keys.h"
#include "report/listing.h"
#include "report/phrases.h"
#include "report/remarks.h"

/* The field numbers of profile.proto. */
enum { PROFILE_SAMPLE_TYPE = 1, PROFILE_SAMPLE, PROFILE_MAPPING, PROFILE_LOCATION, PROFILE_FUNCTION };
enum { PROFILE_STRING = 6, PROFILE_COMMENT = 13, PROFILE_DEFAULT_SAMPLE_TYPE };
enum { TYPE_NAME = 1, TYPE_UNIT };
enum { SAMPLE_LOCATION = 1, SAMPLE_VALUE, SAMPLE_LABEL };
enum { LABEL_KEY = 1, LABEL_TEXT };
enum { MAPPING_ID = 1, MAPPING_LIMIT = 3, MAPPING_FILE = 5, MAPPING_BUILD_ID, MAPPING_HAS_FUNCTIONS };
enum { LOCATION_ID = 1, LOCATION_MAPPING, LOCATION_ADDRESS, LOCATION_LINE };
enum { LINE_FUNCTION = 1, LINE_NUMBER };
enum { FUNCTION_ID = 1, FUNCTION_NAME, FUNCTION_FILE = 4 };

enum column {
    OBJECTS,
    SPACE,
    HOST_SPACE,
    GPU_SPACE,
    POOLED_SPACE,
    LEAKED_SPACE,
    GROWING_SPACE,
    COLUMN_COUNT
};
static const char *const column_names[COLUMN_COUNT] = {"inuse_objects", "inuse_space",  "host_space",
                                                       "gpu_space",     "pooled_space", "leaked_space",
                                                       "growing_space"};

struct message {
    struct arena *arena;
    ARRAY(unsigned char) bytes;
};

struct writer {
    FILE *file;
    struct arena *arena;
    z_stream gzip;
    struct message pending;
    struct map strings, mappings, functions, locations;
};

static void put_varint(struct message *message, uint64_t number) {
    for (; number >= 0x80; number >>= 7)
        *ARRAY_ADD(message->arena, message->bytes) = (unsigned char)(number | 0x80);
    *ARRAY_ADD(message->arena, message->bytes) = (unsigned char)number;
}

static void put_number(struct message *message, unsigned field, uint64_t number) {
    put_varint(message, field << 3);
    put_varint(message, number);
}

static void put_bytes(struct message *message, unsigned field, const void *bytes, size_t count) {
    put_varint(message, field << 3 | 2);
    put_varint(message, count);
    for (size_t i = 0; i < count; i++)
        *ARRAY_ADD(message->arena, message->bytes) = ((const unsigned char *)bytes)[i];
}

static void put_message(struct message *message, unsigned field, struct message part) {
    put_bytes(message, field, part.bytes.items, part.bytes.count);
}

static void write_pending(struct writer *writer, int flush) {
    writer->gzip.next_in = writer->pending.bytes.items;
    writer->gzip.avail_in = (unsigned)writer->pending.bytes.count;
    do {
        unsigned char buffer[16384];
        writer->gzip.next_out = buffer;
        writer->gzip.avail_out = sizeof buffer;
        deflate(&writer->gzip, flush);
        fwrite(buffer, 1, sizeof buffer - writer->gzip.avail_out, writer->file);
    } while (writer->gzip.avail_out == 0);
    writer->pending.bytes.count = 0;
}

/* Sets `id` to the number of the table's entry `known`, counted from 1, and returns whether it has just got
 * it. */
static bool is_new(const struct map *table, uint64_t *known, uint64_t *id) {
    bool was_missing = !*known;
    if (was_missing) *known = table->count;
    *id = *known;
    return was_missing;
}

/* pprof prints strings to the terminal as they are, so control characters are made visible. */
static uint64_t string_id(struct writer *writer, const char *text) {
    uint64_t id = 0;
    if (text && *text && is_new(&writer->strings, map_at_text(writer->arena, &writer->strings, text), &id)) {
        text = text_made_valid(writer->arena, text, true);
        put_bytes(&writer->pending, PROFILE_STRING, text, strlen(text));
    }
    return id;
}

static uint64_t mapping_id(struct writer *writer, const char *path, const char *build_id) {
    uint64_t id = 0;
    if (!path || !is_new(&writer->mappings, map_at_text(writer->arena, &writer->mappings, path), &id))
        return id;
    struct message mapping = {.arena = writer->arena};
    put_number(&mapping, MAPPING_ID, id);
    put_number(&mapping, MAPPING_LIMIT, INT64_MAX); /* Addresses are offsets in the module. */
    put_number(&mapping, MAPPING_FILE, string_id(writer, path));
    put_number(&mapping, MAPPING_BUILD_ID, string_id(writer, build_id));
    put_number(&mapping, MAPPING_HAS_FUNCTIONS, true);
    put_message(&writer->pending, PROFILE_MAPPING, mapping);
    return id;
}

static uint64_t function_id(struct writer *writer, const char *name, const char *file) {
    uint64_t id = 0;
    uint64_t name_id = string_id(writer, name), file_id = string_id(writer, file);
    if (!is_new(&writer->functions, map_at(writer->arena, &writer->functions, name_id << 32 | file_id), &id))
        return id;
    struct message function = {.arena = writer->arena};
    put_number(&function, FUNCTION_ID, id);
    put_number(&function, FUNCTION_NAME, name_id);
    put_number(&function, FUNCTION_FILE, file_id);
    put_message(&writer->pending, PROFILE_FUNCTION, function);
    return id;
}

static uint64_t location_id(struct writer *writer, const struct place *place) {
    uint64_t id = 0;
    if (!is_new(&writer->locations, map_at_place(writer->arena, &writer->locations, place), &id)) return id;
    struct message location = {.arena = writer->arena}, line = location;
    put_number(&line, LINE_FUNCTION,
               function_id(writer, listed_place_name(writer->arena, place), place->file));
    put_number(&line, LINE_NUMBER, (uint64_t)place->line);
    put_number(&location, LOCATION_ID, id);
    put_number(&location, LOCATION_MAPPING, mapping_id(writer, place->module_path, place->build_id));
    put_number(&location, LOCATION_ADDRESS, (uint64_t)place->offset);
    put_message(&location, LOCATION_LINE, line);
    put_message(&writer->pending, PROFILE_LOCATION, location);
    return id;
}

static void put_label(struct writer *writer, struct message *sample, const char *key, const char *text) {
    struct message label = {.arena = sample->arena};
    put_number(&label, LABEL_KEY, string_id(writer, key));
    put_number(&label, LABEL_TEXT, string_id(writer, text));
    put_message(sample, SAMPLE_LABEL, label);
}

static void write_sample(struct writer *writer, const struct finding *finding, struct included part) {
    SCRATCH_ARENA(arena);
    struct message sample = {.arena = &arena};
    for (size_t i = 0; i < finding->stack.count; i++)
        put_number(&sample, SAMPLE_LOCATION, location_id(writer, &finding->stack.places[i]));
    if (!finding->stack.count)
        put_number(&sample, SAMPLE_LOCATION,
                   location_id(writer, &(struct place){.language = "native", .module = finding->module}));

    bool is_in_use = finding->facts.state != STATE_RELEASED, is_piece = kind_has(part.kind, KIND_PIECE);
    bool counts[COLUMN_COUNT] = {
        [OBJECTS] = is_in_use,
        [SPACE] = is_in_use && !is_piece,
        [HOST_SPACE] = is_in_use && !is_piece && kind_has(part.kind, KIND_HOST_MEMORY),
        [GPU_SPACE] = is_in_use && !is_piece && kind_has(part.kind, KIND_GPU_MEMORY),
        [POOLED_SPACE] = is_in_use && is_piece,
        [LEAKED_SPACE] = finding->judgement.verdict == VERDICT_LEAK,
        [GROWING_SPACE] = finding->growth.trend == TREND_RISING,
    };
    for (int column = 0; column < COLUMN_COUNT; column++)
        put_number(&sample, SAMPLE_VALUE,
                   counts[column] ? (uint64_t)(column == OBJECTS ? part.amount.count : part.amount.bytes)
                                  : 0);

    put_label(writer, &sample, "verdict", verdict_names[finding->judgement.verdict]);
    put_label(writer, &sample, "kind", kind_name(part.kind));
    put_label(writer, &sample, "state", state_names[finding->facts.state]);
    put_label(writer, &sample, "owner", owner_names[finding->facts.owner]);
    if (part.device >= 0) put_label(writer, &sample, "device", arena_format(&arena, "gpu%d", part.device));
    put_message(&writer->pending, PROFILE_SAMPLE, sample);
    write_pending(writer, Z_NO_FLUSH);
}

static void put_preamble(struct writer *writer, const struct report *report) {
    struct message *profile = &writer->pending;
    put_bytes(profile, PROFILE_STRING, "", 0);
    for (int column = 0; column < COLUMN_COUNT; column++) {
        struct message type = {.arena = writer->arena};
        put_number(&type, TYPE_NAME, string_id(writer, column_names[column]));
        put_number(&type, TYPE_UNIT, string_id(writer, column == OBJECTS ? "count" : "bytes"));
        put_message(profile, PROFILE_SAMPLE_TYPE, type);
    }
    put_number(profile, PROFILE_DEFAULT_SAMPLE_TYPE, string_id(writer, column_names[SPACE]));
    put_number(profile, PROFILE_COMMENT, string_id(writer, phrase_headline(writer->arena, report)));
    text_array gaps = report_remarks(writer->arena, report, REMARKS_GAPS, true);
    ARRAY_EACH(gap, gaps)
        put_number(profile, PROFILE_COMMENT, string_id(writer, arena_format(writer->arena, "GAP: %s", *gap)));
    /* pprof takes the first mapping for the program. */
    const struct process_summary *process = report_main_process(report);
    if (process) mapping_id(writer, process->program, NULL);
}

void report_write_pprof(FILE *file, const struct report *report, const struct style *style) {
    enum { GZIP_WINDOW = 16 + MAX_WBITS, MEMORY_LEVEL = 8 };

    SCRATCH_ARENA(arena);
    struct writer writer = {.file = file, .arena = &arena, .pending = {.arena = &arena}};
    int status = deflateInit2(&writer.gzip, Z_DEFAULT_COMPRESSION, Z_DEFLATED, GZIP_WINDOW, MEMORY_LEVEL,
                              Z_DEFAULT_STRATEGY);
    checked(status == Z_OK ? &writer : NULL);
    put_preamble(&writer, report);
    ARRAY_EACH(finding, report->findings) {
        if (finding->facts.is_failed_release || (finding->is_aside && !style->lists_all)) continue;
        struct amount whole = {finding->amount.count,
                               finding_idle_bytes(finding) + finding->pool_in_use_bytes};
        write_sample(
            &writer, finding,
            (struct included){.kind = finding->facts.kind, .device = finding->device, .amount = whole});
        ARRAY_EACH(included, finding->includes) write_sample(&writer, finding, *included);
    }
    write_pending(&writer, Z_FINISH);
    deflateEnd(&writer.gzip);
}
