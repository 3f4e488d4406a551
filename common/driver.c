#include "common/driver.h"

#include <pthread.h>
#include <stdatomic.h>

#include "common/loaded.h"
#include "common/message.h"

enum {
    VERSION_WITH_OPTIONAL_FUNCTIONS = 12040
};

struct driver driver;

static atomic_bool is_loaded;

/* An exported name is no promise: only the driver's version says what it supports. */
static bool has_optional_functions(void)
{
    int version = 0;
    return driver.cuDriverGetVersion(&version) == CUDA_SUCCESS &&
           version >= VERSION_WITH_OPTIONAL_FUNCTIONS;
}

static void load(const void *anchor)
{
    bool is_complete = true;
#define LOAD(name) driver.name = loaded_symbol_beside(anchor, #name, NULL);
#define CHECK(name) is_complete = is_complete && driver.name != NULL;
    REQUIRED_DRIVER_FUNCTIONS(LOAD)
    REQUIRED_DRIVER_FUNCTIONS(CHECK)
    if (!is_complete) {
        give_up("the driver is older than CUDA 12.0");
    } else if (has_optional_functions()) {
        OPTIONAL_DRIVER_FUNCTIONS(LOAD)
    }
    atomic_store(&is_loaded, is_complete);
}

bool driver_is_loaded(void)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    if (atomic_load(&is_loaded)) {
        return true;
    }
    /* A function that other interposers have no reason to define. */
    const void *anchor = loaded_symbol("cuThreadExchangeStreamCaptureMode");
    pthread_mutex_lock(&lock);
    if (anchor != NULL && !atomic_load(&is_loaded)) {
        load(anchor);
    }
    pthread_mutex_unlock(&lock);
    return atomic_load(&is_loaded);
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
    driver.cuCtxGetCurrent(&current);
    return current != context && driver.cuCtxPushCurrent_v2(context) == CUDA_SUCCESS;
}

void driver_leave(bool entered)
{
    CUcontext popped = NULL;
    if (entered) {
        driver.cuCtxPopCurrent_v2(&popped);
    }
}
