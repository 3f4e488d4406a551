/* Containers of device code: fatbins, cubins and PTX text. */
#ifndef SIM_PTX_IMAGE_H
#define SIM_PTX_IMAGE_H

#include "sim/ptx/support.h"

enum compression {
    COMPRESSION_NONE,
    COMPRESSION_LZ4,
    COMPRESSION_ZSTD,
    COMPRESSION_LINES, /* text with a NUL in place of each newline */
};

struct payload {
    const unsigned char *stored; /* NULL when the image has none */
    size_t stored_size;
    size_t size;
    enum compression compression;
    uint32_t architecture;
};

/* What an image offers one device. */
struct image {
    struct payload ptx;
    struct payload cubin;
};

bool ptx_image_select(const void *bytes, uint32_t architecture, struct image *image,
                      struct ptx_error *error);

/* Returns payload->size bytes and a NUL, for the caller to free. */
char *ptx_unpack(const struct payload *payload, struct ptx_error *error);

struct cubin {
    const char *bytes;
    size_t size;
};

/* These two take an ELF file of unknown length. The size is 0 when it is not for a GPU. */
size_t ptx_cubin_size(const void *bytes);
uint32_t ptx_cubin_architecture(const void *bytes);

/* The PTX that a cubin with line information keeps for debuggers. Stored is NULL without it. */
struct payload ptx_cubin_source(struct cubin cubin);

/* Fills in the layout, adding to a list of struct ptx_param. */
bool ptx_cubin_kernel(struct cubin cubin, const char *name, struct ptx_kernel_info *info,
                      struct list *params, struct ptx_error *error);
/* The contents are NULL for a variable that starts as zeros. */
bool ptx_cubin_variable(struct cubin cubin, const char *name, const void **contents, size_t *size);

#endif
