/*
 * The simulated driver's core: settings, handles, devices and contexts.
 *
 * One lock guards all state. Every entry point takes it, and only waiting for work gives it up.
 */
#ifndef SIM_DRIVER_DRIVER_H
#define SIM_DRIVER_DRIVER_H

#include "sim/driver/queue.h"
#include "sim/driver/task.h"
#include "sim/shared/stand_in.h"

#include <pthread.h>

enum {
    MAX_DEVICES = 16,
    MULTIPROCESSORS = 2,
    WARP_SIZE = 32,
    MAX_THREADS_PER_BLOCK = 1024,
    MAX_THREADS_PER_MULTIPROCESSOR = 2048,
    MAX_BLOCKS_PER_MULTIPROCESSOR = 32,
    MAX_BLOCK_Z = 64,
    MAX_GRID_X = INT32_MAX,
    MAX_GRID_YZ = 65535,
    SHARED_BYTES_PER_BLOCK = 48 * 1024,
    SHARED_BYTES_PER_BLOCK_OPT_IN = 227 * 1024,
    SHARED_BYTES_PER_MULTIPROCESSOR = 228 * 1024,
    LOWEST_PRIORITY = 0,
    HIGHEST_PRIORITY = -5,
};

#define DEVICE_MEMORY_BYTES ((size_t)16 << 30)

/* settings.c */

enum schedule {
    SCHEDULE_LAZY,
    SCHEDULE_EAGER,
    SCHEDULE_SEEDED,
};

enum kernels {
    KERNELS_AUTO, /* run until one has no PTX */
    KERNELS_RUN,
    KERNELS_SKIP,
};

struct settings {
    bool are_valid;
    int gpus;
    int architecture; /* 90 for sm_90 */
    enum schedule schedule;
    uint64_t seed;
    enum kernels kernels;
    const struct sim_stand_in *stand_ins; /* NULL when there are none */
    int driver_version;
    bool has_single_queue; /* CUDA_DEVICE_MAX_CONNECTIONS is 1 */
    int queue_depth;
    int call_log;  /* a file descriptor, or -1 */
    int touch_log; /* the same */
};

const struct settings *settings(void);
/* NULL unless SIM_STAND_INS has one for the kernel. */
const struct sim_stand_in *stand_in_for(const char *kernel);
/* False unless the text is all digits, and fits. */
bool parse_number(const char *text, uint64_t *number);

/* log.c */

/* Adds a line to SIM_CALL_LOG for the entry point that this thread is in. */
void log_call(const char *format, ...) __attribute__((format(printf, 1, 2)));
void log_touch(CUdeviceptr address, size_t size, bool is_write);
/* Counts through the ranges that the running launch wrote, shortest first. 0 if they end first. */
CUdeviceptr find_written(uint64_t offset, size_t size, uint64_t *range_length);
/* Writes the touches since the last call as one kernel's line, or drops them if name is NULL. */
void log_touches_of(const char *name, uint64_t stream_id);
/* Keeps the touches of a kernel that will go on later apart from those of other work. */
struct touches *log_set_touches_aside(void);
void log_take_touches_back(struct touches *touches);
/* The same between the kernels of one library call, which their workspace identifies. */
void log_hand_touches_on(CUdeviceptr workspace);
void log_inherit_touches(CUdeviceptr workspace);

/* entry.c */

extern pthread_mutex_t driver_lock;
extern _Thread_local const char *current_call;
extern _Thread_local bool is_in_host_function;

CUresult driver_enter(const char *call);
void driver_leave(const CUresult *entered);

/* Opens an entry point: fails it if the driver is not usable, else locks until it returns. */
#define ENTER()                                                                        \
    CUresult entered_ __attribute__((cleanup(driver_leave))) = driver_enter(__func__); \
    TRY(entered_)

#define REQUIRE(condition) TRY((condition) ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE)

/* Says what is missing, and returns CUDA_ERROR_NOT_SUPPORTED. */
CUresult not_supported(const char *what);

/* handles.c */

enum handle_kind {
    HANDLE_CONTEXT,
    HANDLE_STREAM,
    HANDLE_EVENT,
    HANDLE_MODULE,
    HANDLE_FUNCTION,
    HANDLE_LIBRARY,
    HANDLE_KERNEL,
    HANDLE_GRAPH,
    HANDLE_GRAPH_NODE,
    HANDLE_SEMAPHORE,
    HANDLE_GRAPH_EXEC,
};

/* The first member of every object that the program holds a handle to. */
struct handle {
    enum handle_kind kind;
    uint64_t id; /* counts up from 1 within its kind */
    struct context *context;
};

void handle_open(struct handle *handle, enum handle_kind kind, struct context *context);
void handle_close(struct handle *handle);
/* NULL unless the pointer is a live handle of that kind. It is not dereferenced otherwise. */
void *handle_find(const void *pointer, enum handle_kind kind);
/* Calls a function, which may close it, on each of a context's handles of one kind. */
void handles_visit(const struct context *context, enum handle_kind kind, void (*visit)(void *));

/* device.c */

/* Applies CUDA_VISIBLE_DEVICES and returns how many devices are left. */
int devices_discover(void);
CUresult device_check(CUdevice device);

/* context.c */

/* Never freed: threads may keep a destroyed context current. */
struct context {
    struct handle handle;
    CUdevice device;
    unsigned flags;
    bool is_primary;
    struct context *primary; /* of a green context */
    bool is_active;
    unsigned retains;
    CUresult sticky_error;
    struct stream *legacy_stream;
    struct work *awaited; /* by all later work, since cuCtxWaitEvent */

    /* With a single hardware queue. */
    struct work *last_in_queue;
    struct launch_queue launches;

    struct list blocking_streams;
    struct list peers; /* contexts whose memory this one may touch */
};

/* The calling thread's context, unless it is missing, destroyed or has a sticky error. */
CUresult context_current(struct context **context);
/* The same for a handle. */
CUresult context_find(CUcontext handle, struct context **context);
/* A green context shares its primary context's memory, modules and events. */
struct context *context_root(const struct context *context);
/* Whether waiting for a context, or making it wait, takes in the other. */
bool context_covers(const struct context *context, const struct context *other);
/* Gives a context its handle and its legacy stream, and takes away all that it has. */
void context_activate(struct context *context, CUdevice device);
void context_deactivate(struct context *context);

#endif
