#include "interpose/cubins.h"

#include <elf.h>
#include <fcntl.h>
#include <pthread.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/heap.h"
#include "common/table.h"
#include "interpose/launches.h"

enum {
    /* Anything longer is a library, and not worth the job's time. */
    MAX_PTX_BYTES = 4 << 20
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct table uses_by_module;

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

/* Empty unless the image is a cubin with PTX. The driver has accepted it. */
static struct span ptx_in(struct span image)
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

static void remember(CUmodule module, struct pointer_uses uses)
{
    pthread_mutex_lock(&lock);
    heap_free(table_remove(&uses_by_module, (uintptr_t)module));
    if ((uses.loaded | uses.stored) != 0) {
        struct pointer_uses *kept = HEAP_NEW(struct pointer_uses);
        *kept = uses;
        table_put(&uses_by_module, (uintptr_t)module, kept);
    }
    pthread_mutex_unlock(&lock);
}

static void study(const struct call *call, struct span image)
{
    remember(*(const CUmodule *)call->result, pointer_uses_in(ptx_in(image)));
}

static void study_data(struct call *call)
{
    study(call, (struct span){(const char *)call->subject, SIZE_MAX});
}

static void study_file(struct call *call)
{
    int file = open((const char *)call->subject, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (file < 0) {
        return;
    }
    struct stat status;
    size_t size = fstat(file, &status) == 0 ? (size_t)status.st_size : 0;
    void *bytes = mmap(NULL, size, PROT_READ, MAP_PRIVATE, file, 0);
    close(file);
    if (bytes != MAP_FAILED) {
        study(call, (struct span){bytes, size});
        munmap(bytes, size);
    }
}

void on_module_load(struct call *call, const CUmodule *module, const char *path)
{
    call->result = module;
    call->subject = (uintptr_t)path;
    call->finish = study_file;
}

void on_module_load_data(struct call *call, const CUmodule *module, const void *image)
{
    call->result = module;
    call->subject = (uintptr_t)image;
    call->finish = study_data;
}

void on_module_unload(struct call *call, CUmodule module)
{
    remember(module, (struct pointer_uses){0});
    on_unload(call);
}

struct pointer_uses pointer_uses_of(CUfunction function)
{
    CUmodule module = NULL;
    pthread_mutex_lock(&lock);
    bool has_any = uses_by_module.count > 0;
    pthread_mutex_unlock(&lock);
    if (!has_any || driver.cuFuncGetModule(&module, function) != CUDA_SUCCESS) {
        return (struct pointer_uses){0};
    }
    pthread_mutex_lock(&lock);
    const struct pointer_uses *known = table_get(&uses_by_module, (uintptr_t)module);
    struct pointer_uses uses = known != NULL ? *known : (struct pointer_uses){0};
    pthread_mutex_unlock(&lock);
    return uses;
}
