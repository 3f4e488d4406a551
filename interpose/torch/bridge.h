/* What the Python companion calls, through ctypes. companion/libguard_bridge.py declares the same.
 */
#ifndef GUARD_BRIDGE_H
#define GUARD_BRIDGE_H

#include "common/base/support.h"

/* The address of the function of that name, or the value of that constant; 0 if there is none. */
uint64_t bridge_look_up(const char *name);

#endif
