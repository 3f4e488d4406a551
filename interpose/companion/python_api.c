#include "interpose/companion/python_api.h"

#include <stdlib.h>
#include <string.h>

#include "common/loader/loaded.h"

enum {
    TAKES_ARGUMENTS_AND_KEYWORDS = 3 /* METH_VARARGS | METH_KEYWORDS */
};

/* PyMethodDef. */
struct method {
    const char *name;
    void *(*function)(void *self, void *arguments, void *keywords);
    int flags;
    const char *documentation;
};

struct python_api python_api;

bool python_api_find(void)
{
    bool has_all = true;
#define FIND(result, name, parameters)      \
    python_api.name = loaded_symbol(#name); \
    has_all = has_all && python_api.name != NULL;
    PYTHON_FUNCTIONS(FIND)
    return has_all && python_api.Py_IsInitialized();
}

int python_api_minor_version(void)
{
    const int decimal = 10;
    const char *version = python_api.Py_GetVersion();
    return strncmp(version, "3.", 2) == 0 ? (int)strtol(version + 2, NULL, decimal) : 0;
}

void *python_api_private(const char *name)
{
    return loaded_symbol_beside(python_api.Py_GetVersion, name, NULL);
}

static void *call_pair(void *pair, void *arguments, void *keywords)
{
    void *first =
        python_api.PyObject_Call(python_api.PyTuple_GetItem(pair, 0), arguments, keywords);
    if (first == NULL) {
        return NULL;
    }
    python_api.Py_DecRef(first);
    return python_api.PyObject_Call(python_api.PyTuple_GetItem(pair, 1), arguments, keywords);
}

void *python_call_in_turn(void *pair)
{
    static struct method method = {"call_in_turn", call_pair, TAKES_ARGUMENTS_AND_KEYWORDS, NULL};
    return python_api.PyCFunction_NewEx(&method, pair, NULL);
}
