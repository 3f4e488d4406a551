/* Healthy training is full of inf and NaN, so an origin is judged by where it leads. */
#ifndef GUARD_SEVERITY_H
#define GUARD_SEVERITY_H

#include "common/model/event.h"
#include "reducers/provenance/origin.h"

struct harm {
    enum sink sink; /* SINK_NONE: computing a NaN was the harm */
    enum badness as;
    const struct op_label *op;
    const struct value_path *path;
    uint32_t skipped_steps; /* these two are for a loss scaler */
    double loss_scale;
};

void origins_learn_job_kind(enum job_kind job_kind);

/* An op has computed a NaN that goes back to this origin. */
void origin_computes_nan(struct origin *origin, const struct op_label *op,
                         const struct value_path *path);
void origin_reaches(struct origin *origin, struct harm harm);

/* The origin is NULL if none was seen. */
void origin_stalls_scaler(struct origin *origin, struct harm harm);

/* Nothing refers to the origin any more. */
void origin_fades(const struct origin *origin);

/* A step is clean unless it was skipped, or its loss or weights were bad. */
void origins_spoil_step(uint32_t step);

/* 0 if there was none. */
uint32_t last_clean_step_before(uint32_t step);

#endif
