#include "support/program.h"

#include "base/bits.h"

enum {
    MOST_THREADS = 8,
    BALLAST_PIECES = 3,
    MOST_BALLAST = 64 * BALLAST_PIECES
};

uint32_t moves_heard;

static void count_move(void *user, const stow_moved *moved)
{
    (void)user;
    (void)moved;
    moves_heard++;
}

static void require_quarters(void *user, const VkBufferCreateInfo *buffer,
                             const VkImageCreateInfo *image, stow_sim_requirements *requirements)
{
    (void)user;
    (void)buffer;
    (void)image;
    requirements->memory.size = stw_round_up(requirements->memory.size, QUARTER);
}

void allow_moves(void)
{
    stow_sim_set_hooks(rig.sim, &(stow_sim_hooks){.requirements = require_quarters});
    moves_heard = 0;
    rig.desc.moved = count_move;
}

static void advance_if_awaited(void *user, const char *function)
{
    (void)user;
    if (!strcmp(function, "vkWaitSemaphores"))
        stow_sim_advance(rig.sim, NULL, UINT64_MAX);
}

void work_only_when_awaited(void)
{
    stow_sim_hold(rig.sim, true);
    stow_sim_set_hooks(rig.sim, &(stow_sim_hooks){.before_call = advance_if_awaited});
}

typedef struct job_thread {
    stw_thread thread;
    stow_result (*job)(uint32_t thread);
    uint32_t index;
    stow_result result;
} job_thread;

static void run_job(void *argument)
{
    job_thread *self = argument;
    self->result = self->job(self->index);
}

void run_on_threads(uint32_t count, stow_result (*job)(uint32_t thread))
{
    job_thread threads[MOST_THREADS];
    assert_true(count <= MOST_THREADS);
    for (uint32_t at = 0; at < count; at++) {
        threads[at] = (job_thread){.job = job, .index = at};
        assert_true(stw_thread_start(&threads[at].thread, run_job, &threads[at]));
    }
    for (uint32_t at = 0; at < count; at++)
        stw_thread_join(&threads[at].thread);
    for (uint32_t at = 0; at < count; at++)
        assert_ok(threads[at].result);
}

void end_frame_with(stow_frame frame, VkCommandBuffer commands)
{
    queue_submit(&graphics, commands);
    assert_ok(stow_frame_end(context, frame));
}

void run_frames(uint32_t count)
{
    for (uint32_t at = 0; at < count; at++) {
        end_frame_with(begin_frame(), VK_NULL_HANDLE);
        queue_wait(&graphics, graphics.last);
    }
}

void flush_and_wait(void)
{
    queue_wait(&graphics, queue_submit(&graphics, VK_NULL_HANDLE));
}

size_t chain_size(uint32_t side, uint32_t mip_count)
{
    size_t size = 0;
    for (uint32_t mip = 0; mip < mip_count; mip++)
        size += (size_t)(side >> mip) * (side >> mip) * TEXEL;
    return size;
}

stow_image make_texture(uint32_t side, uint32_t mip_count, const void *data)
{
    const stow_texture_desc desc = {.image = {RGBA, side, side, .mip_count = mip_count},
                                    .data = data,
                                    .size = data ? chain_size(side, mip_count) : 0};
    stow_image texture;
    assert_ok(stow_texture_create(context, &desc, &texture));
    return texture;
}

void upload_bytes(stow_buffer buffer, VkDeviceSize offset, const void *data, size_t size)
{
    assert_ok(stow_upload_buffer(context, &(stow_buffer_region){.buffer = buffer, .offset = offset},
                                 &(stow_upload_desc){.data = data, .size = size}, NULL));
}

static stow_buffer ballast_buffers[MOST_BALLAST];
static stow_image ballast_images[MOST_BALLAST];
static size_t ballast_count;

void add_ballast(bool for_image, bool for_slice)
{
    const stow_buffer_desc desc = {.size = QUARTER, .usage = VK_BUFFER_USAGE_VERTEX_BUFFER_BIT};
    assert_true(ballast_count + BALLAST_PIECES <= STW_COUNT_OF(ballast_buffers));
    for (size_t end = ballast_count + BALLAST_PIECES; ballast_count < end; ballast_count++) {
        stow_buffer *buffer = &ballast_buffers[ballast_count];
        *buffer = (stow_buffer){0};
        ballast_images[ballast_count] = (stow_image){0};
        if (for_image)
            ballast_images[ballast_count] = make_texture(1, 1, NULL);
        else if (for_slice)
            assert_ok(stow_slice_create(context, &desc, buffer));
        else
            assert_ok(stow_buffer_create(context, &desc, buffer));
    }
}

