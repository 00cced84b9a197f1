/* What a transient's description means, and when two are the same. */
#include "base/hash.h"
#include "transient/state.h"
#include "vulkan/barrier.h"

#include <inttypes.h>
#include <stdio.h>

enum {
    HOST_FLAGS = VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT | VK_MEMORY_PROPERTY_HOST_COHERENT_BIT |
                 VK_MEMORY_PROPERTY_HOST_CACHED_BIT,
    ATTACHMENT_USAGES = VK_IMAGE_USAGE_COLOR_ATTACHMENT_BIT |
                        VK_IMAGE_USAGE_DEPTH_STENCIL_ATTACHMENT_BIT |
                        VK_IMAGE_USAGE_INPUT_ATTACHMENT_BIT,
    DEDICATION = STOW_ALLOCATION_PREFER_DEDICATED | STOW_ALLOCATION_REQUIRE_DEDICATED
};

static bool describes_image(const stow_transient_desc *desc)
{
    return desc->image.format || desc->image.width;
}

static const stow_allocation_desc *memory_of(const stow_transient_desc *desc)
{
    return describes_image(desc) ? &desc->image.memory : &desc->buffer.memory;
}

stw_transient_label stw_label_transient(const stow_transient_plan_desc *desc, uint32_t index)
{
    const stow_transient_desc *one = &desc->transients[index];
    const char *name = one->image.memory.name ? one->image.memory.name : one->buffer.memory.name;
    stw_transient_label label;
    snprintf(label.text, sizeof label.text, "transient %" PRIu32 " (\"%.120s\")", index,
             stw_name_or_unnamed(name));
    return label;
}

static stow_queues queues_of(const stow_transient_desc *desc)
{
    return stw_or_default32(desc->queues, STOW_QUEUE_MAIN);
}

static bool crosses_queues(const stow_transient_desc *desc)
{
    return !stw_is_power_of_two(queues_of(desc));
}

static const char *find_flaw(const stow_transient_desc *desc)
{
    const stow_allocation_desc *memory = memory_of(desc);
    if (describes_image(desc) && desc->buffer.size)
        return "it is both an image and a buffer";
    if (!describes_image(desc) && !desc->buffer.size)
        return "it has neither an image's format nor a buffer's size";
    if (desc->queues & ~(stow_queues)STOW_QUEUE_ALL)
        return "its queues are not among STOW_QUEUE_ALL";
    if (desc->image.queues || desc->buffer.queues)
        return "its queues go in the transient's own field, not the image's or buffer's";
    if (desc->buffer.data || desc->buffer.upload_flags)
        return "it cannot have data, since its contents are undefined until its first pass";
    if (memory->export_handle_types || memory->memory_next)
        return "its memory cannot be exported or have a memory_next";
    if (memory->flags & STOW_ALLOCATION_MOVABLE)
        return "it cannot be movable";
    if ((memory->domain >= STOW_DOMAIN_UNIFORM && memory->domain < STOW_DOMAIN_COUNT) ||
        (memory->required_flags | memory->preferred_flags) & HOST_FLAGS)
        return "its memory cannot be for the host, whose access no barrier orders";
    return NULL;
}

/* The image's usage, with what its lifetime adds. Poison needs an image that can be cleared. */
static VkImageUsageFlags usage_of(const stow_context *context, const stow_transient_desc *desc)
{
    const VkImageUsageFlags usage = desc->image.usage;
    const bool stays_on_chip = usage && !(usage & ~(VkImageUsageFlags)ATTACHMENT_USAGES) &&
                               desc->first_pass == desc->last_pass;
    if (stays_on_chip && !context->poisons_transients)
        return usage | VK_IMAGE_USAGE_TRANSIENT_ATTACHMENT_BIT;
    return usage;
}

static uint64_t pair(uint32_t high, uint32_t low)
{
    return (uint64_t)high << 32 | low;
}

