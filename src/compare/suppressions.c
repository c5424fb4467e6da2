#include "compare/suppressions.h"

#include <inttypes.h>

#include "base/units.h"
#include "compare/remove.h"
#include "report/formats.h"

enum { WRITTEN_FRAMES = 24 };

static bool is_in_scope(const struct rule *rule, const struct finding *finding) {
    if (rule->scope == SCOPE_ANY) return true;
    if (finding->is_failed_release) return rule->scope == SCOPE_MISUSE;
    switch (rule->scope) {
    case SCOPE_IMPORTED: return finding->kind == KIND_HOST;
    case SCOPE_GPU: return !kind_has(finding->kind, KIND_HOST_MEMORY);
    default: return rule->scope == SCOPE_KIND && rule->kind == finding->kind;
    }
}

static bool holds_gpu_resources(const struct finding *finding) {
    ARRAY_EACH(included, finding->includes)
        if (!kind_has(included->kind, KIND_HOST_MEMORY)) return true;
    return false;
}

void rules_apply(rule_array rules, struct report *report) {
    struct arena *arena = &report->arena;
    bool *is_removed = ARENA_NEW(arena, bool, report->findings.count);
    int64_t spared = 0;
    for (size_t i = 0; i < report->findings.count; i++) {
        const struct finding *finding = &report->findings.items[i];
        bool is_spared = false;
        ARRAY_EACH(rule, rules) {
            if ((is_removed[i] && rule->is_used) || !is_in_scope(rule, finding) ||
                !(rule->states >> finding->state & 1) || !rule_matches_stack(rule, finding))
                continue;
            rule->is_used = true;
            /* Whoever wrote it for a host tool never saw the GPU leak that is folded into this block. */
            *(rule->scope == SCOPE_IMPORTED && holds_gpu_resources(finding) ? &is_spared : &is_removed[i]) =
                true;
        }
        spared += is_spared && !is_removed[i];
    }
    ARRAY_EACH(rule, rules)
        if (!rule->is_used) *ARRAY_ADD(arena, report->unused_rules) = arena_copy(arena, rule->label);
    const char *removed = report_remove(report, is_removed);
    *ARRAY_ADD(arena, report->notes) =
        arena_format(arena, "suppressed %s; %zu of %s unused%s", removed ? removed : "nothing",
                     report->unused_rules.count, units_of(arena, (int64_t)rules.count, "rule"),
                     report->unused_rules.count ? " (see --unused-suppressions)" : "");
    if (spared)
        *ARRAY_ADD(arena, report->notes) =
            arena_format(arena, "kept %s that an imported rule matches, for the GPU resources held there",
                         units_of(arena, spared, "finding"));
}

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

void rule_write(FILE *file, const struct finding *finding) {
    fprintf(file, "{\n   %s-%08" PRIx32 "\n   culeak:%s\n", verdict_names[finding->verdict], finding->id,
            finding->is_failed_release ? "misuse" : kind_name(finding->kind));
    /* A rule for a growing cache must not hide the day that it is lost. */
    if (!finding->is_failed_release && finding->state != STATE_LOST && finding->state != STATE_RECLAIMED)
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
