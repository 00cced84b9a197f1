/* Transfers that carry no data. */
#ifndef STW_TRANSFER_COMMANDS_H
#define STW_TRANSFER_COMMANDS_H

#include "transfer/state.h"

/* What the format supports with optimal tiling. */
VkFormatFeatureFlags stw_format_features(const stow_context *context, VkFormat format);

/* The filter with which mips of this format are made; or STOW_ERROR_UNSUPPORTED, with the reason.
 */
stow_result stw_choose_mip_filter(stow_context *context, VkFormat format, VkFilter *filter);

#endif
