/* Opens NVTX ranges in every way, and prints what each call returns. */
#include <dlfcn.h>
#include <nvtx3/nvToolsExt.h>
#include <stdio.h>

#include "common/guard.h"
#include "tests/by_hand/faults.h"

#define SHOW(call) printf("%s = %d\n", #call, call)

static nvtxRangeId_t started;

static nvtxEventAttributes_t named(const char *name)
{
    return (nvtxEventAttributes_t){.version = NVTX_VERSION,
                                   .size = sizeof(nvtxEventAttributes_t),
                                   .messageType = NVTX_MESSAGE_TYPE_ASCII,
                                   .message.ascii = name};
}

static nvtxEventAttributes_t registered(nvtxStringHandle_t string)
{
    nvtxEventAttributes_t event = named(NULL);
    event.messageType = NVTX_MESSAGE_TYPE_REGISTERED;
    event.message.registered = string;
    return event;
}

static void push_and_pop(void)
{
    nvtxEventAttributes_t event = named("event");
    SHOW(nvtxRangePop());
    SHOW(nvtxRangePushA("narrow"));
    SHOW(nvtxRangePushW(L"w\u00efde"));
    SHOW(nvtxRangePushEx(&event));
    nvtxMarkA("mark");
    race();
    SHOW(nvtxRangePop());
    guard_region_begin("by hand");
    SHOW(nvtxRangePop());
    race();
    SHOW(nvtxRangePop());
    guard_region_end();
}

static void use_domains(void)
{
    nvtxDomainHandle_t first = nvtxDomainCreateA("first");
    nvtxDomainHandle_t second = nvtxDomainCreateW(L"second");
    nvtxDomainHandle_t library = nvtxDomainCreateA("NCCL");
    nvtxEventAttributes_t one = registered(nvtxDomainRegisterStringA(first, "one"));
    nvtxEventAttributes_t two = registered(nvtxDomainRegisterStringW(second, L"two"));
    nvtxEventAttributes_t clutter = named("ncclAllReduce");
    SHOW(nvtxDomainRangePushEx(first, &one));
    SHOW(nvtxDomainRangePushEx(library, &clutter));
    SHOW(nvtxDomainRangePushEx(second, &two));
    SHOW(nvtxDomainRangePop(library));
    race();
    SHOW(nvtxDomainRangePushEx(library, &clutter));
    SHOW(nvtxDomainRangePop(first));
    nvtxRangeId_t id = nvtxDomainRangeStartEx(first, &one);
    race();
    nvtxDomainRangeEnd(first, id);
    SHOW(nvtxDomainRangePop(second));
    nvtxDomainDestroy(first);
}

static void end_started(void)
{
    nvtxRangeEnd(started);
}

static void start_and_end(void)
{
    nvtxEventAttributes_t event = named("c");
    started = nvtxRangeStartA("a");
    nvtxRangeId_t wide = nvtxRangeStartW(L"b");
    nvtxRangeId_t last = nvtxRangeStartEx(&event);
    race();
    run_in_thread(end_started);
    race();
    nvtxRangeEnd(wide);
    nvtxRangeEnd(last);
}

SCENARIO(every_form)
{
    set_up();
    push_and_pop();
    use_domains();
    start_and_end();
    race();
}

SCENARIO(in_a_library)
{
    void *library = dlopen(required_variable("RANGES_LIBRARY"), RTLD_NOW | RTLD_LOCAL);
    EXPECT(library != NULL);
    void (*within_range)(void (*)(void)) = dlsym(library, "within_range");
    set_up();
    nvtxRangePushA("program");
    within_range(race);
}
