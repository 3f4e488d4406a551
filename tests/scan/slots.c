/* The slots that results land in: reuse, exhaustion and scans that overlap. */
#include <string.h>

#include "tests/scan/fixture.h"

enum {
    SAMPLE_BYTES = 48 << 10, /* enough for several blocks */
    OVERLAPPING_SCANS = 24,
    OFFSET_STEP = 1000,
    NAN_BYTE = 0xff,
    ORDINARY_BYTE = 0x3c,
};

static struct sample repeated_sample(unsigned char byte)
{
    struct sample sample = sample_create(format_for(DTYPE_F32), SAMPLE_BYTES);
    memset(sample.bytes, byte, sample.size);
    sample_upload(&sample);
    return sample;
}

START_TEST(a_reused_slot_keeps_nothing_of_its_last_scan)
{
    const struct view whole = view_of_bytes(0, SAMPLE_BYTES);
    struct sample dirty = repeated_sample(ORDINARY_BYTE);
    struct sample clean = repeated_sample(ORDINARY_BYTE);
    /* A NaN, -inf, zero, a subnormal and the largest float: no field is the clean one's. */
    const uint32_t specials[] = {0x7fc00000, 0xff800000, 0, 0x00000001, 0x7f7fffff};
    memcpy(dirty.bytes, specials, sizeof(specials));
    sample_upload(&dirty);

    struct scan_ticket first = start_scan(&dirty, whole, gpu.streams[0]);
    OK(gpu.cuCtxSynchronize());
    expect_reference(&dirty, whole, take_result(first));

    struct scan_ticket second = start_scan(&clean, whole, gpu.streams[1]);
    ck_assert_uint_eq(second.slot, first.slot);
    OK(gpu.cuCtxSynchronize());
    expect_reference(&clean, whole, take_result(second));
    sample_destroy(&dirty);
    sample_destroy(&clean);
}
END_TEST

START_TEST(an_old_result_is_not_taken_for_a_new_one)
{
    struct sample sample = repeated_sample(NAN_BYTE);
    struct scan_ticket old = start_scan(&sample, view_of_bytes(0, sample.size), gpu.streams[0]);
    OK(gpu.cuCtxSynchronize());
    take_result(old);

    struct scan_ticket unused;
    struct scan_result result;
    ck_assert(scanner_take_slot(gpu.scanner, &unused));
    ck_assert_uint_eq(unused.slot, old.slot);
    ck_assert(!scanner_read(gpu.scanner, unused, &result));
    scanner_return_slot(gpu.scanner, unused);
    sample_destroy(&sample);
}
END_TEST

START_TEST(slots_run_out_and_come_back)
{
    static struct scan_ticket tickets[SCAN_SLOT_COUNT];
    static bool is_taken[SCAN_SLOT_COUNT];
    size_t distinct = 0;
    for (size_t i = 0; i < SCAN_SLOT_COUNT && scanner_take_slot(gpu.scanner, &tickets[i]); i++) {
        distinct += !is_taken[tickets[i].slot];
        is_taken[tickets[i].slot] = true;
    }
    struct scan_ticket extra;
    ck_assert_uint_eq(distinct, SCAN_SLOT_COUNT);
    ck_assert(!scanner_take_slot(gpu.scanner, &extra));

    /* The one slot that is free is the ring's last, or first. */
    struct sample sample = repeated_sample(NAN_BYTE);
    for (size_t i = 0; i < SCAN_SLOT_COUNT; i++) {
        if (tickets[i].slot == 0 || tickets[i].slot == SCAN_SLOT_COUNT - 1) {
            scanner_return_slot(gpu.scanner, tickets[i]);
            check_scan(&sample, view_of_bytes(0, sample.size));
            ck_assert(scanner_take_slot(gpu.scanner, &tickets[i]));
        }
    }
    for (size_t i = 0; i < SCAN_SLOT_COUNT; i++) {
        scanner_return_slot(gpu.scanner, tickets[i]);
    }
    sample_destroy(&sample);
}
END_TEST

START_TEST(scans_on_several_streams_keep_apart)
{
    struct sample sample = repeated_sample(NAN_BYTE);
    struct view views[OVERLAPPING_SCANS];
    struct scan_ticket tickets[OVERLAPPING_SCANS];
    for (size_t i = 0; i < OVERLAPPING_SCANS; i++) {
        views[i] = view_of_bytes(i * OFFSET_STEP, sample.size - i * OFFSET_STEP);
        tickets[i] = start_scan(&sample, views[i], gpu.streams[i % STREAM_COUNT]);
    }
    OK(gpu.cuCtxSynchronize());
    for (size_t i = 0; i < OVERLAPPING_SCANS; i++) {
        expect_reference(&sample, views[i], take_result(tickets[i]));
    }
    sample_destroy(&sample);
}
END_TEST

void add_slot_tests(Suite *suite)
{
    TCase *tests = add_gpu_case(suite, "slots");
    tcase_add_test(tests, a_reused_slot_keeps_nothing_of_its_last_scan);
    tcase_add_test(tests, an_old_result_is_not_taken_for_a_new_one);
    tcase_add_test(tests, slots_run_out_and_come_back);
    tcase_add_test(tests, scans_on_several_streams_keep_apart);
}
