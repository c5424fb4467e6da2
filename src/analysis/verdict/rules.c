/* The rules, in order. A condition may take it for granted that none above it applied. */
#include "analysis/verdict/rules.h"

static bool is_lost(const struct facts *facts) { return facts->state == STATE_LOST; }
static bool is_theirs(const struct facts *facts) { return facts->owner >= OWNER_NVIDIA; }
static bool is_nvidias(const struct facts *facts) { return facts->owner == OWNER_NVIDIA; }
static bool grows(const struct facts *facts) { return facts->rises && facts->rise_matters; }

static bool ignored(const struct facts *facts) { return facts->is_ignored; }
static bool rising_remainder(const struct facts *facts) { return facts->is_remainder; }
static bool late_release(const struct facts *facts) { return facts->known == KNOWN_LATE_RELEASE; }
static bool failed_release(const struct facts *facts) { return facts->is_failed_release; }
static bool their_failed_release(const struct facts *facts) {
    return failed_release(facts) && is_theirs(facts);
}

static bool framework_cache(const struct facts *facts) {
    return facts->known == KNOWN_FRAMEWORK_CACHE || facts->known == KNOWN_FRAMEWORK_RECORDS;
}

static bool pool_per_load(const struct facts *facts) {
    return facts->known == KNOWN_EMERGENCY_POOL && facts->rises;
}

static bool open_streams(const struct facts *facts) {
    return facts->are_open_streams && (!grows(facts) || facts->rise_is_brief);
}

static bool known_pattern(const struct facts *facts) {
    bool piles_up =
        grows(facts) && !facts->rise_is_brief && !facts->rise_is_peak && !pattern_has_run_its_course(facts);
    return facts->known && !piles_up;
}

/* The frames that are missing may be the user's, calling something that hands out what it makes. */
static bool cut_stack(const struct facts *facts) { return facts->has_cut_stack && !facts->excuse; }

/* A probe is run to find any cost per cycle, however small. */
static bool probed_growth(const struct facts *facts) { return facts->is_probed && facts->rises; }
static bool probed_rise(const struct facts *facts) { return facts->is_probed && facts->may_rise; }

/* Many of a system's programs leave a few blocks to the end of the process, and their users can't mend that.
 */
static bool tools_small_loss(const struct facts *facts) {
    return is_lost(facts) && facts->is_in_system_program && !facts->is_large && !grows(facts);
}

static bool commands_small_loss(const struct facts *facts) {
    return tools_small_loss(facts) && facts->is_in_command && !facts->excuse;
}

static bool own_loss(const struct facts *facts) { return is_lost(facts) && facts->caller == CALLER_SELF; }

static bool reclaimed(const struct facts *facts) {
    return facts->state == STATE_RECLAIMED && facts->owner == OWNER_PROGRAM &&
           kind_has(facts->kind, KIND_GPU_MEMORY);
}

static bool follows_yours(const struct facts *facts) { return facts->follows_users_pile; }

/* On a slow disk or a busy machine, an import takes any time at all. */
static bool rose_in_import(const struct facts *facts) {
    return facts->rise_is_unmarked && (facts->excuse == EXCUSE_IMPORT || facts->is_new_code);
}

/* The driver loses a little for each piece of code that it loads as it starts. */
static bool their_repeated_loss(const struct facts *facts) {
    bool is_little = !facts->rise_matters && (facts->is_drivers || facts->caller != CALLER_NATIVE);
    bool is_start_up = (facts->rise_is_brief && (facts->excuse || is_little)) || rose_in_import(facts);
    return is_lost(facts) && (is_nvidias(facts) || facts->excuse) && facts->rises && !is_start_up;
}

static bool nvidia_loss(const struct facts *facts) { return is_lost(facts) && is_nvidias(facts); }
static bool nvidia_large_loss(const struct facts *facts) {
    return nvidia_loss(facts) && facts->is_large && !facts->excuse;
}

/* One long call can look like many, so that excuse is not enough to pass over a large loss in silence. */
static bool large_first_loss(const struct facts *facts) {
    return is_lost(facts) && facts->excuse == EXCUSE_RAN_AGAIN && facts->is_large;
}

static bool excused_loss(const struct facts *facts) { return is_lost(facts) && facts->excuse; }
static bool loss_beneath_call(const struct facts *facts) {
    return is_lost(facts) && facts->caller == CALLER_NATIVE;
}

/* From here on, a loss is beneath a script's call or has none of the user's code on its stack. */
static bool repeated_loss(const struct facts *facts) { return is_lost(facts) && grows(facts); }

/* An interpreter may keep the pointer in an integer object. */
static bool only_looks_lost(const struct facts *facts) {
    return is_lost(facts) && facts->in_interpreter && kind_is_cudas(facts->kind);
}

