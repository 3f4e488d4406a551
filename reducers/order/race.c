#include "reducers/order/race.h"

#include <inttypes.h>
#include <string.h>

#include "common/base/heap.h"
#include "common/containers/table.h"
#include "common/results/finding.h"
#include "reducers/findings/finding_access.h"
#include "reducers/memory/memory.h"

enum {
    /* Far more than are ever shown. */
    REMEMBERED_RACES = 10000
};

static struct table races;
static bool distrusts_queries;

struct wording {
    const char *kind;
    const char *message;
    const char *earlier;
    const char *later;
};

static const struct wording READ_BEFORE_COPY = {
    "read-before-copy", "read of a buffer whose copy has not completed", "copy", "read"};
static const struct wording READ_BEFORE_WRITE = {
    "read-before-write", "read of a buffer that another stream may still be writing", "write",
    "read"};
static const struct wording WRITE_DURING_READ = {
    "write-during-read", "write to a buffer that another stream may still be reading", "read",
    "write"};
static const struct wording WRITE_DURING_WRITE = {
    "write-during-write", "write to a buffer that another stream may still be writing", "write",
    "second write"};
static const struct wording BLOCK_REUSE = {
    "block-reuse", "memory reused while another stream may still be using the freed tensor in it",
    "last use", "reuse"};
static const struct wording ORDERED_BY_QUERY = {
    "ordered-by-query", "two accesses are ordered only because the first was seen to have finished",
    "first access", "second"};

static const struct wording USE_BEFORE_ALLOCATION = {
    "use-before-allocation", "use of memory that another stream may not have allocated yet",
    "allocation", "use"};
static const struct wording FREE_DURING_USE = {
    "free-during-use", "memory freed while another stream may still be using it", "last use",
    "free"};
static const struct wording USE_AFTER_FREE = {
    "use-after-free", "use of memory that has been freed in stream order", "free", "use"};

void race_distrust_queries(void)
{
    distrusts_queries = true;
}

static bool is_distrusted(enum ordering ordering)
{
    return distrusts_queries && ordering == ORDERED_BY_LUCK;
}

bool race_is_worth_reporting(const struct race_side *earlier, const struct race_side *later,
                             enum ordering ordering)
{
    if (ordering == UNORDERED || ordering == ORDERED) {
        return ordering == UNORDERED;
    }
    if (is_distrusted(ordering)) {
        return later->buffer_serial != 0 && later->buffer_serial == earlier->buffer_serial;
    }
    /* Polling is how allocators and most C programs order things on purpose. */
    return later->act == ACT_ACCESS && later->block_serial != 0 &&
           later->block_serial == earlier->block_serial;
}

static const struct wording *wording_of(const struct race_side *earlier,
                                        const struct race_side *later, enum ordering ordering)
{
    if (ordering >= ORDERED_BY_LUCK) {
        return &ORDERED_BY_QUERY;
    }
    if (earlier->act != ACT_ACCESS) {
        return earlier->act == ACT_FREE ? &USE_AFTER_FREE : &USE_BEFORE_ALLOCATION;
    }
    if (later->act == ACT_FREE) {
        return &FREE_DURING_USE;
    }
    if (earlier->block_serial != later->block_serial && earlier->block_serial != 0 &&
        later->block_serial != 0) {
        return &BLOCK_REUSE;
    }
    if (!(earlier->access.direction & WRITES)) {
        return &WRITE_DURING_READ;
    }
    if (!(later->access.direction & READS)) {
        return &WRITE_DURING_WRITE;
    }
    return earlier->is_copy ? &READ_BEFORE_COPY : &READ_BEFORE_WRITE;
}

static uint64_t hash_side(uint64_t hash, const struct race_side *side)
{
    hash = hash_mix(hash, finding_scope_key(&side->label.scope));
    return hash_mix(hash_string(hash, side->label.name), side->label.site->digest);
}

static uint64_t places_of(const struct race_side *earlier, const struct race_side *later)
{
    uint64_t life =
        hash_mix(hash_mix(0, (uintptr_t)earlier->allocated_at), (uintptr_t)earlier->freed_at);
    return finding_places_with(finding_places_with(life, &earlier->label), &later->label);
}

static struct finding_access *add_side(struct finding *finding, const struct race_side *side)
{
    static const char *const ROLES[] = {
        [READS] = "read", [WRITES] = "written", [UPDATES] = "updated"};
    static const char *const ACTS[] = {[ACT_ALLOCATE] = "allocated", [ACT_FREE] = "freed"};
    const char *role = side->act == ACT_ACCESS ? ROLES[side->access.direction] : ACTS[side->act];
    return finding_add_op(finding, role, &side->label);
}

/* These follow the pair, which keeps the first two places in every order finding. */
static void add_life_event(struct finding *finding, const char *role, const struct site *site)
{
    if (site != NULL) {
        finding->accesses[finding->access_count++] =
            (struct finding_access){.role = role, .op = "the first tensor", .site = site};
    }
}

static void describe_slice(const struct buffer *buffer, struct range shared, struct text *text)
{
    uint64_t start = shared.start - buffer->node.range.start;
    uint64_t end = shared.end - buffer->node.range.start;
    uint64_t size = buffer->tensor.element.size;
    text_add(text, "bytes %" PRIu64 " to %" PRIu64, start, end);
    if (size != 0 && start % size == 0 && end % size == 0) {
        text_add(text, " (elements %" PRIu64 " to %" PRIu64 ")", start / size, end / size);
    }
    text_add(text, " of ");
}

