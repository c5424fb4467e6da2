#include "analysis/judge.h"

#include "base/units.h"

static const char *it(const struct finding *finding) { return finding->amount.count == 1 ? "it" : "them"; }

const char *judge_describe_path(struct arena *arena, const struct root_path *path) {
    const char *text;
    switch (path->root) {
    case ROOT_GLOBAL:
        text = path->name
                   ? arena_format(arena, "the global %s", path->name)
                   : arena_format(arena, "a global in %s", path->module ? path->module : "an unknown module");
        break;
    case ROOT_THREAD: text = arena_format(arena, "thread \"%s\"", path->name ? path->name : ""); break;
    case ROOT_MAPPING: text = "mapped memory"; break;
    case ROOT_LOADER: text = "a thread-local variable or the loader"; break;
    case ROOT_IGNORED: text = "culeak_ignore"; break;
    case ROOT_INHERITED: text = "a block of the parent process"; break;
    default: return NULL;
    }
    ARRAY_EACH(step, path->steps) {
        const struct place *place = step->place;
        text = !place ? arena_format(arena, "%s -> ...", text)
                      : arena_format(arena, "%s -> %s from %s%s%s", text,
                                     step->kind == KIND_HOST ? "a block" : kind_noun(step->kind),
                                     place->function ? place->function : "", place->function ? " at " : "",
                                     place_location(arena, place));
    }
    return text;
}

static enum verdict decide(const struct finding *finding, const struct facts *facts) {
    bool is_rising = finding->growth.trend == TREND_RISING, is_lost = finding->state == STATE_LOST;
    bool is_host = kind_has(finding->kind, KIND_HOST_MEMORY);
    if (facts->site_flags & SITE_IGNORED) return VERDICT_HELD;
    if (finding->owner >= OWNER_NVIDIA) return is_lost || is_rising ? VERDICT_UPSTREAM : VERDICT_HELD;
    if (is_lost && finding->owner == OWNER_LIBRARY && !is_rising) {
        bool is_one_time = finding->amount.count == 1 ||
                           (finding->growth.trend == TREND_BOUNDED && facts->call_may_be_single) ||
                           facts->in_interpreter || text_is(finding->module, facts->program);
        if (is_host && is_one_time) return VERDICT_UPSTREAM;
        if (facts->in_interpreter)
            return VERDICT_HELD; /* It may only look lost: the pointer can be in an integer object. */
    }
    if (is_lost || (finding->state == STATE_RECLAIMED && finding->owner == OWNER_PROGRAM &&
                    kind_has(finding->kind, KIND_GPU_MEMORY)))
        return VERDICT_LEAK;
    return is_rising ? VERDICT_GROWING : VERDICT_HELD;
}

static const char *interior_reason(enum interior interior) {
    static const char *const reasons[INTERIOR_COUNT] = {
        [INTERIOR_UNKNOWN] =
            "That is usually a cursor, a member or a header; else a stray value hides a leak",
        [INTERIOR_NEW_ARRAY] = "That is past the element count that new[] stores",
        [INTERIOR_LENGTH_PREFIX] = "That is past a length prefix",
        [INTERIOR_BASE_CLASS] = "That is a second base class of the object",
        [INTERIOR_STD_STRING] = "That is the text of an old-ABI std::string",
        [INTERIOR_LIST_NODE] = "That is a list node embedded in the block",
        [INTERIOR_ALIGNED] = "That is the block's address, rounded up for alignment"};
    return reasons[interior];
}

static const char *describe_holder(struct arena *arena, const struct finding *finding,
                                   const struct facts *facts) {
    const char *path = judge_describe_path(arena, &finding->held_by);
    if (facts->site_flags & SITE_IGNORED) return "Kept on purpose, by culeak_ignore.";
    /* The scan's path would only lead to the pool's own tables. */
    if (finding->kind == KIND_TENSOR)
        return arena_format(arena, "Something still refers to %s.", it(finding));
    if (facts->only_nvidia_points)
        return arena_format(
            arena,
            "Only NVIDIA's memory points to %s, so this is a leak unless the driver is to hand %s back.",
            it(finding), it(finding));
    if (!path) return facts->site_flags & SITE_UNSCANNABLE ? "Still open." : "Still reachable.";
    if (finding->interior == INTERIOR_NONE)
        return arena_format(arena,
                            finding->state == STATE_POSSIBLE
                                ? "Held only through a block that is itself possibly lost: %s."
                                : "Held by %s.",
                            path);
    return arena_format(arena, "Held by %s, which points %s into it. %s.", path,
                        units_bytes(arena, (double)finding->interior_offset),
                        interior_reason(finding->interior));
}

