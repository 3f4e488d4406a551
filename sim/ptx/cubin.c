/* Reads what machine code says of its kernels and variables. */
#include "sim/ptx/image.h"

#include <elf.h>

enum {
    FORMAT_SIZED = 4, /* the attribute's value is the size of the data after it */
    ATTRIBUTE_MAX_THREADS = 0x05,
    ATTRIBUTE_PARAMETER = 0x17,
    ATTRIBUTE_LARGE_PARAMETER = 0x45,
    PARAMETER_SIZE_SHIFT = 18,
    FIRST_ABI_WITH_SHIFTED_FLAGS = 8,
    SYMBOL_CUDA_OBJECT = 13,
    /* From this architecture on, a kernel's shared section includes bytes that the system keeps. */
    FIRST_WITH_RESERVED_SHARED = 90,
    RESERVED_SHARED_BYTES = 1024,
};

struct attribute {
    uint8_t format;
    uint8_t kind;
    uint16_t value;
};

struct parameter_attribute {
    uint32_t index;
    uint16_t ordinal;
    uint16_t offset;
    uint32_t size_and_flags;
};

static Elf64_Ehdr header_of(const void *bytes)
{
    Elf64_Ehdr header;
    memcpy(&header, bytes, sizeof header);
    return header;
}

size_t ptx_cubin_size(const void *bytes)
{
    Elf64_Ehdr header = header_of(bytes);
    if (header.e_ident[EI_CLASS] != ELFCLASS64 || header.e_machine != EM_CUDA) {
        return 0;
    }
    /* The two tables come last, in either order. */
    size_t sections_end = header.e_shoff + (size_t)header.e_shnum * header.e_shentsize;
    size_t segments_end = header.e_phoff + (size_t)header.e_phnum * header.e_phentsize;
    return sections_end > segments_end ? sections_end : segments_end;
}

uint32_t ptx_cubin_architecture(const void *bytes)
{
    Elf64_Ehdr header = header_of(bytes);
    bool is_shifted = header.e_ident[EI_ABIVERSION] >= FIRST_ABI_WITH_SHIFTED_FLAGS;
    return (uint8_t)(header.e_flags >> (is_shifted ? 8 : 0));
}

static bool holds(struct cubin cubin, uint64_t offset, uint64_t size)
{
    return offset <= cubin.size && size <= cubin.size - offset;
}

static bool read_at(struct cubin cubin, uint64_t offset, void *target, size_t size)
{
    if (!holds(cubin, offset, size)) {
        return false;
    }
    memcpy(target, cubin.bytes + offset, size);
    return true;
}

static bool read_section(struct cubin cubin, size_t index, Elf64_Shdr *section)
{
    Elf64_Ehdr header;
    return read_at(cubin, 0, &header, sizeof header) && index < header.e_shnum &&
           read_at(cubin, header.e_shoff + index * sizeof *section, section, sizeof *section);
}

static const char *string_at(struct cubin cubin, size_t table_index, uint32_t offset)
{
    Elf64_Shdr table;
    if (!read_section(cubin, table_index, &table) || !holds(cubin, table.sh_offset, offset)) {
        return "";
    }
    size_t start = table.sh_offset + offset;
    return memchr(cubin.bytes + start, '\0', cubin.size - start) ? cubin.bytes + start : "";
}

static bool find_section(struct cubin cubin, const char *prefix, const char *name,
                         Elf64_Shdr *section)
{
    size_t prefix_length = strlen(prefix);
    for (size_t i = 0; read_section(cubin, i, section); i++) {
        const char *found = string_at(cubin, header_of(cubin.bytes).e_shstrndx, section->sh_name);
        if (strncmp(found, prefix, prefix_length) == 0 &&
            strcmp(found + prefix_length, name) == 0) {
            return true;
        }
    }
    return false;
}

struct payload ptx_cubin_source(struct cubin cubin)
{
    Elf64_Shdr section;
    if (!find_section(cubin, ".nv_debug_ptx_txt", "", &section) ||
        !holds(cubin, section.sh_offset, section.sh_size)) {
        return (struct payload){0};
    }
    return (struct payload){(const unsigned char *)cubin.bytes + section.sh_offset, section.sh_size,
                            section.sh_size, COMPRESSION_LINES,
                            ptx_cubin_architecture(cubin.bytes)};
}

