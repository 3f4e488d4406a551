#include "report/wording/nouns.h"

#include <inttypes.h>

#include "common/results/vitals.h"

void stream_describe(struct stream_label label, struct text *text)
{
    if (label.branch != 0) {
        text_add(text, "branch %u of a graph on ", label.branch + 1);
    }
    if (label.kind == STREAM_LEGACY) {
        text_add(text, "the default stream");
    } else {
        const char *prefix = label.kind == STREAM_PER_THREAD ? "per-thread " : "";
        text_add(text, "%sstream %u", prefix, label.number);
    }
    if (vitals.has_several_devices) {
        text_add(text, " of GPU %d", label.device);
    }
}

void buffer_describe(const struct buffer_evidence *buffer, struct text *text)
{
    const struct tensor *tensor = &buffer->tensor;
    enum dtype dtype = tensor->element.dtype;
    if (tensor->bytes == 0 || !dtype_is_float(dtype)) {
        text_add(text, "%" PRIu64 " bytes%s", buffer->range.end - buffer->range.start,
                 buffer->is_pinned ? " of pinned host memory" : "");
    } else {
        describe_tensor(text, dtype, &tensor->shape, tensor->bytes / float_format_of(dtype)->size);
    }
}
