/* A listing of blocks and what lies in them, for detailed statistics and the JSON dump. */
#ifndef STW_VMA_CENSUS_H
#define STW_VMA_CENSUS_H

#include "allocator.h"
#include "base/array.h"

#include <stowage/stats.h>

/* Stowage's blocks. All zero is empty. */
typedef struct stw_vma_block_list {
    STW_ARRAY(stow_block_info) all;
    /* From a VkDeviceMemory to its place in `all`. */
    stw_map places;
} stw_vma_block_list;

typedef struct stw_vma_entry {
    size_t block;
    VkDeviceSize offset;
    VkDeviceSize size;
    stw_vma_kind kind;
    uint32_t usage;
    bool mapped;
    const void *user_data;
    const char *name;
} stw_vma_entry;

typedef STW_ARRAY(stw_vma_entry) stw_vma_entries;

/* One block's allocations, by offset. */
typedef struct stw_vma_layout {
    VkDeviceSize size;
    const stw_vma_entry *entries;
    size_t count;
    /* NULL in the default pools. */
    VmaPool pool;
} stw_vma_layout;

typedef struct stw_vma_census {
    VmaAllocator allocator;
    stw_vma_block_list blocks;
    /* Parallel to the blocks; or empty, if the host ran out of memory. */
    STW_ARRAY(stw_vma_layout) layouts;
    stw_vma_entries entries;
    bool failed;
} stw_vma_census;

/* The catalogue stays locked between these two, so that names and pools last. */
void stw_vma_census_begin(VmaAllocator allocator, stw_vma_census *census);
void stw_vma_census_end(stw_vma_census *census);

/* By block, then by offset. */
void stw_vma_sort_entries(stw_vma_entries *entries);

VmaDetailedStatistics stw_vma_no_statistics(void);
VmaDetailedStatistics stw_vma_statistics_of(const stw_vma_layout *layout);
void stw_vma_total_statistics(const stw_vma_census *census, VmaTotalStatistics *total);

#endif
