#include "reducers/operands/struct_parameter.h"

#include <string.h>

bool launch_read_resized(const struct launch *launch, void *into, size_t size,
                         struct resizings resizings)
{
    size_t given_size = size;
    for (size_t i = 0; i < resizings.count; i++) {
        given_size = given_size + resizings.words[i].size - sizeof(uint64_t);
    }
    if (launch->kernel->parameter_count == 0 || launch->kernel->parameters[0].size != given_size) {
        return false;
    }
    size_t given_offset = 0;
    size_t next = 0;
    for (size_t offset = 0; offset < size; offset += sizeof(uint64_t)) {
        bool is_resized = next < resizings.count && resizings.words[next].offset == offset;
        size_t part = is_resized ? resizings.words[next++].size : sizeof(uint64_t);
        uint64_t word = launch_read(launch, 0, given_offset, part);
        memcpy((char *)into + offset, &word, sizeof(word));
        given_offset += part;
    }
    return true;
}
