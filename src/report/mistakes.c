/* What went wrong in a failed release. */
#include "base/units.h"
#include "report/explanations.h"
#include "report/phrases.h"

static const char *describe_mistake(struct arena *arena, const struct finding *finding) {
    const char *meant = finding->failure.meant_call;
    switch (finding->failure.mistake) {
    case MISTAKE_ADDRESS_OF: return "it was given the address of the pointer. Pass the pointer itself.";
    case MISTAKE_TRUNCATED:
        return "the pointer had been cut to 32 bits, as by storing it in an int. Keep it in a pointer type.";
    case MISTAKE_INTERIOR:
        return arena_format(arena,
                            "it was given a pointer %s into the allocation. Pass the allocation's start.",
                            units_bytes(arena, (double)finding->failure.offset));
    case MISTAKE_WRONG_CALL:
        return meant && finding->release
                   ? arena_format(arena, "that came from %s. Release it with %s.", meant, finding->release)
                   : "that is the wrong call for it.";
    case MISTAKE_TWICE:
        return arena_format(arena, "it had been released already, at %s. Release it once.",
                            phrase_location(arena, stack_main_place(finding->failure.first_release_stack)));
    case MISTAKE_IN_CALLBACK:
        return "it was called inside a stream callback, where CUDA calls are not permitted. Release it from "
               "another thread.";
    case MISTAKE_AFTER_RESET:
        return "its context had been reset or destroyed already. Release it before that.";
    default:
        return meant
                   ? arena_format(arena,
                                  "it returned error %d, though the handle was good. An earlier error may "
                                  "have left the context unusable.",
                                  finding->failure.error)
                   : arena_format(arena,
                                  "it returned error %d, and what it was given matches nothing that is open.",
                                  finding->failure.error);
    }
}

const char *failed_release_explanation(struct arena *arena, const struct finding *finding) {
    enum mistake mistake = finding->failure.mistake;
    const char *place = phrase_location(arena, stack_main_place(finding->stack)),
               *call = finding->call ? finding->call : "A release";
    if (mistake != MISTAKE_FREED_REGISTERED && mistake != MISTAKE_UNMAPPED_REGISTERED)
        return arena_format(arena, "%s at %s failed: %s", call, place, describe_mistake(arena, finding));
    return arena_format(
        arena, "%s at %s gave up memory that was still registered with the driver. Call %s first.", call,
        place, finding->failure.meant_call && finding->release ? finding->release : "cuMemHostUnregister");
}

const char *hint_explanation(struct arena *arena, const struct hint *hint) {
    const char *place = phrase_location(arena, hint->place);
    if (hint->mistake == MISTAKE_NULL)
        return arena_format(arena, " %s at %s was given NULL %s: the pointer may be cleared too soon.",
                            hint->call, place, units_of(arena, hint->count, "time"));
    if (hint->mistake != MISTAKE_GIVEN_TO_CALLBACK) return "";
    return arena_format(arena,
                        " It was given to a stream callback at %s. A release in there fails, since CUDA "
                        "calls are not permitted in a callback.",
                        place);
}
