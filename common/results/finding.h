/* A finding. A check fills in the facts, and the report the arrays of text. */
#ifndef GUARD_FINDING_H
#define GUARD_FINDING_H

#include <string.h>

#include "common/model/collective_call.h"
#include "common/results/evidence.h"
#include "common/results/placement.h"
#include "common/results/summary.h"

enum {
    FINDING_MAX_ACCESSES = 5,
    FINDING_MAX_HOPS = 16,
    FINDING_MAX_FRAMES = 1000,
    STREAM_NAME_SIZE = 64,
    LISTED_INDICES = 16
};

enum severity {
    SEVERITY_ERROR,
    SEVERITY_WARNING,
    SEVERITY_NOTE,
    SEVERITY_COUNT
};

static inline const char *severity_name(enum severity severity)
{
    static const char *const NAMES[] = {"error", "warning", "note"};
    return NAMES[severity];
}

/* The earlier side of a race that a bad value goes back to. */
#define ROLE_RACE_OF "race of"

#define ROLE_MADE_NAN "made NaN"
#define ROLE_INF_FROM "inf from"

#define DEVICE_FAULT "device-fault"
#define SPIKE "spike"

enum actor {
    ACTOR_NONE,
    ACTOR_STREAM,
    ACTOR_HOST
};

struct finding_access {
    const char *role; /* "written", "read", "born" ... */
    const char *op;
    char stream[STREAM_NAME_SIZE];
    char detail[FINDING_TEXT_SIZE];
    const struct site *site;
    struct scope scope;
    enum actor actor;
    struct stream_label stream_label;
};

/* The first bad element of the origin's output. */
struct finding_element {
    bool is_known;
    uint64_t offset; /* in elements, in the order of memory */
    struct shape shape;
};

/* The lowest indices along some axis at which there are bad elements. */
struct index_list {
    uint64_t items[LISTED_INDICES];
    size_t count;
    bool may_have_more;
};

/* A bad value in the job's own terms. What is not known is empty, NULL or 0. */
struct finding_terms {
    struct index_list samples;
    struct index_list tokens;
    bool assumes_batch_first; /* nothing has shown that the two are not swapped */
    uint32_t micro_batch;     /* from 1 */
    const char *parameter;
    struct index_list rows; /* of the parameter */
    const char *arithmetic; /* as the log names it */
    int64_t time_ms;        /* Unix time */
};

/*
 * How a bad value got from its origin to the harm: the first op in each module on its way. For a
 * device fault, the ops that had not finished.
 */
struct finding_path {
    struct op_label hops[FINDING_MAX_HOPS];
    size_t hop_count;
    uint64_t omitted_hops; /* they lay before the last one */
};

struct finding {
    const char *check;
    const char *kind;
    enum severity severity;
    const char *follows; /* the check of the error that this note is a consequence of, or NULL */
    uint32_t step;
    uint64_t fault; /* the same for races that one change cures, and for their bad values; or 0 */
    struct evidence evidence;
    char message[FINDING_TEXT_SIZE];
    char buffer[FINDING_TEXT_SIZE];
    const struct site *buffer_site;
    char advice[FINDING_TEXT_SIZE];
    struct finding_access accesses[FINDING_MAX_ACCESSES];
    size_t access_count;

    /* For races only: the stream that the later one last waited for, or empty. */
    char last_waited_for[STREAM_NAME_SIZE];

    /* For bad values only. */
    uint64_t origin_key;       /* 0 if it has no origin */
    struct round_name arrival; /* in which the origin came from another rank */
    const char *harm;          /* these two as the log names them, or NULL */
    const char *excuse;
    int device;
    struct finding_element element;
    struct finding_terms terms;
    struct finding_path path;
    struct placement *placement; /* its own, or NULL */
    bool knows_last_clean_step;
    uint32_t last_clean_step;   /* 0: no step was clean */
    double share;               /* for notes on underflow and headroom; otherwise 0 */
    struct op_summary **frames; /* oldest first, ending with the origin */
    size_t frame_count;
};

/* A finding is folded under the first race of its fault that is at least as grave. */
static inline bool severity_folds_under(enum severity severity, enum severity of_race)
{
    return severity != SEVERITY_NOTE && of_race <= severity;
}

static inline bool is_order_finding(const struct finding *finding)
{
    return strcmp(finding->check, "order") == 0;
}

static inline bool is_value_finding(const struct finding *finding)
{
    return strcmp(finding->check, "value") == 0;
}

static inline bool is_fault_finding(const struct finding *finding)
{
    return strcmp(finding->check, "device") == 0;
}

/* As the log and the terminal call it. */
static inline const char *path_name_of(const struct finding *finding)
{
    return is_fault_finding(finding) ? "running" : "path";
}

#endif
