/* Resources with flags and chains. Each kind has a mark that every create-info for it shows, so the
 * driver can tell that a move, resize or change of mips has kept them. */
#ifndef TESTS_SOAK_CHAINS_H
#define TESTS_SOAK_CHAINS_H

#include <stowage/stowage.h>

#define CHAINED_FORMAT VK_FORMAT_A8B8G8R8_UNORM_PACK32

/* What a description points to, for the length of a creation. */
typedef struct chain_links {
    VkFormat formats[2];
    VkImageFormatListCreateInfo list;
    VkExternalMemoryBufferCreateInfo external;
} chain_links;

/* False on a device that is too old for them. */
bool has_chains(void);

/* The first extends every image in CHAINED_FORMAT, and the second some read-only buffers. */
void extend_image(stow_image_desc *desc, chain_links *links);
void extend_buffer(stow_buffer_desc *desc, chain_links *links);

/* For the driver's side. */
void judge_image_info(const VkImageCreateInfo *info);
void judge_buffer_info(const VkBufferCreateInfo *info);

/* Asks for views that differ only in their chains, and for one slice of a volume. */
void inspect_chained_views(stow_image image);

#endif
