/* A library with a copy of NVTX of its own. */
#include <nvtx3/nvToolsExt.h>

__attribute__((visibility("default"))) void within_range(void (*work)(void))
{
    nvtxRangePushA("library");
    work();
    nvtxRangePop();
}
