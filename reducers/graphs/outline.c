#include "reducers/graphs/outline.h"

#include "reducers/graphs/hidden_ops.h"

enum {
    /* A tensor with more ancestors, such as a norm of all gradients, gets a version for them. */
    ANCESTOR_LIMIT = 24
};

/* Serials of stations. */
typedef ARRAY_OF(uint32_t) lineage;

/* What is worked out about a write. */
struct notes {
    enum dtype dtype;
    bool is_read;
    bool
        is_handed_on; /* to the next stretch, from a backward pass to the optimizer, or to a sink */
    bool is_looked_up;
    lineage lineage;
};

struct sketch {
    const struct plan *plan;
    const struct graph_flow *flow;
    struct outline *outline;
    struct notes *notes;  /* for each link */
    struct table inputs;  /* 1 + the serial, by view */
    uint32_t *last_taker; /* for each serial, the last lineage that took it in */
    uint32_t taker;
};

static const struct captured_op *captured_at(const struct sketch *sketch, uint32_t number)
{
    return sketch->plan->recording->ops.items[number];
}

static uint32_t source_of(const struct sketch *sketch, const struct link *read, uint32_t index)
{
    return sketch->flow->sources.items[read->first_source + index];
}

static bool hands_on(const struct sketch *sketch, uint32_t writer, uint32_t reader)
{
    const struct op *later = &captured_at(sketch, reader)->op;
    enum phase phase = captured_at(sketch, writer)->op.scope.phase;
    /* A collective has a scan of its own, and the state is only sampled. */
    if (later->reads_into != SINK_NONE) {
        return later->reads_into != SINK_COLLECTIVE && later->reads_into != SINK_OPTIMIZER_STATE;
    }
    if (phase == PHASE_BACKWARD && later->scope.phase != PHASE_BACKWARD) {
        return true;
    }
    /* What a forward pass saves for the backward pass is most of its bytes. */
    bool is_saved = phase != PHASE_BACKWARD && later->scope.phase == PHASE_BACKWARD;
    return !is_saved && sketch->plan->ops[reader].stretch == sketch->plan->ops[writer].stretch + 1;
}

/* A copy has no type of its own. */
static enum dtype type_of(const struct sketch *sketch, uint32_t number)
{
    const struct link *link = &sketch->flow->links.items[number];
    const struct op *op = &captured_at(sketch, link->op)->op;
    if (link->access->dtype != DTYPE_UNKNOWN || !op->is_copy || op->access_count != 2) {
        return link->access->dtype;
    }
    const struct link *read = &sketch->flow->links.items[sketch->flow->ops[link->op].first_link];
    return read->source_count == 1 ? sketch->notes[source_of(sketch, read, 0)].dtype
                                   : DTYPE_UNKNOWN;
}

static void note_readers(const struct sketch *sketch)
{
    for (uint32_t number = 0; number < sketch->flow->links.count; number++) {
        const struct link *link = &sketch->flow->links.items[number];
        sketch->notes[number].dtype = type_of(sketch, number);
        for (uint32_t i = 0; i < link->source_count; i++) {
            uint32_t source = source_of(sketch, link, i);
            struct notes *notes = &sketch->notes[source];
            notes->is_read = true;
            notes->is_handed_on |= hands_on(sketch, sketch->flow->links.items[source].op, link->op);
            notes->is_looked_up |= captured_op_is_always_judged(captured_at(sketch, link->op));
        }
    }
}

static struct station station_for(const struct sketch *sketch, enum station_kind kind,
                                  const struct link *link)
{
    return (struct station){.kind = kind,
                            .op = link->op,
                            .link = (uint32_t)(link - sketch->flow->links.items),
                            .serial = sketch->outline->serial_count++,
                            .position = NO_POSITION,
                            .access = *link->access};
}

