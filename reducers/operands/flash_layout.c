#include "reducers/operands/flash_layout.h"

#include <math.h>
#include <stddef.h>

#define ABSENT(field) {offsetof(struct forward, field), 0}
/* The seed and the offset are saved through a pointer each. They are not followed. */
#define SAVED_APART {offsetof(struct forward, saved_random), 2 * sizeof(uint64_t)}

static const float ROUNDING = 1e-3F;

/* Before 2.7, PyTorch had a copy of its own. Its two scales may sit elsewhere, and are not used. */
static const struct resized_word OF_2_4[] = {ABSENT(key_padding),
                                             NARROW_RANDOM_STATE(struct forward), SAVED_APART,
                                             ABSENT(has_unpadded_log_sums)};
static const struct resized_word OF_2_5[] = {ABSENT(key_padding),
                                             NARROW_RANDOM_STATE(struct forward), SAVED_APART};
static const struct resized_word OF_2_7[] = {NARROW_RANDOM_STATE(struct forward)};

static const struct resizings LAYOUTS[] = {
    {NULL, 0}, RESIZINGS(OF_2_7), RESIZINGS(OF_2_5), RESIZINGS(OF_2_4)};

/* Two layouts have one size. In the right one, these fields are each other's inverse. */
static bool is_in_place(const struct forward *p)
{
    return fabsf(p->keep_probability * p->dropout_scale - 1) < ROUNDING;
}

bool flash_read_parameters(const struct launch *launch, struct backward *p, size_t size)
{
    for (size_t i = 0; i < COUNT_OF(LAYOUTS); i++) {
        if (launch_read_resized(launch, p, size, LAYOUTS[i]) && is_in_place(&p->forward)) {
            return true;
        }
    }
    return false;
}
