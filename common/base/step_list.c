#include "common/base/step_list.h"

#include <stdlib.h>
#include <string.h>

#define BLANKS " \t"

static bool take_step(const char **rest, uint32_t *step)
{
    const char *start = *rest + strspn(*rest, BLANKS);
    if (*start < '0' || *start > '9') {
        return false;
    }
    char *end = NULL;
    unsigned long long number = strtoull(start, &end, DECIMAL);
    *step = (uint32_t)number;
    *rest = end + strspn(end, BLANKS);
    return number <= UINT32_MAX;
}

static bool take_mark(const char **rest, char mark)
{
    if (**rest != mark) {
        return false;
    }
    (*rest)++;
    return true;
}

/* Returns whether the list is valid. */
static bool search(const char *rest, uint32_t step, bool *is_found)
{
    *is_found = strcasecmp(rest, "all") == 0;
    if (*is_found) {
        return true;
    }
    do {
        uint32_t first = 0;
        if (!take_step(&rest, &first)) {
            return false;
        }
        uint32_t last = first;
        if (take_mark(&rest, '-') && (!take_step(&rest, &last) || last < first)) {
            return false;
        }
        *is_found = *is_found || (first <= step && step <= last);
    } while (take_mark(&rest, ','));
    return *rest == '\0';
}

bool step_list_is_valid(const char *list)
{
    bool is_found = false;
    return search(list, 0, &is_found);
}

bool step_list_has(const char *list, uint32_t step)
{
    bool is_found = false;
    return search(list, step, &is_found) && is_found;
}
