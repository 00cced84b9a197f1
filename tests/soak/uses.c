#include "soak/uses.h"

#include "base/bits.h"
#include "base/hash.h"
#include "soak/frames.h"

#include <inttypes.h>

enum {
    /* For one thread in one frame. */
    MOST_USES = 128,
    SEEN_BYTES = 64 * 1024,
    LONGEST_READ = 16 * 1024
};

typedef struct use {
    const char *what;
    stow_sim_use access;
    /* For an image that is copied from. */
    VkBufferImageCopy copy;
    /* Where in the witness its bytes arrive. With no size, none do. */
    uint32_t seen_at;
    uint32_t size;
    uint64_t expected_hash;
} use;

typedef struct use_list {
    use uses[MOST_USES];
    uint32_t count;
    uint32_t next_seen;
    uint32_t seen_end;
} use_list;

typedef struct recorder {
    stw_mutex lock;
    /* NULL between frames. */
    use_list *list;
    uint64_t number;
    stow_frame frame;
    stow_writer writer;
    use_list lists[FRAME_SLOTS];
} recorder;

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
    check_vk(vk.CreateBuffer(device.handle,
                             INFO(VkBufferCreateInfo, BUFFER_CREATE_INFO,
                                  .size = options.threads * FRAME_SLOTS * SEEN_BYTES,
                                  .usage = VK_BUFFER_USAGE_TRANSFER_DST_BIT),
                             NULL, &witness.buffer));
    VkMemoryRequirements needed;
    vk.GetBufferMemoryRequirements(device.handle, witness.buffer, &needed);
    uint32_t types[VK_MAX_MEMORY_TYPES];
    uint32_t type_count;
    require(stow_rank_memory_types(episode.context, needed.memoryTypeBits,
                                   &(stow_allocation_desc){.domain = STOW_DOMAIN_READBACK}, types,
                                   &type_count) == STOW_OK,
            "no memory type to read back through");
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

