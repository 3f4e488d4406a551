/* The parameters of the job's modules, by where they lie. */
#ifndef GUARD_PARAMETERS_H
#define GUARD_PARAMETERS_H

#include "common/model/event.h"

/* It replaces those that it overlaps. The name is copied. */
void parameters_add(struct model_parameter parameter);

/*
 * The one that lies there now, whose name lives as long as the process. With none, the name is
 * NULL. The site, unless it is NULL, is where its buffer must have been allocated.
 */
struct model_parameter parameter_at(uint64_t address, const struct site *site);

/* Whether a tensor of that shape could be some parameter's gradient. */
bool parameters_have_shape(const struct shape *shape);

/* Whether some parameter has that many rows, or is a vector of that length. */
bool parameters_have_width(uint64_t width);

#endif
