#include "reducers/values/shadow_map.h"

#include "common/containers/intervals.h"
#include "common/containers/pool.h"
#include "reducers/order/streams.h"
#include "reducers/provenance/dataflow.h"

enum {
    CROWD_SIZE = 32
};

/* What is left of a version after later writes. Only strided versions make pieces overlap. */
struct piece {
    struct interval node;
    struct version *version;
    uint64_t serial;
};

static struct intervals pieces;
static struct interval_list found;
static struct pool spares;
static struct range found_for; /* empty, or the unstrided view that `found` is still true of */
static struct piece *found_whole;
static uint64_t last_serial;
static uint64_t last_distrusted_serial;
static struct producer last_unseen_writer;

static struct piece *piece_of(struct interval *node)
{
    return CONTAINER_OF(node, struct piece, node);
}

static void add_piece(struct range range, struct version *version, uint64_t serial)
{
    if (range.start >= range.end) {
        return;
    }
    struct piece *piece = POOL_TAKE(&spares, struct piece);
    piece->node.range = range;
    piece->version = version_hold(version);
    piece->serial = serial;
    intervals_insert(&pieces, &piece->node);
}

/* The newest of the found pieces, if it is the whole of this very view. */
static struct piece *whole_piece(const struct view *view)
{
    struct piece *newest = NULL;
    for (size_t i = 0; i < found.count; i++) {
        struct piece *piece = piece_of(found.items[i]);
        newest = newest == NULL || piece->serial > newest->serial ? piece : newest;
    }
    bool is_whole = newest != NULL && view_equals(view, &newest->version->view) &&
                    range_contains(newest->node.range, view_range(view));
    return is_whole ? newest : NULL;
}

static void search(const struct view *view)
{
    struct range range = view_range(view);
    intervals_find(&pieces, range, &found);
    found_for = view->rank == 0 ? range : (struct range){0};
    struct piece *first = found.count == 1 ? piece_of(found.items[0]) : NULL;
    if (first != NULL && view_equals(view, &first->version->view) && view->run != 0) {
        found_whole = range_contains(first->node.range, range) ? first : NULL;
        return;
    }
    size_t kept = 0;
    for (size_t i = 0; i < found.count; i++) {
        if (view_overlap(view, &piece_of(found.items[i])->version->view) != OVERLAP_NO) {
            found.items[kept++] = found.items[i];
        }
    }
    found.count = kept;
    found_whole = whole_piece(view);
}

/* Leaves in `found` the pieces that may share a byte with the view, and returns the whole piece. */
static inline struct piece *find_pieces(const struct view *view)
{
    if (view->rank != 0 || view->run == 0 || view->base != found_for.start ||
        view->base + view->run != found_for.end) {
        search(view);
    }
    return found_whole;
}

void shadow_prefetch(uint64_t address)
{
    const struct interval *node = intervals_peek(&pieces, address);
    if (node != NULL) {
        const struct version *version = CONTAINER_OF(node, const struct piece, node)->version;
        __builtin_prefetch(version);
        __builtin_prefetch(&version->producer.follows_fp16_gradients);
    }
}

void shadow_erase(const struct view *view)
{
    struct range erased = view_range(view);
    find_pieces(view);
    found_for = (struct range){0};
    for (size_t i = 0; i < found.count; i++) {
        struct piece *piece = piece_of(found.items[i]);
        dataflow_note_end_of(piece->version);
        if (view->rank > 0 && !view_equals(view, &piece->version->view)) {
            continue;
        }
        struct range old = piece->node.range;
        intervals_remove(&pieces, &piece->node);
        add_piece((struct range){old.start, erased.start}, piece->version, piece->serial);
        add_piece((struct range){erased.end, old.end}, piece->version, piece->serial);
        version_release(piece->version);
        pool_give_back(&spares, piece);
    }
}

void shadow_erase_all(void)
{
    struct view everything = view_of_bytes(0, INT64_MAX / 2);
    shadow_erase(&everything);
}