static bool small_loss(const struct facts *facts) { return is_lost(facts) && !facts->is_large; }
static bool one_time_loss(const struct facts *facts) { return is_lost(facts) && facts->has_stopped; }

/* From here on, nothing is lost. */
static bool avoidable_peak(const struct facts *facts) { return facts->peak_cause; }
static bool hidden_pool(const struct facts *facts) {
    return facts->is_hidden_pool && (facts->rises || facts->may_rise) && facts->rise_matters;
}

static bool may_be_tuning(const struct facts *facts) {
    return facts->rise_is_slight && facts->caller == CALLER_NONE;
}

static bool start_up(const struct facts *facts) {
    return (facts->rises || facts->may_rise) &&
           ((facts->rise_is_brief && (facts->excuse || facts->is_sum)) || facts->is_pool_of_threads ||
            rose_in_import(facts) || (may_be_tuning(facts) && facts->rise_is_in_stages));
}

static bool peak(const struct facts *facts) {
    return (facts->rises || facts->may_rise) && facts->rise_is_peak;
}
static bool long_peak(const struct facts *facts) {
    return peak(facts) && grows(facts) && (!facts->rise_is_brief || facts->rise_is_large);
}
static bool their_growth(const struct facts *facts) { return is_theirs(facts) && grows(facts); }

static bool their_small_growth(const struct facts *facts) {
    return is_theirs(facts) && facts->rises && !facts->rise_is_brief;
}

static bool small_growth(const struct facts *facts) { return facts->rises && !facts->rise_matters; }

static bool turnover(const struct facts *facts) { return grows(facts) && facts->may_be_turnover; }

/* Start-up runs ever new code, and so it is spread over many small sites. Work comes back to the same ones. A
 * pool starts its threads one by one.
 */
static bool brief_rise(const struct facts *facts) {
    bool may_be_set_up =
        facts->caller == CALLER_NONE || facts->is_in_system_program || facts->kind == KIND_THREAD;
    return facts->rises && ((facts->rise_is_brief && may_be_set_up) || may_be_tuning(facts) ||
                            (facts->rise_is_unmarked && facts->is_sum));
}

static bool unsure_rise(const struct facts *facts) {
    return facts->may_rise && facts->rise_matters && !is_theirs(facts);
}

static bool stale_holder(const struct facts *facts) {
    return facts->has_stale_holder && facts->caller == CALLER_SELF;
}
static bool untraced_handle(const struct facts *facts) { return facts->is_untraced_handle; }
static bool outlived_interpreter(const struct facts *facts) { return facts->outlived_interpreter; }
static bool unjudged_pile(const struct facts *facts) { return facts->is_unjudged_pile && !is_theirs(facts); }

static bool nvidia_state(const struct facts *facts) {
    return is_nvidias(facts) && (facts->state == STATE_REACHABLE || facts->state == STATE_POSSIBLE);
}

static bool always(const struct facts *facts) { return true; }

