/* The caller's caps. Heaps, domains and pools are charged by the block; a category shares blocks
 * with others, so here it is charged by the allocation. No lock is held for these. */
#ifndef STW_MEMORY_CAPS_H
#define STW_MEMORY_CAPS_H

#include "memory/state.h"

/* Its account is NULL where the category has no cap. */
typedef stw_charge stw_category_charge;

/* Admits a request to its category, with the reclaimers that its intent allows, and answers a
 * refusal as the slow path does. Follow a success with stw_category_settle. */
stow_result stw_category_admit(stow_context *context, const stow_allocation_desc *desc,
                               const stw_terms *terms, VkDeviceSize size,
                               stw_category_charge *charge);

/* Hands the charge to the request's allocation, whose free will release it. With a null id, for a
 * request that has failed, releases it now. */
void stw_category_settle(stow_context *context, stw_category_charge charge,
                         stow_allocation allocation);

#endif
