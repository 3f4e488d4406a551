/* Memory-efficient attention. */
#include "common/launch/kernel_name.h"
#include "reducers/operands/efficient_layout.h"
#include "reducers/operands/families.h"

enum {
    LOG_SUM_ALIGNMENT = 32,
    FORWARD_TYPE_ARGUMENT = 0,
    BACKWARD_TYPE_ARGUMENT = 1
};

static const struct element SINGLE = {DTYPE_F32, sizeof(float)};
static const struct element SCRATCH = {DTYPE_OTHER, sizeof(float)};
static const struct element INTEGER = {DTYPE_OTHER, sizeof(int64_t)};

static struct element element_in(const struct launch *launch, size_t argument)
{
    return element_of_type(
        span_item(span_first_arguments(launch->kernel->parameters[0].type), argument));
}

/* The grid repeats two of the struct's fields, which shows that they are where they should be. */
static bool matches_grid(const struct launch *launch, int32_t heads, int32_t batches)
{
    return launch->grid[1] == (uint64_t)heads && launch->grid[2] == (uint64_t)batches;
}

static void add_scratch(const struct attention *attention, uint64_t data)
{
    attention_add(attention, (struct head_rows){.data = data, SCRATCH}, UPDATES, CERTAINTY_LOCATED);
}

static int64_t padded(int64_t queries)
{
    return (queries + LOG_SUM_ALIGNMENT - 1) / LOG_SUM_ALIGNMENT * LOG_SUM_ALIGNMENT;
}

/* Each head's row is padded with +inf, which is no value to follow. */
static void add_log_sums(const struct attention *attention, struct head_rows sums,
                         enum direction direction, enum certainty certainty)
{
    sums.element = attention->is_ragged ? SCRATCH : SINGLE;
    attention_add(attention, sums, direction, certainty);
    if (sums.data != 0 && !attention->is_ragged) {
        sums.data += (uint64_t)sums.columns * SINGLE.size;
        sums.element = SCRATCH;
        sums.columns = padded(sums.columns) - sums.columns;
        attention_add(attention, sums, direction,
                      direction == WRITES ? certainty : CERTAINTY_INFERRED);
    }
}

bool decode_efficient_forward(struct op *op, const struct launch *launch)
{
    struct forward p;
    int32_t key_heads = efficient_read_forward(launch, &p);
    if (key_heads == 0 || !matches_grid(launch, p.heads, p.batches)) {
        return false;
    }
    struct element type = element_in(launch, FORWARD_TYPE_ARGUMENT);
    struct attention attention = {op, (uint64_t)p.batches, p.query_starts != 0};
    /* A mask lets the kernel pass over whole tiles. */
    bool is_masked = p.mask_type != 0 || p.window != 0;
    enum certainty of_inputs =
        is_masked && p.queries != p.keys ? CERTAINTY_INFERRED : CERTAINTY_EXACT;
    const struct head_rows inputs[] = {
        {p.query, type, p.heads, p.queries, p.width, p.query_batch, p.query_head, p.query_row},
        {p.key, type, key_heads, p.keys, p.width, p.key_batch, p.key_head, p.key_row},
        {p.value, type, key_heads, p.keys, p.value_width, p.value_batch, p.value_head, p.value_row},
    };
    for (size_t i = 0; i < COUNT_OF(inputs); i++) {
        attention_add(&attention, inputs[i], READS, of_inputs);
    }
    struct head_rows bias = {p.bias, type,         p.heads,     p.queries,
                             p.keys, p.bias_batch, p.bias_head, p.bias_row};
    attention_add(&attention, bias, READS, is_masked ? CERTAINTY_INFERRED : CERTAINTY_EXACT);

    int64_t output_batch = (int64_t)p.queries * p.output_row;
    struct head_rows output = {p.output,      type,         p.heads,       p.queries,
                               p.value_width, output_batch, p.value_width, p.output_row};
    attention_add(&attention, output, WRITES, CERTAINTY_EXACT);
    int64_t row = padded(p.queries);
    struct head_rows sums = {p.log_sums, SINGLE, p.heads, 1, p.queries, p.heads * row, row, 0};
    add_log_sums(&attention, sums, WRITES, CERTAINTY_EXACT);
    add_scratch(&attention, p.output_scratch);
    if (p.has_dropout && p.random.is_captured) {
        op_add_exact(op, view_of_bytes(p.saved_seed, INTEGER.size), INTEGER.dtype, WRITES);
        op_add_exact(op, view_of_bytes(p.saved_offset, INTEGER.size), INTEGER.dtype, WRITES);
    }
    return type.size != 0;
}

static bool has_mask(const struct backward *p)
{
    return p->mask_type != 0 || p->window != 0;
}