static bool add_parameter(const struct parameter_attribute *parameter, bool is_large,
                          struct ptx_kernel_info *info, struct list *params)
{
    while (params->count <= parameter->ordinal) {
        if (!ptx_list_add(params, sizeof(struct ptx_param))) {
            return false;
        }
    }
    uint32_t size = is_large ? (uint16_t)parameter->size_and_flags
                             : parameter->size_and_flags >> PARAMETER_SIZE_SHIFT;
    struct ptx_param *layout = params->items;
    layout[parameter->ordinal] = (struct ptx_param){parameter->offset, size};
    if (parameter->offset + size > info->param_bytes) {
        info->param_bytes = parameter->offset + size;
    }
    return true;
}

static uint32_t static_shared_bytes(struct cubin cubin, const char *name)
{
    Elf64_Shdr section;
    if (!find_section(cubin, ".nv.shared.", name, &section)) {
        return 0;
    }
    bool has_reserve = ptx_cubin_architecture(cubin.bytes) >= FIRST_WITH_RESERVED_SHARED &&
                       section.sh_size >= RESERVED_SHARED_BYTES;
    return (uint32_t)section.sh_size - (has_reserve ? RESERVED_SHARED_BYTES : 0);
}

bool ptx_cubin_kernel(struct cubin cubin, const char *name, struct ptx_kernel_info *info,
                      struct list *params, struct ptx_error *error)
{
    Elf64_Shdr section;
    if (!find_section(cubin, ".nv.info.", name, &section)) {
        return ptx_fail(error, PTX_NOT_FOUND, "the module has no kernel %s", name);
    }
    struct attribute attribute;
    for (uint64_t next = section.sh_offset; next - section.sh_offset < section.sh_size;) {
        if (!read_at(cubin, next, &attribute, sizeof attribute)) {
            return ptx_fail(error, PTX_INVALID_IMAGE, "the cubin is damaged at kernel %s", name);
        }
        next += sizeof attribute;
        if (attribute.format != FORMAT_SIZED) {
            continue;
        }
        struct parameter_attribute parameter;
        uint32_t threads[3];
        bool is_large = attribute.kind == ATTRIBUTE_LARGE_PARAMETER;
        if ((attribute.kind == ATTRIBUTE_PARAMETER || is_large) &&
            read_at(cubin, next, &parameter, sizeof parameter) &&
            !add_parameter(&parameter, is_large, info, params)) {
            return ptx_fail_out_of_memory(error);
        }
        if (attribute.kind == ATTRIBUTE_MAX_THREADS &&
            read_at(cubin, next, threads, sizeof threads)) {
            info->max_threads_per_block = threads[0] * threads[1] * threads[2];
        }
        next += attribute.value;
    }
    info->static_shared_bytes = static_shared_bytes(cubin, name);
    return true;
}

bool ptx_cubin_variable(struct cubin cubin, const char *name, const void **contents, size_t *size)
{
    Elf64_Shdr table;
    if (!find_section(cubin, ".symtab", "", &table)) {
        return false;
    }
    Elf64_Sym symbol;
    Elf64_Shdr home;
    for (uint64_t offset = 0;
         offset < table.sh_size && read_at(cubin, table.sh_offset + offset, &symbol, sizeof symbol);
         offset += sizeof symbol) {
        unsigned kind = ELF64_ST_TYPE(symbol.st_info);
        if ((kind == STT_OBJECT || kind == SYMBOL_CUDA_OBJECT) &&
            strcmp(string_at(cubin, table.sh_link, symbol.st_name), name) == 0 &&
            read_section(cubin, symbol.st_shndx, &home)) {
            uint64_t start = home.sh_offset + symbol.st_value;
            bool is_stored = home.sh_type != SHT_NOBITS && holds(cubin, start, symbol.st_size);
            *contents = is_stored ? cubin.bytes + start : NULL;
            *size = symbol.st_size;
            return true;
        }
    }
    return false;
}
