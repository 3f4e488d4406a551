#include "command/causes/mismatches.h"

#include <assert.h>
#include <inttypes.h>

#include "command/ranks/draft.h"

enum {
    REMARK_SIZE = 64
};

struct side {
    member_array members;
    struct vote first;
    bool has_source;
};

struct sides {
    ARRAY_OF(struct side) all; /* the largest first */
    bool has_norm;             /* whether the first can be taken to be right */
    member_array odd;          /* all the ranks, if it cannot */
};

static int compare_votes(const void *left, const void *right)
{
    const struct vote *a = left;
    const struct vote *b = right;
    return a->key != b->key ? COMPARE(a->key, b->key) : COMPARE(a->member->rank, b->member->rank);
}

static int compare_sides(const void *left, const void *right)
{
    const struct side *a = left;
    const struct side *b = right;
    if (a->members.count != b->members.count) {
        return COMPARE(b->members.count, a->members.count);
    }
    return a->has_source != b->has_source ? COMPARE(b->has_source, a->has_source)
                                          : COMPARE(a->first.member->rank, b->first.member->rank);
}

static struct sides sides_of(struct mismatch *mismatch)
{
    struct sides sides = {0};
    SORT(mismatch->votes, compare_votes);
    for (size_t i = 0; i < mismatch->votes.count; i++) {
        const struct vote *vote = &mismatch->votes.items[i];
        if (i == 0 || vote->key != vote[-1].key) {
            APPEND(sides.all, (struct side){.first = *vote});
        }
        struct side *side = &sides.all.items[sides.all.count - 1];
        APPEND(side->members, vote->member);
        side->has_source = side->has_source || vote->is_source;
    }
    SORT(sides.all, compare_sides);
    assert(sides.all.count > 1);
    const struct side *all = sides.all.items;
    sides.has_norm = all[0].has_source || all[0].members.count > all[1].members.count;
    for (size_t i = sides.has_norm; i < sides.all.count; i++) {
        for (size_t j = 0; j < all[i].members.count; j++) {
            APPEND(sides.odd, all[i].members.items[j]);
        }
    }
    return sides;
}

static void add_side(struct draft *draft, const struct side *side, bool shows_checksum)
{
    char storage[REMARK_SIZE];
    struct text remark = TEXT_IN(storage);
    const struct row *row = side->first.row;
    if (shows_checksum && row != NULL) {
        text_add(&remark, ", checksum %016" PRIx64, row->checksum);
    }
    draft_add_call(draft, "called", &side->members, row, storage);
}

/* The odd ones come first, and the largest side last. */
static void publish(struct draft *draft, struct folder *folder,
                    const struct joined_communicator *joined, const struct mismatch *mismatch,
                    struct sides *sides, bool shows_checksums)
{
    const struct row *row = sides->all.items[0].first.row;
    size_t shown = min_u64(sides->all.count, FINDING_MAX_ACCESSES);
    for (size_t i = 0; i < shown; i++) {
        add_side(draft, &sides->all.items[(i + sides->has_norm) % shown], shows_checksums);
    }
    draft_set_round(draft, joined, row != NULL && is_transfer(row->call->kind), mismatch->sequence,
                    mismatch->last);
    if (row == NULL) {
        text_add(&draft->advice, " The logs keep only a digest of those collectives.");
    } else if (mismatch->before != NULL) {
        text_add(&draft->advice,
                 " They already differed in collectives %" PRIu64 " to %" PRIu64 ".",
                 mismatch->before->first, mismatch->before->last);
    }
    json_object_set_new(draft->record, "count", json_integer((json_int_t)mismatch->count));
    draft_publish(draft, folder, sides->odd.items[0]->process, sides->odd.items[0]->device);
    for (size_t i = 0; i < sides->all.count; i++) {
        heap_free(sides->all.items[i].members.items);
    }
    heap_free(sides->all.items);
    heap_free(sides->odd.items);
}

static const char *what_differs(const struct row *a, const struct row *b)
{
    if (a == NULL || b == NULL) {
        return "arguments";
    }
    if (is_transfer(a->call->kind)) {
        return "size";
    }
    if (a->call->kind != b->call->kind) {
        return "kind";
    }
    if (strcmp(string_field(a->call->record, "dtype"), string_field(b->call->record, "dtype")) !=
        0) {
        return "type";
    }
    if (a->count != b->count) {
        return "count";
    }
    return a->root != b->root ? "root" : "reduction";
}

