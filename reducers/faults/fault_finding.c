#include "reducers/faults/fault_finding.h"

#include "common/model/device_fault.h"
#include "common/model/progress.h"
#include "reducers/findings/finding_access.h"
#include "reducers/sampling/watch.h"

/* The oldest, and the last. */
static void list_ops(struct finding_path *list, const issued_op_array *ops)
{
    list->hop_count = min_u64(ops->count, FINDING_MAX_HOPS);
    list->omitted_hops = ops->count - list->hop_count;
    for (size_t i = 0; i < list->hop_count; i++) {
        list->hops[i] = ops->items[i + 1 < list->hop_count ? i : ops->count - 1].label;
    }
}

void fault_report(const struct device_failure *failure, const issued_op_array *candidates,
                  const char *follows)
{
    struct finding *finding = finding_open(hash_mix(hash_string(0, DEVICE_FAULT), next_op_index()));
    if (finding == NULL) {
        return;
    }
    finding->check = "device";
    finding->kind = DEVICE_FAULT;
    finding->severity = follows != NULL ? SEVERITY_NOTE : SEVERITY_ERROR;
    finding->follows = follows;
    finding->step = candidates->count > 0 ? candidates->items[0].label.step : current_step();
    struct fault_evidence fault = {
        .fault = failure->fault,
        .candidate_count = candidates->count,
        .lacks_ops =
            issued_ops_are_incomplete() || coverage_now().counts[MISSED_GRAPH_LAUNCHES] > 0,
        .is_watch_mode = watch_is_on(),
    };
    finding->evidence = (struct evidence){TOPIC_DEVICE_FAULT, .fault = fault};
    if (candidates->count > 0) {
        finding_add_op(finding, fault_has_one_culprit(&fault) ? "failed" : "oldest",
                       &candidates->items[0].label);
    }
    if (failure->call != NULL) {
        finding_add_host_action(finding, "noticed", failure->call, failure->site);
    }
    if (candidates->count > 1) {
        list_ops(&finding->path, candidates);
    }
    finding_publish(finding);
}
