/* The single hardware queue, the launch queue's depth, and kernels that spin. */
#include "tests/sim/fixture.h"

#include <pthread.h>
#include <string.h>
#include <unistd.h>

enum {
    DEFAULT_DEPTH = 1024,
    SETTLING_MICROSECONDS = 100000,
};

/* Stores 1, waits for the flag, and stores the flag's value. */
static const char SPIN_PTX[] = ".version 8.0\n"
                               ".target sm_70\n"
                               ".address_size 64\n"
                               ".visible .entry spin(.param .u64 flag, .param .u64 out)\n"
                               "{\n"
                               "    .reg .pred %p;\n"
                               "    .reg .b32 %r;\n"
                               "    .reg .b64 %rd<2>;\n"
                               "    ld.param.u64 %rd0, [flag];\n"
                               "    ld.param.u64 %rd1, [out];\n"
                               "    st.global.u32 [%rd1], 1;\n"
                               "again:\n"
                               "    ld.volatile.global.u32 %r, [%rd0];\n"
                               "    setp.eq.u32 %p, %r, 0;\n"
                               "    @%p bra again;\n"
                               "    st.global.u32 [%rd1+4], %r;\n"
                               "    ret;\n"
                               "}\n";

/* Returns where the kernel will put the flag's value. */
static CUdeviceptr spin(CUdeviceptr flag, CUstream stream)
{
    CUmodule module = NULL;
    CUfunction function = NULL;
    CUdeviceptr out = 0;
    OK(cuMemAlloc(&out, 2 * sizeof(uint32_t)));
    OK(cuModuleLoadData(&module, SPIN_PTX));
    OK(cuModuleGetFunction(&function, module, "spin"));
    OK(cuLaunchKernel(function, 2, 1, 1, 1, 1, 1, 0, stream, (void *[]){&flag, &out}, NULL));
    return out + sizeof(uint32_t);
}

static void start_with_one_queue(const char *schedule)
{
    setenv("CUDA_DEVICE_MAX_CONNECTIONS", "1", 1);
    start(schedule);
}

START_TEST(a_spinning_kernel_lets_other_streams_run)
{
    start(SCHEDULES[_i]);
    CUstream stream = new_stream();
    CUdeviceptr flag = new_word(0);
    CUdeviceptr six = new_word(6);
    CUdeviceptr seen = spin(flag, stream);
    OK(add_one(load_add_one(), seen, seen, stream));
    OK(add_one(load_add_one(), six, flag, new_stream()));
    OK(cuStreamSynchronize(stream));
    ck_assert_uint_eq(read_word(seen), 8);
}

START_TEST(a_spinning_kernel_is_one_launch_in_the_touch_log_and_for_a_plant)
{
    int touches = watch_log("SIM_TOUCH_LOG");
    watch_stderr();
    setenv("SIM_PLANT", "spin:1:4:fp32:inf", 1);
    start("eager");
    CUdeviceptr flag = new_word(0);
    CUdeviceptr seen = spin(flag, new_stream());
    OK(add_one(load_add_one(), flag, flag, new_stream()));
    ck_assert_uint_eq(read_word(seen), 0x7f800000);
    ck_assert_uint_eq(read_word(flag), 1);
    const char *line = strstr(text_of(touches), "\"spin\"");
    ck_assert_ptr_nonnull(strstr(line, ", 8]]}"));
    ck_assert_ptr_null(strstr(line + 1, "\"spin\""));
}

START_TEST(a_fault_ends_a_spinning_kernel)
{
    watch_stderr();
    start("eager");
    CUstream stream = new_stream();
    spin(new_word(0), stream);
    OK(add_one(load_add_one(), 0, 0, new_stream()));
    FAILS(cuCtxSynchronize(), CUDA_ERROR_ILLEGAL_ADDRESS);
}

START_TEST(one_queue_dispatches_in_the_order_of_issue)
{
    start_with_one_queue(SCHEDULES[_i]);
    CUdeviceptr word = new_word(0);
    CUfunction function = load_add_one();
    CUstream last = new_stream();
    OK(cuMemsetD32Async(word, 5, 1, new_stream()));
    OK(add_one(function, word, word, last));
    OK(cuStreamSynchronize(last));
    ck_assert_uint_eq(read_word(word), 6);
}

START_TEST(running_work_and_its_events_do_not_hold_up_one_queue)
{
    start_with_one_queue(SCHEDULES[_i]);
    CUstream stream = new_stream();
    CUstream other = new_stream();
    CUevent event = new_event();
    CUdeviceptr flag = new_word(0);
    CUdeviceptr seen = spin(flag, stream);
    OK(cuEventRecord(event, stream));
    OK(cuStreamWaitEvent(new_stream(), event, 0));
    OK(add_one(load_add_one(), flag, flag, other));
    OK(cuStreamSynchronize(other));
    ck_assert_uint_eq(read_word(seen), 1);
}

