/* Where findings are cut short, a flood of one kind must not hide another. */
#ifndef GUARD_VARIETY_H
#define GUARD_VARIETY_H

#include "command/logs/fields.h"
#include "common/containers/table.h"

/* Of its severity, among those that were asked about with this table. Free its slots afterwards. */
static inline bool is_first_of_kind(struct table *seen, const json_t *finding)
{
    uint64_t key = hash_field(hash_field(0, finding, "severity"), finding, "kind");
    bool is_first = table_get(seen, key) == NULL;
    table_put(seen, key, seen);
    return is_first;
}

#endif
