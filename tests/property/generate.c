/*
 * Programs that are nearly right: before a stream touches a buffer, it mostly gets some kind of
 * hand-over from each stream that has. Stray steps in between may spoil one, or make one by chance.
 */
#include "tests/property/program.h"

enum {
    MOST_STREAMS = 4,
    MOST_BUFFERS = 3,
    MOST_ACCESSES = 9,
    PERCENT = 100,
    LEAST_CARE = 10,
    MOST_CARE = 120,
    STRAY_CHANCE = 15,
    SECOND_DEVICE_CHANCE = 35,
    SECOND_THREAD_CHANCE = 10,
    EVEN_CHANCE = 50,
    HALF_STATE_BITS = 32
};

enum hand_over {
    BY_WAIT,
    BY_RELAY,
    BY_EVENT_SYNC,
    BY_STREAM_SYNC,
    BY_DEVICE_SYNC,
    BY_EVENT_QUERY,
    BY_STREAM_QUERY,
    BY_RELAY_AND_DEVICE_SYNC,
    HAND_OVERS
};

struct generator {
    struct program *program;
    uint64_t state;
    struct stream streams[MOST_STREAMS];
    int stream_count;
    enum buffer buffers[MOST_BUFFERS];
    bool has_touched[BUFFERS][MOST_STREAMS];
    bool is_pooled_live;
    bool has_second_thread;
    int care; /* the chance of each hand-over; it may exceed 100 */
};

/* Knuth's linear congruential generator for MMIX, of which the high bits are the good ones. */
static int below(struct generator *self, int limit)
{
    static const uint64_t MULTIPLIER = 6364136223846793005U;
    static const uint64_t INCREMENT = 1442695040888963407U;
    static const int WEAK_BITS = 33;
    self->state = self->state * MULTIPLIER + INCREMENT;
    return (int)((self->state >> WEAK_BITS) % (uint64_t)limit);
}

static bool chance(struct generator *self, int percent)
{
    return below(self, PERCENT) < percent;
}

static struct stream any_stream(struct generator *self)
{
    return self->streams[below(self, self->stream_count)];
}

static void add(struct generator *self, struct step step)
{
    if (step.stream.role == OWN_OF_MAIN_THREAD || step.stream.role == OWN_OF_SECOND_THREAD) {
        step.is_on_second_thread = step.stream.role == OWN_OF_SECOND_THREAD;
    } else {
        step.is_on_second_thread = self->has_second_thread && chance(self, EVEN_CHANCE);
    }
    if (self->program->count < MAX_STEPS) {
        self->program->steps[self->program->count++] = step;
    }
}

static int event_for(struct generator *self, struct stream stream)
{
    return stream.device * EVENTS_PER_DEVICE + below(self, EVENTS_PER_DEVICE);
}

static void add_stray_step(struct generator *self)
{
    static const enum step_kind KINDS[] = {RECORD,       WAIT,          QUERY_EVENT,   SYNC_EVENT,
                                           QUERY_STREAM, REPLACE_EVENT, REPLACE_STREAM};
    struct step step = {.kind = KINDS[below(self, sizeof(KINDS) / sizeof(KINDS[0]))]};
    step.stream = any_stream(self);
    step.event = event_for(self, step.kind == RECORD ? step.stream : any_stream(self));
    if (step.kind != REPLACE_STREAM || step.stream.role >= BLOCKING_1) {
        add(self, step);
    }
}

static void stray(struct generator *self)
{
    while (chance(self, STRAY_CHANCE)) {
        add_stray_step(self);
    }
}

static void pass_event(struct generator *self, struct stream from, enum step_kind kind,
                       struct stream to)
{
    int event = event_for(self, from);
    add(self, (struct step){.kind = RECORD, .stream = from, .event = event});
    stray(self);
    add(self, (struct step){.kind = kind, .stream = to, .event = event, .polls = true});
    stray(self);
}

static void hand_over(struct generator *self, struct stream from, struct stream to)
{
    enum hand_over way = chance(self, EVEN_CHANCE) ? BY_WAIT : below(self, HAND_OVERS);
    if (way == BY_RELAY || way == BY_RELAY_AND_DEVICE_SYNC) {
        struct stream relay = any_stream(self);
        pass_event(self, from, WAIT, relay);
        from = relay;
    }
    switch (way) {
    case BY_EVENT_SYNC:
    case BY_EVENT_QUERY:
        pass_event(self, from, way == BY_EVENT_SYNC ? SYNC_EVENT : QUERY_EVENT, to);
        break;
    case BY_STREAM_SYNC:
    case BY_STREAM_QUERY:
        add(self, (struct step){.kind = way == BY_STREAM_SYNC ? SYNC_STREAM : QUERY_STREAM,
                                .stream = from,
                                .polls = true});
        break;
    case BY_DEVICE_SYNC:
    case BY_RELAY_AND_DEVICE_SYNC:
        add(self, (struct step){.kind = SYNC_DEVICE, .stream = from});
        break;
    default:
        pass_event(self, from, WAIT, to);
    }
}

