/* A bad value's arrival at a place where it may matter. */
#ifndef GUARD_HARM_H
#define GUARD_HARM_H

#include "reducers/provenance/origin.h"

/* What an op has made of bad elements, if its results are finite. */
enum replacement {
    NOT_REPLACED,
    REPLACED_NUMBER, /* one number of one, as for a log */
    SUMMED_UP,       /* one number of many, as for a metric or an error message */
    REPLACED_IN_FULL,
};

struct harm {
    enum sink sink;
    enum badness as;
    struct op_label op;
    uint64_t index; /* of that op */
    struct value_path *path;
    bool is_one_number;
    bool has_positive_inf;
    bool has_finite;  /* elements beside the bad ones */
    bool is_computed; /* by that op, from inputs that were all scanned */

    /* What the job did afterwards. */
    enum replacement replacement;
    bool has_met_scaler;
    bool is_left_out; /* its batch went on to a backward pass without it */
    bool precedes_failure;

    uint32_t skipped_steps; /* these two are for a loss scaler */
    double loss_scale;
};

#endif
