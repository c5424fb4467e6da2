#include "report/explanations.h"

#include "base/units.h"
#include "catalog/frameworks.h"
#include "catalog/releases.h"
#include "catalog/runtimes.h"
#include "report/phrases.h"
#include "report/variables.h"

static const char *it(const struct finding *finding) { return finding->amount.count == 1 ? "it" : "them"; }

/* "the global cache -> a block from add_item at app.c:12", or NULL if nothing is known to hold it. */
static const char *describe_path(struct arena *arena, const struct root_path *path) {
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
    case ROOT_DEVICE_VARIABLE: text = "a __device__ variable"; break;
    case ROOT_EPOLL: text = "an epoll set"; break;
    case ROOT_IGNORED: text = "culeak_ignore"; break;
    case ROOT_INHERITED: text = "a block of the parent process"; break;
    default: return NULL;
    }
    ARRAY_EACH(step, path->steps) {
        const struct place *place = step->place;
        text = !place ? arena_format(arena, "%s -> ...", text)
                      : arena_format(arena, "%s -> %s from %s", text,
                                     step->kind == KIND_HOST ? "a block" : kind_noun(step->kind),
                                     phrase_place(arena, place));
    }
    return text;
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

static const char *describe_threads(struct arena *arena, const struct finding *finding) {
    const struct root_path *wait = &finding->held_by;
    if (finding->facts.state == STATE_LOST)
        return arena_format(arena, "%s never joined or detached, and nothing has %s.",
                            finding->amount.count == 1 ? "It was" : "They were",
                            finding->amount.count == 1 ? "its handle" : "their handles");
    if (wait->root != ROOT_WAITING && wait->root != ROOT_NONE)
        return arena_format(arena, "Ended, but not joined yet. The handle is in %s.",
                            describe_path(arena, wait));
    struct place place = {.language = "native",
                          .function = wait->name,
                          .file = wait->file,
                          .line = wait->line,
                          .module = wait->module};
    return wait->root ? arena_format(arena, "Still running, and waiting in %s.", phrase_place(arena, &place))
                      : "Still running.";
}

static const char *describe_remainder(struct arena *arena, const struct finding *finding) {
    switch (finding->facts.kind) {
    case KIND_DESCRIPTOR:
        return arena_format(arena, "Their number rose with the work%s%s. Close each when its work is done.",
                            finding->commonest_file ? ", and the commonest is " : "",
                            finding->commonest_file ? finding->commonest_file : "");
    case KIND_IDLE_HEAP:
        return "The heap grew with the work, and the blocks in use did not: live blocks lie between the "
               "freed ones. "
               "With glibc's malloc, call malloc_trim(0) now and then, or lower MALLOC_MMAP_THRESHOLD_.";
    case KIND_COPIED:
        return "This forked process shared them with its parent, until one of the two wrote to them. In "
               "Python, reading an "
               "object writes its count, so keep large data in arrays and not in lists of objects.";
    case KIND_GPU_REST:
        return "NVML's figure rose by this much more than all that culeak saw being allocated.";
    default:
        return "The resident size rose by this much more than all that culeak saw being allocated. Code that "
               "makes its own "
               "system calls can do that.";
    }
}

static const char *describe_holder(struct arena *arena, const struct finding *finding) {
    const char *path = describe_path(arena, &finding->held_by);
    if (finding->facts.is_ignored) return "Kept on purpose, by culeak_ignore.";
    /* An entry names its variable beforehand. */
    if (finding->variable && !finding->entry_id) return variable_sentence(arena, finding->variable);
    if (finding->is_graph_pool) return "It is the private pools of CUDA graphs, which nothing else can use.";
    if (variable_is_named(finding->variable)) return "";
    /* The scan's path would only lead through the pool's own tables, or Python's. */
    if (finding->facts.kind == KIND_TENSOR || finding->facts.kind == KIND_OBJECT ||
        text_is(finding->held_by.name, runtime_python_state))
        return arena_format(arena, "Something still refers to %s.", it(finding));
    if (finding->only_nvidia_points)
        return arena_format(
            arena,
            "Only NVIDIA's memory points to %s, so this is a leak unless the driver is to hand %s back.",
            it(finding), it(finding));
    if (finding->was_held_at_shutdown && !path) return "It was still held when the CUDA runtime shut down.";
    if (finding->facts.has_stale_holder && path)
        return arena_format(
            arena,
            "Only %s has its address, and had that from an earlier allocation before this one was made.",
            path);
    if (finding->facts.is_untraced_handle)
        return arena_format(arena,
                            "Still open at the exit. Its handle is a small integer, so culeak can't tell "
                            "whether the program still has %s.",
                            it(finding));
    if (!path) return finding->is_untraced ? "Still open." : "Still reachable.";
    if (finding->interior == INTERIOR_NONE)
        return arena_format(arena,
                            finding->facts.state == STATE_POSSIBLE
                                ? "Held only through a block that is itself possibly lost: %s."
                                : "Held by %s.",
                            path);
    return arena_format(arena, "Held by %s, which points %s into it. %s.", path,
                        units_bytes(arena, (double)finding->interior_offset),
                        interior_reason(finding->interior));
}

