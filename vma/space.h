/* The offsets of one block, for virtual blocks and for linear pools. One thread at a
 * time. */
#ifndef STW_VMA_SPACE_H
#define STW_VMA_SPACE_H

#include "api.h"
#include "base/list.h"

#include <stowage/range.h>

/* The caller keeps it in place while it is taken. */
typedef struct stw_vma_span {
    VkDeviceSize offset;
    VkDeviceSize size;
    stow_range_id range;
    stw_link link;
} stw_vma_span;

typedef struct stw_vma_space {
    VkDeviceSize size;
    /* NULL with the linear algorithm. */
    stow_ranges *ranges;
    /* Spans, oldest first: those of the upper stack, and all others. */
    stw_link upper;
    stw_link lower;
} stw_vma_space;

typedef struct stw_vma_fit {
    VkDeviceSize size;
    /* A power of two. */
    VkDeviceSize alignment;
    /* These two are for the linear algorithm. */
    bool upper;
    bool may_wrap;
} stw_vma_fit;

/* False when out of host memory. */
bool stw_vma_space_init(stw_vma_space *space, const stow_host *host, VkDeviceSize size,
                        bool linear);
void stw_vma_space_release(stw_vma_space *space);

/* Errors: OUT_OF_DEVICE_MEMORY (no room), OUT_OF_HOST_MEMORY. */
VkResult stw_vma_space_take(stw_vma_space *space, const stw_vma_fit *fit, stw_vma_span *span);
void stw_vma_space_give_back(stw_vma_space *space, stw_vma_span *span);

/* Visits every span: the first comes after NULL, and NULL after the last. */
stw_vma_span *stw_vma_space_next(const stw_vma_space *space, const stw_vma_span *span);

static inline bool stw_vma_space_is_empty(const stw_vma_space *space)
{
    return stw_list_is_empty(&space->lower) && stw_list_is_empty(&space->upper);
}

#endif
