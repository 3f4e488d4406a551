#include "interpose/companion/companion.h"

#include <pthread.h>
#include <stdatomic.h>

#include "common/base/message.h"
#include "common/results/coverage.h"
#include "interpose/companion/python_api.h"
#include "interpose/companion/safe_point.h"
#include "interpose/core/emit.h"

enum {
    PY_FILE_INPUT = 257,
    PATIENCE_IN_TENSORS = 1000
};

/* The files in companion/, embedded by the build. Each may import those before it. */
extern const char libguard_bridge[], libguard_imports[], libguard_batches[], libguard_holders[],
    libguard_modules[], libguard_loops[], libguard_weights[], libguard_steps[], libguard_scalers[],
    libguard_norms[], libguard_graphs[], libguard_checks[], libguard_capture[], libguard_refusals[],
    libguard_companion[];

static const struct {
    const char *name;
    const char *source;
} MODULES[] = {
    {"libguard_bridge", libguard_bridge},       {"libguard_imports", libguard_imports},
    {"libguard_batches", libguard_batches},     {"libguard_holders", libguard_holders},
    {"libguard_modules", libguard_modules},     {"libguard_loops", libguard_loops},
    {"libguard_weights", libguard_weights},     {"libguard_steps", libguard_steps},
    {"libguard_scalers", libguard_scalers},     {"libguard_graphs", libguard_graphs},
    {"libguard_norms", libguard_norms},         {"libguard_checks", libguard_checks},
    {"libguard_capture", libguard_capture},     {"libguard_refusals", libguard_refusals},
    {"libguard_companion", libguard_companion},
};

/* The functions of the last module that answer requests. */
static const char *const HANDLER_NAMES[REQUEST_COUNT] = {
    [REQUEST_NAMES] = "name_running_modules",
    [REQUEST_STOP] = "stop",
};

static uint64_t (*bridge)(const char *name);
READ_MOSTLY static atomic_bool is_waiting; /* to be started */
static _Atomic(void *) handlers[REQUEST_COUNT];
static atomic_bool wants_names;
static _Atomic(pthread_t) worker_to_stop;

/* Returns the module's globals, borrowed, or NULL with an exception set. */
static void *run_module(const char *name, const char *source)
{
    void *module = python_api.PyImport_AddModule(name);
    void *globals = module != NULL ? python_api.PyModule_GetDict(module) : NULL;
    void *look_up = globals != NULL ? python_api.PyLong_FromVoidPtr((void *)bridge) : NULL;
    bool is_ready =
        look_up != NULL && python_api.PyDict_SetItemString(globals, "LOOK_UP", look_up) == 0 &&
        python_api.PyDict_SetItemString(globals, "__builtins__", python_api.PyEval_GetBuiltins()) ==
            0;
    void *code =
        is_ready ? python_api.Py_CompileString(source, COMPANION_FILE, PY_FILE_INPUT) : NULL;
    void *result = code != NULL ? python_api.PyEval_EvalCode(code, globals, globals) : NULL;
    python_api.Py_DecRef(result);
    python_api.Py_DecRef(code);
    python_api.Py_DecRef(look_up);
    return result != NULL ? globals : NULL;
}

static void run_companion(void)
{
    void *globals = NULL;
    for (size_t i = 0; i < COUNT_OF(MODULES) && (i == 0 || globals != NULL); i++) {
        globals = run_module(MODULES[i].name, MODULES[i].source);
    }
    if (globals == NULL) {
        python_api.PyErr_Clear();
        message("the Python companion did not start, so modules, steps, losses and weights may go "
                "unseen");
        return;
    }
    for (enum request request = 0; request < REQUEST_COUNT; request++) {
        handlers[request] = python_api.PyMapping_GetItemString(globals, HANDLER_NAMES[request]);
    }
    coverage_add(MISSED_COMPANION, -1);
}

/* Handlers catch their own errors. What is left, such as Ctrl-C, is for the job. */
static int run_handler(void *handler)
{
    void *result = python_api.PyObject_CallObject(handler, NULL);
    python_api.Py_DecRef(result);
    return result != NULL ? 0 : -1;
}

static void end_thread(pthread_t thread)
{
    void *exception =
        python_api.PyMapping_GetItemString(python_api.PyEval_GetBuiltins(), "SystemExit");
    if (exception == NULL) {
        python_api.PyErr_Clear();
        return;
    }
    python_api.PyThreadState_SetAsyncExc(thread, exception);
    python_api.Py_DecRef(exception);
}

static int serve(void)
{
    if (atomic_exchange(&is_waiting, false)) {
        run_companion();
    }
    pthread_t worker = atomic_exchange(&worker_to_stop, 0);
    if (worker != 0) {
        end_thread(worker);
    }
    return atomic_exchange(&wants_names, false) ? run_handler(handlers[REQUEST_NAMES]) : 0;
}

SLOW_PATH bool companion_request(enum request request)
{
    if (handlers[request] == NULL || !python_api.Py_IsInitialized()) {
        return false;
    }
    if (request == REQUEST_NAMES) {
        wants_names = true;
    } else {
        /* Only the main thread can end the job, and it may be waiting for this one. */
        python_api.Py_AddPendingCall(run_handler, handlers[request]);
        if (is_main_thread()) {
            return true;
        }
        worker_to_stop = pthread_self();
    }
    safe_point_ask();
    return true;
}

SLOW_PATH static void begin_to_wait(uint64_t (*look_up)(const char *name))
{
    emit(&(struct event){EVENT_TRAINING,
                         .training = {TRAINING_SHOWS_JOB_KIND, .job_kind = JOB_PYTORCH}});
    if (safe_point_set_up(serve)) {
        bridge = look_up;
        /* Counted until it runs, so that the log of a job that is killed has it too. */
        coverage_add(MISSED_COMPANION, 1);
        is_waiting = true;
    }
}

void companion_request_start(uint64_t (*look_up)(const char *name))
{
    READ_MOSTLY static atomic_bool is_requested;
    static atomic_uint tensors;
    if (!is_requested && !atomic_exchange(&is_requested, true)) {
        begin_to_wait(look_up);
    }
    /* Each time, since the thread that was asked before may never run Python again. */
    if (is_waiting && python_api.Py_IsInitialized()) {
        safe_point_ask();
        if (tensors++ == PATIENCE_IN_TENSORS) {
            message("losses and weights go unseen until the main thread runs Python code, which "
                    "starts the companion");
        }
    }
}
