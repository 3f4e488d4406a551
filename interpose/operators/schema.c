#include "interpose/operators/schema.h"

#include <string.h>

#include "common/base/text.h"

/* What a schema does not say. Lists of arguments are names between spaces. */
struct exception {
    const char *name_part;
    enum effect effect;
    bool uses_tables;
    bool pads_log_sums;
    bool leaves_gaps;
    bool grows_tensors; /* it launches nothing, but tells what a new block holds */
    bool has_windows;   /* or masks, which may leave parts of its input unread */
    const char *partly_used;
    const char *maybe_updated; /* as flags in device memory have it */
    const char *overwritten;
    const char *updated; /* if the argument below is absent from the schema, or given */
    const char *updated_only_with;
};

/* The first row whose part occurs in the name applies. A whole name ends with a space. */
static const struct exception EXCEPTIONS[] = {
    {"::cat ", .effect = EFFECT_COPY},
    {"::roll ", .effect = EFFECT_COPY},
    {"::index_select ", .effect = EFFECT_COPY},
    {"::_chunk_cat ", EFFECT_COPY, .uses_tables = true},
    {"::split_with_sizes_copy ", EFFECT_COPY, .uses_tables = true, .overwritten = " out "},
    {"grouped_mm", .uses_tables = true, .leaves_gaps = true},
    {"::_foreach_copy_ ", EFFECT_COPY, .overwritten = " self "},
    {"::_foreach_zero_ ", EFFECT_FILL, .overwritten = " self "},
    {"::triu", EFFECT_MOVE, .has_windows = true},
    {"::tril", EFFECT_MOVE, .has_windows = true},
    {"::im2col ", EFFECT_MOVE, .has_windows = true},
    {"pool", .has_windows = true},
    {"conv", .has_windows = true},
    {"upsample", .has_windows = true},
    {"_pad", .has_windows = true},
    {"_obs_fq_", .maybe_updated = " running_min running_max scale zero_point "},
    {"::addr", .partly_used = " self "},
    {"::masked_scatter", .partly_used = " source "},
    {"::searchsorted ", .partly_used = " sorted_sequence "},
    {"::bucketize ", .partly_used = " boundaries "},
    {"::_softmax ", .effect = EFFECT_SOFTMAX},
    {"::_log_softmax ", .effect = EFFECT_SOFTMAX},
    {"::_masked_softmax ", .effect = EFFECT_SOFTMAX},
    {"attention_backward ", EFFECT_SOFTMAX, .leaves_gaps = true, .has_windows = true},
    {"_attention", EFFECT_SOFTMAX, .pads_log_sums = true, .has_windows = true},
    {"::_fused_", .updated = " grads ", .updated_only_with = "grad_scale"},
    /* These two only read the statistics of the next. */
    {"batch_norm_backward", .updated = NULL},
    {"_no_", .updated = NULL},
    {"batch_norm", .updated = " running_mean running_var ", .updated_only_with = "training"},
    {"::rrelu_with_noise", .updated = " noise ", .updated_only_with = "training"},
    {"::resize_ ", .grows_tensors = true},
};

static const char INDICES[] = " index indices target offsets offs grid mask cum_seq_q cu_seqlens_q "
                              "seqlen_k seqused_k ";
static const char INDEXED[] = " self input weight key value mat2 ";

enum {
    NAME_SIZE = 256,
    MAX_ARGUMENTS = 256
};

/* "Tensor(a!)[] self", without its default. */
struct declaration {
    struct span type;
    struct span name;
    bool is_keyword_only;
};

static bool is_among(struct span name, const char *names)
{
    char storage[NAME_SIZE];
    struct text word = TEXT_IN(storage);
    text_add(&word, " %.*s ", (int)name.length, name.start);
    return names != NULL && strstr(names, storage) != NULL;
}

static const struct exception *exception_for(const char *name)
{
    static const struct exception NONE;
    char storage[NAME_SIZE];
    struct text ended = TEXT_IN(storage);
    text_add(&ended, "%s ", name);
    for (size_t i = 0; i < COUNT_OF(EXCEPTIONS); i++) {
        if (strstr(storage, EXCEPTIONS[i].name_part) != NULL) {
            return &EXCEPTIONS[i];
        }
    }
    return &NONE;
}

