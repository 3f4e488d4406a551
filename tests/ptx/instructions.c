/* Single instructions at their edges, with results worked out from the PTX ISA. */
#include "tests/ptx/fixture.h"

#include <fenv.h>
#include <inttypes.h>

#define MINUS(value) (-UINT64_C(value))
#define ONE 0x3f800000
#define NOT_A_NUMBER 0x7fffffff
#define IF_P "selp.b32 %d32, 1, 0, %p;"

static const struct {
    const char *body;
    struct words words;
} cases[] = {
    {"add.sat.s32 %d32, %a32, %b32;", {0x7fffffff, 1, 0, 0x7fffffff}},
    {"add.f32x2 %d, %a, %b;", {0x3f80000040000000, 0x4000000040800000, 0, 0x4040000040c00000}},
    {"createpolicy.fractional.L2::evict_last.b64 %c, 1.0;"
     "ld.global.L2::cache_hint.b64 %d, [%own], %c;",
     {7, 0, 0, 7}},
    {"atom.global.gpu.relaxed.add.u32 %d32, [%own], 0;", {5, 0, 0, 5}},
    {"add.u16x2 %d32, %a32, %b32;", {0x1ffff, 0x20001, 0, 0x30000}},
    {"min.s16x2.relu %d32, %a32, %b32;", {0xffff0005, 0x10003, 0, 3}},
    {"mul.hi.s32 %d32, %a32, %b32;", {MINUS(2), 3, 0, 0xffffffff}},
    {"mul.hi.u64 %d, %a, %b;", {MINUS(1), MINUS(1), 0, MINUS(2)}},
    {"mul.hi.u16 %d16, %a16, %b16;", {0x7ffff, 0x100, 0, 0xff}},
    {"mad.wide.s32 %d, %a32, %b32, %c;", {0xffffffff, 5, 1, MINUS(4)}},
    {"mul24.hi.u32 %d32, %a32, %b32;", {0xff800000, 0x100, 0, 0x8000}},
    {"div.s32 %d32, %a32, %b32;", {MINUS(7), 2, 0, 0xfffffffd}},
    {"rem.s32 %d32, %a32, %b32;", {MINUS(7), 2, 0, 0xffffffff}},
    {"div.s64 %d, %a, %b;", {UINT64_C(1) << 63, MINUS(1), 0, UINT64_C(1) << 63}},
    {"div.u32 %d32, %a32, %b32;", {5, 0, 0, 0xffffffff}},
    {"abs.s16 %d16, %a16;", {0xfffe, 0, 0, 2}},
    {"max.u32 %d32, %a32, %b32;", {0x80000000, 1, 0, 0x80000000}},
    {"sad.s32 %d32, %a32, %b32, %c32;", {MINUS(3), 4, 10, 17}},
    {"dp4a.s32.u32 %d32, %a32, %b32, %c32;", {0xff020304, 0x80010101, 200, 81}},
    {"dp2a.hi.u32.s32 %d32, %a32, %b32, %c32;", {0x20003, 0xff040000, 0, 10}},
    {"add.cc.u32 %a32, %a32, %b32; addc.u32 %d32, %c32, 0;", {0xffffffff, 1, 7, 8}},
    {"sub.cc.u64 %a, %a, %b; subc.cc.u64 %a, 0, 0; subc.u64 %d, %c, 0;", {0, 1, 7, 6}},
    {"mad.lo.cc.u32 %c32, %a32, %b32, %c32; madc.hi.u32 %d32, %a32, %b32, 0;",
     {0xffffffff, 2, 2, 2}},
    {"shl.b32 %d32, %a32, %b32;", {1, 64, 0, 0}},
    {"shr.s32 %d32, %a32, %b32;", {0x80000000, 99, 0, 0xffffffff}},
    {"shr.u16 %d16, %a16, %b32;", {0x18000, 15, 0, 1}},
    {"shf.l.wrap.b32 %d32, %a32, %b32, %c32;", {0xa0000000, 1, 36, 0x1a}},
    {"shf.r.clamp.b32 %d32, %a32, %b32, %c32;", {1, 2, 36, 2}},
    {"bfe.s32 %d32, %a32, %b32, %c32;", {0xa0, 4, 4, 0xfffffffa}},
    {"bfe.u32 %d32, %a32, %b32, %c32;", {0xf0000000, 28, 9, 0xf}},
    {"bfi.b32 %d32, %a32, %b32, 8, 4;", {0xf5, 0xffff, 0, 0xf5ff}},
    {"bfind.s32 %d32, %a32;", {MINUS(5), 0, 0, 2}},
    {"bfind.shiftamt.u32 %d32, %a32;", {0x100, 0, 0, 23}},
    {"clz.b32 %d32, %a32;", {0, 0, 0, 32}},
    {"popc.b64 %d32, %a;", {MINUS(2), 0, 0, 63}},
    {"brev.b32 %d32, %a32;", {0x13, 0, 0, 0xc8000000}},
    {"fns.b32 %d32, %a32, 3, -2;", {0xaaaaaaaa, 0, 0, 1}},
    {"bmsk.clamp.b32 %d32, %a32, %b32;", {4, 8, 0, 0xff0}},
    {"szext.wrap.s32 %d32, %a32, %b32;", {0x1c, 4, 0, 0xfffffffc}},
    {"lop3.b32 %d32, %a32, %b32, %c32, 0x1a;", {0xf0, 0xcc, 0xaa, 0x1a}},
    {"prmt.b32 %d32, %a32, %b32, %c32;", {0x33221180, 0x77665544, 0x8173, 0xff117733}},
    {"prmt.b32.b4e %d32, %a32, %b32, %c32;", {0x33221100, 0x77665544, 1, 0x66770011}},
    {"vabsdiff4.u32.u32.u32.add %d32, %a32, %b32, %c32;", {0x01ff0005, 0x03000002, 1, 261}},
    {"vadd2.s32.s32.s32.sat %d32, %a32, %b32, %c32;", {0x7fff8000, 0x1ffff, 0, 0x7fff8000}},
    {"vset4.s32.s32.lt %d32, %a32, %b32, %c32;", {0xff000100, 0x00010000, 0, 0x01010000}},
    {"vshr.u32.u32.u32.clamp.add %d32, %a32, %b32, %c32;", {0x100, 4, 1, 0x11}},

    {"add.rp.f32 %d32, %a32, %b32;", {ONE, 1, 0, ONE + 1}},
    {"sub.rz.f32 %d32, %a32, %b32;", {ONE, 1, 0, ONE - 1}},
    {"add.f32 %d32, %a32, %b32;", {1, 2, 0, 3}},
    {"add.ftz.f32 %d32, %a32, %b32;", {0x80000001, 0x80000002, 0, 0x80000000}},
    {"mul.f32 %d32, %a32, %b32;", {0x7f800000, 0, 0, NOT_A_NUMBER}},
    {"mul.sat.f32 %d32, %a32, %b32;", {0x7f800000, 0, 0, 0}},
    {"add.sat.f32 %d32, %a32, 0.75;", {ONE, 0, 0, ONE}},
    {"fma.rn.f32 %d32, %a32, %a32, %c32;", {ONE + 1, 0, 0xbf800002, 0x28800000}},
    {"fma.rm.f32 %d32, %a32, %a32, %c32;", {ONE, 0, 0x80000001, ONE - 1}},
    {"div.rp.f64 %d, 1.0, 0d4008000000000000;", {0, 0, 0, 0x3fd5555555555556}},
    {"div.approx.f32 %d32, %a32, %a32;", {0x7f000000, 0, 0, 0}},
    {"sqrt.rn.f32 %d32, -1.0;", {0, 0, 0, NOT_A_NUMBER}},
    {"ex2.approx.ftz.f32 %d32, -1.3e+2;", {0, 0, 0, 0}},
    {"min.f32 %d32, %a32, %b32;", {0, 0x80000000, 0, 0x80000000}},
    {"max.f32 %d32, %a32, %b32;", {0x80000000, 0, 0, 0}},
    {"max.f32 %d32, %a32, %b32;", {NOT_A_NUMBER, ONE, 0, ONE}},
    {"max.NaN.f32 %d32, %a32, %b32;", {0x7fc00000, ONE, 0, NOT_A_NUMBER}},
    {"max.xorsign.abs.f32 %d32, %a32, %b32;", {ONE, 0x80000005, 0, 0xbf800000}},
    {"copysign.f32 %d32, %a32, %b32;", {0x80000000, ONE, 0, 0xbf800000}},
    {"add.f16x2 %d32, %a32, %b32;", {0x7bff3c00, 0x4c001000, 0, 0x7c003c00}},
    {"neg.bf16x2 %d32, %a32;", {0x3f80c000, 0, 0, 0xbf804000}},
    {"fma.rn.relu.f16 %d16, %a16, %b16, %c16;", {0x3c00, 0xc000, 0x3c00, 0}},
    /* The product is a tie, which only the tiny addend breaks. */
    {"fma.rn.bf16 %d16, %a16, %b16, %c16;", {0x3f88, 0x3f88, 0x0080, 0x3f91}},
    {"fma.rn.ftz.sat.f16x2 %d32, %a32, %b32, %c32;", {0x40000001, 0x40003c00, 0, 0x3c000000}},

    {"cvt.s32.s8 %d32, %a32;", {0x180, 0, 0, 0xffffff80}},
    {"cvt.u16.s8 %d32, %a32;", {0x80, 0, 0, 0xff80}},
    {"cvt.sat.u8.s32 %d32, %a32;", {300, 0, 0, 255}},
    {"cvt.rni.s32.f32 %d32, 2.5;", {0, 0, 0, 2}},
    {"cvt.rzi.u32.f32 %d32, -2.5;", {0, 0, 0, 0}},
    {"cvt.rzi.s32.f32 %d32, %a32;", {NOT_A_NUMBER, 0, 0, 0}},
    {"cvt.rzi.s64.f32 %d, %a32;", {NOT_A_NUMBER, 0, 0, UINT64_C(1) << 63}},
    {"cvt.rzi.u64.f64 %d, 1e30;", {0, 0, 0, UINT64_MAX}},
    {"cvt.rmi.f32.f32 %d32, -0.5;", {0, 0, 0, 0xbf800000}},
    {"cvt.rp.f32.u64 %d32, %a;", {(UINT64_C(1) << 63) + 1, 0, 0, 0x5f000001}},
    {"cvt.rz.f64.u64 %d, %a;", {UINT64_MAX, 0, 0, 0x43efffffffffffff}},
    {"cvt.rz.f16.f32 %d16, 1e9;", {0, 0, 0, 0x7bff}},
    {"cvt.rn.f16.f64 %d16, %a;", {0x3ff0020000000001, 0, 0, 0x3c01}},
    {"cvt.rn.relu.bf16x2.f32 %d32, 1.0, -2.0;", {0, 0, 0, 0x3f800000}},
    {"cvt.rna.tf32.f32 %d32, %a32;", {ONE + 0x1000, 0, 0, ONE + 0x2000}},
    {"cvt.rn.satfinite.e4m3x2.f32 %d16, 1e9, %a32;", {NOT_A_NUMBER, 0, 0, 0x7e7f}},
    {"cvt.rn.satfinite.e5m2x2.f16x2 %d16, %a32;", {0xfc003c80, 0, 0, 0xfb3c}},
    {"cvt.rn.f16x2.e4m3x2 %d32, %a16;", {0x7e01, 0, 0, 0x5f001800}},
    {"cvt.pack.sat.s16.s32 %d32, %a32, %b32;", {70000, MINUS(2), 0, 0x7ffffffe}},
    {"cvt.pack.sat.u8.s32.b32 %d32, %a32, %b32, %c32;", {300, MINUS(2), 0x1234, 0x1234ff00}},

    {"setp.lt.s16 %p, %a16, %b16;" IF_P, {0x8000, 1, 0, 1}},
    {"setp.lo.u64 %p, %a, %b;" IF_P, {MINUS(1), 1, 0, 0}},
    {"setp.ne.f32 %p, %a32, %b32;" IF_P, {NOT_A_NUMBER, 0, 0, 0}},
    {"setp.geu.f16 %p, %a16, %b16;" IF_P, {0x7e00, 0, 0, 1}},
    {"mov.pred %q, 0; setp.eq.and.u32 %q|%p, %a32, %b32, !%q;" IF_P, {1, 2, 0, 1}},
    {"testp.subnormal.f32 %p, %a32;" IF_P, {1, 0, 0, 1}},
    {"isspacep.global %p, %own;" IF_P, {0, 0, 0, 1}},
    {"set.le.u32.f16x2 %d32, %a32, %b32;", {0x3c004000, 0x3c003c00, 0, 0xffff0000}},
    {"set.gt.f32.s32 %d32, %a32, %b32;", {1, MINUS(1), 0, ONE}},
    {"slct.u32.s32 %d32, %a32, %b32, %c32;", {5, 6, MINUS(1), 6}},

    {"mov.b64 %d, {%a16, %b16, %c16, %a16};", {0x11, 0x22, 0x33, 0x11003300220011}},
    {"ld.global.nc.L2::128B.s8 %d32, [%own+1];", {0x8000, 0, 0, 0xffffff80}},
    {"st.v4.u8 [%own], {%a32, %b32, 3, 4}; ld.u32 %d32, [%own];", {0x101, 2, 0, 0x04030201}},
    {"ld.const.u32 %d32, [table+4];", {0, 0, 0, 2}},
    {"cvta.param.u64 %x, buffer; ld.u64 %x, [%x]; sub.u64 %d, %own, %x;", {0, 0, 0, 0}},
    {".shared .align 16 .b8 s[16]; cp.async.cg.shared.global [s], [%own], 16, 9;"
     "cp.async.wait_all; ld.shared.u64 %d, [s+8];",
     {0, 0x1234, 0, 0x34}},
    {"atom.inc.u32 %c32, [%own], 5; ld.u32 %d32, [%own];", {5, 0, 0, 0}},
    {"red.global.min.s32 [%own], -3; ld.u32 %d32, [%own];", {5, 0, 0, 0xfffffffd}},
    {"red.add.noftz.f16x2 [%own], %b32; ld.u32 %d32, [%own];",
     {0x3c000001, 0x3c000001, 0, 0x40000002}},
    {"call (%d32), add_two, (%a32, 5);", {2, 0, 0, 7}},
    {"{ .reg .b32 %a32; mov.b32 %a32, 1; bra on; trap; on: } { bra on; on: } mov.b32 %d32, %a32;",
     {9, 0, 0, 9}},
};

