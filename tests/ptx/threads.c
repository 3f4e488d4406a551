/* Divergence, exchanges within a warp, barriers, and the order of blocks. */
#include "tests/ptx/fixture.h"

#include <inttypes.h>

enum {
    THREADS = 64
};

#define IF_ODD "and.b32 %a32, %t, 1; setp.eq.u32 %p, %a32, 1;"

/* Each thread stores its index twice, %b32, at %c32. %a32 is a row of its warp's tile. */
#define TWO_TILES                                                                  \
    ".shared .align 16 .u32 s[64]; mov.u32 %a32, s; mad.lo.u32 %c32, %t, 4, %a32;" \
    "mul.lo.u32 %b32, %t, 0x10001; st.shared.u32 [%c32], %b32; bar.sync 0;"        \
    "and.b32 %d32, %t, 7; mad.lo.u32 %a32, %d32, 16, %a32;"                        \
    "and.b32 %d32, %t, 32; mad.lo.u32 %a32, %d32, 4, %a32;"

static const uint32_t observed[] = {0, 5, 30, 63};

static const struct {
    const char *body;
    uint32_t results[COUNT_OF(observed)];
} cases[] = {
    {"shfl.sync.up.b32 %d32, %t, 2, 0, -1;", {0, 3, 28, 61}},
    {"shfl.sync.down.b32 %d32|%p, %t, 2, 0x181f, -1; @!%p mov.b32 %d32, 99;", {2, 7, 99, 99}},
    {"shfl.sync.bfly.b32 %d32, %t, 16, 31, -1;", {16, 21, 14, 47}},
    {"shfl.sync.idx.b32 %d32, %t, 9, 0x181f, -1;", {1, 1, 25, 57}},
    {IF_ODD "@%p bra odd; shfl.sync.bfly.b32 %d32, %t, 1, 31, -1; bra end;"
            "odd: shfl.sync.bfly.b32 %d32, 7, 1, 31, -1; end:",
     {7, 4, 7, 62}},
    {IF_ODD "vote.sync.ballot.b32 %d32, !%p, -1;",
     {0x55555555, 0x55555555, 0x55555555, 0x55555555}},
    {"setp.lt.u32 %p, %t, 40; vote.sync.all.pred %q, %p, -1; selp.b32 %d32, 1, 0, %q;",
     {1, 1, 1, 0}},
    {"shr.u32 %a32, %t, 2; match.any.sync.b32 %d32, %a32, -1;",
     {0xf, 0xf0, 0xf0000000, 0xf0000000}},
    {"redux.sync.add.u32 %d32, %t, -1;", {496, 496, 496, 1520}},
    {IF_ODD
     "@%p bra join; activemask.b32 %d32; join: activemask.b32 %b32; xor.b32 %d32, %d32, %b32;",
     {0xaaaaaaaa, 0xffffffff, 0xaaaaaaaa, 0xffffffff}},
    {"mov.u32 %d32, %lanemask_lt;", {0, 0x1f, 0x3fffffff, 0x7fffffff}},
    {"rem.u32 %a32, %t, 3; list: .branchtargets zero, one, two; brx.idx %a32, list;"
     "zero: add.u32 %d32, %d32, 1; one: add.u32 %d32, %d32, 1; two:",
     {2, 0, 2, 2}},
    {IF_ODD "bar.red.popc.u32 %d32, 0, %p;", {32, 32, 32, 32}},
    {"setp.eq.u32 %p, %t, 63; @%p exit; bar.red.or.pred %q, 0, !%p; selp.b32 %d32, 1, 2, %q;",
     {1, 1, 1, 0}},
    {".shared .u32 s; setp.lt.u32 %p, %t, 32; @%p bra wait; st.shared.u32 [s], 8;"
     "bar.arrive 3, 64; bra end; wait: bar.sync 3, 64; ld.shared.u32 %d32, [s]; end:",
     {8, 8, 8, 0}},
    {"cvt.rn.f32.u32 %a32, %t; mov.f32 %b32, 2.0; mov.f32 %c32, 1.0;"
     "mma.sync.aligned.m16n8k4.row.col.f32.tf32.tf32.f32 {%d32, _, _, _}, {%a32, %b32}, {%b32},"
     "{%c32, %c32, %c32, %c32}; cvt.rzi.u32.f32 %d32, %d32;",
     {13, 45, 237, 493}},
    {TWO_TILES "ldmatrix.sync.aligned.m8n8.x1.shared.b16 {%d32}, [%a32];",
     {0, 0x50005, 0x1e001e, 0x3f003f}},
    {TWO_TILES "ldmatrix.sync.aligned.m8n8.x1.trans.shared.b16 {%d32}, [%a32];",
     {0x40000, 0xc0008, 0x170013, 0x3f003b}},
    {TWO_TILES "stmatrix.sync.aligned.m8n8.x1.trans.shared.b16 [%a32], {%b32};"
               "ld.shared.u32 %d32, [%c32];",
     {0x40000, 0xc0008, 0x170013, 0x3f003b}},
};

START_TEST(threads_cooperate)
{
    struct words *words = allocate(THREADS * sizeof *words);
    ck_assert_msg(run_snippet(cases[_i].body, words, THREADS) == PTX_OK, "%s", error.message);
    for (int i = 0; i < COUNT_OF(observed); i++) {
        uint64_t result = words[observed[i]].d;
        ck_assert_msg(result == cases[_i].results[i], "%s gave %#" PRIx64 " in thread %u",
                      cases[_i].body, result, observed[i]);
    }
}
END_TEST

START_TEST(a_seed_shuffles_the_blocks)
{
    enum {
        BLOCKS = 60
    };
    struct words *words = allocate(BLOCKS * sizeof *words);
    struct ptx_kernel *kernel = snippet("ld.param.u64 %x, [buffer]; atom.add.u64 %d, [%x], 1;");
    struct ptx_launch how = {.grid = {BLOCKS}, .params = &words, .seed = (uint64_t)_i};
    ck_assert_int_eq(launch(kernel, how), PTX_OK);
    uint64_t turns = 0;
    bool is_in_order = true;
    for (uint64_t block = 0; block < BLOCKS; block++) {
        turns |= UINT64_C(1) << words[block].d;
        is_in_order &= words[block].d == block;
    }
    ck_assert_uint_eq(turns, (UINT64_C(1) << BLOCKS) - 1);
    ck_assert(is_in_order == (how.seed == 0));
}
END_TEST

static void count_bytes(void *owner, uint64_t address, size_t size, bool is_write)
{
    (void)address;
    ((size_t *)owner)[is_write] += size;
}

START_TEST(the_driver_hears_of_global_accesses_alone)
{
    size_t bytes[2] = {0, 0};
    memory.owner = bytes;
    memory.touch = count_bytes;
    struct words *words = allocate(THREADS * sizeof *words);
    enum ptx_status status = run_snippet(".shared .u32 s; st.shared.u32 [s], 1;", words, THREADS);
    memory.owner = NULL;
    memory.touch = NULL;
    ck_assert_int_eq(status, PTX_OK);
    ck_assert_uint_eq(bytes[false], THREADS * offsetof(struct words, d));
    ck_assert_uint_eq(bytes[true], THREADS * sizeof words->d);
}
END_TEST

TCase *thread_tests(void)
{
    TCase *tests = tcase_create("threads");
    tcase_add_loop_test(tests, threads_cooperate, 0, COUNT_OF(cases));
    tcase_add_loop_test(tests, a_seed_shuffles_the_blocks, 0, 4);
    tcase_add_test(tests, the_driver_hears_of_global_accesses_alone);
    return tests;
}
