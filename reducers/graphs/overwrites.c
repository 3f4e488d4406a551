#include "reducers/graphs/overwrites.h"

#include "reducers/findings/finding_access.h"

/* A job may warm up, or drop a batch now and then. */
enum {
    LOSSY_ROUNDS_IN_A_ROW = 3
};

void overwrites_note_gradient(uint64_t address, const char *parameter)
{
    const struct buffer *buffer = memory_buffer_at(address);
    struct graph_output *output = buffer != NULL ? graph_output_in(buffer) : NULL;
    if (output != NULL && output->parameter == NULL) {
        output->parameter = heap_copy_string(parameter);
    }
}

/* All the gradients of one graph are one finding. Without the op that doubles, it is a guess. */
static void report(const struct buffer *buffer, const struct graph_output *output,
                   const struct op *doubler)
{
    const char *kind = "overwritten-gradient";
    const struct op_label *writer = &output->writer;
    bool is_guess = doubler == NULL;
    uint64_t key = hash_mix(hash_string(is_guess, kind), finding_scope_key(&writer->scope));
    struct finding *finding = finding_open(hash_mix(key, output->capture_site->digest));
    if (finding == NULL) {
        return;
    }
    finding->check = "graph";
    finding->kind = kind;
    finding->severity = is_guess ? SEVERITY_WARNING : SEVERITY_ERROR;
    finding->step = writer->step;
    finding->evidence =
        (struct evidence){.topic = TOPIC_OVERWRITTEN_GRADIENT, .is_guess = is_guess};
    struct text name = TEXT_IN(finding->evidence.gradients.names);
    text_add_string(&name, output->parameter != NULL ? output->parameter : "a parameter");
    finding_set_buffer(finding, buffer);
    finding_add_op(finding, "written", writer);
    if (doubler != NULL) {
        struct op_label label = label_of(doubler);
        finding_add_op(finding, "doubled", &label);
    }
    finding_add_host_action(finding, "captured", "the graph", output->capture_site);
    finding_publish(finding);
}

/* A round lasts from one use of the buffer to the next. */
static void note_overwrite(const struct buffer *buffer, struct graph_output *output)
{
    if (!buffer->is_unread_output) {
        output->lossy_rounds = output->is_round_lossy ? output->lossy_rounds : 0;
        output->is_round_lossy = false;
        return;
    }
    output->lossy_rounds += !output->is_round_lossy;
    output->is_round_lossy = true;
    if (output->parameter != NULL && output->lossy_rounds >= LOSSY_ROUNDS_IN_A_ROW) {
        report(buffer, output, NULL);
    }
}

/* NULL if the job has let go of it, as of most of a graph's buffers. */
static struct buffer *live_buffer_of(const struct graph_write *write)
{
    struct buffer *buffer = memory_buffer_at(write->captured_in->node.range.start);
    return buffer != NULL && buffer->serial == write->captured_in->serial ? buffer : NULL;
}

void overwrites_before_replay(struct graph_uses *uses, const struct op *launch)
{
    size_t live_count = 0;
    for (size_t i = 0; i < uses->writes.count; i++) {
        const struct graph_write *write = &uses->writes.items[i];
        const struct buffer *buffer = live_buffer_of(write);
        if (buffer == NULL) {
            continue;
        }
        uses->writes.items[live_count++] = *write;
        struct graph_output *output = graph_output_in(buffer);
        output->writer = label_in_replay(write->op, launch);
        output->capture_site = uses->capture_site;
        /* Autograd takes what a replay in one of its nodes gives, and then it is known. */
        if (launch->scope.node == NULL) {
            note_overwrite(buffer, output);
        }
    }
    uses->writes.count = live_count;
}

void overwrites_after_replay(const struct graph_uses *uses)
{
    for (size_t i = 0; i < uses->writes.count; i++) {
        const struct graph_write *write = &uses->writes.items[i];
        struct buffer *buffer = write->is_used_in_graph ? NULL : live_buffer_of(write);
        if (buffer != NULL) {
            buffer->is_unread_output = true;
        }
    }
}

/* Autograd adds a new gradient to the old one. Hooks run in the same node, and may square it. */
static bool accumulates(const struct scope *scope)
{
    const char *name = scope->operator_name != NULL ? scope->operator_name : "";
    return strcmp(scope->node, "AccumulateGrad") == 0 &&
           (strcmp(name, "aten::add_") == 0 || strcmp(name, "aten::add") == 0);
}

void overwrites_check_accumulation(const struct op *op)
{
    const struct buffer *buffer = memory_buffer_at(op->accesses[op->access_count - 1].view.base);
    const struct graph_output *output = buffer != NULL ? graph_output_in(buffer) : NULL;
    if (output != NULL && output->capture_site != NULL && accumulates(&op->scope)) {
        report(buffer, output, op);
    }
}
