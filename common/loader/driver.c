#include "common/loader/driver.h"

#include <pthread.h>
#include <stdatomic.h>

#include "common/base/message.h"
#include "common/loader/driver_failure.h"
#include "common/loader/loaded.h"

enum {
    VERSION_WITH_OPTIONAL_FUNCTIONS = 12040
};

struct driver driver;

READ_MOSTLY static atomic_bool is_loaded;

/* After any dlclose this runs again, while other threads call the functions that have not moved. */
#define LOAD(name)                                                                 \
    {                                                                              \
        __typeof__(driver.name) found = loaded_symbol_beside(anchor, #name, NULL); \
        if (driver.name != found) {                                                \
            driver.name = found;                                                   \
        }                                                                          \
    }

static bool load(const void *anchor)
{
    bool is_complete = true;
#define CHECK(name) is_complete = is_complete && driver.name != NULL;
    REQUIRED_DRIVER_FUNCTIONS(LOAD)
    REQUIRED_DRIVER_FUNCTIONS(CHECK)
    if (!is_complete) {
        give_up("the driver is older than CUDA 12.0");
    }
    /* An exported name is no promise: only the driver's version says what it supports. */
    int version = 0;
    if (is_complete && !DRIVER_NEED(cuDriverGetVersion, &version)) {
        is_complete = given_up_because() == NULL;
    }
    if (version >= VERSION_WITH_OPTIONAL_FUNCTIONS) {
        OPTIONAL_DRIVER_FUNCTIONS(LOAD)
    }
    atomic_store(&is_loaded, is_complete);
    return is_complete;
}

SLOW_PATH static bool try_to_load(void)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    /* A function that other interposers have no reason to define. */
    const void *anchor = loaded_symbol("cuThreadExchangeStreamCaptureMode");
    pthread_mutex_lock(&lock);
    /* The flag is not read again: another thread's dlclose may clear it at any moment. */
    bool is_usable = atomic_load(&is_loaded) || (anchor != NULL && load(anchor));
    pthread_mutex_unlock(&lock);
    return is_usable;
}

bool driver_is_loaded(void)
{
    return is_loaded || try_to_load();
}

bool driver_can_follow_graphs(void)
{
    return driver_is_loaded() && driver.cuStreamGetCaptureInfo_v3 != NULL;
}

void driver_forget(void)
{
    atomic_store(&is_loaded, false);
}

bool driver_enter(CUcontext context)
{
    CUcontext current = NULL;
    DRIVER_NEED(cuCtxGetCurrent, &current);
    return current != context && DRIVER_NEED(cuCtxPushCurrent_v2, context);
}

void driver_leave(bool entered)
{
    CUcontext popped = NULL;
    if (entered) {
        (void)DRIVER_UNDO(cuCtxPopCurrent_v2, &popped);
    }
}
