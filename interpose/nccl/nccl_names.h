/* NCCL's types and reductions in the guard's terms. */
#ifndef GUARD_NCCL_NAMES_H
#define GUARD_NCCL_NAMES_H

#include <nccl.h>

#include "common/model/dtype.h"

struct element nccl_element(ncclDataType_t type);
const char *nccl_type_name(ncclDataType_t type);
const char *nccl_reduction_name(ncclRedOp_t reduction);

#endif
