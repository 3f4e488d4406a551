/* Asks for safe points as the companion does, in interpreters for which there is no PyTorch here.
 */
#include <dlfcn.h>
#include <pthread.h>

#include "common/loader/loaded.h"
#include "interpose/companion/safe_point.h"

#define FOR_PYTHON __attribute__((visibility("default")))

FOR_PYTHON unsigned long served_on;
FOR_PYTHON bool set_up(void);
FOR_PYTHON void ask(void);

void *loaded_symbol(const char *name)
{
    return dlsym(RTLD_DEFAULT, name);
}

void *loaded_symbol_beside(const void *neighbour, const char *name, const char *version)
{
    (void)neighbour, (void)version;
    return loaded_symbol(name);
}

static int serve(void)
{
    served_on = pthread_self();
    return 0;
}

bool set_up(void)
{
    return safe_point_set_up(serve);
}

void ask(void)
{
    safe_point_ask();
}
