#include "report/phrases.h"

#include <ctype.h>
#include <inttypes.h>
#include <signal.h>

#include "base/units.h"

const char *phrase_location(struct arena *arena, const struct place *place) {
    if (!place) return "an unknown place";
    if (place->file && place->line)
        return arena_format(arena, "%s:%" PRId64, path_file_name(place->file), place->line);
    if (!place->module) return text_is(place->language, "native") ? "generated code" : place->language;
    return place->offset ? arena_format(arena, "%s+0x%" PRIx64, place->module, place->offset) : place->module;
}

const char *phrase_place(struct arena *arena, const struct place *place) {
    const char *location = phrase_location(arena, place);
    return place && place->function ? arena_format(arena, "%s at %s", place->function, location) : location;
}

const char *phrase_module(struct arena *arena, const struct finding *finding) {
    if (!finding->module) return "the runtime";
    for (size_t i = 0; i < finding->stack.count; i++) {
        const struct place *place = &finding->stack.places[i];
        if (place->version && text_is(place->module, finding->module))
            return arena_format(arena, "%s (%s)", finding->module, place->version);
    }
    return finding->module;
}

const char *phrase_amount(struct arena *arena, enum kind kind, struct amount amount) {
    if (!kind_is_memory(kind)) return units_of(arena, amount.count, kind_noun(kind));
    return arena_format(arena, "%s of %s", units_bytes(arena, (double)amount.bytes), kind_noun(kind));
}

