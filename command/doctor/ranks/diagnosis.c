#include "command/doctor/ranks/diagnosis.h"

#include <string.h>

#include "command/doctor/checks/checks.h"
#include "command/doctor/probes/probes.h"
#include "command/ranks/rank_list.h"

enum {
    MAX_RUNS_NAMED = 16
};

static const char *const ACTIVITIES[STAGE_COUNT] = {
    [STAGE_PYTORCH] = "importing PyTorch",
    [STAGE_DRIVER] = "starting the driver",
    [STAGE_ALLOCATING] = "allocating GPU memory",
    [STAGE_LOADING_NCCL] = "loading NCCL",
    [STAGE_READY] = "waiting for the others",
    [STAGE_JOINING] = "joining the communicator",
    [STAGE_ENQUEUEING] = "starting the all-reduce",
    [STAGE_REDUCING] = "running the all-reduce",
    [STAGE_DONE] = "finishing",
};

static const char LOOK_AT_NODE[] = "run 'guard doctor' on that node";
static const char LOOK_AT_NETWORK[] =
    "run again with NCCL_DEBUG=INFO and NCCL_DEBUG_FILE=nccl.%h.%p.log; check NCCL_SOCKET_IFNAME, "
    "the firewall and the size of /dev/shm; NCCL_P2P_DISABLE=1 or NCCL_IB_DISABLE=1 shows whether "
    "that link is at fault";

static enum stage stage_of(const json_t *state)
{
    return (enum stage)min_u64((uint64_t)number_field(state, "stage"), STAGE_DONE);
}

static bool has_failed(const json_t *state)
{
    return has_field(state, "error");
}

static bool is_silent(const json_t *state)
{
    return flag_field(state, "is_silent");
}

bool is_present(const json_t *state)
{
    return json_is_object(state) && !is_silent(state);
}

struct headcount count_heads(const json_t *states)
{
    struct headcount count = {0};
    for (size_t rank = 0; rank < json_array_size(states); rank++) {
        const json_t *state = json_array_get(states, rank);
        bool is_well = is_present(state) && !has_failed(state);
        count.absent += !json_is_object(state);
        count.silent += is_silent(state);
        count.failed += is_present(state) && has_failed(state);
        count.ready += is_well && stage_of(state) == STAGE_READY;
        count.done += is_well && stage_of(state) == STAGE_DONE;
    }
    return count;
}

static const char *host_of(const struct roll *roll, const json_t *ranks, size_t index)
{
    size_t rank = (size_t)number_at(ranks, index);
    return string_field(json_array_get(roll->states, rank), "host");
}

/* As in "ranks 0-3 on a, 9 on b". */
static const char *name_ranks(const struct roll *roll, const json_t *ranks)
{
    const char *names = "";
    size_t count = json_array_size(ranks);
    size_t start = 0;
    for (int runs = 0; start < count && runs < MAX_RUNS_NAMED; runs++) {
        const char *host = host_of(roll, ranks, start);
        json_int_t first = number_at(ranks, start);
        json_int_t last = first;
        for (start++; start < count; start++) {
            if (number_at(ranks, start) != last + 1 ||
                strcmp(host_of(roll, ranks, start), host) != 0) {
                break;
            }
            last++;
        }
        names = listed(names, phrase("%lld%s%s%s", first, last > first ? phrase("-%lld", last) : "",
                                     host[0] != '\0' ? " on " : "", host));
    }
    return phrase("rank%s %s%s", count > 1 ? "s" : "", names,
                  start < count ? phrase(" and %zu more", count - start) : "");
}

/* What is to be said of one rank: nothing, if the words are NULL. */
struct remark {
    const char *words;
    const char *fix;
};

typedef struct remark remark_maker(const struct roll *roll, const json_t *state);

