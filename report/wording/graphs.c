/* The words for what goes wrong in a graph's replays. */
#include "report/wording/topics.h"

void word_freed_graph_buffer(struct words *words)
{
    bool only_reads = words->evidence->graph_use == READS;
    struct text *advice = &words->advice;
    text_add(&words->message, "a graph's replay %s a buffer that has been freed",
             only_reads ? "reads" : "writes to");
    text_add(advice, "A graph keeps the addresses that it was captured with. Keep this buffer "
                     "alive as long as the graph");
    if (only_reads) {
        text_add(advice,
                 ", and copy new data into it: with a tensor, x.copy_(new) and not x = new");
    }
    text_add(advice, ".");
    if (words->evidence->is_guess) {
        text_add(advice, " This is a guess: the kernel was given the address, but what it touches "
                         "was inferred.");
    }
}

void word_no_gradient(struct words *words)
{
    size_t count = words->evidence->gradients.count;
    text_add(&words->message, "%zu %s that a replayed graph reads %s no gradient: %s", count,
             count == 1 ? "weight" : "weights", count == 1 ? "gets" : "get",
             words->evidence->gradients.names);
    text_add(&words->advice,
             "Autograd does not see a replay, so these weights are not being trained. Capture the "
             "backward pass too, as torch.cuda.make_graphed_callables does, or train without the "
             "graph. If they are meant to be frozen, call requires_grad_(False) on them.");
}

void word_overwritten_gradient(struct words *words)
{
    text_add(&words->message, "a graph's replay overwrites the gradient of %s",
             words->evidence->gradients.names);
    if (words->evidence->is_guess) {
        text_add(&words->advice,
                 "Step after step, nothing reads it between two replays. If they are meant to "
                 "accumulate, only the last batch counts. Capture with gradients that exist "
                 "already, and zero them outside the graph with zero_grad(set_to_none=False).");
    } else {
        text_add(&words->advice,
                 "That .grad is the graph's own buffer, so the old gradient is lost and the new "
                 "one is added to itself. Give each parameter a .grad of its own, with "
                 "p.register_hook(torch.clone).");
    }
}
