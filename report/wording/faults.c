/* The words for a GPU that has failed. */
#include "report/wording/topics.h"

static const char *const ADVICE[] = {
    [FAULT_OF_ASSERTION] = "The job's own output has the condition that failed. Look for an index "
                           "or a label that is out of range.",
    [FAULT_OF_KERNEL] = "compute-sanitizer can name the instruction.",
    [FAULT_OF_ANY_OP] = "Look for an index or a size that is out of range, or a buffer that has "
                        "been freed. compute-sanitizer can name the instruction.",
    [FAULT_OF_HARDWARE] = "That is a fault of the hardware, not of an op. See 'nvidia-smi -q' and "
                          "the Xid lines of 'dmesg' on this host.",
    [FAULT_FROM_OUTSIDE] = "That came from outside the process, not from an op. See the log of the "
                           "MPS server or of the other device.",
};

static void word_place(struct text *message, const struct finding *finding)
{
    const struct fault_evidence *evidence = &finding->evidence.fault;
    const char *oldest = finding->accesses[0].op;
    if (evidence->candidate_count == 0 || !fault_is_of_an_op(evidence->fault)) {
        return;
    }
    if (fault_has_one_culprit(evidence)) {
        text_add(message, " in %s", oldest);
    } else if (evidence->lacks_ops) {
        text_add(message, ", possibly in %s%s", oldest,
                 evidence->candidate_count > 1 ? " or a later op" : "");
    } else {
        text_add(message, " in one of %zu ops, from %s on", evidence->candidate_count, oldest);
    }
}

static void advise_on_place(struct text *advice, const struct fault_evidence *evidence)
{
    if (evidence->candidate_count == 0) {
        text_add(advice, " No op that the guard saw was still running.");
    } else if (evidence->lacks_ops) {
        text_add(advice, " Work that is not on record, such as an unknown graph, may have been "
                         "running too.");
    } else if (evidence->candidate_count > 1) {
        text_add(advice, " Any of the ops listed may have been running. %s narrows that down.",
                 evidence->is_watch_mode ? "GUARD_MODE=full" : "CUDA_LAUNCH_BLOCKING=1");
    }
}

void word_device_fault(struct words *words)
{
    const struct fault_evidence *evidence = &words->evidence->fault;
    bool follows_error = words->finding->follows != NULL;
    text_add(&words->message, "%s", evidence->fault->name);
    word_place(&words->message, words->finding);
    text_add(&words->buffer, "the GPU, with CUDA error %d", evidence->fault->status);
    text_add(&words->advice, "%s",
             follows_error ? "It came just after what is reported as an error. Fix that first."
                           : ADVICE[evidence->fault->source]);
    if (fault_is_of_an_op(evidence->fault)) {
        advise_on_place(&words->advice, evidence);
    }
}
