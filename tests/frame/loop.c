#include "frame/loop.h"

#include "base/clock.h"

enum {
    FRAMES = 40,
    IN_FLIGHT = 3,
    SIDE = 32,
    BYTES = SIDE * SIDE * 4,
    /* How many frames the streaming thread may be ahead. */
    LEAD = 8,
    NAP_NS = 100000
};

/* The parts of a frame's result, each of BYTES. */
typedef enum part {
    TEXTURE,
    OWN_IMAGE,
    PUSHED,
    MESH,
    OWN_BUFFER_FIRST,
    OWN_BUFFER_SECOND,
    TEXTURE_PATCHED,
    PARTS
} part;

static struct {
    VkQueue handles[3];
    stw_mutex locks[3];
    engine_queue graphics, compute;
    VkBuffer buffer;
    VkImage image;
    VkImageLayout image_layout;
    stow_allocation_info buffer_memory, image_memory;
    struct {
        stow_image texture;
        stow_buffer mesh;
        stow_frame frame;
        stow_point last;
        stow_readback result;
    } frames[FRAMES];
    /* Frames whose assets exist, and frames that have no more need of their ids. */
    stw_atomic_u32 streamed, recorded;
} engine;

static stw_mutex *lock_of(VkQueue queue)
{
    size_t at = 0;
    while (engine.handles[at] != queue)
        at++;
    return &engine.locks[at];
}

static void lock_queue(void *user, VkQueue queue)
{
    (void)user;
    stw_mutex_lock(lock_of(queue));
}

static void unlock_queue(void *user, VkQueue queue)
{
    (void)user;
    stw_mutex_unlock(lock_of(queue));
}

static const uint8_t *contents(uint8_t *bytes, uint32_t frame, part which)
{
    fill_randomly(bytes, BYTES, (uint64_t)frame * PARTS + which);
    return bytes;
}

static void load_assets(uint32_t frame)
{
    uint8_t bytes[BYTES];
    const stow_texture_desc texture = {.image = {.format = RGBA, .width = SIDE, .height = SIDE},
                                       .mips = STOW_MIPS_GENERATE,
                                       .data = contents(bytes, frame, TEXTURE),
                                       .size = BYTES,
                                       .upload_flags = STOW_UPLOAD_BACKGROUND};
    assert_ok(stow_texture_create(context, &texture, &engine.frames[frame].texture));
    const stow_buffer_desc mesh = {.size = BYTES,
                                   .data = contents(bytes, frame, MESH),
                                   .upload_flags = STOW_UPLOAD_BACKGROUND};
    assert_ok(stow_slice_create(context, &mesh, &engine.frames[frame].mesh));
}

static void stream(void *unused)
{
    (void)unused;
    for (uint32_t loaded = 0, unloaded = 0; unloaded < FRAMES;) {
        if (unloaded < stw_load(&engine.recorded)) {
            assert_ok(stow_image_destroy(context, engine.frames[unloaded].texture));
            assert_ok(stow_buffer_destroy(context, engine.frames[unloaded++].mesh));
        } else if (loaded < FRAMES && loaded < unloaded + LEAD) {
            load_assets(loaded);
            stw_store(&engine.streamed, ++loaded);
        } else {
            stw_sleep_ns(NAP_NS);
        }
    }
}

static void copy_buffer(VkCommandBuffer commands, VkBuffer from, VkDeviceSize offset,
                        VkBuffer result, part to)
{
    vk.CmdCopyBuffer(commands, from, result, 1,
                     &(VkBufferCopy){offset, (VkDeviceSize)to * BYTES, BYTES});
}

/* Leaves the image in TRANSFER_SRC_OPTIMAL. */
static void copy_image(VkCommandBuffer commands, VkImage image, VkImageLayout layout,
                       VkBuffer result, part to)
{
    const VkImageMemoryBarrier *change = INFO(
        VkImageMemoryBarrier, IMAGE_MEMORY_BARRIER, .dstAccessMask = VK_ACCESS_TRANSFER_READ_BIT,
        .oldLayout = layout, .newLayout = LAYOUT(TRANSFER_SRC_OPTIMAL),
        .srcQueueFamilyIndex = VK_QUEUE_FAMILY_IGNORED,
        .dstQueueFamilyIndex = VK_QUEUE_FAMILY_IGNORED, .image = image,
        .subresourceRange = {VK_IMAGE_ASPECT_COLOR_BIT, 0, VK_REMAINING_MIP_LEVELS, 0, 1});
    if (layout != change->newLayout)
        vk.CmdPipelineBarrier(commands, VK_PIPELINE_STAGE_ALL_COMMANDS_BIT,
                              VK_PIPELINE_STAGE_TRANSFER_BIT, 0, 0, NULL, 0, NULL, 1, change);
    const VkBufferImageCopy region = {.bufferOffset = (VkDeviceSize)to * BYTES,
                                      .imageSubresource = {VK_IMAGE_ASPECT_COLOR_BIT, 0, 0, 1},
                                      .imageExtent = {SIDE, SIDE, 1}};
    vk.CmdCopyImageToBuffer(commands, image, change->newLayout, result, 1, &region);
}

