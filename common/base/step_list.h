/* A choice of steps as the user writes it: "all", or numbers and ranges such as "1,3,10-12". */
#ifndef GUARD_STEP_LIST_H
#define GUARD_STEP_LIST_H

#include "common/base/support.h"

bool step_list_is_valid(const char *list);
bool step_list_has(const char *list, uint32_t step);

#endif
