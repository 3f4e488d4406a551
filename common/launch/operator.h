/* A running operator of PyTorch's dispatcher and its tensors, as plain data. */
#ifndef GUARD_OPERATOR_H
#define GUARD_OPERATOR_H

#include "common/launch/kernel.h"
#include "common/model/op.h"

/* What holds for every call of an operator. It lives as long as the process. */
struct operator_kind {
    const char *name; /* "aten::div" */
    enum effect effect;
    bool is_builtin;    /* its kernels use only its arguments and what it allocates */
    bool uses_tables;   /* its kernels find their tensors through addresses in device memory */
    bool pads_log_sums; /* its outputs of lower rank than its first input may hold +inf */
    bool leaves_gaps;   /* in its outputs, where it skips masked tiles or unused rows */
    bool is_fill;
    bool is_mean; /* of no elements, it has a fill write the NaN */
};

/* An argument, or a block that was allocated while the operator ran. */
struct operator_tensor {
    uint64_t data;
    struct access access; /* of an argument: the most that the operator does with it */
    uint32_t element_size;
    uint32_t rank;
    bool is_in_list;
    bool is_newborn;
    uint32_t writes;             /* by the operator's launches so far */
    size_t mention;              /* its place among those of the latest launch, if it has one */
    const void *handle;          /* of an argument that the operator may resize */
    struct kernel *first_writer; /* that was given it before it held anything */
};

struct operator_call {
    const struct operator_kind *kind;
    bool knows_tensors;
    bool has_unread_tensors; /* sparse or nested ones */
    bool is_indexed;         /* which elements it uses depends on the values of an argument */
    bool may_skip;           /* it does nothing if a loss scaler has found an overflow */
    struct operator_tensor *arguments;
    size_t argument_count;
    struct operator_tensor *newborns;
    size_t newborn_count;
    struct range bounds; /* of them all */
    uint64_t digest;     /* of where they lie */
    size_t indexed_count;
    bool is_lesson; /* it is yet to show whether such calls need their tensors */
    bool has_deferred_launch;
    bool has_judged_launch;  /* which has left notes on its tensors */
    bool has_needed_tensors; /* for a launch that PyTorch's iterator does not explain */
};

#endif
