#include "command/doctor/ranks/meeting.h"

#include <errno.h>
#include <inttypes.h>
#include <poll.h>
#include <string.h>
#include <sys/random.h>
#include <unistd.h>

#include "command/commands.h"
#include "command/doctor/ranks/board.h"
#include "command/doctor/ranks/diagnosis.h"
#include "command/doctor/ranks/place.h"
#include "command/doctor/ranks/trial.h"
#include "common/base/message.h"

enum {
    NO_VERDICT = -1,
    SHORTEST_ANSWER_SECONDS = 3,
    NOTES_PER_SECOND = 200,
    /* A rank that misses the verdict would give one of its own. */
    LEAVING_ANSWERS = 4,
    /* Between looks at the board: longer for many ranks, to spare the file server. */
    SHORTEST_PAUSE_MILLISECONDS = 50,
    LONGEST_PAUSE_MILLISECONDS = 500
};

struct meeting {
    struct place place;
    int seconds;
    const char *folder;
    const char *board;
    const char *token;
    struct trial trial;
    json_t *posted;
    int write_error;
    double deadline;
    bool was_interrupted;

    const char *round;         /* the latest that this rank has seen */
    const char *trusted_round; /* the latest that is known to be of this launch */
    bool leads;
    bool is_calling_roll; /* the last round, which shows who is still there */
    bool knows_who_came;
    json_t *states; /* by rank, null for one that was never heard */
    json_t *lead;   /* as last posted */
};

static const char *new_token(void)
{
    uint64_t number = 0;
    if (getrandom(&number, sizeof(number), GRND_NONBLOCK) != sizeof(number)) {
        number = hash_mix((uint64_t)(seconds_now() * NANOSECONDS_PER_SECOND), (uint64_t)getpid());
    }
    return phrase("%016" PRIx64, number);
}

/* How long a rank that is alive may take to be heard. */
static int answer_seconds(const struct meeting *meeting)
{
    return SHORTEST_ANSWER_SECONDS + meeting->place.size / NOTES_PER_SECOND;
}

static void pause_meeting(const struct meeting *meeting)
{
    uint64_t pause = SHORTEST_PAUSE_MILLISECONDS + (uint64_t)meeting->place.size;
    poll(NULL, 0, (int)min_u64(pause, LONGEST_PAUSE_MILLISECONDS));
}

/* Takes over the reference to the content. */
static bool post_if_changed(struct meeting *meeting, int note, json_t *content, json_t **posted)
{
    bool is_posted = json_equal(content, *posted) ||
                     board_post_note(meeting->board, note, meeting->token, content);
    if (!is_posted) {
        meeting->write_error = errno;
    }
    json_decref(*posted);
    *posted = is_posted ? json_incref(content) : NULL;
    json_decref(content);
    return is_posted;
}

static bool post_state(struct meeting *meeting)
{
    json_t *state = json_deep_copy(meeting->trial.state);
    json_object_set_new(state, "token", json_string(meeting->token));
    json_object_set_new(state, "round", json_string(meeting->round));
    return post_if_changed(meeting, meeting->place.rank, state, &meeting->posted);
}

static void post_lead(struct meeting *meeting, const char *id, int verdict)
{
    json_t *tokens = json_array();
    for (size_t rank = 0; rank < json_array_size(meeting->states); rank++) {
        const char *token = string_field(json_array_get(meeting->states, rank), "token");
        json_array_append_new(tokens, json_string(token));
    }
    json_t *lead = json_pack("{s:s,s:o,s:s,s:i}", "round", meeting->round, "tokens", tokens, "id",
                             id, "verdict", verdict);
    post_if_changed(meeting, LEAD_NOTE, lead, &meeting->lead);
}

static void begin_round(struct meeting *meeting)
{
    meeting->leads = true;
    meeting->round = new_token();
    post_lead(meeting, "", NO_VERDICT);
}

static bool call_roll(struct meeting *meeting)
{
    meeting->knows_who_came = meeting->leads;
    if (meeting->leads) {
        meeting->trusted_round = meeting->round;
    }
    meeting->is_calling_roll = true;
    meeting->deadline = seconds_now() + answer_seconds(meeting);
    begin_round(meeting);
    return meeting->lead != NULL;
}

static void put_off_deadline(struct meeting *meeting, int seconds)
{
    if (meeting->deadline < seconds_now() + seconds) {
        meeting->deadline = seconds_now() + seconds;
    }
}

static int follow(struct meeting *meeting, const json_t *lead)
{
    const char *round = string_field(lead, "round");
    if (lead != NULL && strcmp(round, meeting->round) != 0) {
        meeting->round = phrase("%s", round);
        meeting->leads = false;
        meeting->is_calling_roll = false;
        put_off_deadline(meeting, 2 * answer_seconds(meeting));
    }
    const json_t *tokens = json_object_get(lead, "tokens");
    const char *token = json_string_value(json_array_get(tokens, (size_t)meeting->place.rank));
    if (token == NULL || strcmp(token, meeting->token) != 0) {
        return NO_VERDICT;
    }
    /* The leader may have started later, and its time limit is the one that counts. */
    if (!meeting->leads && meeting->trusted_round == NULL && !meeting->was_interrupted) {
        put_off_deadline(meeting, meeting->seconds + 1);
    }
    meeting->trusted_round = meeting->leads ? meeting->trusted_round : meeting->round;
    trial_give_id(&meeting->trial, string_field(lead, "id"));
    return (int)number_field(lead, "verdict");
}

