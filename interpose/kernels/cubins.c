#include "interpose/kernels/cubins.h"

#include <fcntl.h>
#include <pthread.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/base/heap.h"
#include "common/containers/table.h"
#include "common/loader/driver_failure.h"
#include "common/system/system.h"
#include "interpose/kernels/cubin_ptx.h"
#include "interpose/kernels/kernel.h"

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct table uses_by_module;

static void remember(CUmodule module, struct pointer_uses uses)
{
    pthread_mutex_lock(&lock);
    heap_free(table_remove(&uses_by_module, (uintptr_t)module));
    if ((uses.loaded | uses.stored) != 0) {
        table_put(&uses_by_module, (uintptr_t)module, heap_copy(&uses, sizeof(uses)));
    }
    pthread_mutex_unlock(&lock);
}

static void study(CUmodule module, struct span image)
{
    remember(module, pointer_uses_in(ptx_in_cubin(image)));
}

struct mapping {
    const char *path;
    void *bytes;
    size_t size;
};

static void map_file(void *data)
{
    struct mapping *mapping = data;
    int file = open(mapping->path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (file >= 0) {
        struct stat status;
        mapping->size = fstat(file, &status) == 0 ? (size_t)status.st_size : 0;
        mapping->bytes = mmap(NULL, mapping->size, PROT_READ, MAP_PRIVATE, file, 0);
        close(file);
    }
}

void on_module_load(struct call *call, const CUmodule *module, const char *path)
{
    struct mapping mapping = {.path = path, .bytes = MAP_FAILED};
    if (call_has_succeeded(call)) {
        with_own_descriptors(map_file, &mapping);
    }
    if (mapping.bytes != MAP_FAILED) {
        study(*module, (struct span){mapping.bytes, mapping.size});
        munmap(mapping.bytes, mapping.size);
    }
}

void on_module_load_data(struct call *call, const CUmodule *module, const void *image)
{
    if (call_has_succeeded(call)) {
        study(*module, (struct span){image, SIZE_MAX});
    }
}

void on_module_unload(CUmodule module)
{
    remember(module, (struct pointer_uses){0});
    kernels_forget_handles();
}

struct pointer_uses pointer_uses_of(CUfunction function)
{
    static struct loss directions = {.description = "what some kernels write is guessed"};
    CUmodule module = NULL;
    pthread_mutex_lock(&lock);
    bool has_any = uses_by_module.count > 0;
    pthread_mutex_unlock(&lock);
    if (!has_any || !DRIVER_TRY(&directions, cuFuncGetModule, &module, function)) {
        return (struct pointer_uses){0};
    }
    pthread_mutex_lock(&lock);
    const struct pointer_uses *known = table_get(&uses_by_module, (uintptr_t)module);
    struct pointer_uses uses = known != NULL ? *known : (struct pointer_uses){0};
    pthread_mutex_unlock(&lock);
    return uses;
}
