#include "common/launch/kernel_name.h"

#include <ctype.h>
#include <string.h>

#include "common/base/heap.h"

enum {
    NAME_SIZE = 120,
    /* Of templates that are looked into, each of which takes some of the job's stack. */
    MAX_DEPTH = 16
};

/* Plain char is left out: like void, it is how code passes bytes of any type. */
static const struct {
    const char *name;
    struct element element;
} TYPES[] = {
    {"double", {DTYPE_F64, 8}},
    {"double2", {DTYPE_F64, 16}},
    {"c10::complex<double>", {DTYPE_F64, 16}},
    {"float", {DTYPE_F32, 4}},
    {"float2", {DTYPE_F32, 8}},
    {"float4", {DTYPE_F32, 16}},
    {"c10::complex<float>", {DTYPE_F32, 8}},
    {"__half", {DTYPE_F16, 2}},
    {"__half2", {DTYPE_F16, 4}},
    {"c10::Half", {DTYPE_F16, 2}},
    {"cutlass::half_t", {DTYPE_F16, 2}},
    {"__nv_bfloat16", {DTYPE_BF16, 2}},
    {"__nv_bfloat162", {DTYPE_BF16, 4}},
    {"c10::BFloat16", {DTYPE_BF16, 2}},
    {"cutlass::bfloat16_t", {DTYPE_BF16, 2}},
    {"__nv_fp8_e4m3", {DTYPE_F8_E4M3, 1}},
    {"c10::Float8_e4m3fn", {DTYPE_F8_E4M3, 1}},
    {"__nv_fp8_e5m2", {DTYPE_F8_E5M2, 1}},
    {"c10::Float8_e5m2", {DTYPE_F8_E5M2, 1}},
    {"bool", {DTYPE_OTHER, 1}},
    {"signed char", {DTYPE_OTHER, 1}},
    {"unsigned char", {DTYPE_OTHER, 1}},
    {"short", {DTYPE_OTHER, 2}},
    {"unsigned short", {DTYPE_OTHER, 2}},
    {"int", {DTYPE_OTHER, 4}},
    {"unsigned int", {DTYPE_OTHER, 4}},
    {"long", {DTYPE_OTHER, 8}},
    {"unsigned long", {DTYPE_OTHER, 8}},
    {"long long", {DTYPE_OTHER, 8}},
    {"unsigned long long", {DTYPE_OTHER, 8}},
};

/* Templates that only carry the functor which says what a generic kernel does. */
static const char *const CARRIERS[] = {
    "AUnaryFunctor",
    "BUnaryFunctor",
    "BinaryFunctor",
    "gpu_kernel_impl",
    "gpu_kernel_impl_nocast",
    "gpu_index_kernel",
    "ReduceOp",
    "func_wrapper_t",
    "TensorListMetadata",
    "OpaqueType",
    "TensorListScalarListMetadata",
    "FusedOptimizerTensorListMetadata",
};

static struct span up_to_any(struct span text, const char *marks)
{
    size_t length = 0;
    while (length < text.length && strchr(marks, text.start[length]) == NULL) {
        length++;
    }
    return (struct span){text.start, length};
}

static struct element element_at_depth(struct span type, unsigned depth);

/* The demangler leaves a type that depends on a template argument as it was written. */
static struct element element_of_trait(struct span trait, unsigned depth)
{
    struct span arguments = span_first_arguments(trait);
    struct span name = up_to_any(trait, "<");
    if (span_equals(name, "std::conditional")) {
        bool is_true = span_equals(span_item(arguments, 0), "true");
        return element_at_depth(span_item(arguments, is_true ? 1 : 2), depth + 1);
    }
    bool accumulates = span_equals(name, "at::AccumulateType") ||
                       span_equals(name, "torch::headeronly::AccumulateType");
    if (!accumulates || !span_equals(span_item(arguments, 1), "true")) {
        return (struct element){DTYPE_UNKNOWN, 0};
    }
    /* PyTorch sums narrow floats in float. */
    struct element summed = element_at_depth(span_item(arguments, 0), depth + 1);
    if (!dtype_is_float(summed.dtype)) {
        return (struct element){DTYPE_UNKNOWN, 0};
    }
    return summed.size < sizeof(float) ? (struct element){DTYPE_F32, sizeof(float)} : summed;
}

