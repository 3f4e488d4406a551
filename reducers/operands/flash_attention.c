/* FlashAttention 2. */
#include <string.h>

#include "common/launch/kernel_name.h"
#include "reducers/operands/families.h"
#include "reducers/operands/flash_layout.h"

static const struct element SINGLE = {DTYPE_F32, sizeof(float)};
static const struct element SCRATCH = {DTYPE_OTHER, sizeof(float)};
static const struct element INTEGERS = {DTYPE_OTHER, 2 * sizeof(int64_t)};

struct flash {
    struct attention attention;
    struct element type;
    int64_t tile_rows; /* of queries */
    struct backward p;
};

/* The kernels' traits start with the head's width and a tile's rows, and name the element type. */
static bool read_traits(const struct launch *launch, struct flash *flash)
{
    struct span arguments = launch->kernel->signature.template_arguments;
    struct span traits = span_first_arguments(arguments);
    flash->tile_rows = (int64_t)span_number(span_item(traits, 1));
    while (traits.length > 0) {
        flash->type = element_of_type(span_take_item(&traits));
        if (dtype_is_float(flash->type.dtype)) {
            return flash->tile_rows != 0;
        }
    }
    return false;
}

static bool read_flash(struct op *op, const struct launch *launch, size_t size, struct flash *flash)
{
    const struct forward *p = &flash->p.forward;
    if (!flash_read_parameters(launch, &flash->p, size) || !read_traits(launch, flash)) {
        return false;
    }
    bool is_ragged = (p->query_starts | p->key_starts | p->key_padding | p->key_lengths) != 0;
    flash->attention = (struct attention){op, (uint64_t)p->batches, is_ragged};
    bool has_rare_arrays =
        (p->weights | p->new_key | p->cache_indices | p->page_table | p->slopes) != 0;
    return !has_rare_arrays && p->is_bf16 == (flash->type.dtype == DTYPE_BF16) &&
           p->heads == (int64_t)p->key_heads * p->heads_for_each_key;
}

/* With unequal lengths, a causal mask or a window can leave whole tiles unread. */
static enum certainty certainty_of_inputs(const struct forward *p)
{
    bool is_masked = p->window_left >= 0 || p->window_right >= 0;
    return is_masked && p->queries != p->keys ? CERTAINTY_INFERRED : CERTAINTY_EXACT;
}

static void add_inputs(const struct flash *flash)
{
    const struct forward *p = &flash->p.forward;
    for (size_t i = 0; i < INPUT_COUNT; i++) {
        struct head_rows input = {.data = p->inputs[i],
                                  .element = flash->type,
                                  .heads = i == QUERY ? p->heads : p->key_heads,
                                  .rows = i == QUERY ? p->queries : p->keys,
                                  .columns = p->width,
                                  .batch_stride = p->batch_strides[i],
                                  .head_stride = p->head_strides[i],
                                  .row_stride = p->row_strides[i]};
        attention_add(&flash->attention, input, READS, certainty_of_inputs(p));
    }
}

static struct head_rows output_of(const struct flash *flash)
{
    const struct forward *p = &flash->p.forward;
    return (struct head_rows){p->output, flash->type,     p->heads,       p->queries,
                              p->width,  p->output_batch, p->output_head, p->output_row};
}

/* One number for each query of each head. */
static struct head_rows row_values(const struct forward *p, uint64_t data, struct element element,
                                   int64_t count, int64_t stride)
{
    return (struct head_rows){data,   element, p->heads, 1, count, stride_of(p->heads, stride),
                              stride, 0};
}

/* A query that sees no key gets +inf here, which is no value to follow. */
static struct head_rows log_sums_of(const struct flash *flash)
{
    const struct forward *p = &flash->p.forward;
    bool may_see_no_key = flash->attention.is_ragged ||
                          (p->queries > p->keys && certainty_of_inputs(p) != CERTAINTY_EXACT);
    return row_values(p, p->log_sums, may_see_no_key ? SCRATCH : SINGLE, p->queries, p->queries);
}

static void add_results(const struct flash *flash)
{
    attention_add(&flash->attention, output_of(flash), WRITES, CERTAINTY_EXACT);
    attention_add(&flash->attention, log_sums_of(flash), WRITES, CERTAINTY_EXACT);
}

/* Long rows of keys are split among blocks. An empty split has -inf for its sum. */
static void add_splits(const struct flash *flash, enum direction direction)
{
    const struct forward *p = &flash->p.forward;
    struct attention splits = flash->attention;
    splits.batches *= (uint64_t)p->splits;
    int64_t head = (int64_t)p->queries * p->rounded_width;
    struct head_rows outputs = {
        p->split_outputs,          SINGLE, p->heads,        p->queries, p->width,
        stride_of(p->heads, head), head,   p->rounded_width};
    attention_add(&splits, outputs, direction, CERTAINTY_EXACT);
    attention_add(&splits, row_values(p, p->split_log_sums, SCRATCH, p->queries, p->queries),
                  direction, CERTAINTY_EXACT);
}

