#ifndef STW_RESOURCE_SAMPLER_H
#define STW_RESOURCE_SAMPLER_H

#include "resource/state.h"

/* The sampler that goes with a texture. It filters only as far as the format can be filtered. */
stow_result stw_sampler_for(stow_context *context, VkFormat format, stow_sampler_desc desc,
                            VkSampler *sampler);

#endif