/* The first of these characters, or a bracket that closes, outside brackets and quotes. */
static const char *find_outermost(const char *text, const char *wanted)
{
    int depth = 0;
    for (bool is_quoted = false; *text != '\0'; text++) {
        if (is_quoted && text[0] == '\\' && text[1] != '\0') {
            text++;
        } else if (is_quoted || *text == '"') {
            is_quoted ^= *text == '"';
        } else if (depth == 0 && (strchr(wanted, *text) != NULL || *text == ')')) {
            break;
        } else {
            depth += (*text == '(' || *text == '[') - (*text == ')' || *text == ']');
        }
    }
    return text;
}

static size_t read_declarations(const char *text, struct declaration declarations[MAX_ARGUMENTS])
{
    size_t count = 0;
    bool is_keyword_only = false;
    while ((*text == '(' || *text == ',') && count < MAX_ARGUMENTS) {
        const char *type = text + 1 + strspn(text + 1, " ");
        const char *space = find_outermost(type, " ,");
        if (*space == ' ') {
            const char *name = space + 1;
            declarations[count++] = (struct declaration){
                {type, (size_t)(space - type)}, {name, strcspn(name, "=,)")}, is_keyword_only};
        }
        is_keyword_only = is_keyword_only || *type == '*';
        text = find_outermost(space, ",");
    }
    return count;
}

static enum direction direction_of(const struct declaration *declared, const struct exception *rule,
                                   bool is_builtin)
{
    if (!span_contains(declared->type, "!") && !is_among(declared->name, rule->updated)) {
        return READS;
    }
    bool is_output = declared->is_keyword_only && is_builtin;
    return is_output || is_among(declared->name, rule->overwritten) ? WRITES : UPDATES;
}

static enum certainty certainty_of(struct span name, const struct exception *rule)
{
    if (rule->has_windows && is_among(name, INDEXED)) {
        return CERTAINTY_WINDOWED;
    }
    return is_among(name, rule->partly_used) ? CERTAINTY_INDEXED : CERTAINTY_NAMED;
}

static struct argument argument_of(const struct declaration *declared, const struct exception *rule,
                                   bool is_builtin)
{
    static const char TENSOR[] = "Tensor";
    enum direction direction = direction_of(declared, rule, is_builtin);
    return (struct argument){
        .is_tensor = strncmp(declared->type.start, TENSOR, strlen(TENSOR)) == 0,
        .is_list = span_contains(declared->type, "["),
        .direction = direction,
        .writes_only_with = NO_ARGUMENT,
        .is_index = is_among(declared->name, INDICES) && direction == READS,
        .is_indexed = is_among(declared->name, INDEXED),
        .certainty = certainty_of(declared->name, rule),
        .may_only_read = is_among(declared->name, rule->maybe_updated),
        .is_log_sum = span_equals(declared->name, "logsumexp"),
        .can_skip = span_equals(declared->name, "found_inf") && direction == READS,
    };
}

const struct schema *schema_parse(const char *text)
{
    size_t name_length = strcspn(text, ".(");
    char *name = memcpy(heap_allocate(name_length + 1), text, name_length);
    bool is_builtin = strncmp(name, BUILTIN_OPERATORS, strlen(BUILTIN_OPERATORS)) == 0;
    const struct exception *rule = exception_for(is_builtin ? name : "");
    struct declaration *declarations = heap_allocate(MAX_ARGUMENTS * sizeof(*declarations));
    size_t count = read_declarations(text + strcspn(text, "("), declarations);

    struct schema *schema = HEAP_NEW_HOT(struct schema);
    *schema = (struct schema){
        .kind = {name, rule->effect, is_builtin, rule->uses_tables, rule->pads_log_sums,
                 rule->leaves_gaps, strcmp(name, "aten::fill_") == 0,
                 strcmp(name, "aten::mean") == 0},
        .always_needs_tensors = rule->grows_tensors,
        .argument_count = count,
        .arguments = heap_allocate_hot((count + 1) * sizeof(struct argument)),
    };
    int condition = NO_ARGUMENT;
    for (size_t i = 0; i < count && rule->updated_only_with != NULL; i++) {
        condition = span_equals(declarations[i].name, rule->updated_only_with) ? (int)i : condition;
    }
    for (size_t i = 0; i < count; i++) {
        schema->arguments[i] = argument_of(&declarations[i], rule, is_builtin);
        if (is_among(declarations[i].name, rule->updated)) {
            schema->arguments[i].writes_only_with = condition;
        }
    }
    heap_free(declarations);
    return schema;
}