static const char *describe_state(struct arena *arena, const struct finding *finding,
                                  const struct facts *facts) {
    bool is_one = finding->amount.count == 1;
    switch (finding->state) {
    case STATE_LOST:
        if (facts->site_flags & SITE_UNSCANNABLE || (facts->in_interpreter && finding->kind != KIND_HOST))
            return is_one ? "It was never released." : "They were never released.";
        return arena_format(arena, "No pointer to %s is left.", it(finding));
    case STATE_RECLAIMED:
        return arena_format(arena, "Never released: the context took %s back when it was reset or destroyed.",
                            it(finding));
    case STATE_RELEASED:
        if (finding->growth.is_doubtful) return "It was freed in the end.";
        return finding->growth.trend == TREND_RISING
                   ? "It grew for as long as the program worked, and was freed only at the end."
                   : "It filled up, held steady, and was freed in the end.";
    case STATE_UNSCANNED: return "Still open when the process was last seen, before any scan.";
    default: return describe_holder(arena, finding, facts);
    }
}

static const char *describe_upstream(struct arena *arena, const struct finding *finding,
                                     const struct facts *facts) {
    bool is_rising = finding->growth.trend == TREND_RISING;
    const char *whose = finding->owner == OWNER_NVIDIA && facts->driver_name
                            ? arena_format(arena, " (driver %s)", facts->driver_name)
                            : "";
    const char *how_often = is_rising                    ? "It repeats"
                            : finding->amount.count == 1 ? "It happened once"
                                                         : "It was not seen to repeat";
    return arena_format(arena, "%s %s%s%s%s. %s; %s.", finding->state == STATE_LOST ? "Lost by" : "Kept by",
                        finding->module ? finding->module : "the runtime", whose,
                        finding->trigger ? " inside " : "", finding->trigger ? finding->trigger : "",
                        how_often,
                        finding->owner == OWNER_LIBRARY && !text_is(finding->module, facts->program)
                            ? "there is nothing for you to release, unless it has a cleanup call"
                            : "there is nothing for you to release");
}

static const char *advise(struct arena *arena, const struct finding *finding) {
    if (finding->verdict == VERDICT_GROWING && finding->kind == KIND_TENSOR)
        return stack_has_function(finding->stack, "torch::autograd::Engine::thread_main*")
                   ? " They were made by backward(), on a thread that has no Python frames. Look for "
                     "gradients "
                     "or graphs that are kept."
                   : " Look for a list, a cache or an autograd graph that keeps them.";
    if (finding->verdict == VERDICT_GROWING && origin_thread_creator(finding->stack))
        return " Each belongs to a thread, which also keeps its stack. Join or detach every thread.";
    if (finding->verdict == VERDICT_GROWING && finding->growth.other_sites)
        return arena_format(arena,
                            " It is one buffer, reallocated ever larger here and at %s. Limit its size.",
                            units_of(arena, finding->growth.other_sites, "other site"));
    if (finding->verdict == VERDICT_GROWING)
        return arena_format(arena, " Release each when its work is done, or limit how many are kept.");
    if (finding->verdict != VERDICT_LEAK) return "";
    if (finding->owner == OWNER_LIBRARY)
        return arena_format(arena, " Look for a cleanup call of %s's that is missing, or report it there.",
                            finding->module);
    return finding->release ? arena_format(arena, " Release %s with %s.",
                                           finding->amount.count == 1 ? "it" : "each", finding->release)
                            : "";
}

