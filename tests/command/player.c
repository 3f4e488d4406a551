/*
 * Hands the report made-up findings and ops. Each line of its input is a verb, or sets a field of
 * the op that the verbs use: "FIELD VALUE".
 */
#include <locale.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "common/base/heap.h"
#include "common/containers/table.h"
#include "common/results/finding.h"
#include "reducers/findings/ledger.h"
#include "reducers/findings/trace_queue.h"
#include "report/log/log_file.h"
#include "report/process.h"

enum {
    POLL_MICROSECONDS = 10000,
    POLLS_PER_SECOND = 100,
    MAX_TENSORS = 400
};

static struct op_label label = {.name = "op"};
static struct tensor_summary tensors[MAX_TENSORS];
static size_t tensor_count;
static struct module *module;
static struct finding draft;
static struct op_summary *frames[FINDING_MAX_FRAMES];

/* Or NULL at the end. */
static char *word(char **rest)
{
    char *taken = strsep(rest, " ");
    return taken != NULL ? heap_copy_string(taken) : NULL;
}

static uint64_t number(char **rest)
{
    return strtoull(strsep(rest, " "), NULL, DECIMAL);
}

static double real(char **rest)
{
    return strtod_l(strsep(rest, " "), NULL, newlocale(LC_ALL_MASK, "C", NULL));
}

static struct shape shape_from(char *rest)
{
    int64_t sizes[SHAPE_KEPT_RANK];
    size_t rank = 0;
    while (rest != NULL) {
        sizes[rank++] = (int64_t)number(&rest);
    }
    return rank > 0 ? shape_of_array(sizes, NULL, rank) : (struct shape){0};
}

static const struct site *site_from(char *rest)
{
    static struct table sites;
    uint64_t key = hash_string(0, rest);
    if (table_get(&sites, key) == NULL) {
        struct frame stack[SITE_MAX_DEPTH];
        size_t depth = 0;
        while (rest != NULL) {
            stack[depth++] = (struct frame){.text = heap_copy_string(strsep(&rest, ";"))};
        }
        table_put(&sites, key, (void *)site_create(stack, depth));
    }
    return table_get(&sites, key);
}

static void add_tensor(char *rest)
{
    struct tensor_summary *tensor = &tensors[tensor_count++];
    tensor->role = (enum tensor_role)number(&rest);
    tensor->extent = (enum extent)number(&rest);
    tensor->dtype = DTYPE_F16;
    tensor->element_count = number(&rest);
    tensor->abs_min = real(&rest);
    tensor->abs_max = real(&rest);
    tensor->nan_count = number(&rest);
    tensor->inf_count = number(&rest);
    tensor->checksum = number(&rest);
    tensor->has_finite = tensor->nan_count + tensor->inf_count < tensor->element_count;
    tensor->shape = shape_from(rest);
}

static struct op_summary *summarise(uint64_t index)
{
    struct op_summary *summary = summary_create(tensor_count);
    summary->index = index;
    summary->label = label;
    summary->tensor_count = tensor_count;
    memcpy(summary->tensors, tensors, tensor_count * sizeof(*tensors));
    return summary;
}

static void trace(char *rest)
{
    uint64_t first = number(&rest);
    uint64_t end = first + number(&rest);
    for (uint64_t index = first; index < end && trace_wants(label.step); index++) {
        struct op_summary *summary = summarise(index);
        trace_add(summary);
        summary_release(summary);
    }
}

static void add_access(char *rest)
{
    struct finding_access *access = &draft.accesses[draft.access_count++];
    *access = (struct finding_access){.role = word(&rest),
                                      .op = label.name,
                                      .stream = "stream 1",
                                      .site = label.site,
                                      .scope = label.scope};
    if (draft.access_count == 1) {
        draft.step = label.step;
    }
}