static void upload_to_own_buffer(uint32_t frame, part which)
{
    uint8_t bytes[BYTES];
    assert_ok(stow_upload_buffer(context,
                                 &(stow_buffer_region){.handle = engine.buffer, .size = BYTES},
                                 &(stow_upload_desc){.data = contents(bytes, frame, which)}, NULL));
}

static stow_point first_pass(uint32_t frame, VkBuffer result)
{
    uint8_t bytes[BYTES];
    const stow_image texture = engine.frames[frame].texture;
    const stow_image_info info = image_info(texture);
    const VkCommandBuffer commands = queue_record(&engine.graphics);
    copy_image(commands, info.handle, info.descriptor.imageLayout, result, TEXTURE);
    copy_image(commands, engine.image, LAYOUT(GENERAL), result, OWN_IMAGE);

    /* Asked for after the commands were recorded, and in time for them all the same. */
    const stow_image_region own = {
        .foreign = {.handle = engine.image, .format = RGBA, .extent = {SIDE, SIDE, 1}},
        .before = {.layout = engine.image_layout},
        .after = {.layout = LAYOUT(GENERAL)}};
    assert_ok(stow_upload_image(
        context, &own,
        &(stow_upload_desc){.data = contents(bytes, frame, OWN_IMAGE), .size = BYTES}, NULL));
    upload_to_own_buffer(frame, OWN_BUFFER_FIRST);

    const stow_point point = queue_submit(&engine.graphics, commands);
    engine.image_layout = LAYOUT(TRANSFER_SRC_OPTIMAL);
    assert_ok(stow_image_set_state(context, texture,
                                   (stow_image_state){.layout = LAYOUT(TRANSFER_SRC_OPTIMAL)}));
    return point;
}

static void compute_pass(uint32_t frame, const stow_push *pushed, VkBuffer result, stow_point after)
{
    const VkDescriptorBufferInfo mesh = buffer_info(engine.frames[frame].mesh).descriptor;
    const VkCommandBuffer commands = queue_record(&engine.compute);
    copy_buffer(commands, pushed->buffer, pushed->offset, result, PUSHED);
    copy_buffer(commands, mesh.buffer, mesh.offset, result, MESH);
    copy_buffer(commands, engine.buffer, 0, result, OWN_BUFFER_FIRST);
    /* Without semaphores, ordering queues is up to the engine. */
    if (engine.graphics.how == BY_COUNTER)
        queue_wait(&engine.graphics, after);
    const stow_point point = queue_submit_beside(&engine.compute, commands, after);
    if (engine.compute.how == BY_COUNTER)
        queue_wait(&engine.compute, point);
}

static stow_point second_pass(uint32_t frame, stow_buffer result)
{
    uint8_t bytes[BYTES];
    const stow_image texture = engine.frames[frame].texture;
    /* The compute queue may still be reading the first contents. */
    upload_to_own_buffer(frame, OWN_BUFFER_SECOND);
    const stow_image_region top = {.image = texture, .extent = {SIDE, SIDE / 2, 1}};
    assert_ok(stow_upload_image(
        context, &top,
        &(stow_upload_desc){.data = contents(bytes, frame, TEXTURE_PATCHED), .size = BYTES / 2},
        NULL));

    const VkBuffer handle = buffer_info(result).descriptor.buffer;
    const VkCommandBuffer commands = queue_record(&engine.graphics);
    copy_buffer(commands, engine.buffer, 0, handle, OWN_BUFFER_SECOND);
    copy_image(commands, image_info(texture).handle, LAYOUT(TRANSFER_SRC_OPTIMAL), handle,
               TEXTURE_PATCHED);
    assert_ok(stow_readback_buffer(context, &(stow_buffer_region){.buffer = result},
                                   &engine.frames[frame].result));
    /* The frame is open, so all that it has recorded may go before it is even submitted. */
    stw_store(&engine.recorded, frame + 1);
    assert_ok(stow_buffer_destroy(context, result));
    return queue_submit(&engine.graphics, commands);
}

static bool assets_are_ready(uint32_t frame)
{
    return stw_load(&engine.streamed) > frame &&
           stow_upload_ready(context, image_info(engine.frames[frame].texture).ticket) &&
           stow_upload_ready(context, buffer_info(engine.frames[frame].mesh).ticket);
}

static void draw(uint32_t frame)
{
    while (!assets_are_ready(frame))
        stw_sleep_ns(NAP_NS);
    const stow_frame open = engine.frames[frame].frame = begin_frame();
    uint8_t bytes[BYTES];
    stow_push pushed;
    assert_ok(
        stow_frame_push(context, open, NO_BINDING, contents(bytes, frame, PUSHED), BYTES, &pushed));
    stow_buffer result;
    assert_ok(stow_buffer_create(context, &(stow_buffer_desc){.size = (VkDeviceSize)PARTS * BYTES},
                                 &result));
    const VkBuffer handle = buffer_info(result).descriptor.buffer;

    compute_pass(frame, &pushed, handle, first_pass(frame, handle));
    engine.frames[frame].last = second_pass(frame, result);
    assert_ok(stow_frame_end(context, open));
}