/* A tile of queries that sees no key is passed over. For keys, the kernel writes zeros. */
static bool may_skip_queries(const struct backward *p)
{
    return has_mask(p) && p->queries > p->keys;
}

static void add_backward_inputs(const struct attention *attention, const struct backward *p,
                                int32_t key_heads, struct element type)
{
    bool is_masked = has_mask(p);
    enum certainty certainty =
        is_masked && p->queries != p->keys ? CERTAINTY_INFERRED : CERTAINTY_EXACT;
    const struct head_rows inputs[] = {
        {p->query, type, p->heads, p->queries, p->width, p->query_batch, p->query_head,
         p->query_row},
        {p->key, type, key_heads, p->keys, p->width, p->key_batch, p->key_head, p->key_row},
        {p->value, type, key_heads, p->keys, p->value_width, p->value_batch, p->value_head,
         p->value_row},
        {p->d_output, type, p->heads, p->queries, p->value_width, p->d_output_batch,
         p->d_output_head, p->d_output_row},
    };
    for (size_t i = 0; i < COUNT_OF(inputs); i++) {
        attention_add(attention, inputs[i], READS, certainty);
    }
    struct head_rows sums = {p->log_sums,       SINGLE,           p->heads, 1, p->queries,
                             p->log_sums_batch, p->log_sums_head, 0};
    add_log_sums(attention, sums, READS, certainty);
    struct head_rows bias = {p->bias, type,          p->heads,     p->queries,
                             p->keys, p->bias_batch, p->bias_head, p->bias_row};
    attention_add(attention, bias, READS, is_masked ? CERTAINTY_INFERRED : CERTAINTY_EXACT);
}

/* Delta is each row's sum of output times gradient. Most half-precision kernels work it out. */
static void add_delta(const struct attention *attention, const struct backward *p,
                      const struct launch *launch, struct element type)
{
    struct head_rows delta = {p->delta,   SINGLE,         p->heads,      1,
                              p->queries, p->delta_batch, p->delta_head, 0};
    if (type.dtype == DTYPE_F32) {
        attention_add(attention, delta, READS,
                      may_skip_queries(p) ? CERTAINTY_INFERRED : CERTAINTY_EXACT);
        return;
    }
    bool is_volta = span_contains(launch->kernel->parameters[0].type, "Sm70");
    enum certainty certainty = is_volta ? CERTAINTY_INFERRED : CERTAINTY_EXACT;
    struct head_rows output = {p->output,      type,
                               p->heads,       p->queries,
                               p->value_width, p->output_batch,
                               p->output_head, (int64_t)p->heads * p->value_width};
    attention_add(attention, output, READS, certainty);
    attention_add(attention, delta, is_volta ? UPDATES : WRITES, certainty);
}

bool decode_efficient_backward(struct op *op, const struct launch *launch)
{
    struct backward p;
    int32_t key_heads = efficient_read_backward(launch, &p);
    if (key_heads == 0 || !matches_grid(launch, p.heads, p.batches)) {
        return false;
    }
    struct element type = element_in(launch, BACKWARD_TYPE_ARGUMENT);
    struct attention attention = {op, (uint64_t)p.batches, p.query_starts != 0};
    add_backward_inputs(&attention, &p, key_heads, type);
    add_delta(&attention, &p, launch, type);
    add_scratch(&attention, p.scratch);

    int64_t heads_in_row = (int64_t)p.packing * p.heads;
    const struct head_rows gradients[] = {
        {p.d_query, type, p.heads, p.queries, p.width, p.d_query_batch, p.d_query_head,
         stride_of(heads_in_row, p.width)},
        {p.d_key, type, p.heads, p.keys, p.width, p.d_key_batch, p.d_key_head,
         stride_of(heads_in_row, p.width)},
        {p.d_value, type, p.heads, p.keys, p.value_width, p.d_value_batch, p.d_value_head,
         stride_of(heads_in_row, p.value_width)},
    };
    for (size_t i = 0; i < COUNT_OF(gradients); i++) {
        bool is_partial = gradients[i].data == p.d_query && may_skip_queries(&p);
        attention_add(&attention, gradients[i], is_partial ? UPDATES : WRITES,
                      is_partial ? CERTAINTY_INFERRED : CERTAINTY_EXACT);
    }
    struct head_rows d_bias = {p.d_bias, type,           p.heads,       p.queries,
                               p.keys,   p.d_bias_batch, p.d_bias_head, p.d_bias_row};
    bool is_masked = has_mask(&p);
    attention_add(&attention, d_bias, is_masked ? UPDATES : WRITES,
                  is_masked ? CERTAINTY_INFERRED : CERTAINTY_EXACT);
    return type.size != 0;
}
