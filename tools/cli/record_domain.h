/* What a resource is for, guessed from its usage and from the memory that the program chose. */
#ifndef TOOLS_CLI_RECORD_DOMAIN_H
#define TOOLS_CLI_RECORD_DOMAIN_H

#include <stowage/memory.h>

stow_domain record_buffer_domain(uint64_t usage, VkMemoryPropertyFlags memory);
stow_domain record_image_domain(uint64_t usage, bool is_optimal, VkMemoryPropertyFlags memory);

/* Whether the usage allows for several domains, so that only the uses can tell which. */
bool record_usage_is_ambiguous(uint64_t usage, bool is_image, VkMemoryPropertyFlags memory);

#endif
