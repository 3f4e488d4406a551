#include "report/wording/arithmetic_words.h"

#define ON_DIVISORS "Add an epsilon to the divisor, clamp it, or leave out what makes it zero."

const struct arithmetic_words ARITHMETIC_WORDS[ARITHMETIC_COUNT] = {
    [ARITHMETIC_DIVISION_BY_ZERO] = {"division-by-zero", "a division by zero", ON_DIVISORS},
    [ARITHMETIC_ZERO_BY_ZERO] = {"zero-by-zero", "a division of zero by zero", ON_DIVISORS},
    [ARITHMETIC_INF_BY_INF] = {"inf-by-inf", "inf / inf", "Keep the inf out of this division."},
    [ARITHMETIC_ZERO_TIMES_INF] = {"zero-times-inf", "0 times inf",
                                   "A factor of 0 does not remove an inf. Use masked_fill or "
                                   "where, or a finite number in its place."},
    [ARITHMETIC_INF_MINUS_INF] = {"inf-minus-inf", "inf - inf",
                                  "Leave the masked elements out, or mask with a finite number."},
    [ARITHMETIC_LOG_OF_ZERO] =
        {"log-of-zero", "log(0)",
         "Clamp its input, or stay in log space, as with log_softmax or logsigmoid."},
    [ARITHMETIC_LOG_OF_NEGATIVE] = {"log-of-negative", "the logarithm of a negative number",
                                    "Find why its input is negative, or clamp it."},
    [ARITHMETIC_ROOT_OF_NEGATIVE] =
        {"root-of-negative", "the square root of a negative number",
         "Rounding can take a variance or a distance below zero: clamp it first."},
    [ARITHMETIC_POWER_OF_NEGATIVE] = {"power-of-negative",
                                      "a fractional power of a negative number",
                                      "Clamp the base, or take its absolute value."},
    [ARITHMETIC_OUTSIDE_DOMAIN] =
        {"outside-domain", "an input outside the domain",
         "Rounding can take a cosine or a probability past 1: clamp it first."},
    [ARITHMETIC_CAST] = {"cast", "a cast past the range of",
                         "Scale or clamp the tensor before the cast."},
    [ARITHMETIC_MEAN_OF_NOTHING] = {"mean-of-nothing", "the mean of nothing",
                                    "Its input has no elements, as when a mask selects none. Skip "
                                    "that case, or divide a sum by a count of at least 1."},
    [ARITHMETIC_NO_LABELS] = {"mean-of-nothing", "the mean of nothing",
                              "Every label in this batch is ignored or has no weight. Skip such a "
                              "batch, or sum and divide by a count of at least 1."},
};
