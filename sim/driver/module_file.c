/* Modules from files, which is how TorchInductor loads its kernels. */
#include "sim/driver/module.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>

enum {
    /* Zeros after the contents end PTX text, and stand in for the rest of a header cut short. */
    PADDING = 64
};

static CUresult load_file(CUmodule *handle, FILE *file)
{
    struct stat status;
    if (fstat(fileno(file), &status) != 0 || !S_ISREG(status.st_mode)) {
        return CUDA_ERROR_FILE_NOT_FOUND;
    }
    char *bytes = sim_allocate((size_t)status.st_size + PADDING);
    size_t size = fread(bytes, 1, (size_t)status.st_size, file);
    bool is_whole = ptx_image_size(bytes) <= size + 1;
    CUresult result = is_whole ? cuModuleLoadData(handle, bytes) : CUDA_ERROR_INVALID_IMAGE;
    free(bytes);
    return result;
}

CUresult cuModuleLoad(CUmodule *handle, const char *path)
{
    REQUIRE(path != NULL);
    FILE *file = fopen(path, "rbe");
    if (file == NULL) {
        return CUDA_ERROR_FILE_NOT_FOUND;
    }
    CUresult result = load_file(handle, file);
    fclose(file);
    return result;
}
