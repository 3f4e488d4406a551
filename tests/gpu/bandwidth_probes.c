/*
 * The device's time for a scan of each element width and for a copy, as JSON: seconds by size.
 * BANDWIDTH_BYTES gives the largest size.
 *
 * Calls are queued behind a held stream and timed by events, and the quickest round counts. Each
 * call reads another part of a pool, so that the L2 cache does not serve it.
 */
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "common/loader/driver.h"
#include "reducers/scan/scanner.h"
#include "tests/gpu/device.h"

enum {
    SMALLEST_BYTES = 4096,
    SIZE_FACTOR = 4,
    MAX_REPEATS = 64, /* so few that a closed gate never fills the driver's queue */
    POOL_PASSES = 4,
    ROUNDS = 5,
    NAN_BYTE = 0xff,
    ORDINARY_BYTE = 0x3c, /* repeated, it is a normal number in every format */
};

/* The unknown type stands for the copy. */
static const enum dtype CONTENDERS[] = {DTYPE_UNKNOWN, DTYPE_F8_E4M3, DTYPE_BF16, DTYPE_F32,
                                        DTYPE_F64};

static struct {
    struct scanner *scanner;
    CUstream stream;
    CUevent start;
    CUevent end;
    CUdeviceptr source;
    CUdeviceptr target;
    uint64_t pool_bytes;
    struct scan_ticket tickets[MAX_REPEATS + 1];
    size_t ticket_count;
} bench;

static void enqueue(enum dtype dtype, uint64_t offset, uint64_t bytes)
{
    if (dtype == DTYPE_UNKNOWN) {
        OK(cuMemcpyDtoDAsync(bench.target + offset, bench.source + offset, bytes, bench.stream));
        return;
    }
    struct scan_ticket *ticket = &bench.tickets[bench.ticket_count++];
    struct view view = view_of_bytes(bench.source + offset, bytes);
    REQUIRE(scanner_take_slot(bench.scanner, ticket) &&
                scanner_launch(bench.scanner, bench.stream, &view, dtype, *ticket),
            "a scan could not be launched");
}

static void collect_results(void)
{
    while (bench.ticket_count > 0) {
        struct scan_ticket ticket = bench.tickets[--bench.ticket_count];
        struct scan_result result;
        REQUIRE(scanner_read(bench.scanner, ticket, &result), "a scan left no result");
        REQUIRE(result.first_bad == SCAN_NO_INDEX && result.zero_count == 0 &&
                    result.abs_min == result.abs_max,
                "a scan's result is wrong");
        scanner_return_slot(bench.scanner, ticket);
    }
}

/* The host enqueues behind a closed gate, so that its own speed does not count. */
static double time_round(enum dtype dtype, uint64_t bytes)
{
    const uint64_t repeats = min_u64(MAX_REPEATS, POOL_PASSES * bench.pool_bytes / bytes);
    float milliseconds = 0;
    struct gate *gate = close_gate(bench.stream, LONG_HOLD_MILLISECONDS);
    /* This leaves only the pool's end in L2, and the timed work moves on from its start. */
    enqueue(DTYPE_F32, 0, bench.pool_bytes);
    OK(cuEventRecord(bench.start, bench.stream));
    for (uint64_t i = 0; i < repeats; i++) {
        enqueue(dtype, i * bytes % bench.pool_bytes, bytes);
    }
    OK(cuEventRecord(bench.end, bench.stream));
    open_gate(gate);
    OK(cuStreamSynchronize(bench.stream));
    OK(cuEventElapsedTime(&milliseconds, bench.start, bench.end));
    collect_results();
    return (double)milliseconds / MILLISECONDS_PER_SECOND / (double)repeats;
}

static double quickest_time(enum dtype dtype, uint64_t bytes)
{
    double quickest = time_round(dtype, bytes);
    for (int round = 1; round < ROUNDS; round++) {
        double seconds = time_round(dtype, bytes);
        quickest = seconds < quickest ? seconds : quickest;
    }
    return quickest;
}

