/* The words for a loss or a gradient norm that has jumped. */
#include "report/wording/topics.h"

static const char *const ADVICE[] = {
    [RISE_UNKNOWN] = "Look at this step's batch, and at the learning rate.",
    [RISE_IN_INPUTS] = "Its input had left its range already: look at this step's batch, and at "
                       "what is done to it before this module.",
    [RISE_IN_OP] = "Its input was as usual: look at its weights and at what it divides by. If the "
                   "spikes come back, lower the learning rate.",
};

static void add_jump(struct words *words, enum gauge gauge, bool is_first)
{
    const struct jump *jump = &words->evidence->spike.gauges[gauge];
    text_add(&words->message, "%sthe %s %sfrom at most %.3g to %.5g", is_first ? "" : " and ",
             gauge_name(gauge), is_first ? "jumped " : "", jump->high, jump->value);
    text_add(&words->buffer, "%sthe %s had been %.3g to %.3g", is_first ? "" : "; ",
             gauge_name(gauge), jump->low, jump->high);
}

static void add_beginning(struct words *words)
{
    const struct jump *abs_max = &words->evidence->spike.abs_max;
    struct finding_access *first = &words->finding->accesses[0];
    const char *path = module_path_of(&first->scope);
    struct text detail = TEXT_IN(first->detail);
    if (path != NULL && path[0] != '\0') {
        text_add(&words->message, ", starting in %s (%s)", path, module_class_of(&first->scope));
    } else {
        text_add(&words->message, ", starting in %s", module_class_of(&first->scope));
    }
    text_add(&detail, "abs max from at most %.3g to %.5g", abs_max->high, abs_max->value);
}

void word_spike(struct words *words)
{
    const struct spike_evidence *spike = &words->evidence->spike;
    bool is_in_loss = spike->gauges[GAUGE_LOSS].has_jumped;
    if (is_in_loss) {
        add_jump(words, GAUGE_LOSS, true);
    }
    if (spike->gauges[GAUGE_GRADIENT_NORM].has_jumped) {
        add_jump(words, GAUGE_GRADIENT_NORM, !is_in_loss);
    }
    if (!spike->abs_max.has_jumped) {
        text_add(&words->advice, "%s %s", ADVICE[RISE_UNKNOWN],
                 spike->is_watch_mode
                     ? "Where it began was not scanned: repeat the run with GUARD_MODE=full."
                     : "No module's output left its range here, so check the labels too.");
        return;
    }
    add_beginning(words);
    if (words->finding->accesses[0].scope.phase == PHASE_BACKWARD) {
        text_add(&words->advice,
                 "The forward pass was as usual. Look there for a root, a logarithm, a division or "
                 "a norm of something near zero. Clipping the gradients limits the harm.");
    } else {
        text_add(&words->advice, "%s", ADVICE[spike->rise]);
    }
}