static void gather_states(struct meeting *meeting)
{
    for (int rank = 0; rank < meeting->place.size; rank++) {
        json_t *state = board_read(meeting->board, rank);
        const char *round = string_field(state, "round");
        bool has_answered = strcmp(round, meeting->round) == 0;
        if (state != NULL && (has_answered || (meeting->trusted_round != NULL &&
                                               strcmp(round, meeting->trusted_round) == 0))) {
            json_object_set_new(state, "is_silent", json_boolean(!has_answered));
            json_array_set(meeting->states, (size_t)rank, state);
        }
        json_decref(state);
    }
}

/* The verdict is printed first: a launcher ends all ranks as soon as one exits with an error. */
static int conclude(struct meeting *meeting)
{
    diagnose_ranks(&(struct roll){.states = meeting->states,
                                  .folder = meeting->folder,
                                  .seconds = meeting->seconds,
                                  .was_interrupted = meeting->was_interrupted,
                                  .has_launcher = meeting->place.has_launcher});
    int verdict = results_end();
    post_lead(meeting, "", verdict);
    double deadline = seconds_now() + LEAVING_ANSWERS * answer_seconds(meeting);
    for (int rank = 0; rank < meeting->place.size; rank++) {
        const json_t *state = json_array_get(meeting->states, (size_t)rank);
        bool is_awaited = rank != meeting->place.rank && is_present(state);
        while (is_awaited && seconds_now() < deadline) {
            board_refresh(meeting->board);
            json_t *note = board_read(meeting->board, rank);
            is_awaited = note != NULL;
            json_decref(note);
            if (is_awaited) {
                pause_briefly();
            }
        }
    }
    remove_tree(meeting->board);
    return verdict;
}

static int lead_meeting(struct meeting *meeting)
{
    gather_states(meeting);
    struct headcount count = count_heads(meeting->states);
    int size = meeting->place.size;
    bool is_settled =
        count.failed + count.done == size ||
        (count.failed > 0 && count.failed + count.ready == size && !meeting->trial.has_given_id);
    bool has_all_answers = count.silent == 0 && (meeting->knows_who_came || count.absent == 0);
    if (meeting->is_calling_roll ? has_all_answers || seconds_now() > meeting->deadline
                                 : is_settled) {
        return conclude(meeting);
    }
    /* Inside NCCL, the others may wait for ever for one that has failed. */
    double soon = seconds_now() + answer_seconds(meeting);
    if (count.failed > 0 && meeting->trial.has_given_id && meeting->deadline > soon) {
        meeting->deadline = soon;
    }
    bool may_join = count.ready == size || meeting->trial.has_given_id;
    post_lead(meeting, may_join ? string_field(json_array_get(meeting->states, 0), "id") : "",
              NO_VERDICT);
    return NO_VERDICT;
}

static int take_turn(struct meeting *meeting)
{
    if (interrupting_signal() != 0 && !meeting->was_interrupted) {
        meeting->was_interrupted = true;
        if (!meeting->is_calling_roll) {
            meeting->deadline = seconds_now() + (meeting->leads ? 0 : 2 * answer_seconds(meeting));
        }
    }
    /* A launcher's signal reaches the probe too, whose death then says nothing of this rank. */
    if (!meeting->was_interrupted) {
        trial_poll(&meeting->trial);
    }
    board_refresh(meeting->board);
    json_t *lead = board_read(meeting->board, LEAD_NOTE);
    int verdict = follow(meeting, lead);
    json_decref(lead);
    if (verdict != NO_VERDICT) {
        return verdict;
    }
    if (!meeting->is_calling_roll && seconds_now() > meeting->deadline && !call_roll(meeting)) {
        return STATUS_TROUBLE;
    }
    post_state(meeting);
    return meeting->leads ? lead_meeting(meeting) : NO_VERDICT;
}

int examine_ranks(const struct examination *examination, const char *folder)
{
    struct meeting meeting = {
        .seconds = examination->seconds, .folder = folder, .token = new_token(), .round = ""};
    if (!find_place(&meeting.place)) {
        return STATUS_TROUBLE;
    }
    meeting.board =
        phrase("%s/.guard-doctor-%u-%016" PRIx64, folder, getuid(), meeting.place.launch);
    meeting.deadline = seconds_now() + meeting.seconds;
    meeting.states = json_array();
    for (int rank = 0; rank < meeting.place.size; rank++) {
        json_array_append_new(meeting.states, json_null());
    }
    trial_begin(&meeting.trial, examination);
    int verdict = post_state(&meeting) ? NO_VERDICT : STATUS_TROUBLE;
    if (meeting.place.rank == 0 && verdict == NO_VERDICT) {
        begin_round(&meeting);
    }
    while (verdict == NO_VERDICT) {
        pause_meeting(&meeting);
        verdict = take_turn(&meeting);
    }
    if (verdict == STATUS_TROUBLE && meeting.write_error != 0) {
        message(
            "rank %d on %s cannot write to %s: %s; pass --dir with a folder that all ranks share",
            meeting.place.rank, string_field(meeting.trial.state, "host"), folder,
            strerror(meeting.write_error));
    }
    board_take_down(meeting.board, meeting.place.rank);
    trial_end(&meeting.trial, verdict == STATUS_CLEAN);
    json_decref(meeting.states);
    json_decref(meeting.posted);
    json_decref(meeting.lead);
    return verdict;
}
