/*
 * A process that turns into another program says so in its log, or it would pass for one that was
 * killed. The C library's forms of exec call each other directly, so each needs a wrapper.
 */
#include <errno.h>
#include <stdarg.h>
#include <unistd.h>

#include "common/loader/libc.h"
#include "report/process.h"

static int failed(int result)
{
    int error = errno;
    process_note_failed_exec();
    errno = error;
    return result;
}

static int replace(__typeof__(execve) *form, const char *program, char *const arguments[],
                   char *const environment[])
{
    process_note_exec();
    return failed(form(program, arguments, environment));
}

EXPORTED int execve(const char *path, char *const arguments[], char *const environment[])
{
    return replace(LIBC(execve), path, arguments, environment);
}

EXPORTED int execvpe(const char *file, char *const arguments[], char *const environment[])
{
    return replace(LIBC(execvpe), file, arguments, environment);
}

EXPORTED int execv(const char *path, char *const arguments[])
{
    return replace(LIBC(execve), path, arguments, environ);
}

EXPORTED int execvp(const char *file, char *const arguments[])
{
    return replace(LIBC(execvpe), file, arguments, environ);
}

EXPORTED int fexecve(int file, char *const arguments[], char *const environment[])
{
    process_note_exec();
    return failed(LIBC(fexecve)(file, arguments, environment));
}

/* The list is kept on the stack, since a child of vfork must not allocate. */
static int replace_by_list(__typeof__(execve) *form, const char *program, const char *first,
                           va_list rest, bool has_environment)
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

LIST_FORM(execl, LIBC(execve), false)
LIST_FORM(execle, LIBC(execve), true)
LIST_FORM(execlp, LIBC(execvpe), false)
