/* The caller's caps on heaps, domains and categories. No lock is held for these. */
#ifndef STW_MEMORY_CAPS_H
#define STW_MEMORY_CAPS_H

#include "memory/state.h"

#define STW_MOST_HEADROOM STOW_MIB(16)

/* The part of a cap that movable requests leave for the destinations of moves. */
static inline VkDeviceSize stw_headroom(VkDeviceSize cap)
{
    return stw_min(cap / 32, STW_MOST_HEADROOM);
}

/* A cap that is set below what is held has no headroom, yet shrinking is a way back under it. So it
 * gets a ceiling a little above what was held. This is what then takes the cap's place for a
 * request that shrinks something: until the cap is met, one of any size is let in under the
 * ceiling. */
static inline VkDeviceSize stw_shrink_limit(VkDeviceSize cap, VkDeviceSize ceiling,
                                            VkDeviceSize held, VkDeviceSize need)
{
    return cap && held > cap && ceiling ? ceiling + need : cap;
}

typedef struct stw_cap_figures {
    char text[128];
} stw_cap_figures;

/* For the message of a refusal. */
stw_cap_figures stw_describe_cap(VkDeviceSize used, VkDeviceSize cap, bool spared_headroom);

/* Lets a request into a category if its cap has room, and then returns zero; else the bytes that
 * are lacking. Follow a zero with stw_category_entered, whatever becomes of the request. */
VkDeviceSize stw_category_enter(stow_context *context, uint32_t category, VkDeviceSize size,
                                stow_allocation_flags flags);
void stw_category_entered(stow_context *context, uint32_t category, VkDeviceSize size);

/* The same for a caller's request, with every step that can make room, and an error if none does.
 */
stow_result stw_category_enter_or_fail(stow_context *context, const stow_allocation_desc *desc,
                                       VkDeviceSize size);

/* By how much the category is over its cap. */
VkDeviceSize stw_category_excess(stow_context *context, uint32_t category);

#endif
