/* What findings call streams and buffers. */
#ifndef GUARD_NOUNS_H
#define GUARD_NOUNS_H

#include "common/results/evidence.h"

void stream_describe(struct stream_label label, struct text *text);

/* "bf16[4, 512]" or "4096 bytes". */
void buffer_describe(const struct buffer_evidence *buffer, struct text *text);

#endif
