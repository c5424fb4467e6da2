#include "agent/python/looks.h"

#include <pthread.h>
#include <time.h>

#include "agent/frames/interpreters.h"
#include "agent/growth/shutdown.h"
#include "agent/pools/tensors.h"
#include "agent/python/gil.h"
#include "agent/python/objects.h"
#include "agent/sites/piles.h"

/* Looks take 0.4% of a long run, and so do those that search the libraries. The two have separate accounts,
 * so that a search does not cost a later pile its look. A short run could not afford any at that rate, so
 * there is an allowance. That grows with the first half minute, since where start-up is slow, looks are too.
 */
enum { RUN_PER_LOOK = 250, EARLY_PAUSE_PER_LOOK = 3, LEAST_PAUSE_NS = 10000000 };
enum { FIRST_ALLOWANCE_NS = 500000000, MOST_ALLOWANCE_NS = 2000000000, RUN_PER_ALLOWANCE = 20 };

/* As in culeak/_looks.py. */
enum { REASON_PILE, REASON_AT_ONCE, REASON_OUT_OF_MEMORY };
enum { ANSWER_AGAIN, ANSWER_DONE, ANSWER_SEARCHED };

static THREAD_LOCAL bool is_in_collection;
static bool is_started, is_wanted, is_urgent, is_pending, is_looking;
static uint64_t looked_ns, searched_ns, next_ns;

static bool is_due(void) { return LOAD(is_urgent) || (LOAD(is_wanted) && os_now_ns() >= LOAD(next_ns)); }

/* A look may come at any depth of the program's recursion. */
static bool is_programs_exception(void) {
    if (!python_api.PyErr_ExceptionMatches(*python_api.recursion_error) &&
        !python_api.PyErr_ExceptionMatches(*python_api.memory_error))
        return true;
    python_api.PyErr_Clear();
    return false;
}

static int run_pending(void *unused) {
    STORE(is_pending, false);
    return looks_run(false) ? 0 : -1;
}

static void ask_if_due(void) {
    enum { CALLS_PER_CHECK = 16 };
    static THREAD_LOCAL unsigned calls;
    if ((calls++ % CALLS_PER_CHECK && !LOAD(is_urgent) && LOAD(next_ns)) || !is_due() ||
        python_is_finalising())
        return;
    STORE(scripts_errand, NULL);
    if (!__atomic_exchange_n(&is_pending, true, __ATOMIC_ACQ_REL) &&
        python_api.Py_AddPendingCall(run_pending, NULL) != 0)
        STORE(is_pending, false);
}

/* An attachment may be short, and a look would take much of it. It has one at its end. */
static void want(void) {
    if (scripts_are_hidden || agent_is_late()) return;
    STORE(is_wanted, true);
    STORE(scripts_errand, ask_if_due);
}

static void want_urgently(void) {
    STORE(is_urgent, true);
    if (scripts_python()) ask_if_due();
}

/* A busy machine slows the program as much as the look, so a look is charged only what it computes. */
static uint64_t own_cpu_ns(void) {
    struct timespec time = {0};
    OS_CALL(SYS_clock_gettime, CLOCK_THREAD_CPUTIME_ID, &time);
    return (uint64_t)time.tv_sec * 1000000000 + (uint64_t)time.tv_nsec;
}

/* When the run will have earned so much. */
static uint64_t even_at_ns(uint64_t spent_ns) {
    if (spent_ns <= FIRST_ALLOWANCE_NS) return 0;
    uint64_t beyond_ns = spent_ns > MOST_ALLOWANCE_NS ? spent_ns - MOST_ALLOWANCE_NS : 0;
    return ledger->start_ns + (spent_ns - beyond_ns - FIRST_ALLOWANCE_NS) * RUN_PER_ALLOWANCE +
           beyond_ns * RUN_PER_LOOK;
}