static void check(uint32_t frame)
{
    static uint8_t expected[PARTS][BYTES];
    for (part which = 0; which < PARTS; which++)
        contents(expected[which], frame, which);
    memcpy(expected[TEXTURE_PATCHED] + BYTES / 2, expected[TEXTURE] + BYTES / 2, BYTES / 2);
    queue_wait(&engine.graphics, engine.frames[frame].last);
    assert_ok(stow_point_wait(context, engine.frames[frame].frame.done, UINT64_MAX));
    assert_read_back(engine.frames[frame].result, expected, sizeof expected);
}

static void make_own_resources(const loop_desc *desc)
{
    const uint32_t families[] = {desc->stow.queue_family, desc->compute_family};
    const bool shared = families[0] != families[1];
    assert_vk(vk.CreateBuffer(
        device,
        INFO(VkBufferCreateInfo, BUFFER_CREATE_INFO, .size = BYTES,
             .usage = VK_BUFFER_USAGE_TRANSFER_SRC_BIT | VK_BUFFER_USAGE_TRANSFER_DST_BIT,
             .sharingMode = shared ? VK_SHARING_MODE_CONCURRENT : VK_SHARING_MODE_EXCLUSIVE,
             .queueFamilyIndexCount = shared ? 2 : 0, .pQueueFamilyIndices = families),
        NULL, &engine.buffer));
    assert_vk(vk.CreateImage(
        device,
        INFO(VkImageCreateInfo, IMAGE_CREATE_INFO, .imageType = VK_IMAGE_TYPE_2D, .format = RGBA,
             .extent = {SIDE, SIDE, 1}, .mipLevels = 1, .arrayLayers = 1,
             .samples = VK_SAMPLE_COUNT_1_BIT,
             .usage = VK_IMAGE_USAGE_TRANSFER_SRC_BIT | VK_IMAGE_USAGE_TRANSFER_DST_BIT),
        NULL, &engine.image));
    assert_ok(stow_allocate_for_buffer(context, engine.buffer, NULL, &engine.buffer_memory));
    assert_ok(stow_allocate_for_image(context, engine.image, NULL, &engine.image_memory));
}

static void start(const loop_desc *desc)
{
    memset(&engine, 0, sizeof engine);
    engine.handles[0] = desc->stow.queue;
    engine.handles[1] = desc->compute;
    engine.handles[2] = desc->stow.transfer_queue;
    for (size_t at = 0; at < STW_COUNT_OF(engine.locks); at++)
        stw_mutex_init(&engine.locks[at]);
    stow_desc stow = desc->stow;
    stow.other_queue_families = &desc->compute_family;
    stow.other_queue_family_count = 1;
    stow.lock_queue = lock_queue;
    stow.unlock_queue = unlock_queue;
    /* Small enough that the ring wraps, and that uploads submit themselves. */
    stow.tuning = &(stow_tuning){.staging_size = STOW_KIB(128)};
    engine_start(&stow);
    queue_open(&engine.graphics, stow.queue, stow.queue_family, desc->how);
    queue_open(&engine.compute, desc->compute, desc->compute_family, desc->how);
    engine.graphics.lock = lock_of(stow.queue);
    engine.compute.lock = lock_of(desc->compute);
    make_own_resources(desc);
}

void run_engine(const loop_desc *desc)
{
    start(desc);
    stw_thread streamer;
    assert_true(stw_thread_start(&streamer, stream, NULL));
    for (uint32_t frame = 0; frame < FRAMES; frame++) {
        if (frame >= IN_FLIGHT)
            check(frame - IN_FLIGHT);
        draw(frame);
    }
    assert_ok(
        stow_defer(context, &(stow_defer_desc){.type = VK_OBJECT_TYPE_BUFFER,
                                               .handle = STOW_HANDLE(engine.buffer),
                                               .allocation = engine.buffer_memory.allocation}));
    assert_ok(
        stow_defer(context, &(stow_defer_desc){.type = VK_OBJECT_TYPE_IMAGE,
                                               .handle = STOW_HANDLE(engine.image),
                                               .allocation = engine.image_memory.allocation}));
    stow_collect(context);
    stw_thread_join(&streamer);
    for (uint32_t frame = FRAMES - IN_FLIGHT; frame < FRAMES; frame++)
        check(frame);

    assert_in_range(activity().frame_heap_buffers, 1, IN_FLIGHT);
    queue_close(&engine.compute);
    queue_close(&engine.graphics);
    assert_int_equal(stow_collect(context), 0);
    assert_int_equal(activity().ring_used, 0);
    for (size_t at = 0; at < STW_COUNT_OF(engine.locks); at++)
        stw_mutex_destroy(&engine.locks[at]);
}
