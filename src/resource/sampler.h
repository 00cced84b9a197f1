#ifndef STW_RESOURCE_SAMPLER_H
#define STW_RESOURCE_SAMPLER_H

#include "resource/state.h"

/* Whether a view's or a sampler's chain names a YCbCr conversion. */
bool stw_has_conversion(const void *next);

/* stow_sampler_get for a sampler that is written into descriptors, and so is no immutable one.
 * `what` names its use in messages. */
stow_result stw_get_mutable_sampler(stow_context *context, stow_sampler_desc desc, const char *what,
                                    VkSampler *sampler);

/* The sampler that goes with a texture. It filters only as far as the format can be filtered. */
stow_result stw_sampler_for(stow_context *context, VkFormat format, stow_sampler_desc desc,
                            VkSampler *sampler);

/* Gives a sampler like one of the context's that neither filters nor compares. */
stow_result stw_unfiltered_sampler(stow_context *context, VkSampler like, VkSampler *sampler);

#endif
