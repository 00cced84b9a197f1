/* Stowage and VMA behind one interface, so that both pay the same for being measured. */
#ifndef BENCH_ALLOCATOR_H
#define BENCH_ALLOCATOR_H

#include <stowage/memory.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct bench_request {
    uint64_t size;
    uint64_t alignment;
    stow_domain domain;
    stow_tiling tiling;
} bench_request;

/* Allocations are handles, with zero for a refusal. `create` gives NULL on failure. */
typedef struct bench_allocator {
    const char *name;
    /* VMA reads the handles, the version, the budget feature and the host's memory callbacks. */
    void *(*create)(const stow_desc *desc);
    void (*destroy)(void *allocator);
    uint64_t (*allocate)(void *allocator, const bench_request *request);
    /* Allocates for a texture and binds it. */
    uint64_t (*allocate_for_image)(void *allocator, VkImage image);
    /* Accepts zero. */
    void (*release)(void *allocator, uint64_t allocation);
    uint64_t (*size_of)(void *allocator, uint64_t allocation);
    /* The sizes passed to the driver, by the allocator's own count. */
    uint64_t (*held)(void *allocator);
    void (*end_frame)(void *allocator);
    /* VMA only: one pass of defragmentation, ended at once. Returns the bytes moved. */
    uint64_t (*defragment)(void *allocator, uint64_t most_bytes);
} bench_allocator;

/* As memoryTypeBits, it allows every type of the simulated H200. */
#define BENCH_ALL_TYPES 0x1fU

extern const bench_allocator bench_stowage;
extern const bench_allocator bench_vma;
extern const bench_allocator bench_vma_16_mib;
extern const bench_allocator bench_vma_drop_in;

#ifdef __cplusplus
}
#endif
#endif
