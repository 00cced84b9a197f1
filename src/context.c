/* Opens and closes the rooms, in order. */
#include "memory/context.h"

stow_result stow_create_versioned(uint32_t header_version, const stow_desc *desc,
                                  stow_context **context)
{
    return stw_memory_create(header_version, desc, context);
}

void stow_destroy(stow_context *context)
{
    if (context)
        stw_memory_destroy(context);
}
