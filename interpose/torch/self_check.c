#include "interpose/torch/self_check.h"

#include <string.h>

#include "common/loader/loaded.h"
#include "common/results/lost_hooks.h"
#include "interpose/torch/symbols.h"

enum {
    /* An iterator with many operands does not show its layout. */
    ITERATOR_TRIES = 16,
    /* A pass may be refused before it runs a node. */
    BACKWARD_TRIES = 4
};

static const struct {
    enum torch_hook hook;
    const char *symbol;
} SYMBOLS[] = {
    {HOOK_ALLOCATOR, REPORT_MEMORY_USAGE},
    {HOOK_BIRTHS, EMPTY_GENERIC},
    {HOOK_BIRTHS, EMPTY_STRIDED_GENERIC},
    {HOOK_ITERATOR, ITERATOR_DATA_PTR},
    {HOOK_DISPATCHER, STEP_CALLBACKS_UNLESS_EMPTY},
    {HOOK_DISPATCHER, RUN_RECORD_FUNCTION},
    {HOOK_AUTOGRAD, NEXT_SEQUENCE_NUMBER},
    {HOOK_AUTOGRAD, EVALUATE_FUNCTION},
    {HOOK_AUTOGRAD, CURRENT_THREAD_ID},
    {HOOK_AUTOGRAD, CURRENT_GRAPH_TASK_ID},
};

READ_MOSTLY atomic_bool was_called[INTERPOSED_COUNT];
READ_MOSTLY static atomic_bool is_settled;

static void check_symbols(void)
{
    static atomic_bool has_looked;
    if (has_looked || atomic_exchange(&has_looked, true)) {
        return;
    }
    for (size_t i = 0; i < COUNT_OF(SYMBOLS); i++) {
        if (loaded_symbol(SYMBOLS[i].symbol) == NULL) {
            torch_hook_lose(SYMBOLS[i].hook, "a function is missing");
        }
    }
}

SLOW_PATH static void expect_call(enum interposed function, enum torch_hook hook)
{
    check_symbols();
    if (!was_called[function]) {
        torch_hook_lose(hook, "its calls do not reach the guard");
    }
}

SLOW_PATH static void check_launch(const struct kernel *kernel,
                                   const struct iterator_snapshot *iterator)
{
    static atomic_int tries;
    expect_call(CALLED_EMPTY, HOOK_BIRTHS);
    expect_call(CALLED_STEP_CALLBACKS, HOOK_DISPATCHER);
    if (torch_hook_is_lost(HOOK_BIRTHS)) {
        torch_hook_lose(HOOK_DISPATCHER, "it learns from births how tensors are laid out");
    }
    if (strstr(kernel->symbol, "vectorized_elementwise_kernel") == NULL) {
        return;
    }
    expect_call(CALLED_DATA_PTR, HOOK_ITERATOR);
    if (iterator->operand_count == 0 && ++tries == ITERATOR_TRIES) {
        torch_hook_lose(HOOK_ITERATOR, "its operands are not laid out as expected");
    }
    is_settled = iterator->operand_count > 0 || torch_hook_is_lost(HOOK_ITERATOR);
}

void self_check_launch(const struct kernel *kernel, const struct iterator_snapshot *iterator)
{
    if (!is_settled && kernel_is_pytorchs(kernel)) {
        check_launch(kernel, iterator);
    }
}

void self_check_tensor_without_block(void)
{
    expect_call(CALLED_MEMORY_REPORT, HOOK_ALLOCATOR);
}

void self_check_backward(void)
{
    static atomic_uint started;
    if (++started == BACKWARD_TRIES) {
        expect_call(CALLED_SEQUENCE_NUMBER, HOOK_AUTOGRAD);
        expect_call(CALLED_EVALUATE, HOOK_AUTOGRAD);
    }
}