void shadow_store(struct version *version)
{
    struct piece *whole = find_pieces(&version->view);
    if (whole == NULL || found.count > 1) {
        shadow_erase(&version->view);
        add_piece(view_range(&version->view), version, ++last_serial);
        return;
    }
    struct version *old = whole->version;
    if (old->node != version->node) {
        dataflow_note_end_of(old);
    }
    whole->version = version_hold(version);
    whole->serial = ++last_serial;
    version_release(old);
}

void shadow_distrust_all(const struct op *writer_if_known)
{
    last_distrusted_serial = last_serial;
    last_unseen_writer = (struct producer){.cause = CAUSE_UNSCANNED};
    if (writer_if_known != NULL) {
        last_unseen_writer.label = label_of(writer_if_known);
        last_unseen_writer.index = writer_if_known->index;
    }
}

const struct producer *shadow_last_unseen_writer(void)
{
    return &last_unseen_writer;
}

static bool is_trusted(const struct piece *piece)
{
    return piece->serial > last_distrusted_serial && !piece->version->is_shared;
}

static bool is_measured(const struct piece *piece)
{
    return piece->version->is_measured && is_trusted(piece);
}

/* Strided pieces do not count: whether they fill each other's gaps is too costly to work out. */
static bool found_pieces_cover(const struct view *view)
{
    struct range uncovered = view_range(view);
    for (size_t i = 0; i < found.count; i++) {
        const struct piece *piece = piece_of(found.items[i]);
        if (piece->version->view.rank == 0 && piece->node.range.start <= uncovered.start) {
            uncovered.start = max_u64(uncovered.start, piece->node.range.end);
        }
    }
    return uncovered.start >= uncovered.end;
}

static bool is_of_another_type(const struct version *version, const struct access *access)
{
    return version->dtype != access->dtype && dtype_is_float(version->dtype) &&
           dtype_is_float(access->dtype);
}

static inline bool reads_all_of(const struct access *access, const struct piece *piece)
{
    const struct view *view = &piece->version->view;
    return access_is_whole(access) && !access_is_partial_write(access) &&
           view_covers(&access->view, view) && range_contains(piece->node.range, view_range(view));
}

static inline void gather_piece(struct pending_op *pending, const struct access *access,
                                size_t operand, const struct piece *piece)
{
    if (!is_trusted(piece)) {
        pending->has_distrusted_inputs = true;
    }
    if (is_of_another_type(piece->version, access)) {
        return;
    }
    dataflow_add_input(piece->version, access->group, reads_all_of(access, piece));
    pending_op_add_input(
        pending, (struct input){
                     .version = piece->version,
                     .range = range_intersection(piece->node.range, view_range(&access->view)),
                     .is_exact = access_is_whole(access) && !access_is_partial_write(access),
                     .is_sized = access->certainty <= CERTAINTY_WINDOWED,
                     .operand = operand,
                     .group = access->group,
                     .operand_bytes = view_size(&access->view),
                     .serial = piece->serial,
                 });
}

void shadow_gather(struct pending_op *pending, const struct access *access)
{
    size_t operand = pending->input_count;
    const struct piece *whole = find_pieces(&access->view);
    if (whole != NULL) {
        gather_piece(pending, access, operand, whole);
        return;
    }
    for (size_t i = 0; i < found.count; i++) {
        gather_piece(pending, access, operand, piece_of(found.items[i]));
    }
    if (!found_pieces_cover(&access->view)) {
        pending->has_unwritten_inputs = true;
    }
}

static bool is_blameless(const struct version *version)
{
    return version->is_judged && !version_is_tainted(version) && version->race == NULL;
}

static inline void glance_at(const struct piece *piece, const struct access *access,
                             struct glance *glance)
{
    const struct version *version = piece->version;
    if (is_of_another_type(version, access)) {
        return;
    }
    dataflow_add_input(version, access->group, reads_all_of(access, piece));
    glance->has_values = true;
    glance->has_only_weights &= version->is_weight;
    glance->follows_fp16_gradients |=
        version->producer.follows_fp16_gradients && version->producer.label.step == glance->step;
    glance->needs_judging |=
        !is_blameless(version) || (version->is_measured && access_is_partial_write(access));
}

