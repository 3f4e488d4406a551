/* A finding, as a reducer hands it to the report. */
#ifndef GUARD_FINDING_H
#define GUARD_FINDING_H

#include "common/model/collective_call.h"
#include "common/results/summary.h"

enum {
    FINDING_MAX_ACCESSES = 5,
    FINDING_MAX_HOPS = 16,
    FINDING_MAX_FRAMES = 1000,
    FINDING_TEXT_SIZE = 512,
    STREAM_NAME_SIZE = 64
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

struct finding_access {
    const char *role; /* "written", "read", "born" ... */
    const char *op;
    char stream[STREAM_NAME_SIZE];
    char detail[FINDING_TEXT_SIZE];
    const struct site *site;
    struct scope scope;
};

/* The first bad element of the origin's output. */
struct finding_element {
    bool is_known;
    uint64_t offset; /* in elements, in the order of memory */
    struct shape shape;
};

/* How a bad value got from its origin to the harm: the first op in each module on its way. */
struct finding_path {
    struct op_label hops[FINDING_MAX_HOPS];
    size_t hop_count;
    uint64_t omitted_hops; /* they lay before the last one */
};

struct finding {
    const char *check;
    const char *kind;
    enum severity severity;
    uint32_t step;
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
    int device;
    struct finding_element element;
    struct finding_path path;
    bool knows_last_clean_step;
    uint32_t last_clean_step;   /* 0: no step was clean */
    double share;               /* for notes on underflow and headroom; otherwise 0 */
    struct op_summary **frames; /* oldest first, ending with the origin */
    size_t frame_count;
};

/*
 * Counts a sighting, and returns a blank finding to fill in and publish, or NULL for what is known
 * to be a repeat. Publishing takes the finding and its frames over, and may free them at once.
 * Both functions are called with the reducers' lock held, and do no I/O.
 */
struct finding *finding_open(uint64_t key);
void finding_publish(struct finding *finding);

/*
 * The same for what may recur at every op. Sightings with equal keys and `places` must not differ
 * in anything that a rule can match, so that a repeat is known even when there are rules.
 */
struct finding *finding_open_at(uint64_t key, uint64_t places);

/* Adds an op to such places. */
static inline uint64_t finding_places_with(uint64_t places, const struct op_label *op)
{
    const struct module *module = op->scope.module;
    places = hash_mix(hash_mix(places, (uintptr_t)op->name), (uintptr_t)op->site);
    places = hash_mix(hash_mix(places, (uintptr_t)module), module != NULL && module->path != NULL);
    return hash_mix(hash_mix(places, (uintptr_t)op->scope.replay_site),
                    op->scope.region.is_ignored);
}

/* Whether a rule or a region would silence a bad value of this kind for the op that made it. */
bool finding_would_be_silenced(const char *kind, const struct op_label *origin);

/* To be mixed into a key, so that ops which the user has silenced do not hide others like them. */
uint64_t finding_scope_key(const struct scope *scope);

#endif
