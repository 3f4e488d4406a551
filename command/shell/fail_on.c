#include "command/shell/fail_on.h"

#include "common/base/message.h"

bool take_fail_on(const char *value, void *severity)
{
    for (enum severity each = SEVERITY_ERROR; each < SEVERITY_NOTE; each++) {
        if (strcmp(value, severity_name(each)) == 0) {
            *(enum severity *)severity = each;
            return true;
        }
    }
    message("--fail-on takes error or warning, not '%s'", value);
    return false;
}

bool has_failing_finding(const uint64_t totals[SEVERITY_COUNT], enum severity fail_on)
{
    return totals[SEVERITY_ERROR] > 0 || totals[fail_on] > 0;
}
