/* The words for each kind of arithmetic that makes a NaN or an inf. */
#ifndef GUARD_ARITHMETIC_WORDS_H
#define GUARD_ARITHMETIC_WORDS_H

#include "common/results/evidence.h"

/* All are NULL for ARITHMETIC_UNKNOWN. */
struct arithmetic_words {
    const char *name; /* in the log */
    const char *phrase;
    const char *advice;
};

extern const struct arithmetic_words ARITHMETIC_WORDS[ARITHMETIC_COUNT];

#endif
