/* The stand-in for draws and dispatches, and the commands by which real ones name objects. */
#include "work.h"

static bool is_alive(const sim_object *object)
{
    while (object && !object->dead)
        object = object->base;
    return !object;
}

static void touch_descriptor(stow_sim *sim, sim_order *order, const sim_descriptor *descriptor,
                             sim_touch touch)
{
    const VkDescriptorType type = descriptor->type;
    sim_object *object = descriptor->resource;
    if (!object || !is_alive(object))
        return;
    touch.writes &=
        type == VK_DESCRIPTOR_TYPE_STORAGE_IMAGE || type == VK_DESCRIPTOR_TYPE_STORAGE_BUFFER;
    if (object->class_of->type == VK_OBJECT_TYPE_IMAGE_VIEW) {
        const sim_image_range range = {(sim_resource *)object->base, ((sim_view *)object)->range};
        stw_sim_touch_subresources(sim, order, &range, descriptor->layout, &touch);
    } else if (object->class_of->type == VK_OBJECT_TYPE_BUFFER && !stw_sim_is_dynamic(type)) {
        /* A shader need not read all of its range, so flushing is not checked. */
        stw_sim_access(sim, order, (sim_resource *)object, descriptor->offset,
                       descriptor->offset + descriptor->range, &touch);
    }
}

static void run_use(stow_sim *sim, sim_order *order, const sim_command *command)
{
    const sim_touch touch = {.stages = command->use.stages, .writes = command->use.writes};
    const sim_buffer_range *range = &command->use.bytes;
    if (range->buffer) {
        stw_sim_touch_bytes(sim, order, range, touch.stages, touch.writes);
        const uint8_t *bytes = command->use.seen && !sim->over_real
                                   ? stw_sim_resource_bytes(sim, range->buffer)
                                   : NULL;
        if (bytes)
            memcpy(command->use.seen, bytes + range->offset, (size_t)range->size);
    } else if (command->use.set) {
        uint32_t cursor = 0;
        for (const sim_descriptor *one;
             (one = stw_sim_next_descriptor(command->use.set, command->use.first,
                                            command->use.count, &cursor));)
            touch_descriptor(sim, order, one, touch);
    } else {
        stw_sim_touch_subresources(sim, order, &command->use.subresources, command->use.layout,
                                   &touch);
    }
}

static bool use_set(sim_recorder *recorder, const stow_sim_use *use, sim_command *command)
{
    sim_set *set = SIM_FIND(recorder->sim, DESCRIPTOR_SET, use->set);
    if (!set)
        return false;
    if (use->element_count) {
        const sim_binding *binding = stw_sim_find_elements(recorder->sim, set, use->binding,
                                                           use->first_element, use->element_count);
        if (!binding)
            return false;
        command->use.first = binding->first + use->first_element;
        command->use.count = use->element_count;
    }
    command->use.set = set;
    stw_sim_add_use(recorder, (sim_use){&set->member.object, set->version, command->use.first,
                                        command->use.count, true});
    return true;
}

/* False if there is nothing to execute. */
static bool describe_use(sim_recorder *recorder, const stow_sim_use *use, sim_command *command)
{
    sim_image_range *range = &command->use.subresources;
    if (use->buffer) {
        command->use.bytes =
            (sim_buffer_range){SIM_USE_RESOURCE(recorder, BUFFER, use->buffer, 0), use->offset,
                               stw_or_default(use->size, VK_WHOLE_SIZE)};
        return stw_sim_check_bytes(recorder->sim, &command->use.bytes);
    }
    if (use->set)
        return use_set(recorder, use, command);
    if (use->view) {
        const sim_view *view = SIM_USE(recorder, IMAGE_VIEW, use->view);
        if (view)
            *range = (sim_image_range){(sim_resource *)view->object.base, view->range};
    } else if (use->image) {
        *range = (sim_image_range){SIM_USE_RESOURCE(recorder, IMAGE, use->image, 0), use->range};
        if (range->image && !use->range.aspectMask)
            range->range =
                (VkImageSubresourceRange){range->image->shape.facts.aspects, 0,
                                          VK_REMAINING_MIP_LEVELS, 0, VK_REMAINING_ARRAY_LAYERS};
    } else {
        stw_sim_use(recorder, use->object_type, use->object);
    }
    return stw_sim_check_subresources(recorder->sim, range);
}

