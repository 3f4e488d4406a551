/* Whether PyTorch, and the extensions that it would build, hold code that each GPU can run. */
#include <stdlib.h>
#include <string.h>

#include "command/doctor/checks/checks.h"

/* From the worst to the best. */
enum fit {
    FIT_NONE,
    FIT_PTX,
    FIT_MACHINE_CODE
};

/* As in sm_86, sm_90a or compute_100f. */
struct target {
    bool is_ptx;
    struct version capability;
    char suffix;
};

static struct target target_from(const char *name)
{
    const char *digits = name + strcspn(name, "0123456789");
    char *end = NULL;
    int number = (int)strtol(digits, &end, DECIMAL);
    return (struct target){name[0] == 'c', {number / DECIMAL, number % DECIMAL, 0}, *end};
}

/*
 * Machine code runs on later GPUs of its major version, and PTX on all later ones. The suffix "a"
 * keeps either to one capability, and "f" to one major version.
 */
static bool runs_on(struct target target, struct version gpu)
{
    if (target.capability.major == 0 || is_older(gpu, target.capability)) {
        return false;
    }
    if (target.suffix == 'a') {
        return !is_older(target.capability, gpu);
    }
    return gpu.major == target.capability.major || (target.is_ptx && target.suffix != 'f');
}

static enum fit fit_of(const char *targets, struct version gpu)
{
    enum fit best = FIT_NONE;
    while (targets != NULL) {
        struct target target = target_from(next_entry(&targets, " "));
        enum fit fit = target.is_ptx ? FIT_PTX : FIT_MACHINE_CODE;
        if (runs_on(target, gpu) && fit > best) {
            best = fit;
        }
    }
    return best;
}

static struct version capability_of(const json_t *gpus, size_t index)
{
    const json_t *gpu = json_array_get(gpus, index);
    return (struct version){(int)number_field(gpu, "major"), (int)number_field(gpu, "minor"), 0};
}

static const char *target_name(struct version capability)
{
    return phrase("sm_%d%d", capability.major, capability.minor);
}

static bool is_first_of_its_kind(const json_t *gpus, size_t index)
{
    struct version own = capability_of(gpus, index);
    for (size_t i = 0; i < index; i++) {
        if (capability_of(gpus, i).major == own.major &&
            capability_of(gpus, i).minor == own.minor) {
            return false;
        }
    }
    return true;
}

/* Code that is built for a list of targets. */
struct code {
    const char *owner;
    const char *targets;
    struct version toolkit;
    const char *remedy; /* to be followed by a capability */
};

static void check_fit(const struct examination *examination, const struct code *code, size_t index)
{
    struct version gpu = capability_of(examination->gpus, index);
    const char *name = phrase("GPU %zu (%s)", index, target_name(gpu));
    const char *fix = phrase("%s %d.%d", code->remedy, gpu.major, gpu.minor);
    enum fit fit = fit_of(code->targets, gpu);
    if (fit == FIT_MACHINE_CODE) {
        add_result(RESULT_OK, NULL, "%s machine code for %s", code->owner, name);
    } else if (fit == FIT_NONE) {
        add_result(RESULT_PROBLEM, fix, "%s no code that %s can run, only %s", code->owner, name,
                   code->targets);
    } else if (is_older(examination->driver, code->toolkit)) {
        add_result(RESULT_PROBLEM, phrase("%s, or upgrade the driver", fix),
                   "%s only PTX for %s, from %s, which a driver for %s cannot compile", code->owner,
                   name, cuda_name(code->toolkit), cuda_name(examination->driver));
    } else {
        add_result(RESULT_WARNING, fix,
                   "%s only PTX for %s, which the driver compiles at first use", code->owner, name);
    }
}

static void check_fits(const struct examination *examination, const struct code *code)
{
    if (examination->gpus == NULL) {
        add_result(RESULT_UNCHECKED, NULL, "%s %s; there is no GPU to compare with", code->owner,
                   code->targets);
    }
    for (size_t i = 0; i < json_array_size(examination->gpus); i++) {
        if (is_first_of_its_kind(examination->gpus, i)) {
            check_fit(examination, code, i);
        }
    }
}

