/*
 * Convolutions through cuDNN's graph API, with a 1 x 1 filter from CHANNELS channels to as many.
 *
 * Flags: "dlsym" looks the functions up as cuDNN's Python front end does, and "own_engine" names an
 * engine instead of asking the heuristics for one.
 */
#ifndef TESTS_CONVOLUTION_H
#define TESTS_CONVOLUTION_H

#include <cudnn.h>

#include "tests/scenarios/fixture.h"

enum {
    CHANNELS = 4,
    IMAGE_SIDE = 4,
    PLANE = IMAGE_SIDE * IMAGE_SIDE,
    IMAGES = 2,
    /* Each image of a tensor is followed by a gap of its own size, so that two fit in COUNT. */
    IMAGE = CHANNELS * PLANE,
    IMAGE_STRIDE = 2 * IMAGE,
};

struct plan_options {
    cudnnDataType_t type;
    float beta;
    bool hides_engine; /* from the guard, as loading a serialised plan does */
};

struct plan {
    cudnnBackendDescriptor_t descriptor;
    void *workspace;
};

struct operands {
    const void *x;
    const void *w;
    void *y;
};

cudnnHandle_t cudnn_on(cudaStream_t stream);

/* Every other descriptor is destroyed before this returns. Plans share the workspace if given. */
struct plan make_plan(struct plan_options options, void *workspace);
void destroy_plan(struct plan plan);
cudnnStatus_t convolve(struct plan plan, struct operands operands, cudaStream_t stream);

#endif
