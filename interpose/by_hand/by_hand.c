#include "interpose/by_hand/by_hand.h"

#include <errno.h>

#include "common/base/escape.h"
#include "interpose/by_hand/answers.h"
#include "interpose/by_hand/checks.h"
#include "interpose/callsite/regions.h"
#include "interpose/callsite/steps.h"
#include "interpose/core/stage.h"

static void serve(int kind, const char *text, const void *detail)
{
    const struct region_key by_hand = {.kind = REGION_BY_HAND};
    switch (kind) {
    case LIBGUARD_CHECK:
        check_array(text, detail);
        break;
    case LIBGUARD_SKIP_CHECK:
        check_skip(text, detail);
        break;
    case LIBGUARD_STEP:
        step_begin_by_hand(detail);
        break;
    case LIBGUARD_REGION_BEGIN:
        region_open(by_hand, text);
        break;
    case LIBGUARD_REGION_END:
        region_close(by_hand);
        break;
    case LIBGUARD_IGNORE_BEGIN:
        region_begin_ignoring();
        break;
    case LIBGUARD_IGNORE_END:
        region_end_ignoring();
        break;
    case LIBGUARD_FINDINGS:
        answer_findings(detail);
        break;
    case LIBGUARD_METRICS:
        answer_metrics(detail);
        break;
    default:
        break;
    }
}

void by_hand_serve(int kind, const char *text, const void *detail)
{
    int job_errno = errno;
    if (guard_is_enabled()) {
        ESCAPABLE(serve(kind, text, detail));
    }
    errno = job_errno;
}

/* For Python's ctypes. */
EXPORTED libguard_entry libguard_request __attribute__((alias("by_hand_serve")));
