/* Checks that the job asks for. Nothing that it passes is trusted to be scannable. */
#ifndef GUARD_CHECKS_H
#define GUARD_CHECKS_H

struct libguard_array;

void check_array(const char *label, const struct libguard_array *array);

/* Counts a check that cannot be made, and says why the first time. */
void check_skip(const char *label, const char *reason);

#endif
