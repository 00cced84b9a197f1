/* Dispatches. No shader is run, but Stowage's own (copy.comp and patch.comp in src/transfer) are
 * known by their entry points' names, and do here what they do on a GPU. */
#include "work.h"

#define COMPUTE_STAGE VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT

/* The kernel's bindings. */
enum {
    TABLE,
    SOURCE,
    TARGET,
    BINDINGS
};

typedef struct table_entry {
    uint32_t source;
    uint32_t target;
    uint32_t size;
} table_entry;

sim_kernel stw_sim_kernel_named(const char *entry_point)
{
    if (strcmp(entry_point, "stowage_copy") == 0)
        return SIM_COPY_KERNEL;
    return strcmp(entry_point, "stowage_patch") == 0 ? SIM_PATCH_KERNEL : SIM_OTHER_SHADER;
}

/* A piece's bytes within a descriptor. The kernel accesses the whole words that hold them. */
static bool find_piece(stow_sim *sim, const sim_buffer_range *bound, uint32_t offset, uint32_t size,
                       sim_buffer_range *piece)
{
    *piece = (sim_buffer_range){bound->buffer, bound->offset + offset, size};
    return SIM_CHECK(sim, stw_align_up((uint64_t)offset + size, 4) <= bound->size, REGION_BOUNDS,
                     "%u bytes at %u lie outside the %" PRIu64 " that are bound of %s", size,
                     offset, bound->size, SIM_LABEL(bound->buffer));
}

static void run_patch(stow_sim *sim, sim_order *order, const sim_command *command,
                      table_entry entry)
{
    sim_region region = {
        .image = command->kernel.image,
        .layout = VK_IMAGE_LAYOUT_GENERAL,
        .layers = {VK_IMAGE_ASPECT_COLOR_BIT, command->kernel.mip, command->kernel.layer, 1},
        .offset = {(int32_t)(entry.target & 0xffff), (int32_t)(entry.target >> 16), 0},
        .extent = {entry.size & 0xffff, entry.size >> 16, 1}};
    if (!stw_sim_check_texels(sim, &region))
        return;
    const sim_rows rows = stw_sim_region_rows(sim, &region, VK_IMAGE_ASPECT_COLOR_BIT, 0);
    sim_buffer_range from;
    if (!find_piece(sim, &command->kernel.bound[SOURCE], entry.source + command->kernel.biases[0],
                    (uint32_t)rows.size * rows.count, &from))
        return;
    const uint32_t x = (uint32_t)region.offset.x;
    const uint32_t y = (uint32_t)region.offset.y;
    const sim_touch touch = {
        COMPUTE_STAGE, true, {{x, y, 0}, {x + region.extent.width, y + region.extent.height, 1}}};
    const sim_image_range range = stw_sim_range_of(&region);
    stw_sim_touch_bytes(sim, order, &from, COMPUTE_STAGE, false);
    stw_sim_touch_subresources(sim, order, &range, region.layout, &touch);
    sim->books.copied_bytes += from.size;
    const uint8_t *packed = stw_sim_resource_bytes(sim, from.buffer);
    for (uint32_t row = 0; packed && rows.bytes && row < rows.count; row++)
        memcpy(rows.bytes + row * rows.pitch, packed + from.offset + row * rows.size,
               (size_t)rows.size);
}

static void run_kernel(stow_sim *sim, sim_order *order, const sim_command *command)
{
    const sim_buffer_range *bound = command->kernel.bound;
    stw_sim_touch_bytes(sim, order, &bound[TABLE], COMPUTE_STAGE, false);
    /* Over a real device, only that one has the table. */
    const uint8_t *table = sim->over_real ? NULL : stw_sim_resource_bytes(sim, bound[TABLE].buffer);
    for (uint32_t at = 0; table && at < command->kernel.count; at++) {
        table_entry entry;
        memcpy(&entry, table + bound[TABLE].offset + at * sizeof entry, sizeof entry);
        sim_buffer_range from;
        sim_buffer_range to;
        if (entry.size && command->kernel.image)
            run_patch(sim, order, command, entry);
        else if (entry.size &&
                 find_piece(sim, &bound[SOURCE], entry.source + command->kernel.biases[0],
                            entry.size, &from) &&
                 find_piece(sim, &bound[TARGET], entry.target + command->kernel.biases[1],
                            entry.size, &to))
            stw_sim_copy_bytes(sim, order, &from, &to, COMPUTE_STAGE);
    }
}