/* Ranks with the same remark share a line. Returns how many lines that makes. */
static size_t remark_on_ranks(const struct roll *roll, enum result result, remark_maker *make)
{
    json_t *groups = json_object();
    for (size_t rank = 0; rank < json_array_size(roll->states); rank++) {
        const char *words = make(roll, json_array_get(roll->states, rank)).words;
        if (words != NULL) {
            rank_list_add(groups, words, (int)rank);
        }
    }
    const char *words = NULL;
    json_t *ranks = NULL;
    json_object_foreach(groups, words, ranks)
    {
        size_t first = (size_t)number_at(ranks, 0);
        add_result(result, make(roll, json_array_get(roll->states, first)).fix, "%s: %s",
                   name_ranks(roll, ranks), words);
        set_result_ranks(ranks);
    }
    size_t lines = json_object_size(groups);
    json_decref(groups);
    return lines;
}

static const char *time_given(const struct roll *roll)
{
    return roll->was_interrupted ? "when the check was stopped"
                                 : phrase("after %d s", roll->seconds);
}

static struct remark absence(const struct roll *roll, const json_t *state)
{
    if (json_is_object(state)) {
        return (struct remark){0};
    }
    return (struct remark){
        phrase("not started %s", time_given(roll)),
        phrase(
            "look in the launcher's output for why. If it did start, it does not share the folder "
            "'%s' (pass --dir), or has another MASTER_ADDR",
            roll->folder)};
}

static struct remark silence(const struct roll *roll, const json_t *state)
{
    (void)roll;
    if (!is_silent(state)) {
        return (struct remark){0};
    }
    return (struct remark){
        phrase("stopped answering; last seen %s", ACTIVITIES[stage_of(state)]),
        "it was killed or its node froze: look in the launcher's output and the kernel's log"};
}

static struct remark any_failure(const struct roll *roll, const json_t *state)
{
    (void)roll;
    if (!is_present(state) || !has_failed(state)) {
        return (struct remark){0};
    }
    enum stage stage = stage_of(state);
    int code = (int)number_field(state, "code");
    const char *fix = stage > STAGE_READY ? LOOK_AT_NETWORK : LOOK_AT_NODE;
    return (struct remark){phrase("failed %s: %s", ACTIVITIES[stage], string_field(state, "error")),
                           code != 0 ? driver_fix(code) : fix};
}

static struct remark own_failure(const struct roll *roll, const json_t *state)
{
    return flag_field(state, "blames_peer") ? (struct remark){0} : any_failure(roll, state);
}

static struct remark hang(const struct roll *roll, const json_t *state, const char *fix)
{
    return (struct remark){phrase("still %s %s", ACTIVITIES[stage_of(state)], time_given(roll)),
                           fix};
}

/* Before it is ready, a rank waits for no other. */
static struct remark lone_hang(const struct roll *roll, const json_t *state)
{
    if (!is_present(state) || has_failed(state) || stage_of(state) >= STAGE_READY) {
        return (struct remark){0};
    }
    return hang(roll, state,
                "run 'guard doctor' on that node; if it is only slow, raise --timeout");
}

static struct remark hindmost_hang(const struct roll *roll, const json_t *state)
{
    return stage_of(state) == roll->hindmost ? hang(roll, state, LOOK_AT_NETWORK)
                                             : (struct remark){0};
}

static struct remark borrowed_library(const struct roll *roll, const json_t *state)
{
    (void)roll;
    const char *origin = string_field(state, "origin");
    if (origin[0] == '\0' || number_field(state, "nccl_code") == 0) {
        return (struct remark){0};
    }
    return (struct remark){
        phrase("%s, so the loader's NCCL was tried in place of PyTorch's", origin),
        "pass --python with the job's Python"};
}