/* A scan of what the first stretch is given tells whether a fault is the graph's at all. */
static uint32_t input_for(struct sketch *sketch, const struct link *read)
{
    const struct access *access = read->access;
    uint64_t key = hash_mix(hash_mix(access->dtype, access->view.base), view_size(&access->view));
    uintptr_t known = (uintptr_t)table_get(&sketch->inputs, key);
    if (known != 0) {
        return (uint32_t)known - 1;
    }
    bool is_probed = sketch->plan->ops[read->op].stretch == 0 && !access_is_somewhere(access) &&
                     !sketch->plan->lets_outside_in && !graphs_write_to(access->captured_in);
    struct station station =
        station_for(sketch, is_probed ? STATION_PROBES : STATION_LOOKS_UP, read);
    APPEND(sketch->outline->inputs, station);
    table_put(&sketch->inputs, key, (void *)((uintptr_t)station.serial + 1));
    return station.serial;
}

static void take_in(const struct sketch *sketch, lineage *into, uint32_t serial)
{
    if (sketch->last_taker[serial] != sketch->taker) {
        sketch->last_taker[serial] = sketch->taker;
        APPEND(*into, serial);
    }
}

static bool reads_values(const struct access *access)
{
    return access->direction & READS && access->dtype != DTYPE_OTHER &&
           access->certainty != CERTAINTY_UNKNOWN;
}

/* An optimizer's own state is left out: it is sampled, and its faults last. */
static lineage lineage_of(struct sketch *sketch, const struct link *write, bool *is_made_alone)
{
    const struct op *op = &captured_at(sketch, write->op)->op;
    const struct link *links = &sketch->flow->links.items[sketch->flow->ops[write->op].first_link];
    lineage all = {0};
    sketch->taker++;
    *is_made_alone = !op->has_unseen_inputs;
    for (const struct link *read = links; read < links + op->access_count; read++) {
        const struct access *access = read->access;
        if (!reads_values(access) || !links_mix(read, write)) {
            continue;
        }
        *is_made_alone = false;
        if (read->source_count == 0 && !access->is_first_use &&
            op->scope.phase != PHASE_OPTIMIZER) {
            take_in(sketch, &all, input_for(sketch, read));
        }
        for (uint32_t i = 0; i < read->source_count; i++) {
            const lineage *earlier = &sketch->notes[source_of(sketch, read, i)].lineage;
            for (size_t j = 0; j < earlier->count; j++) {
                take_in(sketch, &all, earlier->items[j]);
            }
        }
    }
    return all;
}

/* A pool's block that is free when the capture has ended is nobody's to read. */
static bool outlasts_graph(const struct link *write)
{
    const struct buffer *captured = write->access->captured_in;
    const struct buffer *live = memory_buffer_at(write->access->view.base);
    return !write->is_overwritten && (captured == NULL || !captured->is_pooled ||
                                      (live != NULL && live->serial == captured->serial));
}

static bool is_worth_scan(const struct sketch *sketch, uint32_t number)
{
    const struct link *write = &sketch->flow->links.items[number];
    const struct notes *notes = &sketch->notes[number];
    const struct access *access = write->access;
    /* The rest of a cache that is being filled may be garbage, and is much to read. */
    bool may_hold_old = access_is_partial_write(access) && !access->is_first_use &&
                        write->source_count == 0 && !notes->is_looked_up;
    if (!write->is_intact_after || !dtype_is_float(notes->dtype) || may_hold_old) {
        return false;
    }
    enum phase phase = captured_at(sketch, write->op)->op.scope.phase;
    bool is_result = phase == PHASE_BACKWARD || (!notes->is_read && phase != PHASE_OPTIMIZER);
    return notes->is_handed_on || (is_result && outlasts_graph(write));
}

static void add_station(struct sketch *sketch, uint32_t number, struct station station)
{
    lineage *own = &sketch->notes[number].lineage;
    station.access.dtype = sketch->notes[number].dtype;
    station.first_parent = (uint32_t)sketch->outline->parents.count;
    station.parent_count = (uint32_t)own->count;
    for (size_t i = 0; i < own->count; i++) {
        APPEND(sketch->outline->parents, own->items[i]);
    }
    APPEND(sketch->outline->stations, station);
    own->count = 0;
    APPEND(*own, station.serial);
}

