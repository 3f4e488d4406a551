/* Whether PyTorch and DeepSpeed would build extensions with the nvcc that they find. */
#include <glob.h>
#include <libgen.h>
#include <string.h>
#include <unistd.h>

#include "command/doctor/checks/checks.h"

#define DEFAULT_HOME "/usr/local/cuda"

struct toolkit {
    const char *home;
    const char *source; /* why that one */
    const char *nvcc;
    struct version version;
    const char *failure;
};

static const char *parent_of(const char *path)
{
    return dirname((char *)phrase("%s", path));
}

static struct toolkit toolkit_with(const char *nvcc, int seconds)
{
    struct toolkit toolkit = {.home = parent_of(parent_of(nvcc)), .nvcc = nvcc};
    struct child child;
    child_start(&child, (const char *[]){nvcc, "--version", NULL}, NULL);
    const char *release = child_finish(&child, seconds) ? strstr(child.output, "release ") : NULL;
    if (release != NULL) {
        toolkit.version = version_from(release + strlen("release "));
    } else {
        toolkit.failure = child_ending(&child);
    }
    child_free(&child);
    return toolkit;
}

/* In the order of torch.utils.cpp_extension, which DeepSpeed follows. */
static struct toolkit chosen_toolkit(int seconds)
{
    const char *source = variable("CUDA_HOME") != NULL ? "CUDA_HOME" : "CUDA_PATH";
    const char *home = variable(source);
    const char *on_path = find_on_path("nvcc");
    if (home == NULL && on_path != NULL) {
        home = parent_of(parent_of(on_path));
        source = "PATH";
    } else if (home == NULL && access(DEFAULT_HOME, F_OK) == 0) {
        home = DEFAULT_HOME;
        source = "the default place";
    } else if (home == NULL) {
        return (struct toolkit){0};
    }
    struct toolkit toolkit = toolkit_with(phrase("%s/bin/nvcc", home), seconds);
    toolkit.source = source;
    return toolkit;
}

static void find_other_compilers(const struct toolkit *chosen, glob_t *found)
{
    glob(DEFAULT_HOME "*/bin/nvcc", 0, NULL, found);
    glob("/opt/cuda*/bin/nvcc", GLOB_APPEND, NULL, found);
    if (chosen->home != NULL) {
        glob(phrase("%s/cuda*/bin/nvcc", parent_of(chosen->home)), GLOB_APPEND, NULL, found);
    }
    for (const char *rest = variable("PATH"); rest != NULL;) {
        glob(phrase("%s/nvcc", next_entry(&rest, ":")), GLOB_APPEND, NULL, found);
    }
}

/* Names an installed toolkit that would do, or else those that would not. */
static const char *toolkit_fix(const struct examination *examination, const struct toolkit *chosen,
                               bool needs_same_minor)
{
    struct version wanted = examination->torch_cuda;
    const char *others = "";
    const char *best = NULL;
    bool has_exact = false;
    glob_t found = {0};
    find_other_compilers(chosen, &found);
    for (size_t i = 0; i < found.gl_pathc; i++) {
        const char *nvcc = found.gl_pathv[i];
        bool is_seen = chosen->nvcc != NULL && is_same_file(nvcc, chosen->nvcc);
        for (size_t before = 0; before < i; before++) {
            is_seen |= is_same_file(nvcc, found.gl_pathv[before]);
        }
        struct toolkit other =
            is_seen ? (struct toolkit){0} : toolkit_with(nvcc, examination->seconds);
        if (other.version.major == 0) {
            continue;
        }
        others = listed(others, phrase("%s in %s", cuda_name(other.version), other.home));
        bool is_exact = other.version.minor == wanted.minor;
        if (other.version.major == wanted.major && !has_exact &&
            (is_exact || (!needs_same_minor && best == NULL))) {
            best = other.home;
            has_exact = is_exact;
        }
    }
    globfree(&found);
    if (best != NULL) {
        return phrase("export CUDA_HOME=%s PATH=%s/bin:$PATH", best, best);
    }
    return phrase("install the %s toolkit or load its module, and set CUDA_HOME to it%s%s",
                  wanted.major != 0 ? cuda_name(wanted) : "CUDA",
                  others[0] != '\0' ? "; installed: " : "", others);
}

