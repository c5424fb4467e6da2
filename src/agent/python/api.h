/* The few functions of CPython that the agent calls. All but the first two need the GIL, and none may be
 * called with a lock held. */
#pragma once

#include "agent/unwind/modules.h"

struct python_allocator {
    void *context;
    void *(*malloc)(void *context, size_t size);
    void *(*calloc)(void *context, size_t count, size_t size);
    void *(*realloc)(void *context, void *object, size_t size);
    void (*free)(void *context, void *object);
};

typedef void *python_function(void *self, void *arguments);

struct python_method {
    const char *name;
    python_function *function;
    int flags;
    const char *documentation;
};
#define PYTHON_METHOD(name, function)                                                                        \
    { name, function, 1 /* It takes a tuple. */, NULL }

/* X(name, result, parameters) */
#define PYTHON_API(X)                                                                                        \
    X(Py_AddPendingCall, int, (int (*)(void *), void *))                                                     \
    X(PyGILState_Ensure, int, (void))                                                                        \
    X(PyGILState_Release, void, (int))                                                                       \
    X(PyGILState_Check, int, (void))                                                                         \
    X(PyInterpreterState_Get, void *, (void))                                                                \
    X(PyInterpreterState_Main, void *, (void))                                                               \
    X(PyThreadState_SetAsyncExc, int, (unsigned long, void *))                                               \
    X(PyThreadState_Get, void *, (void))                                                                     \
    X(PyErr_Occurred, void *, (void))                                                                        \
    X(PyArg_ParseTuple, int, (void *, const char *, ...))                                                    \
    X(PyObject_SetAttrString, int, (void *, const char *, void *))                                           \
    X(PyList_New, void *, (long))                                                                            \
    X(PyList_Append, int, (void *, void *))                                                                  \
    X(PyList_Size, long, (void *))                                                                           \
    X(PyList_GetItem, void *, (void *, long))                                                                \
    X(PyLong_AsVoidPtr, void *, (void *))                                                                    \
    X(PyImport_GetModuleDict, void *, (void))                                                                \
    X(PyDict_GetItemString, void *, (void *, const char *))                                                  \
    X(PyObject_CallMethod, void *, (void *, const char *, const char *, ...))                                \
    X(PyCFunction_NewEx, void *, (struct python_method *, void *, void *))                                   \
    X(PyErr_ExceptionMatches, int, (void *))                                                                 \
    X(PyObject_IsTrue, int, (void *))                                                                        \
    X(PyErr_Clear, void, (void))                                                                             \
    X(Py_BuildValue, void *, (const char *, ...))                                                            \
    X(Py_DecRef, void, (void *))                                                                             \
    X(PyMem_GetAllocator, void, (int, struct python_allocator *))                                            \
    X(PyMem_SetAllocator, void, (int, struct python_allocator *))

extern struct python_api {
#define X(name, result, parameters)                                                                          \
    result(*name) parameters; // NOLINT(bugprone-macro-parentheses): a declaration.
    PYTHON_API(X)
#undef X
    void **recursion_error, **memory_error;
    void (*enter_tracing)(void *thread), (*leave_tracing)(void *thread); /* NULL before Python 3.11. */
} python_api;

/* Returns whether all were found. Safe anywhere. */
bool python_api_find(const struct module *interpreter);

static inline void *python_none(void) { return python_api.Py_BuildValue(""); }

/* A borrowed reference, or NULL if it has not been imported. */
static inline void *python_module(const char *name) {
    return python_api.PyDict_GetItemString(python_api.PyImport_GetModuleDict(), name);
}

/* Takes the item's reference. If it is NULL or can't be added, the list goes too, and NULL is returned. */
void *python_append(void *list, void *item);
