#include "command/doctor/ranks/place.h"

#include <string.h>
#include <unistd.h>

#include "command/doctor/probes/surroundings.h"
#include "common/base/message.h"
#include "report/identity.h"

enum {
    MAX_RANKS = 1 << 20
};

/* The nodes of one torchrun job may each run in a step of their own, but have one master. */
static uint64_t launch_of(const struct identity *identity)
{
    const char *master = variable("MASTER_ADDR");
    uint64_t hash = hash_mix((uint64_t)identity->restarts, (uint64_t)identity->world_size);
    if (master != NULL && strcmp(identity->rank_source, "RANK") == 0) {
        return hash_mix(hash_string(hash, master), (uint64_t)identity->master_port);
    }
    return hash_string(hash, identity->launch_id);
}

bool find_place(struct place *place)
{
    struct identity identity = identity_now((struct membership){0});
    if (identity.rank == 0 && identity.world_size == IDENTITY_UNKNOWN) {
        *place = (struct place){.size = 1, .launch = hash_mix(0, (uint64_t)getpid())};
        return true;
    }
    if (identity.world_size == IDENTITY_UNKNOWN || identity.world_size > MAX_RANKS) {
        message("%s is %d, but the launcher gives no number of ranks that fits it",
                identity.rank_source, identity.rank);
        return false;
    }
    *place = (struct place){
        .rank = identity.rank,
        .size = identity.world_size,
        .local_rank = identity.local_rank != IDENTITY_UNKNOWN ? identity.local_rank : identity.rank,
        .has_launcher = true,
        .launch = launch_of(&identity),
    };
    return true;
}
