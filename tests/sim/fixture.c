#include "tests/sim/fixture.h"

#include <errno.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
    TIMEOUT_SECONDS = 30,
    POLL_MICROSECONDS = 1000,
    POLL_LIMIT = 10000,
    TEXT_SIZE = 8192,
};

const char *const SCHEDULES[SCHEDULE_COUNT] = {"lazy", "eager", "seed:7"};

const char ADD_ONE_PTX[] = ".version 8.0\n"
                           ".target sm_70\n"
                           ".address_size 64\n"
                           ".visible .entry add_one(.param .u64 from, .param .u64 to)\n"
                           "{\n"
                           "    .reg .b32 %r<3>;\n"
                           "    .reg .b64 %rd<4>;\n"
                           "    mov.u32 %r1, %tid.x;\n"
                           "    mul.wide.u32 %rd1, %r1, 4;\n"
                           "    ld.param.u64 %rd2, [from];\n"
                           "    ld.param.u64 %rd3, [to];\n"
                           "    add.s64 %rd2, %rd2, %rd1;\n"
                           "    add.s64 %rd3, %rd3, %rd1;\n"
                           "    ld.global.u32 %r2, [%rd2];\n"
                           "    add.s32 %r2, %r2, 1;\n"
                           "    st.global.u32 [%rd3], %r2;\n"
                           "    ret;\n"
                           "}\n";

CUcontext start_on(int device, const char *schedule)
{
    CUcontext context = NULL;
    setenv("SIM_SCHEDULE", schedule, 1);
    OK(cuInit(0));
    OK(cuDevicePrimaryCtxRetain(&context, device));
    OK(cuCtxSetCurrent(context));
    return context;
}

CUcontext start(const char *schedule)
{
    return start_on(0, schedule);
}

CUstream new_stream(void)
{
    CUstream stream = NULL;
    OK(cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING));
    return stream;
}

CUevent new_event(void)
{
    CUevent event = NULL;
    OK(cuEventCreate(&event, 0));
    return event;
}

CUfunction load_add_one(void)
{
    CUmodule module = NULL;
    CUfunction function = NULL;
    OK(cuModuleLoadData(&module, ADD_ONE_PTX));
    OK(cuModuleGetFunction(&function, module, "add_one"));
    return function;
}

CUresult add_one(CUfunction function, CUdeviceptr from, CUdeviceptr to, CUstream stream)
{
    void *params[] = {&from, &to};
    return cuLaunchKernel(function, 1, 1, 1, 1, 1, 1, 0, stream, params, NULL);
}

CUdeviceptr upload(const void *bytes, size_t size)
{
    CUdeviceptr address = 0;
    OK(cuMemAlloc(&address, size));
    OK(cuMemcpyHtoD(address, bytes, size));
    OK(cuCtxSynchronize());
    return address;
}

void download(void *bytes, CUdeviceptr address, size_t size)
{
    OK(cuCtxSynchronize());
    OK(cuMemcpyDtoH(bytes, address, size));
}

CUdeviceptr new_word(uint32_t value)
{
    return upload(&value, sizeof value);
}

uint32_t read_word(CUdeviceptr address)
{
    uint32_t value = 0;
    download(&value, address, sizeof value);
    return value;
}

volatile uint32_t *new_host_word(uint32_t value)
{
    uint32_t *word = NULL;
    OK(cuMemHostAlloc((void **)&word, sizeof *word, CU_MEMHOSTALLOC_DEVICEMAP));
    *word = value;
    return word;
}

bool becomes(const volatile uint32_t *word, uint32_t value)
{
    for (int i = 0; i < POLL_LIMIT && *word != value; i++) {
        usleep(POLL_MICROSECONDS);
    }
    return *word == value;
}

int watch_stderr(void)
{
    int file = memfd_create("stderr", 0);
    ck_assert_int_eq(dup2(file, STDERR_FILENO), STDERR_FILENO);
    return file;
}

int watch_log(const char *variable)
{
    char path[TEXT_SIZE];
    int file = memfd_create(variable, 0);
    snprintf(path, sizeof path, "/proc/self/fd/%d", file);
    setenv(variable, path, 1);
    return file;
}

const char *text_of(int watched)
{
    static char text[TEXT_SIZE];
    ssize_t length = pread(watched, text, sizeof text - 1, 0);
    text[length > 0 ? length : 0] = '\0';
    return text;
}

int main(void)
{
    static const char *const inherited[] = {
        "CUDA_VISIBLE_DEVICES",
        "SIM_GPUS",
        "SIM_ARCH",
        "SIM_SCHEDULE",
        "SIM_KERNELS",
        "SIM_DRIVER_VERSION",
        "SIM_QUEUE_DEPTH",
        "CUDA_DEVICE_MAX_CONNECTIONS",
    };
    for (size_t i = 0; i < COUNT_OF(inherited); i++) {
        unsetenv(inherited[i]);
    }
    Suite *suite = suite_create(program_invocation_short_name);
    TCase *tests = tcase_create("simulator");
    tcase_set_timeout(tests, TIMEOUT_SECONDS);
    add_tests(tests);
    suite_add_tcase(suite, tests);
    SRunner *runner = srunner_create(suite);
    srunner_set_fork_status(runner, CK_FORK);
    srunner_run_all(runner, CK_ENV);
    int failures = srunner_ntests_failed(runner);
    srunner_free(runner);
    return failures == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}
