/*
 * A process that turns into another program says so in its log, or it would pass for one that was
 * killed. The C library's forms of exec call each other directly, so each needs a wrapper.
 */
#include <errno.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <unistd.h>

#include "common/loader/loaded.h"
#include "report/process.h"

enum form {
    EXECVE,
    EXECVPE,
    FEXECVE,
    FORM_COUNT
};

static void *next_function(enum form form)
{
    static const char *const NAMES[] = {"execve", "execvpe", "fexecve"};
    static _Atomic(void *) found[FORM_COUNT];
    if (atomic_load_explicit(&found[form], memory_order_relaxed) == NULL) {
        atomic_store(&found[form], loaded_libc_symbol(NAMES[form]));
    }
    return atomic_load_explicit(&found[form], memory_order_relaxed);
}

/* The search takes a lock, which a signal handler or a forked child must not wait for. */
__attribute__((constructor)) static void find_functions_early(void)
{
    for (enum form form = 0; form < FORM_COUNT; form++) {
        next_function(form);
    }
}

static int failed(int result)
{
    int error = errno;
    process_note_failed_exec();
    errno = error;
    return result;
}

static int replace(enum form form, const char *program, char *const arguments[],
                   char *const environment[])
{
    process_note_exec();
    return failed(((__typeof__(execve) *)next_function(form))(program, arguments, environment));
}

EXPORTED int execve(const char *path, char *const arguments[], char *const environment[])
{
    return replace(EXECVE, path, arguments, environment);
}

EXPORTED int execvpe(const char *file, char *const arguments[], char *const environment[])
{
    return replace(EXECVPE, file, arguments, environment);
}

EXPORTED int execv(const char *path, char *const arguments[])
{
    return replace(EXECVE, path, arguments, environ);
}

EXPORTED int execvp(const char *file, char *const arguments[])
{
    return replace(EXECVPE, file, arguments, environ);
}

EXPORTED int fexecve(int file, char *const arguments[], char *const environment[])
{
    process_note_exec();
    return failed(((__typeof__(fexecve) *)next_function(FEXECVE))(file, arguments, environment));
}

/* The list is kept on the stack, since a child of vfork must not allocate. */
static int replace_by_list(enum form form, const char *program, const char *first, va_list rest,
                           bool has_environment)
{
    size_t count = 0;
    va_list counted;
    va_copy(counted, rest);
    for (const char *next = first; next != NULL; next = va_arg(counted, const char *)) {
        count++;
    }
    va_end(counted);
    char **arguments = (char **)__builtin_alloca((count + 1) * sizeof(char *));
    arguments[0] = (char *)first;
    for (size_t i = 1; i <= count; i++) {
        arguments[i] = va_arg(rest, char *);
    }
    return replace(form, program, arguments, has_environment ? va_arg(rest, char **) : environ);
}

#define LIST_FORM(name, form, has_environment)                                     \
    EXPORTED int name(const char *program, const char *first, ...)                 \
    {                                                                              \
        va_list rest;                                                              \
        va_start(rest, first);                                                     \
        int result = replace_by_list(form, program, first, rest, has_environment); \
        va_end(rest);                                                              \
        return result;                                                             \
    }

LIST_FORM(execl, EXECVE, false)
LIST_FORM(execle, EXECVE, true)
LIST_FORM(execlp, EXECVPE, false)
