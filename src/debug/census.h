/* Lists blocks and allocations while other threads go on. Allocations are copied out a few at a
 * time, so that no lock is held for long, nor while the caller works on them. */
#ifndef STW_DEBUG_CENSUS_H
#define STW_DEBUG_CENSUS_H

#include "base/map.h"
#include "memory/state.h"

typedef struct stw_counted_block {
    uint64_t serial;
    VkDeviceSize size;
    uint32_t type;
    stow_domain domain;
    bool dedicated;
    /* Zero but in a custom pool. */
    uint32_t pool;
    /* For stw_census_text, in `pool_names`. */
    size_t pool_name;
} stw_counted_block;

typedef struct stw_counted_allocation {
    /* Its serial. */
    uint64_t block;
    VkDeviceSize offset;
    VkDeviceSize size;
    VkDeviceSize rounding;
    uint32_t category;
    /* Destroyed or deferred and waiting for the GPU, or the spare end of a move. */
    bool retiring;
    /* For stw_census_text, in `names`. */
    size_t name;
} stw_counted_allocation;

typedef STW_ARRAY(char) stw_census_texts;

/* Starts as zero but for the context. */
typedef struct stw_census {
    stow_context *context;
    /* Those of the start, and any later one in which an allocation was met. */
    STW_ARRAY(stw_counted_block) blocks;
    stw_map known_blocks;
    stw_census_texts pool_names;
    /* The latest batch. */
    stw_counted_allocation batch[STW_TABLE_PAGE_ITEMS];
    uint32_t batch_count;
    stw_census_texts names;
    uint32_t shard;
    uint32_t next_record;
    /* Fixed on entering a shard, so that a thread that keeps allocating cannot prolong the walk. */
    uint32_t end_record;
    bool out_of_memory;
} stw_census;

void stw_census_begin(stw_census *census);
/* Fills the batch, perhaps with nothing. False at the end, or when out of memory. */
bool stw_census_next(stw_census *census);
void stw_census_release(stw_census *census);

/* NULL where there is no name. */
static inline const char *stw_census_text(const stw_census_texts *texts, size_t place)
{
    return place ? texts->items + place - 1 : NULL;
}

#endif
