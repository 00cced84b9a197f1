#include "resource/bindless.h"

#include "base/hash.h"
#include "resource/bindless_table.h"
#include "resource/chains.h"
#include "resource/sampler.h"
#include "resource/view.h"
#include "vulkan/names.h"

/* The views of one image that have indices. They pass from each of its bodies to the next. */
typedef struct indexed_view {
    /* Its mips count from the start of the texture's whole chain. */
    stow_view_desc desc;
    /* By kind, or zero. */
    uint32_t indices[STW_INDEX_KINDS];
    VkImageView handle;
    /* The same view of the body that is about to take over. */
    VkImageView next_handle;
    /* Of its sampled index. */
    VkSampler sampler;
} indexed_view;

typedef struct stw_indexed_views {
    STW_ARRAY(indexed_view) views;
    /* From the hash of a view's description to its place in `views`. */
    stw_map places;
} stw_indexed_views;

/* Locks an image that may be about to get an index of this kind. */
static stw_image *lock_image_to_index(stow_context *context, stow_image id, stw_index_kind kind)
{
    stw_table_make_room(context, kind);
    return (stw_image *)stw_lock_image(context, id);
}

/* ---- An image's own index ---- */

static stow_result check_sampled(stow_context *context, const stw_image *image)
{
    if (context->resources->bindless_arrays & STOW_BINDLESS_COMBINED && !image->sampler)
        return stw_fail(
            &context->host, STOW_ERROR_INVALID_ARGUMENT,
            "only a texture or a sampled target can be in the bindless table's combined array");
    if (!(image->recipe.desc.usage & VK_IMAGE_USAGE_SAMPLED_BIT) || !stw_body_of(image)->view)
        return stw_fail(
            &context->host, STOW_ERROR_INVALID_ARGUMENT,
            "the image has no view that shaders can sample, so it has no bindless index");
    return STOW_OK;
}

stow_result stw_bindless_enter(stow_context *context, stw_image *image)
{
    if (stw_load(&image->base.table_index))
        return STOW_OK;
    uint32_t index = 0;
    stow_result result = check_sampled(context, image);
    if (result == STOW_OK)
        result = stw_table_add(context, STW_INDEX_SAMPLED, stw_image_descriptor(image), &index);
    if (result != STOW_OK)
        return result;
    image->base.head.backing->exposed = true;
    /* Last, since another thread may draw with the index as soon as it can read it. */
    stw_store(&image->base.table_index, index);
    return STOW_OK;
}

static STW_NOINLINE stow_result enter_by_id(stow_context *context, stow_image image,
                                            uint32_t *index)
{
    *index = 0;
    stw_image *found = lock_image_to_index(context, image, STW_INDEX_SAMPLED);
    if (!found)
        return STOW_ERROR_STALE_ID;
    const stow_result result = stw_bindless_enter(context, found);
    *index = stw_load(&found->base.table_index);
    stw_resource_unlock(&found->base);
    return result;
}

stow_result stow_bindless_get_index(stow_context *context, stow_image image, uint32_t *index)
{
    *index = stw_peek_table_index(&context->resources->images, image.id);
    return *index ? STOW_OK : enter_by_id(context, image, index);
}

/* ---- Views ---- */

/* The view of a body that is nearest to the mips which `desc` names in the whole chain. */
static stow_result find_nearest_view(stow_context *context, const stw_image *image,
                                     stw_image_body *body, stow_view_desc desc, VkImageView *view)
{
    const stw_image_facts *facts = &body->backing.facts;
    const uint64_t first =
        stw_min(stw_excess(desc.first_mip, facts->first_mip), facts->mip_count - 1);
    if (desc.mip_count) {
        const uint64_t end = stw_min(stw_excess(desc.first_mip + desc.mip_count, facts->first_mip),
                                     facts->mip_count);
        desc.mip_count = (uint32_t)stw_max(stw_excess(end, first), 1);
    }
    desc.first_mip = (uint32_t)first;
    return stw_find_or_add_view(context, image, body, desc, view);
}