static uint32_t bits_of_float(float value)
{
    uint32_t bits;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

static stw_tenant_key key_of(const stow_context *context, const stow_transient_desc *desc,
                             const void *chain, bool no_aliasing)
{
    const stow_image_desc *image = &desc->image;
    const stow_buffer_desc *buffer = &desc->buffer;
    const stow_allocation_desc *memory = memory_of(desc);
    return (stw_tenant_key){{
        pair(image->format, image->kind),
        pair(image->width, image->height),
        pair(image->depth, image->layer_count),
        pair(image->mip_count, image->samples),
        pair(usage_of(context, desc), image->layout),
        pair(image->mutable_format, image->concurrent),
        pair(image->components.r, image->components.g),
        pair(image->components.b, image->components.a),
        buffer->size,
        buffer->usage | buffer->usage2,
        buffer->alignment,
        pair(image->flags, buffer->flags),
        (uintptr_t)chain,
        pair(memory->domain, memory->tiling),
        pair(memory->flags, memory->category),
        pair(memory->required_flags, memory->preferred_flags),
        pair(bits_of_float(memory->priority), queues_of(desc)),
        memory->pool.id,
        memory->group,
        (uintptr_t)memory->user_data,
        memory->name ? stw_hash(memory->name, strlen(memory->name)) : 0,
        pair(buffer->bindless, no_aliasing),
    }};
}

static stow_result identify_next(stow_context *context, const stow_transient_plan_desc *desc,
                                 uint32_t index, const void **chain)
{
    const stow_transient_desc *one = &desc->transients[index];
    *chain = describes_image(one) ? one->image.next : one->buffer.next;
    if (!*chain)
        return STOW_OK;
    const stw_transient_label label = stw_label_transient(desc, index);
    stw_set_error_subject(label.text);
    const stow_result result = stw_identify_chain(context, describes_image(one), *chain, chain);
    stw_set_error_subject(NULL);
    return result;
}

stow_result stw_read_wishes(stow_context *context, stw_transient_set *set,
                            const stow_transient_plan_desc *desc)
{
    const stow_host *host = &context->host;
    if (desc->count > STOW_MAX_TRANSIENTS)
        return stw_fail(host, STOW_ERROR_OVER_LIMIT,
                        "%" PRIu32 " transients are over STOW_MAX_TRANSIENTS", desc->count);
    if (desc->count && !desc->transients)
        return stw_fail(host, STOW_ERROR_INVALID_ARGUMENT,
                        "a plan has a count of transients, but no transients");
    set->wishes.count = 0;
    if (!stw_array_reserve(host, &set->wishes, desc->count))
        return stw_fail_host_memory(host, "a plan of transients");
    for (uint32_t at = 0; at < desc->count; at++) {
        const stow_transient_desc *one = &desc->transients[at];
        if (one->last_pass < one->first_pass)
            return stw_fail(host, STOW_ERROR_INVALID_ARGUMENT,
                            "%s ends before it begins: its first_pass is %" PRIu32
                            " and its last_pass %" PRIu32,
                            stw_label_transient(desc, at).text, one->first_pass, one->last_pass);
        const char *flaw = find_flaw(one);
        if (flaw)
            return stw_fail(host, STOW_ERROR_INVALID_ARGUMENT, "%s: %s",
                            stw_label_transient(desc, at).text, flaw);
        const void *chain;
        const stow_result result = identify_next(context, desc, at, &chain);
        if (result != STOW_OK)
            return result;
        /* The stages of one that crosses queues need not all exist on the first of them. */
        const VkPipelineStageFlags2 stages = one->stages && !crosses_queues(one)
                                                 ? one->stages
                                                 : VK_PIPELINE_STAGE_2_ALL_COMMANDS_BIT;
        set->wishes.items[set->wishes.count++] =
            (stw_wish){.key = key_of(context, one, chain, desc->no_aliasing),
                       .first_pass = one->first_pass,
                       .last_pass = one->last_pass,
                       .queues = queues_of(one),
                       .stages = stw_old_stages(stages)};
    }
    return STOW_OK;
}

bool stw_plan_grants(const stw_plan *plan, const stw_transient_set *set)
{
    if (plan->stays.count != set->wishes.count)
        return false;
    for (size_t at = 0; at < plan->stays.count; at++) {
        const stw_stay *stay = &plan->stays.items[at];
        const stw_wish *wish = &set->wishes.items[at];
        if (stay->first_pass != wish->first_pass || stay->last_pass != wish->last_pass ||
            stay->stages != wish->stages ||
            memcmp(&stay->tenant->key, &wish->key, sizeof wish->key) != 0)
            return false;
    }
    return true;
}

/* Decides with which others a drafted tenant may share memory. */
static stow_result classify_tenant(const stw_planning *job, const stow_transient_desc *desc,
                                   stw_tenant *tenant)
{
    stow_context *context = job->context;
    const VkMemoryRequirements *needed = &tenant->draft.requirements;
    const stow_allocation_desc *memory = &tenant->draft.memory;
    if (needed->size > stw_largest_alias_heap(context))
        return stw_fail(&context->host, STOW_ERROR_OVER_LIMIT,
                        "it needs %" PRIu64 " bytes, and one allocation can have %" PRIu64,
                        needed->size, stw_largest_alias_heap(context));
    uint32_t types[VK_MAX_MEMORY_TYPES];
    uint32_t type_count;
    const stow_result result =
        stow_rank_memory_types(context, needed->memoryTypeBits, memory, types, &type_count);
    if (result != STOW_OK)
        return result;
    tenant->best_type = types[0];
    /* Lazily allocated memory takes no room that sharing could save. And a driver's mere preference
     * for dedicated memory is passed over, since it has that for every large target. */
    tenant->exclusive = job->desc->no_aliasing || crosses_queues(desc) ||
                        memory->flags & DEDICATION ||
                        tenant->draft.resource.flags & STOW_ALLOCATION_REQUIRE_DEDICATED ||
                        context->device.lazy_types >> types[0] & 1;
    const VkMemoryPropertyFlags preferred =
        memory->preferred_flags & ~(VkMemoryPropertyFlags)VK_MEMORY_PROPERTY_LAZILY_ALLOCATED_BIT;
    tenant->heap_key = (stw_heap_key){{
        pair(queues_of(desc), types[0]),
        pair(memory->domain, memory->category),
        pair(memory->required_flags, preferred),
        pair(memory->flags, bits_of_float(memory->priority)),
        memory->pool.id,
        memory->group,
    }};
    return STOW_OK;
}

static stow_result draft_resource(stow_context *context, const stow_transient_desc *desc,
                                  stw_tenant *tenant)
{
    if (!describes_image(desc))
        return stw_draft_buffer(context, &desc->buffer, &tenant->lease, &tenant->draft);
    stow_image_desc image = desc->image;
    image.usage = usage_of(context, desc);
    image.concurrent |= crosses_queues(desc);
    return stw_draft_image(context, &image, &tenant->lease, &tenant->draft);
}

stow_result stw_draft_tenant(const stw_planning *job, uint32_t index, stw_tenant **tenant)
{
    stow_context *context = job->context;
    const stow_transient_desc *desc = &job->desc->transients[index];
    stw_tenant *made = stw_tenant_create(context, memory_of(desc)->name);
    if (!made)
        return stw_fail_host_memory(&context->host, "a transient");
    made->key = job->set->wishes.items[index].key;
    const stw_transient_label label = stw_label_transient(job->desc, index);
    stw_set_error_subject(label.text);
    stow_result result = draft_resource(context, desc, made);
    if (result == STOW_OK)
        result = classify_tenant(job, desc, made);
    stw_set_error_subject(NULL);
    if (result == STOW_OK)
        *tenant = made;
    else
        stw_tenant_destroy(context, made);
    return result;
}
