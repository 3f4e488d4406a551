#include "interpose/regions.h"

static _Thread_local struct region current;

struct region region_here(void)
{
    return current;
}