static bool is_among(const json_t *versions, struct version version)
{
    for (size_t i = 0; i < json_array_size(versions); i++) {
        const char *text = json_string_value(json_array_get(versions, i));
        if (text != NULL && !is_older(version_from(text), version) &&
            !is_older(version, version_from(text))) {
            return true;
        }
    }
    return false;
}

/* Releases with a table mix only the minor versions in it. Those without mix any. */
static bool deepspeed_refuses(const struct examination *examination, struct version version)
{
    const json_t *mixes = json_object_get(examination->torch, "deepspeed_mixes");
    const char *skips = variable("DS_SKIP_CUDA_CHECK");
    return mixes != NULL && (skips == NULL || strcmp(skips, "1") != 0) &&
           !(is_among(mixes, version) && is_among(mixes, examination->torch_cuda));
}

static bool has_deepspeed(const struct examination *examination)
{
    return flag_field(examination->torch, "deepspeed");
}

enum result result_of_failing_builds(const struct examination *examination)
{
    return examination->torch == NULL || has_deepspeed(examination) ? RESULT_PROBLEM
                                                                    : RESULT_WARNING;
}

static void compare_with_pytorch(const struct examination *examination,
                                 const struct toolkit *chosen)
{
    struct version wanted = examination->torch_cuda;
    const char *found =
        phrase("%s (from %s) is %s", chosen->nvcc, chosen->source, cuda_name(chosen->version));
    if (examination->torch == NULL) {
        add_result(RESULT_UNCHECKED, NULL, "%s; there is no PyTorch to compare it with", found);
    } else if (chosen->version.major != wanted.major) {
        add_result(result_of_failing_builds(examination), toolkit_fix(examination, chosen, false),
                   "%s and PyTorch has %s: PyTorch and DeepSpeed refuse to build extensions. A job "
                   "that builds none is not affected",
                   found, cuda_name(wanted));
    } else if (chosen->version.minor == wanted.minor) {
        add_result(RESULT_OK, NULL, "%s, like PyTorch", found);
    } else if (deepspeed_refuses(examination, chosen->version)) {
        add_result(
            RESULT_PROBLEM,
            phrase("%s. Or set DS_SKIP_CUDA_CHECK=1", toolkit_fix(examination, chosen, true)),
            "%s and PyTorch has %s: this release of DeepSpeed refuses to build its ops", found,
            cuda_name(wanted));
    } else {
        add_result(RESULT_OK, NULL, "%s; PyTorch has %s, and accepts another minor version", found,
                   cuda_name(wanted));
    }
}

static void compare_with_path(const struct examination *examination, const struct toolkit *chosen)
{
    const char *nvcc = find_on_path("nvcc");
    if (nvcc == NULL || is_same_file(nvcc, chosen->nvcc)) {
        return;
    }
    struct toolkit other = toolkit_with(nvcc, examination->seconds);
    if (is_older(other.version, chosen->version) || is_older(chosen->version, other.version)) {
        add_result(RESULT_WARNING, "point CUDA_HOME and PATH at the same toolkit",
                   "PyTorch builds with %s, but other builds get the nvcc on PATH, %s, which %s",
                   cuda_name(chosen->version), nvcc,
                   other.failure != NULL ? other.failure
                                         : phrase("is %s", cuda_name(other.version)));
    }
}

void check_toolkit(struct examination *examination)
{
    struct toolkit chosen = chosen_toolkit(examination->seconds);
    if (chosen.nvcc != NULL && chosen.failure == NULL) {
        examination->nvcc = chosen.nvcc;
        examination->nvcc_version = chosen.version;
        compare_with_pytorch(examination, &chosen);
        compare_with_path(examination, &chosen);
        return;
    }
    /* Runtime images have a toolkit's folder with no compiler, and most jobs need none. */
    bool is_absent =
        chosen.nvcc == NULL || (access(chosen.home, F_OK) == 0 && access(chosen.nvcc, F_OK) != 0);
    add_result(is_absent && !has_deepspeed(examination) ? RESULT_UNCHECKED : RESULT_WARNING,
               toolkit_fix(examination, &chosen, false), "%s, so no extension%s can be built",
               chosen.nvcc != NULL
                   ? phrase("%s (from %s) %s", chosen.nvcc, chosen.source, chosen.failure)
                   : "there is no nvcc",
               has_deepspeed(examination) ? " and no op of DeepSpeed" : "");
}