static VkDescriptorImageInfo describe_view(const stw_image *image, stw_index_kind kind,
                                           const indexed_view *view)
{
    if (kind == STW_INDEX_STORAGE)
        return (VkDescriptorImageInfo){VK_NULL_HANDLE, view->handle, VK_IMAGE_LAYOUT_GENERAL};
    return (VkDescriptorImageInfo){view->sampler, view->handle,
                                   stw_image_descriptor(image).imageLayout};
}

/* Whether the image's sampler, which suits its default view, suits this one too. */
static bool suits_images_sampler(const stow_context *context, const stw_image *image,
                                 const stow_view_desc *view)
{
    if (view->aspect == VK_IMAGE_ASPECT_STENCIL_BIT)
        return false;
    if (!view->format || view->format == image->recipe.desc.format)
        return true;
    return stw_format_features(context, view->format) &
           VK_FORMAT_FEATURE_SAMPLED_IMAGE_FILTER_LINEAR_BIT;
}

/* Gives a view the index of this kind that it lacks. */
static stow_result add_view_index(stow_context *context, const stw_image *image,
                                  stw_index_kind kind, indexed_view *view)
{
    stow_result result = STOW_OK;
    if (kind == STW_INDEX_SAMPLED) {
        view->sampler = image->sampler;
        if (image->sampler && !suits_images_sampler(context, image, &view->desc))
            result = stw_unfiltered_sampler(context, image->sampler, &view->sampler);
    }
    if (result != STOW_OK)
        return result;
    return stw_table_add(context, kind, describe_view(image, kind, view), &view->indices[kind]);
}

/* What is wrong with indexing the view, beyond what is wrong with the view itself; or NULL. */
static const char *find_indexing_flaw(stow_context *context, const stw_image *image,
                                      const stow_view_desc *view, VkImageUsageFlags usage)
{
    const stow_image_desc *desc = &image->recipe.desc;
    const uint64_t chain = image->recipe.first_mip + desc->mip_count;
    if (view->first_mip >= chain || (uint64_t)view->first_mip + view->mip_count > chain)
        return "its mips lie outside the image";
    if (!(desc->usage & usage))
        return "the image lacks that usage";
    if (!(stw_usage_of_view(context, desc, view) & usage))
        return "the view lacks that usage, as its format may";
    if (desc->kind == STOW_IMAGE_3D && view->kind && view->kind != STOW_IMAGE_3D &&
        !(view->kind == STOW_IMAGE_2D && desc->flags & VK_IMAGE_CREATE_2D_VIEW_COMPATIBLE_BIT_EXT))
        return "shaders see a volume's slice only as STOW_IMAGE_2D, with the flag "
               "2D_VIEW_COMPATIBLE";
    if (stw_has_conversion(view->next))
        return "a view with a YCbCr conversion needs an immutable sampler";
    if (view->aspect & (view->aspect - 1))
        return "shaders see one aspect at a time";
    return stw_find_swizzle_flaw(view->components, usage == VK_IMAGE_USAGE_SAMPLED_BIT);
}

/* Finds the record of a view, or makes one with no index. */
static stow_result find_or_add_record(stow_context *context, stw_image *image,
                                      const stow_view_desc *desc, indexed_view **record)
{
    stw_image_body *body = stw_body_of(image);
    if (!body->indexed)
        body->indexed = stw_alloc(&context->host, sizeof *body->indexed);
    stw_indexed_views *indexed = body->indexed;
    if (!indexed)
        return stw_fail_host_memory(&context->host, "a view's index");
    stw_map_search search = {.key = stw_hash(desc, sizeof *desc)};
    while (stw_map_next_candidate(&indexed->places, &search)) {
        *record = &indexed->views.items[search.value];
        if (memcmp(&(*record)->desc, desc, sizeof *desc) == 0)
            return STOW_OK;
    }
    indexed_view added = {.desc = *desc};
    const stow_result result = find_nearest_view(context, image, body, *desc, &added.handle);
    if (result != STOW_OK)
        return result;
    if (!stw_array_reserve(&context->host, &indexed->views, 1) ||
        !stw_map_put(&indexed->places, &context->host, search.key, indexed->views.count))
        return stw_fail_host_memory(&context->host, "a view's index");
    *record = &indexed->views.items[indexed->views.count++];
    **record = added;
    return STOW_OK;
}

