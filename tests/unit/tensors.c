#include "tests/unit/tensors.h"

#include "reducers/memory/memory.h"
#include "reducers/values/scan_plan.h"

struct stream *stream;
enum holds memory[TENSOR_LIMIT];
static struct scan_list scans;
size_t scans_made;
struct scan_result finite_part;

struct view view_of(enum tensor_id tensor)
{
    return view_of_bytes(ARENA + tensor * TENSOR_BYTES, tensor != NONE ? TENSOR_BYTES : 0);
}

void begin(enum job_kind job_kind)
{
    stream = new_stream(STREAM_LEGACY);
    memory_add((struct range){ARENA, ARENA + TENSOR_LIMIT * TENSOR_BYTES}, MEMORY_DEVICE,
               test_context(), NULL);
    origins_learn_job_kind(job_kind);
    test_step++;
}

static void land_scans(void)
{
    for (size_t i = 0; i < scans.count; i++) {
        enum holds holds = memory[(scans.versions[i]->view.base - ARENA) / TENSOR_BYTES];
        struct scan_result result = finite_part;
        result.nan_count = holds == HOLDS_NAN;
        result.negative_inf_count = holds == HOLDS_NEGATIVE_INF || holds == HOLDS_BOTH_INFS;
        result.inf_count =
            result.negative_inf_count + (holds == HOLDS_INF || holds == HOLDS_BOTH_INFS);
        result.first_bad = holds == CLEAN ? SCAN_NO_INDEX : 0;
        version_complete(scans.versions[i], &result);
        version_release(scans.versions[i]);
    }
    scans_made += scans.count;
    scans.count = 0;
    pending_ops_advance();
}

void issue(const struct op *op, enum tensor_id output, enum holds result)
{
    plan_input_scans(op, &scans);
    land_scans();
    memory[output] = result;
    plan_output_scans(op, &scans);
    land_scans();
}

void run(const char *name, enum effect effect, enum tensor_id input, enum tensor_id output,
         enum holds result)
{
    struct op op = op_on(stream, name);
    op.effect = effect;
    op_add_exact(&op, view_of(input), DTYPE_F16, READS);
    op_add_exact(&op, view_of(output), DTYPE_F16, WRITES);
    issue(&op, output, result);
}

void copy(const char *name, enum tensor_id input, enum tensor_id output, enum holds result)
{
    struct op op = op_on(stream, name);
    op.is_copy = true;
    op.effect = input == NONE ? EFFECT_UPLOAD : EFFECT_COPY;
    op_add_exact(&op, view_of(input), DTYPE_UNKNOWN, READS);
    op_add_exact(&op, view_of(output), DTYPE_UNKNOWN, WRITES);
    issue(&op, output, result);
}

void reach(enum sink sink, enum tensor_id tensor)
{
    struct op op = op_on(stream, "sink");
    op.reads_into = sink;
    op_add_exact(&op, view_of(tensor), DTYPE_F16, READS);
    issue(&op, NONE, CLEAN);
}

void expect_error(const char *kind, const char *op)
{
    const struct finding *finding = only_finding_of(SEVERITY_ERROR);
    ck_assert_str_eq(finding->kind, kind);
    ck_assert_str_eq(finding->accesses[0].op, op);
    ck_assert_uint_eq(findings_of(SEVERITY_WARNING), 0);
}
