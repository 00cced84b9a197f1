/* What a resource is for, guessed from its usage and from the memory that the program chose. */
#ifndef TOOLS_CLI_RECORD_DOMAIN_H
#define TOOLS_CLI_RECORD_DOMAIN_H

#include <stowage/memory.h>

stow_domain record_buffer_domain(uint64_t usage, VkMemoryPropertyFlags memory);
stow_domain record_image_domain(uint64_t usage, bool is_optimal, VkMemoryPropertyFlags memory);

#endif
