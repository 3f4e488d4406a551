/* What each attribute of a cuDNN operation means for the memory that the operation touches. */
#ifndef GUARD_CUDNN_ROLES_H
#define GUARD_CUDNN_ROLES_H

#include <cudnn.h>

enum role {
    ROLE_UNKNOWN, /* newer than the table, or makes extents depend on device data */
    ROLE_NONE,    /* does not bear on memory */
    ROLE_INPUT,
    ROLE_SECOND_INPUT, /* of a pointwise operation */
    ROLE_OUTPUT,
    ROLE_BLENDED_OUTPUT, /* also read, unless beta is 0 */
    ROLE_MOMENT,         /* a norm's: written in training, read in inference */
    ROLE_BETA,
    ROLE_SECOND_SCALE,
    ROLE_PHASE,
    ROLE_POINTWISE_SETTINGS,
};

enum role role_of(cudnnBackendAttributeName_t attribute);

/* What reports call a graph that is built around such an operation, or NULL. */
const char *name_of_operation(cudnnBackendDescriptorType_t type);

#endif
