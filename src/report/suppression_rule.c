#include <inttypes.h>

#include "report/formats.h"

enum { WRITTEN_FRAMES = 24 };

/* What can't be written on a line, or would be trimmed from it, is left to a wildcard. */
static void put_pattern(FILE *file, const char *prefix, const char *name) {
    SCRATCH_ARENA(scratch);
    bool is_valid = text_made_valid(&scratch, name, true) == name && !strstr(name, "\xc2\xa0");
    fprintf(file, "   %s", prefix);
    for (const unsigned char *at = (const unsigned char *)name; *at; at++) {
        bool is_edge_space = *at == ' ' && (!at[1] || at == (const unsigned char *)name);
        fputc(is_edge_space || (!is_valid && (*at < ' ' || *at >= 0x7f)) ? '?' : *at, file);
    }
    fputc('\n', file);
}

void report_write_suppression(FILE *file, const struct finding *finding) {
    fprintf(file, "{\n   %s-%08" PRIx32 "\n   culeak:%s\n", verdict_names[finding->judgement.verdict],
            finding->id, finding->facts.is_failed_release ? "misuse" : kind_name(finding->facts.kind));
    /* A rule for a growing cache must not hide the day that it is lost. */
    if (!finding->facts.is_failed_release && finding->facts.state != STATE_LOST &&
        finding->facts.state != STATE_RECLAIMED)
        fputs("   match-leak-kinds: possible,reachable\n", file);
    put_pattern(file, "fun:", finding->call ? finding->call : "*");
    for (size_t i = 0; i < finding->stack.count && i < WRITTEN_FRAMES; i++) {
        const struct place *place = &finding->stack.places[i];
        if (place->function)
            put_pattern(file, "fun:", place->function);
        else
            put_pattern(file, "obj:*", place->module ? place->module : "");
        if (text_is(place->function, "main")) break;
    }
    fputs("}\n", file);
}
