#include "interpose/torch/companion.h"

#include <stdatomic.h>

#include "common/loaded.h"
#include "common/message.h"
#include "interpose/issue.h"
#include "interpose/lifecycle.h"
#include "interpose/marks.h"
#include "reducers/origin.h"

enum {
    PY_FILE_INPUT = 257,
    MARK_LOSS = 0,
    PATIENCE_IN_TENSORS = 1000
};

/* The text of companion.py, embedded by the build. */
extern const char companion_source[];

/* The parts of Python's stable ABI that starting the companion needs. */
#define PYTHON_FUNCTIONS(ROW)                                        \
    ROW(int, Py_IsInitialized, (void))                               \
    ROW(int, Py_AddPendingCall, (int (*)(void *), void *))           \
    ROW(void *, Py_CompileString, (const char *, const char *, int)) \
    ROW(void *, Py_BuildValue, (const char *, ...))                  \
    ROW(void *, PyEval_GetBuiltins, (void))                          \
    ROW(void *, PyEval_EvalCode, (void *, void *, void *))           \
    ROW(void, PyErr_Clear, (void))                                   \
    ROW(void, Py_DecRef, (void *))

/* NOLINTNEXTLINE(bugprone-macro-parentheses): the arguments make up a declaration. */
#define PYTHON_MEMBER(result, name, parameters) result(*name) parameters;

static struct {
    PYTHON_FUNCTIONS(PYTHON_MEMBER)
} python;

static atomic_bool is_waiting;

static void mark(int role, uint64_t address, uint64_t size, int dtype, void *stream)
{
    reducers_lock();
    origins_gain_insight(INSIGHT_TRAINING);
    reducers_unlock();
    mark_buffer(role == MARK_LOSS ? SINK_LOSS : SINK_WEIGHTS,
                role == MARK_LOSS ? "the backward pass" : "the optimizer's step",
                view_of_bytes(address, size), dtype, stream);
}

static void begin_step(void)
{
    if (guard_is_running()) {
        reducers_lock();
        origins_gain_insight(INSIGHT_COMPANION);
        start_next_step();
        reducers_unlock();
    }
}

static int run_companion(void *unused)
{
    (void)unused;
    is_waiting = false;
    void *code = python.Py_CompileString(companion_source, COMPANION_FILE, PY_FILE_INPUT);
    void *globals = python.Py_BuildValue(
        "{s:O,s:s,s:{s:K,s:K,s:{s:i,s:i,s:i,s:i}}}", "__builtins__", python.PyEval_GetBuiltins(),
        "__name__", "libguard_companion", "GUARD", "mark", (unsigned long long)(uintptr_t)mark,
        "begin_step", (unsigned long long)(uintptr_t)begin_step, "dtypes", "float64", DTYPE_F64,
        "float32", DTYPE_F32, "float16", DTYPE_F16, "bfloat16", DTYPE_BF16);
    void *result =
        code != NULL && globals != NULL ? python.PyEval_EvalCode(code, globals, globals) : NULL;
    if (result == NULL) {
        python.PyErr_Clear();
        message("the Python companion did not start, so steps, losses and weights may go unseen");
    }
    python.Py_DecRef(result);
    python.Py_DecRef(globals);
    python.Py_DecRef(code);
    return 0;
}

static void warn_if_late(void)
{
    static atomic_uint tensors;
    if (is_waiting && atomic_fetch_add(&tensors, 1) == PATIENCE_IN_TENSORS) {
        message("losses and weights go unseen until the main thread runs Python code, which starts "
                "the companion");
    }
}

void companion_request_start(void)
{
    static atomic_flag is_requested = ATOMIC_FLAG_INIT;
    if (atomic_flag_test_and_set(&is_requested)) {
        warn_if_late();
        return;
    }
    reducers_lock();
    origins_gain_insight(INSIGHT_FRAMEWORK);
    reducers_unlock();
    bool has_python = true;
#define FIND(result, name, parameters)  \
    python.name = loaded_symbol(#name); \
    has_python = has_python && python.name != NULL;
    PYTHON_FUNCTIONS(FIND)
    is_waiting = has_python && python.Py_IsInitialized();
    if (is_waiting && python.Py_AddPendingCall(run_companion, NULL) != 0) {
        atomic_flag_clear(
            &is_requested); /* Python's queue is full; the next tensor will try again */
    }
}
