#include "reducers/order/host_race.h"

#include "reducers/findings/finding_access.h"
#include "reducers/order/faults.h"
#include "reducers/order/flags.h"

static const char *kind_of(enum direction of_stream, enum direction of_host)
{
    if (of_host == READS) {
        return "host-read-before-copy";
    }
    return of_stream & WRITES ? "host-write-during-write" : "host-write-during-read";
}

void host_race_report(const struct host_access *host)
{
    const struct transfer_in_flight *transfer = host->transfer;
    struct scope scope = {.region.is_ignored = host->is_ignored};
    const struct op_label *label = &transfer->label;
    const struct access *access = &transfer->access;
    const char *kind = kind_of(access->direction, host->direction);
    uint64_t key = hash_string(finding_scope_key(&label->scope), kind);
    key = hash_mix(hash_string(key, label->name), label->site->digest);
    key = hash_mix(hash_mix(key, finding_scope_key(&scope)), host->site->digest);
    bool is_guess = host_may_have_seen_flag(transfer->moment);
    key = hash_mix(key, is_guess);
    uint64_t fault = fault_behind(
        &(struct symptom){key, transfer->moment, label->site, .later_site = host->site});
    struct finding *finding = finding_open(finding_key_in_fault(key, fault));
    if (finding == NULL) {
        return;
    }
    finding->check = "order";
    finding->kind = kind;
    finding->severity = is_guess ? SEVERITY_WARNING : SEVERITY_ERROR;
    finding->fault = fault;
    finding->step = label->step;
    /* No allocation site: PyTorch's pinned allocator hands one allocation to tensor after tensor.
     */
    finding->evidence = (struct evidence){
        .topic = TOPIC_HOST_RACE,
        .is_guess = is_guess,
        .buffer = {.range = {access->view.base, access->view.base + view_size(&access->view)},
                   .is_pinned = true},
        .host_race = {access->direction, host->direction, transfer->is_copy,
                      host->address - access->view.base},
    };
    bool is_read = host->direction == READS;
    finding_add_op(finding, access->direction & WRITES ? "written" : "read", label);
    finding_add_host_action(finding, is_read ? "read" : "written", is_read ? "load" : "store",
                            host->site)
        ->scope = scope;
    finding_publish(finding);
}
