/* Names and user data, kept beside the records so that an allocation without them pays nothing.
 * The shard is locked for all of these. */
#ifndef STW_MEMORY_LABEL_H
#define STW_MEMORY_LABEL_H

#include "memory/state.h"

/* All zero for an allocation that has none. */
stw_label stw_label_of(const stw_shard *shard, uint32_t record);
/* Copies the name. False when out of host memory, with the label unchanged. */
bool stw_label_set(stow_context *context, stw_shard *shard, uint32_t record, const char *name,
                   void *user_data);
void stw_label_clear(stow_context *context, stw_shard *shard, uint32_t record);

/* Gives a record that has no label one without a name. False if that would need host memory. */
static inline bool stw_label_try_user_data(stw_shard *shard, stw_record *record, uint32_t index,
                                           void *user_data)
{
    const size_t page = index / STW_TABLE_PAGE_ITEMS;
    if (page >= shard->label_pages.count || !shard->label_pages.items[page])
        return false;
    shard->label_pages.items[page][index % STW_TABLE_PAGE_ITEMS].user_data = user_data;
    record->labelled = true;
    return true;
}

#endif
