#include "interpose/companion/safe_point.h"

#include <stdatomic.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "interpose/companion/python_api.h"

enum {
    /* From this version on, a pending call can be left to whichever thread runs next. */
    FIRST_WITH_SHARED_QUEUE = 12,
    LAST_KNOWN = 15,
    FOR_ANY_THREAD = 0,
    USE_TRACING = 255, /* in the first byte of a C frame */
};

typedef int profile_function(void *object, void *frame, int event, void *argument);

/* Byte offsets in the thread state of the versions before, on x86-64. */
static const struct profile_layout {
    int minor;
    int cframe;
    int function;
} PROFILE_LAYOUTS[] = {{10, 48, 56}, {11, 56, 64}};

static safe_point_function *serve;
static const struct profile_layout *profile_layout;
static int (*add_shared_call)(void *interpreter, int (*)(void *), void *, int flags);
static atomic_bool is_in_main_queue;
static atomic_bool is_in_shared_queue;

bool safe_point_set_up(safe_point_function *function)
{
    if (!python_api_find()) {
        return false;
    }
    serve = function;
    int minor = python_api_minor_version();
    if (minor >= FIRST_WITH_SHARED_QUEUE && minor <= LAST_KNOWN) {
        add_shared_call = python_api_private("_PyEval_AddPendingCall");
    }
    for (size_t i = 0; i < COUNT_OF(PROFILE_LAYOUTS); i++) {
        if (PROFILE_LAYOUTS[i].minor == minor) {
            profile_layout = &PROFILE_LAYOUTS[i];
        }
    }
    return true;
}

bool is_main_thread(void)
{
    static _Thread_local enum {
        UNKNOWN,
        MAIN,
        OTHER
    } role;
    if (role == UNKNOWN) {
        role = syscall(SYS_gettid) == getpid() ? MAIN : OTHER;
    }
    return role == MAIN;
}

static int serve_from_queue(void *is_queued)
{
    *(atomic_bool *)is_queued = false;
    return serve();
}

static int serve_from_profile(void *object, void *frame, int event, void *argument)
{
    (void)object, (void)frame, (void)event, (void)argument;
    python_api.PyEval_SetProfile(NULL, NULL);
    return serve();
}

/*
 * What PyEval_SetProfile does, less the parts that need the GIL. The function is called at the
 * thread's next call or return. False if the thread has no Python, or the job profiles it.
 */
static bool profile_once(void)
{
    char *state = python_api.PyGILState_GetThisThreadState();
    if (state == NULL) {
        return false;
    }
    profile_function **function = (void *)(state + profile_layout->function);
    if (*function == NULL) {
        *function = serve_from_profile;
        **(unsigned char **)(void *)(state + profile_layout->cframe) = USE_TRACING;
    }
    return *function == serve_from_profile;
}

/* A queue may be full, and then the next request tries again. */
void safe_point_ask(void)
{
    if (!is_main_thread() && add_shared_call != NULL) {
        if (!atomic_exchange(&is_in_shared_queue, true) &&
            add_shared_call(python_api.PyInterpreterState_Main(), serve_from_queue,
                            &is_in_shared_queue, FOR_ANY_THREAD) != 0) {
            is_in_shared_queue = false;
        }
    } else if (is_main_thread() || profile_layout == NULL || !profile_once()) {
        if (!atomic_exchange(&is_in_main_queue, true) &&
            python_api.Py_AddPendingCall(serve_from_queue, &is_in_main_queue) != 0) {
            is_in_main_queue = false;
        }
    }
}
