#ifndef TESTS_PEAK_H
#define TESTS_PEAK_H

/* The largest that this process has been in memory. */
unsigned long long peak_resident_bytes(void);

#endif
