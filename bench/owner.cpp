#include "calls.h"

#include <stowage/stowage.hpp>

stow_result bench_replace_by_owner(stow_context *context, const stow_buffer_desc *desc,
                                   stow_buffer *slice)
{
    stow::buffer owner(context, *slice);
    const stow_result result = stow_slice_create(context, desc, owner.put(context));
    *slice = owner.release();
    return result;
}
