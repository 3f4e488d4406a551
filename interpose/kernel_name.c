#include "interpose/kernel_name.h"

#include <ctype.h>
#include <string.h>

#include "common/heap.h"

enum {
    NAME_SIZE = 120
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

/* The demangler leaves a type that depends on a template argument as it was written. */
static struct element element_of_trait(struct span trait)
{
    struct span arguments = span_first_arguments(trait);
    struct span name = {trait.start, min_u64(strcspn(trait.start, "<"), trait.length)};
    if (span_equals(name, "std::conditional")) {
        bool is_true = span_equals(span_item(arguments, 0), "true");
        return element_of_type(span_item(arguments, is_true ? 1 : 2));
    }
    if (!span_equals(name, "at::AccumulateType") || !span_equals(span_item(arguments, 1), "true")) {
        return (struct element){DTYPE_UNKNOWN, 0};
    }
    /* PyTorch sums narrow floats in float. */
    struct element summed = element_of_type(span_item(arguments, 0));
    if (!dtype_is_float(summed.dtype)) {
        return (struct element){DTYPE_UNKNOWN, 0};
    }
    return summed.size < sizeof(float) ? (struct element){DTYPE_F32, sizeof(float)} : summed;
}

struct element element_of_type(struct span type)
{
    span_strip_suffix(&type, "volatile");
    span_strip_suffix(&type, "const");
    if (span_strip_suffix(&type, "::type")) {
        return element_of_trait(type);
    }
    for (size_t i = 0; i < COUNT_OF(TYPES); i++) {
        if (span_equals(type, TYPES[i].name)) {
            return TYPES[i].element;
        }
    }
    return (struct element){DTYPE_UNKNOWN, 0};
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
static struct span functor_among(struct span arguments)
{
    for (size_t i = 0;; i++) {
        struct span item = span_item(arguments, i);
        if (item.length == 0) {
            return item;
        }
        if (!(isalpha((unsigned char)item.start[0]) || item.start[0] == '_') ||
            element_of_type(item).size != 0 || span_equals(item, "true") ||
            span_equals(item, "false")) {
            continue;
        }
        struct span name = {item.start, min_u64(strcspn(item.start, "<("), item.length)};
        const char *colon = memrchr(name.start, ':', name.length);
        if (colon != NULL) {
            name = (struct span){colon + 1, name.length - (size_t)(colon + 1 - name.start)};
        }
        struct span inner = is_carrier(name) ? functor_among(span_first_arguments(item)) : name;
        if (inner.length > 0) {
            return inner;
        }
    }
}

static const char *short_name(const struct signature *signature)
{
    char storage[NAME_SIZE];
    struct text name = TEXT_IN(storage);
    struct span functor = functor_among(signature->template_arguments);
    text_add(&name, "%.*s", (int)signature->name.length, signature->name.start);
    if (functor.length > 0) {
        text_add(&name, "<%.*s>", (int)functor.length, functor.start);
    }
    return heap_copy_string(storage);
}

static void type_parameter(struct parameter *parameter, struct span type)
{
    span_strip_suffix(&type, "restrict");
    span_strip_suffix(&type, "const");
    bool is_pointer = span_strip_suffix(&type, "*");
    struct span bare = type;
    parameter->type = type;
    parameter->element = element_of_type(type);
    parameter->points_to_const = is_pointer && span_strip_suffix(&bare, "const");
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
    kernel->is_nccl = strncmp(kernel->name, "nccl", strlen("nccl")) == 0;

    struct span types = kernel->signature.parameters;
    size_t count = kernel->parameter_count;
    bool agrees_with_layout =
        count > 0 && span_item(types, count - 1).length > 0 && span_item(types, count).length == 0;
    for (size_t i = 0; i < count && agrees_with_layout; i++) {
        type_parameter(&kernel->parameters[i], span_item(types, i));
    }
}
