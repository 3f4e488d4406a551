/* Hands out wrappers through cuGetProcAddress, which is how the runtime reaches the driver. */
#include <cudaTypedefs.h>
#include <string.h>

#include "interpose/core/wrap.h"

enum {
    FIRST_ABI = 11030,
    SECOND_ABI = 12000
};

/* Either form of the real function. */
struct requester {
    PFN_cuGetProcAddress_v11030 first;
    PFN_cuGetProcAddress_v12000 second;
};

static any_function ask(struct requester asker, const struct hook *hook)
{
    void *function = NULL;
    cuuint64_t flags = hook->is_per_thread ? CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM
                                           : CU_GET_PROC_ADDRESS_LEGACY_STREAM;
    CUdriverProcAddressQueryResult outcome;
    CUresult status =
        asker.second != NULL
            ? asker.second(hook->name, &function, hook->driver_version, flags, &outcome)
            : asker.first(hook->name, &function, hook->driver_version, flags);
    return status == CUDA_SUCCESS ? (any_function)function : NULL;
}

/*
 * The version and the flags choose among functions of one name, and newer drivers add more. So the
 * driver is asked for each ABI that has a wrapper, and only the very same function is swapped.
 */
static void swap_for_wrapper(struct requester asker, const char *name, void **function)
{
    for (struct hook *const *entry = __start_guard_hooks; entry < __stop_guard_hooks; entry++) {
        struct hook *hook = *entry;
        if (hook->symbol == NULL && strcmp(hook->name, name) == 0 &&
            ask(asker, hook) == (any_function)*function) {
            hook->target = (any_function)*function;
            *function = (void *)hook->wrapper;
            return;
        }
    }
}

static CUresult forward_first(const struct hook *hook, any_function target, const void *caller,
                              const char *name, void **function, int version, cuuint64_t flags)
{
    (void)hook;
    (void)caller;
    struct requester asker = {.first = (PFN_cuGetProcAddress_v11030)target};
    if (asker.first == NULL) {
        return CUDA_ERROR_NOT_FOUND;
    }
    CUresult status = asker.first(name, function, version, flags);
    if (status == CUDA_SUCCESS && *function != NULL) {
        swap_for_wrapper(asker, name, function);
    }
    return status;
}

static CUresult forward_second(const struct hook *hook, any_function target, const void *caller,
                               const char *name, void **function, int version, cuuint64_t flags,
                               CUdriverProcAddressQueryResult *outcome)
{
    (void)hook;
    (void)caller;
    struct requester asker = {.second = (PFN_cuGetProcAddress_v12000)target};
    if (asker.second == NULL) {
        return CUDA_ERROR_NOT_FOUND;
    }
    CUresult status = asker.second(name, function, version, flags, outcome);
    if (status == CUDA_SUCCESS && *function != NULL) {
        swap_for_wrapper(asker, name, function);
    }
    return status;
}

// clang-format off
#define LOOKUP(id, exported, abi, forwarder, ...) \
    PLAIN_EXPORT(id, exported, forwarder, CUresult, (.name = "cuGetProcAddress"), __VA_ARGS__) \
    WRAPPER(id##_by_address, static, , forwarder, CUresult, \
            (.name = "cuGetProcAddress", .driver_version = (abi)), __VA_ARGS__)

LOOKUP(first, "cuGetProcAddress", FIRST_ABI, forward_first,
       (const char *, name), (void **, function), (int, version), (cuuint64_t, flags))
LOOKUP(second, "cuGetProcAddress_v2", SECOND_ABI, forward_second,
       (const char *, name), (void **, function), (int, version), (cuuint64_t, flags),
       (CUdriverProcAddressQueryResult *, outcome))
// clang-format on
