/* Handlers for NVTX's calls. They open and close regions, and pass each call on to a profiler. */
#ifndef GUARD_NVTX_H
#define GUARD_NVTX_H

#define NVTX_NO_IMPL
#include <nvtx3/nvToolsExt.h>

#include "common/base/support.h"

/* Each row is a table of NVTX, a function in it, and its handler. */
#define NVTX_CALLS(ROW)                                \
    ROW(CORE, RangePushA, push_narrow)                 \
    ROW(CORE, RangePushW, push_wide)                   \
    ROW(CORE, RangePushEx, push_event)                 \
    ROW(CORE, RangePop, pop)                           \
    ROW(CORE, RangeStartA, start_narrow)               \
    ROW(CORE, RangeStartW, start_wide)                 \
    ROW(CORE, RangeStartEx, start_event)               \
    ROW(CORE, RangeEnd, end)                           \
    ROW(CORE2, DomainRangePushEx, push_in_domain)      \
    ROW(CORE2, DomainRangePop, pop_in_domain)          \
    ROW(CORE2, DomainRangeStartEx, start_in_domain)    \
    ROW(CORE2, DomainRangeEnd, end_in_domain)          \
    ROW(CORE2, DomainRegisterStringA, register_narrow) \
    ROW(CORE2, DomainRegisterStringW, register_wide)   \
    ROW(CORE2, DomainCreateA, create_domain_narrow)    \
    ROW(CORE2, DomainCreateW, create_domain_wide)

#define NVTX_ENUMERATOR(module, name, handler) NVTX_CALL_##name,
enum {
    NVTX_CALLS(NVTX_ENUMERATOR) NVTX_CALL_COUNT
};

struct nvtx_handler {
    NvtxCallbackModule module;
    unsigned index;
    NvtxFunctionPointer function;
};

extern const struct nvtx_handler NVTX_HANDLERS[NVTX_CALL_COUNT];

/* Where one copy of NVTX keeps the function for each call. */
struct nvtx_slots {
    NvtxFunctionPointer *of[NVTX_CALL_COUNT];
};

/* A profiler's function for each call, or NULL. */
struct nvtx_functions {
    bool is_present;
    NvtxFunctionPointer of[NVTX_CALL_COUNT];
};

/*
 * Puts the handlers in the slots. They cannot tell which copy calls them, so a copy whose profiler
 * differs from the first copy's is left as it is.
 */
void nvtx_take_slots(const struct nvtx_slots *slots, const struct nvtx_functions *functions);

#endif
