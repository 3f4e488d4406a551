#include "command/causes/replicas.h"

#include <inttypes.h>

#include "command/ranks/draft.h"

struct replica {
    struct member *member;
    struct weights *weights;
    const struct weight_sample *sample; /* of the update that is being looked at */
};

/* The ranks of one communicator that have an optimizer with the same sizes of weights. */
typedef ARRAY_OF(struct replica) replica_array;

/* The samples are the first replica's, and NULL if there is none. */
struct course {
    const struct weight_sample *last_equal;
    const struct weight_sample *first_different;
    const struct weight_sample *last_different;
    bool has_moved_in_step; /* shards may be equal until they are trained */
    bool has_met_again;
    bool has_always_reduced; /* since they differ */
};

static int compare_updates(const void *a, const void *b)
{
    return COMPARE(((const struct weight_sample *)a)->update,
                   ((const struct weight_sample *)b)->update);
}

/* False unless all have that update, at the same point of the job. */
static bool look_at(const replica_array *replicas, const struct weight_sample *wanted)
{
    for (struct replica *each = replicas->items; each < replicas->items + replicas->count; each++) {
        each->sample = bsearch(wanted, each->weights->samples.items, each->weights->samples.count,
                               sizeof(*wanted), compare_updates);
        if (each->sample == NULL || each->sample->all_reduces != wanted->all_reduces) {
            return false;
        }
    }
    return true;
}

static size_t count_with(const replica_array *replicas, uint32_t digest)
{
    size_t count = 0;
    for (size_t i = 0; i < replicas->count; i++) {
        count += replicas->items[i].sample->digest == digest;
    }
    return count;
}

static bool holds_for_all(const replica_array *replicas, bool (*holds)(const struct replica *))
{
    for (size_t i = 0; i < replicas->count; i++) {
        if (!holds(&replicas->items[i])) {
            return false;
        }
    }
    return true;
}

static bool has_reduced_gradients(const struct replica *replica)
{
    return replica->sample->reduced_in == replica->member->number;
}

static bool was_broadcast(const struct replica *replica)
{
    return replica->weights->broadcast_in == replica->member->number;
}

static struct course course_of(const replica_array *replicas)
{
    struct course course = {.has_always_reduced = true};
    const struct weights *first = replicas->items[0].weights;
    for (size_t i = 0; i < first->samples.count; i++) {
        const struct weight_sample *sample = &first->samples.items[i];
        if (!look_at(replicas, sample)) {
            continue;
        }
        if (count_with(replicas, sample->digest) == replicas->count) {
            course.has_moved_in_step |=
                course.last_equal != NULL && course.last_equal->digest != sample->digest;
            course.has_met_again |= course.first_different != NULL;
            course.last_equal = sample;
            continue;
        }
        course.first_different = course.first_different != NULL ? course.first_different : sample;
        course.last_different = sample;
        course.has_always_reduced &= holds_for_all(replicas, has_reduced_gradients);
    }
    return course;
}

/* Local SGD averages after the optimizer's step, so its weights are never seen to be equal. */
static bool is_averaged_now_and_then(const struct course *course)
{
    uint32_t averagings = course->last_different->averagings - course->first_different->averagings;
    uint32_t updates = course->last_different->update - course->first_different->update;
    return averagings > 0 && averagings < updates;
}

/* A note stands for no finding. */
static enum severity severity_of_drift(const replica_array *replicas, const struct course *course)
{
    bool were_equal = course->has_moved_in_step || holds_for_all(replicas, was_broadcast);
    if (course->has_met_again || !were_equal || is_averaged_now_and_then(course)) {
        return SEVERITY_NOTE;
    }
    bool is_sure = course->has_moved_in_step && course->has_always_reduced &&
                   course->last_different != course->first_different;
    return is_sure ? SEVERITY_ERROR : SEVERITY_WARNING;
}

/* Those outside the majority, or all if there is none. Boyer and Moore's vote finds it. */
static member_array odd_ones_of(const replica_array *replicas)
{
    uint32_t usual = 0;
    size_t lead = 0;
    for (size_t i = 0; i < replicas->count; i++) {
        uint32_t digest = replicas->items[i].sample->digest;
        usual = lead == 0 ? digest : usual;
        lead = digest == usual ? lead + 1 : lead - 1;
    }
    bool has_majority = 2 * count_with(replicas, usual) > replicas->count;
    member_array odd = {0};
    for (size_t i = 0; i < replicas->count; i++) {
        if (!has_majority || replicas->items[i].sample->digest != usual) {
            APPEND(odd, replicas->items[i].member);
        }
    }
    return odd;
}