void shadow_glance(const struct access *access, struct glance *glance)
{
    const struct piece *whole = find_pieces(&access->view);
    if (whole != NULL) {
        glance_at(whole, access, glance);
        return;
    }
    for (size_t i = 0; i < found.count; i++) {
        glance_at(piece_of(found.items[i]), access, glance);
    }
}

struct version *shadow_renew(const struct access *access)
{
    struct piece *whole = find_pieces(&access->view);
    struct version *version = whole != NULL && found.count == 1 ? whole->version : NULL;
    if (version != NULL && version->references == 1 && version->dtype == access->dtype &&
        !version->is_measured && !version->has_result && is_blameless(version) &&
        access->captured_in == NULL) {
        whole->serial = ++last_serial;
        dataflow_note_end_of(version);
        return version;
    }
    version = version_create(access, access->dtype);
    shadow_store(version);
    version_release(version);
    return version; // NOLINT(clang-analyzer-unix.Malloc): its piece holds it.
}

bool shadow_is_measured(const struct view *view, enum dtype dtype)
{
    const struct piece *whole = find_pieces(view);
    if (whole != NULL) {
        return is_measured(whole) && whole->version->dtype == dtype;
    }
    for (size_t i = 0; i < found.count; i++) {
        const struct piece *piece = piece_of(found.items[i]);
        /* What a strided piece has overwritten is still on record under it. */
        if (!is_measured(piece) || piece->version->dtype != dtype ||
            piece->version->view.rank > 0) {
            return false;
        }
    }
    return found_pieces_cover(view);
}

enum dtype shadow_distrusted_type(const struct view *view)
{
    bool is_covered = find_pieces(view) != NULL || found_pieces_cover(view);
    enum dtype dtype = found.count > 0 ? piece_of(found.items[0])->version->dtype : DTYPE_UNKNOWN;
    bool is_distrusted = false;
    for (size_t i = 0; i < found.count; i++) {
        const struct piece *piece = piece_of(found.items[i]);
        if (!piece->version->is_measured || piece->version->dtype != dtype) {
            return DTYPE_UNKNOWN;
        }
        is_distrusted = is_distrusted || !is_trusted(piece);
    }
    bool is_aligned = dtype_is_float(dtype) && view->base % float_format_of(dtype)->size == 0;
    return is_covered && is_distrusted && is_aligned ? dtype : DTYPE_UNKNOWN;
}

bool shadow_is_crowded(const struct view *view, struct range *crowd)
{
    *crowd = view_range(view);
    intervals_find(&pieces, *crowd, &found);
    found_for = (struct range){0};
    size_t strided = 0;
    for (size_t i = 0; i < found.count; i++) {
        struct piece *piece = piece_of(found.items[i]);
        if (piece->version->view.rank > 0) {
            strided++;
            crowd->start = min_u64(crowd->start, piece->node.range.start);
            crowd->end = max_u64(crowd->end, piece->node.range.end);
        }
    }
    return strided >= CROWD_SIZE;
}

void shadow_mark_weight(const struct view *view)
{
    find_pieces(view);
    for (size_t i = 0; i < found.count; i++) {
        piece_of(found.items[i])->version->is_weight = true;
    }
}

bool shadow_holds_weights(const struct view *view)
{
    find_pieces(view);
    return found.count > 0 && piece_of(found.items[0])->version->is_weight;
}

struct version *shadow_exactly(const struct view *view)
{
    const struct piece *whole = find_pieces(view);
    return whole != NULL && is_measured(whole) ? whole->version : NULL;
}

const struct version *shadow_sole_version(const struct view *view)
{
    const struct piece *piece = find_pieces(view);
    piece = piece == NULL && found.count == 1 ? piece_of(found.items[0]) : piece;
    return piece != NULL ? piece->version : NULL;
}