START_TEST(gives_the_documented_result)
{
    struct words *words = allocate(sizeof *words);
    *words = cases[_i].words;
    words->d = ~words->d;
    ck_assert_msg(run_snippet(cases[_i].body, words, 1) == PTX_OK, "%s", error.message);
    ck_assert_msg(words->d == cases[_i].words.d, "%s gave %#" PRIx64, cases[_i].body, words->d);
}
END_TEST

START_TEST(keeps_apart_from_the_callers_floating_point_environment)
{
    struct words *words = allocate(sizeof *words);
    *words = (struct words){ONE, 1, 0, 0};
    fesetround(FE_UPWARD);
    feclearexcept(FE_ALL_EXCEPT);
    enum ptx_status status = run_snippet("add.f32 %d32, %a32, %b32;", words, 1);
    ck_assert_int_eq(fetestexcept(FE_ALL_EXCEPT), 0);
    ck_assert_int_eq(fegetround(), FE_UPWARD);
    ck_assert_int_eq(status, PTX_OK);
    ck_assert_uint_eq(words->d, ONE);
}
END_TEST

TCase *instruction_tests(void)
{
    TCase *tests = tcase_create("instructions");
    tcase_add_loop_test(tests, gives_the_documented_result, 0, COUNT_OF(cases));
    tcase_add_test(tests, keeps_apart_from_the_callers_floating_point_environment);
    return tests;
}