void stow_sim_cmd_use(VkCommandBuffer commands, const stow_sim_use *use)
{
    stow_sim *sim = stw_sim_of(commands);
    stw_sim_lock(sim, __func__);
    sim_recorder recorder = stw_sim_recorder(sim, commands, SIM_SHADER_QUEUE);
    const VkPipelineStageFlags usual = stw_sim_family(&recorder)->queueFlags & VK_QUEUE_GRAPHICS_BIT
                                           ? VK_PIPELINE_STAGE_FRAGMENT_SHADER_BIT
                                           : VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT;
    const VkImageLayout resting =
        use->writes ? VK_IMAGE_LAYOUT_GENERAL : VK_IMAGE_LAYOUT_SHADER_READ_ONLY_OPTIMAL;
    sim_command command = {.run = run_use,
                           .use = {.layout = use->layout ? use->layout : resting,
                                   .stages = stw_sim_stages(use->stage ? use->stage : usual),
                                   .writes = use->writes,
                                   .seen = use->seen}};
    stw_sim_check_scope(sim, recorder.family, use->stage, 0);
    if (use->object_type == VK_OBJECT_TYPE_ACCELERATION_STRUCTURE_KHR)
        stw_sim_record_trace(&recorder, use);
    else if (recorder.recording && describe_use(&recorder, use, &command))
        stw_sim_emit(&recorder, &command);
    stw_sim_unlock(sim);
}

/* Checks the set's dynamic offsets, which start at `taken`, and returns where the next set's do. */
static uint32_t check_dynamic_offsets(stow_sim *sim, const sim_set *set, uint32_t taken,
                                      uint32_t count, const uint32_t *offsets)
{
    for (size_t index = 0; index < set->bindings.count; index++) {
        const sim_binding *binding = &set->bindings.items[index];
        for (uint32_t at = 0; stw_sim_is_dynamic(binding->type) && at < binding->count; at++) {
            const sim_descriptor *descriptor = &set->descriptors[binding->first + at];
            if (taken < count && descriptor->resource && stw_sim_is_dynamic(descriptor->type))
                stw_sim_check_descriptor_range(sim, descriptor, offsets[taken]);
            taken++;
        }
    }
    return taken;
}

static VKAPI_ATTR void VKAPI_CALL bind_sets(VkCommandBuffer handle, VkPipelineBindPoint point,
                                            VkPipelineLayout layout, uint32_t first, uint32_t count,
                                            const VkDescriptorSet *sets, uint32_t offset_count,
                                            const uint32_t *offsets)
{
    sim_recorder recorder = SIM_RECORD(handle, vkCmdBindDescriptorSets, SIM_SHADER_QUEUE);
    uint32_t taken = 0;
    for (uint32_t at = 0; at < count; at++) {
        const sim_set *set = SIM_USE(&recorder, DESCRIPTOR_SET, sets[at]);
        if (set && point == VK_PIPELINE_BIND_POINT_COMPUTE && first + at == 0)
            recorder.recording->compute.set = set;
        if (set)
            taken = check_dynamic_offsets(recorder.sim, set, taken, offset_count, offsets);
    }
    SIM_REQUIRE(recorder.sim, !recorder.recording || taken == offset_count, INVALID_PARAMETER,
                "the sets take %u dynamic offsets, not %u", taken, offset_count);
    SIM_FINISH(&recorder, vkCmdBindDescriptorSets, handle, point, layout, first, count, sets,
               offset_count, offsets);
}

static VKAPI_ATTR void VKAPI_CALL bind_pipeline(VkCommandBuffer handle, VkPipelineBindPoint point,
                                                VkPipeline pipeline)
{
    sim_recorder recorder = SIM_RECORD(handle, vkCmdBindPipeline, SIM_SHADER_QUEUE);
    const sim_pipeline *found = SIM_USE(&recorder, PIPELINE, pipeline);
    if (found && point == VK_PIPELINE_BIND_POINT_COMPUTE)
        recorder.recording->compute.kernel = found->kernel;
    SIM_FINISH(&recorder, vkCmdBindPipeline, handle, point, pipeline);
}

static void use_at(sim_recorder *recorder, VkBuffer handle, VkBufferUsageFlags usage,
                   VkDeviceSize offset, uint32_t alignment)
{
    sim_buffer_range rest = {SIM_USE_RESOURCE(recorder, BUFFER, handle, usage), offset,
                             VK_WHOLE_SIZE};
    if (stw_sim_check_bytes(recorder->sim, &rest))
        SIM_REQUIRE(recorder->sim, offset % alignment == 0, REGION_ALIGNMENT,
                    "the offset %" PRIu64 " in %s is not a multiple of %u", offset,
                    SIM_LABEL(rest.buffer), alignment);
}

static VKAPI_ATTR void VKAPI_CALL bind_vertices(VkCommandBuffer handle, uint32_t first,
                                                uint32_t count, const VkBuffer *buffers,
                                                const VkDeviceSize *offsets)
{
    sim_recorder recorder = SIM_RECORD(handle, vkCmdBindVertexBuffers, VK_QUEUE_GRAPHICS_BIT);
    for (uint32_t at = 0; at < count; at++)
        use_at(&recorder, buffers[at], VK_BUFFER_USAGE_VERTEX_BUFFER_BIT, offsets[at], 1);
    SIM_FINISH(&recorder, vkCmdBindVertexBuffers, handle, first, count, buffers, offsets);
}

