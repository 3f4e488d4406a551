/* Whether PyTorch imports and suits the driver, and which NCCL it gets. */
#include "command/doctor/checks/checks.h"
#include "command/doctor/probes/probes.h"

static const char NAME_PYTHON[] = "activate the job's environment, or pass --python PATH";

const char *import_failure(const struct child *inquiry, const char *python)
{
    const json_t *has_torch = json_object_get(inquiry->facts, "has_torch");
    const char *error = string_field(inquiry->facts, "import_error");
    if (json_is_false(has_torch) || has_field(inquiry->facts, "torch")) {
        return NULL;
    }
    if (has_torch == NULL) {
        return phrase("%s %s", python, child_ending(inquiry));
    }
    return phrase("'import torch' in %s %s", python,
                  error[0] != '\0' ? phrase("raised %s", error) : child_ending(inquiry));
}

static bool imports_without_library_path(const struct examination *examination)
{
    static const char *const SETTINGS[] = {"LD_LIBRARY_PATH", NULL};
    struct child inquiry;
    start_inquiry(&inquiry, examination->python, "nccl", SETTINGS);
    child_finish(&inquiry, examination->seconds);
    bool imports = has_field(inquiry.facts, "torch");
    child_free(&inquiry);
    return imports;
}

static const char *import_fix(const struct examination *examination, const struct child *inquiry)
{
    if (inquiry->state == CHILD_STOPPED) {
        return "if its file system is slow, raise --timeout; 'python -X importtime -c \"import "
               "torch\"' shows where it stops";
    }
    if (variable("LD_LIBRARY_PATH") != NULL && imports_without_library_path(examination)) {
        return "it imports without LD_LIBRARY_PATH: unset that, or take CUDA's folders off it";
    }
    return has_field(inquiry->facts, "has_torch") ? "reinstall PyTorch in this environment"
                                                  : NAME_PYTHON;
}

/* Within a major version of CUDA, any driver runs any release's machine code. */
static void compare_with_driver(const struct examination *examination, const char *name)
{
    struct version driver = examination->driver;
    struct version cuda = examination->torch_cuda;
    const char *found = phrase("%s, built for %s", name, cuda_name(cuda));
    if (driver.major == 0) {
        add_result(RESULT_UNCHECKED, NULL, "%s; there is no driver to compare it with", found);
    } else if (driver.major < cuda.major) {
        add_result(RESULT_PROBLEM,
                   phrase("install a PyTorch built for CUDA %d, or a driver for CUDA %d",
                          driver.major, cuda.major),
                   "%s, cannot start on a driver for %s", found, cuda_name(driver));
    } else if (is_older(driver, cuda)) {
        add_result(RESULT_OK, NULL, "%s, runs on a driver for %s by minor-version compatibility",
                   found, cuda_name(driver));
    } else {
        add_result(RESULT_OK, NULL, "%s", found);
    }
}

void check_pytorch(struct examination *examination)
{
    if (examination->python == NULL) {
        add_result(RESULT_UNCHECKED, NAME_PYTHON, "there is no python or python3 on PATH");
        return;
    }
    struct child inquiry;
    start_inquiry(&inquiry, examination->python, "all", NULL);
    child_finish(&inquiry, examination->seconds);
    const char *failure = import_failure(&inquiry, examination->python);
    const char *python = string_field(inquiry.facts, "python");
    const char *name = phrase("PyTorch %s in %s", string_field(inquiry.facts, "torch"), python);
    examination->torch_cuda = version_from(string_field(inquiry.facts, "cuda"));

    if (failure != NULL) {
        add_result(RESULT_PROBLEM, import_fix(examination, &inquiry), "%s", failure);
    } else if (!has_field(inquiry.facts, "torch")) {
        add_result(RESULT_UNCHECKED, NAME_PYTHON, "%s has no PyTorch", python);
    } else if (examination->torch_cuda.major == 0) {
        add_result(RESULT_PROBLEM, "install a PyTorch built for CUDA", "%s is built for %s", name,
                   string_field(inquiry.facts, "hip")[0] != '\0' ? "ROCm" : "the CPU only");
    } else {
        examination->torch = json_incref(inquiry.facts);
        compare_with_driver(examination, name);
    }
    child_free(&inquiry);
}

static void check_nccl_without_pytorch(const struct examination *examination)
{
    struct child probe;
    start_probe(&probe, "nccl", NULL, NULL);
    child_finish(&probe, examination->seconds);
    json_int_t code = number_field(probe.facts, "nccl_code");
    add_result(RESULT_UNCHECKED, NULL, "the loader finds %s; there is no PyTorch to compare with",
               code != 0 ? phrase("%s, %s", nccl_name(nccl_version_from(code)),
                                  string_field(probe.facts, "nccl_path"))
                         : "no " NCCL_LIBRARY " that works");
    child_free(&probe);
}

void check_nccl(struct examination *examination)
{
    if (examination->torch == NULL) {
        check_nccl_without_pytorch(examination);
        return;
    }
    struct version built = version_from(string_field(examination->torch, "nccl_built"));
    struct version loaded = nccl_version_from(number_field(examination->torch, "nccl_code"));
    const char *found = phrase("PyTorch was built against %s and loads %s, %s", nccl_name(built),
                               nccl_name(loaded), string_field(examination->torch, "nccl_path"));
    if (built.major == 0) {
        add_result(RESULT_WARNING, "to train on several GPUs, install a PyTorch built with NCCL",
                   "this PyTorch has no NCCL");
    } else if (examination->simulates) {
        add_result(RESULT_UNCHECKED, NULL, "PyTorch was built against %s; the simulator stands in",
                   nccl_name(built));
    } else if (loaded.major == 0) {
        add_result(RESULT_OK, NULL, "%s is linked into PyTorch", nccl_name(built));
    } else if (is_older(loaded, built)) {
        add_result(
            RESULT_WARNING,
            phrase("install %s or later, or take this copy off LD_LIBRARY_PATH and LD_PRELOAD",
                   nccl_name(built)),
            "%s, which may lack what PyTorch calls", found);
    } else {
        add_result(RESULT_OK, NULL, "%s", found);
    }
}
