/* Memory, copies and when they block the host. */
#include "tests/sim/fixture.h"

#include <math.h>
#include <signal.h>

START_TEST(the_host_faults_on_device_memory)
{
    start("lazy");
    ck_assert_uint_eq(*(volatile uint32_t *)new_word(0), 0);
}

START_TEST(fresh_memory_holds_nans_and_other_garbage)
{
    float values[64];
    CUdeviceptr address = 0;
    size_t nans = 0;
    start("lazy");
    OK(cuMemAlloc(&address, sizeof values));
    download(values, address, sizeof values);
    for (size_t i = 0; i < COUNT_OF(values); i++) {
        nans += isnan(values[i]) != 0;
    }
    ck_assert(nans > 0 && nans < COUNT_OF(values));
}

START_TEST(out_of_bounds_and_freed_ranges_are_refused)
{
    uint32_t words[2] = {0};
    start("lazy");
    CUdeviceptr word = new_word(0);
    FAILS(cuMemcpyHtoD(word, words, sizeof words), CUDA_ERROR_INVALID_VALUE);
    FAILS(cuMemcpyDtoH(words, word + 1, sizeof words[0]), CUDA_ERROR_INVALID_VALUE);
    FAILS(cuMemsetD32(word, 0, 2), CUDA_ERROR_INVALID_VALUE);
    FAILS(cuMemFree(word + 1), CUDA_ERROR_INVALID_VALUE);
    OK(cuMemFree(word));
    FAILS(cuMemcpy((CUdeviceptr)words, word, 1), CUDA_ERROR_INVALID_VALUE);
    FAILS(cuMemAlloc(&word, (size_t)1 << 40), CUDA_ERROR_OUT_OF_MEMORY);
}

enum place {
    PAGEABLE,
    PINNED,
    DEVICE,
};

static const struct {
    enum place from;
    enum place to;
    bool is_async;
    bool waits_for_stream;
} COPIES[] = {
    {PAGEABLE, DEVICE, false, true}, {PINNED, DEVICE, false, true},
    {DEVICE, PAGEABLE, false, true}, {DEVICE, PINNED, false, true},
    {DEVICE, DEVICE, false, false},  {PINNED, PINNED, false, true},
    {PAGEABLE, DEVICE, true, false}, {PINNED, DEVICE, true, false},
    {DEVICE, PAGEABLE, true, true},  {DEVICE, PINNED, true, false},
    {DEVICE, DEVICE, true, false},   {PINNED, PINNED, true, true},
};

static CUdeviceptr word_in(enum place place)
{
    static uint32_t pageable;
    if (place == PAGEABLE) {
        return (CUdeviceptr)&pageable;
    }
    return place == PINNED ? (CUdeviceptr)new_host_word(0) : new_word(0);
}

START_TEST(copies_block_as_documented)
{
    start("lazy");
    CUdeviceptr from = word_in(COPIES[_i].from);
    CUdeviceptr to = word_in(COPIES[_i].to);
    volatile uint32_t *earlier_work = new_host_word(0);
    OK(cuStreamWriteValue32(NULL, (CUdeviceptr)earlier_work, 1, 0));
    OK(COPIES[_i].is_async ? cuMemcpyAsync(to, from, 1, NULL) : cuMemcpy(to, from, 1));
    ck_assert_uint_eq(*earlier_work, COPIES[_i].waits_for_stream);
}

START_TEST(a_memset_blocks_only_for_host_memory)
{
    start("lazy");
    CUdeviceptr word = new_word(0);
    volatile uint32_t *host = new_host_word(0);
    OK(cuMemsetD32Async((CUdeviceptr)host, 1, 1, NULL));
    OK(cuMemsetD32(word, 1, 1));
    ck_assert_uint_eq(*host, 0);
    OK(cuMemsetD32((CUdeviceptr)host, 2, 1));
    ck_assert_uint_eq(*host, 2);
}

START_TEST(a_pageable_source_is_staged_and_a_pinned_one_is_not)
{
    uint32_t pageable = 1;
    start("lazy");
    volatile uint32_t *pinned = new_host_word(1);
    CUdeviceptr words[] = {new_word(0), new_word(0)};
    OK(cuMemcpyHtoDAsync(words[0], &pageable, sizeof pageable, NULL));
    OK(cuMemcpyHtoDAsync(words[1], (void *)pinned, sizeof *pinned, NULL));
    pageable = 2;
    *pinned = pageable;
    ck_assert_uint_eq(read_word(words[0]), 1);
    ck_assert_uint_eq(read_word(words[1]), 2);
}

