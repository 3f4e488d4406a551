/* Whether nvcc works with the host's compiler. Only a real build shows that. */
#include <stdio.h>

#include "command/doctor/checks/checks.h"

enum {
    NEWEST_GCC = 20,
    OLDEST_GCC = 7 /* the first with C++17 */
};

/* nvcc may accept a compiler's version and still fail on its standard headers. */
static const char SOURCE[] = "#include <functional>\n__global__ void kernel() {}\n";

static bool write_source(const char *path)
{
    FILE *file = fopen(path, "w");
    if (file == NULL) {
        return false;
    }
    fputs(SOURCE, file);
    return fclose(file) == 0;
}

static bool builds(const struct examination *examination, const char *source, const char *compiler,
                   struct child *build)
{
    const char *command[] = {examination->nvcc,
                             "-std=c++17",
                             "-c",
                             source,
                             "-o",
                             phrase("%s.o", source),
                             compiler != NULL ? "-ccbin" : NULL,
                             compiler,
                             NULL};
    const char *settings[] = {phrase("TMPDIR=%s", examination->scratch), "CCACHE_DISABLE=1", NULL};
    child_start(build, command, settings);
    return child_finish(build, examination->seconds);
}

static const char *compiler_fix(const struct examination *examination, const char *source)
{
    for (int release = NEWEST_GCC; release >= OLDEST_GCC; release--) {
        const char *compiler = find_on_path(phrase("gcc-%d", release));
        if (compiler == NULL) {
            continue;
        }
        struct child build;
        bool works = builds(examination, source, compiler, &build);
        child_free(&build);
        if (works) {
            return phrase("export CC=gcc-%d CXX=g++-%d, which this nvcc builds with", release,
                          release);
        }
    }
    return "install a gcc and g++ that this toolkit supports and name them in CC and CXX, or use "
           "a newer toolkit";
}

void check_compiler(struct examination *examination)
{
    if (examination->nvcc == NULL) {
        add_result(RESULT_UNCHECKED, NULL, "there is no nvcc to try the host's compiler with");
        return;
    }
    const char *source =
        examination->scratch != NULL ? phrase("%s/trial.cu", examination->scratch) : NULL;
    if (source == NULL || !write_source(source)) {
        add_result(RESULT_UNCHECKED, SET_TMPDIR, "there is no temporary folder to build in");
        return;
    }
    /* PyTorch hands CC to nvcc. */
    const char *compiler = variable("CC");
    const char *name = compiler != NULL ? phrase("%s (from CC)", compiler) : "its default compiler";
    struct child build;
    if (builds(examination, source, compiler, &build)) {
        add_result(RESULT_OK, NULL, "nvcc builds a kernel with %s", name);
    } else if (build.state == CHILD_STOPPED) {
        add_result(RESULT_UNCHECKED, "raise --timeout", "nvcc %s", child_ending(&build));
    } else {
        const char *error = child_line_with(&build, "error");
        add_result(result_of_failing_builds(examination), compiler_fix(examination, source),
                   "nvcc cannot build with %s: %s", name,
                   error != NULL ? error : phrase("it %s", child_ending(&build)));
    }
    child_free(&build);
}