static VKAPI_ATTR void VKAPI_CALL bind_indices(VkCommandBuffer handle, VkBuffer buffer,
                                               VkDeviceSize offset, VkIndexType type)
{
    sim_recorder recorder = SIM_RECORD(handle, vkCmdBindIndexBuffer, VK_QUEUE_GRAPHICS_BIT);
    use_at(&recorder, buffer, VK_BUFFER_USAGE_INDEX_BUFFER_BIT, offset,
           type <= VK_INDEX_TYPE_UINT32 ? 2U << type : 1);
    SIM_FINISH(&recorder, vkCmdBindIndexBuffer, handle, buffer, offset, type);
}

static VKAPI_ATTR void VKAPI_CALL draw_indirect(VkCommandBuffer handle, VkBuffer buffer,
                                                VkDeviceSize offset, uint32_t count,
                                                uint32_t stride)
{
    sim_recorder recorder = SIM_RECORD(handle, vkCmdDrawIndirect, VK_QUEUE_GRAPHICS_BIT);
    use_at(&recorder, buffer, VK_BUFFER_USAGE_INDIRECT_BUFFER_BIT, offset, 4);
    SIM_FINISH(&recorder, vkCmdDrawIndirect, handle, buffer, offset, count, stride);
}

static VKAPI_ATTR void VKAPI_CALL draw_indexed_indirect(VkCommandBuffer handle, VkBuffer buffer,
                                                        VkDeviceSize offset, uint32_t count,
                                                        uint32_t stride)
{
    sim_recorder recorder = SIM_RECORD(handle, vkCmdDrawIndexedIndirect, VK_QUEUE_GRAPHICS_BIT);
    use_at(&recorder, buffer, VK_BUFFER_USAGE_INDIRECT_BUFFER_BIT, offset, 4);
    SIM_FINISH(&recorder, vkCmdDrawIndexedIndirect, handle, buffer, offset, count, stride);
}

static VKAPI_ATTR void VKAPI_CALL dispatch_indirect(VkCommandBuffer handle, VkBuffer buffer,
                                                    VkDeviceSize offset)
{
    sim_recorder recorder = SIM_RECORD(handle, vkCmdDispatchIndirect, VK_QUEUE_COMPUTE_BIT);
    use_at(&recorder, buffer, VK_BUFFER_USAGE_INDIRECT_BUFFER_BIT, offset, 4);
    SIM_FINISH(&recorder, vkCmdDispatchIndirect, handle, buffer, offset);
}

static VKAPI_ATTR void VKAPI_CALL begin_render_pass(VkCommandBuffer handle,
                                                    const VkRenderPassBeginInfo *info,
                                                    VkSubpassContents contents)
{
    sim_recorder recorder = SIM_RECORD(handle, vkCmdBeginRenderPass, VK_QUEUE_GRAPHICS_BIT);
    SIM_USE(&recorder, RENDER_PASS, info->renderPass);
    const sim_framebuffer *framebuffer = SIM_USE(&recorder, FRAMEBUFFER, info->framebuffer);
    for (size_t at = 0; framebuffer && at < framebuffer->views.count; at++)
        stw_sim_add_use(&recorder, (sim_use){.object = framebuffer->views.items[at]});
    SIM_FINISH(&recorder, vkCmdBeginRenderPass, handle, info, contents);
}

static void use_attachment(sim_recorder *recorder, const VkRenderingAttachmentInfo *attachment)
{
    if (!attachment || !attachment->imageView)
        return;
    SIM_USE(recorder, IMAGE_VIEW, attachment->imageView);
    if (attachment->resolveMode)
        SIM_USE(recorder, IMAGE_VIEW, attachment->resolveImageView);
}

static VKAPI_ATTR void VKAPI_CALL begin_rendering(VkCommandBuffer handle,
                                                  const VkRenderingInfo *info)
{
    sim_recorder recorder = SIM_RECORD(handle, vkCmdBeginRendering, VK_QUEUE_GRAPHICS_BIT);
    for (uint32_t at = 0; at < info->colorAttachmentCount; at++)
        use_attachment(&recorder, &info->pColorAttachments[at]);
    use_attachment(&recorder, info->pDepthAttachment);
    use_attachment(&recorder, info->pStencilAttachment);
    SIM_FINISH(&recorder, vkCmdBeginRendering, handle, info);
}

void stw_sim_add_draws(sim_functions *table, bool over_real)
{
    table->vkCmdBindDescriptorSets = bind_sets;
    table->vkCmdBindPipeline = bind_pipeline;
    table->vkCmdBindVertexBuffers = bind_vertices;
    table->vkCmdBindIndexBuffer = bind_indices;
    if (!over_real)
        return;
    table->vkCmdDrawIndirect = draw_indirect;
    table->vkCmdDrawIndexedIndirect = draw_indexed_indirect;
    table->vkCmdDispatchIndirect = dispatch_indirect;
    table->vkCmdBeginRenderPass = begin_render_pass;
    table->vkCmdBeginRendering = begin_rendering;
}
