/* SIM_PLANT: a NaN or an inf that one chosen launch writes in place of one of its results. */
#ifndef SIM_DRIVER_PLANT_H
#define SIM_DRIVER_PLANT_H

#include "sim/driver/task.h"

/* False, with a message, if the text is not NAME:RUN:OFFSET:TYPE:VALUE or an absolute path. */
bool plant_choose(const char *text);
bool plant_is_chosen(void);

/* These two go around each run of a kernel, or of a library call's last kernel. */
void plant_before_launch(const char *name);
/* An error if this is the chosen launch, and it did not write the chosen bytes. */
CUresult plant_after_launch(void);
/* True between them for the chosen launch, whose writes must then be gathered. */
bool plant_is_due(void);
/* For a kernel that will go on later: whether it is the chosen one is kept with it. */
bool plant_set_aside(void);
void plant_take_back(bool was_due);

#endif
