/* The bindless table's entries and sets. Each frame in flight has a descriptor set of its own,
 * which is brought up to date from a log of changes while no work uses it. A new entry is written
 * into the sets of open frames at once, which is safe since nothing can be using it yet.
 *
 * Each of these takes the table's lock. All but the first three need a table that has been made. */
#ifndef STW_RESOURCE_BINDLESS_TABLE_H
#define STW_RESOURCE_BINDLESS_TABLE_H

#include "resource/bindless_layout.h"

/* If an array is full, destroys what is due, which frees its indices. No lock is held. */
void stw_table_make_room(stow_context *context, stw_index_kind kind);
/* The first gives an image's descriptor a new index. The second gives each sampler one. */
stow_result stw_table_add(stow_context *context, stw_index_kind kind,
                          VkDescriptorImageInfo descriptor, uint32_t *index);
stow_result stw_table_add_sampler(stow_context *context, VkSampler sampler, uint32_t *index);

/* Frames that have yet to get their sets will see the new descriptor. */
void stw_table_change(stow_context *context, stw_index_kind kind, uint32_t index,
                      VkDescriptorImageInfo descriptor);
/* Frees an index that no frame in flight can use. */
void stw_table_remove(stow_context *context, stw_index_kind kind, uint32_t index);

/* As an arrival: the uploads have not all been asked for. */
#define STW_ARRIVAL_UNKNOWN UINT64_MAX

/* Has a new sampled index, which nothing uses yet, show what the index `placeholder` does until the
 * background batch `arrival` is complete. */
stow_result stw_table_begin_loading(stow_context *context, uint32_t index, uint32_t placeholder,
                                    uint64_t arrival);
/* Does nothing if the index shows its own image. */
void stw_table_set_arrival(stow_context *context, uint32_t index, uint64_t arrival);
/* Takes over the body of a destroyed image if its index is shown in place of others, and retires it
 * once it no longer is. Returns whether it did. */
bool stw_table_keep_placeholder(stow_context *context, stw_image_body *body);

/* Accepts a context with no table. */
void stw_table_destroy(stow_context *context);

#endif
