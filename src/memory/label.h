/* Names and user data, kept beside the records so that an allocation without them pays nothing.
 * The lane is locked for all of these. */
#ifndef STW_MEMORY_LABEL_H
#define STW_MEMORY_LABEL_H

#include "memory/state.h"

/* All zero for an allocation that has none. */
stw_label stw_label_of(const stw_lane *lane, uint32_t record);
/* Copies the name. False when out of host memory, with the label unchanged. */
bool stw_label_set(stow_context *context, stw_lane *lane, uint32_t record, const char *name,
                   void *user_data);
void stw_label_clear(stow_context *context, stw_lane *lane, uint32_t record);
void stw_labels_release(stow_context *context, stw_lane *lane);

/* For messages. */
static inline const char *stw_name_or_unnamed(const char *name)
{
    return name ? name : "unnamed";
}

#endif
