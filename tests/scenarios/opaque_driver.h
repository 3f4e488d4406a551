/* Stand-ins for the driver's functions that the simulator refuses. Each only writes one float. */
#ifndef TESTS_OPAQUE_DRIVER_H
#define TESTS_OPAQUE_DRIVER_H

void opaque_calls_will_write(float *target, float value);

#endif
