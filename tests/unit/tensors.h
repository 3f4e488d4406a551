/* A few fp16 tensors for tests of the value reducer, with scan results supplied by the test. */
#ifndef GUARD_TEST_TENSORS_H
#define GUARD_TEST_TENSORS_H

#include "reducers/provenance/verdicts.h"
#include "tests/unit/fixture.h"

enum {
    ARENA = 0x10000,
    TENSOR_BYTES = 256
};
enum tensor_id {
    NONE,
    A,
    B,
    C,
    D,
    TENSOR_LIMIT
};
enum holds {
    CLEAN,
    HOLDS_NAN,
    HOLDS_INF,
    HOLDS_NEGATIVE_INF,
    HOLDS_BOTH_INFS
};

extern struct stream *stream;
extern enum holds memory[TENSOR_LIMIT];
extern size_t scans_made;

/* What every scan finds besides inf and NaN, until it is changed. */
extern struct scan_result finite_part;

struct view view_of(enum tensor_id tensor);
void begin(enum job_kind job_kind);

/* Each of these judges the op at once, with `result` in its output. */
void issue(const struct op *op, enum tensor_id output, enum holds result);
void run(const char *name, enum effect effect, enum tensor_id input, enum tensor_id output,
         enum holds result);

/* A copy knows no type, and so is not scanned. With no input it is an upload. */
void copy(const char *name, enum tensor_id input, enum tensor_id output, enum holds result);
void reach(enum sink sink, enum tensor_id tensor);

/* That there is this one error, and no warning. */
void expect_error(const char *kind, const char *op);

#endif