static void sketch_values(struct sketch *sketch, uint32_t number)
{
    const struct link *write = &sketch->flow->links.items[number];
    struct notes *notes = &sketch->notes[number];
    bool is_made_alone = false;
    notes->lineage = lineage_of(sketch, write, &is_made_alone);
    bool is_scanned = is_worth_scan(sketch, number);
    bool is_stored = notes->is_looked_up || outlasts_graph(write);
    bool is_junction = is_scanned || notes->lineage.count > ANCESTOR_LIMIT;
    sketch->outline->showings[number] =
        notes->is_handed_on ? HIDDEN_ACROSS_STRETCHES : HIDDEN_IN_STRETCH;
    if (!is_junction && !is_stored) {
        return;
    }
    struct station station = station_for(sketch, STATION_WRITES, write);
    station.position = is_scanned ? sketch->flow->ops[write->op].position_after : NO_POSITION;
    station.is_stored = is_stored;
    station.is_made_alone = is_made_alone;
    station.has_children = is_junction;
    station.is_bypassed = !is_junction && notes->is_read && !notes->is_looked_up;
    if (is_junction) {
        sketch->outline->showings[number] = SHOWN;
        add_station(sketch, number, station);
        return;
    }
    /* Later ops take its ancestors for their own, so that blame need not pass through it. */
    lineage ancestors = notes->lineage;
    notes->lineage = (lineage){0};
    bool is_state = captured_at(sketch, write->op)->op.scope.phase == PHASE_OPTIMIZER;
    for (size_t i = 0; i < ancestors.count && !is_state; i++) {
        APPEND(notes->lineage, ancestors.items[i]);
    }
    add_station(sketch, number, station);
    heap_free(notes->lineage.items);
    notes->lineage = ancestors;
}

static void sketch_write(struct sketch *sketch, uint32_t number)
{
    const struct link *write = &sketch->flow->links.items[number];
    if (captured_op_is_always_judged(captured_at(sketch, write->op))) {
        sketch->outline->showings[number] = SHOWN;
        add_station(sketch, number, station_for(sketch, STATION_LOOKS_UP, write));
    } else if (write->access->dtype != DTYPE_OTHER) {
        sketch_values(sketch, number);
    } else if (outlasts_graph(write) && !access_is_somewhere(write->access)) {
        APPEND(sketch->outline->stations, station_for(sketch, STATION_ERASES, write));
    }
}

struct outline *outline_create(const struct plan *plan, const struct graph_flow *flow)
{
    struct sketch sketch = {.plan = plan, .flow = flow, .outline = HEAP_NEW(struct outline)};
    *sketch.outline = (struct outline){
        plan, flow, {list_hidden_ops}, .showings = heap_allocate(flow->links.count)};
    sketch.notes = heap_allocate(flow->links.count * sizeof(struct notes));
    /* An access that updates may have a station for each direction. */
    sketch.last_taker = heap_allocate(2 * flow->links.count * sizeof(uint32_t));
    note_readers(&sketch);
    for (uint32_t number = 0; number < flow->links.count; number++) {
        const struct access *access = flow->links.items[number].access;
        if (access->direction & WRITES && access->certainty != CERTAINTY_UNKNOWN) {
            sketch_write(&sketch, number);
        }
    }
    for (uint32_t number = 0; number < plan->op_count; number++) {
        const struct op *op = &captured_at(&sketch, number)->op;
        sketch.outline->may_write_anywhere |= op->may_write_anywhere;
        sketch.outline->may_follow_pointers |= op->may_follow_pointers;
    }
    for (size_t number = 0; number < flow->links.count; number++) {
        heap_free(sketch.notes[number].lineage.items);
    }
    heap_free(sketch.notes);
    heap_free(sketch.last_taker);
    heap_free(sketch.inputs.slots);
    return sketch.outline;
}

void outline_free(struct outline *outline)
{
    if (outline != NULL) {
        dataflow_forget_hidden_ops(&outline->hidden);
        heap_free(outline->showings);
        heap_free(outline->inputs.items);
        heap_free(outline->stations.items);
        heap_free(outline->parents.items);
        heap_free(outline);
    }
}
