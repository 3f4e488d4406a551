#include "reducers/graphs/outline_walk.h"

#include "reducers/values/shadow_map.h"
#include "reducers/values/unsampled.h"

/* The versions that a station stands for, among the inputs of `holder`. */
struct holding {
    uint32_t first;
    uint32_t count;
    bool is_own; /* the walk has made them */
};

static struct pending_op *holder; /* never submitted */
static struct holding *holdings;  /* by serial */
static size_t holding_capacity;
static struct scan_list requests;

static const struct op *op_of(struct outline_walk *walk, const struct station *station)
{
    if (walk->op.index != walk->repeat->first_index + station->op) {
        walk->op = repeat_op(walk->repeat, plan_op(walk->plan, station->op));
        walk->op.is_unsampled = true;
    }
    return &walk->op;
}

static void distrust_if_blind(const struct outline *outline)
{
    if (outline->may_write_anywhere) {
        memory_touch_all();
    }
    if (outline->may_write_anywhere || outline->may_follow_pointers) {
        shadow_distrust_all(NULL);
    }
}

static void probe(struct outline_walk *walk, const struct station *station)
{
    struct access access = station->access;
    struct op op = *op_of(walk, station);
    op.accesses = &access;
    op.access_count = 1;
    op.may_scan_before = true;
    plan_input_scans(&op, &requests);
    scan_poster_post(walk->poster, START_POSITION, &requests);
}

static void hold_since(const struct station *station, size_t first)
{
    holdings[station->serial] = (struct holding){
        (uint32_t)first, (uint32_t)(holder->input_count - first), station->kind == STATION_WRITES};
}

static bool may_be_bad(const struct version *version)
{
    return !version->is_judged || version_is_tainted(version);
}

/* Most are weights that are known to be clean, which no station need hear of. */
static void look_up(const struct station *station)
{
    size_t first = holder->input_count;
    dataflow_begin_op(); /* with no output, it is dropped */
    shadow_gather(holder, &station->access);
    bool is_of_interest = false;
    for (size_t i = first; i < holder->input_count; i++) {
        is_of_interest = is_of_interest || may_be_bad(holder->inputs[i].version);
    }
    hold_since(station, is_of_interest ? first : holder->input_count);
}

/* Only what may yet turn out to be bad matters. It is not known how much of it the op has read. */
static void add_ancestors(struct pending_op *pending, const struct outline *outline,
                          const struct station *station)
{
    for (uint32_t i = 0; i < station->parent_count; i++) {
        struct holding holding = holdings[outline->parents.items[station->first_parent + i]];
        for (uint32_t j = holding.first; j < holding.first + holding.count; j++) {
            const struct input *held = &holder->inputs[j];
            /* An input of the graph that nothing scans would seem to explain all that it feeds. */
            if (holding.is_own || held->version->is_measured) {
                dataflow_add_input(held->version, 0, true);
            }
            if (may_be_bad(held->version)) {
                pending_op_add_input(pending, (struct input){.version = held->version,
                                                             .range = held->range,
                                                             .is_remote = true,
                                                             .operand = pending->input_count});
            }
        }
    }
}

/* It gets no node in the dataflow, where it would stay a suspect for want of a scan. */
static void leave_name(const struct op *op, const struct station *station)
{
    struct access access = station->access;
    access.captured_in = NULL; /* with no result it needs no shape, so the old version may serve */
    struct version *version = shadow_renew(&access);
    version->is_written = true;
    version->is_judged = true;
    version->is_weight = false;
    version->node = 0;
    version->producer =
        (struct producer){.label = label_of(op), .cause = CAUSE_UNSCANNED, .index = op->index};
}

static void write_version(struct outline_walk *walk, const struct station *station)
{
    const struct op *op = op_of(walk, station);
    if (!station->has_children && station->parent_count == 0) {
        leave_name(op, station);
        return;
    }
    struct pending_op *pending = pending_op_create(PENDING_OP, op);
    pending->effect = station->is_made_alone ? op->effect : EFFECT_COMPUTE;
    pending->constant = op->constant;
    pending->is_outlined = true;
    pending->has_unseen_inputs = !station->is_made_alone;
    dataflow_begin_op();
    add_ancestors(pending, walk->outline, station);

    struct version *version = version_create(&station->access, station->access.dtype);
    version->is_written = true;
    if (station->position != NO_POSITION) {
        plan_scan_of(version, op, &station->access, &requests);
    }
    if (!station->is_bypassed) {
        dataflow_add_output(op, &station->access, version);
        dataflow_add_hidden_ops(&walk->outline->hidden, station->link);
    }
    pending_op_add_output(
        pending, (struct output){.version = version,
                                 .is_sized = station->access.certainty <= CERTAINTY_WINDOWED});
    if (station->is_stored) {
        shadow_store(version);
    }
    if (station->has_children) {
        size_t first = holder->input_count;
        pending_op_add_input(
            holder, (struct input){.version = version, .range = view_range(&version->view)});
        hold_since(station, first);
    }
    version_release(version);
    unsampled_note_op(pending, op);
    pending_ops_submit(pending);
    scan_poster_post(walk->poster, station->position, &requests);
}

static void visit(struct outline_walk *walk, const struct station *station)
{
    switch (station->kind) {
    case STATION_PROBES:
        probe(walk, station);
        look_up(station);
        break;
    case STATION_LOOKS_UP:
        look_up(station);
        break;
    case STATION_WRITES:
        write_version(walk, station);
        break;
    case STATION_ERASES:
        shadow_erase(&station->access.view);
        break;
    }
}

void outline_walk_begin(struct outline_walk *walk)
{
    const struct outline *outline = walk->outline;
    if (holding_capacity < outline->serial_count) {
        heap_free(holdings);
        holding_capacity = outline->serial_count;
        holdings = heap_allocate(holding_capacity * sizeof(*holdings));
    }
    holder = pending_op_create(PENDING_OP, &(struct op){.stream = walk->poster->stream});
    for (size_t i = 0; i < outline->inputs.count; i++) {
        visit(walk, &outline->inputs.items[i]);
    }
    distrust_if_blind(outline);
}

void outline_walk_to(struct outline_walk *walk, size_t number)
{
    const station_array *stations = &walk->outline->stations;
    while (walk->next_station < stations->count &&
           stations->items[walk->next_station].op < number) {
        visit(walk, &stations->items[walk->next_station++]);
    }
}

void outline_walk_end(struct outline_walk *walk)
{
    outline_walk_to(walk, SIZE_MAX);
    distrust_if_blind(walk->outline);
    pending_op_free(holder);
    holder = NULL;
}