void check_architecture(struct examination *examination)
{
    const char *targets = string_field(examination->torch, "targets");
    if (targets[0] == '\0') {
        add_result(RESULT_UNCHECKED, NULL, "no PyTorch has said which GPUs it was built for");
        return;
    }
    check_fits(examination, &(struct code){"PyTorch has", targets, examination->torch_cuda,
                                           "install a PyTorch built for compute capability"});
}

/* What PyTorch picks by itself: each GPU's capability, but none above its own highest. */
static const char *native_targets(const struct examination *examination)
{
    struct version highest = {0};
    for (const char *rest = string_field(examination->torch, "targets"); rest != NULL;) {
        struct target target = target_from(next_entry(&rest, " "));
        if (!target.is_ptx && is_older(highest, target.capability)) {
            highest = target.capability;
        }
    }
    const char *targets = "";
    for (size_t i = 0; i < json_array_size(examination->gpus) && highest.major != 0; i++) {
        struct version gpu = capability_of(examination->gpus, i);
        targets = phrase("%s %s", targets, target_name(is_older(highest, gpu) ? highest : gpu));
    }
    return targets;
}

/* NULL if nvcc knows them all, or cannot say. */
static const char *unknown_to_nvcc(const struct examination *examination, const char *targets)
{
    if (examination->nvcc == NULL) {
        return NULL;
    }
    struct child nvcc;
    const char *unknown = NULL;
    child_start(&nvcc, (const char *[]){examination->nvcc, "--list-gpu-code", NULL}, NULL);
    bool has_list = child_finish(&nvcc, examination->seconds) && strstr(nvcc.output, "sm_") != NULL;
    while (has_list && targets != NULL && unknown == NULL) {
        struct version capability = target_from(next_entry(&targets, " ")).capability;
        if (capability.major != 0 &&
            strstr(nvcc.output, phrase("%s\n", target_name(capability))) == NULL) {
            unknown = target_name(capability);
        }
    }
    child_free(&nvcc);
    return unknown;
}

static void check_native_builds(const struct examination *examination)
{
    const char *unknown = unknown_to_nvcc(examination, native_targets(examination));
    if (unknown != NULL) {
        add_result(RESULT_WARNING, "use a toolkit that supports this GPU",
                   "extensions would be built for %s, which %s does not know", unknown,
                   examination->nvcc);
    } else {
        add_result(RESULT_OK, NULL,
                   "TORCH_CUDA_ARCH_LIST names no GPU, so extensions are built for those in sight");
    }
}

void check_arch_list(struct examination *examination)
{
    const char *list = variable("TORCH_CUDA_ARCH_LIST");
    if (list == NULL || strcmp(list, "native") == 0) {
        check_native_builds(examination);
        return;
    }
    const char *name = phrase("TORCH_CUDA_ARCH_LIST='%s'", list);
    const char *error = string_field(examination->torch, "extension_error");
    const char *targets = string_field(examination->torch, "extension_targets");
    const char *unknown = unknown_to_nvcc(examination, targets);
    if (error[0] != '\0') {
        add_result(RESULT_PROBLEM, "unset it, or write it like '8.0;9.0+PTX'",
                   "PyTorch refuses %s: %s", name, error);
    } else if (targets[0] == '\0') {
        add_result(RESULT_UNCHECKED, NULL, "no PyTorch has said how it reads %s", name);
    } else if (unknown != NULL) {
        add_result(RESULT_PROBLEM, "take it off the list, or use a toolkit that supports it",
                   "%s asks for %s, which %s does not know", name, unknown, examination->nvcc);
    } else {
        check_fits(examination,
                   &(struct code){phrase("with %s, extensions have", name), targets,
                                  examination->nvcc_version, "unset TORCH_CUDA_ARCH_LIST, or add"});
    }
}
