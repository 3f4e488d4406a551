#include "interpose/torch/current_stream.h"

#include <cuda.h>
#include <stdatomic.h>

#include "common/loader/loaded.h"

#define GET_CURRENT_STREAM "_ZN3c104cuda20getCurrentCUDAStreamEa"
#define HANDLE_OF_STREAM "_ZNK3c104cuda10CUDAStream6streamEv"

/* c10::cuda::CUDAStream, which is returned in two registers. */
struct torch_stream {
    uint64_t device;
    int64_t id;
};

READ_MOSTLY static _Atomic(struct torch_stream (*)(int8_t)) get_current_stream;
READ_MOSTLY static _Atomic(CUstream (*)(const struct torch_stream *)) handle_of_stream;
READ_MOSTLY static atomic_bool has_looked;

const void *torch_current_stream(const void *allocator, int8_t device)
{
    if (!has_looked) {
        get_current_stream = loaded_symbol_beside(allocator, GET_CURRENT_STREAM, NULL);
        handle_of_stream = loaded_symbol_beside(allocator, HANDLE_OF_STREAM, NULL);
        has_looked = true;
    }
    if (get_current_stream == NULL || handle_of_stream == NULL) {
        return NULL;
    }
    struct torch_stream stream = get_current_stream(device);
    CUstream handle = handle_of_stream(&stream);
    return handle != NULL ? handle : CU_STREAM_LEGACY;
}
