#include "interpose/nvtx/nvtx_attach.h"

#include <fnmatch.h>
#include <stdatomic.h>
#include <string.h>

#include "common/loader/loaded.h"
#include "interpose/core/stage.h"
#include "interpose/nvtx/nvtx.h"

/* The object whose copy of NVTX this thread is setting up. */
static _Thread_local struct range searcher;
static _Thread_local bool is_in_profiler;
static _Atomic(NvtxInitializeInjectionNvtxFunc_t) profiler_initializer;

/* Their ranges describe their own insides, and cost them time once any tool listens. */
static bool is_nvidia_library(const char *path)
{
    static const char *const PATTERNS[] = {
        "libnccl*",      "libcublas*",   "libcudnn*",   "libcufft*",    "libcufile*",
        "libcurand*",    "libcusolver*", "libcupti*",   "libcusparse*", "libcuda.so*",
        "libcudart.so*", "libcutensor*", "libnvshmem*", "libnvidia-*",
    };
    const char *slash = strrchr(path, '/');
    for (size_t i = 0; i < COUNT_OF(PATTERNS); i++) {
        if (fnmatch(PATTERNS[i], slash != NULL ? slash + 1 : path, 0) == 0) {
            return true;
        }
    }
    return false;
}

/* NVTX passes literals, so their addresses tell who asks. An interpreter's strings lie elsewhere.
 */
bool nvtx_begins_search(const char *variable)
{
    struct loaded_object asker;
    if (strcmp(variable, NVTX_TOOL_VARIABLE) != 0 || is_in_profiler || !guard_is_enabled() ||
        option_choice_from_environment(OPTION_NVTX) == NVTX_USE_OFF ||
        !loaded_object_at((uintptr_t)variable, &asker) || is_nvidia_library(asker.path)) {
        return false;
    }
    searcher = asker.range;
    return true;
}

bool nvtx_wants_initializer(const char *symbol)
{
    uintptr_t address = (uintptr_t)symbol;
    return strcmp(symbol, NVTX_INITIALIZER) == 0 && !is_in_profiler &&
           range_contains(searcher, (struct range){address, address + 1});
}

static bool find_slots(NvtxGetExportTableFunc_t get_table, struct nvtx_slots *slots)
{
    const NvtxExportTableCallbacks *callbacks = get_table(NVTX_ETID_CALLBACKS);
    for (int call = 0; call < NVTX_CALL_COUNT; call++) {
        const struct nvtx_handler *handler = &NVTX_HANDLERS[call];
        NvtxFunctionTable table = NULL;
        unsigned size = 0;
        if (callbacks == NULL ||
            !callbacks->GetModuleFunctionTable(handler->module, &table, &size) ||
            handler->index >= size || table[handler->index] == NULL) {
            return false;
        }
        slots->of[call] = table[handler->index];
    }
    return true;
}

static int initialize_alone(NvtxGetExportTableFunc_t get_table)
{
    const struct nvtx_functions none = {0};
    struct nvtx_slots slots;
    if (find_slots(get_table, &slots)) {
        nvtx_take_slots(&slots, &none);
    }
    return true; /* NVTX would answer a failure by closing the guard */
}

static int initialize_beside(NvtxGetExportTableFunc_t get_table)
{
    struct nvtx_slots slots;
    struct nvtx_functions before;
    bool has_slots = find_slots(get_table, &slots);
    for (int call = 0; has_slots && call < NVTX_CALL_COUNT; call++) {
        before.of[call] = *slots.of[call];
    }
    is_in_profiler = true;
    int status = atomic_load(&profiler_initializer)(get_table);
    is_in_profiler = false;
    if (status == 0 || !has_slots) {
        return status;
    }
    /* A slot that the profiler left alone still holds NVTX's stub, which would start over. */
    struct nvtx_functions profiler = {.is_present = true};
    for (int call = 0; call < NVTX_CALL_COUNT; call++) {
        profiler.of[call] = *slots.of[call] != before.of[call] ? *slots.of[call] : NULL;
    }
    nvtx_take_slots(&slots, &profiler);
    return status;
}

void *nvtx_initializer_alone(void)
{
    return (void *)initialize_alone;
}

/* Only one profiler can be shared with. Any other gets its copy of NVTX to itself. */
void *nvtx_initializer_beside(void *found)
{
    NvtxInitializeInjectionNvtxFunc_t wanted = (NvtxInitializeInjectionNvtxFunc_t)found;
    NvtxInitializeInjectionNvtxFunc_t known = NULL;
    bool is_first = atomic_compare_exchange_strong(&profiler_initializer, &known, wanted);
    return is_first || known == wanted ? (void *)initialize_beside : found;
}
