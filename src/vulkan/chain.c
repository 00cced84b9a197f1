#include "vulkan/chain.h"

#include <string.h>

/* Copied out, since C lets no struct be read through a pointer to another. */
static VkBaseInStructure header_of(const void *link)
{
    VkBaseInStructure header;
    memcpy(&header, link, sizeof header);
    return header;
}

const void *stw_find_in_chain(const void *chain, VkStructureType type)
{
    while (chain && header_of(chain).sType != type)
        chain = header_of(chain).pNext;
    return chain;
}