static const char *describe_loss(struct arena *arena, const struct finding *finding) {
    bool is_one = finding->amount.count == 1;
    if (finding->is_untraced || (finding->facts.in_interpreter && finding->facts.kind != KIND_HOST))
        return is_one ? "It was never released." : "They were never released.";
    if (finding->is_shared_cycle)
        return "They are in a cycle of shared_ptr, so no count falls to 0. Make one of the links a weak_ptr.";
    if (finding->is_cycle && finding->facts.caller == CALLER_SELF && !finding->trigger &&
        !creating_call_named(finding->call))
        return arena_format(arena, "%s in a cycle that nothing else points to.",
                            is_one ? "It is" : "They are");
    return arena_format(arena, "No pointer to %s is left.", it(finding));
}

static const char *describe_sampled(struct arena *arena, const struct finding *finding) {
    bool is_holder_known = finding->variable || finding->facts.is_ignored || finding->is_graph_pool ||
                           finding->facts.kind == KIND_TENSOR || finding->facts.kind == KIND_OBJECT;
    return is_holder_known
               ? describe_holder(arena, finding)
               : arena_format(arena, "Still open. A run without --sample tells what holds %s, if anything.",
                              it(finding));
}

static const char *describe_state(struct arena *arena, const struct finding *finding) {
    if (finding->facts.kind == KIND_THREAD && finding->facts.state <= STATE_REACHABLE)
        return describe_threads(arena, finding);
    if (kind_has(finding->facts.kind, KIND_REQUESTED) && finding->facts.state == STATE_REACHABLE)
        return "The driver took it.";
    switch (finding->facts.state) {
    case STATE_LOST: return describe_loss(arena, finding);
    case STATE_RECLAIMED:
        return arena_format(arena, "Never released: the context took %s back when it was reset or destroyed.",
                            it(finding));
    case STATE_RELEASED:
        if (finding->judgement.verdict == VERDICT_GROWING)
            return "It grew for as long as the program worked, and was freed only at the end.";
        return finding->growth.trend == TREND_BOUNDED ? "It filled up, held steady, and was freed in the end."
                                                      : "It was freed in the end.";
    case STATE_UNSCANNED:
        if (finding->is_of_sampled_run) return describe_sampled(arena, finding);
        return "Still open when the process was last seen, before any scan.";
    default: return finding->facts.is_sum ? "Still reachable." : describe_holder(arena, finding);
    }
}

static const char *describe_upstream(struct arena *arena, const struct process_summary *process,
                                     const struct finding *finding) {
    const struct facts *facts = &finding->facts;
    const char *driver = facts->owner == OWNER_NVIDIA && process && process->driver_name
                             ? arena_format(arena, " (driver %s)", process->driver_name)
                             : "";
    const char *how_often = facts->rises                          ? "It repeats"
                            : finding->growth.trend == TREND_ONCE ? "It happened once"
                            : facts->has_stopped                  ? "It did not repeat in later work"
                            : !facts->is_large && !facts->excuse && facts->owner != OWNER_NVIDIA
                                ? "It is too small to matter"
                                : "The run is too short to tell whether it repeats";
    /* OpenGL's and Vulkan's calls have no names on a stack, so nothing says whether this one creates. */
    bool is_unknown_call = facts->rises && facts->caller == CALLER_NATIVE && !finding->trigger;
    const char *advice = finding->judgement.rule == RULE_LARGE_FIRST_LOSS || is_unknown_call
                             ? "but if that call hands something out, it is yours to release"
                             : "there is nothing for you to release";
    return arena_format(arena, "%s %s%s%s%s. %s; %s.", facts->state == STATE_LOST ? "Lost by" : "Kept by",
                        phrase_module(arena, finding), driver, finding->trigger ? " inside " : "",
                        finding->trigger ? finding->trigger : "", how_often, advice);
}