static void emit_kernel(sim_recorder *recorder, uint32_t count)
{
    stow_sim *sim = recorder->sim;
    const sim_compute_state *state = &recorder->recording->compute;
    if (!SIM_CHECK(sim, state->set && state->set->descriptor_count == BINDINGS, INVALID_PARAMETER,
                   "the copy kernel's descriptor set is not bound"))
        return;
    sim_command command = {.run = run_kernel, .kernel.count = count};
    memcpy(command.kernel.biases, state->constants, sizeof command.kernel.biases);
    if (state->kernel == SIM_PATCH_KERNEL) {
        const sim_object *view = state->set->descriptors[TARGET].resource;
        view = stw_sim_use(recorder, VK_OBJECT_TYPE_IMAGE_VIEW, view ? view->id : 0);
        if (view) {
            command.kernel.mip = ((const sim_view *)view)->range.baseMipLevel;
            command.kernel.layer = ((const sim_view *)view)->range.baseArrayLayer;
        }
        command.kernel.image = stw_sim_use_resource(
            recorder, VK_OBJECT_TYPE_IMAGE, view ? view->base->id : 0, VK_IMAGE_USAGE_STORAGE_BIT);
    }
    for (size_t at = 0; at < (command.kernel.image ? TARGET : BINDINGS); at++) {
        const sim_descriptor *descriptor = &state->set->descriptors[at];
        sim_resource *buffer = stw_sim_use_resource(
            recorder, VK_OBJECT_TYPE_BUFFER, descriptor->resource ? descriptor->resource->id : 0,
            VK_BUFFER_USAGE_STORAGE_BUFFER_BIT);
        command.kernel.bound[at] =
            (sim_buffer_range){buffer, descriptor->offset, descriptor->range};
        if (!stw_sim_check_bytes(sim, &command.kernel.bound[at]))
            return;
    }
    if (SIM_CHECK(sim, count <= command.kernel.bound[TABLE].size / sizeof(table_entry),
                  REGION_BOUNDS, "the copy kernel's table has fewer than %u entries", count))
        stw_sim_emit(recorder, &command);
}

static VKAPI_ATTR void VKAPI_CALL dispatch(VkCommandBuffer handle, uint32_t x, uint32_t y,
                                           uint32_t z)
{
    sim_recorder recorder = SIM_RECORD(handle, vkCmdDispatch, VK_QUEUE_COMPUTE_BIT);
    if (recorder.recording && recorder.recording->compute.kernel != SIM_OTHER_SHADER &&
        SIM_CHECK(recorder.sim, x <= recorder.sim->properties.limits.maxComputeWorkGroupCount[0],
                  INVALID_PARAMETER, "%u workgroups are over maxComputeWorkGroupCount", x))
        emit_kernel(&recorder, x);
    SIM_FINISH(&recorder, vkCmdDispatch, handle, x, y, z);
}

static VKAPI_ATTR void VKAPI_CALL push_constants(VkCommandBuffer handle, VkPipelineLayout layout,
                                                 VkShaderStageFlags stages, uint32_t offset,
                                                 uint32_t size, const void *values)
{
    sim_recorder recorder = SIM_RECORD(handle, vkCmdPushConstants, SIM_SHADER_QUEUE);
    sim_compute_state *state = recorder.recording ? &recorder.recording->compute : NULL;
    if (state && stw_range_fits(offset, size, sizeof state->constants))
        memcpy(state->constants + offset, values, size);
    SIM_FINISH(&recorder, vkCmdPushConstants, handle, layout, stages, offset, size, values);
}

void stw_sim_add_kernel(sim_functions *table)
{
    table->vkCmdDispatch = dispatch;
    table->vkCmdPushConstants = push_constants;
}
