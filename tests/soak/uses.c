#include "soak/uses.h"

#include "base/hash.h"

#include <inttypes.h>

enum {
    /* A multiple of every block's size, and of 4. */
    SEEN_ALIGNMENT = 48
};

static recorder recorders[MOST_THREADS];

/* Receives what the GPU reads. It comes straight from the driver, to be no part of what is tested.
 */
static struct {
    VkBuffer buffer;
    VkDeviceMemory memory;
    uint8_t *bytes;
} witness;

void open_uses(void)
{
    witness.buffer = make_buffer(options.threads * FRAME_SLOTS * SEEN_BYTES,
                                 VK_BUFFER_USAGE_TRANSFER_DST_BIT, true, NULL);
    VkMemoryRequirements needed;
    vk.GetBufferMemoryRequirements(device.handle, witness.buffer, &needed);
    uint32_t types[VK_MAX_MEMORY_TYPES];
    uint32_t type_count;
    MUST(rank_memory_types, needed.memoryTypeBits,
         &(stow_allocation_desc){.domain = STOW_DOMAIN_READBACK}, types, &type_count);
    check_vk(vk.AllocateMemory(device.handle,
                               INFO(VkMemoryAllocateInfo, MEMORY_ALLOCATE_INFO,
                                    .allocationSize = needed.size, .memoryTypeIndex = types[0]),
                               NULL, &witness.memory));
    check_vk(vk.BindBufferMemory(device.handle, witness.buffer, witness.memory, 0));
    void *mapped;
    check_vk(vk.MapMemory(device.handle, witness.memory, 0, VK_WHOLE_SIZE, 0, &mapped));
    witness.bytes = mapped;
    for (uint32_t thread = 0; thread < options.threads; thread++)
        stw_mutex_init(&recorders[thread].lock);
}

void close_uses(void)
{
    for (uint32_t thread = 0; thread < options.threads; thread++)
        stw_mutex_destroy(&recorders[thread].lock);
    vk.DestroyBuffer(device.handle, witness.buffer, NULL);
    vk.FreeMemory(device.handle, witness.memory, NULL);
}

static uint32_t first_seen(uint64_t number, uint32_t thread)
{
    return (uint32_t)(number % FRAME_SLOTS * options.threads + thread) * SEEN_BYTES;
}

void start_recording(uint64_t number, stow_frame frame, bool firm)
{
    for (uint32_t thread = 0; thread < options.threads; thread++) {
        recorder *pen = &recorders[thread];
        stw_mutex_lock(&pen->lock);
        pen->number = number;
        pen->frame = frame;
        pen->firm = firm;
        pen->writer = ASK(frame_writer, frame, one_in(2) ? episode.binding : (stow_binding){0});
        pen->list = &pen->lists[number % FRAME_SLOTS];
        pen->list->count = 0;
        pen->list->next_seen = first_seen(number, thread);
        pen->list->seen_end = pen->list->next_seen + SEEN_BYTES;
        stw_mutex_unlock(&pen->lock);
    }
}

void stop_recording(void)
{
    for (uint32_t thread = 0; thread < options.threads; thread++) {
        stw_mutex_lock(&recorders[thread].lock);
        recorders[thread].list = NULL;
        stw_mutex_unlock(&recorders[thread].lock);
    }
}

recorder *take_recorder(const worker *self)
{
    recorder *pen = &recorders[self->index];
    stw_mutex_lock(&pen->lock);
    if (pen->list && pen->list->count + 2 <= MOST_USES &&
        pen->list->next_seen + LONGEST_READ + SEEN_ALIGNMENT <= pen->list->seen_end)
        return pen;
    stw_mutex_unlock(&pen->lock);
    return NULL;
}

void put_recorder(recorder *pen)
{
    stw_mutex_unlock(&pen->lock);
}

use *add_use(const recorder *pen, use added, const uint8_t *expected, uint32_t size)
{
    use_list *list = pen->list;
    if (size) {
        added.seen_at = (list->next_seen + SEEN_ALIGNMENT - 1) / SEEN_ALIGNMENT * SEEN_ALIGNMENT;
        added.size = size;
        added.expected_hash = stw_hash(expected, size);
        list->next_seen = added.seen_at + size;
    }
    list->uses[list->count] = added;
    return &list->uses[list->count++];
}

use *add_object(const recorder *pen, VkObjectType type, uint64_t handle)
{
    return add_use(pen, (use){.access = {.object_type = type, .object = handle}}, NULL, 0);
}

void declare_states(uint64_t number)
{
    for (uint32_t thread = 0; thread < options.threads; thread++) {
        const use_list *list = &recorders[thread].lists[number % FRAME_SLOTS];
        for (const use *given = list->uses; given < list->uses + list->count; given++) {
            if (!given->image.id)
                continue;
            const stow_result result =
                stow_image_set_state(episode.context, given->image, given->after);
            /* Its worker may have destroyed it since. */
            if (result != STOW_ERROR_STALE_ID)
                judge_exactly(OP_image_set_state, result, STOW_OK);
        }
    }
}

bool record_uses(uint64_t number, bool on_the_side, VkCommandBuffer commands)
{
    bool any = false;
    for (uint32_t thread = 0; thread < options.threads; thread++) {
        const use_list *list = &recorders[thread].lists[number % FRAME_SLOTS];
        for (const use *given = list->uses; given < list->uses + list->count; given++) {
            any |= given->on_the_side == on_the_side;
            if (given->on_the_side == on_the_side)
                record_use(commands, given, witness.buffer);
            else if (given->on_the_side)
                record_release(commands, given);
        }
    }
    vk.CmdPipelineBarrier(
        commands, VK_PIPELINE_STAGE_TRANSFER_BIT, VK_PIPELINE_STAGE_HOST_BIT, 0, 0, NULL, 1,
        INFO(VkBufferMemoryBarrier, BUFFER_MEMORY_BARRIER,
             .srcAccessMask = VK_ACCESS_TRANSFER_WRITE_BIT,
             .dstAccessMask = VK_ACCESS_HOST_READ_BIT,
             .srcQueueFamilyIndex = VK_QUEUE_FAMILY_IGNORED,
             .dstQueueFamilyIndex = VK_QUEUE_FAMILY_IGNORED, .buffer = witness.buffer,
             .offset = first_seen(number, 0), .size = options.threads * SEEN_BYTES),
        0, NULL);
    return any;
}

void compare_uses(uint64_t number)
{
    check_vk(vk.InvalidateMappedMemoryRanges(
        device.handle, 1,
        INFO(VkMappedMemoryRange, MAPPED_MEMORY_RANGE, .memory = witness.memory,
             .offset = first_seen(number, 0), .size = options.threads * SEEN_BYTES)));
    for (uint32_t thread = 0; thread < options.threads; thread++) {
        const use_list *list = &recorders[thread].lists[number % FRAME_SLOTS];
        for (const use *read = list->uses; read < list->uses + list->count; read++) {
            if (!read->size || read->is_unjudged)
                continue;
            count(EVENT_comparisons);
            require(stw_hash(witness.bytes + read->seen_at, read->size) == read->expected_hash,
                    "wrong byte: frame %" PRIu64 " read %u bytes of a %s", number,
                    (unsigned)read->size, read->what);
        }
    }
}
