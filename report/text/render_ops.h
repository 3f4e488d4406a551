/* Ops as people read them: where they belong, and the table of their tensors' statistics. */
#ifndef GUARD_RENDER_OPS_H
#define GUARD_RENDER_OPS_H

#include "report/text/described.h"

/* Every function here that adds lines puts the newline before each. */
struct op_table {
    const char *margin;
    bool shows_indices;
    bool has_rows;
    struct described_op last; /* without its tensors */
};

/* The log has whole paths; the terminal gets only the file's name. */
void render_frame(struct text *text, const char *frame);

/* The innermost frame that says anything, after those words; or nothing. */
void render_first_frame(struct text *text, const struct site *site, const char *before);

/* " at model.py:12 in forward", or nothing. */
void render_line(struct text *text, const struct described_op *op);

bool scope_has_names(const struct scope *scope);

/* "encoder.dropout Dropout, backward node MulBackward0, region eval" */
void render_scope(struct text *text, const struct scope *scope);

/* "fp16[2, 4], 2 inf" */
void render_tensor(struct text *text, const struct tensor_summary *tensor);

/* The names of the columns. */
void render_table_head(struct text *text);

/* An op and its tensors, under a heading if it is not of the same module as the last. */
void render_table_op(struct text *text, struct op_table *table, const struct described_op *op);

/* Enough for render_table_op. */
size_t rendered_op_size(const struct described_op *op);

#endif
