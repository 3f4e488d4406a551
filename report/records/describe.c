#include "report/records/describe.h"

#include "common/base/heap.h"
#include "common/containers/table.h"
#include "common/loader/unwinder.h"
#include "common/model/progress.h"
#include "report/records/source_lines.h"
#include "report/wording/nouns.h"

/* Which tensors a crowded frame keeps first. */
enum interest {
    INTEREST_BAD_OUTPUT,
    INTEREST_BAD,
    INTEREST_OUTPUT,
    INTEREST_OTHER,
    INTEREST_COUNT
};

const struct site *named_site(const struct site *site)
{
    static struct table named_sites;
    if (site == NULL || site->depth == 0 || site->frames[0].text != NULL) {
        return site;
    }
    const struct site *named = table_get(&named_sites, (uintptr_t)site);
    if (named != NULL) {
        return named;
    }
    struct frame frames[SITE_MAX_DEPTH];
    for (size_t i = 0; i < site->depth; i++) {
        char storage[FRAME_TEXT_SIZE];
        struct text text = TEXT_IN(storage);
        unwinder_describe(site->frames[i].address, &text);
        frames[i] = (struct frame){.text = heap_copy_string(storage)};
    }
    named = site_create(frames, site->depth);
    table_put(&named_sites, (uintptr_t)site, (void *)named);
    return named;
}

const char *line_of_site(const struct site *site)
{
    static struct table lines;
    const char *line = table_get(&lines, (uintptr_t)site);
    const struct site *named = named_site(site);
    if (line != NULL || named == NULL) {
        return line;
    }
    line = site_innermost_line(named);
    if (line != NULL) {
        table_put(&lines, (uintptr_t)site, (void *)line);
    }
    return line;
}

struct described_op describe_label(const struct op_label *label)
{
    struct described_op op = {
        .step = step_number(label->step),
        .name = label->name,
        .line = line_of_site(label->site),
        .scope = label->scope,
    };
    struct text stream = TEXT_IN(op.stream);
    stream_describe(label->stream, &stream);
    return op;
}

struct described_op describe_op(struct op_summary *summary)
{
    struct described_op op = describe_label(&summary->label);
    op.index = summary->index;
    op.tensors = summary->tensors;
    op.tensor_count = summary->tensor_count;
    return op;
}

static enum interest interest_of(const struct tensor_summary *tensor)
{
    if (tensor->nan_count != 0 || tensor->inf_count != 0) {
        return tensor->role == ROLE_OUTPUT ? INTEREST_BAD_OUTPUT : INTEREST_BAD;
    }
    return tensor->role == ROLE_OUTPUT ? INTEREST_OUTPUT : INTEREST_OTHER;
}

/* Gives the op its own copy of the tensors that matter most, in their order. */
static void keep_chief_tensors(struct described_op *op)
{
    size_t places[INTEREST_COUNT] = {0};
    for (size_t i = 0; i < op->tensor_count; i++) {
        places[interest_of(&op->tensors[i])]++;
    }
    size_t free_places = TENSORS_PER_FRAME;
    for (enum interest interest = 0; interest < INTEREST_COUNT; interest++) {
        places[interest] = min_u64(places[interest], free_places);
        free_places -= places[interest];
    }
    struct tensor_summary *kept = heap_allocate((TENSORS_PER_FRAME - free_places) * sizeof(*kept));
    size_t kept_count = 0;
    for (size_t i = 0; i < op->tensor_count; i++) {
        enum interest interest = interest_of(&op->tensors[i]);
        if (places[interest] > 0) {
            places[interest]--;
            kept[kept_count++] = op->tensors[i];
        }
    }
    op->omitted_tensors = op->tensor_count - kept_count;
    op->tensors = kept;
    op->tensor_count = kept_count;
}

void name_stacks(struct finding *finding)
{
    finding->buffer_site = named_site(finding->buffer_site);
    for (size_t i = 0; i < finding->access_count; i++) {
        finding->accesses[i].site = named_site(finding->accesses[i].site);
    }
}

