/*
 * Stands in for a profiler: prints each NVTX call that it gets, and answers each with a new number.
 * With PROFILER_IS_BASIC it takes only nvtxRangePushA, nvtxRangePop and marks.
 */
#define NVTX_NO_IMPL
#include <nvtx3/nvToolsExt.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

__attribute__((format(printf, 1, 2))) static intptr_t record(const char *format, ...)
{
    static intptr_t calls;
    va_list arguments;
    va_start(arguments, format);
    printf("profiler: ");
    vprintf(format, arguments);
    printf("\n");
    va_end(arguments);
    return ++calls;
}

static intptr_t record_event(const char *call, const void *domain,
                             const nvtxEventAttributes_t *event)
{
    if (event->messageType == NVTX_MESSAGE_TYPE_REGISTERED) {
        return record("%s %p %p", call, domain, (void *)event->message.registered);
    }
    return record("%s %p %s", call, domain, event->message.ascii);
}

#define BASIC_CALLS(ROW)                                                    \
    ROW(CORE, RangePushA, int, (const char *name), record("push %s", name)) \
    ROW(CORE, RangePop, int, (void), record("pop"))                         \
    ROW(CORE, MarkA, intptr_t, (const char *name), record("mark %s", name))

#define OTHER_CALLS(ROW)                                                                       \
    ROW(CORE, RangePushW, int, (const wchar_t *name), record("push %d", name[1]))              \
    ROW(CORE, RangePushEx, int, (const void *event), record_event("push", NULL, event))        \
    ROW(CORE, RangeStartA, intptr_t, (const char *name), record("start %s", name))             \
    ROW(CORE, RangeStartW, intptr_t, (const wchar_t *name), record("start %ls", name))         \
    ROW(CORE, RangeStartEx, intptr_t, (const void *event), record_event("start", NULL, event)) \
    ROW(CORE, RangeEnd, intptr_t, (long id), record("end %ld", id))                            \
    ROW(CORE2, DomainCreateA, intptr_t, (const char *name), record("domain %s", name))         \
    ROW(CORE2, DomainCreateW, intptr_t, (const wchar_t *name), record("domain %ls", name))     \
    ROW(CORE2, DomainDestroy, intptr_t, (void *domain), record("destroy %p", domain))          \
    ROW(CORE2, DomainRegisterStringA, intptr_t, (void *domain, const char *string),            \
        record("register %p %s", domain, string))                                              \
    ROW(CORE2, DomainRegisterStringW, intptr_t, (void *domain, const wchar_t *string),         \
        record("register %p %ls", domain, string))                                             \
    ROW(CORE2, DomainRangePushEx, int, (void *domain, const void *event),                      \
        record_event("push", domain, event))                                                   \
    ROW(CORE2, DomainRangePop, int, (void *domain), record("pop %p", domain))                  \
    ROW(CORE2, DomainRangeStartEx, intptr_t, (void *domain, const void *event),                \
        record_event("start", domain, event))                                                  \
    ROW(CORE2, DomainRangeEnd, intptr_t, (void *domain, long id), record("end %p %ld", domain, id))

/* NOLINTBEGIN(bugprone-macro-parentheses): the arguments make up a definition. */
#define DEFINE(module, name, result, parameters, answer) \
    static result on_##name parameters                   \
    {                                                    \
        return (result)(answer);                         \
    }
/* NOLINTEND(bugprone-macro-parentheses) */

BASIC_CALLS(DEFINE)
OTHER_CALLS(DEFINE)

#define INSTALL(module, name, result, parameters, answer)                      \
    callbacks->GetModuleFunctionTable(NVTX_CB_MODULE_##module, &table, &size); \
    *table[NVTX_CBID_##module##_##name] = (NvtxFunctionPointer)on_##name;

__attribute__((visibility("default"))) int InitializeInjectionNvtx2(NvtxGetExportTableFunc_t get)
{
    const NvtxExportTableCallbacks *callbacks = get(NVTX_ETID_CALLBACKS);
    NvtxFunctionTable table = NULL;
    unsigned size = 0;
    record("initialize");
    if (getenv("PROFILER_REFUSES") != NULL) {
        return 0;
    }
    BASIC_CALLS(INSTALL)
    if (getenv("PROFILER_IS_BASIC") == NULL) {
        OTHER_CALLS(INSTALL)
    }
    return 1;
}
