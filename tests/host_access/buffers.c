#include "tests/host_access/buffers.h"

#include <stdlib.h>
#include <string.h>

float *new_pinned(size_t size)
{
    void *buffer = NULL;
    set_up();
    if (has_flag("registered")) {
        buffer = aligned_alloc(PAGE, (size + PAGE - 1) / PAGE * PAGE);
        CHECK(cudaHostRegister(buffer, size, cudaHostRegisterDefault));
    } else {
        CHECK(cudaMallocHost(&buffer, size));
    }
    return memset(buffer, 0, size);
}

void free_pinned(float *buffer)
{
    if (has_flag("registered")) {
        CHECK(cudaHostUnregister(buffer));
        free(buffer);
    } else {
        CHECK(cudaFreeHost(buffer));
    }
}

void start_download(float *target)
{
    copy(target, x, BYTES, stream_a);
}

void start_upload(const float *source)
{
    copy(y, source, BYTES, stream_a);
}

void finish(void)
{
    CHECK(cudaStreamSynchronize(stream_a));
}

void finish_if_fixed(void)
{
    if (is_fixed()) {
        finish();
    }
}

float load(const float *address)
{
    return *(const volatile float *)address;
}

void store(float *address, float value)
{
    *(volatile float *)address = value;
}
