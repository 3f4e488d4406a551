/* Feeds ops to the reducers with no CUDA, and keeps the findings. Each test is its own process. */
#ifndef GUARD_TEST_FIXTURE_H
#define GUARD_TEST_FIXTURE_H

#include <check.h>

#include "common/results/finding.h"
#include "reducers/order/streams.h"

enum {
    MAX_FINDINGS = 64
};

extern struct finding findings[MAX_FINDINGS];
extern uint64_t finding_counts[MAX_FINDINGS];
extern size_t finding_total;

/* What new ops belong to. */
extern uint32_t test_step;
extern struct scope test_scope;

size_t findings_of(enum severity severity);
const struct finding *only_finding_of(enum severity severity);

struct context *test_context(void);
struct stream *new_stream(enum stream_kind kind);

/* An op whose call site is told apart by its name. */
struct op op_on(struct stream *stream, const char *name);

/* A number below the limit, from a fixed seed. */
uint64_t random_below(uint64_t limit);

int run_tests(const char *name, const TTest *const *tests, size_t count);

#define RUN_TESTS(name, ...)                            \
    int main(void)                                      \
    {                                                   \
        const TTest *const tests[] = {__VA_ARGS__};     \
        return run_tests(name, tests, COUNT_OF(tests)); \
    }

#endif