static struct element element_at_depth(struct span type, unsigned depth)
{
    span_strip_suffix(&type, "volatile");
    span_strip_suffix(&type, "const");
    if (depth < MAX_DEPTH && span_strip_suffix(&type, "::type")) {
        return element_of_trait(type, depth);
    }
    for (size_t i = 0; i < COUNT_OF(TYPES); i++) {
        if (span_equals(type, TYPES[i].name)) {
            return TYPES[i].element;
        }
    }
    return (struct element){DTYPE_UNKNOWN, 0};
}

struct element element_of_type(struct span type)
{
    return element_at_depth(type, 0);
}

static bool is_carrier(struct span name)
{
    for (size_t i = 0; i < COUNT_OF(CARRIERS); i++) {
        if (span_equals(name, CARRIERS[i])) {
            return true;
        }
    }
    return false;
}

/* The first template argument that is a class or a function, without its namespaces. */
static struct span functor_among(struct span arguments, unsigned depth)
{
    for (;;) {
        struct span item = span_take_item(&arguments);
        if (item.length == 0) {
            return item;
        }
        if (!(isalpha((unsigned char)item.start[0]) || item.start[0] == '_') ||
            element_of_type(item).size != 0 || span_equals(item, "true") ||
            span_equals(item, "false")) {
            continue;
        }
        struct span name = up_to_any(item, "<(");
        const char *colon = memrchr(name.start, ':', name.length);
        if (colon != NULL) {
            name = (struct span){colon + 1, name.length - (size_t)(colon + 1 - name.start)};
        }
        bool looks_inside = is_carrier(name) && depth < MAX_DEPTH;
        struct span inner =
            looks_inside ? functor_among(span_first_arguments(item), depth + 1) : name;
        if (inner.length > 0) {
            return inner;
        }
    }
}

static const char *short_name(const struct signature *signature)
{
    struct text name = TEXT_OF_SIZE(NAME_SIZE);
    struct span functor = functor_among(signature->template_arguments, 0);
    text_add(&name, "%.*s", (int)signature->name.length, signature->name.start);
    if (functor.length > 0) {
        text_add(&name, "<%.*s>", (int)functor.length, functor.start);
    }
    return heap_copy_string(name.bytes);
}

static bool strip_pointer(struct span *type)
{
    span_strip_suffix(type, "restrict");
    span_strip_suffix(type, "const");
    return span_strip_suffix(type, "*");
}

static void type_parameter(struct parameter *parameter, struct span type)
{
    bool is_pointer = strip_pointer(&type);
    struct span bare = type;
    parameter->type = type;
    parameter->element = element_of_type(type);
    parameter->points_to_const = is_pointer && span_strip_suffix(&bare, "const");
    parameter->points_to_pointers = strip_pointer(&type);
    if (is_pointer) {
        parameter->kind = PARAMETER_POINTER;
    } else if (parameter->element.dtype == DTYPE_UNKNOWN) {
        parameter->kind = PARAMETER_AGGREGATE;
    } else {
        parameter->kind =
            dtype_is_float(parameter->element.dtype) ? PARAMETER_FLOAT : PARAMETER_INTEGER;
    }
}

void kernel_describe(struct kernel *kernel, const char *symbol)
{
    kernel->symbol = heap_copy_string(symbol);
    kernel->signature = signature_of(demangle(symbol));
    kernel->name = short_name(&kernel->signature);

    struct span types = kernel->signature.parameters;
    size_t count = kernel->parameter_count;
    bool agrees_with_layout =
        count > 0 && span_item(types, count - 1).length > 0 && span_item(types, count).length == 0;
    for (size_t i = 0; i < count; i++) {
        kernel->parameters[i].type = (struct span){"", 0};
        if (agrees_with_layout) {
            type_parameter(&kernel->parameters[i], span_take_item(&types));
        }
    }
}