void tell_of_mismatch(struct folder *folder, struct joined_communicator *joined,
                      struct mismatch *mismatch)
{
    struct sides sides = sides_of(mismatch);
    const struct row *row = sides.all.items[0].first.row;
    const char *what = what_differs(row, sides.all.items[1].first.row);
    bool is_sure = is_fully_counted(&sides.odd) && is_fully_counted(&sides.all.items[0].members);
    struct draft draft;
    draft_begin(&draft, "mismatch", is_sure ? SEVERITY_ERROR : SEVERITY_WARNING,
                rank_list_of(&sides.odd));
    json_object_set_new(draft.record, "differs", json_string(what));
    text_add_ranks(&draft.message, json_object_get(draft.record, "ranks"));
    text_add(&draft.message, " %s%s on the %s of a %s",
             json_array_size(json_object_get(draft.record, "ranks")) == 1 ? "disagrees"
                                                                          : "disagree",
             sides.has_norm ? " with the others" : "", what,
             row != NULL && is_transfer(row->call->kind) ? "send and its receive" : "collective");
    text_add(&draft.advice,
             "NCCL matches calls by their order alone, and hangs or returns garbage when they "
             "differ. Look for a branch, a shape or a skipped batch that depends on the rank.%s",
             is_sure ? "" : " This is a guess: an unknown graph may hold collectives too.");
    joined->has_mismatch = true;
    publish(&draft, folder, joined, mismatch, &sides, false);
}

static bool is_race_of(const json_t *finding, const char *op)
{
    const json_t *accesses = json_object_get(finding, "accesses");
    if (strcmp(string_field(finding, "check"), "order") != 0 ||
        severity_of(finding) == SEVERITY_NOTE) {
        return false;
    }
    for (size_t i = 0; i < json_array_size(accesses); i++) {
        if (strncmp(string_field(json_array_get(accesses, i), "op"), op, strlen(op)) == 0) {
            return true;
        }
    }
    return false;
}

/* The op that races with a round may come after it, too late to mark it. */
static const struct process *racing_process(const struct mismatch *mismatch)
{
    for (size_t i = 0; i < mismatch->votes.count; i++) {
        const struct vote *vote = &mismatch->votes.items[i];
        const json_t *findings = vote->member->process->findings;
        const char *op = vote->row != NULL ? string_field(vote->row->call->record, "op") : "nccl";
        for (size_t j = 0; j < json_array_size(findings); j++) {
            if (is_race_of(json_array_get(findings, j), op)) {
                return vote->member->process;
            }
        }
    }
    return NULL;
}

static bool may_have_hidden_race(const struct mismatch *mismatch)
{
    for (size_t i = 0; i < mismatch->votes.count; i++) {
        const json_t *process = mismatch->votes.items[i].member->process->record;
        const json_t *rules = json_object_get(process, "suppressions");
        for (size_t j = 0; j < json_array_size(rules); j++) {
            if (number_field(json_array_get(rules, j), "hits") > 0) {
                return true;
            }
        }
    }
    return false;
}

void tell_of_difference(struct folder *folder, const struct joined_communicator *joined,
                        struct mismatch *mismatch)
{
    struct sides sides = sides_of(mismatch);
    const struct row *row = sides.all.items[1].first.row;
    const struct process *racing = racing_process(mismatch);
    bool is_guess = may_have_hidden_race(mismatch);
    enum severity unless_racing = is_guess ? SEVERITY_WARNING : SEVERITY_ERROR;
    struct draft draft;
    draft_begin(&draft, "different-bytes", racing != NULL ? SEVERITY_NOTE : unless_racing,
                rank_list_of(&sides.odd));
    const json_t *ranks = json_object_get(draft.record, "ranks");
    text_add_ranks(&draft.message, ranks);
    text_add(&draft.message, " %s %s after %s", json_array_size(ranks) == 1 ? "holds" : "hold",
             sides.has_norm ? "other bytes than the rest" : "different bytes",
             row != NULL ? string_field(row->call->record, "op") : "a collective");
    if (racing != NULL) {
        text_add(&draft.advice, "Rank %d has a race on such a collective's buffer. Fix that first.",
                 racing->rank);
    } else if (is_guess) {
        text_add(&draft.advice, "Suspect a GPU or its link. This is a guess: findings were "
                                "suppressed, and a race on the buffer may be among them.");
    } else if (sides.has_norm) {
        text_add(&draft.advice, "No race on the buffer was seen. Suspect that rank's GPU or its "
                                "link, or a stray write by one of its kernels.");
    } else {
        text_add(&draft.advice, "No race on the buffer was seen, and no majority says which is "
                                "right. Suspect these ranks' GPUs or the link between them.");
    }
    if (racing == NULL && joined->members.count < (size_t)joined->size) {
        text_add(&draft.advice, " A rank with no log may have failed or made another call, which "
                                "looks the same.");
    }
    publish(&draft, folder, joined, mismatch, &sides, true);
}
