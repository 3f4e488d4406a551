#include "reducers/graphs/graph_buffers.h"

#include <stdatomic.h>

#include "common/base/heap.h"
#include "reducers/findings/finding_access.h"
#include "reducers/order/streams.h"

/* Shared by the graphs that use the buffer. */
struct graph_buffer {
    struct buffer as_captured;
    size_t references;
    bool has_captured_writer;
    const char *freed_by;
    const struct site *free_site;
    struct graph_read last_read;
    struct graph_output output;
};

struct graph_use {
    struct graph_buffer *buffer;
    struct op_label op; /* the first of those that are surest to touch it */
    enum direction direction;
    enum certainty certainty;
    struct range read;
    size_t write_number; /* among the graph's writes, from 1; or 0 */
};

static struct table buffers;
static struct intervals addresses; /* of the same buffers; the lives of one address overlap */
static struct interval_list found;
READ_MOSTLY static atomic_size_t buffer_count;
static atomic_uint_fast64_t first_replay;
static uint64_t free_count = 1;

static struct graph_buffer *hold(const struct buffer *buffer)
{
    struct graph_buffer *held = table_get(&buffers, buffer->serial);
    if (held == NULL) {
        held = HEAP_NEW(struct graph_buffer);
        held->as_captured = *buffer;
        held->as_captured.node = (struct interval){.range = buffer->node.range};
        held->as_captured.garbage = NULL;
        intervals_insert(&addresses, &held->as_captured.node);
        table_put(&buffers, buffer->serial, held);
        buffer_count++;
    }
    held->references++;
    return held;
}

static struct graph_use *use_of(struct graph_uses *uses, const struct buffer *buffer)
{
    struct graph_use *use = table_get(&uses->by_serial, buffer->serial);
    if (use == NULL) {
        use = HEAP_NEW(struct graph_use);
        use->buffer = hold(buffer);
        use->certainty = CERTAINTY_UNKNOWN;
        use->read = (struct range){UINT64_MAX, 0};
        table_put(&uses->by_serial, buffer->serial, use);
        APPEND(uses->all, use);
    }
    return use;
}

static void note_access(struct graph_use *use, const struct op *op, const struct access *access)
{
    use->buffer->has_captured_writer |= access->direction & WRITES && !access->may_only_read;
    if (access->certainty < use->certainty) {
        use->op = label_of(op);
        use->direction = access->may_only_read ? READS : access->direction;
        use->certainty = access->certainty;
    }
    if (access->direction & READS && op->scope.phase != PHASE_OPTIMIZER) {
        struct range range = view_range(&access->view);
        use->read.start = min_u64(use->read.start, range.start);
        use->read.end = max_u64(use->read.end, range.end);
    }
}

/* A tensor that was born in the graph has no old contents, whatever its kernel is said to read. */
static void note_write(struct graph_uses *uses, struct graph_use *use, const struct op *op,
                       const struct access *access)
{
    bool is_first_access = use->certainty == CERTAINTY_UNKNOWN;
    bool overwrites =
        access->direction == WRITES || (access->is_first_use && access->direction & WRITES);
    if (is_first_access && overwrites && op->scope.phase != PHASE_FORWARD) {
        APPEND(uses->writes, ((struct graph_write){access->captured_in, label_of(op), false}));
        use->write_number = uses->writes.count;
    } else if (use->write_number != 0 && access->direction & READS &&
               op->scope.phase != PHASE_BACKWARD) {
        uses->writes.items[use->write_number - 1].is_used_in_graph = true;
    }
}

void graph_uses_add(struct graph_uses *uses, struct op *op, bool is_mark)
{
    for (size_t i = 0; i < op->access_count; i++) {
        struct access *access = &op->accesses[i];
        const struct buffer *buffer = memory_buffer_at(access->view.base);
        if (buffer == NULL || access->certainty == CERTAINTY_UNKNOWN) {
            continue;
        }
        struct graph_use *use = use_of(uses, buffer);
        access->captured_in = &use->buffer->as_captured;
        access->is_first_use = buffer->is_pooled && buffer_is_fresh(buffer);
        if (!is_mark) {
            note_write(uses, use, op, access);
            note_access(use, op, access);
        }
    }
}

void graph_uses_free(struct graph_uses *uses)
{
    for (size_t i = 0; i < uses->all.count; i++) {
        struct graph_buffer *buffer = uses->all.items[i]->buffer;
        if (--buffer->references == 0) {
            intervals_remove(&addresses, &buffer->as_captured.node);
            heap_free(buffer->output.parameter);
            heap_free(table_remove(&buffers, buffer->as_captured.serial));
            buffer_count--;
        }
        heap_free(uses->all.items[i]);
    }
    heap_free(uses->all.items);
    heap_free(uses->notable.items);
    heap_free(uses->writes.items);
    heap_free(uses->by_serial.slots);
}

static const char FREED_KIND[] = "freed-graph-buffer";
static uint64_t last_freed_use;

uint64_t graph_last_freed_use(void)
{
    return last_freed_use;
}