static void advise(struct text *advice, const struct course *course, enum severity severity)
{
    if (course->last_equal != NULL) {
        text_add(advice, "They were last seen to be equal after step %u. ",
                 course->last_equal->step);
    } else {
        text_add(advice, "As many numbers were broadcast before training. ");
    }
    if (course->has_always_reduced) {
        text_add(advice, "The backward pass still all-reduces as many numbers. Look for what only "
                         "some ranks do to their weights, gradients or learning rate, for a weight "
                         "that is not wrapped with the rest, or for a faulty GPU.");
    } else {
        text_add(advice, "The backward pass was not seen to all-reduce their gradients in every "
                         "step. Look for a call of the unwrapped model, or a no_sync that covers a "
                         "step's last batch.");
    }
    if (severity != SEVERITY_ERROR) {
        text_add(advice, " That these ranks are meant to be replicas is a guess.");
    }
}

static void tell_of_drift(struct folder *folder, const replica_array *replicas,
                          const struct course *course, enum severity severity)
{
    const struct weight_sample *first = course->first_different;
    uint32_t last_equal_update = course->last_equal != NULL ? course->last_equal->update : 0;
    look_at(replicas, first);
    member_array odd = odd_ones_of(replicas);
    struct draft draft;
    draft_begin(&draft, "replica-drift", severity, rank_list_of(&odd));
    text_add(&draft.message, "%sthe weights of ", severity != SEVERITY_ERROR ? "possibly: " : "");
    text_add_ranks(&draft.message, json_object_get(draft.record, "ranks"));
    text_add(&draft.message, " have drifted %s, %s step %u",
             odd.count < replicas->count ? "from the other replicas'" : "apart",
             first->update == last_equal_update + 1 ? "starting in" : "at the latest in",
             first->step);
    const struct joined_communicator *joined = replicas->items[0].member->joined;
    json_t *ranks = rank_list_of(&joined->members);
    text_add(&draft.where, "an optimizer's %" PRIu64 " numbers, in the communicator of ",
             replicas->items[0].weights->elements);
    text_add_ranks(&draft.where, ranks);
    json_decref(ranks);
    json_object_set_new(draft.record, "communicator", json_sprintf("%016" PRIx64, joined->id));
    json_object_set_new(draft.record, "step", json_integer(first->step));
    if (course->last_equal != NULL) {
        json_object_set_new(draft.record, "last_equal_step",
                            json_integer(course->last_equal->step));
    }
    advise(&draft.advice, course, severity);
    const struct member *blamed = odd.count > 0 ? odd.items[0] : replicas->items[0].member;
    draft_publish(&draft, folder, blamed->process, blamed->device);
    heap_free(odd.items);
    for (size_t i = 0; i < replicas->count; i++) {
        replicas->items[i].weights->has_drifted = true;
    }
}

static void check_layout(struct folder *folder, const struct joined_communicator *joined,
                         uint64_t layout, enum severity wanted)
{
    replica_array replicas = {0};
    for (size_t i = 0; i < joined->members.count; i++) {
        struct member *member = joined->members.items[i];
        struct weights *weights = weights_with_layout(member->process, layout);
        if (weights != NULL && weights->samples.count > 0 && !weights->has_drifted) {
            APPEND(replicas, (struct replica){member, weights, NULL});
        }
    }
    if (replicas.count > 1) {
        struct course course = course_of(&replicas);
        if (course.first_different != NULL && severity_of_drift(&replicas, &course) == wanted) {
            tell_of_drift(folder, &replicas, &course, wanted);
        }
    }
    heap_free(replicas.items);
}

/* The same ranks may share several communicators, of which the most telling speaks. */
void check_replicas(struct folder *folder)
{
    for (enum severity severity = 0; severity < SEVERITY_NOTE; severity++) {
        for (size_t i = 0; i < folder->communicators.count; i++) {
            const struct joined_communicator *joined = folder->communicators.items[i];
            const struct process *first = joined->members.items[0]->process;
            for (size_t j = 0; j < first->weights.count; j++) {
                check_layout(folder, joined, first->weights.items[j].layout, severity);
            }
        }
    }
}
