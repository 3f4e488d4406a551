/* The C library's own definitions of functions that the guard exports in their place. */
#ifndef GUARD_LIBC_H
#define GUARD_LIBC_H

#define LIBC_FUNCTIONS(ROW) \
    ROW(dup2)               \
    ROW(dup3)               \
    ROW(freopen)            \
    ROW(freopen64)          \
    ROW(execve)             \
    ROW(execvpe)            \
    ROW(fexecve)            \
    ROW(_exit)              \
    ROW(quick_exit)         \
    ROW(getenv)             \
    ROW(sigaction)          \
    ROW(signal)             \
    ROW(__sysv_signal)      \
    ROW(sigprocmask)        \
    ROW(pthread_sigmask)

#define LIBC_ENUMERATOR(name) LIBC_##name,
enum libc_function {
    LIBC_FUNCTIONS(LIBC_ENUMERATOR) LIBC_FUNCTION_COUNT
};

/* Safe in a signal handler or a forked child, once the library's constructors have run. */
#define LIBC(name) ((__typeof__(name) *)libc_function(LIBC_##name))
void *libc_function(enum libc_function function);

#endif