static void describe_freed(struct finding *finding, const struct graph_use *use,
                           const struct op_label *op)
{
    finding->check = "graph";
    finding->kind = FREED_KIND;
    finding_add_op(finding, use->direction == READS ? "read" : "written", op);
    finding_add_host_action(finding, "freed", use->buffer->freed_by, use->buffer->free_site);
}

/* A fault is told as the consequence only of an error that the user hears of. */
static bool is_heard_as_error(const struct graph_use *use, const struct op_label *op)
{
    struct finding finding = {0};
    describe_freed(&finding, use, op);
    return certainty_is_proof(use->certainty) && !finding_is_silenced(finding);
}

/* All the buffers that one line freed from under one graph are one finding. */
static void report_freed(const struct graph_use *use, const struct op_label *op,
                         const struct site *capture_site)
{
    const struct graph_buffer *buffer = use->buffer;
    bool is_guess = !certainty_is_proof(use->certainty);
    uint64_t key = hash_mix(hash_string(is_guess, FREED_KIND), finding_scope_key(&op->scope));
    key = hash_mix(hash_mix(key, capture_site->digest), buffer->free_site->digest);
    struct finding *finding = finding_open(key);
    if (finding == NULL) {
        return;
    }
    describe_freed(finding, use, op);
    finding->severity = is_guess ? SEVERITY_WARNING : SEVERITY_ERROR;
    finding->step = op->step;
    finding->evidence =
        (struct evidence){TOPIC_FREED_GRAPH_BUFFER, is_guess, .graph_use = use->direction};
    finding_set_buffer(finding, &buffer->as_captured);
    finding_publish(finding);
}

struct op_label label_in_replay(struct op_label captured, const struct op *launch)
{
    captured.stream = launch->stream->label;
    captured.step = launch->step;
    captured.scope = scope_in_replay(captured.scope, launch->scope, launch->site);
    return captured;
}

/* Most are a pool's, and of no interest until that is released. */
static void list_notable(struct graph_uses *uses)
{
    uses->notable.count = 0;
    uses->notable_as_of = free_count;
    for (size_t i = 0; i < uses->all.count; i++) {
        struct graph_use *use = uses->all.items[i];
        bool is_input = use->read.start < use->read.end && !use->buffer->as_captured.is_pooled;
        if (use->certainty != CERTAINTY_UNKNOWN && (is_input || use->buffer->free_site != NULL)) {
            APPEND(uses->notable, use);
        }
    }
}

void graph_uses_replay(struct graph_uses *uses, const struct op *launch)
{
    if (first_replay == 0) {
        first_replay = launch->index;
    }
    if (uses->notable_as_of != free_count) {
        list_notable(uses);
    }
    for (size_t i = 0; i < uses->notable.count; i++) {
        const struct graph_use *use = uses->notable.items[i];
        struct op_label op = label_in_replay(use->op, launch);
        if (use->buffer->free_site != NULL) {
            report_freed(use, &op, uses->capture_site);
            last_freed_use = is_heard_as_error(use, &op) ? launch->index : last_freed_use;
        } else {
            use->buffer->last_read =
                (struct graph_read){launch->index, use->read, op, uses->capture_site};
        }
    }
}

bool graph_buffers_exist(void)
{
    return buffer_count > 0;
}

static struct graph_buffer *held_at(struct interval *node)
{
    return CONTAINER_OF(node, struct graph_buffer, as_captured.node);
}

/* An allocation takes with it every block that was cut from it, a pool's too. */
static bool is_lost_with(const struct graph_buffer *held, const struct buffer *freed)
{
    uint64_t serial = held->as_captured.serial;
    return held->free_site == NULL &&
           (serial == freed->serial || (freed->has_blocks && serial > freed->serial));
}

bool graph_needs(const struct buffer *buffer)
{
    /* A mapping is taken away in order to put other memory at the same address. */
    if (buffer->kind == MEMORY_MAPPED || (buffer->kind == MEMORY_BLOCK && buffer->is_pooled)) {
        return false;
    }
    intervals_find(&addresses, buffer->node.range, &found);
    for (size_t i = 0; i < found.count; i++) {
        if (is_lost_with(held_at(found.items[i]), buffer)) {
            return true;
        }
    }
    return false;
}

void graph_note_free(const struct buffer *buffer, const char *name, const struct site *site)
{
    intervals_find(&addresses, buffer->node.range, &found);
    for (size_t i = 0; i < found.count; i++) {
        struct graph_buffer *held = held_at(found.items[i]);
        if (is_lost_with(held, buffer)) {
            held->freed_by = name;
            held->free_site = site;
            free_count++;
        }
    }
}

bool graphs_write_to(const struct buffer *captured_in)
{
    return captured_in != NULL &&
           CONTAINER_OF(captured_in, const struct graph_buffer, as_captured)->has_captured_writer;
}

const struct graph_read *graph_last_read(const struct buffer *buffer)
{
    const struct graph_buffer *held = table_get(&buffers, buffer->serial);
    return held != NULL && held->last_read.index != 0 ? &held->last_read : NULL;
}

struct graph_output *graph_output_in(const struct buffer *buffer)
{
    struct graph_buffer *held = table_get(&buffers, buffer->serial);
    return held != NULL ? &held->output : NULL;
}

uint64_t graph_first_replay(void)
{
    return first_replay;
}
