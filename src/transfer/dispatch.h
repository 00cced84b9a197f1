/* Recording dispatches of the copy kernel. */
#ifndef STW_TRANSFER_DISPATCH_H
#define STW_TRANSFER_DISPATCH_H

#include "transfer/kernel.h"

enum {
    STW_SETS_PER_POOL = 16,
    /* Of a copy command. The validation layer's time grows with the square of this. */
    STW_MOST_REGIONS = 128
};

typedef struct stw_set_pool {
    VkDescriptorPool handle;
    VkDescriptorSet sets[STW_SETS_PER_POOL];
} stw_set_pool;

/* A batch's descriptor sets, one for each dispatch. */
typedef struct stw_kernel_sets {
    STW_ARRAY(stw_set_pool) pools[STW_KERNEL_VARIANTS];
    size_t used[STW_KERNEL_VARIANTS];
    /* The views that were made for them. */
    STW_ARRAY(VkImageView) views;
} stw_kernel_sets;

/* One command buffer that is being recorded. */
typedef struct stw_dispatcher {
    stow_context *context;
    VkCommandBuffer commands;
    /* NULL where the kernel cannot be used. */
    stw_kernel_sets *sets;
    /* Regions that the kernel would have taken if it had been there. */
    size_t missed_pieces;
} stw_dispatcher;

/* The part of a buffer that a dispatch touches. Its table's offsets count from `origin`. */
typedef struct stw_kernel_window {
    VkBuffer buffer;
    VkDeviceSize origin;
    VkDeviceSize start;
    VkDeviceSize end;
} stw_kernel_window;

typedef struct stw_dispatch {
    stw_kernel_variant variant;
    VkDescriptorSet set;
    /* All its entries are run. */
    VkDescriptorBufferInfo table;
    stw_kernel_window source;
    /* One of these two, as the variant has it. The image's layout is GENERAL. */
    stw_kernel_window target;
    VkImageView image;
} stw_dispatch;

/* A window that covers nothing yet. */
static inline stw_kernel_window stw_empty_window(VkBuffer buffer, VkDeviceSize origin)
{
    return (stw_kernel_window){buffer, origin, UINT64_MAX, 0};
}

static inline void stw_cover(stw_kernel_window *window, VkDeviceSize offset, VkDeviceSize size)
{
    window->start = stw_min(window->start, offset);
    window->end = stw_max(window->end, offset + size);
}

/* A set for one dispatch, or null if copy commands have to stand in. */
VkDescriptorSet stw_take_kernel_set(const stw_dispatcher *dispatcher, stw_kernel_variant variant);
/* A view of the one mip and layer that an op writes, which lasts as long as the sets; or null. */
VkImageView stw_take_kernel_view(const stw_dispatcher *dispatcher, const stw_op *op);
/* Records the writing of these entries to the kernel's table. */
VkDescriptorBufferInfo stw_record_table(const stw_dispatcher *dispatcher, const stw_piece *table,
                                        size_t entries);
/* To the barriers around it, the dispatch is like any command of the transfer stage. */
void stw_record_dispatch(const stw_dispatcher *dispatcher, const stw_dispatch *dispatch);

/* For when no command buffer uses them any more. */
void stw_reuse_kernel_sets(stow_context *context, stw_kernel_sets *sets);
void stw_kernel_sets_destroy(stow_context *context, stw_kernel_sets *sets);

#endif
