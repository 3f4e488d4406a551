#include "reducers/values/recent_range.h"

#include <stdlib.h>
#include <string.h>

enum {
    LEAST_VALUES = 20,
    TAIL_DIVISOR = 10 /* the usual values are all but this part at each end */
};

/* Over the highest recent value, for each factor that the usual values differ by. */
static const double MARGINS[GAUGE_COUNT] = {[GAUGE_LOSS] = 1.6, [GAUGE_GRADIENT_NORM] = 3};

/* A loss scaler that the guard does not know of doubles the values. */
static const double LEAST_FACTOR = 2.2;

/* For values that reach zero, in widths of their range. */
static const double LEAST_WIDTHS = 10;

static int compare_values(const void *left, const void *right)
{
    double a = *(const double *)left;
    double b = *(const double *)right;
    return (a > b) - (a < b);
}

/*
 * Positive values vary by factors: the loss of a small batch that is nearly learnt may go over
 * decades. So the more the usual ones differ, the larger a jump has to be.
 */
static bool is_far_above(const double *sorted, size_t count, enum gauge gauge, double value)
{
    double low = sorted[0];
    double high = sorted[count - 1];
    if (low > 0) {
        size_t tail = count / TAIL_DIVISOR;
        double spread = sorted[count - 1 - tail] / sorted[tail];
        return value > LEAST_FACTOR * high && value > MARGINS[gauge] * spread * high;
    }
    /* The second test is for a negative loss that hardly varies, and whose scale is halved. */
    return high > low && value - high > LEAST_WIDTHS * (high - low) && value - high > -high;
}

static bool is_above_all(const double *values, size_t count, double value)
{
    for (size_t i = 0; i < count; i++) {
        if (values[i] >= value) {
            return false;
        }
    }
    return true;
}

struct jump recent_range_add(struct recent_range *range, enum gauge gauge, double value)
{
    struct jump jump = {.value = value};
    size_t count = min_u64(range->count, RECENT_VALUES);
    if (count >= LEAST_VALUES && is_above_all(range->values, count, value)) {
        double sorted[RECENT_VALUES];
        memcpy(sorted, range->values, sizeof(sorted));
        qsort(sorted, count, sizeof(*sorted), compare_values);
        jump = (struct jump){is_far_above(sorted, count, gauge, value), value, sorted[0],
                             sorted[count - 1]};
    }
    range->values[range->count++ % RECENT_VALUES] = value;
    return jump;
}
