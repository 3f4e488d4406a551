/* The parts of Python's C API that the companion needs, found in the job's own interpreter. */
#ifndef GUARD_PYTHON_API_H
#define GUARD_PYTHON_API_H

#include "common/base/support.h"

#define PYTHON_FUNCTIONS(ROW)                                        \
    ROW(int, Py_IsInitialized, (void))                               \
    ROW(const char *, Py_GetVersion, (void))                         \
    ROW(int, Py_AddPendingCall, (int (*)(void *), void *))           \
    ROW(void *, PyInterpreterState_Main, (void))                     \
    ROW(void *, PyGILState_GetThisThreadState, (void))               \
    ROW(int, PyThreadState_SetAsyncExc, (unsigned long, void *))     \
    ROW(void, PyEval_SetProfile, (void *, void *))                   \
    ROW(void *, Py_CompileString, (const char *, const char *, int)) \
    ROW(void *, PyImport_AddModule, (const char *))                  \
    ROW(void *, PyModule_GetDict, (void *))                          \
    ROW(void *, PyLong_FromVoidPtr, (void *))                        \
    ROW(int, PyDict_SetItemString, (void *, const char *, void *))   \
    ROW(void *, PyMapping_GetItemString, (void *, const char *))     \
    ROW(void *, PyTuple_GetItem, (void *, ptrdiff_t))                \
    ROW(void *, PyCFunction_NewEx, (void *, void *, void *))         \
    ROW(void *, PyObject_Call, (void *, void *, void *))             \
    ROW(void *, PyObject_CallObject, (void *, void *))               \
    ROW(void *, PyEval_GetBuiltins, (void))                          \
    ROW(void *, PyEval_EvalCode, (void *, void *, void *))           \
    ROW(void, PyErr_Clear, (void))                                   \
    ROW(void, Py_DecRef, (void *))

/* NOLINTNEXTLINE(bugprone-macro-parentheses): the arguments make up a declaration. */
#define PYTHON_MEMBER(result, name, parameters) result(*name) parameters;

extern struct python_api {
    PYTHON_FUNCTIONS(PYTHON_MEMBER)
} python_api;

/* False unless all are there and the interpreter is running. The rest is for after that. */
bool python_api_find(void);

/* Of Python 3; 0 for any other. */
int python_api_minor_version(void);

/* NULL if this version does not export it. */
void *python_api_private(const char *name);

/*
 * Makes a Python function of a tuple of two, which calls both with its arguments and returns what
 * the second does. Unlike a wrapper in Python it leaves no frame for tracebacks and warnings to
 * name.
 */
void *python_call_in_turn(void *pair);

#endif
