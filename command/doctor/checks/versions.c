#include <limits.h>
#include <stdlib.h>

#include "command/doctor/checks/checks.h"

struct version version_from(const char *text)
{
    int parts[3] = {0};
    for (size_t i = 0; i < COUNT_OF(parts); i++) {
        char *end = NULL;
        long part = strtol(text, &end, DECIMAL);
        if (part < 0 || part > INT_MAX) {
            return (struct version){0};
        }
        parts[i] = (int)part;
        if (*end != '.') {
            break;
        }
        text = end + 1;
    }
    return (struct version){parts[0], parts[1], parts[2]};
}

/* Up to 2.8, NCCL gave the minor version one digit. */
struct version nccl_version_from(json_int_t code)
{
    const int minor_unit = 100;
    const int short_major_unit = 1000;
    const int long_major_unit = 10000;
    int major_unit = code < long_major_unit ? short_major_unit : long_major_unit;
    return (struct version){(int)(code / major_unit), (int)(code % major_unit / minor_unit),
                            (int)(code % minor_unit)};
}

bool is_older(struct version one, struct version other)
{
    return one.major != other.major ? one.major < other.major : one.minor < other.minor;
}

const char *cuda_name(struct version version)
{
    return phrase("CUDA %d.%d", version.major, version.minor);
}

const char *nccl_name(struct version version)
{
    return phrase("NCCL %d.%d.%d", version.major, version.minor, version.patch);
}
