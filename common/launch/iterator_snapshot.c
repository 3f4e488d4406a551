#include "common/launch/iterator_snapshot.h"

/* False when the view is only the range that encloses the operand. */
static bool read_view(const struct iterator_snapshot *snapshot, const union iterator_word *operand,
                      struct view *view)
{
    uint64_t data = operand[OPERAND_DATA].address;
    uint64_t element_size = operand[OPERAND_USE].use.element_size;
    const union iterator_word *strides = operand + OPERAND_STRIDES;
    /* The iterator has already merged the axes of dense operands. */
    if (snapshot->rank == 1 && strides[0].number == (int64_t)element_size) {
        view->base = data;
        view->run = (uint64_t)snapshot->words[0].number * element_size;
        return true;
    }
    struct axis axes[SHAPE_MAX_RANK];
    for (uint32_t i = 0; i < snapshot->rank; i++) {
        axes[i] = (struct axis){(uint64_t)snapshot->words[i].number, strides[i].number};
    }
    return view_of_array(view, data, element_size, axes, snapshot->rank);
}

/* The last axis along which the output stands still, as in a reduction; or else the rank. */
static uint32_t reduced_axis_of(const struct iterator_snapshot *snapshot)
{
    const union iterator_word *first = &snapshot->words[iterator_word_of(snapshot, 0)];
    uint32_t reduced = snapshot->rank;
    for (uint32_t i = 0; i < snapshot->rank && first[OPERAND_USE].use.direction & WRITES; i++) {
        if (first[OPERAND_STRIDES + i].number == 0 && snapshot->words[i].number > 1) {
            reduced = i;
        }
    }
    return reduced;
}

static void read_flow(const struct iterator_snapshot *snapshot, const union iterator_word *strides,
                      struct access *access)
{
    uint32_t reduced = reduced_axis_of(snapshot);
    if (reduced < snapshot->rank) {
        access->flow = FLOW_SUMMED;
        access->summed =
            (struct axis){(uint64_t)snapshot->words[reduced].number, strides[reduced].number};
        return;
    }
    access->flow = FLOW_IN_ORDER;
    for (uint32_t i = 0; i < snapshot->rank; i++) {
        if (strides[i].number <= (i > 0 ? strides[i - 1].number : 0)) {
            access->flow = FLOW_APART;
        }
    }
}

void iterator_access_of(const struct iterator_snapshot *snapshot, size_t operand,
                        struct access *access)
{
    const union iterator_word *words = &snapshot->words[iterator_word_of(snapshot, operand)];
    *access = (struct access){.dtype = (enum dtype)words[OPERAND_USE].use.dtype,
                              .direction = (enum direction)words[OPERAND_USE].use.direction,
                              .certainty = CERTAINTY_EXACT};
    read_flow(snapshot, words + OPERAND_STRIDES, access);
    if (!read_view(snapshot, words, &access->view)) {
        access->certainty = CERTAINTY_LOCATED;
        access->direction |= READS;
    }
}
