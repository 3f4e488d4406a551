/* One step of work that is due, under SIM_KERNELS, SIM_TOUCH_LOG and SIM_PLANT. */
#ifndef SIM_DRIVER_EXECUTE_H
#define SIM_DRIVER_EXECUTE_H

#include "sim/driver/schedule.h"

extern struct work *running_work;

/* CUDA_ERROR_NOT_READY if the work is blocked, and needs another step. */
CUresult execute_step(struct work *work);

#endif