enum obstacle {
    SAME_STREAM,
    BY_EVENT,
    MEMORY_WAIT,
    OBSTACLE_COUNT,
};

static void block_the_queue(enum obstacle obstacle, CUdeviceptr gate, CUdeviceptr word)
{
    CUstream stream = new_stream();
    if (obstacle == MEMORY_WAIT) {
        OK(cuStreamWaitValue32(stream, gate, 1, CU_STREAM_WAIT_VALUE_EQ));
        return;
    }
    spin(gate, stream);
    if (obstacle == BY_EVENT) {
        CUevent event = new_event();
        OK(cuEventRecord(event, stream));
        stream = new_stream();
        OK(cuStreamWaitEvent(stream, event, 0));
    }
    OK(add_one(load_add_one(), word, word, stream));
}

START_TEST(work_that_must_wait_holds_up_one_queue)
{
    start_with_one_queue(SCHEDULES[_i % SCHEDULE_COUNT]);
    volatile uint32_t *gate = new_host_word(0);
    volatile uint32_t *count = new_host_word(0);
    CUstream other = new_stream();
    block_the_queue(_i / SCHEDULE_COUNT, (CUdeviceptr)gate, new_word(0));
    OK(add_one(load_add_one(), (CUdeviceptr)count, (CUdeviceptr)count, other));
    for (int poll = 0; poll < 50; poll++) {
        FAILS(cuStreamQuery(other), CUDA_ERROR_NOT_READY);
    }
    ck_assert_uint_eq(*count, 0);
    *gate = 1;
    OK(cuStreamSynchronize(other));
    ck_assert_uint_eq(*count, 1);
}

START_TEST(a_lazy_stream_runs_only_what_overflows_its_queue)
{
    start("lazy");
    volatile uint32_t *count = new_host_word(0);
    CUfunction function = load_add_one();
    CUstream stream = new_stream();
    for (int i = 0; i < DEFAULT_DEPTH + 3; i++) {
        OK(add_one(function, (CUdeviceptr)count, (CUdeviceptr)count, stream));
    }
    ck_assert_uint_eq(*count, 3);
}

struct launcher {
    CUcontext context;
    CUstream stream;
    CUdeviceptr word;
    volatile uint32_t launched;
};

static void *launch_ten(void *data)
{
    struct launcher *launcher = data;
    OK(cuCtxSetCurrent(launcher->context));
    CUfunction function = load_add_one();
    for (; launcher->launched < 10; launcher->launched++) {
        OK(add_one(function, launcher->word, launcher->word, launcher->stream));
    }
    return NULL;
}

START_TEST(a_full_queue_blocks_its_thread_alone)
{
    pthread_t thread;
    setenv("SIM_QUEUE_DEPTH", "4", 1);
    struct launcher launcher = {.context = start(SCHEDULES[_i])};
    launcher.stream = new_stream();
    launcher.word = new_word(0);
    CUdeviceptr flag = new_word(0);
    spin(flag, launcher.stream);
    OK(pthread_create(&thread, NULL, launch_ten, &launcher));
    ck_assert(becomes(&launcher.launched, 4));
    usleep(SETTLING_MICROSECONDS);
    ck_assert_uint_eq(launcher.launched, 4);
    OK(add_one(load_add_one(), flag, flag, new_stream()));
    OK(pthread_join(thread, NULL));
    ck_assert_uint_eq(read_word(launcher.word), 10);
}

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, a_spinning_kernel_lets_other_streams_run, 0, SCHEDULE_COUNT);
    tcase_add_test(tests, a_spinning_kernel_is_one_launch_in_the_touch_log_and_for_a_plant);
    tcase_add_test(tests, a_fault_ends_a_spinning_kernel);
    tcase_add_loop_test(tests, one_queue_dispatches_in_the_order_of_issue, 0, SCHEDULE_COUNT);
    tcase_add_loop_test(tests, running_work_and_its_events_do_not_hold_up_one_queue, 0,
                        SCHEDULE_COUNT);
    tcase_add_loop_test(tests, work_that_must_wait_holds_up_one_queue, 0,
                        OBSTACLE_COUNT * SCHEDULE_COUNT);
    tcase_add_test(tests, a_lazy_stream_runs_only_what_overflows_its_queue);
    tcase_add_loop_test(tests, a_full_queue_blocks_its_thread_alone, 0, SCHEDULE_COUNT);
}