const char *phrase_shell_word(struct arena *arena, const char *word) {
    static const char safe[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+=./:,@%";
    if (!word[strspn(word, safe)]) return word;
    char *quoted = arena_allocate(arena, strlen(word) * 4 + 3), *end = stpcpy(quoted, "'");
    for (; *word; word++) end = *word == '\'' ? stpcpy(end, "'\\''") : mempcpy(end, word, 1);
    *end = '\'';
    return quoted;
}

const char *phrase_run_command(struct arena *arena, const struct process_summary *process) {
    enum { SHOWN_WORDS = 32 };
    if (!process || text_is(process->program, UNKNOWN_PROGRAM)) return "culeak PROGRAM";
    if (!process->command.count)
        return arena_format(arena, "culeak %s%s", strchr(process->program, '/') ? "" : "./",
                            phrase_shell_word(arena, process->program));
    const char *command = "culeak";
    for (size_t i = 0; i < process->command.count && i < SHOWN_WORDS; i++)
        command = arena_format(arena, "%s %s", command, phrase_shell_word(arena, process->command.items[i]));
    return command;
}

const char *phrase_ending(struct arena *arena, const struct process_summary *process) {
    static const char *const names[] = {
        [SIGHUP] = "HUP",   [SIGINT] = "INT",   [SIGQUIT] = "QUIT", [SIGILL] = "ILL",   [SIGTRAP] = "TRAP",
        [SIGABRT] = "ABRT", [SIGBUS] = "BUS",   [SIGFPE] = "FPE",   [SIGKILL] = "KILL", [SIGUSR1] = "USR1",
        [SIGSEGV] = "SEGV", [SIGUSR2] = "USR2", [SIGPIPE] = "PIPE", [SIGALRM] = "ALRM", [SIGTERM] = "TERM",
        [SIGXCPU] = "XCPU", [SIGXFSZ] = "XFSZ"};
    size_t signal = (size_t)process->status;
    switch (process->ending) {
    case END_EXIT: return arena_format(arena, "exit %d", process->status);
    case END_EXEC: return "exec";
    case END_RUNNING: return process->is_attached ? "attached" : "running";
    default:
        return signal < COUNT_OF(names) && names[signal]
                   ? arena_format(arena, "killed by SIG%s", names[signal])
               : process->status > 0 ? arena_format(arena, "killed by signal %d", process->status)
                                     : "killed";
    }
}

const char *phrase_list(struct arena *arena, text_array parts) {
    const char *text = parts.count ? parts.items[0] : "";
    for (size_t i = 1; i < parts.count; i++)
        text = arena_format(arena, "%s%s%s", text, i + 1 == parts.count ? " and " : ", ", parts.items[i]);
    return text;
}

const char *phrase_label(const struct report *report, const struct entry *entry) {
    static const char *const labels[VERDICT_COUNT] = {"LEAK",     "MISUSE",   "GROWING",
                                                      "UPSTREAM", "HARMLESS", "HELD"};
    if (entry->verdict != VERDICT_HELD) return labels[entry->verdict];
    if (report->is_diff) return "CHANGE";
    if (entry->outcome == OUTCOME_CLEAR) return labels[VERDICT_HELD];
    enum rule_id rule = entry_lead(entry)->judgement.rule;
    return rule == RULE_LONG_PEAK || rule == RULE_AVOIDABLE_PEAK ? "PEAK" : "DOUBT";
}

const char *phrase_rate(struct arena *arena, const struct growth *growth) {
    const struct rate *rate = &growth->rate;
    if (growth->trend != TREND_RISING || !growth->cycle ||
        (rate->bytes_per_cycle <= 0 && rate->count_per_cycle <= 0))
        return NULL;
    const char *amount = rate->bytes_per_cycle > 0 ? units_bytes(arena, rate->bytes_per_cycle)
                         : rate->count_per_cycle >= 100
                             ? units_count(arena, (int64_t)(rate->count_per_cycle + 0.5))
                             : arena_format(arena, "%.3g", rate->count_per_cycle);
    const char *quote = growth->source <= SERIES_NVTX ? "\"" : "";
    return arena_format(arena, "%s per %s%s%s", amount, quote, growth->cycle, quote);
}

const char *phrase_forecast(struct arena *arena, const struct entry *entry) {
    if (entry->seconds_until_full < 0) return NULL;
    const char *gpu =
        entry->filling_device < 0 ? "a GPU" : arena_format(arena, "GPU %d", entry->filling_device);
    if (entry->seconds_until_full < 1)
        return arena_format(arena, "At this rate %s is full within a second.", gpu);
    return arena_format(arena, "At this rate %s is full in about %s.", gpu,
                        units_duration(arena, entry->seconds_until_full));
}

static const char *phrase_minor_part(struct arena *arena, const struct entry_part *part) {
    const char *bytes = units_bytes(arena, (double)part->amount.bytes);
    if (part->kind == KIND_HOST) return arena_format(arena, "%s on the host", bytes);
    if (part->kind == KIND_DEVICE && part->device >= 0)
        return arena_format(arena, "%s on GPU %d", bytes, part->device);
    return phrase_amount(arena, part->kind, part->amount);
}

static const char *failed_release_title(struct arena *arena, const struct entry *entry) {
    const struct finding *lead = entry_lead(entry);
    int64_t count = 0;
    ARRAY_EACH(finding, entry->findings) count += (*finding)->amount.count;
    bool is_host_release = lead->failure.mistake == MISTAKE_FREED_REGISTERED ||
                           lead->failure.mistake == MISTAKE_UNMAPPED_REGISTERED;
    return arena_format(arena, "%s %s%s", lead->call ? lead->call : "A release",
                        is_host_release ? "of registered memory" : "failed",
                        count > 1 ? arena_format(arena, ", %s", units_of(arena, count, "time")) : "");
}

/* "cuBLASLt matrix layout" for cublasLtMatrixLayoutCreate; or NULL if the call makes the library's own
 * handle. */
static const char *noun_of_call(struct arena *arena, enum kind kind, const char *call) {
    if (!call || !kind_has(kind, KIND_LIBRARY_HANDLE) || kind == KIND_NVRTC || kind == KIND_NVVM ||
        !strcasestr(call, "create"))
        return NULL;
    const char *library = kind_noun(kind), *word = call + strspn(call, "abcdefghijklmnopqrstuvwxyz"),
               *words = "";
    const char *family =
        text_is_one_of(word, "Lt* Xt* Dn* Sp* Rf* Mg*") && isupper(word[2]) && kind != KIND_CUSPARSE
            ? arena_copy_part(arena, word, 2)
            : "";
    for (word += strlen(family); *word;) {
        size_t length = 1;
        while (isupper(word[0]) && isupper(word[length]) && !islower(word[length + 1])) length++;
        while (islower(word[length]) || isdigit(word[length])) length++;
        char *one = arena_copy_part(arena, word, length);
        word += length;
        if (!isupper(one[1])) *one = (char)tolower(*one);
        if (text_is_one_of(one, "desc descr")) one = "descriptor";
        if (*one == '_') one++;
        if (*one && !text_is_one_of(one, "create ex simple"))
            words = arena_format(arena, "%s %s", words, one);
    }
    return *words || *family ? arena_format(arena, "%.*s%s%s", (int)strcspn(library, " "), library, family,
                                            *words ? words : " handle")
                             : NULL;
}

static const char *main_amount(struct arena *arena, const struct entry *entry) {
    const struct entry_part *part = entry->parts.items;
    const char *call = entry_lead(entry)->call;
    ARRAY_EACH(finding, entry->findings)
        if ((*finding)->facts.kind == part->kind && !text_is((*finding)->call, call)) call = NULL;
    const char *noun = noun_of_call(arena, part->kind, call);
    return noun ? units_of(arena, part->amount.count, noun) : phrase_amount(arena, part->kind, part->amount);
}

static bool has_estimate(const struct entry *entry) {
    ARRAY_EACH(finding, entry->findings)
        if ((*finding)->is_estimate) return true;
    return false;
}

static const char *main_part_title(struct arena *arena, const struct entry *entry, bool is_diff) {
    const struct entry_part *part = entry->parts.items;
    enum state state = entry_lead(entry)->facts.state;
    if (state == STATE_UNSCANNED && part->kind == KIND_HOST && !part->amount.bytes)
        return "host memory of unknown size";
    const char *title = arena_format(arena, "%s%s", is_diff && amount_size(part->amount) > 0 ? "+" : "",
                                     main_amount(arena, entry));
    if (part->kind == KIND_OBJECT)
        title = arena_format(arena, "%s%s", is_diff ? "" : "about ", title);
    else if (kind_is_memory(part->kind) && part->amount.count > 1)
        title = arena_format(arena, "%s in %s", title, units_of(arena, part->amount.count, "block"));
    if (part->kind == KIND_HOST && !is_diff && has_estimate(entry))
        title = arena_format(arena, "about %s", title);
    if (part->device > 0) title = arena_format(arena, "%s on GPU %d", title, part->device);
    if (state == STATE_RELEASED) return arena_format(arena, "%s at its peak", title);
    if (state == STATE_POSSIBLE) return arena_format(arena, "%s, possibly lost", title);
    if (entry->verdict != VERDICT_LEAK || entry->parts.count > 1) return title;
    return arena_format(arena, "%s, never %s", title, kind_is_memory(part->kind) ? "freed" : "released");
}

const char *phrase_title(struct arena *arena, const struct entry *entry, bool is_diff) {
    if (entry_lead(entry)->facts.is_failed_release) return failed_release_title(arena, entry);
    const char *title = main_part_title(arena, entry, is_diff), *rate = phrase_rate(arena, &entry->growth);
    text_array others = {0};
    bool holds_them = !entry->parts.items->is_held;
    for (size_t i = 1; i < entry->parts.count; i++) {
        *ARRAY_ADD(arena, others) = phrase_minor_part(arena, &entry->parts.items[i]);
        holds_them &= entry->parts.items[i].is_held;
    }
    if (others.count)
        title = arena_format(arena, "%s, %s %s", title, holds_them ? "holding" : "with",
                             phrase_list(arena, others));
    return rate ? arena_format(arena, "%s; +%s", title, rate) : title;
}
