/* What a cuDNN operation graph reads and writes, by tensor id. It outlives the descriptors. */
#ifndef GUARD_CUDNN_SUMMARY_H
#define GUARD_CUDNN_SUMMARY_H

#include "common/containers/array.h"
#include "interpose/cudnn/layout.h"
#include "interpose/cudnn/roles.h"

struct graph_tensor {
    int64_t id;
    struct layout layout;
    bool is_virtual;
    bool is_by_value;
    bool is_opaque; /* ragged, vectorised or reordered: the layout does not say where it lies */
};

struct operand {
    cudnnBackendAttributeName_t attribute;
    struct graph_tensor tensor;
};

struct operation {
    cudnnBackendDescriptorType_t type;
    cudnnPointwiseMode_t pointwise_mode;
    bool has_beta;
    bool has_zero_second_scale;
    bool is_training;
    bool is_opaque;
    ARRAY_OF(struct operand) operands;
};

struct tensor_use {
    struct graph_tensor tensor;
    enum direction direction;
    bool is_operand; /* some operation reads it, perhaps after another has written it */
    bool is_subtracted;
    bool is_windowed;
};

struct graph_summary {
    unsigned references;
    const char *name; /* NULL if no operation stands out */
    bool is_opaque;
    bool has_attention;
    bool has_product;
    bool has_exponential;
    ARRAY_OF(struct tensor_use) uses;
};

/* The addresses that a variant pack gives to tensor ids. */
struct pack {
    int64_t *ids;
    size_t id_count;
    void **pointers;
    size_t pointer_count;
    void *workspace;
    bool is_opaque;
};

struct graph_summary *graph_summary_hold(struct graph_summary *summary);
void graph_summary_release(struct graph_summary *summary);
void graph_summary_add(struct graph_summary *summary, const struct operation *operation);

/* Gives an op its name, effect and accesses. A summary or pack that is not known is NULL. */
void graph_summary_describe(const struct graph_summary *summary, const struct pack *pack,
                            uint64_t workspace_size, struct op *op);

#endif
