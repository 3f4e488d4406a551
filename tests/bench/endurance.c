/* Long jobs. Each prints its peak resident bytes after a tenth of OPS launches, and after all. */
#include <pthread.h>
#include <stdio.h>

#include "tests/bench/model.h"
#include "tests/bench/peak.h"
#include "tests/scenarios/kernels.h"
#include "tests/scenarios/scenario.h"

enum {
    LAUNCHES_PER_STEP = 256,
    EARLY_SHARE = 10
};

static void endure(void (*step)(struct model *), float value)
{
    struct model model = model_create(value);
    size_t steps = required_number("OPS") / LAUNCHES_PER_STEP;
    unsigned long long early = 0;
    for (size_t i = 0; i < steps; i++) {
        step(&model);
        early = i == steps / EARLY_SHARE ? peak_resident_bytes() : early;
    }
    CHECK(cudaDeviceSynchronize());
    printf("[%llu, %llu]\n", early, peak_resident_bytes());
}

static void step_and_wait(struct model *model)
{
    cudaStream_t last = model_run(model, LAUNCHES_PER_STEP);
    float output[TENSOR_ELEMENTS];
    CHECK(cudaMemcpyAsync(output, model->tensors[model->next_tensor], sizeof(output),
                          cudaMemcpyDeviceToHost, last));
    CHECK(cudaStreamSynchronize(last));
}

SCENARIO(endure_steps)
{
    endure(step_and_wait, 1);
}

/* The first layer divides zero by zero. */
SCENARIO(endure_nan)
{
    endure(step_and_wait, 0);
}

static void step_alone(struct model *model)
{
    model_run(model, LAUNCHES_PER_STEP);
}

SCENARIO(endure_no_waits)
{
    endure(step_alone, 1);
}

static void *step_on_new_handles(void *data)
{
    struct model *model = data;
    cudaStream_t stream = NULL;
    CHECK(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
    CHECK(cudaEventDestroy(model->handover));
    CHECK(cudaEventCreateWithFlags(&model->handover, cudaEventDisableTiming));
    for (int done = 0; done < LAUNCHES_PER_STEP; done += 2 * LAUNCHES_PER_LAYER) {
        model_run_layer_on(model, stream);
        model_run_layer_on(model, cudaStreamPerThread);
    }
    CHECK(cudaStreamDestroy(stream));
    return NULL;
}

static void step_on_new_thread(struct model *model)
{
    pthread_t thread;
    CHECK(cudaEventSynchronize(model->handover));
    CHECK(pthread_create(&thread, NULL, step_on_new_handles, model));
    CHECK(pthread_join(thread, NULL));
}

SCENARIO(endure_new_handles)
{
    endure(step_on_new_thread, 1);
}

static void step_with_race(struct model *model)
{
    cudaStream_t last = model_run(model, LAUNCHES_PER_STEP);
    cudaStream_t other = model->streams[model->layers_run % model->stream_count];
    launch_fill(model->tensors[model->next_tensor], 1, TENSOR_ELEMENTS, other);
    CHECK(cudaStreamSynchronize(last));
    CHECK(cudaStreamSynchronize(other));
}

SCENARIO(endure_races)
{
    endure(step_with_race, 1);
}
