/*
 * The input has a line with a kernel's symbol, one with its parameters' sizes, and then bytes that
 * are repeated to fill its arguments. The launch goes through the decoder that the name selects.
 */
#include <stdlib.h>
#include <string.h>

#include "common/base/heap.h"
#include "common/launch/kernel_name.h"
#include "reducers/memory/memory.h"
#include "reducers/operands/families.h"
#include "reducers/operands/footprint.h"
#include "tests/fuzz/input.h"

enum {
    MAX_PARAMETERS = 40,
    MAX_PARAMETER_SIZE = 32764,
    BLOCKS = 2,
    THREADS = 128
};

/* It starts at 1, so that most words of an input pass for pointers. */
static const struct range DEVICE_MEMORY = {1, UINT64_C(1) << 56};

int LLVMFuzzerInitialize(int *count, char ***arguments)
{
    (void)count;
    (void)arguments;
    memory_add(DEVICE_MEMORY, MEMORY_DEVICE, NULL, site_create(&(struct frame){.text = ""}, 1));
    return 0;
}

static void *filled_with(struct span pattern, size_t start, size_t size)
{
    char *bytes = heap_allocate(size);
    for (size_t done = 0; done < size && pattern.length > 0;) {
        size_t from = (start + done) % pattern.length;
        size_t length = min_u64(size - done, pattern.length - from);
        memcpy(bytes + done, pattern.start + from, length);
        done += length;
    }
    return bytes;
}

static void check_footprint(struct launch *launch)
{
    static const struct iterator_snapshot NO_ITERATOR;
    struct op op = {0};
    launch->iterator = &NO_ITERATOR;
    footprint_of_launch(&op, launch);
    for (size_t i = 0; i < op.access_count; i++) {
        struct range range = view_range(&op.accesses[i].view);
        assert(range.start < range.end);
    }
    heap_free(op.accesses);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    struct span input = input_of(bytes, size);
    char *symbol = take_string(&input, '\n');
    struct span sizes = take_part(&input, '\n');
    struct parameter parameters[MAX_PARAMETERS] = {0};
    void *arguments[MAX_PARAMETERS] = {NULL};
    size_t count = 0;
    for (size_t offset = 0; count < MAX_PARAMETERS && sizes.length > 0; count++) {
        size_t wanted = min_u64(span_number(take_part(&sizes, ' ')), MAX_PARAMETER_SIZE);
        parameters[count] = (struct parameter){.offset = offset, .size = max_u64(wanted, 1)};
        arguments[count] = filled_with(input, offset, parameters[count].size);
        offset += parameters[count].size;
    }
    struct kernel kernel = {.has_layout = true, .parameter_count = count, .parameters = parameters};
    kernel_describe(&kernel, symbol);
    kernel.family = family_of(&kernel);
    check_footprint(&(struct launch){.kernel = &kernel,
                                     .grid = {BLOCKS, BLOCKS, 1},
                                     .block_threads = THREADS,
                                     .arguments = arguments});

    heap_free((void *)kernel.symbol);
    heap_free((void *)kernel.name);
    heap_free((void *)kernel.signature.text);
    for (size_t i = 0; i < count; i++) {
        heap_free(arguments[i]);
    }
    heap_free(demangle_type(symbol));
    free(symbol);
    return 0;
}