/* As a reducer would: only the first access's scope goes into the key. */
static void sight(char *rest)
{
    uint64_t key =
        hash_mix(hash_mix(0, number(&rest)), finding_scope_key(&draft.accesses[0].scope));
    struct finding *finding = finding_open(key);
    if (finding != NULL) {
        *finding = draft;
        finding->check = word(&rest);
        finding->kind = word(&rest);
        finding->severity = (enum severity)number(&rest);
        snprintf(finding->message, sizeof(finding->message), "the message");
        snprintf(finding->buffer, sizeof(finding->buffer), "the buffer");
        snprintf(finding->advice, sizeof(finding->advice), "The advice.");
        size_t size = draft.frame_count * sizeof(struct op_summary *);
        finding->frames = (struct op_summary **)heap_allocate(size);
        memcpy((void *)finding->frames, (const void *)frames, size);
        finding_publish(finding);
    }
    draft = (struct finding){0};
    process_write_findings();
}

static bool is(const char *verb, const char *name)
{
    return strcmp(verb, name) == 0;
}

static bool set_op_field(const char *field, char *rest)
{
    if (is(field, "op")) {
        label = (struct op_label){.name = heap_copy_string(rest),
                                  .site = site_create(&(struct frame){0}, 0)};
        tensor_count = 0;
    } else if (is(field, "step")) {
        label.step = (uint32_t)number(&rest);
    } else if (is(field, "phase")) {
        label.scope.phase = (enum phase)number(&rest);
    } else if (is(field, "stack")) {
        label.site = site_from(rest);
    } else if (is(field, "class")) {
        module = HEAP_NEW(struct module);
        module->class_name = word(&rest);
        label.scope.module = module;
    } else if (is(field, "path")) {
        module->path = word(&rest);
    } else if (is(field, "node")) {
        label.scope.node = word(&rest);
        label.scope.has_forward_site = true;
    } else if (is(field, "region") || is(field, "ignored")) {
        label.scope.region = (struct region){word(&rest), is(field, "ignored")};
    } else if (is(field, "tensor")) {
        add_tensor(rest);
    } else {
        return false;
    }
    return true;
}

static bool add_to_finding(const char *verb, char *rest)
{
    if (is(verb, "access")) {
        add_access(rest);
    } else if (is(verb, "frame")) {
        frames[draft.frame_count++] = summarise(number(&rest));
    } else if (is(verb, "hop")) {
        draft.path.omitted_hops = number(&rest);
        draft.path.hops[draft.path.hop_count++] = label;
    } else if (is(verb, "element")) {
        draft.element = (struct finding_element){.is_known = true, .offset = number(&rest)};
        draft.element.shape = shape_from(rest);
    } else if (is(verb, "clean")) {
        draft.knows_last_clean_step = true;
        draft.last_clean_step = (uint32_t)number(&rest);
    } else if (is(verb, "share")) {
        draft.share = real(&rest);
    } else {
        return false;
    }
    return true;
}

static void drain_for_a_second_and_die(void)
{
    for (int i = 0; i < POLLS_PER_SECOND; i++) {
        process_write_progress();
        usleep(POLL_MICROSECONDS);
    }
    raise(SIGKILL);
}

static void make_log_shed(void)
{
    static const char LINE[] = "{\"type\":\"passing\"}\n";
    while (log_append_as(LINE, strlen(LINE), LOG_PASSING) && !log_shed_old_records()) {
    }
}

int main(void)
{
    char *line = NULL;
    size_t capacity = 0;
    setlocale(LC_ALL, "");
    process_begin();
    while (getline(&line, &capacity, stdin) > 0) {
        line[strcspn(line, "\n")] = '\0';
        char *rest = line;
        const char *verb = strsep(&rest, " ");
        if (is(verb, "sight")) {
            sight(rest);
        } else if (is(verb, "trace")) {
            trace(rest);
        } else if (is(verb, "shed")) {
            make_log_shed();
        } else if (is(verb, "die")) {
            drain_for_a_second_and_die();
        } else if (!set_op_field(verb, rest) && !add_to_finding(verb, rest)) {
            fprintf(stderr, "no such verb: %s\n", verb);
            return EXIT_FAILURE;
        }
    }
    free(line);
    process_end();
    return EXIT_SUCCESS;
}
