#include "reducers/operands/recipe.h"

#include <ctype.h>
#include <string.h>

#include "reducers/memory/memory.h"
#include "reducers/operands/inference.h"
#include "reducers/operands/tensor_info.h"

enum {
    LETTERS = 'Z' - 'A' + 1,
    MAX_ARRAYS = 12,
    MAX_AXES = 4
};

struct array {
    size_t parameter;
    const char *word;
};

/* What one pass over the words finds. An extent may use a capital that comes after it. */
struct reading {
    const struct launch *launch;
    bool is_bound[LETTERS];
    uint64_t values[LETTERS];
    struct array arrays[MAX_ARRAYS];
    size_t array_count;
};

static enum direction direction_of(char use)
{
    if (use == 'w') {
        return WRITES;
    }
    return use == 'u' || use == 'p' || use == 't' ? UPDATES : READS;
}

static bool is_array(const struct parameter *parameter)
{
    return parameter->kind == PARAMETER_POINTER || is_accessor(parameter);
}

static bool bind(struct reading *reading, char capital, uint64_t value)
{
    size_t letter = (size_t)(capital - 'A');
    bool agrees = !reading->is_bound[letter] || reading->values[letter] == value;
    reading->is_bound[letter] = true;
    reading->values[letter] = value;
    return agrees;
}

static bool read_word(struct reading *reading, const char *word, size_t index)
{
    const struct parameter *parameter = &reading->launch->kernel->parameters[index];
    uint64_t value = launch_read_whole(reading->launch, index);
    if (*word == '_' || *word == '.') {
        return parameter->kind != PARAMETER_UNTYPED && !is_array(parameter);
    }
    if (*word == '=') {
        return parameter->size <= sizeof(value) && value == (uint64_t)(word[1] - '0');
    }
    if (isupper((unsigned char)*word)) {
        return parameter->kind == PARAMETER_INTEGER && bind(reading, *word, value);
    }
    if (!is_array(parameter) || reading->array_count == MAX_ARRAYS ||
        (direction_of(*word) & WRITES && parameter->points_to_const)) {
        return false;
    }
    if (*word != '-') {
        reading->arrays[reading->array_count++] = (struct array){index, word};
    }
    return true;
}

static bool read_words(struct reading *reading, const char *word)
{
    size_t count = reading->launch->kernel->parameter_count;
    size_t index = 0;
    while (*word != '\0') {
        size_t length = strcspn(word, " ");
        size_t end = index + 1;
        if (*word == '.') {
            end = count;
        } else if (*word == '_' && length > 1) {
            end = index + span_number((struct span){word + 1, length - 1});
        }
        for (; index < end; index++) {
            if (index == count || !read_word(reading, word, index)) {
                return false;
            }
        }
        word += length + (word[length] == ' ');
    }
    return index == count;
}

/* A factor that the recipe does not bind is 1. */
static uint64_t value_of(const struct reading *reading, char factor)
{
    if (factor == 'x' || factor == 'y') {
        return reading->launch->grid[factor - 'x'];
    }
    bool is_bound = isupper((unsigned char)factor) && reading->is_bound[factor - 'A'];
    return is_bound ? reading->values[factor - 'A'] : 1;
}

static uint64_t take_product(const struct reading *reading, const char **text)
{
    uint64_t product = 1;
    for (; isalnum((unsigned char)**text); (*text)++) {
        product *= value_of(reading, **text);
    }
    return product;
}

/* What follows this sign, or 1 if the sign is not next. */
static uint64_t take_after(const struct reading *reading, const char **text, char sign)
{
    if (**text != sign) {
        return 1;
    }
    (*text)++;
    return take_product(reading, text);
}

/* The text starts at the opening bracket. */
static bool read_extent(const struct reading *reading, const char *text, uint64_t element_size,
                        struct view *view)
{
    struct axis axes[MAX_AXES];
    size_t rank = 0;
    for (; *text != ')' && rank < MAX_AXES; rank++) {
        uint64_t count = take_after(reading, &text, rank == 0 ? '(' : ',');
        uint64_t divisor = take_after(reading, &text, '/');
        uint64_t stride = take_after(reading, &text, ':');
        if (divisor == 0 || count % divisor != 0) {
            return false;
        }
        axes[rank] = (struct axis){count / divisor, (int64_t)(stride * element_size)};
    }
    return view_of_array(view, view->base, element_size, axes, rank);
}

/* The capitals for one direction of the image. */
struct window_letters {
    char image, count, size, stride, padding, dilation;
};

static bool windows_cover(const struct reading *reading, struct window_letters letters)
{
    uint64_t size = value_of(reading, letters.size);
    uint64_t stride = value_of(reading, letters.stride);
    uint64_t end = (value_of(reading, letters.count) - 1) * stride + size;
    return value_of(reading, letters.dilation) == 1 && stride <= size &&
           end >= value_of(reading, letters.image) + value_of(reading, letters.padding);
}

static bool uses_every_element(const struct reading *reading, char use)
{
    if (use == 'v') {
        return windows_cover(reading, (struct window_letters){'H', 'P', 'R', 'U', 'A', 'D'}) &&
               windows_cover(reading, (struct window_letters){'W', 'Q', 'S', 'V', 'B', 'E'});
    }
    return use == 'r' || use == 'w' || use == 'u';
}

/* Where the signature leaves the extent or the type open, a tensor that starts here settles it. */
static bool read_pointer(const struct reading *reading, struct array array, struct access *access)
{
    struct element element = reading->launch->kernel->parameters[array.parameter].element;
    const char *extent = array.word + 1;
    if (element.size != 0 && extent[1] != '*') {
        access->dtype = element.dtype;
        return read_extent(reading, extent, element.size, &access->view);
    }
    const struct buffer *buffer = memory_buffer_at(access->view.base);
    if (buffer == NULL || buffer->tensor.bytes == 0 ||
        buffer->node.range.start != access->view.base) {
        return false;
    }
    const struct tensor *tensor = &buffer->tensor;
    access->dtype = tensor->element.dtype;
    if (extent[1] == '*') {
        access->view.run = tensor->bytes;
        return element.dtype == access->dtype;
    }
    return read_extent(reading, extent, tensor->element.size, &access->view) &&
           view_size(&access->view) == tensor->bytes;
}

static bool add_array(struct op *op, const struct reading *reading, struct array array)
{
    const struct parameter *parameter = &reading->launch->kernel->parameters[array.parameter];
    char use = array.word[0];
    struct access access = {
        .view.base = launch_read(reading->launch, array.parameter, 0, sizeof(uint64_t)),
        .direction = direction_of(use),
        .certainty = uses_every_element(reading, use) ? CERTAINTY_EXACT : CERTAINTY_INFERRED,
    };
    if (access.view.base == 0) {
        return true;
    }
    bool is_pointer = parameter->kind == PARAMETER_POINTER;
    if (is_pointer && array.word[1] != '(') {
        infer_located(op, access.view.base, use == 't' ? DTYPE_OTHER : parameter->element.dtype,
                      access.direction | READS);
        return true;
    }
    if (is_pointer ? !read_pointer(reading, array, &access)
                   : !read_accessor(reading->launch, array.parameter, &access)) {
        return false;
    }
    op_add(op, access);
    return true;
}

bool recipe_apply(struct op *op, const struct launch *launch, const char *words)
{
    struct reading reading = {.launch = launch};
    bool fits = read_words(&reading, words);
    for (size_t i = 0; i < reading.array_count && fits; i++) {
        fits = add_array(op, &reading, reading.arrays[i]);
    }
    return fits;
}