static const char *advise_on_growth(struct arena *arena, const struct finding *finding) {
    const char *advice = variable_advice(finding->variable), *cause = framework_cause_in(finding->stack);
    bool is_users_variable = variable_is_named(finding->variable) && !(finding->variable->ways & WAY_LIBRARY);
    if (cause && !is_users_variable &&
        (finding->facts.kind != KIND_TENSOR || stack_has_function(finding->stack, framework_workspace_calls)))
        return arena_format(arena, " %s", cause);
    if (advice) return advice;
    if (finding->is_graph_pool) return " Keep fewer graphs, or let them share a pool.";
    if (variable_is_named(finding->variable))
        return " Drop each when its work is done, or limit how many are kept.";
    if (finding->facts.kind == KIND_TENSOR && !finding->variable && finding->facts.in_interpreter)
        return " Look for a list, a cache or an autograd graph that keeps them.";
    if (finding->release && finding->facts.caller == CALLER_SELF && finding->trigger)
        return arena_format(arena, " Release each with %s when its work is done.", finding->release);
    if (finding->facts.kind == KIND_THREAD)
        return finding->held_by.root == ROOT_WAITING || finding->held_by.root == ROOT_NONE
                   ? " Each keeps its stack. Let each end when its work is done, or limit how many run."
                   : " Each keeps its stack until then.";
    if (finding->facts.known == KNOWN_THREAD_TLS)
        return " Each belongs to a thread, which also keeps its stack. Join or detach every thread.";
    if (finding->growth.other_sites)
        return arena_format(arena,
                            " It is one buffer, reallocated ever larger here and at %s. Limit its size.",
                            units_of(arena, finding->growth.other_sites, "other site"));
    if (finding->facts.caller == CALLER_NONE && finding->facts.in_interpreter)
        return " Small blocks have no script frames: --all-script-frames finds their line.";
    return " Release each when its work is done, or limit how many are kept.";
}

static const char *advise_on_leak(struct arena *arena, const struct finding *finding) {
    const char *each = finding->amount.count == 1 ? "it" : "each";
    if (finding->facts.kind == KIND_THREAD && finding->facts.owner == OWNER_PROGRAM)
        return " A thread keeps its stack until it is joined or detached.";
    if (finding->release && finding->facts.owner == OWNER_PROGRAM)
        return arena_format(arena, " Release %s with %s.", each, finding->release);
    if (finding->facts.owner == OWNER_PROGRAM && finding->facts.caller == CALLER_SELF) {
        bool is_handed_out = finding->call && !kind_has(finding->facts.kind, KIND_HOST_MEMORY);
        return is_handed_out
                   ? arena_format(arena, " %s handed %s out: release it with that library's matching call.",
                                  finding->call, each)
                   : "";
    }
    return arena_format(
        arena, " %s made %s%s%s. Look for a cleanup call that is missing; if none is, report it there.",
        phrase_module(arena, finding), it(finding), finding->trigger ? " inside " : "",
        finding->trigger ? finding->trigger : "");
}

static const char *advise_on_hidden_pool(struct arena *arena, const struct finding *finding) {
    const struct hidden_pool *pool = hidden_pool_behind(finding->stack, finding->module);
    if (!pool)
        return " It is PyTorch's pinned cache, which also grows with each new size of tensor. No variable "
               "was seen to hold it.";
    return arena_format(arena, " It is the pool of %s, whose %s can't be seen. %s.", pool->name,
                        pool->contents, pool->cure);
}

static const char *describe_avoidable_peak(const struct finding *finding) {
    return finding->facts.peak_cause == PEAK_OF_CYCLES
               ? "The program had dropped them, but they were in a reference cycle, and stayed until the "
                 "cycle collector ran. Break the cycle, as with weakref."
               : "Autograd graphs saved them for a backward() that never came. Run that code under "
                 "torch.no_grad(), or keep .detach().";
}

