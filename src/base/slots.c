#include "base/slots.h"

static const size_t group_size = STW_SLOT_PAGES_PER_GROUP * sizeof(char *);

static bool add_page(stw_slots *slots, const stow_host *host)
{
    const uint32_t first = stw_load(&slots->end);
    const uint32_t page = first / STW_SLOT_PAGE_ITEMS;
    if (page / STW_SLOT_PAGES_PER_GROUP == STW_SLOT_GROUPS)
        return false;
    char ***group = &slots->groups[page / STW_SLOT_PAGES_PER_GROUP];
    if (!*group)
        *group = stw_alloc(host, group_size);
    char *items = *group ? stw_alloc(host, STW_SLOT_PAGE_ITEMS * slots->item_size) : NULL;
    if (!items)
        return false;
    (*group)[page % STW_SLOT_PAGES_PER_GROUP] = items;
    /* Index 0 stays out of the chain, and ends it. */
    for (uint32_t index = first + STW_SLOT_PAGE_ITEMS; index-- > first && index > 0;) {
        stw_slot *slot = stw_slots_at(slots, index);
        slot->lock.rank = slots->rank;
        slot->index = index;
        slot->next_free = slots->first_free;
        slots->first_free = index;
    }
    stw_store(&slots->end, first + STW_SLOT_PAGE_ITEMS);
    return true;
}

stw_slot *stw_slots_take(stw_slots *slots, const stow_host *host)
{
    stw_slot *slot = NULL;
    stw_spinlock_lock(&slots->lock);
    if (slots->first_free || add_page(slots, host)) {
        slot = stw_slots_at(slots, slots->first_free);
        slots->first_free = slot->next_free;
        stw_slot_prefetch(slots, stw_slots_at(slots, slots->first_free));
    }
    stw_spinlock_unlock(&slots->lock);
    return slot;
}

void stw_slots_put_back(stw_slots *slots, stw_slot *slot)
{
    stw_spinlock_lock(&slots->lock);
    slot->next_free = slots->first_free;
    slots->first_free = slot->index;
    stw_spinlock_unlock(&slots->lock);
}

void stw_slots_release(stw_slots *slots, const stow_host *host)
{
    for (uint32_t index = 0; index < stw_load(&slots->end); index += STW_SLOT_PAGE_ITEMS)
        stw_release(host, stw_slots_at(slots, index), STW_SLOT_PAGE_ITEMS * slots->item_size);
    for (size_t group = 0; group < STW_SLOT_GROUPS; group++)
        stw_release(host, slots->groups[group], group_size);
}