static void describe_buffer(struct finding *finding, struct range shared)
{
    struct text text = TEXT_IN(finding->buffer);
    const struct buffer *buffer = memory_buffer_at(shared.start);
    if (buffer == NULL) {
        text_add(&text, "%" PRIu64 " bytes at %#" PRIx64, shared.end - shared.start, shared.start);
        return;
    }
    if (!range_contains(shared, buffer_range(buffer))) {
        describe_slice(buffer, shared, &text);
    }
    buffer_describe(buffer, &text);
    finding->buffer_site = buffer->site;
}

/* Writes what comes before "... wait for ...". */
static void open_advice(struct text *advice, const struct wording *wording,
                        const struct race_side *earlier, const char *earlier_stream)
{
    if (wording == &ORDERED_BY_QUERY) {
        text_add(advice, "That is fine if the job waits for that on purpose. If not, make ");
        return;
    }
    text_add(advice, "Nothing orders the %s before the %s. ", wording->earlier, wording->later);
    bool is_lifetime = wording == &BLOCK_REUSE || wording == &FREE_DURING_USE;
    if (!is_lifetime || earlier->block_serial == 0) {
        text_add(advice, "Make ");
    } else if (earlier->is_on_own_stream) {
        /* PyTorch ignores record_stream with a tensor's own stream. */
        text_add(advice, "A new tensor is ready only on the stream that allocated it. Make ");
    } else {
        text_add(advice, "Call record_stream with %s on the %stensor, or make ", earlier_stream,
                 wording == &BLOCK_REUSE ? "first " : "");
    }
}

/* `relay` is a third stream that the later one waits for: NCCL's own is out of the job's reach. */
static void advise(struct finding *finding, const struct wording *wording,
                   const struct race_side *earlier_side, const char *relay)
{
    const char *earlier = finding->accesses[0].stream;
    struct text advice = TEXT_IN(finding->advice);
    if (wording == &USE_AFTER_FREE) {
        text_add(&advice, "Issue the free after the last use, on a stream that has waited for it.");
        return;
    }
    open_advice(&advice, wording, earlier_side, earlier);
    text_add(&advice, "%s", finding->accesses[1].stream);
    if (relay[0] != '\0' && strcmp(relay, earlier) != 0) {
        text_add(&advice, " (or %s, ahead of it)", relay);
    }
    text_add(&advice, " wait for %s after the %s.", earlier, wording->earlier);
}

static void admit_guess(struct finding *finding, bool is_inferred)
{
    size_t used = strlen(finding->advice);
    struct text rest = text_in(finding->advice + used, sizeof(finding->advice) - used);
    text_add(&rest, " This is a guess: %s.",
             is_inferred ? "what a kernel touches was inferred from its parameters"
                         : "the buffer is a workspace, which a call may leave unused");
}

const struct race *race_report(const struct race_side *earlier, const struct race_side *later,
                               const struct stream *later_stream, enum ordering ordering)
{
    const struct wording *wording = wording_of(earlier, later, ordering);
    bool is_guess =
        earlier->access.certainty != CERTAINTY_EXACT || later->access.certainty != CERTAINTY_EXACT;
    uint64_t key = hash_side(hash_side(hash_string(is_guess, wording->kind), earlier), later);
    struct finding *finding = finding_open_at(key, places_of(earlier, later));
    if (finding == NULL) {
        return table_get(&races, key);
    }
    finding->check = "order";
    finding->kind = wording->kind;
    finding->step = later->label.step;
    finding->severity = is_guess ? SEVERITY_WARNING : SEVERITY_ERROR;
    if (wording == &ORDERED_BY_QUERY && !is_distrusted(ordering)) {
        finding->severity = SEVERITY_NOTE;
    }
    struct text message = TEXT_IN(finding->message);
    text_add(&message, "%s%s", is_guess ? "possibly: " : "", wording->message);
    describe_buffer(finding, range_intersection(view_range(&earlier->access.view),
                                                view_range(&later->access.view)));
    add_side(finding, earlier);
    struct text detail = TEXT_IN(add_side(finding, later)->detail);
    struct text relay = TEXT_IN(finding->last_waited_for);
    if (later_stream == NULL) {
        strcpy(finding->accesses[1].stream, "the host");
    } else if (later_stream->has_waited) {
        stream_describe(later_stream->last_waited_for, &relay);
        text_add(&detail, "which last waited for %s", relay.bytes);
    }
    if (wording == &BLOCK_REUSE) {
        add_life_event(finding, "allocated", earlier->allocated_at);
        add_life_event(finding, "freed", earlier->freed_at);
    }
    advise(finding, wording, earlier, relay.bytes);
    if (is_guess) {
        admit_guess(finding,
                    access_is_inferred(&earlier->access) || access_is_inferred(&later->access));
    }
    finding_publish(finding);

    struct race *race = table_get(&races, key);
    if (race == NULL && races.count < REMEMBERED_RACES) {
        race = HEAP_NEW(struct race);
        *race = (struct race){wording->kind, !is_guess, earlier->label, later->label};
        table_put(&races, key, race);
    }
    return race;
}