START_TEST(pitched_copies_and_memsets_leave_the_gaps)
{
    char text[13] = "";
    start("lazy");
    CUdeviceptr box = upload("............", sizeof text);
    CUDA_MEMCPY3D copy = {
        .srcMemoryType = CU_MEMORYTYPE_HOST,
        .srcHost = "abcd",
        .srcPitch = 1,
        .srcHeight = 2,
        .dstMemoryType = CU_MEMORYTYPE_DEVICE,
        .dstDevice = box,
        .dstPitch = 2,
        .dstHeight = 3,
        .dstXInBytes = 1,
        .dstY = 1,
        .WidthInBytes = 1,
        .Height = 2,
        .Depth = 2,
    };
    OK(cuMemcpy3D(&copy));
    OK(cuMemsetD2D8(box, 6, '#', 2, 2));
    download(text, box, sizeof text);
    ck_assert_str_eq(text, "##.a.b##.c.d");
}

START_TEST(a_batch_is_checked_whole)
{
    start("lazy");
    CUstream stream = new_stream();
    CUdeviceptr from[] = {new_word(1), new_word(2)};
    CUdeviceptr to[] = {new_word(0), new_word(0)};
    size_t sizes[] = {sizeof(uint32_t), sizeof(uint64_t)};
    size_t first = 0;
    CUmemcpyAttributes attributes = {.srcAccessOrder = CU_MEMCPY_SRC_ACCESS_ORDER_STREAM};
    FAILS(cuMemcpyBatchAsync(to, from, sizes, 2, &attributes, &first, 1, stream),
          CUDA_ERROR_INVALID_VALUE);
    ck_assert_uint_eq(read_word(to[0]), 0);
    sizes[1] = sizeof(uint32_t);
    OK(cuMemcpyBatchAsync(to, from, sizes, 2, &attributes, &first, 1, stream));
    ck_assert(read_word(to[0]) == 1 && read_word(to[1]) == 2);
}

START_TEST(registered_memory_is_mapped)
{
    static uint32_t words[4];
    CUdeviceptr mapped = 0;
    CUmemorytype type = 0;
    start("lazy");
    FAILS(cuMemHostGetDevicePointer(&mapped, words, 0), CUDA_ERROR_INVALID_VALUE);
    OK(cuMemHostRegister(words, sizeof words, CU_MEMHOSTREGISTER_DEVICEMAP));
    FAILS(cuMemHostRegister(&words[1], 1, 0), CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED);
    OK(cuMemHostGetDevicePointer(&mapped, &words[2], 0));
    OK(cuPointerGetAttribute(&type, CU_POINTER_ATTRIBUTE_MEMORY_TYPE, mapped));
    ck_assert_int_eq(type, CU_MEMORYTYPE_HOST);
    OK(add_one(load_add_one(), mapped, mapped, NULL));
    OK(cuMemHostUnregister(words));
    ck_assert_uint_eq(words[2], 1);
}

START_TEST(a_use_after_a_stream_ordered_free_faults)
{
    CUdeviceptr word = 0;
    watch_stderr();
    start("lazy");
    CUstream owner = new_stream();
    CUstream user = new_stream();
    OK(cuMemAllocAsync(&word, sizeof(uint32_t), owner));
    OK(add_one(load_add_one(), word, word, user));
    OK(cuMemFreeAsync(word, owner));
    FAILS(cuCtxSynchronize(), CUDA_ERROR_ILLEGAL_ADDRESS);
}

START_TEST(a_pool_keeps_memory_up_to_its_threshold_but_not_its_contents)
{
    CUmemoryPool pool = NULL;
    CUdeviceptr word = 0;
    CUdeviceptr again = 0;
    cuuint64_t bytes = sizeof(uint32_t);
    start("lazy");
    CUstream owner = new_stream();
    OK(cuDeviceGetDefaultMemPool(&pool, 0));
    OK(cuMemPoolSetAttribute(pool, CU_MEMPOOL_ATTR_RELEASE_THRESHOLD, &bytes));
    OK(cuMemAllocAsync(&word, bytes, owner));
    OK(cuMemsetD32Async(word, 1, 1, owner));
    OK(cuMemFreeAsync(word, owner));
    OK(cuMemAllocAsync(&again, bytes, owner));
    ck_assert_uint_eq(again, word);
    ck_assert_uint_ne(read_word(again), 1);

    OK(cuMemFree(again));
    OK(cuMemPoolGetAttribute(pool, CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT, &bytes));
    ck_assert_uint_eq(bytes, sizeof(uint32_t));
    OK(cuMemPoolTrimTo(pool, 0));
    OK(cuMemPoolGetAttribute(pool, CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT, &bytes));
    ck_assert_uint_eq(bytes, 0);
}

