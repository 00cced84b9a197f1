/* The shape of the bindless table: which arrays it has, and how long the device lets each be. */
#ifndef STW_RESOURCE_BINDLESS_LAYOUT_H
#define STW_RESOURCE_BINDLESS_LAYOUT_H

#include "resource/state.h"

/* Each has indices of its own. Those of sampled images serve two bindings: with samplers combined,
 * and without. */
typedef enum stw_index_kind {
    STW_INDEX_SAMPLED,
    STW_INDEX_SAMPLER,
    STW_INDEX_STORAGE,
    STW_INDEX_KINDS
} stw_index_kind;

enum {
    STW_MOST_BINDLESS_BINDINGS = 4
};

typedef struct stw_bindless_layout {
    VkDescriptorSetLayout handle;
    /* Zero for a kind that the table lacks. */
    uint32_t capacities[STW_INDEX_KINDS];
    /* The bindings that it has, and the kind of index of each. */
    VkDescriptorSetLayoutBinding bindings[STW_MOST_BINDLESS_BINDINGS];
    stw_index_kind kinds[STW_MOST_BINDLESS_BINDINGS];
    uint32_t binding_count;
    /* How many sets maxUpdateAfterBindDescriptorsInAllPools has room for. */
    uint32_t most_sets;
} stw_bindless_layout;

/* Refuses a device that cannot have the arrays of stow_desc::bindless_arrays. */
stow_result stw_bindless_layout_create(stow_context *context, stw_bindless_layout *layout);

/* A set in a pool of its own. On failure nothing is left. */
stow_result stw_bindless_allocate_set(stow_context *context, const stw_bindless_layout *layout,
                                      VkDescriptorPool *pool, VkDescriptorSet *set);

#endif
