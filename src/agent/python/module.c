#include "agent/python/module.h"

#include "agent/growth/cycles.h"
#include "agent/growth/shutdown.h"
#include "agent/pools/pieces.h"
#include "agent/pools/tensors.h"
#include "agent/python/api.h"
#include "agent/python/gil.h"
#include "agent/python/holdings.h"
#include "agent/python/looks.h"
#include "agent/python/objects.h"
#include "agent/python/watch.h"
#include "agent/scan/snapshot.h"

static void *end_cycle(enum series_source source, const char *name) {
    if (!agent_enter()) return python_none();
    cycles_end(source, name);
    agent_leave();
    return looks_run(false) ? python_none() : NULL;
}

static void *mark(void *self, void *arguments) {
    const char *name;
    return python_api.PyArg_ParseTuple(arguments, "y", &name) ? end_cycle(SERIES_MARK, *name ? name : "mark")
                                                              : NULL;
}

static void *step(void *self, void *arguments) { return end_cycle(SERIES_STEP, "step"); }

static void *snapshot(void *self, void *arguments) {
    const char *path;
    int has_path, is_brief;
    if (!python_api.PyArg_ParseTuple(arguments, "ypp", &path, &has_path, &is_brief)) return NULL;
    return python_api.Py_BuildValue("i", snapshot_take(has_path ? path : NULL, is_brief));
}

static void *look_at_once(void *self, void *arguments) { return looks_run(true) ? python_none() : NULL; }

static void *pause_clock(void *self, void *arguments) {
    int pauses;
    if (!python_api.PyArg_ParseTuple(arguments, "p", &pauses)) return NULL;
    scripts_are_hidden = pauses;
    gil_keep(pauses);
    if (*agent_recording) (pauses ? ledger_pause_clock : ledger_resume_clock)();
    return python_none();
}

/* In one piece, so that no signal handler of the program's can run while the manager is entered. */
static void *call_within(void *self, void *arguments) {
    void *manager, *function, *argument;
    if (!python_api.PyArg_ParseTuple(arguments, "OOO", &manager, &function, &argument)) return NULL;
    void *entered = python_api.PyObject_CallMethod(manager, "__enter__", NULL);
    if (!entered) return NULL;
    python_api.Py_DecRef(entered);
    void *answer = python_api.PyObject_CallMethod(function, "__call__", "(O)", argument);
    python_api.PyErr_Clear();
    python_api.Py_DecRef(python_api.PyObject_CallMethod(manager, "__exit__", "sss", NULL, NULL, NULL));
    python_api.PyErr_Clear();
    return answer ? answer : python_none();
}

static void *begin_shutdown(void *self, void *arguments) {
    if (!agent_enter()) return python_none();
    shutdown_begin();
    agent_leave();
    return python_none();
}

static void *note_pinned_in_use(void *self, void *arguments) {
    unsigned long size_bytes;
    if (!python_api.PyArg_ParseTuple(arguments, "k", &size_bytes)) return NULL;
    if (!agent_enter()) return python_none();
    ledger->pinned_in_use_bytes = size_bytes;
    ledger->knows_pinned_use = true;
    agent_leave();
    return python_none();
}

/* With no address, the pool has given up. */
static void *array_made(void *self, void *arguments) {
    static struct call call = {"CuPy's pool", NULL, 0, 0};
    struct piece piece = {.kind = KIND_TENSOR};
    if (!python_api.PyArg_ParseTuple(arguments, "kki", &piece.address, &piece.size_bytes, &piece.device))
        return NULL;
    if (!piece.address && piece.size_bytes) tensors_ran_out(CALLER, &call, piece.size_bytes, piece.device);
    pieces_add(CALLER, &call, &piece);
    return python_none();
}

static void *array_freed(void *self, void *arguments) {
    uintptr_t address;
    if (!python_api.PyArg_ParseTuple(arguments, "k", &address)) return NULL;
    pieces_remove(KIND_TENSOR, address);
    return python_none();
}

static struct python_method methods[] = {
    PYTHON_METHOD("mark", mark),
    PYTHON_METHOD("step", step),
    PYTHON_METHOD("snapshot", snapshot),
    PYTHON_METHOD("begin_shutdown", begin_shutdown),
    PYTHON_METHOD("note_pinned_in_use", note_pinned_in_use),
    PYTHON_METHOD("array_made", array_made),
    PYTHON_METHOD("array_freed", array_freed),
    PYTHON_METHOD("look_at_once", look_at_once),
    PYTHON_METHOD("pause_clock", pause_clock),
    PYTHON_METHOD("call_within", call_within),
    PYTHON_METHOD("start_looking", looks_start),
    PYTHON_METHOD("on_collection", looks_on_collection),
    PYTHON_METHOD("find", holdings_find),
    PYTHON_METHOD("every_nth", holdings_every_nth),
    PYTHON_METHOD("forget_claims", holdings_forget_claims),
    PYTHON_METHOD("piles", holdings_piles),
    PYTHON_METHOD("site_totals", holdings_site_totals),
    PYTHON_METHOD("add_path", holdings_add_path),
    PYTHON_METHOD("local", holdings_local),
    PYTHON_METHOD("watched_sites", watch_sites),
};

/* The agent's state is that of the whole process, so a subinterpreter goes without. */
void module_fill_in(struct caller interpreter) {
    if (!agent_enter()) return;
    bool is_known = python_api_find(modules_find(caller_pc(interpreter)));
    agent_leave();
    /* Before 3.12, PyGILState_Ensure would hang in a subinterpreter. There the check always holds. */
    if (is_known && (!python_api.PyGILState_Check() ||
                     python_api.PyInterpreterState_Get() == python_api.PyInterpreterState_Main()))
        module_add_functions();
}

void module_add_functions(void) {
    int state = python_api.PyGILState_Ensure();
    void *module = python_module("culeak._agent");
    for (size_t i = 0; module && i < COUNT_OF(methods); i++) {
        void *function = python_api.PyCFunction_NewEx(&methods[i], NULL, NULL);
        if (!function || python_api.PyObject_SetAttrString(module, methods[i].name, function) != 0)
            python_api.PyErr_Clear();
        python_api.Py_DecRef(function);
    }
    python_api.PyGILState_Release(state);
}