static void set_up(void)
{
    const char *largest = getenv("BANDWIDTH_BYTES");
    bench.pool_bytes = largest != NULL ? strtoull(largest, NULL, DECIMAL) : 0;
    REQUIRE(bench.pool_bytes >= SMALLEST_BYTES && __builtin_popcountll(bench.pool_bytes) == 1,
            "BANDWIDTH_BYTES must be a power of two from %d on", SMALLEST_BYTES);
    CUcontext context = start_device(0);
    REQUIRE(driver_is_loaded(), "the guard does not find the driver");
    bench.scanner = scanner_open(context);
    REQUIRE(bench.scanner != NULL, "the scanner could not be set up");
    bench.stream = new_stream();
    OK(cuEventCreate(&bench.start, CU_EVENT_DEFAULT));
    OK(cuEventCreate(&bench.end, CU_EVENT_DEFAULT));
    OK(cuMemAlloc(&bench.source, bench.pool_bytes));
    OK(cuMemAlloc(&bench.target, bench.pool_bytes));
    OK(cuMemsetD8(bench.source, ORDINARY_BYTE, bench.pool_bytes));
    /* Loading the copy's code could wait for a closed gate. */
    for (uint64_t bytes = SMALLEST_BYTES; bytes <= bench.pool_bytes; bytes *= SIZE_FACTOR) {
        OK(cuCtxSynchronize());
        enqueue(DTYPE_UNKNOWN, 0, bytes);
    }
    OK(cuCtxSynchronize());
}

static void scans_and_copies(void)
{
    set_up();
    for (uint64_t bytes = SMALLEST_BYTES; bytes <= bench.pool_bytes; bytes *= SIZE_FACTOR) {
        printf("%s\"%" PRIu64 "\": {", bytes == SMALLEST_BYTES ? "{" : ", ", bytes);
        for (size_t i = 0; i < COUNT_OF(CONTENDERS); i++) {
            enum dtype dtype = CONTENDERS[i];
            const char *name = dtype == DTYPE_UNKNOWN ? "copy" : float_format_of(dtype)->name;
            printf("%s\"%s\": %g", i > 0 ? ", " : "", name, quickest_time(dtype, bytes));
        }
        printf("}");
    }
    puts("}");
}

/* A full launch: the pool's first element is the gate, and the pool in pieces lies behind it. */
static double time_gated_launch(bool is_gate_bad)
{
    struct view views[SCAN_MANY_ENTRIES];
    struct scan_request requests[SCAN_MANY_ENTRIES];
    uint64_t piece = bench.pool_bytes / SCAN_MANY_ENTRIES / SCAN_VECTOR_BYTES * SCAN_VECTOR_BYTES;
    for (size_t i = 0; i < SCAN_MANY_ENTRIES; i++) {
        views[i] = view_of_bytes(bench.source + i * piece, i == 0 ? sizeof(float) : piece);
        requests[i] = (struct scan_request){.view = &views[i], .dtype = DTYPE_F32};
        REQUIRE(scanner_take_slot(bench.scanner, &requests[i].ticket), "there is no free slot");
    }
    OK(cuMemsetD8(bench.source, is_gate_bad ? NAN_BYTE : ORDINARY_BYTE, sizeof(float)));
    OK(cuCtxSynchronize());

    struct gate *hold = close_gate(bench.stream, LONG_HOLD_MILLISECONDS);
    OK(cuEventRecord(bench.start, bench.stream));
    REQUIRE(scanner_launch_gated(bench.scanner, bench.stream, requests, SCAN_MANY_ENTRIES, 1),
            "the gated scans could not be launched");
    OK(cuEventRecord(bench.end, bench.stream));
    open_gate(hold);
    OK(cuStreamSynchronize(bench.stream));

    for (size_t i = 0; i < SCAN_MANY_ENTRIES; i++) {
        struct scan_result result;
        bool has_run = scanner_read(bench.scanner, requests[i].ticket, &result);
        REQUIRE(has_run == (i == 0 || is_gate_bad), "scan %zu did not follow its gate", i);
        scanner_return_slot(bench.scanner, requests[i].ticket);
    }
    float milliseconds = 0;
    OK(cuEventElapsedTime(&milliseconds, bench.start, bench.end));
    return (double)milliseconds / MILLISECONDS_PER_SECOND;
}

static void gated_scans(void)
{
    set_up();
    double clean = INFINITY;
    double bad = INFINITY;
    for (int round = 0; round < ROUNDS; round++) {
        clean = fmin(clean, time_gated_launch(false));
        bad = fmin(bad, time_gated_launch(true));
    }
    printf("{\"tensors\": %d, \"clean\": %g, \"bad\": %g}\n", SCAN_MANY_ENTRIES - 1, clean, bad);
}

const struct probe PROBES[] = {
    PROBE(gated_scans),
    PROBE(scans_and_copies),
    {NULL, NULL},
};