static void pay(uint64_t cost_ns, bool has_searched) {
    *(has_searched ? &searched_ns : &looked_ns) += cost_ns;
    uint64_t even_ns = even_at_ns(looked_ns),
             rested_ns = os_now_ns() + LEAST_PAUSE_NS + (has_searched ? 0 : cost_ns * EARLY_PAUSE_PER_LOOK);
    STORE(next_ns, even_ns > rested_ns ? even_ns : rested_ns);
}

/* The interpreter would make system calls for a look that the program's seccomp filters may forbid. */
bool looks_run(bool at_once) {
    if (!is_started || filters_exist || !(at_once || is_due()) || python_is_finalising() || !agent_enter())
        return true;
    agent_leave();
    if (__atomic_exchange_n(&is_looking, true, __ATOMIC_ACQ_REL)) return true;
    int reason = __atomic_exchange_n(&is_urgent, false, __ATOMIC_ACQ_REL) ? REASON_OUT_OF_MEMORY
                 : at_once                                                ? REASON_AT_ONCE
                                                                          : REASON_PILE;
    STORE(is_wanted, false);
    STORE(scripts_errand, NULL);
    bool may_search = reason != REASON_PILE || os_now_ns() >= even_at_ns(searched_ns);
    uint64_t began_ns = own_cpu_ns();
    ledger_pause_clock();
    scripts_are_hidden = true;
    gil_keep(true);
    /* As inside a tracer, so that no debugger, profiler or coverage tool is told of the look. */
    if (python_api.enter_tracing) python_api.enter_tracing(python_api.PyThreadState_Get());
    void *module = python_module("culeak._looks"),
         *answer = module ? python_api.PyObject_CallMethod(module, "look", "iii", reason, may_search,
                                                           is_in_collection)
                          : NULL;
    bool has_raised = module && !answer && is_programs_exception();
    if (python_api.leave_tracing) python_api.leave_tracing(python_api.PyThreadState_Get());
    gil_keep(false);
    scripts_are_hidden = false;
    ledger_resume_clock();
    uintptr_t outcome = answer ? (uintptr_t)python_api.PyLong_AsVoidPtr(answer) : ANSWER_AGAIN;
    pay(own_cpu_ns() - began_ns, outcome == ANSWER_SEARCHED);
    if (outcome == ANSWER_AGAIN) want();
    python_api.Py_DecRef(answer);
    STORE(is_looking, false);
    return !has_raised;
}

/* Another thread sent it, and Python would drop it here. */
static void send_exception_again(void) {
    void *type = python_api.Py_BuildValue("O", python_api.PyErr_Occurred());
    python_api.PyErr_Clear();
    python_api.PyThreadState_SetAsyncExc(pthread_self(), type);
    python_api.Py_DecRef(type);
}

/* In C, since Python would drop an interrupt that arrived in a callback of its own. For that reason too, the
 * main thread does not look from here. */
void *looks_on_collection(void *self, void *arguments) {
    const char *phase;
    void *details;
    if (!python_api.PyArg_ParseTuple(arguments, "sO", &phase, &details)) return NULL;
    bool begins = text_is(phase, "start");
    tensors_note_collection(begins);
    bool may_look = !begins && tls.thread && LOAD(is_wanted) && tls.thread->tid != ledger->pid;
    is_in_collection = true;
    if (may_look && !looks_run(false)) send_exception_again();
    is_in_collection = false;
    return python_none();
}

void *looks_start(void *self, void *arguments) {
    if (!agent_enter()) return python_none();
    is_started = scripts_python();
    if (is_started) piles_watch(want), gil_watch(scripts_python());
    agent_leave();
    if (is_started) objects_start_sampling();
    if (is_started) tensors_on_out_of_memory(want_urgently);
    return python_none();
}

void looks_reset_in_child(void) {
    is_wanted = is_urgent = is_pending = is_looking = false;
    looked_ns = searched_ns = next_ns = 0;
    gil_keep(false);
    scripts_errand = NULL;
}