/* Goes back from the origin, which is the last. Weights and other steps have no part in it. */
static void mark_feeders(const struct finding *finding, struct described_op *frames)
{
    size_t count = finding->frame_count;
    for (size_t place = count; place-- > 0;) {
        const struct op_summary *op = finding->frames[place];
        unsigned distance = frames[place].distance;
        for (size_t i = 0; (distance > 0 || place == count - 1) && i < op->tensor_count; i++) {
            size_t feeder = summary_that_wrote(&op->tensors[i], finding->frames, place);
            if (feeder < place && op->tensors[i].role == ROLE_INPUT &&
                finding->frames[feeder]->label.step == op->label.step &&
                (frames[feeder].distance == 0 || distance < frames[feeder].distance)) {
                frames[feeder].distance = distance + 1;
            }
        }
    }
}

static void add_steps(const struct finding *finding, struct described_finding *described)
{
    described->knows_step = finding->step != 0;
    described->step = step_number(finding->step);
    uint32_t clean = finding->last_clean_step;
    /* Several optimizers' turns may have one number. */
    while (clean > 0 && step_number(clean) == described->step && described->step != 0) {
        clean--;
    }
    described->last_clean_step = step_number(clean);
    /* A job may have a step 0, which would pass for none. */
    described->knows_last_clean_step =
        finding->knows_last_clean_step && (described->last_clean_step != 0 || clean == 0);
}

/* Notes may be many, and are not printed. */
static void add_sources(const struct finding *finding, struct described_finding *described)
{
    if (is_value_finding(finding) && finding->severity != SEVERITY_NOTE &&
        finding->access_count > 0) {
        const struct site *site = finding->accesses[0].site;
        source_of_frame(site_innermost_line(site), described->source);
        source_of_frame(site_line_in_script(site), described->source_in_script);
    }
}

static struct described_op describe_placed_op(const struct placed_op *placed)
{
    struct described_op op = describe_label(&placed->label);
    op.index = placed->index;
    return op;
}

static struct described_op describe_placed_tensor(const struct placed_tensor *tensor)
{
    if (tensor->writer.label.name == NULL) {
        return (struct described_op){0};
    }
    struct described_op op = describe_placed_op(&tensor->writer);
    op.tensors = heap_copy(&tensor->summary, sizeof(tensor->summary));
    op.tensor_count = 1;
    return op;
}

static struct described_placement describe_placement(const struct finding *finding)
{
    const struct placement *placement = finding->placement;
    struct described_placement described = {
        .block = block_of(&finding->accesses[0].scope),
        .within = placement->within[0] != '\0' ? placement->within : NULL,
        .last_clean = describe_placed_tensor(&placement->last_clean),
        .first_bad = describe_placed_tensor(&placement->first_bad),
        .ops = heap_allocate(placement->op_count * sizeof(*described.ops)),
        .op_count = placement->op_count,
        .omitted_ops = placement->omitted_ops,
    };
    for (size_t i = 0; i < placement->op_count; i++) {
        described.ops[i] = describe_placed_op(&placement->ops[i]);
    }
    return described;
}

struct described_finding describe_finding(const struct finding *finding)
{
    struct described_finding described = {
        .finding = finding,
        .hop_count = finding->path.hop_count,
        .frames = heap_allocate(finding->frame_count * sizeof(*described.frames)),
        .frame_count = finding->frame_count,
    };
    if (finding->element.is_known && finding->element.shape.is_known) {
        shape_locate(&finding->element.shape, finding->element.offset, described.element_index);
    }
    if (finding->placement != NULL) {
        described.placement = describe_placement(finding);
    }
    for (size_t i = 0; i < described.hop_count; i++) {
        described.hops[i] = describe_label(&finding->path.hops[i]);
    }
    for (size_t i = 0; i < described.frame_count; i++) {
        described.frames[i] = describe_op(finding->frames[i]);
        keep_chief_tensors(&described.frames[i]);
    }
    mark_feeders(finding, described.frames);
    add_steps(finding, &described);
    add_sources(finding, &described);
    return described;
}
