/*
 * The two kernels with which fully_shard unpacks an all-gather and packs a reduce-scatter. Their
 * operands are in tables of 64-bit words, which the thread uploads from pinned memory just before.
 */
#include <sys/uio.h>
#include <unistd.h>

#include "common/base/heap.h"
#include "common/launch/kernel_name.h"
#include "reducers/operands/families.h"

/* The parameters of each kernel. The tables lie end to end, in this order. */
enum {
    SPLIT_TARGETS,
    SPLIT_SOURCES,
    SPLIT_CHUNK_BYTES,
    SPLIT_OF_BLOCK,
    SPLIT_FIRST_BLOCKS,
    SPLIT_SOURCE_STRIDE,
    SPLIT_CHUNK_COUNT,
    SPLIT_PARAMETER_COUNT
};
enum {
    PACK_SOURCES,
    PACK_TARGET,
    PACK_SOURCE_OF_BLOCK,
    PACK_TARGET_OFFSETS,
    PACK_FIRST_BLOCKS,
    PACK_SOURCE_BYTES,
    PACK_PADDED_BYTES,
    PACK_BLOCK_COUNTS,
    PACK_SLICE_BYTES,
    PACK_CHUNK_BYTES,
    PACK_WIDENING,
    PACK_PARAMETER_COUNT
};
enum {
    WORD_SIZE = sizeof(uint64_t)
};

/*
 * NULL unless the table lies in the upload. The system call fails where a load would fault: the
 * pinned block has been freed by now, and its page may be protected.
 */
static uint64_t *read_table(const struct launch *launch, size_t parameter, uint64_t count)
{
    const struct upload *upload = launch->last_upload;
    uint64_t address = launch_read_whole(launch, parameter);
    size_t size = count * WORD_SIZE;
    if (count == 0 || address < upload->target.start || address > upload->target.end ||
        count > (upload->target.end - address) / WORD_SIZE) {
        return NULL;
    }
    struct iovec copy = {heap_allocate(size), size};
    struct iovec original = {(void *)(upload->source + address - upload->target.start), size};
    if (process_vm_readv(getpid(), &copy, 1, &original, 1, 0) != (ssize_t)size) {
        heap_free(copy.iov_base);
        return NULL;
    }
    return copy.iov_base;
}

static uint64_t words_between(const struct launch *launch, size_t table, size_t next_table)
{
    return (launch_read_whole(launch, next_table) - launch_read_whole(launch, table)) / WORD_SIZE;
}

/* Checks the layout, and that another thread has not been given the pinned block meanwhile. */
static bool ends_with_the_grid(const struct launch *launch, size_t first_blocks, uint64_t count)
{
    uint64_t *blocks = read_table(launch, first_blocks, count + 1);
    bool agrees = blocks != NULL && blocks[0] == 0 && blocks[count] == launch->grid[0];
    heap_free(blocks);
    return agrees;
}

bool decode_split_copy(struct op *op, const struct launch *launch)
{
    if (launch->kernel->parameter_count != SPLIT_PARAMETER_COUNT) {
        return false;
    }
    uint64_t count = words_between(launch, SPLIT_TARGETS, SPLIT_SOURCES);
    uint64_t *targets = read_table(launch, SPLIT_TARGETS, count);
    uint64_t *sources = read_table(launch, SPLIT_SOURCES, count);
    uint64_t *bytes = read_table(launch, SPLIT_CHUNK_BYTES, count);
    bool is_sound = targets != NULL && sources != NULL && bytes != NULL &&
                    ends_with_the_grid(launch, SPLIT_FIRST_BLOCKS, count);
    if (is_sound) {
        uint64_t chunks = launch_read_whole(launch, SPLIT_CHUNK_COUNT);
        uint64_t stride = launch_read_whole(launch, SPLIT_SOURCE_STRIDE);
        /* Between them the splits take in the whole of one dense tensor. */
        op_add_exact(op, view_of_bytes(sources[0], chunks * stride), DTYPE_UNKNOWN, READS);
        for (uint64_t i = 0; i < count; i++) {
            op_add_exact(op, view_of_bytes(targets[i], chunks * bytes[i]), DTYPE_UNKNOWN, WRITES);
        }
    }
    heap_free(targets);
    heap_free(sources);
    heap_free(bytes);
    return is_sound;
}

/* Unless it converts, the kernel moves tensors of any type as char. */
static enum dtype packed_dtype(const struct launch *launch, size_t template_argument)
{
    struct span arguments = launch->kernel->signature.template_arguments;
    enum dtype dtype = element_of_type(span_item(arguments, template_argument)).dtype;
    return dtype_is_float(dtype) ? dtype : DTYPE_UNKNOWN;
}

bool decode_chunk_cat(struct op *op, const struct launch *launch)
{
    enum {
        TARGET_TYPE,
        SOURCE_TYPE
    };
    if (launch->kernel->parameter_count != PACK_PARAMETER_COUNT) {
        return false;
    }
    uint64_t count = words_between(launch, PACK_SOURCES, PACK_SOURCE_OF_BLOCK);
    uint64_t *sources = read_table(launch, PACK_SOURCES, count);
    uint64_t *bytes = read_table(launch, PACK_SOURCE_BYTES, count);
    bool is_sound =
        sources != NULL && bytes != NULL && ends_with_the_grid(launch, PACK_FIRST_BLOCKS, count);
    if (is_sound) {
        uint64_t slices = launch->grid[2];
        for (uint64_t i = 0; i < count; i++) {
            op_add_exact(op, view_of_bytes(sources[i], slices * bytes[i]),
                         packed_dtype(launch, SOURCE_TYPE), READS);
        }
        struct view target = view_of_bytes(launch_read_whole(launch, PACK_TARGET),
                                           slices * launch_read_whole(launch, PACK_SLICE_BYTES));
        op_add_exact(op, target, packed_dtype(launch, TARGET_TYPE), WRITES);
    }
    heap_free(sources);
    heap_free(bytes);
    return is_sound;
}