/* What the rule adds to the finding's state. */
static const char *reason_of(struct arena *arena, const struct finding *finding) {
    const char *seconds = units_duration(arena, finding->growth.seconds);
    switch (finding->judgement.rule) {
    case RULE_GROWTH: return advise_on_growth(arena, finding);
    case RULE_ONLY_LOOKS_LOST:
        return " An interpreter may hold the pointer as an integer, so it may only look lost.";
    case RULE_FOLLOWS_YOURS:
        return " It is NVIDIA's record of resources that are piling up, and goes when they do.";
    case RULE_START_UP: return arena_format(arena, " It rose for %s; probably start-up.", seconds);
    case RULE_PEAK:
    case RULE_LONG_PEAK:
        return arena_format(arena,
                            " It rose for %s, and then the program freed it. With culeak_mark, a peak can be "
                            "told from growth.",
                            seconds);
    case RULE_HIDDEN_POOL: return advise_on_hidden_pool(arena, finding);
    case RULE_TURNOVER:
        return " The process freed about as much of what it had before, so this may be a cache that replaces "
               "its "
               "items. Stay attached for longer: such a rise ends.";
    case RULE_SMALL_GROWTH: return " It rose, but by too little to matter.";
    case RULE_BRIEF_RISE:
        return arena_format(
            arena,
            " It rose for %s, which may be start-up. Run for longer, or mark the work with culeak_mark.",
            seconds);
    case RULE_UNSURE_RISE:
        return finding->growth.is_doubtful
                   ? " It rose, but by so little more than its noise that it may be chance. Run for longer."
                   : " It rose too briefly to tell growth from a warm-up. Run for longer, or mark the work "
                     "with culeak_mark.";
    case RULE_STALE_HOLDER:
        return " Unless that was set again, this is a leak. Clear a pointer when you free it.";
    case RULE_UNTRACED_HANDLE:
        return finding->release
                   ? arena_format(arena, " If not, this is a leak: release each with %s.", finding->release)
                   : " If not, this is a leak.";
    case RULE_OUTLIVED_INTERPRETER:
        return " They outlived the interpreter. Unless the extension means to keep them, a Py_DECREF is "
               "missing.";
    case RULE_UNJUDGED_PILE:
        return " They piled up too quickly to tell whether that would stop. Run for longer, or mark the work "
               "with culeak_mark.";
    default: return finding->judgement.verdict == VERDICT_LEAK ? advise_on_leak(arena, finding) : "";
    }
}

/* A library's object may refuse to go while others that were made from it are open. */
static const char *name_other_line(struct arena *arena, const struct finding *finding) {
    const struct place *line = finding->from_elsewhere.line;
    if (!line || !finding->trigger || 2 * finding->from_elsewhere.bytes <= finding_bytes(finding)) return "";
    return arena_format(
        arena, " Most of what it holds comes from other lines, such as %s; that may need releasing first.",
        phrase_place(arena, line));
}

static const char *explain_as_run(struct arena *arena, const struct process_summary *process,
                                  const struct finding *finding) {
    if (finding->judgement.rule == RULE_SHRANK) return "There is less of it than before.";
    if (finding->judgement.rule == RULE_AVOIDABLE_PEAK) return describe_avoidable_peak(finding);
    if (finding->judgement.rule == RULE_OPEN_STREAMS)
        return "Each is the buffer of a stream that was never closed. Call fclose when its work is done.";
    if (finding->facts.is_remainder) return describe_remainder(arena, finding);
    if (finding->judgement.rule == RULE_POOL_PER_LOAD)
        return arena_format(arena,
                            "This is %s. Each load loses another, and there is nothing for you to release: "
                            "keep %s loaded, or open it with RTLD_NODELETE.",
                            known_description(finding), finding->module);
    if (finding->judgement.known) return known_description(finding);
    if (finding->facts.is_failed_release) return failed_release_explanation(arena, finding);
    if (finding->judgement.verdict == VERDICT_UPSTREAM) return describe_upstream(arena, process, finding);
    /* The thread that runs backward() is none of the script's concern. */
    const char *thread = finding->thread_exited && finding->facts.kind != KIND_TENSOR
                             ? arena_format(arena, " The thread that created %s has exited.", it(finding))
                             : "";
    bool is_since_attach = process && process->is_attached && finding->facts.state == STATE_UNSCANNED;
    const char *state =
        is_since_attach ? "Made since the attach, and still open." : describe_state(arena, finding);
    const char *text = arena_format(arena, "%s%s%s%s%s", state, thread, reason_of(arena, finding),
                                    name_other_line(arena, finding), hint_explanation(arena, &finding->hint));
    return text + (*text == ' ');
}

const char *finding_explanation(struct arena *arena, const struct report *report,
                                const struct finding *finding) {
    const struct process_summary *process = report_process_of(report, finding);
    const char *usual = explain_as_run(arena, process, finding);
    return process && process->tool != TOOL_CULEAK ? log_explanation(arena, process, finding, usual) : usual;
}
