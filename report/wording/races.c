/* The words for races between streams, and between a stream and the host. */
#include <inttypes.h>

#include "report/wording/nouns.h"
#include "report/wording/topics.h"

static const struct {
    const char *message;
    const char *earlier;
    const char *later;
} WORDS[] = {
    [RACE_READ_BEFORE_COPY] = {"read of a buffer whose copy has not completed", "copy", "read"},
    [RACE_READ_BEFORE_WRITE] = {"read of a buffer that another stream may still be writing",
                                "write", "read"},
    [RACE_WRITE_DURING_READ] = {"write to a buffer that another stream may still be reading",
                                "read", "write"},
    [RACE_WRITE_DURING_WRITE] = {"write to a buffer that another stream may still be writing",
                                 "write", "second write"},
    [RACE_BLOCK_REUSE] =
        {"memory reused while another stream may still be using the freed tensor in it", "last use",
         "reuse"},
    [RACE_ORDERED_BY_QUERY] =
        {"two accesses are ordered only because the first was seen to have finished",
         "first access", "second"},
    [RACE_USE_BEFORE_ALLOCATION] = {"use of memory that another stream may not have allocated yet",
                                    "allocation", "use"},
    [RACE_FREE_DURING_USE] = {"memory freed while another stream may still be using it", "last use",
                              "free"},
    [RACE_USE_AFTER_FREE] = {"use of memory that has been freed in stream order", "free", "use"},
};

static const char *const GUESSES[] = {
    [GUESS_FOOTPRINT] = "what a kernel touches was inferred from its parameters",
    [GUESS_WORKSPACE] = "the buffer is a workspace, which a call may leave unused",
    [GUESS_QUERY] = "a query saw the last use finish, but only after the free, and the job is "
                    "taken not to have waited for that",
    [GUESS_HOST_FLAG] = "the first stream went on to write a word that may be a flag, and nothing "
                        "is taken to spin on it",
    [GUESS_KERNEL_FLAG] = "a kernel ahead of one access was given a word that may be a flag, and "
                          "is taken not to spin on it",
    [GUESS_ROUND_TRIP] = "a send and then a receive on another communicator lie between the two, "
                         "and the other rank is taken not to order those",
};

static void add_guess(struct words *words, enum race_guess guess)
{
    if (words->evidence->is_guess) {
        text_add(&words->advice, " This is a guess: %s.", GUESSES[guess]);
    }
}

static void describe_slice(const struct buffer_evidence *buffer, struct range shared,
                           struct text *text)
{
    uint64_t start = shared.start - buffer->range.start;
    uint64_t end = shared.end - buffer->range.start;
    uint64_t size = buffer->tensor.element.size;
    text_add(text, "bytes %" PRIu64 " to %" PRIu64, start, end);
    if (size != 0 && start % size == 0 && end % size == 0) {
        text_add(text, " (elements %" PRIu64 " to %" PRIu64 ")", start / size, end / size);
    }
    text_add(text, " of ");
    buffer_describe(buffer, text);
}

/* Writes what comes before "... wait for ...". */
static void open_advice(struct text *advice, const struct race_evidence *race,
                        const char *earlier_stream)
{
    if (race->kind == RACE_ORDERED_BY_QUERY) {
        text_add(advice, "That is fine if the job waits for that on purpose. If not, ");
        if (race->outlives_tensor) {
            text_add(advice, "call record_stream with %s on the first tensor, or ", earlier_stream);
        }
        text_add(advice, "make ");
        return;
    }
    text_add(advice, "Nothing orders the %s before the %s. ", WORDS[race->kind].earlier,
             WORDS[race->kind].later);
    if (!race->outlives_tensor) {
        text_add(advice, "Make ");
    } else if (race->is_on_own_stream) {
        /* PyTorch ignores record_stream with a tensor's own stream. */
        text_add(advice, "A new tensor is ready only on the stream that allocated it. Make ");
    } else {
        text_add(advice, "Call record_stream with %s on the %stensor, or make ", earlier_stream,
                 race->kind == RACE_BLOCK_REUSE ? "first " : "");
    }
}

/* The relay is a third stream that the later one waits for: NCCL's own is out of the job's reach.
 */
static void advise(struct text *advice, const struct finding *finding)
{
    const struct race_evidence *race = &finding->evidence.race;
    const char *earlier = finding->accesses[0].stream;
    const char *relay = finding->last_waited_for;
    if (race->kind == RACE_USE_AFTER_FREE) {
        text_add(advice, "Issue the free after the last use, on a stream that has waited for it.");
        return;
    }
    open_advice(advice, race, earlier);
    text_add(advice, "%s", finding->accesses[1].stream);
    if (race->has_waited && strcmp(relay, earlier) != 0) {
        text_add(advice, " (or %s, ahead of it)", relay);
    }
    text_add(advice, " wait for %s after the %s.", earlier, WORDS[race->kind].earlier);
}

void word_race(struct words *words)
{
    const struct race_evidence *race = &words->evidence->race;
    const struct buffer_evidence *buffer = &words->evidence->buffer;
    text_add(&words->message, "%s", WORDS[race->kind].message);
    if (buffer->range.end == 0) {
        text_add(&words->buffer, "%" PRIu64 " bytes at %#" PRIx64,
                 race->shared.end - race->shared.start, race->shared.start);
    } else if (!range_contains(race->shared, buffer->range)) {
        describe_slice(buffer, race->shared, &words->buffer);
    }
    if (race->has_waited) {
        struct text relay = TEXT_IN(words->finding->last_waited_for);
        struct text detail = TEXT_IN(words->finding->accesses[1].detail);
        stream_describe(race->last_waited_for, &relay);
        text_add(&detail, "which last waited for %s", relay.bytes);
    }
    advise(&words->advice, words->finding);
    add_guess(words, race->guess);
}

void word_host_race(struct words *words)
{
    const struct host_race_evidence *race = &words->evidence->host_race;
    const char *work = race->is_copy ? "copy" : "stream's op";
    text_add(&words->message, "the host %s pinned memory that a %s may still be %s",
             race->of_host == READS ? "read" : "wrote to", work,
             race->of_stream & WRITES ? "writing" : "reading");
    struct text detail = TEXT_IN(words->finding->accesses[1].detail);
    text_add(&detail, "at byte %" PRIu64, race->offset);
    text_add(&words->advice,
             "The host has not waited for the %s. Synchronize %s first, or an event recorded on it "
             "after the %s.",
             work, words->finding->accesses[0].stream, work);
    add_guess(words, GUESS_HOST_FLAG);
}
