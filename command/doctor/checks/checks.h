/* The checks of one machine. Each may use what those before it have learnt. */
#ifndef GUARD_DOCTOR_CHECKS_H
#define GUARD_DOCTOR_CHECKS_H

#include "command/doctor/probes/surroundings.h"

#define SET_TMPDIR "set TMPDIR to a folder that you can write to"

/* All zero when it is not known. */
struct version {
    int major;
    int minor;
    int patch;
};

struct examination {
    const char *python; /* NULL if there is none */
    int seconds;        /* for each child */
    bool simulates;
    const char *user_preloads;
    const char *guard_preload; /* a setting, or NULL */
    const char *scratch;       /* a folder, or NULL */

    struct version driver;
    json_t *gpus;  /* each with name, major and minor; NULL if the driver gave none */
    json_t *torch; /* the facts of inquiry.py; NULL unless a PyTorch for CUDA was imported */
    struct version torch_cuda;
    const char *nvcc; /* the one that builds extensions, if it runs */
    struct version nvcc_version;
};

void check_driver(struct examination *examination);
void check_pytorch(struct examination *examination);
void check_library_path(struct examination *examination);
void check_toolkit(struct examination *examination);
void check_compiler(struct examination *examination);
void check_architecture(struct examination *examination);
void check_arch_list(struct examination *examination);
void check_nccl(struct examination *examination);
void check_preloads(struct examination *examination);
void check_guard(struct examination *examination);
void check_hooks(struct examination *examination);

/* How grave it is that nvcc builds no extension. Few PyTorch jobs build one, but DeepSpeed does. */
enum result result_of_failing_builds(const struct examination *examination);

/* What to do about an error of the driver. */
const char *driver_fix(int code);

/* Why an inquiry that has ended gave no PyTorch, or NULL if it did or none is installed. */
const char *import_failure(const struct child *inquiry, const char *python);

struct version version_from(const char *text);
struct version nccl_version_from(json_int_t code);
bool is_older(struct version one, struct version other); /* by major and minor */
const char *cuda_name(struct version version);
const char *nccl_name(struct version version);

#endif
