/* Known patterns. Each is recognised by how it was made and what holds it, never by its size or a name alone.
 */
#include <inttypes.h>

#include "analysis/judge.h"
#include "base/units.h"

struct subject {
    const struct finding *finding;
    const struct facts *facts;
    struct arena *arena;
    text_array evidence;
};

static void prove(struct subject *subject, const char *evidence) {
    *ARRAY_ADD(subject->arena, subject->evidence) = evidence;
}

static bool is_emergency_pool(struct subject *subject) {
    if (!(subject->facts->site_flags & SITE_EMERGENCY_POOL) || !subject->finding->stack.count) return false;
    const char *module = subject->finding->stack.places->module;
    prove(subject, arena_format(subject->arena, "a load-time constructor of %s called malloc directly",
                                module ? module : "a library"));
    prove(subject, "the block began with its own size and 0, as an unused pool does");
    prove(subject,
          arena_format(subject->arena, "the library's data at +0x%" PRIx64 " held {block, block, size}",
                       subject->facts->evidence_offset));
    return true;
}

static bool is_loaders(struct subject *subject) {
    struct stack stack = subject->finding->stack;
    size_t at = 0;
    while (at < stack.count && stack.places[at].maker == MAKER_RUNTIME) at++;
    if (at == stack.count || stack.places[at].maker != MAKER_LOADER || subject->finding->state == STATE_LOST)
        return false;
    prove(subject, arena_format(subject->arena, "%s allocated it, %s", stack.places[at].module,
                                at ? "or ran the runtime's constructor that did" : "and keeps it"));
    return true;
}

static bool is_thread_tls(struct subject *subject) {
    struct stack stack = subject->finding->stack, inner = {stack.places, 0};
    while (inner.count < stack.count && stack.places[inner.count].owner == OWNER_RUNTIME) inner.count++;
    if (!stack_has_function(inner, "_dl_allocate_tls* __tls_get_addr* pthread_create*") ||
        !is_loaders(subject))
        return false;
    prove(subject, "it was made for a thread's thread-local variables");
    return true;
}

static bool is_libcs(struct subject *subject, const char *functions) {
    const struct finding *finding = subject->finding;
    for (const struct place *place = finding->stack.places;
         finding->state != STATE_LOST && place && place < finding->stack.places + finding->stack.count &&
         place->maker == MAKER_RUNTIME;
         place++) {
        if (!text_is_one_of(place->function, functions)) continue;
        prove(subject,
              arena_format(subject->arena, "the C library allocated it inside %s, and it is still in use",
                           place->function));
        return true;
    }
    return false;
}

static bool is_stdio_buffer(struct subject *subject) {
    return is_libcs(subject, "_IO_file_doallocate _IO_doallocbuf _IO_wdoallocbuf __GI__IO_file_doallocate");
}
static bool is_locale_data(struct subject *subject) {
    return is_libcs(subject, "setlocale textdomain bindtextdomain bind_textdomain_codeset dcgettext "
                             "__dcgettext tzset __tz_convert localtime*");
}

static bool is_nvidia_state(struct subject *subject) {
    const struct finding *finding = subject->finding;
    if (finding->owner != OWNER_NVIDIA ||
        (finding->state != STATE_REACHABLE && finding->state != STATE_POSSIBLE))
        return false;
    prove(subject, "NVIDIA's own code allocated it, and still points to it");
    prove(subject, finding->growth.trend == TREND_UNKNOWN ? "it was not seen to grow"
                   : finding->growth.trend == TREND_ONCE  ? "it was allocated once"
                                                          : "it stopped growing");
    return true;
}

static const struct {
    const char *name;
    bool (*matches)(struct subject *);
    bool is_harmless; /* Then it is the runtime's, whoever's call led to it. */
    const char *description;
} patterns[] = {
    {"libstdc++-emergency-pool", is_emergency_pool, true,
     "the C++ runtime's emergency exception pool, one per load"},
    {"thread-tls", is_thread_tls, true, "threads' thread-local storage, which the C library keeps for reuse"},
    {"loader-state", is_loaders, true, "the loader's records of loaded libraries"},
    {"stdio-buffer", is_stdio_buffer, true, "stdio's buffers"},
    {"locale-data", is_locale_data, true, "locale and time zone data"},
    {"nvidia-startup-state", is_nvidia_state, false, "start-up state"},
};

bool known_recognise(struct report *report, struct finding *finding, const struct facts *facts) {
    SCRATCH_ARENA(scratch);
    for (size_t i = 0; i < COUNT_OF(patterns); i++) {
        struct subject subject = {.finding = finding, .facts = facts, .arena = &scratch};
        if ((patterns[i].is_harmless && finding->kind != KIND_HOST) ||
            (i > 0 && finding->growth.trend == TREND_RISING) || !patterns[i].matches(&subject))
            continue;
        finding->known = patterns[i].name;
        finding->explanation = patterns[i].description;
        ARRAY_EACH(text, subject.evidence)
            *ARRAY_ADD(facts->arena, finding->evidence) = report_text_copy(report, *text);
        if (!patterns[i].is_harmless) return false;
        finding->owner = OWNER_RUNTIME;
        finding->module = finding->stack.places->module;
        return true;
    }
    return false;
}