static void prepare(struct generator *self, enum buffer buffer, int user)
{
    for (int other = 0; other < self->stream_count; other++) {
        if (other != user && self->has_touched[buffer][other] && chance(self, self->care)) {
            hand_over(self, self->streams[other], self->streams[user]);
            self->has_touched[buffer][other] = false;
        }
    }
    self->has_touched[buffer][user] = true;
}

static void allocate_or_free(struct generator *self, int user)
{
    struct step step = {.kind = self->is_pooled_live ? FREE : ALLOCATE,
                        .stream = self->streams[user]};
    step.target = (struct region){POOLED, 0, WORDS, 1};
    if (step.kind == FREE) {
        prepare(self, POOLED, user);
        step.is_sync_form = step.stream.role == LEGACY && chance(self, EVEN_CHANCE);
    }
    for (int other = 0; other < self->stream_count; other++) {
        self->has_touched[POOLED][other] = step.kind == ALLOCATE && other == user;
    }
    add(self, step);
    self->is_pooled_live = step.kind == ALLOCATE;
}

static struct region place(struct generator *self, enum buffer buffer, int width, int rows)
{
    int first = below(self, WORDS - width + 1);
    if (rows > 1) {
        first = below(self, ROW_WORDS - rows + 1) * ROW_WORDS;
        first += below(self, ROW_WORDS - width + 1);
    }
    return (struct region){buffer, first, width, rows};
}

static bool is_possible(const struct step *step)
{
    enum buffer source = step->source.buffer;
    enum buffer target = step->target.buffer;
    switch (step->kind) {
    case MEMSET:
        return target != PAGEABLE;
    case KERNEL:
        return source != target && source != PAGEABLE && target != PAGEABLE;
    case BATCH_COPY:
        return source != target && source != PAGEABLE && target != PAGEABLE &&
               step->stream.role != LEGACY;
    default:
        return source != target;
    }
}

static struct step draw_access(struct generator *self, struct stream stream)
{
    static const enum step_kind KINDS[] = {COPY, COPY, BATCH_COPY, MEMSET, KERNEL};
    struct step step = {.kind = KINDS[below(self, sizeof(KINDS) / sizeof(KINDS[0]))],
                        .stream = stream};
    int rows =
        step.kind != KERNEL && chance(self, EVEN_CHANCE) ? 2 + below(self, ROW_WORDS - 1) : 1;
    int width = 1 + below(self, rows > 1 ? ROW_WORDS : WORDS);
    step.source = place(self, self->buffers[below(self, MOST_BUFFERS)], width, rows);
    step.target = place(self, self->buffers[below(self, MOST_BUFFERS)], width, rows);
    if (step.kind == KERNEL) {
        /* The guard knows a hand-written kernel's extent only if it runs to its buffer's end. */
        step.source.first = step.target.first = WORDS - width;
    } else if (step.kind == MEMSET) {
        step.source = (struct region){0};
    }
    bool has_sync_form = stream.role == LEGACY && (step.kind == COPY || step.kind == MEMSET);
    step.is_sync_form = has_sync_form && chance(self, EVEN_CHANCE);
    return step;
}

static void add_access(struct generator *self)
{
    int user = below(self, self->stream_count);
    struct step step = draw_access(self, self->streams[user]);
    while (!is_possible(&step)) {
        step = draw_access(self, self->streams[user]);
    }
    bool uses_pool = step.source.buffer == POOLED || step.target.buffer == POOLED;
    if (uses_pool && !self->is_pooled_live) {
        allocate_or_free(self, below(self, self->stream_count));
    }
    if (step.source.rows > 0) {
        prepare(self, step.source.buffer, user);
    }
    prepare(self, step.target.buffer, user);
    add(self, step);
    if (uses_pool && chance(self, EVEN_CHANCE)) {
        allocate_or_free(self, below(self, self->stream_count));
    }
}

void generate(uint64_t seed, struct program *program)
{
    /* An odd constant spreads neighbouring seeds over the whole state. */
    static const uint64_t SPREAD = 0x9e3779b97f4a7c15U;
    struct generator self = {.program = program, .state = seed * SPREAD};
    self.state ^= self.state >> HALF_STATE_BITS;
    program->count = 0;
    self.care = LEAST_CARE + below(&self, MOST_CARE - LEAST_CARE);
    self.has_second_thread = chance(&self, SECOND_THREAD_CHANCE);
    int devices = chance(&self, SECOND_DEVICE_CHANCE) ? DEVICES : 1;
    self.stream_count = 2 + below(&self, MOST_STREAMS - 1);
    for (int i = 0; i < self.stream_count; i++) {
        self.streams[i].device = below(&self, devices);
        self.streams[i].role = below(&self, ROLES);
        if (self.streams[i].role == OWN_OF_SECOND_THREAD && !self.has_second_thread) {
            self.streams[i].role = LEGACY;
        }
    }
    for (int i = 0; i < MOST_BUFFERS; i++) {
        /* With the first not pageable, some access is always possible. */
        self.buffers[i] = below(&self, i == 0 ? PAGEABLE : BUFFERS);
    }
    for (int accesses = 2 + below(&self, MOST_ACCESSES - 1); accesses > 0; accesses--) {
        stray(&self);
        add_access(&self);
    }
}
