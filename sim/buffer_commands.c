/* Commands that write buffers from buffers or constants. */
#include "work.h"

#define LARGEST_UPDATE 65536U

static uint8_t *bytes_of(stow_sim *sim, const sim_buffer_range *range)
{
    uint8_t *bytes = stw_sim_moves_bytes(sim) ? stw_sim_resource_bytes(sim, range->buffer) : NULL;
    return bytes ? bytes + range->offset : NULL;
}

void stw_sim_copy_bytes(stow_sim *sim, sim_order *order, const sim_buffer_range *source,
                        const sim_buffer_range *target, sim_stages stage)
{
    stw_sim_touch_bytes(sim, order, source, stage, false);
    stw_sim_touch_bytes(sim, order, target, stage, true);
    sim->books.copied_bytes += target->size;
    const uint8_t *from = bytes_of(sim, source);
    uint8_t *to = bytes_of(sim, target);
    if (from && to)
        stw_sim_copy_sparsely(to, from, target->size);
}

static void run_copy(stow_sim *sim, sim_order *order, const sim_command *command)
{
    stw_sim_copy_bytes(sim, order, &command->bytes.from, &command->bytes.to,
                       VK_PIPELINE_STAGE_TRANSFER_BIT);
}

static VKAPI_ATTR void VKAPI_CALL copy_buffer(VkCommandBuffer handle, VkBuffer source,
                                              VkBuffer target, uint32_t count,
                                              const VkBufferCopy *regions)
{
    sim_recorder recorder = SIM_RECORD(handle, vkCmdCopyBuffer, SIM_ANY_QUEUE);
    stow_sim *sim = recorder.sim;
    sim_resource *from =
        SIM_USE_RESOURCE(&recorder, BUFFER, source, VK_BUFFER_USAGE_TRANSFER_SRC_BIT);
    sim_resource *to =
        SIM_USE_RESOURCE(&recorder, BUFFER, target, VK_BUFFER_USAGE_TRANSFER_DST_BIT);
    SIM_REQUIRE(sim, count, INVALID_PARAMETER, "there are no regions");
    for (uint32_t at = 0; at < count; at++) {
        /* VK_WHOLE_SIZE means nothing here. */
        const VkDeviceSize size = stw_min(regions[at].size, VK_WHOLE_SIZE - 1);
        sim_command command = {.run = run_copy,
                               .bytes = {.from = {from, regions[at].srcOffset, size},
                                         .to = {to, regions[at].dstOffset, size}}};
        if (stw_sim_check_bytes(sim, &command.bytes.from) &&
            stw_sim_check_bytes(sim, &command.bytes.to))
            stw_sim_emit(&recorder, &command);
    }
    SIM_FINISH(&recorder, vkCmdCopyBuffer, handle, source, target, count, regions);
}

static void run_write(stow_sim *sim, sim_order *order, const sim_command *command)
{
    const VkDeviceSize size = command->bytes.to.size;
    stw_sim_touch_bytes(sim, order, &command->bytes.to, VK_PIPELINE_STAGE_TRANSFER_BIT, true);
    uint8_t *to = bytes_of(sim, &command->bytes.to);
    /* An update may be the copy kernel's table, which is needed even where contents are skipped. */
    if (!to && command->bytes.data && !sim->over_real) {
        to = stw_sim_resource_bytes(sim, command->bytes.to.buffer);
        to = to ? to + command->bytes.to.offset : NULL;
    }
    if (to && command->bytes.data)
        memcpy(to, command->bytes.data, (size_t)size);
    else if (to)
        stw_sim_repeat(to, size, &command->bytes.word, sizeof command->bytes.word);
}

static bool check_words(stow_sim *sim, sim_buffer_range *range)
{
    const bool to_the_end = range->size == VK_WHOLE_SIZE;
    if (!stw_sim_check_bytes(sim, range))
        return false;
    if (to_the_end)
        range->size = stw_align_down(range->size, 4);
    return SIM_CHECK(sim, (range->offset | range->size) % 4 == 0, REGION_ALIGNMENT,
                     "%" PRIu64 " bytes at %" PRIu64 " of %s are not whole words", range->size,
                     range->offset, SIM_LABEL(range->buffer));
}

static VKAPI_ATTR void VKAPI_CALL fill_buffer(VkCommandBuffer handle, VkBuffer buffer,
                                              VkDeviceSize offset, VkDeviceSize size, uint32_t word)
{
    sim_recorder recorder = SIM_RECORD(handle, vkCmdFillBuffer, SIM_ANY_QUEUE);
    sim_resource *to =
        SIM_USE_RESOURCE(&recorder, BUFFER, buffer, VK_BUFFER_USAGE_TRANSFER_DST_BIT);
    sim_command command = {.run = run_write, .bytes = {.to = {to, offset, size}, .word = word}};
    if (check_words(recorder.sim, &command.bytes.to))
        stw_sim_emit(&recorder, &command);
    SIM_FINISH(&recorder, vkCmdFillBuffer, handle, buffer, offset, size, word);
}

static const void *keep(sim_recorder *recorder, const void *data, size_t size)
{
    const stow_host *host = &recorder->sim->host;
    sim_recording *recording = recorder->recording;
    void *copy = stw_array_reserve(host, &recording->blobs, 1) ? stw_alloc(host, size) : NULL;
    recording->failed |= !copy;
    if (!copy)
        return NULL;
    recording->blobs.items[recording->blobs.count++] = (sim_blob){copy, size};
    return memcpy(copy, data, size);
}

static VKAPI_ATTR void VKAPI_CALL update_buffer(VkCommandBuffer handle, VkBuffer buffer,
                                                VkDeviceSize offset, VkDeviceSize size,
                                                const void *data)
{
    sim_recorder recorder = SIM_RECORD(handle, vkCmdUpdateBuffer, SIM_ANY_QUEUE);
    sim_resource *to =
        SIM_USE_RESOURCE(&recorder, BUFFER, buffer, VK_BUFFER_USAGE_TRANSFER_DST_BIT);
    sim_command command = {.run = run_write, .bytes.to = {to, offset, size}};
    if (SIM_CHECK(recorder.sim, size <= LARGEST_UPDATE, REGION_BOUNDS,
                  "%" PRIu64 " bytes are more than %u", size, LARGEST_UPDATE) &&
        check_words(recorder.sim, &command.bytes.to)) {
        command.bytes.data = keep(&recorder, data, (size_t)size);
        stw_sim_emit(&recorder, &command);
    }
    SIM_FINISH(&recorder, vkCmdUpdateBuffer, handle, buffer, offset, size, data);
}

void stw_sim_add_buffer_commands(sim_functions *table)
{
    table->vkCmdCopyBuffer = copy_buffer;
    table->vkCmdFillBuffer = fill_buffer;
    table->vkCmdUpdateBuffer = update_buffer;
}
