#include "agent/python/api.h"

#include "agent/loader/exports.h"

struct python_api python_api;

bool python_api_find(const struct module *interpreter) {
    if (!interpreter) return false;
#define X(name, result, parameters)                                                                          \
    if (!(python_api.name = exports_find(interpreter, #name))) return false;
    PYTHON_API(X)
#undef X
    python_api.recursion_error = exports_find(interpreter, "PyExc_RecursionError");
    python_api.memory_error = exports_find(interpreter, "PyExc_MemoryError");
    python_api.enter_tracing = exports_find(interpreter, "PyThreadState_EnterTracing");
    python_api.leave_tracing = exports_find(interpreter, "PyThreadState_LeaveTracing");
    return python_api.recursion_error && python_api.memory_error;
}

void *python_append(void *list, void *item) {
    bool is_added = item && python_api.PyList_Append(list, item) == 0;
    python_api.Py_DecRef(item);
    if (!is_added) python_api.Py_DecRef(list);
    return is_added ? list : NULL;
}
