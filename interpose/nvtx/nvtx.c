#include "interpose/nvtx/nvtx.h"

#include <errno.h>
#include <stdatomic.h>
#include <string.h>

#include "common/base/escape.h"
#include "common/base/text.h"
#include "common/containers/table.h"
#include "interpose/callsite/names.h"
#include "interpose/callsite/regions.h"
#include "interpose/core/stage.h"

enum {
    MAX_HANDLES = 65536
};

/* Set before any handler can be called, and never changed. */
static struct nvtx_functions profiler;

/* From handles to names, under the names' lock. */
static struct table strings;
static struct table domains;

/* The profiler's result, or else the one that NVTX gives when no tool takes the call. */
#define FORWARD(name, otherwise, ...)                                             \
    (profiler.of[NVTX_CALL_##name] != NULL                                        \
         ? ((nvtx##name##_impl_fntype)profiler.of[NVTX_CALL_##name])(__VA_ARGS__) \
         : (otherwise))

static nvtxEventAttributes_t event_of(nvtxMessageType_t type, nvtxMessageValue_t message)
{
    return (nvtxEventAttributes_t){
        .size = sizeof(nvtxEventAttributes_t), .messageType = type, .message = message};
}

#define NARROW(string) event_of(NVTX_MESSAGE_TYPE_ASCII, (nvtxMessageValue_t){.ascii = (string)})
#define WIDE(string) event_of(NVTX_MESSAGE_TYPE_UNICODE, (nvtxMessageValue_t){.unicode = (string)})

/* A caller's structure may be older and shorter than ours. */
static nvtxEventAttributes_t copy_of(const nvtxEventAttributes_t *event)
{
    size_t needed = offsetof(nvtxEventAttributes_t, message) + sizeof(nvtxMessageValue_t);
    return event != NULL && event->size >= needed ? event_of(event->messageType, event->message)
                                                  : NARROW(NULL);
}

static const char *name_of(const struct table *handles, const void *handle)
{
    if (handle == NULL) {
        return "";
    }
    names_lock();
    const char *name = table_get(handles, (uintptr_t)handle);
    names_unlock();
    return name != NULL ? name : "";
}

static void add_message(struct text *text, nvtxEventAttributes_t event)
{
    if (event.messageType == NVTX_MESSAGE_TYPE_REGISTERED) {
        text_add_string(text, name_of(&strings, event.message.registered));
    } else if (event.messageType == NVTX_MESSAGE_TYPE_ASCII && event.message.ascii != NULL) {
        text_add_string(text, event.message.ascii);
    } else if (event.messageType == NVTX_MESSAGE_TYPE_UNICODE && event.message.unicode != NULL) {
        for (const wchar_t *letter = event.message.unicode; *letter != L'\0'; letter++) {
            text_add_character(text, (uint32_t)*letter);
        }
    }
}

/* These may be compiled or linked into the job, so that the file's name does not give them away. */
static bool is_library_domain(nvtxDomainHandle_t domain)
{
    static const char *const NAMES[] = {"NCCL",   "CCCL",  "CUB",    "Thrust",
                                        "cuBLAS", "cuDNN", "cuFile", "NVSHMEM"};
    const char *name = name_of(&domains, domain);
    for (size_t i = 0; i < COUNT_OF(NAMES) && domain != NULL; i++) {
        if (strcasecmp(name, NAMES[i]) == 0) {
            return true;
        }
    }
    return false;
}

static void open_if_jobs(struct region_key key, nvtxEventAttributes_t event)
{
    if (!is_library_domain((nvtxDomainHandle_t)key.domain)) {
        char storage[REGION_NAME_SIZE];
        struct text name = TEXT_IN(storage);
        add_message(&name, event);
        region_open(key, storage);
    }
}

static void close_if_jobs(struct region_key key)
{
    if (!is_library_domain((nvtxDomainHandle_t)key.domain)) {
        region_close(key);
    }
}

static void open_range(struct region_key key, nvtxEventAttributes_t event)
{
    int job_errno = errno;
    if (guard_is_enabled()) {
        ESCAPABLE(open_if_jobs(key, event));
    }
    errno = job_errno;
}

static void close_range(struct region_key key)
{
    if (guard_is_enabled()) {
        ESCAPABLE(close_if_jobs(key));
    }
}

static struct region_key pushed(nvtxDomainHandle_t domain)
{
    return (struct region_key){REGION_PUSHED, domain, 0};
}

/* Handles and ids are made up only when there is no profiler that they could reach. */
static nvtxRangeId_t start(nvtxDomainHandle_t domain, nvtxRangeId_t id, nvtxEventAttributes_t event)
{
    static atomic_uint_fast64_t last_id;
    if (!profiler.is_present) {
        id = atomic_fetch_add(&last_id, 1) + 1;
    }
    open_range((struct region_key){REGION_STARTED, domain, id}, event);
    return id;
}

static void *name_handle(struct table *handles, void *handle, nvtxEventAttributes_t event)
{
    char storage[REGION_NAME_SIZE];
    struct text text = TEXT_IN(storage);
    add_message(&text, event);
    names_lock();
    char *name = (char *)name_intern_locked(storage);
    if (!profiler.is_present) {
        handle = name;
    }
    if (handles->count < MAX_HANDLES || table_get(handles, (uintptr_t)handle) != NULL) {
        table_put(handles, (uintptr_t)handle, name);
    }
    names_unlock();
    return handle;
}

static void *remember(struct table *handles, void *handle, nvtxEventAttributes_t event)
{
    int job_errno = errno;
    ESCAPABLE(handle = name_handle(handles, handle, event));
    errno = job_errno;
    return handle;
}

static int push_narrow(const char *message)
{
    open_range(pushed(NULL), NARROW(message));
    return FORWARD(RangePushA, NVTX_NO_PUSH_POP_TRACKING, message);
}

static int push_wide(const wchar_t *message)
{
    open_range(pushed(NULL), WIDE(message));
    return FORWARD(RangePushW, NVTX_NO_PUSH_POP_TRACKING, message);
}

static int push_event(const nvtxEventAttributes_t *event)
{
    open_range(pushed(NULL), copy_of(event));
    return FORWARD(RangePushEx, NVTX_NO_PUSH_POP_TRACKING, event);
}

static int push_in_domain(nvtxDomainHandle_t domain, const nvtxEventAttributes_t *event)
{
    open_range(pushed(domain), copy_of(event));
    return FORWARD(DomainRangePushEx, NVTX_NO_PUSH_POP_TRACKING, domain, event);
}

static int pop(void)
{
    close_range(pushed(NULL));
    return FORWARD(RangePop, NVTX_NO_PUSH_POP_TRACKING, );
}

static int pop_in_domain(nvtxDomainHandle_t domain)
{
    close_range(pushed(domain));
    return FORWARD(DomainRangePop, NVTX_NO_PUSH_POP_TRACKING, domain);
}

static nvtxRangeId_t start_narrow(const char *message)
{
    return start(NULL, FORWARD(RangeStartA, 0, message), NARROW(message));
}

static nvtxRangeId_t start_wide(const wchar_t *message)
{
    return start(NULL, FORWARD(RangeStartW, 0, message), WIDE(message));
}

static nvtxRangeId_t start_event(const nvtxEventAttributes_t *event)
{
    return start(NULL, FORWARD(RangeStartEx, 0, event), copy_of(event));
}

static nvtxRangeId_t start_in_domain(nvtxDomainHandle_t domain, const nvtxEventAttributes_t *event)
{
    return start(domain, FORWARD(DomainRangeStartEx, 0, domain, event), copy_of(event));
}

static void end(nvtxRangeId_t id)
{
    close_range((struct region_key){REGION_STARTED, NULL, id});
    FORWARD(RangeEnd, (void)0, id);
}

static void end_in_domain(nvtxDomainHandle_t domain, nvtxRangeId_t id)
{
    close_range((struct region_key){REGION_STARTED, domain, id});
    FORWARD(DomainRangeEnd, (void)0, domain, id);
}

static nvtxStringHandle_t register_narrow(nvtxDomainHandle_t domain, const char *string)
{
    return remember(&strings, FORWARD(DomainRegisterStringA, NULL, domain, string), NARROW(string));
}

static nvtxStringHandle_t register_wide(nvtxDomainHandle_t domain, const wchar_t *string)
{
    return remember(&strings, FORWARD(DomainRegisterStringW, NULL, domain, string), WIDE(string));
}

static nvtxDomainHandle_t create_domain_narrow(const char *name)
{
    return remember(&domains, FORWARD(DomainCreateA, NULL, name), NARROW(name));
}

static nvtxDomainHandle_t create_domain_wide(const wchar_t *name)
{
    return remember(&domains, FORWARD(DomainCreateW, NULL, name), WIDE(name));
}

/* _Generic has the compiler hold each handler to NVTX's own type for it. */
#define HANDLER(module, name, handler)                     \
    {NVTX_CB_MODULE_##module, NVTX_CBID_##module##_##name, \
     _Generic(&(handler), nvtx##name##_impl_fntype: (NvtxFunctionPointer)(handler))},

const struct nvtx_handler NVTX_HANDLERS[NVTX_CALL_COUNT] = {NVTX_CALLS(HANDLER)};

static void settle_profiler(const struct nvtx_functions *functions)
{
    static bool is_settled;
    names_lock();
    if (!is_settled) {
        profiler = *functions;
        is_settled = true;
    }
    names_unlock();
}

void nvtx_take_slots(const struct nvtx_slots *slots, const struct nvtx_functions *functions)
{
    ESCAPABLE(settle_profiler(functions));
    if (functions->is_present != profiler.is_present ||
        memcmp(functions->of, profiler.of, sizeof(profiler.of)) != 0) {
        return;
    }
    for (int call = 0; call < NVTX_CALL_COUNT; call++) {
        *slots->of[call] = NVTX_HANDLERS[call].function;
    }
}