void remove_ballast(void)
{
    for (; ballast_count; ballast_count--) {
        assert_ok(stow_buffer_destroy(context, ballast_buffers[ballast_count - 1]));
        assert_ok(stow_image_destroy(context, ballast_images[ballast_count - 1]));
    }
}

own_image make_own_image(VkExtent3D extent, uint32_t mip_count)
{
    own_image made = {.foreign = {.format = RGBA, .extent = extent, .mip_count = mip_count}};
    const VkImageCreateInfo *info =
        INFO(VkImageCreateInfo, IMAGE_CREATE_INFO,
             .imageType = extent.depth > 1 ? VK_IMAGE_TYPE_3D : VK_IMAGE_TYPE_2D, .format = RGBA,
             .extent = extent, .mipLevels = mip_count, .arrayLayers = 1,
             .samples = VK_SAMPLE_COUNT_1_BIT,
             .usage = VK_IMAGE_USAGE_SAMPLED_BIT | VK_IMAGE_USAGE_TRANSFER_SRC_BIT |
                      VK_IMAGE_USAGE_TRANSFER_DST_BIT);
    assert_vk(vk.CreateImage(device, info, NULL, &made.foreign.handle));
    stow_allocation_info memory;
    assert_ok(stow_allocate_for_image(context, made.foreign.handle, NULL, &memory));
    made.memory = memory.allocation;
    return made;
}

void destroy_own_image(const own_image *image)
{
    assert_ok(stow_defer(context, &(stow_defer_desc){.type = VK_OBJECT_TYPE_IMAGE,
                                                     .handle = STOW_HANDLE(image->foreign.handle),
                                                     .allocation = image->memory}));
}

void record_transition(VkCommandBuffer commands, VkImage image, VkImageLayout from,
                       VkImageLayout to)
{
    vk.CmdPipelineBarrier(
        commands, VK_PIPELINE_STAGE_ALL_COMMANDS_BIT, VK_PIPELINE_STAGE_ALL_COMMANDS_BIT, 0, 0,
        NULL, 0, NULL, 1,
        INFO(VkImageMemoryBarrier, IMAGE_MEMORY_BARRIER,
             .srcAccessMask = VK_ACCESS_MEMORY_WRITE_BIT,
             .dstAccessMask = VK_ACCESS_MEMORY_READ_BIT | VK_ACCESS_MEMORY_WRITE_BIT,
             .oldLayout = from, .newLayout = to, .srcQueueFamilyIndex = VK_QUEUE_FAMILY_IGNORED,
             .dstQueueFamilyIndex = VK_QUEUE_FAMILY_IGNORED, .image = image,
             .subresourceRange = EVERY_MIP(COLOR)));
}

/* Frees `found`. cmocka's own comparison would print every byte that differs. */
static void assert_same(uint8_t *found, const uint8_t *expected, size_t size)
{
    size_t at = memcmp(found, expected, size) == 0 ? size : 0;
    while (at < size && found[at] == expected[at])
        at++;
    free(found);
    if (at < size)
        fail_msg("the device has a wrong byte at %zu of %zu", at, size);
}

void assert_device_has(VkDescriptorBufferInfo range, const void *expected)
{
    const size_t size = (size_t)range.range;
    uint8_t *found = malloc(size);
    assert_non_null(found);
    assert_true(stow_sim_read_buffer(rig.sim, range.buffer, range.offset, found, size));
    assert_same(found, expected, size);
}

void assert_mip_has(VkImage image, uint32_t mip, const void *expected, size_t size)
{
    uint8_t *found = malloc(size);
    assert_non_null(found);
    assert_true(
        stow_sim_read_image(rig.sim, image, (VkImageSubresource){COLOR, mip, 0}, found, size));
    assert_same(found, expected, size);
}

VkImageLayout layout_on_device(VkImage image)
{
    return stow_sim_get_image_layout(rig.sim, image, (VkImageSubresource){COLOR, 0, 0});
}

uint64_t bytes_held(void)
{
    return books().total.held + stw_load(&rig.host.bytes);
}
