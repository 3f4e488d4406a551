#include "tests/bench/peak.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "tests/scenarios/scenario.h"

enum {
    LINE_SIZE = 256,
    DECIMAL = 10,
    KILOBYTE = 1024
};

/* Not from getrusage, whose peak a child inherits from its parent. */
unsigned long long peak_resident_bytes(void)
{
    static const char FIELD[] = "VmHWM:";
    FILE *status = fopen("/proc/self/status", "r");
    EXPECT(status != NULL);
    char line[LINE_SIZE];
    do {
        EXPECT(fgets(line, sizeof(line), status) != NULL);
    } while (strncmp(line, FIELD, strlen(FIELD)) != 0);
    fclose(status);
    return strtoull(line + strlen(FIELD), NULL, DECIMAL) * KILOBYTE;
}
