#include "tests/unit/fixture.h"

#include <stdlib.h>

#include "reducers/findings/ledger.h"
#include "reducers/findings/trace_queue.h"
#include "report/wording/wording.h"

enum {
    TIMEOUT_SECONDS = 60
};

struct finding findings[MAX_FINDINGS];
uint64_t finding_counts[MAX_FINDINGS];
size_t finding_total;
uint32_t test_step;
struct scope test_scope;

static uint64_t keys[MAX_FINDINGS];

struct finding *finding_open(uint64_t key)
{
    for (size_t i = 0; i < finding_total; i++) {
        if (keys[i] == key) {
            finding_counts[i]++;
            return NULL;
        }
    }
    ck_assert_uint_lt(finding_total, MAX_FINDINGS);
    keys[finding_total] = key;
    finding_counts[finding_total] = 1;
    findings[finding_total] = (struct finding){0};
    return &findings[finding_total];
}

struct finding *finding_open_at(uint64_t key, uint64_t places)
{
    (void)places;
    return finding_open(key);
}

uint64_t finding_scope_key(const struct scope *scope)
{
    return scope->region.is_ignored;
}

void finding_publish(struct finding *finding)
{
    ck_assert_ptr_eq(finding, &findings[finding_total]);
    word_finding(finding);
    finding_total++;
}

bool finding_would_be_silenced(const char *kind, const struct op_label *origin)
{
    (void)kind;
    return origin->scope.region.is_ignored;
}

bool finding_is_silenced(struct finding finding)
{
    (void)finding;
    return false;
}

bool trace_wants(uint32_t step)
{
    (void)step;
    return false;
}

void trace_add(struct op_summary *summary)
{
    ck_abort_msg("%s was traced unasked", summary->label.name);
}

size_t findings_of(enum severity severity)
{
    size_t count = 0;
    for (size_t i = 0; i < finding_total; i++) {
        count += findings[i].severity == severity;
    }
    return count;
}

const struct finding *only_finding_of(enum severity severity)
{
    ck_assert_uint_eq(findings_of(severity), 1);
    const struct finding *finding = findings;
    while (finding->severity != severity) {
        finding++;
    }
    return finding;
}

struct context *test_context(void)
{
    static struct context *context;
    if (context == NULL) {
        context = context_create(NULL, 1, 0);
    }
    return context;
}

struct stream *new_stream(enum stream_kind kind)
{
    return stream_create(test_context(), kind, NULL);
}

struct op op_on(struct stream *stream, const char *name)
{
    static uint64_t last_index;
    return (struct op){
        .scope = test_scope,
        .step = test_step,
        .index = ++last_index,
        .name = name,
        .site = site_create(&(struct frame){.text = name}, 1),
        .stream = stream,
        .may_scan_before = true,
        .may_scan_after = true,
    };
}

uint64_t random_below(uint64_t limit)
{
    static uint64_t draws;
    return hash_mix(hash_mix(1, ++draws), 0) % limit;
}

int run_tests(const char *name, const TTest *const *tests, size_t count)
{
    Suite *suite = suite_create(name);
    TCase *cases = tcase_create(name);
    tcase_set_timeout(cases, TIMEOUT_SECONDS);
    for (size_t i = 0; i < count; i++) {
        tcase_add_test(cases, tests[i]);
    }
    suite_add_tcase(suite, cases);
    SRunner *runner = srunner_create(suite);
    srunner_set_fork_status(runner, CK_FORK);
    srunner_run_all(runner, CK_NORMAL);
    int failed = srunner_ntests_failed(runner);
    srunner_free(runner);
    return failed == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}
