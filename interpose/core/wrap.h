/*
 * The macros that turn one row of a table into wrappers. A row gives its parameters as
 * (type, name) pairs and one handler call, which runs before the real call and sees `call`.
 */
#ifndef GUARD_WRAP_H
#define GUARD_WRAP_H

#include "common/base/escape.h"
#include "interpose/call/call.h"

// clang-format off
// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are types and names.
#define EACH_1(apply, pair) apply pair
#define EACH_2(apply, pair, ...) apply pair, EACH_1(apply, __VA_ARGS__)
#define EACH_3(apply, pair, ...) apply pair, EACH_2(apply, __VA_ARGS__)
#define EACH_4(apply, pair, ...) apply pair, EACH_3(apply, __VA_ARGS__)
#define EACH_5(apply, pair, ...) apply pair, EACH_4(apply, __VA_ARGS__)
#define EACH_6(apply, pair, ...) apply pair, EACH_5(apply, __VA_ARGS__)
#define EACH_7(apply, pair, ...) apply pair, EACH_6(apply, __VA_ARGS__)
#define EACH_8(apply, pair, ...) apply pair, EACH_7(apply, __VA_ARGS__)
#define EACH_9(apply, pair, ...) apply pair, EACH_8(apply, __VA_ARGS__)
#define EACH_10(apply, pair, ...) apply pair, EACH_9(apply, __VA_ARGS__)
#define EACH_11(apply, pair, ...) apply pair, EACH_10(apply, __VA_ARGS__)
#define EACH_12(apply, pair, ...) apply pair, EACH_11(apply, __VA_ARGS__)
#define EACH_13(apply, pair, ...) apply pair, EACH_12(apply, __VA_ARGS__)
#define EACH_14(apply, pair, ...) apply pair, EACH_13(apply, __VA_ARGS__)
#define EACH_15(apply, pair, ...) apply pair, EACH_14(apply, __VA_ARGS__)
#define EACH_16(apply, pair, ...) apply pair, EACH_15(apply, __VA_ARGS__)
#define EACH_17(apply, pair, ...) apply pair, EACH_16(apply, __VA_ARGS__)
#define EACH_18(apply, pair, ...) apply pair, EACH_17(apply, __VA_ARGS__)
#define EACH_19(apply, pair, ...) apply pair, EACH_18(apply, __VA_ARGS__)
#define EACH_20(apply, pair, ...) apply pair, EACH_19(apply, __VA_ARGS__)
#define EACH_21(apply, pair, ...) apply pair, EACH_20(apply, __VA_ARGS__)
#define EACH_22(apply, pair, ...) apply pair, EACH_21(apply, __VA_ARGS__)
#define EACH_23(apply, pair, ...) apply pair, EACH_22(apply, __VA_ARGS__)
#define EACH_24(apply, pair, ...) apply pair, EACH_23(apply, __VA_ARGS__)
#define EACH_25(apply, pair, ...) apply pair, EACH_24(apply, __VA_ARGS__)
#define EACH_26(apply, pair, ...) apply pair, EACH_25(apply, __VA_ARGS__)
#define EACH_27(apply, pair, ...) apply pair, EACH_26(apply, __VA_ARGS__)
#define EACH_28(apply, pair, ...) apply pair, EACH_27(apply, __VA_ARGS__)
#define EACH_29(apply, pair, ...) apply pair, EACH_28(apply, __VA_ARGS__)
#define EACH_30(apply, pair, ...) apply pair, EACH_29(apply, __VA_ARGS__)
#define PICK_31ST(_1, _2, _3, _4, _5, _6, _7, _8, _9, _10, _11, _12, _13, _14, _15, _16, _17, _18, \
                  _19, _20, _21, _22, _23, _24, _25, _26, _27, _28, _29, _30, picked, ...) picked
#define EACH(apply, ...) __VA_OPT__(PICK_31ST(__VA_ARGS__, EACH_30, EACH_29, EACH_28, EACH_27, \
    EACH_26, EACH_25, EACH_24, EACH_23, EACH_22, EACH_21, EACH_20, \
    EACH_19, EACH_18, EACH_17, EACH_16, EACH_15, EACH_14, EACH_13, EACH_12, EACH_11, EACH_10, \
    EACH_9, EACH_8, EACH_7, EACH_6, EACH_5, EACH_4, EACH_3, EACH_2, EACH_1)(apply, __VA_ARGS__))

