/*
 * The functions of CUDA's libraries that the guard calls for itself. A job that uses only the
 * runtime reaches the driver through cuGetProcAddress, so its own calls never come by here.
 */
#include <dlfcn.h>
#include <link.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "common/loader/driver.h"
#include "tests/faults/points.h"

#define LIBRARY_FUNCTIONS(ROW)            \
    ROW(cudaGetFuncBySymbol)              \
    ROW(cublasGetStream_v2)               \
    ROW(cublasGetPointerMode_v2)          \
    ROW(cublasLtMatrixLayoutGetAttribute) \
    ROW(cublasLtMatmulDescGetAttribute)   \
    ROW(cudnnGetStream)                   \
    ROW(ncclCommUserRank)                 \
    ROW(ncclCommCount)

/* None has more parameters than cuLaunchKernel, or one that is not passed as an integer. */
#define WORDS(type) \
    type a, type b, type c, type d, type e, type f, type g, type h, type i, type j, type k
typedef int any_call(WORDS(uintptr_t));

/* In the driver and the runtime it means "out of memory", and no library takes it for success. */
enum {
    FAILURE = 2
};

// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are parts of a declaration.
#define FAILING(name, linkage, label)                                                  \
    static any_call *real_##name;                                                      \
    linkage int failing_##name(WORDS(uintptr_t)) label;                                \
    linkage int failing_##name(WORDS(uintptr_t))                                       \
    {                                                                                  \
        if (real_##name == NULL) {                                                     \
            return CUDA_ERROR_NOT_SUPPORTED;                                           \
        }                                                                              \
        return should_fail(KIND_CUDA, #name, CALLER) ? FAILURE : real_##name(WORDS()); \
    }
// NOLINTEND(bugprone-macro-parentheses)
#define FAILING_EXPORT(name) FAILING(name, VISIBLE, __asm__(#name))
#define FAILING_STAND_IN(name) FAILING(name, static, )

REQUIRED_DRIVER_FUNCTIONS(FAILING_EXPORT)
OPTIONAL_DRIVER_FUNCTIONS(FAILING_EXPORT)
LIBRARY_FUNCTIONS(FAILING_STAND_IN)

/* The guard looks for these beside the function that the job called, so that entry is changed. */
static any_call *replace_in_symbol_table(const char *name, any_call *stand_in)
{
    Dl_info library;
    Elf64_Sym *symbol = NULL;
    void *real = next_definition(name);
    if (real == NULL || dladdr1(real, &library, (void **)&symbol, RTLD_DL_SYMENT) == 0) {
        return NULL;
    }
    uintptr_t page_size = (uintptr_t)getpagesize();
    void *page = (void *)((uintptr_t)&symbol->st_value / page_size * page_size);
    if (mprotect(page, page_size, PROT_READ | PROT_WRITE | PROT_EXEC) != 0) {
        abort();
    }
    symbol->st_value = (uintptr_t)stand_in - (uintptr_t)library.dli_fbase;
    return (any_call *)real;
}

__attribute__((constructor)) static void find_real_functions(void)
{
#define FIND(name) real_##name = (any_call *)next_definition(#name);
#define REPLACE(name) real_##name = replace_in_symbol_table(#name, failing_##name);
    REQUIRED_DRIVER_FUNCTIONS(FIND)
    OPTIONAL_DRIVER_FUNCTIONS(FIND)
    LIBRARY_FUNCTIONS(REPLACE)
}
