#include "interpose/kernels/cubin_ptx.h"

#include <elf.h>
#include <string.h>

enum {
    /* Anything longer is a library, and not worth the job's time. */
    MAX_PTX_BYTES = 4 << 20
};

static bool holds(struct span image, uint64_t offset, uint64_t size)
{
    return offset <= image.length && size <= image.length - offset;
}

static bool read_section(struct span image, const Elf64_Ehdr *header, size_t index,
                         Elf64_Shdr *section)
{
    uint64_t offset = header->e_shoff + index * sizeof(*section);
    if (index >= header->e_shnum || !holds(image, offset, sizeof(*section))) {
        return false;
    }
    memcpy(section, image.start + offset, sizeof(*section));
    return true;
}

struct span ptx_in_cubin(struct span image)
{
    static const char wanted[] = ".nv_debug_ptx_txt";
    Elf64_Ehdr header;
    Elf64_Shdr names;
    Elf64_Shdr section;
    if (image.length < sizeof(header) || strncmp(image.start, ELFMAG, SELFMAG) != 0) {
        return (struct span){0};
    }
    memcpy(&header, image.start, sizeof(header));
    if (header.e_ident[EI_CLASS] != ELFCLASS64 ||
        !read_section(image, &header, header.e_shstrndx, &names)) {
        return (struct span){0};
    }
    for (size_t i = 0; read_section(image, &header, i, &section); i++) {
        uint64_t name = names.sh_offset + section.sh_name;
        if (holds(image, name, sizeof(wanted)) &&
            strncmp(image.start + name, wanted, sizeof(wanted)) == 0 &&
            holds(image, section.sh_offset, section.sh_size) && section.sh_size <= MAX_PTX_BYTES) {
            return (struct span){image.start + section.sh_offset, section.sh_size};
        }
    }
    return (struct span){0};
}