#define DECLARATION_OF(type, name) type name
#define NAME_OF(type, name) name
#define PARAMETERS(...) EACH(DECLARATION_OF, __VA_ARGS__)
#define ARGUMENTS(...) EACH(NAME_OF, __VA_ARGS__)

/* The build fails when a row differs from NVIDIA's declaration. */
#define CHECK_SIGNATURE(pointer_type, status_type, ...) \
    _Static_assert(__builtin_types_compatible_p(pointer_type, \
                                                status_type (*)(PARAMETERS(__VA_ARGS__))), \
                   #pointer_type " has another signature");

/* The body that all the symbols of a row share. */
#define FORWARDER(forwarder, status_type, missing_status, handler, ...) \
    static status_type forwarder(const struct hook *hook, any_function forwarded_to, \
                                 const void *caller __VA_OPT__(,) PARAMETERS(__VA_ARGS__)) \
    { \
        status_type (*real)(PARAMETERS(__VA_ARGS__)) = (__typeof__(real))forwarded_to; \
        struct call call[1]; \
        if (real == NULL) { \
            return missing_status; \
        } \
        volatile bool is_ours = false; \
        ESCAPABLE( \
            is_ours = call_enter(call, hook, forwarded_to, caller); \
            if (is_ours) { \
                handler; \
            }); \
        if (!is_ours) { \
            return real(ARGUMENTS(__VA_ARGS__)); \
        } \
        call_forward(call); \
        status_type status = real(ARGUMENTS(__VA_ARGS__)); \
        ESCAPABLE( \
            if (call_returned(call, (int)status)) { \
                handler; \
            } \
            call_leave(call)); \
        return status; \
    }

#define UNPACK(...) __VA_ARGS__

/* One wrapper with its hook. `fields` is a bracketed list of the hook's initialisers. */
#define WRAPPER(id, linkage, label, forwarder, status_type, fields, ...) \
    linkage status_type wrapper_##id(PARAMETERS(__VA_ARGS__)) label; \
    static struct hook hook_##id = {.wrapper = (any_function)wrapper_##id, UNPACK fields}; \
    REGISTER_HOOK(id); \
    linkage status_type wrapper_##id(PARAMETERS(__VA_ARGS__)) \
    { \
        const void *caller = __builtin_return_address(0); \
        any_function reached = hook_target_for(&hook_##id, caller); \
        if (reached != NULL && call_is_passed_on(&hook_##id)) { \
            return ((__typeof__(&wrapper_##id))reached)(ARGUMENTS(__VA_ARGS__)); \
        } \
        return forwarder(&hook_##id, reached, caller __VA_OPT__(,) ARGUMENTS(__VA_ARGS__)); \
    }

#define PLAIN_EXPORT(id, exported, forwarder, status_type, fields, ...) \
    WRAPPER(id, EXPORTED, __asm__(exported), forwarder, status_type, \
            (.symbol = exported, UNPACK fields), __VA_ARGS__)

/*
 * Exported under the library's own symbol version, so that callers built for CUDA 12 and for 13
 * each reach their own library, even in one process, and dlsym finds nothing that is not there.
 */
#define VERSIONED_EXPORT(id, exported, library, forwarder, status_type, fields, ...) \
    WRAPPER(id, EXPORTED, , forwarder, status_type, \
            (.symbol = exported, .version = library, UNPACK fields), __VA_ARGS__) \
    __asm__(".symver wrapper_" #id ", " exported "@" library);

#define EXPORT_FOR_BOTH_MAJORS(id, exported, library, ...) \
    VERSIONED_EXPORT(id##_12, exported, library ".12", __VA_ARGS__) \
    VERSIONED_EXPORT(id##_13, exported, library ".13", __VA_ARGS__)
// NOLINTEND(bugprone-macro-parentheses)
// clang-format on

#endif
