/* Convolution and its two gradients, over up to three spatial axes. */
#include "sim/cudnn/steps.h"

#include <stdlib.h>

enum {
    FIRST_SPATIAL_AXIS = 2
};

cudnnStatus_t convolution_check(const struct step *step)
{
    const struct geometry *geometry = &step->geometry;
    const struct tensor *x = &step->slots[CONVOLUTION_X]->tensor;
    const struct tensor *w = &step->slots[CONVOLUTION_W]->tensor;
    const struct tensor *y = &step->slots[CONVOLUTION_Y]->tensor;
    REQUIRE(x->rank == FIRST_SPATIAL_AXIS + geometry->axes);
    REQUIRE(w->rank == x->rank && y->rank == x->rank && w->type == x->type);
    REQUIRE(y->sizes[0] == x->sizes[0] && y->sizes[1] == w->sizes[0]);
    REQUIRE(x->sizes[1] % w->sizes[1] == 0 && w->sizes[0] % (x->sizes[1] / w->sizes[1]) == 0);
    for (int i = 0; i < geometry->axes; i++) {
        int axis = FIRST_SPATIAL_AXIS + i;
        int64_t padded = geometry->before[i] + x->sizes[axis] + geometry->after[i];
        int64_t reach = (w->sizes[axis] - 1) * geometry->dilations[i] + 1;
        REQUIRE(geometry->before[i] >= 0 && geometry->after[i] >= 0);
        REQUIRE(geometry->strides[i] > 0 && geometry->dilations[i] > 0);
        REQUIRE(padded >= reach && y->sizes[axis] == (padded - reach) / geometry->strides[i] + 1);
    }
    return CUDNN_STATUS_SUCCESS;
}

static int64_t plane_size(const struct tensor *tensor)
{
    return tensor_count(tensor) / tensor->sizes[0] / tensor->sizes[1];
}

/* The place in a plane of x that this tap of the filter reads for this place of y; -1 if padding.
 */
static int64_t place_in_x(const struct step *step, int64_t y_place, int64_t tap)
{
    const struct geometry *geometry = &step->geometry;
    int64_t place = 0;
    int64_t stride = 1;
    for (int i = geometry->axes - 1; i >= 0; i--) {
        int64_t x_size = step->slots[CONVOLUTION_X]->tensor.sizes[FIRST_SPATIAL_AXIS + i];
        int64_t w_size = step->slots[CONVOLUTION_W]->tensor.sizes[FIRST_SPATIAL_AXIS + i];
        int64_t y_size = step->slots[CONVOLUTION_Y]->tensor.sizes[FIRST_SPATIAL_AXIS + i];
        int64_t offset =
            geometry->mode == CUDNN_CONVOLUTION ? w_size - 1 - tap % w_size : tap % w_size;
        int64_t at = y_place % y_size * geometry->strides[i] + offset * geometry->dilations[i] -
                     geometry->before[i];
        if (at < 0 || at >= x_size) {
            return -1;
        }
        place += at * stride;
        stride *= x_size;
        y_place /= y_size;
        tap /= w_size;
    }
    return place;
}

/* Adds the terms that join these three places, over the batch and the channels. */
static void add_terms(const struct step *step, const int64_t places[], enum convolution_slot output,
                      double *sums)
{
    const struct tensor *x = &step->slots[CONVOLUTION_X]->tensor;
    const struct tensor *w = &step->slots[CONVOLUTION_W]->tensor;
    const int64_t planes[] = {plane_size(x), plane_size(w),
                              plane_size(&step->slots[CONVOLUTION_Y]->tensor)};
    size_t left = (output + 1) % COUNT_OF(planes);
    size_t right = (output + 2) % COUNT_OF(planes);
    int64_t filters_in_group = w->sizes[0] / (x->sizes[1] / w->sizes[1]);
    for (int64_t image = 0; image < x->sizes[0]; image++) {
        for (int64_t filter = 0; filter < w->sizes[0]; filter++) {
            int64_t first_channel = image * x->sizes[1] + filter / filters_in_group * w->sizes[1];
            for (int64_t channel = 0; channel < w->sizes[1]; channel++) {
                int64_t at[] = {first_channel + channel, filter * w->sizes[1] + channel,
                                image * w->sizes[0] + filter};
                for (size_t i = 0; i < COUNT_OF(at); i++) {
                    at[i] = at[i] * planes[i] + places[i];
                }
                sums[at[output]] +=
                    step->slots[left]->values[at[left]] * step->slots[right]->values[at[right]];
            }
        }
    }
}

/* All three passes sum the same terms: the output gets the products of the other two tensors. */
static void convolve(const struct step *step, enum convolution_slot output)
{
    struct operand *result = step->slots[output];
    double *sums = allocate_values(&result->tensor);
    for (int64_t place = 0; place < plane_size(&step->slots[CONVOLUTION_Y]->tensor); place++) {
        for (int64_t tap = 0; tap < plane_size(&step->slots[CONVOLUTION_W]->tensor); tap++) {
            const int64_t places[] = {place_in_x(step, place, tap), tap, place};
            if (places[CONVOLUTION_X] >= 0) {
                add_terms(step, places, output, sums);
            }
        }
    }
    for (int64_t i = tensor_count(&result->tensor) - 1; i >= 0; i--) {
        blend_into(&result->values[i], sums[i], step->blend);
    }
    free(sums);
}

void convolution_forward(const struct step *step)
{
    convolve(step, CONVOLUTION_Y);
}

void convolution_data_gradient(const struct step *step)
{
    convolve(step, CONVOLUTION_X);
}

void convolution_filter_gradient(const struct step *step)
{
    convolve(step, CONVOLUTION_W);
}
