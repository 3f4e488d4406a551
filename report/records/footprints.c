#include "report/records/footprints.h"

#include <inttypes.h>

#include "report/log/record.h"

static const char *const DIRECTIONS[] = {
    [READS] = "reads", [WRITES] = "writes", [UPDATES] = "updates"};

static const char *const CERTAINTIES[] = {
    [CERTAINTY_EXACT] = "exact",       [CERTAINTY_SCRATCH] = "scratch",
    [CERTAINTY_INFERRED] = "inferred", [CERTAINTY_LOCATED] = "located",
    [CERTAINTY_NAMED] = "named",       [CERTAINTY_WINDOWED] = "windowed",
    [CERTAINTY_INDEXED] = "indexed",   [CERTAINTY_UNKNOWN] = "unknown",
};

static const char *const EFFECTS[] = {
    [EFFECT_COMPUTE] = "compute", [EFFECT_SOFTMAX] = "softmax", [EFFECT_CONVERT] = "convert",
    [EFFECT_COPY] = "copy",       [EFFECT_FILL] = "fill",       [EFFECT_MOVE] = "move",
    [EFFECT_UPLOAD] = "upload",   [EFFECT_RECEIVE] = "receive", [EFFECT_REDUCE] = "reduce",
};

static void add_access(struct text *line, const struct access *access)
{
    const struct view *view = &access->view;
    text_add(line, "{\"base\":%" PRIu64 ",\"run\":%" PRIu64 ",\"axes\":[", view->base, view->run);
    for (uint32_t i = 0; i < view->rank; i++) {
        text_add(line, "%s[%" PRIu64 ",%" PRId64 "]", i > 0 ? "," : "", view->axes[i].count,
                 view->axes[i].stride);
    }
    text_add(line, "]");
    record_add_string(line, "dtype",
                      dtype_is_float(access->dtype) ? float_format_of(access->dtype)->name : NULL);
    record_add_string(line, "direction", DIRECTIONS[access->direction]);
    record_add_string(line, "certainty", CERTAINTIES[access->certainty]);
    text_add(line, ",\"scanned\":%s}", access->is_scanned ? "true" : "false");
}

void log_footprint(const struct op *op)
{
    struct text line = record_begin("footprint");
    record_add_number(&line, "index", (int64_t)op->index);
    record_add_string(&line, "op", op->name);
    record_add_string(&line, "operator", op->scope.operator_name);
    record_add_string(&line, "symbol", op->symbol);
    record_add_string(&line, "effect", EFFECTS[op->effect]);
    text_add(&line, ",\"unseen_inputs\":%s", op->has_unseen_inputs ? "true" : "false");
    text_add(&line, ",\"accesses\":[");
    for (size_t i = 0; i < op->access_count; i++) {
        text_add(&line, "%s", i > 0 ? "," : "");
        add_access(&line, &op->accesses[i]);
    }
    text_add(&line, "]");
    record_end(&line);
}
