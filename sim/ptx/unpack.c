/* Decompresses fatbin entries, with libraries that stay out of the job's symbol scope. */
#include "sim/ptx/image.h"

#include <dlfcn.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>

typedef int lz4_function(const char *source, char *target, int source_size, int capacity);
typedef size_t zstd_function(void *target, size_t capacity, const void *source, size_t source_size);

static struct decompressor {
    const char *soname;
    const char *function_name;
    void *_Atomic function;
} decompressors[] = {
    [COMPRESSION_LZ4] = {.soname = "liblz4.so.1", .function_name = "LZ4_decompress_safe"},
    [COMPRESSION_ZSTD] = {.soname = "libzstd.so.1", .function_name = "ZSTD_decompress"},
};

static void *open_private_copy(const char *soname)
{
    Dl_info self;
    char *own_path = dladdr(decompressors, &self) ? realpath(self.dli_fname, NULL) : NULL;
    if (!own_path) {
        return NULL;
    }
    void *library = NULL;
    char *path = NULL;
    int directory_length = (int)(strrchr(own_path, '/') - own_path);
    if (asprintf(&path, "%.*s/private/%s", directory_length, own_path, soname) >= 0) {
        library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
        free(path);
    }
    free(own_path);
    return library;
}

static void *load(struct decompressor *decompressor)
{
    if (!decompressor->function) {
        void *library = open_private_copy(decompressor->soname);
        if (!library) {
            library = dlopen(decompressor->soname, RTLD_NOW | RTLD_LOCAL);
        }
        decompressor->function = library ? dlsym(library, decompressor->function_name) : NULL;
    }
    return decompressor->function;
}

static bool decompress(const struct payload *payload, char *target, struct ptx_error *error)
{
    struct decompressor *decompressor = &decompressors[payload->compression];
    void *function = load(decompressor);
    if (!function) {
        return ptx_fail(error, PTX_UNSUPPORTED, "a compressed fatbin needs %s, which is missing",
                        decompressor->soname);
    }
    size_t size = 0;
    if (payload->compression == COMPRESSION_LZ4) {
        size = (size_t)((lz4_function *)function)((const char *)payload->stored, target,
                                                  (int)payload->stored_size, (int)payload->size);
    } else {
        size = ((zstd_function *)function)(target, payload->size, payload->stored,
                                           payload->stored_size);
    }
    return size == payload->size ||
           ptx_fail(error, PTX_INVALID_IMAGE, "a compressed fatbin entry is damaged");
}

char *ptx_unpack(const struct payload *payload, struct ptx_error *error)
{
    if (payload->size > INT_MAX || payload->stored_size > INT_MAX) {
        ptx_fail(error, PTX_INVALID_IMAGE, "a fatbin entry claims %zu bytes", payload->size);
        return NULL;
    }
    char *bytes = malloc(payload->size + 1);
    if (!bytes) {
        ptx_fail_out_of_memory(error);
        return NULL;
    }
    if (payload->compression == COMPRESSION_NONE) {
        memcpy(bytes, payload->stored, payload->size);
    } else if (payload->compression == COMPRESSION_LINES) {
        for (size_t i = 0; i < payload->size; i++) {
            bytes[i] = (char)(payload->stored[i] != '\0' ? payload->stored[i] : '\n');
        }
    } else if (!decompress(payload, bytes, error)) {
        free(bytes);
        return NULL;
    }
    bytes[payload->size] = '\0';
    return bytes;
}