static const struct {
    enum rule_id id;
    bool (*applies)(const struct facts *facts);
    enum verdict verdict;
    enum outcome outcome;
} rules[] = {
    {RULE_IGNORED, ignored, VERDICT_HELD, OUTCOME_CLEAR},
    {RULE_RISING_REMAINDER, rising_remainder, VERDICT_HELD, OUTCOME_DOUBT},
    {RULE_LATE_RELEASE, late_release, VERDICT_HARMLESS, OUTCOME_CLEAR},
    {RULE_THEIR_FAILED_RELEASE, their_failed_release, VERDICT_UPSTREAM, OUTCOME_CLEAR},
    {RULE_FAILED_RELEASE, failed_release, VERDICT_MISUSE, OUTCOME_FAULT},
    {RULE_FRAMEWORK_CACHE, framework_cache, VERDICT_HELD, OUTCOME_CLEAR},
    {RULE_POOL_PER_LOAD, pool_per_load, VERDICT_UPSTREAM, OUTCOME_DOUBT},
    {RULE_OPEN_STREAMS, open_streams, VERDICT_HELD, OUTCOME_DOUBT},
    {RULE_KNOWN_PATTERN, known_pattern, VERDICT_HARMLESS, OUTCOME_CLEAR},
    {RULE_CUT_STACK, cut_stack, VERDICT_HELD, OUTCOME_DOUBT},
    {RULE_PROBED_GROWTH, probed_growth, VERDICT_UPSTREAM, OUTCOME_DOUBT},
    {RULE_PROBED_RISE, probed_rise, VERDICT_HELD, OUTCOME_DOUBT},
    {RULE_COMMANDS_SMALL_LOSS, commands_small_loss, VERDICT_UPSTREAM, OUTCOME_DOUBT},
    {RULE_TOOLS_SMALL_LOSS, tools_small_loss, VERDICT_UPSTREAM, OUTCOME_CLEAR},
    {RULE_OWN_LOSS, own_loss, VERDICT_LEAK, OUTCOME_FAULT},
    {RULE_RECLAIMED, reclaimed, VERDICT_LEAK, OUTCOME_FAULT},
    {RULE_FOLLOWS_YOURS, follows_yours, VERDICT_HELD, OUTCOME_CLEAR},
    {RULE_THEIR_REPEATED_LOSS, their_repeated_loss, VERDICT_UPSTREAM, OUTCOME_DOUBT},
    {RULE_NVIDIA_LARGE_LOSS, nvidia_large_loss, VERDICT_UPSTREAM, OUTCOME_DOUBT},
    {RULE_NVIDIA_LOSS, nvidia_loss, VERDICT_UPSTREAM, OUTCOME_CLEAR},
    {RULE_LARGE_FIRST_LOSS, large_first_loss, VERDICT_UPSTREAM, OUTCOME_DOUBT},
    {RULE_EXCUSED_LOSS, excused_loss, VERDICT_UPSTREAM, OUTCOME_CLEAR},
    {RULE_LOSS_BENEATH_CALL, loss_beneath_call, VERDICT_LEAK, OUTCOME_FAULT},
    {RULE_REPEATED_LOSS, repeated_loss, VERDICT_LEAK, OUTCOME_FAULT},
    {RULE_ONLY_LOOKS_LOST, only_looks_lost, VERDICT_HELD, OUTCOME_CLEAR},
    {RULE_SMALL_LOSS, small_loss, VERDICT_UPSTREAM, OUTCOME_CLEAR},
    {RULE_ONE_TIME_LOSS, one_time_loss, VERDICT_UPSTREAM, OUTCOME_DOUBT},
    {RULE_LARGE_LOSS, is_lost, VERDICT_LEAK, OUTCOME_FAULT},
    {RULE_AVOIDABLE_PEAK, avoidable_peak, VERDICT_HELD, OUTCOME_DOUBT},
    {RULE_HIDDEN_POOL, hidden_pool, VERDICT_HELD, OUTCOME_DOUBT},
    {RULE_START_UP, start_up, VERDICT_HELD, OUTCOME_CLEAR},
    {RULE_LONG_PEAK, long_peak, VERDICT_HELD, OUTCOME_DOUBT},
    {RULE_PEAK, peak, VERDICT_HELD, OUTCOME_CLEAR},
    {RULE_THEIR_GROWTH, their_growth, VERDICT_UPSTREAM, OUTCOME_DOUBT},
    {RULE_THEIR_SMALL_GROWTH, their_small_growth, VERDICT_UPSTREAM, OUTCOME_CLEAR},
    {RULE_SMALL_GROWTH, small_growth, VERDICT_HELD, OUTCOME_CLEAR},
    {RULE_TURNOVER, turnover, VERDICT_HELD, OUTCOME_DOUBT},
    {RULE_BRIEF_RISE, brief_rise, VERDICT_HELD, OUTCOME_DOUBT},
    {RULE_GROWTH, grows, VERDICT_GROWING, OUTCOME_FAULT},
    {RULE_UNSURE_RISE, unsure_rise, VERDICT_HELD, OUTCOME_DOUBT},
    {RULE_STALE_HOLDER, stale_holder, VERDICT_HELD, OUTCOME_DOUBT},
    {RULE_UNTRACED_HANDLE, untraced_handle, VERDICT_HELD, OUTCOME_DOUBT},
    {RULE_OUTLIVED_INTERPRETER, outlived_interpreter, VERDICT_HELD, OUTCOME_DOUBT},
    {RULE_UNJUDGED_PILE, unjudged_pile, VERDICT_HELD, OUTCOME_DOUBT},
    {RULE_NVIDIA_STATE, nvidia_state, VERDICT_HELD, OUTCOME_CLEAR},
    {RULE_IN_USE, always, VERDICT_HELD, OUTCOME_CLEAR},
};

/* A pattern that piles up is judged like anything else, and then is no longer called known. */
static enum known pattern_named_by(enum rule_id rule, const struct facts *facts) {
    switch (rule) {
    case RULE_LATE_RELEASE:
    case RULE_FRAMEWORK_CACHE:
    case RULE_POOL_PER_LOAD:
    case RULE_KNOWN_PATTERN: return facts->known;
    case RULE_NVIDIA_STATE: return KNOWN_NVIDIA_STATE;
    default: return KNOWN_NONE;
    }
}

struct judgement rules_judge(const struct facts *facts) {
    __typeof__(&*rules) rule = rules;
    while (!rule->applies(facts)) rule++;
    return (struct judgement){.rule = rule->id,
                              .verdict = rule->verdict,
                              .outcome = rule->outcome,
                              .known = pattern_named_by(rule->id, facts)};
}
