#include "interpose/companion/companion.h"

#include <stdatomic.h>

#include "common/base/message.h"
#include "common/loader/loaded.h"
#include "interpose/core/emit.h"

enum {
    PY_FILE_INPUT = 257,
    PATIENCE_IN_TENSORS = 1000
};

/* The files in companion/, embedded by the build. Each may import those before it. */
extern const char libguard_bridge[], libguard_modules[], libguard_steps[], libguard_scalers[],
    libguard_graphs[], libguard_companion[];

static const struct {
    const char *name;
    const char *source;
} MODULES[] = {
    {"libguard_bridge", libguard_bridge}, {"libguard_modules", libguard_modules},
    {"libguard_steps", libguard_steps},   {"libguard_scalers", libguard_scalers},
    {"libguard_graphs", libguard_graphs}, {"libguard_companion", libguard_companion},
};

/* The functions of the last module that answer requests. */
static const char *const HANDLER_NAMES[REQUEST_COUNT] = {
    [REQUEST_NAMES] = "name_running_modules",
    [REQUEST_STOP] = "stop",
};

/* The parts of Python's stable ABI that starting the companion needs. */
#define PYTHON_FUNCTIONS(ROW)                                        \
    ROW(int, Py_IsInitialized, (void))                               \
    ROW(int, Py_AddPendingCall, (int (*)(void *), void *))           \
    ROW(void *, Py_CompileString, (const char *, const char *, int)) \
    ROW(void *, PyImport_AddModule, (const char *))                  \
    ROW(void *, PyModule_GetDict, (void *))                          \
    ROW(void *, PyLong_FromVoidPtr, (void *))                        \
    ROW(int, PyDict_SetItemString, (void *, const char *, void *))   \
    ROW(void *, PyMapping_GetItemString, (void *, const char *))     \
    ROW(void *, PyObject_CallObject, (void *, void *))               \
    ROW(void *, PyEval_GetBuiltins, (void))                          \
    ROW(void *, PyEval_EvalCode, (void *, void *, void *))           \
    ROW(void, PyErr_Clear, (void))                                   \
    ROW(void, Py_DecRef, (void *))

/* NOLINTNEXTLINE(bugprone-macro-parentheses): the arguments make up a declaration. */
#define PYTHON_MEMBER(result, name, parameters) result(*name) parameters;

static struct {
    PYTHON_FUNCTIONS(PYTHON_MEMBER)
} python;

struct handler {
    _Atomic(void *) function;
    atomic_bool is_requested;
};

static atomic_bool is_waiting;
static struct handler handlers[REQUEST_COUNT];

/* Returns the module's globals, borrowed, or NULL with an exception set. */
static void *run_module(const char *name, const char *source, void *bridge)
{
    void *module = python.PyImport_AddModule(name);
    void *globals = module != NULL ? python.PyModule_GetDict(module) : NULL;
    void *look_up = globals != NULL ? python.PyLong_FromVoidPtr(bridge) : NULL;
    bool is_ready =
        look_up != NULL && python.PyDict_SetItemString(globals, "LOOK_UP", look_up) == 0 &&
        python.PyDict_SetItemString(globals, "__builtins__", python.PyEval_GetBuiltins()) == 0;
    void *code = is_ready ? python.Py_CompileString(source, COMPANION_FILE, PY_FILE_INPUT) : NULL;
    void *result = code != NULL ? python.PyEval_EvalCode(code, globals, globals) : NULL;
    python.Py_DecRef(result);
    python.Py_DecRef(code);
    python.Py_DecRef(look_up);
    return result != NULL ? globals : NULL;
}

static int run_companion(void *bridge)
{
    is_waiting = false;
    void *globals = NULL;
    for (size_t i = 0; i < COUNT_OF(MODULES) && (i == 0 || globals != NULL); i++) {
        globals = run_module(MODULES[i].name, MODULES[i].source, bridge);
    }
    if (globals == NULL) {
        python.PyErr_Clear();
        message("the Python companion did not start, so modules, steps, losses and weights may go "
                "unseen");
        return 0;
    }
    for (enum request request = 0; request < REQUEST_COUNT; request++) {
        handlers[request].function =
            python.PyMapping_GetItemString(globals, HANDLER_NAMES[request]);
    }
    return 0;
}

/* Handlers catch their own errors. What is left, such as Ctrl-C, is for the job. */
static int run_handler(void *data)
{
    struct handler *handler = data;
    void *result = python.PyObject_CallObject(handler->function, NULL);
    handler->is_requested = false;
    python.Py_DecRef(result);
    return result != NULL ? 0 : -1;
}

bool companion_request(enum request request)
{
    struct handler *handler = &handlers[request];
    if (handler->function == NULL || !python.Py_IsInitialized()) {
        return false;
    }
    if (!atomic_exchange(&handler->is_requested, true) &&
        python.Py_AddPendingCall(run_handler, handler) != 0) {
        handler->is_requested = false;
    }
    return true;
}

static void warn_if_late(void)
{
    static atomic_uint tensors;
    if (is_waiting && atomic_fetch_add(&tensors, 1) == PATIENCE_IN_TENSORS) {
        message("losses and weights go unseen until the main thread runs Python code, which starts "
                "the companion");
    }
}

void companion_request_start(uint64_t (*look_up)(const char *name))
{
    static atomic_bool is_requested;
    if (is_requested || atomic_exchange(&is_requested, true)) {
        warn_if_late();
        return;
    }
    emit(&(struct event){EVENT_TRAINING,
                         .training = {TRAINING_SHOWS_JOB_KIND, .job_kind = JOB_PYTORCH}});
    bool has_python = true;
#define FIND(result, name, parameters)  \
    python.name = loaded_symbol(#name); \
    has_python = has_python && python.name != NULL;
    PYTHON_FUNCTIONS(FIND)
    is_waiting = has_python && python.Py_IsInitialized();
    if (is_waiting && python.Py_AddPendingCall(run_companion, (void *)look_up) != 0) {
        is_requested = false; /* Python's queue is full; the next tensor will try again */
    }
}