void start_recording(uint64_t number, stow_frame frame)
{
    for (uint32_t thread = 0; thread < options.threads; thread++) {
        recorder *pen = &recorders[thread];
        stw_mutex_lock(&pen->lock);
        pen->number = number;
        pen->frame = frame;
        pen->writer = stow_frame_writer(episode.context, frame,
                                        one_in(2) ? episode.binding : (stow_binding){0});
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

/* The worker's recorder, locked, if it has room for two more uses. */
static recorder *take_recorder(const worker *self)
{
    recorder *pen = &recorders[self->index];
    stw_mutex_lock(&pen->lock);
    if (pen->list && pen->list->count + 2 <= MOST_USES &&
        pen->list->next_seen + LONGEST_READ <= pen->list->seen_end)
        return pen;
    stw_mutex_unlock(&pen->lock);
    return NULL;
}

static use *add_use(const recorder *pen, const char *what, stow_sim_use access,
                    const uint8_t *expected, uint32_t size)
{
    use_list *list = pen->list;
    use *added = &list->uses[list->count++];
    *added = (use){.what = what, .access = access, .seen_at = list->next_seen, .size = size};
    if (size)
        added->expected_hash = stw_hash(expected, size);
    list->next_seen += (size + 15) & ~15U;
    return added;
}

static void use_buffer(const recorder *pen, const item *subject)
{
    const patch part = some_patch(subject, 1);
    const uint32_t size = (uint32_t)stw_min(part.size, LONGEST_READ);
    add_use(pen, kind_name(subject->kind),
            (stow_sim_use){.buffer = subject->place.buffer,
                           .offset = subject->place.offset + part.offset,
                           .size = size},
            subject->shadow + part.offset, size);
}

static void use_image(const recorder *pen, const item *subject)
{
    stow_sim_use access = {.layout = VK_IMAGE_LAYOUT_SHADER_READ_ONLY_OPTIMAL};
    if (episode.bindless && one_in(2)) {
        access.element_count = 1;
        if (TRY(bindless_get_index, subject->image, &access.first_element) &&
            TRY(bindless_get_set, pen->frame, &access.set))
            add_use(pen, "bindless image", access, NULL, 0);
        return;
    }
    const patch part = some_layer(subject);
    if (part.size > LONGEST_READ || (device.sim && !one_in(4))) {
        access.view = subject->view;
        add_use(pen, "view", access, NULL, 0);
        return;
    }
    access.image = subject->image_handle;
    use *added =
        add_use(pen, kind_name(subject->kind), access, subject->shadow + part.offset, part.size);
    added->copy =
        (VkBufferImageCopy){.bufferOffset = added->seen_at,
                            .imageSubresource = {VK_IMAGE_ASPECT_COLOR_BIT,
                                                 part.mip - subject->first_mip, part.layer, 1},
                            .imageExtent = {part.width, part.height, 1}};
}

void use_item(worker *self, item *subject)
{
    if (subject->kind == RAW || !subject->known || !ASK(upload_ready, subject->ticket))
        return;
    recorder *pen = take_recorder(self);
    if (!pen)
        return;
    /* Handles are looked up only when Stowage has said that they changed. */
    if (stw_exchange(subject->moved, false))
        look_up(subject);
    if (is_image(subject))
        use_image(pen, subject);
    else
        use_buffer(pen, subject);
    subject->read_by_frame = stw_max(subject->read_by_frame, pen->number);
    stw_mutex_unlock(&pen->lock);
}

void push_frame_data(worker *self, item *unused)
{
    (void)unused;
    /* That fault recycles the heap too soon as well, which could be seen before any free. */
    recorder *pen = options.plant == PLANT_EARLY_FREE ? NULL : take_recorder(self);
    if (!pen)
        return;
    const uint8_t *data = some_bytes();
    const uint32_t size = some_size(one_in(32) ? 14 : 8);
    stow_push push;
    if (judge(OP_writer_push, stow_writer_push(&pen->writer, data, size, &push)) == STOW_OK) {
        add_use(pen, "frame data",
                (stow_sim_use){.buffer = push.buffer, .offset = push.offset, .size = size}, data,
                size);
        if (push.set && one_in(8))
            add_use(pen, "frame data's set",
                    (stow_sim_use){.object_type = VK_OBJECT_TYPE_DESCRIPTOR_SET,
                                   .object = STOW_HANDLE(push.set)},
                    NULL, 0);
    }
    stw_mutex_unlock(&pen->lock);
}

static void change_layout(VkCommandBuffer commands, const use *read, VkImageLayout from,
                          VkImageLayout to)
{
    const VkImageSubresourceLayers *part = &read->copy.imageSubresource;
    vk.CmdPipelineBarrier(
        commands, VK_PIPELINE_STAGE_ALL_COMMANDS_BIT, VK_PIPELINE_STAGE_ALL_COMMANDS_BIT, 0, 0,
        NULL, 0, NULL, 1,
        INFO(VkImageMemoryBarrier, IMAGE_MEMORY_BARRIER, .dstAccessMask = VK_ACCESS_MEMORY_READ_BIT,
             .oldLayout = from, .newLayout = to, .srcQueueFamilyIndex = VK_QUEUE_FAMILY_IGNORED,
             .dstQueueFamilyIndex = VK_QUEUE_FAMILY_IGNORED, .image = read->access.image,
             .subresourceRange = {part->aspectMask, part->mipLevel, 1, part->baseArrayLayer, 1}));
}

static void record_use(VkCommandBuffer commands, const use *read)
{
    const VkImageLayout source = VK_IMAGE_LAYOUT_TRANSFER_SRC_OPTIMAL;
    if (read->access.image) {
        change_layout(commands, read, read->access.layout, source);
        vk.CmdCopyImageToBuffer(commands, read->access.image, source, witness.buffer, 1,
                                &read->copy);
        change_layout(commands, read, source, read->access.layout);
        return;
    }
    if (device.sim)
        stow_sim_cmd_use(commands, &read->access);
    if (read->size)
        vk.CmdCopyBuffer(commands, read->access.buffer, witness.buffer, 1,
                         &(VkBufferCopy){read->access.offset, read->seen_at, read->size});
}

void record_uses(uint64_t number, VkCommandBuffer commands)
{
    for (uint32_t thread = 0; thread < options.threads; thread++) {
        const use_list *list = &recorders[thread].lists[number % FRAME_SLOTS];
        for (uint32_t at = 0; at < list->count; at++)
            record_use(commands, &list->uses[at]);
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
            if (!read->size)
                continue;
            count(EVENT_comparisons);
            require(stw_hash(witness.bytes + read->seen_at, read->size) == read->expected_hash,
                    "wrong byte: frame %" PRIu64 " read %u bytes of a %s", number,
                    (unsigned)read->size, read->what);
        }
    }
}
