/* The table of rules: facts in, a judgement out. Every rule must be reached by some row. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "analysis/verdict/rules.h"

#define LOST .state = STATE_LOST
#define KEPT .state = STATE_REACHABLE
#define GROWS .rises = true, .rise_matters = true
#define UNMARKED .rise_is_unmarked = true
#define BRIEF UNMARKED, .rise_is_brief = true
#define OWN .caller = CALLER_SELF
#define CALLED .owner = OWNER_LIBRARY, .caller = CALLER_NATIVE
#define FRAMEWORK .owner = OWNER_LIBRARY, .caller = CALLER_SCRIPT, .in_interpreter = true
#define NVIDIA .owner = OWNER_NVIDIA, .caller = CALLER_NATIVE
#define TOOL OWN, .is_in_system_program = true

#define FAULT(rule, verdict)                                                                                 \
    { RULE_##rule, VERDICT_##verdict, OUTCOME_FAULT, KNOWN_NONE }
#define DOUBT(rule, verdict)                                                                                 \
    { RULE_##rule, VERDICT_##verdict, OUTCOME_DOUBT, KNOWN_NONE }
#define CLEAR(rule, verdict)                                                                                 \
    { RULE_##rule, VERDICT_##verdict, OUTCOME_CLEAR, KNOWN_NONE }
#define KNOWN(rule, verdict, outcome, known)                                                                 \
    { RULE_##rule, VERDICT_##verdict, OUTCOME_##outcome, KNOWN_##known }

static const struct {
    const char *story;
    struct facts facts;
    struct judgement expected;
} cases[] = {
    {"kept on purpose, though it grows", {KEPT, OWN, GROWS, .is_ignored = true}, CLEAR(IGNORED, HELD)},
    {"a figure that no site explains",
     {KEPT, .rises = true, .is_remainder = true},
     DOUBT(RISING_REMAINDER, HELD)},
    {"threads that were started one by one, and joined",
     {.state = STATE_RELEASED, OWN, GROWS, .is_pool_of_threads = true},
     CLEAR(START_UP, HELD)},
    {"threads that piled up for a few seconds",
     {KEPT, OWN, GROWS, BRIEF, .kind = KIND_THREAD},
     DOUBT(BRIEF_RISE, HELD)},
    {"a full cache that replaces what it had before the attach",
     {.state = STATE_UNSCANNED, OWN, GROWS, .may_be_turnover = true},
     DOUBT(TURNOVER, HELD)},
    {"an address that a freed global still has",
     {.state = STATE_POSSIBLE, OWN, .has_stale_holder = true},
     DOUBT(STALE_HOLDER, HELD)},
    {"a plan that may be anywhere",
     {.state = STATE_POSSIBLE, OWN, .is_untraced_handle = true},
     DOUBT(UNTRACED_HANDLE, HELD)},
    {"a destructor after the driver's end",
     {.is_failed_release = true, .known = KNOWN_LATE_RELEASE},
     KNOWN(LATE_RELEASE, HARMLESS, CLEAR, LATE_RELEASE)},
    {"NVIDIA's own failed release",
     {NVIDIA, .is_failed_release = true},
     CLEAR(THEIR_FAILED_RELEASE, UPSTREAM)},
    {"a double free", {OWN, .is_failed_release = true}, FAULT(FAILED_RELEASE, MISUSE)},
    {"a library's double free", {CALLED, .is_failed_release = true}, FAULT(FAILED_RELEASE, MISUSE)},
    {"a pool's idle part",
     {KEPT, FRAMEWORK, .known = KNOWN_FRAMEWORK_CACHE},
     KNOWN(FRAMEWORK_CACHE, HELD, CLEAR, FRAMEWORK_CACHE)},
    {"a ring that is still filling",
     {KEPT, FRAMEWORK, GROWS, .known = KNOWN_FRAMEWORK_RECORDS},
     KNOWN(FRAMEWORK_CACHE, HELD, CLEAR, FRAMEWORK_RECORDS)},

    {"one emergency pool",
     {LOST, OWN, .known = KNOWN_EMERGENCY_POOL},
     KNOWN(KNOWN_PATTERN, HARMLESS, CLEAR, EMERGENCY_POOL)},
    {"a log's stack that ends in a library", {LOST, NVIDIA, .has_cut_stack = true}, DOUBT(CUT_STACK, HELD)},
    {"one that shows a set-up call",
     {LOST, NVIDIA, .has_cut_stack = true, .excuse = EXCUSE_SET_UP},
     CLEAR(NVIDIA_LOSS, UPSTREAM)},
    {"a few bytes for each context on Windows",
     {KEPT, NVIDIA, .rises = true, .is_probed = true},
     DOUBT(PROBED_GROWTH, UPSTREAM)},
    {"perhaps a few", {KEPT, NVIDIA, .may_rise = true, .is_probed = true}, DOUBT(PROBED_RISE, HELD)},
    {"one for each load",
     {LOST, .rises = true, .known = KNOWN_EMERGENCY_POOL},
     KNOWN(POOL_PER_LOAD, UPSTREAM, DOUBT, EMERGENCY_POOL)},
    {"a thread pool that starts",
     {KEPT, GROWS, BRIEF, .known = KNOWN_THREAD_TLS},
     KNOWN(KNOWN_PATTERN, HARMLESS, CLEAR, THREAD_TLS)},
    {"a thread pool that is joined",
     {GROWS, .state = STATE_RELEASED, .known = KNOWN_THREAD_TLS},
     KNOWN(KNOWN_PATTERN, HARMLESS, CLEAR, THREAD_TLS)},
    {"threads that are never joined",
     {KEPT, GROWS, .caller = CALLER_NATIVE, .known = KNOWN_THREAD_TLS},
     FAULT(GROWTH, GROWING)},

    {"sort's last few bytes, in a pipeline", {LOST, TOOL}, CLEAR(TOOLS_SMALL_LOSS, UPSTREAM)},
    {"the same when sort is the command",
     {LOST, TOOL, .is_in_command = true},
     DOUBT(COMMANDS_SMALL_LOSS, UPSTREAM)},
    {"a system's program loses much", {LOST, TOOL, .is_large = true}, FAULT(OWN_LOSS, LEAK)},
    {"a system's program loses steadily", {LOST, TOOL, GROWS}, FAULT(OWN_LOSS, LEAK)},
    {"one byte of the user's own", {LOST, OWN, .has_stopped = true}, FAULT(OWN_LOSS, LEAK)},
    {"GPU memory that a reset took back",
     {OWN, .kind = KIND_DEVICE, .state = STATE_RECLAIMED},
     FAULT(RECLAIMED, LEAK)},
    {"a stream that a reset took back",
     {OWN, .kind = KIND_STREAM, .state = STATE_RECLAIMED},
     CLEAR(IN_USE, HELD)},

    {"the driver's index of a growing pile",
     {KEPT, NVIDIA, .follows_users_pile = true},
     CLEAR(FOLLOWS_YOURS, HELD)},
    {"the driver loses a little in each context",
     {LOST, NVIDIA, .rises = true},
     DOUBT(THEIR_REPEATED_LOSS, UPSTREAM)},
    {"NCCL loses in each call of a short run",
     {LOST, NVIDIA, GROWS, BRIEF},
     DOUBT(THEIR_REPEATED_LOSS, UPSTREAM)},
    {"the driver loses a little as it starts",
     {LOST, NVIDIA, .rises = true, BRIEF, .is_drivers = true},
     CLEAR(NVIDIA_LOSS, UPSTREAM)},
    {"NCCL loses a little in each call of a short run",
     {LOST, NVIDIA, .rises = true, BRIEF},
     DOUBT(THEIR_REPEATED_LOSS, UPSTREAM)},
    {"NVIDIA loses much, once", {LOST, NVIDIA, .is_large = true}, DOUBT(NVIDIA_LARGE_LOSS, UPSTREAM)},
    {"the same in a constructor",
     {LOST, NVIDIA, .is_large = true, .excuse = EXCUSE_SET_UP},
     CLEAR(NVIDIA_LOSS, UPSTREAM)},

    {"a library's constructor",
     {LOST, CALLED, .is_large = true, .excuse = EXCUSE_SET_UP},
     CLEAR(EXCUSED_LOSS, UPSTREAM)},
    {"the same at every load",
     {LOST, CALLED, .rises = true, .excuse = EXCUSE_SET_UP},
     DOUBT(THEIR_REPEATED_LOSS, UPSTREAM)},
    {"a long import",
     {LOST, FRAMEWORK, GROWS, BRIEF, .excuse = EXCUSE_IMPORT},
     CLEAR(EXCUSED_LOSS, UPSTREAM)},
    {"a very long one",
     {LOST, FRAMEWORK, GROWS, UNMARKED, .excuse = EXCUSE_IMPORT},
     CLEAR(EXCUSED_LOSS, UPSTREAM)},
    {"a large result, or a first use",
     {LOST, CALLED, .is_large = true, .excuse = EXCUSE_RAN_AGAIN},
     DOUBT(LARGE_FIRST_LOSS, UPSTREAM)},
    {"a call that ran again", {LOST, CALLED, .excuse = EXCUSE_RAN_AGAIN}, CLEAR(EXCUSED_LOSS, UPSTREAM)},
    {"a forgotten close, once and small",
     {LOST, CALLED, .has_stopped = true},
     FAULT(LOSS_BENEATH_CALL, LEAK)},

    {"a framework loses with each step", {LOST, FRAMEWORK, GROWS}, FAULT(REPEATED_LOSS, LEAK)},
    {"a module for each shape", {LOST, FRAMEWORK, GROWS, .kind = KIND_MODULE}, FAULT(REPEATED_LOSS, LEAK)},
    {"one module, held as an integer", {LOST, FRAMEWORK, .kind = KIND_MODULE}, CLEAR(ONLY_LOOKS_LOST, HELD)},
    {"a framework loses a little with each step",
     {LOST, FRAMEWORK, .rises = true},
     CLEAR(SMALL_LOSS, UPSTREAM)},
    {"a framework loses much, then no more",
     {LOST, FRAMEWORK, .is_large = true, .has_stopped = true},
     DOUBT(ONE_TIME_LOSS, UPSTREAM)},
    {"a framework loses much in a burst", {LOST, FRAMEWORK, .is_large = true}, FAULT(LARGE_LOSS, LEAK)},

    {"an import fills its tables",
     {KEPT, FRAMEWORK, GROWS, BRIEF, .excuse = EXCUSE_IMPORT},
     CLEAR(START_UP, HELD)},
    {"the same from a slow disk",
     {KEPT, FRAMEWORK, GROWS, UNMARKED, .excuse = EXCUSE_IMPORT},
     CLEAR(START_UP, HELD)},
    {"its many sites with a block or two",
     {KEPT, .owner = OWNER_LIBRARY, GROWS, UNMARKED, .is_sum = true, .is_new_code = true},
     CLEAR(START_UP, HELD)},
    {"many small sites that run again and again",
     {KEPT, .owner = OWNER_LIBRARY, GROWS, UNMARKED, .is_sum = true},
     DOUBT(BRIEF_RISE, HELD)},
    {"many small sites rise with the marks",
     {KEPT, .owner = OWNER_LIBRARY, GROWS, .is_sum = true},
     FAULT(GROWTH, GROWING)},
    {"imports go on with the work",
     {KEPT, FRAMEWORK, GROWS, .excuse = EXCUSE_IMPORT},
     FAULT(GROWTH, GROWING)},
    {"load, use and free",
     {OWN, GROWS, BRIEF, .state = STATE_RELEASED, .rise_is_peak = true},
     CLEAR(PEAK, HELD)},
    {"the same over minutes",
     {OWN, GROWS, .state = STATE_RELEASED, .rise_is_peak = true},
     DOUBT(LONG_PEAK, HELD)},
    {"a server's table, freed when it is stopped",
     {OWN, GROWS, BRIEF, .state = STATE_RELEASED, .rise_is_peak = true, .rise_is_large = true},
     DOUBT(LONG_PEAK, HELD)},
    {"freed at the end of marked work", {OWN, GROWS, .state = STATE_RELEASED}, FAULT(GROWTH, GROWING)},
    {"NVIDIA keeps more and more", {KEPT, NVIDIA, GROWS, BRIEF}, DOUBT(THEIR_GROWTH, UPSTREAM)},
    {"NVIDIA keeps a little more", {KEPT, NVIDIA, .rises = true}, CLEAR(THEIR_SMALL_GROWTH, UPSTREAM)},
    {"a list of losses", {KEPT, FRAMEWORK, .rises = true}, CLEAR(SMALL_GROWTH, HELD)},
    {"a brief rise with no line", {KEPT, .owner = OWNER_LIBRARY, GROWS, BRIEF}, DOUBT(BRIEF_RISE, HELD)},
    {"XLA's threads tune kernels",
     {KEPT, .owner = OWNER_LIBRARY, GROWS, .rise_is_slight = true},
     DOUBT(BRIEF_RISE, HELD)},
    {"the same in a few stages",
     {KEPT, .owner = OWNER_LIBRARY, GROWS, .rise_is_slight = true, .rise_is_in_stages = true},
     CLEAR(START_UP, HELD)},
    {"a slight rise at a script's line",
     {KEPT, FRAMEWORK, GROWS, .rise_is_slight = true, .rise_is_in_stages = true},
     FAULT(GROWTH, GROWING)},
    {"validation without no_grad",
     {.state = STATE_RELEASED, FRAMEWORK, .peak_cause = PEAK_OF_GRAPHS},
     DOUBT(AVOIDABLE_PEAK, HELD)},
    {"a pool that can't be seen into grows",
     {KEPT, FRAMEWORK, GROWS, .is_hidden_pool = true},
     DOUBT(HIDDEN_POOL, HELD)},
    {"one that stays as it is", {KEPT, FRAMEWORK, .is_hidden_pool = true}, CLEAR(IN_USE, HELD)},
    {"sort reads its input", {KEPT, TOOL, GROWS, BRIEF}, DOUBT(BRIEF_RISE, HELD)},
    {"a long rise with no line", {KEPT, .owner = OWNER_LIBRARY, GROWS}, FAULT(GROWTH, GROWING)},
    {"a server of the user's, for seconds", {KEPT, OWN, GROWS, BRIEF}, FAULT(GROWTH, GROWING)},
    {"a noisy rise", {KEPT, OWN, .may_rise = true, .rise_matters = true}, DOUBT(UNSURE_RISE, HELD)},
    {"a small noisy rise", {KEPT, OWN, .may_rise = true}, CLEAR(IN_USE, HELD)},
    {"lists without a Py_DECREF",
     {KEPT, OWN, .outlived_interpreter = true},
     DOUBT(OUTLIVED_INTERPRETER, HELD)},
    {"a missing fclose",
     {KEPT, OWN, .known = KNOWN_STDIO_BUFFER, .are_open_streams = true},
     DOUBT(OPEN_STREAMS, HELD)},
    {"hundreds of MiB in an instant", {KEPT, OWN, .is_unjudged_pile = true}, DOUBT(UNJUDGED_PILE, HELD)},
    {"the driver's state", {KEPT, NVIDIA}, KNOWN(NVIDIA_STATE, HELD, CLEAR, NVIDIA_STATE)},
    {"a cache that is full", {KEPT, OWN}, CLEAR(IN_USE, HELD)},
};

enum { CASE_COUNT = sizeof cases / sizeof *cases };

static void test_each_case(void **state) {
    for (size_t i = 0; i < CASE_COUNT; i++) {
        struct judgement got = rules_judge(&cases[i].facts), expected = cases[i].expected;
        if (got.rule != expected.rule || got.verdict != expected.verdict || got.outcome != expected.outcome ||
            got.known != expected.known)
            fail_msg("%s: %s gave %s, %s", cases[i].story, rule_names[got.rule], verdict_names[got.verdict],
                     outcome_names[got.outcome]);
    }
}

static void test_every_rule_has_a_case(void **state) {
    bool is_covered[RULE_ID_COUNT] = {[RULE_SHRANK] = true}; /* That one is a diff's. */
    for (size_t i = 0; i < CASE_COUNT; i++) is_covered[cases[i].expected.rule] = true;
    for (int rule = 0; rule < RULE_ID_COUNT; rule++)
        if (!is_covered[rule]) fail_msg("no case for %s", rule_names[rule]);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(test_each_case),
                                       cmocka_unit_test(test_every_rule_has_a_case)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