static stw_index_kind kind_of(VkImageUsageFlags usage)
{
    return usage == VK_IMAGE_USAGE_STORAGE_BIT ? STW_INDEX_STORAGE : STW_INDEX_SAMPLED;
}

static stow_result enter_view(stow_context *context, stw_image *image, stow_view_desc desc,
                              VkImageUsageFlags usage, uint32_t *index)
{
    const stw_index_kind kind = kind_of(usage);
    if (!desc.aspect && stw_body_of(image)->depth_view)
        desc.aspect = VK_IMAGE_ASPECT_DEPTH_BIT;
    const char *flaw = find_indexing_flaw(context, image, &desc, usage);
    if (flaw)
        return stw_fail(&context->host, STOW_ERROR_INVALID_ARGUMENT,
                        "a view cannot have a bindless index for usage %s: %s",
                        stw_image_usage_names(usage).text, flaw);
    indexed_view *record = NULL;
    stow_result result = kind == STW_INDEX_SAMPLED ? check_sampled(context, image) : STOW_OK;
    if (result == STOW_OK)
        result = find_or_add_record(context, image, &desc, &record);
    if (result == STOW_OK && !record->indices[kind])
        result = add_view_index(context, image, kind, record);
    if (result != STOW_OK)
        return result;
    image->base.head.backing->exposed = true;
    *index = record->indices[kind];
    return STOW_OK;
}

stow_result stow_bindless_get_view_index(stow_context *context, stow_image image,
                                         const stow_view_desc *desc, VkImageUsageFlagBits usage,
                                         uint32_t *index)
{
    *index = 0;
    if (usage != VK_IMAGE_USAGE_SAMPLED_BIT && usage != VK_IMAGE_USAGE_STORAGE_BIT)
        return stw_fail(&context->host, STOW_ERROR_INVALID_ARGUMENT,
                        "a bindless index is for usage SAMPLED or STORAGE, not %s",
                        stw_image_usage_names(usage).text);
    stow_view_desc view = desc ? *desc : (stow_view_desc){0};
    stow_result result = stw_keep_chain(context, STW_EXTENDS_VIEW, &view.next, NULL);
    if (result != STOW_OK)
        return result;
    stw_image *found = lock_image_to_index(context, image, kind_of(usage));
    if (!found)
        return STOW_ERROR_STALE_ID;
    result = enter_view(context, found, view, usage, index);
    stw_resource_unlock(&found->base);
    return result;
}

stow_result stow_bindless_get_sampler_index(stow_context *context, const stow_sampler_desc *desc,
                                            uint32_t *index)
{
    *index = 0;
    const stow_sampler_desc wanted = desc ? *desc : (stow_sampler_desc){0};
    VkSampler sampler = VK_NULL_HANDLE;
    const stow_result result =
        stw_get_mutable_sampler(context, wanted, "the bindless table", &sampler);
    return result == STOW_OK ? stw_table_add_sampler(context, sampler, index) : result;
}

/* ---- Following an image ---- */

static void change_entry(stow_context *context, const stw_image *image, stw_index_kind kind,
                         uint32_t index, VkDescriptorImageInfo descriptor)
{
    if (!index)
        return;
    image->base.head.backing->exposed = true;
    stw_table_change(context, kind, index, descriptor);
}

void stw_bindless_update(stow_context *context, const stw_image *image)
{
    change_entry(context, image, STW_INDEX_SAMPLED, stw_load(&image->base.table_index),
                 stw_image_descriptor(image));
    const stw_indexed_views *indexed = stw_body_of(image)->indexed;
    for (size_t at = 0; indexed && at < indexed->views.count; at++) {
        const indexed_view *view = &indexed->views.items[at];
        for (stw_index_kind kind = 0; kind < STW_INDEX_KINDS; kind++)
            change_entry(context, image, kind, view->indices[kind],
                         describe_view(image, kind, view));
    }
}

stow_result stw_bindless_prepare(stow_context *context, const stw_image *image,
                                 stw_image_body *successor)
{
    const stw_indexed_views *indexed = stw_body_of(image)->indexed;
    stow_result result = STOW_OK;
    for (size_t at = 0; result == STOW_OK && indexed && at < indexed->views.count; at++) {
        indexed_view *view = &indexed->views.items[at];
        result = find_nearest_view(context, image, successor, view->desc, &view->next_handle);
    }
    return result;
}

