#include "base/pages.h"

#include <stddef.h>

#ifdef _WIN32
#include <windows.h>

void *stw_pages_reserve(uint64_t size)
{
    /* Committed pages count against the system's limit, but are not resident until touched. */
    return size == (size_t)size
               ? VirtualAlloc(NULL, (size_t)size, MEM_RESERVE | MEM_COMMIT, PAGE_READWRITE)
               : NULL;
}

void stw_pages_release(void *pages, uint64_t size)
{
    (void)size;
    if (pages)
        VirtualFree(pages, 0, MEM_RELEASE);
}

int stw_shared_pages_create(uint64_t size)
{
    (void)size;
    return -1;
}

int stw_shared_pages_duplicate(int descriptor)
{
    (void)descriptor;
    return -1;
}

void *stw_shared_pages_map(int descriptor, uint64_t size)
{
    (void)descriptor;
    (void)size;
    return NULL;
}

void stw_shared_pages_close(int descriptor)
{
    (void)descriptor;
}

#else
#include <fcntl.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

static void *map(uint64_t size, int flags, int descriptor)
{
    if (size != (size_t)size)
        return NULL;
    void *pages = mmap(NULL, (size_t)size, PROT_READ | PROT_WRITE, flags, descriptor, 0);
    return pages == MAP_FAILED ? NULL : pages;
}

void *stw_pages_reserve(uint64_t size)
{
    return map(size, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1);
}

void stw_pages_release(void *pages, uint64_t size)
{
    if (pages)
        munmap(pages, (size_t)size);
}

int stw_shared_pages_create(uint64_t size)
{
    FILE *file = tmpfile();
    if (!file)
        return -1;
    const int descriptor =
        ftruncate(fileno(file), (off_t)size) == 0 ? stw_shared_pages_duplicate(fileno(file)) : -1;
    fclose(file);
    return descriptor;
}

int stw_shared_pages_duplicate(int descriptor)
{
    return fcntl(descriptor, F_DUPFD_CLOEXEC, 0);
}

void *stw_shared_pages_map(int descriptor, uint64_t size)
{
    struct stat status;
    if (fstat(descriptor, &status) != 0 || (uint64_t)status.st_size < size)
        return NULL;
    return map(size, MAP_SHARED, descriptor);
}

void stw_shared_pages_close(int descriptor)
{
    close(descriptor);
}
#endif