/* What libc allocates and keeps in its own variables is libc's, whoever's call needed it. */
static bool is_kept_by_runtime(const struct finding *finding, const struct facts *facts) {
    const char *holder = finding->held_by.module;
    return facts->origin->is_made_by_runtime && finding->owner != OWNER_NVIDIA &&
           finding->state != STATE_LOST && finding->growth.trend != TREND_RISING &&
           (finding->held_by.root != ROOT_GLOBAL || (holder && maker_of_module(holder) == MAKER_RUNTIME));
}

void judge_finding(struct report *report, struct finding *finding, const struct facts *facts) {
    struct arena *arena = facts->arena;
    if (is_kept_by_runtime(finding, facts)) {
        finding->owner = OWNER_RUNTIME;
        finding->module = finding->stack.places->module;
    }
    bool is_harmless = known_recognise(report, finding, facts),
         is_rising = finding->growth.trend == TREND_RISING;
    finding->verdict = is_harmless && !is_rising ? VERDICT_HARMLESS : decide(finding, facts);
    if (is_harmless && is_rising) {
        finding->explanation = report_text_copy(
            report, arena_format(arena,
                                 "This is %s. Each load loses another, and there is nothing for "
                                 "you to release: keep %s loaded, or open it with RTLD_NODELETE.",
                                 finding->explanation, finding->module));
    } else if (finding->verdict == VERDICT_UPSTREAM) {
        finding->explanation = report_text_copy(report, describe_upstream(arena, finding, facts));
    } else if (!finding->known) {
        const char *thread =
            !finding->thread_exited
                ? ""
                : arena_format(arena, " The thread that created %s has exited.", it(finding));
        finding->explanation =
            report_text_copy(report, arena_format(arena, "%s%s%s", describe_state(arena, finding, facts),
                                                  thread, advise(arena, finding)));
    }
}

static const char *describe_mistake(struct arena *arena, const struct finding *finding,
                                    const struct origin *meant, int64_t offset) {
    switch (finding->mistake) {
    case MISTAKE_ADDRESS_OF: return "it was given the address of the pointer. Pass the pointer itself.";
    case MISTAKE_TRUNCATED:
        return "the pointer had been cut to 32 bits, as by storing it in an int. Keep it in a pointer type.";
    case MISTAKE_INTERIOR:
        return arena_format(arena,
                            "it was given a pointer %s into the allocation. Pass the allocation's start.",
                            units_bytes(arena, (double)offset));
    case MISTAKE_WRONG_CALL:
        return meant && meant->call && meant->release
                   ? arena_format(arena, "that came from %s. Release it with %s.", meant->call,
                                  meant->release)
                   : "that is the wrong call for it.";
    case MISTAKE_TWICE:
        return arena_format(arena, "it had been released already, at %s. Release it once.",
                            place_location(arena, stack_main_place(finding->first_release_stack)));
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
                                  finding->error)
                   : arena_format(arena,
                                  "it returned error %d, and what it was given matches nothing that is open.",
                                  finding->error);
    }
}

void judge_failed_release(struct report *report, struct finding *finding, const struct origin *meant,
                          int64_t offset) {
    SCRATCH_ARENA(scratch);
    const char *place = place_location(&scratch, stack_main_place(finding->stack)),
               *call = finding->call ? finding->call : "A release";
    finding->verdict = finding->owner >= OWNER_NVIDIA ? VERDICT_UPSTREAM : VERDICT_MISUSE;
    if (finding->mistake == MISTAKE_SHUTDOWN) {
        finding->verdict = VERDICT_HARMLESS;
        finding->known = "release-after-shutdown";
        finding->explanation = "releases that failed only because the driver had shut down";
    } else if (finding->mistake == MISTAKE_FREED_REGISTERED ||
               finding->mistake == MISTAKE_UNMAPPED_REGISTERED) {
        finding->explanation = REPORT_FORMAT(
            report, "%s at %s gave up memory that was still registered with the driver. Call %s first.", call,
            place, meant && meant->release ? meant->release : "cuMemHostUnregister");
    } else {
        finding->explanation = REPORT_FORMAT(report, "%s at %s failed: %s", call, place,
                                             describe_mistake(&scratch, finding, meant, offset));
    }
}
