#include "agent/attach/errands.h"

#include <dlfcn.h>
#include <limits.h>
#include <stdlib.h>

#include "agent/attach/own_threads.h"
#include "agent/frames/interpreters.h"
#include "agent/loader/exports.h"
#include "agent/os/ledger_writer.h"
#include "agent/python/api.h"
#include "agent/python/module.h"

/* The package lies beside the agent. sys.path stays as it is, and so does a culeak that has been imported. */
static const char bootstrap[] =
    "import sys\n"
    "if 'culeak' not in sys.modules:\n"
    "    path = agent[: agent.rindex(b'/')].decode(sys.getfilesystemencoding(), 'surrogateescape')\n"
    "    find = sys.modules['_frozen_importlib_external'].spec_from_file_location\n"
    "    sys.modules['_frozen_importlib']._load(find('culeak', path + '/python/culeak/__init__.py'))\n"
    "import culeak._attached\n";

static bool has_begun, has_begun_to_look;
static int running_in; /* The process in which an errand is under way, perhaps for an earlier attachment. */

static bool is_python_running(void) {
    const struct module *interpreter = scripts_python();
    int (*is_initialised)(void) = interpreter ? exports_find(interpreter, "Py_IsInitialized") : NULL;
    return is_initialised && is_initialised() && !python_is_finalising();
}

static bool succeeded(void *result) {
    if (!result) python_api.PyErr_Clear();
    python_api.Py_DecRef(result);
    return result;
}

/* Returns whether its result is true. */
static bool call_package(const char *function) {
    void *module = python_module("culeak._attached"),
         *result = module ? python_api.PyObject_CallMethod(module, function, NULL) : NULL;
    bool is_true = result && python_api.PyObject_IsTrue(result) > 0;
    return succeeded(result) && is_true;
}

static void begin(void) {
    Dl_info self;
    char path[PATH_MAX];
    if (!dladdr((void *)begin, &self) || !realpath(self.dli_fname, path) ||
        !succeeded(python_api.PyObject_CallMethod(python_module("builtins"), "exec", "s{s:y}", bootstrap,
                                                  "agent", path)))
        return;
    module_add_functions();
    call_package("begin");
}

static void look(void) {
    if (call_package("look")) STORE(ledger->attachment.has_looked, true);
}

static void *run(void *errand) {
    own_threads_begin();
    int state = python_api.PyGILState_Ensure();
    if (*agent_recording) ((void (*)(void))errand)();
    python_api.PyGILState_Release(state);
    STORE(running_in, 0);
    return NULL;
}

static void start(void (*errand)(void)) {
    STORE(running_in, os_pid());
    if (!python_api_find(scripts_python()) || !own_threads_start(run, (void *)errand)) STORE(running_in, 0);
}

void errands_reset(void) { has_begun = has_begun_to_look = false; }

void errands_run_due(void) {
    struct ledger_attachment *shared = &ledger->attachment;
    uint32_t asked = ATTACH_LOOK_ASKED;
    bool is_asked = LOAD(shared->step) == asked, has_python = (!has_begun || is_asked) && is_python_running();
    if (has_python) STORE(shared->has_python, true);
    if (has_python && LOAD(running_in) == os_pid()) return;
    if (has_python && !has_begun) {
        has_begun = true;
        start(begin);
    } else if (has_python && !has_begun_to_look) {
        has_begun_to_look = true;
        start(look);
    } else if (is_asked) {
        __atomic_compare_exchange_n(&shared->step, &asked, ATTACH_LOOKED, false, __ATOMIC_ACQ_REL,
                                    __ATOMIC_RELAXED);
    }
}
