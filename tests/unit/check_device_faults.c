/* Which CUDA errors leave a context unusable. */
#include "common/model/device_fault.h"
#include "tests/unit/fixture.h"

enum {
    OUT_OF_MEMORY = 2,
    CONTAINED = 226,
    TENSOR_MEMORY_LEAK = 721,
    MPS_CLIENT_TERMINATED = 810,
    EXTERNAL_DEVICE = 911
};

START_TEST(newer_sticky_errors_are_faults)
{
    ck_assert(fault_is_of_an_op(device_fault_of(CONTAINED)));
    ck_assert(fault_is_of_an_op(device_fault_of(TENSOR_MEMORY_LEAK)));
    ck_assert_ptr_null(device_fault_of(OUT_OF_MEMORY));
}
END_TEST

START_TEST(no_op_is_blamed_for_what_comes_from_outside)
{
    ck_assert(!fault_is_of_an_op(device_fault_of(MPS_CLIENT_TERMINATED)));
    ck_assert(!fault_is_of_an_op(device_fault_of(EXTERNAL_DEVICE)));
}
END_TEST

RUN_TESTS("device_faults", newer_sticky_errors_are_faults,
          no_op_is_blamed_for_what_comes_from_outside)