START_TEST(mappings_need_access_and_share_their_memory)
{
    CUmemAllocationProp properties = {.type = CU_MEM_ALLOCATION_TYPE_PINNED,
                                      .location = {.type = CU_MEM_LOCATION_TYPE_DEVICE}};
    CUmemAccessDesc access = {properties.location, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
    CUmemGenericAllocationHandle handle = 0;
    CUdeviceptr base = 0;
    size_t page = 0;
    start("lazy");
    OK(cuMemGetAllocationGranularity(&page, &properties, CU_MEM_ALLOC_GRANULARITY_MINIMUM));
    OK(cuMemAddressReserve(&base, 2 * page, 0, 0, 0));
    OK(cuMemCreate(&handle, page, &properties, 0));
    OK(cuMemMap(base, page, 0, handle, 0));
    FAILS(cuMemMap(base, page, 0, handle, 0), CUDA_ERROR_INVALID_VALUE);
    OK(cuMemMap(base + page, page, 0, handle, 0));
    OK(cuMemRelease(handle));
    FAILS(cuMemsetD32(base, 7, 1), CUDA_ERROR_INVALID_VALUE);

    OK(cuMemSetAccess(base, 2 * page, &access, 1));
    OK(cuMemsetD32(base + page - sizeof(uint32_t), 7, 2));
    ck_assert_uint_eq(read_word(base), 7);
    FAILS(cuMemFree(base), CUDA_ERROR_INVALID_VALUE);
    FAILS(cuMemAddressFree(base, 2 * page), CUDA_ERROR_INVALID_VALUE);
    OK(cuMemUnmap(base, page));
    FAILS(cuMemsetD32(base, 7, 1), CUDA_ERROR_INVALID_VALUE);
    ck_assert_uint_eq(read_word(base + page), 7);
}

START_TEST(an_address_can_be_mapped_again_to_new_memory)
{
    CUmemAllocationProp properties = {.type = CU_MEM_ALLOCATION_TYPE_PINNED,
                                      .location = {.type = CU_MEM_LOCATION_TYPE_DEVICE}};
    CUmemAccessDesc access = {properties.location, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
    CUdeviceptr base = 0;
    size_t page = 0;
    start("lazy");
    CUfunction function = load_add_one();
    OK(cuMemGetAllocationGranularity(&page, &properties, CU_MEM_ALLOC_GRANULARITY_MINIMUM));
    OK(cuMemAddressReserve(&base, page, 0, 0, 0));
    for (int life = 0; life < 2; life++) {
        CUmemGenericAllocationHandle handle = 0;
        OK(cuMemCreate(&handle, page, &properties, 0));
        OK(cuMemMap(base, page, 0, handle, 0));
        OK(cuMemSetAccess(base, page, &access, 1));
        ck_assert_uint_ne(read_word(base), 8);
        OK(add_one(function, new_word(7), base, NULL));
        ck_assert_uint_eq(read_word(base), 8);
        OK(cuMemUnmap(base, page));
        OK(cuMemRelease(handle));
    }
}

START_TEST(kernels_need_peer_access_and_copies_do_not)
{
    watch_stderr();
    setenv("SIM_GPUS", "2", 1);
    CUcontext far = start_on(1, "lazy");
    CUdeviceptr far_word = new_word(7);
    CUcontext near = start_on(0, "lazy");
    CUdeviceptr word = new_word(0);
    CUfunction function = load_add_one();
    OK(cuMemcpyPeer(word, near, far_word, far, sizeof(uint32_t)));
    ck_assert_uint_eq(read_word(word), 7);
    OK(cuCtxEnablePeerAccess(far, 0));
    OK(add_one(function, far_word, word, NULL));
    ck_assert_uint_eq(read_word(word), 8);
    OK(cuCtxDisablePeerAccess(far));
    OK(add_one(function, far_word, word, NULL));
    FAILS(cuCtxSynchronize(), CUDA_ERROR_ILLEGAL_ADDRESS);
}

void add_tests(TCase *tests)
{
    tcase_add_test_raise_signal(tests, the_host_faults_on_device_memory, SIGSEGV);
    tcase_add_test(tests, fresh_memory_holds_nans_and_other_garbage);
    tcase_add_test(tests, out_of_bounds_and_freed_ranges_are_refused);
    tcase_add_loop_test(tests, copies_block_as_documented, 0, COUNT_OF(COPIES));
    tcase_add_test(tests, a_memset_blocks_only_for_host_memory);
    tcase_add_test(tests, a_pageable_source_is_staged_and_a_pinned_one_is_not);
    tcase_add_test(tests, pitched_copies_and_memsets_leave_the_gaps);
    tcase_add_test(tests, a_batch_is_checked_whole);
    tcase_add_test(tests, registered_memory_is_mapped);
    tcase_add_test(tests, a_use_after_a_stream_ordered_free_faults);
    tcase_add_test(tests, a_pool_keeps_memory_up_to_its_threshold_but_not_its_contents);
    tcase_add_test(tests, mappings_need_access_and_share_their_memory);
    tcase_add_test(tests, an_address_can_be_mapped_again_to_new_memory);
    tcase_add_test(tests, kernels_need_peer_access_and_copies_do_not);
}