static struct remark other_release(const struct roll *roll, const json_t *state)
{
    json_int_t first = number_field(json_array_get(roll->states, 0), "nccl_code");
    json_int_t own = number_field(state, "nccl_code");
    if (first == 0 || own == 0 || own == first) {
        return (struct remark){0};
    }
    return (struct remark){phrase("%s is %s, but rank 0 has %s", string_field(state, "nccl_path"),
                                  nccl_name(nccl_version_from(own)),
                                  nccl_name(nccl_version_from(first))),
                           "give every node the same environment"};
}

static size_t remark_on_shared_gpus(const struct roll *roll)
{
    json_t *users = json_object();
    json_t *sharers = json_array();
    for (int pass = 0; pass < 2; pass++) {
        for (size_t rank = 0; rank < json_array_size(roll->states); rank++) {
            const json_t *state = json_array_get(roll->states, rank);
            const char *gpu =
                phrase("%s %s", string_field(state, "host"), string_field(state, "uuid"));
            if (pass == 0 && has_field(state, "uuid")) {
                add_to_field(users, gpu, 1);
            } else if (pass == 1 && number_field(users, gpu) > 1) {
                json_array_append_new(sharers, json_integer((json_int_t)rank));
            }
        }
    }
    size_t lines = json_array_size(sharers) > 0;
    if (lines > 0) {
        add_result(RESULT_PROBLEM,
                   "start no more ranks on a node than it has GPUs, and check CUDA_VISIBLE_DEVICES",
                   "%s: on one GPU with another rank, which NCCL refuses",
                   name_ranks(roll, sharers));
        set_result_ranks(sharers);
    }
    json_decref(users);
    json_decref(sharers);
    return lines;
}

static void name_causes(struct roll roll)
{
    enum stage foremost = STAGE_PYTORCH;
    roll.hindmost = STAGE_DONE;
    for (size_t rank = 0; rank < json_array_size(roll.states); rank++) {
        enum stage stage = stage_of(json_array_get(roll.states, rank));
        roll.hindmost = stage < roll.hindmost ? stage : roll.hindmost;
        foremost = stage > foremost ? stage : foremost;
    }
    size_t lines = remark_on_ranks(&roll, RESULT_PROBLEM, absence);
    lines += remark_on_ranks(&roll, RESULT_PROBLEM, silence);
    lines += remark_on_ranks(&roll, RESULT_PROBLEM, lone_hang);
    if (foremost == STAGE_JOINING && remark_on_shared_gpus(&roll) > 0) {
        return;
    }
    lines += remark_on_ranks(&roll, RESULT_PROBLEM, own_failure);
    if (lines > 0 || remark_on_ranks(&roll, RESULT_PROBLEM, any_failure) > 0) {
        return;
    }
    if (roll.hindmost == foremost && json_array_size(roll.states) > 1) {
        add_result(RESULT_PROBLEM, LOOK_AT_NETWORK,
                   "every rank was still %s %s, so none can be singled out", ACTIVITIES[foremost],
                   time_given(&roll));
    } else {
        remark_on_ranks(&roll, RESULT_PROBLEM, hindmost_hang);
    }
}

void diagnose_ranks(const struct roll *roll)
{
    size_t size = json_array_size(roll->states);
    const json_t *first = json_array_get(roll->states, 0);
    begin_check("ranks");
    if ((size_t)count_heads(roll->states).done == size) {
        add_result(RESULT_OK, NULL,
                   "%zu rank%s allocated and all-reduced to the right sum with %s, %s", size,
                   size > 1 ? "s" : "",
                   nccl_name(nccl_version_from(number_field(first, "nccl_code"))),
                   string_field(first, "nccl_path"));
    } else {
        name_causes(*roll);
    }
    if (!roll->has_launcher) {
        add_result(RESULT_UNCHECKED, "run it with srun, mpirun, torchrun or deepspeed",
                   "no launcher started this, so there were no other ranks to reach");
    }
    begin_check("nccl");
    remark_on_ranks(roll, RESULT_WARNING, other_release);
    remark_on_ranks(roll, RESULT_UNCHECKED, borrowed_library);
}
