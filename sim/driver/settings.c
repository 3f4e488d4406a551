/* The SIM_* variables, read once, when the driver is first called. */
#include "sim/driver/driver.h"
#include "sim/driver/plant.h"

#include <ctype.h>
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

enum {
    OLDEST_DRIVER = 12000,
    NEWEST_DRIVER = 13000,
    OLDEST_ARCHITECTURE = 70,
    NEWEST_ARCHITECTURE = 121,
    /*
     * PyTorch carries PTX for sm_120 alone. On sm_90 and sm_100 its host code picks kernels that
     * are empty in that PTX. PTX for any older device runs on this one.
     */
    DEFAULT_ARCHITECTURE = 120,
    DEFAULT_QUEUE_DEPTH = 1024,
    LOG_PERMISSIONS = 0666,
};

static struct settings values = {
    .are_valid = true,
    .gpus = 1,
    .architecture = DEFAULT_ARCHITECTURE,
    .driver_version = NEWEST_DRIVER,
    .queue_depth = DEFAULT_QUEUE_DEPTH,
    .call_log = -1,
    .touch_log = -1,
};

static const char *variable(const char *name)
{
    const char *text = getenv(name);
    return text != NULL && *text != '\0' ? text : NULL;
}

bool parse_number(const char *text, uint64_t *number)
{
    char *end = NULL;
    errno = 0;
    *number = strtoull(text, &end, 10);
    return isdigit((unsigned char)*text) && *end == '\0' && errno == 0;
}

static void read_number(const char *name, int least, int most, int *value)
{
    const char *text = variable(name);
    uint64_t number = 0;
    if (text == NULL) {
        return;
    }
    if (parse_number(text, &number) && number >= (uint64_t)least && number <= (uint64_t)most) {
        *value = (int)number;
    } else {
        sim_say("%s=%s: expected a number from %d to %d", name, text, least, most);
        values.are_valid = false;
    }
}

/* With any other number, each stream has a queue of its own. */
static void read_connections(void)
{
    const char *text = variable("CUDA_DEVICE_MAX_CONNECTIONS");
    uint64_t count = 0;
    values.has_single_queue = text != NULL && parse_number(text, &count) && count == 1;
}

static void read_schedule(void)
{
    static const char seed_prefix[] = "seed:";
    const size_t prefix_length = sizeof seed_prefix - 1;
    const char *text = variable("SIM_SCHEDULE");
    if (text == NULL || strcmp(text, "lazy") == 0) {
        values.schedule = SCHEDULE_LAZY;
    } else if (strcmp(text, "eager") == 0) {
        values.schedule = SCHEDULE_EAGER;
    } else if (strncmp(text, seed_prefix, prefix_length) == 0 &&
               parse_number(text + prefix_length, &values.seed)) {
        values.schedule = SCHEDULE_SEEDED;
    } else {
        sim_say("SIM_SCHEDULE=%s: expected eager, lazy or seed:N", text);
        values.are_valid = false;
    }
}

static void read_kernels(void)
{
    const char *text = variable("SIM_KERNELS");
    if (text == NULL || strcmp(text, "auto") == 0) {
        values.kernels = KERNELS_AUTO;
    } else if (strcmp(text, "run") == 0) {
        values.kernels = KERNELS_RUN;
    } else if (strcmp(text, "skip") == 0) {
        values.kernels = KERNELS_SKIP;
    } else {
        sim_say("SIM_KERNELS=%s: expected auto, run or skip", text);
        values.are_valid = false;
    }
}

static void read_stand_ins(void)
{
    const char *path = variable("SIM_STAND_INS");
    if (path == NULL) {
        return;
    }
    void *library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    values.stand_ins = library != NULL ? dlsym(library, "sim_stand_ins") : NULL;
    if (values.stand_ins == NULL) {
        sim_say("SIM_STAND_INS=%s: expected a library that exports sim_stand_ins: %s", path,
                dlerror());
        values.are_valid = false;
    }
}

const struct sim_stand_in *stand_in_for(const char *kernel)
{
    const struct sim_stand_in *row = settings()->stand_ins;
    for (; row != NULL && row->kernel != NULL; row++) {
        if (strcmp(row->kernel, kernel) == 0) {
            return row;
        }
    }
    return NULL;
}

static void read_plant(void)
{
    const char *text = variable("SIM_PLANT");
    if (text != NULL && !plant_choose(text)) {
        values.are_valid = false;
    }
}

static void open_log(const char *name, int *descriptor)
{
    const char *path = variable(name);
    if (path == NULL) {
        return;
    }
    *descriptor = open(path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, LOG_PERMISSIONS);
    if (*descriptor < 0) {
        sim_say("%s=%s: cannot open it: %s", name, path, strerror(errno));
        values.are_valid = false;
    }
}

static void read_all(void)
{
    read_number("SIM_GPUS", 0, MAX_DEVICES, &values.gpus);
    read_number("SIM_DRIVER_VERSION", OLDEST_DRIVER, NEWEST_DRIVER, &values.driver_version);
    read_number("SIM_ARCH", OLDEST_ARCHITECTURE, NEWEST_ARCHITECTURE, &values.architecture);
    read_number("SIM_QUEUE_DEPTH", 1, INT_MAX, &values.queue_depth);
    read_connections();
    read_schedule();
    read_kernels();
    read_stand_ins();
    read_plant();
    open_log("SIM_CALL_LOG", &values.call_log);
    open_log("SIM_TOUCH_LOG", &values.touch_log);
}

const struct settings *settings(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, read_all);
    return &values;
}
