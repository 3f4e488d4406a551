/* Whether the driver loads, starts and has a GPU. */
#include <stdlib.h>
#include <string.h>

#include "command/doctor/checks/checks.h"
#include "command/doctor/probes/probes.h"

static const char LOOK_AT_DRIVER[] =
    "see what nvidia-smi and the kernel's log (Xid lines) say; the node may need a reboot";

const char *driver_fix(int code)
{
    const char *visible = getenv("CUDA_VISIBLE_DEVICES");
    switch (code) {
    case CUDA_ERROR_STUB_LIBRARY:
        return "that is a toolkit's stub, which is only for linking: take its folder off "
               "LD_LIBRARY_PATH, or remove the link to it";
    case CUDA_ERROR_NO_DEVICE:
    case CUDA_ERROR_INVALID_DEVICE:
        return visible != NULL
                   ? phrase("CUDA_VISIBLE_DEVICES is '%s': name GPUs that exist, or unset it",
                            visible)
                   : "run on a node with a GPU, and ask for one (srun --gpus, docker run --gpus)";
    case CUDA_ERROR_SYSTEM_DRIVER_MISMATCH:
        return "the library and the kernel module are of different releases: reboot after a driver "
               "upgrade, or take an old cuda-compat folder off LD_LIBRARY_PATH";
    case CUDA_ERROR_COMPAT_NOT_SUPPORTED_ON_DEVICE:
        return "this GPU cannot use the cuda-compat package: take its folder off LD_LIBRARY_PATH";
    case CUDA_ERROR_SYSTEM_NOT_READY:
        return "on a machine with NVSwitch, start nvidia-fabricmanager, of the driver's release";
    case CUDA_ERROR_OUT_OF_MEMORY:
    case CUDA_ERROR_DEVICE_UNAVAILABLE:
        return "look in nvidia-smi for another process that holds this GPU";
    default:
        return LOOK_AT_DRIVER;
    }
}

/* Runs of one model are counted. */
static const char *gpu_list(const json_t *gpus)
{
    const char *list = "";
    size_t run = 0;
    for (size_t i = 0; i < json_array_size(gpus); i++) {
        const char *name = string_field(json_array_get(gpus, i), "name");
        run++;
        if (strcmp(name, string_field(json_array_get(gpus, i + 1), "name")) != 0) {
            list = listed(list, phrase("%zu x %s", run, name));
            run = 0;
        }
    }
    return list;
}

void check_driver(struct examination *examination)
{
    const int major_unit = 1000;
    const int minor_unit = 10;
    struct child probe;
    start_probe(&probe, "driver", NULL, NULL);
    child_finish(&probe, examination->seconds);
    const char *path = string_field(probe.facts, "driver_path");
    const char *error = string_field(probe.facts, "error");
    int code = (int)number_field(probe.facts, "driver_code");
    int error_code = (int)number_field(probe.facts, "code");
    if (error_code != CUDA_ERROR_STUB_LIBRARY) {
        examination->driver =
            (struct version){code / major_unit, code % major_unit / minor_unit, 0};
    }
    examination->gpus = json_incref(json_object_get(probe.facts, "gpus"));

    if (examination->gpus != NULL) {
        add_result(RESULT_OK, NULL, "%s, for %s, with %s", path, cuda_name(examination->driver),
                   gpu_list(examination->gpus));
    } else if (error[0] == '\0') {
        add_result(RESULT_PROBLEM, LOOK_AT_DRIVER, "a program that only starts the driver %s",
                   child_ending(&probe));
    } else if (path[0] == '\0') {
        add_result(RESULT_PROBLEM,
                   "run on a node with NVIDIA's driver, as with 'srun --gpus 1 guard doctor'; a "
                   "container needs --gpus or --nv. 'guard doctor --sim' needs no GPU",
                   "no driver: %s", error);
    } else {
        add_result(RESULT_PROBLEM, driver_fix(error_code), "%s has no GPU to offer: %s", path,
                   error);
    }
    child_free(&probe);
}