void stw_bindless_follow(stow_context *context, const stw_image *image, stw_image_body *old)
{
    stw_indexed_views *indexed = old->indexed;
    old->indexed = NULL;
    stw_body_of(image)->indexed = indexed;
    for (size_t at = 0; indexed && at < indexed->views.count; at++)
        indexed->views.items[at].handle = indexed->views.items[at].next_handle;
    stw_bindless_update(context, image);
}

void stw_bindless_end_image(stow_context *context, stw_image *image)
{
    stw_image_body *body = stw_body_of(image);
    body->bindless_index = stw_load(&image->base.table_index);
    stw_resource_end_id(context, &context->resources->images, &image->base);
    if (!body->bindless_index || !stw_table_keep_placeholder(context, body))
        stw_backing_retire(context, &body->backing.base);
}

void stw_bindless_leave(stow_context *context, stw_image_body *body)
{
    if (body->bindless_index)
        stw_table_remove(context, STW_INDEX_SAMPLED, body->bindless_index);
    stw_indexed_views *indexed = body->indexed;
    if (!indexed)
        return;
    for (size_t at = 0; at < indexed->views.count; at++)
        for (stw_index_kind kind = 0; kind < STW_INDEX_KINDS; kind++)
            if (indexed->views.items[at].indices[kind])
                stw_table_remove(context, kind, indexed->views.items[at].indices[kind]);
    stw_array_release(&context->host, &indexed->views);
    stw_map_release(&indexed->places, &context->host);
    stw_release(&context->host, indexed, sizeof *indexed);
}

/* ---- Placeholders ---- */

/* What a texture's placeholder must match, and when the texture's uploads arrive. */
typedef struct loading_texture {
    uint32_t index;
    VkImageViewType view_type;
    uint64_t arrival;
} loading_texture;

/* The placeholder is locked, so its id cannot end before the table knows of its use. */
static stow_result stand_in(stow_context *context, stw_image *placeholder,
                            const loading_texture *texture)
{
    if (stw_default_view_type(&placeholder->recipe.desc) != texture->view_type)
        return stw_fail(
            &context->host, STOW_ERROR_INVALID_ARGUMENT,
            "a placeholder must be of its texture's kind, and an array only if that is");
    if (stw_is_in_background(context, placeholder->base.head.backing))
        return stw_fail(&context->host, STOW_ERROR_INVALID_STATE,
                        "a texture's placeholder is itself still loading");
    const stow_result result = stw_bindless_enter(context, placeholder);
    if (result != STOW_OK || texture->arrival <= stw_completed(context, STW_TIMELINE_BACKGROUND))
        return result;
    return stw_table_begin_loading(context, texture->index,
                                   stw_load(&placeholder->base.table_index), texture->arrival);
}

stow_result stw_bindless_show_placeholder(stow_context *context, stow_image texture,
                                          stow_image placeholder, bool with_data)
{
    stw_image *image = (stw_image *)stw_lock_image(context, texture);
    const uint64_t background = image->base.head.backing->last_transfer.background;
    const loading_texture loading = {stw_load(&image->base.table_index),
                                     stw_default_view_type(&image->recipe.desc),
                                     with_data ? background : STW_ARRIVAL_UNKNOWN};
    stw_resource_unlock(&image->base);

    image = lock_image_to_index(context, placeholder, STW_INDEX_SAMPLED);
    if (!image)
        return STOW_ERROR_STALE_ID;
    if (stw_refuses_as_transient(context, &image->base.head, "a placeholder"))
        return STOW_ERROR_INVALID_ARGUMENT;
    const stow_result result = stand_in(context, image, &loading);
    stw_resource_unlock(&image->base);
    return result;
}

stow_result stow_bindless_end_placeholder(stow_context *context, stow_image texture)
{
    stw_image *image = (stw_image *)stw_lock_image(context, texture);
    if (!image)
        return STOW_ERROR_STALE_ID;
    const uint32_t index = stw_load(&image->base.table_index);
    if (index)
        stw_table_set_arrival(context, index, image->base.head.backing->last_transfer.background);
    stw_resource_unlock(&image->base);
    return STOW_OK;
}
