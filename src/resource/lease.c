/* Buffers and images that do not own their memory. */
#include "resource/addresses.h"
#include "resource/buffer.h"
#include "resource/chains.h"
#include "resource/image.h"
#include "resource/image_body.h"

static void place_with_targets(stow_allocation_desc *memory)
{
    if (stw_is_unplaced(memory))
        memory->domain = STOW_DOMAIN_TARGET;
    memory->flags |= STOW_ALLOCATION_PINNED;
}

/* `memory` is resolved. */
static void ask_requirements(stow_context *context, const stow_allocation_desc *memory,
                             stw_draft *draft)
{
    draft->requirements = stw_requirements_of(&context->device, &draft->resource);
    draft->memory = *memory;
    draft->memory.name = NULL;
    draft->memory.user_data = NULL;
}

stow_result stw_draft_buffer(stow_context *context, const stow_buffer_desc *desc,
                             const stw_lease *lease, stw_draft *draft)
{
    stow_buffer_desc placed = *desc;
    place_with_targets(&placed.memory);
    stow_allocation_desc memory;
    const stow_result result = stw_create_unbound_buffer(context, &placed, lease, &memory,
                                                         &draft->resource, &draft->buffer);
    if (result != STOW_OK)
        return result;
    ask_requirements(context, &memory, draft);
    draft->can_be_cleared = desc->size >= sizeof(uint32_t);
    draft->address_alignment = stw_address_alignment(desc);
    return STOW_OK;
}

stow_result stw_draft_image(stow_context *context, const stow_image_desc *desc,
                            const stw_lease *lease, stw_draft *draft)
{
    stow_image_desc placed = *desc;
    place_with_targets(&placed.memory);
    stw_image_recipe recipe;
    VkSampler sampler;
    stw_image_body *body = NULL;
    stow_result result = stw_resolve_target(context, &placed, !desc->usage, &recipe, &sampler);
    if (result == STOW_OK)
        result = stw_body_create_unbound(context, &recipe, lease, &body);
    if (result == STOW_OK)
        result = stw_image_publish(context, &recipe, body, sampler, false, &draft->image);
    if (result != STOW_OK)
        return result;
    const stw_image_facts *facts = &body->backing.facts;
    draft->resource.image = facts->handle;
    ask_requirements(context, &recipe.desc.memory, draft);
    draft->layout = recipe.desc.layout;
    draft->usage = recipe.desc.usage;
    draft->range = (VkImageSubresourceRange){.aspectMask = facts->aspects,
                                             .levelCount = facts->mip_count,
                                             .layerCount = facts->layer_count};
    stow_format_info format;
    stow_format_get_info(facts->format, &format);
    draft->can_be_cleared =
        draft->usage & VK_IMAGE_USAGE_TRANSFER_DST_BIT && !format.compressed && !format.ycbcr;
    return STOW_OK;
}

stow_result stw_identify_chain(stow_context *context, bool of_image, const void *next,
                               const void **identity)
{
    const stow_result result =
        stw_keep_chain(context, of_image ? STW_EXTENDS_IMAGE : STW_EXTENDS_BUFFER, &next, identity);
    if (result == STOW_OK && next != *identity)
        return stw_fail(&context->host, STOW_ERROR_UNSUPPORTED,
                        "`next` has a struct that Stowage cannot compare with another frame's");
    return result;
}

static stw_resource *lock_draft(stow_context *context, const stw_draft *draft)
{
    stw_resource_slot *slot = draft->image.id ? stw_lock_image(context, draft->image)
                                              : stw_lock_buffer(context, draft->buffer);
    STW_ASSERT(slot && slot->backing->lease);
    return (stw_resource *)slot;
}

stow_result stw_bind_draft(stow_context *context, const stw_draft *draft,
                           const stow_allocation_info *place, VkDeviceSize offset)
{
    STW_ASSERT(stw_range_fits(offset, draft->requirements.size, place->size));
    stow_result result =
        stw_bind_memory(context, &draft->resource, place->memory, place->offset + offset);
    if (result != STOW_OK)
        return result;
    stw_resource *resource = lock_draft(context, draft);
    stw_backing *backing = resource->head.backing;
    backing->memory_flags = place->memory_flags;
    if (draft->image.id) {
        const stw_image *image = (stw_image *)resource;
        result =
            stw_body_finish(context, &image->recipe.desc, backing->lease->name, stw_body_of(image));
    } else {
        result = stw_check_address_alignment(context, stw_buffer_backing_of(&resource->head),
                                             draft->address_alignment);
    }
    stw_resource_unlock(resource);
    return result;
}

void stw_destroy_draft(stow_context *context, const stw_draft *draft)
{
    if (!draft->image.id && !draft->buffer.id)
        return;
    stw_resource *resource = lock_draft(context, draft);
    stw_backing *backing = resource->head.backing;
    stw_slots *table = &context->resources->buffers;
    if (draft->image.id) {
        stw_image *image = (stw_image *)resource;
        stw_body_of(image)->bindless_index = stw_load(&image->base.table_index);
        table = &context->resources->images;
    } else {
        stw_addresses_leave(context, (stw_buffer *)resource);
    }
    stw_slots_end(table, &resource->head.slot);
    stw_backing_destroy(context, backing);
}
