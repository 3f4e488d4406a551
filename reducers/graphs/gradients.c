#include "reducers/graphs/gradients.h"

#include "reducers/findings/finding_access.h"
#include "reducers/graphs/graph_buffers.h"

enum weight_state weight_state_since(struct range weight, uint64_t gradient, uint64_t since)
{
    const struct buffer *buffer = memory_buffer_at(weight.start);
    const struct graph_read *read = buffer != NULL ? graph_last_read(buffer) : NULL;
    if (read == NULL || read->index < since || read->range.end <= weight.start ||
        read->range.start >= weight.end) {
        return WEIGHT_NOT_REPLAYED;
    }
    /* An optimizer may drop a gradient that it has used, or get it by other means. */
    if (gradient == 0) {
        return buffer->last_update >= since ? WEIGHT_TRAINED : WEIGHT_WITHOUT_GRADIENT;
    }
    /* A gradient may be left over from before the capture, and only zeroed in each step. */
    const struct buffer *holder = memory_buffer_at(gradient);
    bool is_stale = holder != NULL && !buffer_may_have_new_data(holder, since);
    return is_stale ? WEIGHT_WITHOUT_GRADIENT : WEIGHT_TRAINED;
}

void report_missing_gradients(uint64_t weight, size_t count, const char *names,
                              const struct site *optimizer_site)
{
    const char *kind = "no-gradient";
    const struct buffer *buffer = memory_buffer_at(weight);
    const struct graph_read *read = buffer != NULL ? graph_last_read(buffer) : NULL;
    if (read == NULL) {
        return;
    }
    uint64_t key = hash_mix(hash_string(0, kind), finding_scope_key(&read->op.scope));
    struct finding *finding = finding_open(hash_mix(key, read->capture_site->digest));
    if (finding == NULL) {
        return;
    }
    finding->check = "graph";
    finding->kind = kind;
    finding->severity = SEVERITY_ERROR;
    finding->step = read->op.step;
    finding->evidence = (struct evidence){TOPIC_NO_GRADIENT, .gradients.count = count};
    struct text copy = TEXT_IN(finding->evidence.gradients.names);
    text_add_string(&copy, names);
    finding_set_buffer(finding, buffer);
    finding_add_op(finding, "read", &read->op);
    finding_add_host_action(finding, "captured", "the graph", read->capture_site);
    finding_add_host_action(finding, "stepped", "the optimizer", optimizer_site);
    finding_publish(finding);
}
