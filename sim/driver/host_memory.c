#include "sim/driver/host_memory.h"

#include <fcntl.h>
#include <stdint.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
    BOUNCE_BYTES = 16 << 10
};

void *host_memory_map(size_t size, void **for_host)
{
    void *bytes =
        mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (bytes == MAP_FAILED) {
        return NULL;
    }
    /* An old size of zero asks for a second mapping of shared pages. */
    *for_host = mremap(bytes, 0, size, MREMAP_MAYMOVE);
    if (*for_host == MAP_FAILED) {
        munmap(bytes, size);
        return NULL;
    }
    return bytes;
}

/* The file ignores protections. Where the kernel forbids that, the copy is a plain one. */
void *host_memory_move(void *to, const void *from, size_t size)
{
    unsigned char bounce[BOUNCE_BYTES];
    int file = open("/proc/self/mem", O_RDWR | O_CLOEXEC);
    for (size_t done = 0; done < size; done += sizeof bounce) {
        size_t part = size - done < sizeof bounce ? size - done : sizeof bounce;
        const unsigned char *source = (const unsigned char *)from + done;
        unsigned char *target = (unsigned char *)to + done;
        if (pread(file, bounce, part, (off_t)(uintptr_t)source) != (ssize_t)part) {
            memcpy(bounce, source, part);
        }
        if (pwrite(file, bounce, part, (off_t)(uintptr_t)target) != (ssize_t)part) {
            memcpy(target, bounce, part);
        }
    }
    if (file >= 0) {
        close(file);
    }
    return to;
}