bool decode_flash_forward(struct op *op, const struct launch *launch)
{
    struct flash flash;
    const struct forward *p = &flash.p.forward;
    if (!read_flash(op, launch, sizeof(*p), &flash)) {
        return false;
    }
    if (strstr(launch->kernel->name, "combine") != NULL) {
        add_splits(&flash, READS);
        add_results(&flash);
        return true;
    }
    add_inputs(&flash);
    if (p->splits > 1) {
        add_splits(&flash, WRITES);
    } else {
        add_results(&flash);
    }
    if (p->keep_probability < 1 && p->saved_random != 0) {
        op_add_exact(op, view_of_bytes(p->saved_random, INTEGERS.size), INTEGERS.dtype, WRITES);
    }
    return true;
}

static int64_t rows_in_tiles(const struct flash *flash)
{
    return (flash->p.forward.queries + flash->tile_rows - 1) / flash->tile_rows * flash->tile_rows;
}

static struct head_rows d_output_of(const struct flash *flash)
{
    struct head_rows array = output_of(flash);
    array.data = flash->p.d_output;
    array.batch_stride = flash->p.d_output_batch;
    array.head_stride = flash->p.d_output_head;
    array.row_stride = flash->p.d_output_row;
    return array;
}

static struct head_rows delta_of(const struct flash *flash)
{
    const struct forward *p = &flash->p.forward;
    return row_values(p, flash->p.delta, SINGLE, rows_in_tiles(flash), p->rounded_queries);
}

/* The queries' gradient is summed in whole tiles of floats; in several copies if deterministic. */
static void add_query_sums(const struct flash *flash, enum direction direction,
                           enum certainty certainty)
{
    const struct forward *p = &flash->p.forward;
    int64_t row = (int64_t)p->heads * p->rounded_width;
    struct head_rows sums = {flash->p.d_sums[QUERY],
                             SINGLE,
                             p->heads,
                             rows_in_tiles(flash),
                             p->rounded_width,
                             stride_of(p->rounded_queries, row),
                             p->rounded_width,
                             row};
    attention_add(&flash->attention, sums, direction,
                  flash->p.is_deterministic ? CERTAINTY_LOCATED : certainty);
}

/* With grouped queries, keys and values get a gradient for each query head, to be summed later. */
static void add_gradient(const struct flash *flash, size_t input)
{
    const struct backward *p = &flash->p;
    struct head_rows gradient = {.data = p->d_inputs[input],
                                 .element = flash->type,
                                 .heads = p->forward.heads,
                                 .rows = input == QUERY ? p->forward.queries : p->forward.keys,
                                 .columns = p->forward.width,
                                 .batch_stride = p->batch_strides[input],
                                 .head_stride = p->head_strides[input],
                                 .row_stride = p->row_strides[input]};
    attention_add(&flash->attention, gradient, WRITES, CERTAINTY_EXACT);
}

bool decode_flash_backward_start(struct op *op, const struct launch *launch)
{
    struct flash flash;
    if (!read_flash(op, launch, sizeof(flash.p), &flash)) {
        return false;
    }
    attention_add(&flash.attention, output_of(&flash), READS, CERTAINTY_EXACT);
    attention_add(&flash.attention, d_output_of(&flash), READS, CERTAINTY_EXACT);
    attention_add(&flash.attention, delta_of(&flash), WRITES, CERTAINTY_EXACT);
    if (!flash.p.is_deterministic) {
        add_query_sums(&flash, WRITES, CERTAINTY_EXACT);
    }
    return true;
}

bool decode_flash_backward(struct op *op, const struct launch *launch)
{
    struct flash flash;
    const struct forward *p = &flash.p.forward;
    if (!read_flash(op, launch, sizeof(flash.p), &flash)) {
        return false;
    }
    enum certainty certainty = certainty_of_inputs(p);
    add_inputs(&flash);
    attention_add(&flash.attention, d_output_of(&flash), READS, certainty);
    attention_add(&flash.attention, log_sums_of(&flash), READS, certainty);
    attention_add(&flash.attention, delta_of(&flash), READS, certainty);
    if (p->keep_probability < 1 && p->saved_random != 0) {
        op_add_exact(op, view_of_bytes(p->saved_random, INTEGERS.size), INTEGERS.dtype, READS);
    }
    add_query_sums(&flash, UPDATES, certainty);
    add_gradient(&flash, KEY);
    add_gradient(&flash, VALUE);
    return true;
}

bool decode_flash_backward_end(struct op *op, const struct launch *launch)
{
    struct flash flash;
    if (!read_flash(op, launch, sizeof(flash.p), &flash)) {
        return false;
    }
    add_query_sums(&flash, READS, CERTAINTY_EXACT);
    add_gradient(&flash, QUERY);
    return true;
}
