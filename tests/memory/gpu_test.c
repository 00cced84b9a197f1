/* The allocator on the machine's device, judged by bytes read back and by the validation layer.
 * Needs no files. `--no-validation` is for a machine without the layer. */
#include "gpu/gpu.h"
#include "support/shorthand.h"

#include <stowage/stowage.h>
#include <string.h>

#define DESC(...) (&(stow_allocation_desc){__VA_ARGS__})

enum {
    COPY = VK_BUFFER_USAGE_TRANSFER_SRC_BIT | VK_BUFFER_USAGE_TRANSFER_DST_BIT,
    LINKS = 24
};

static bool validation = true;
static gpu_device *gpu;
static stow_context *context;
static VkCommandPool command_pool;
static VkCommandBuffer commands;

/* A buffer of its own or a slice, or an image. */
typedef struct resource {
    stow_allocation_info info;
    VkBuffer buffer;
    VkDeviceSize offset;
    VkImage image;
} resource;

static void open_device(gpu_desc desc)
{
    desc.validation = validation;
    assert_ok(gpu_open(&desc, &gpu));
    stow_desc context_desc = gpu_stow_desc(gpu);
    context_desc.tuning = &(stow_tuning){.probe_rounding_unit = true};
    assert_ok(stow_create(&context_desc, &context));
    assert_vk(vkCreateCommandPool(gpu->device,
                                  INFO(VkCommandPoolCreateInfo, COMMAND_POOL_CREATE_INFO,
                                       .queueFamilyIndex = gpu->graphics.family),
                                  NULL, &command_pool));
    assert_vk(
        vkAllocateCommandBuffers(gpu->device,
                                 INFO(VkCommandBufferAllocateInfo, COMMAND_BUFFER_ALLOCATE_INFO,
                                      .commandPool = command_pool, .commandBufferCount = 1),
                                 &commands));
    assert_vk(vkBeginCommandBuffer(
        commands, INFO(VkCommandBufferBeginInfo, COMMAND_BUFFER_BEGIN_INFO, .flags = 0)));
}

static void close_device(void)
{
    stow_stats stats;
    stow_memory_tick(context);
    stow_memory_trim(context);
    stow_get_stats(context, &stats);
    assert_int_equal(stats.total.held, 0);
    vkDestroyCommandPool(gpu->device, command_pool, NULL);
    stow_destroy(context);
    assert_int_equal(gpu_close(gpu), 0);
}

static VkBuffer create_buffer(VkDeviceSize size, VkExternalMemoryHandleTypeFlags handle_types)
{
    const void *external = INFO(VkExternalMemoryBufferCreateInfo,
                                EXTERNAL_MEMORY_BUFFER_CREATE_INFO, .handleTypes = handle_types);
    VkBuffer buffer;
    assert_vk(vkCreateBuffer(gpu->device,
                             INFO(VkBufferCreateInfo, BUFFER_CREATE_INFO, .size = size,
                                  .usage = COPY, .pNext = handle_types ? external : NULL),
                             NULL, &buffer));
    return buffer;
}

static resource make_buffer(VkDeviceSize size, const stow_allocation_desc *desc)
{
    resource made = {.buffer = create_buffer(size, desc->export_handle_types)};
    assert_ok(stow_allocate_for_buffer(context, made.buffer, desc, &made.info));
    return made;
}

static resource make_slice(VkDeviceSize size, stow_domain domain)
{
    stow_allocation_info info;
    assert_ok(stow_allocate_slice(context, size, 0, DESC(.domain = domain), &info));
    return (resource){.info = info, .buffer = info.buffer, .offset = info.offset};
}

static resource make_image(uint32_t side, const stow_allocation_desc *desc)
{
    resource made = {0};
    assert_vk(vkCreateImage(
        gpu->device,
        INFO(VkImageCreateInfo, IMAGE_CREATE_INFO, .imageType = VK_IMAGE_TYPE_2D,
             .format = VK_FORMAT_R8G8B8A8_UNORM, .extent = {side, side, 1}, .mipLevels = 1,
             .arrayLayers = 1, .samples = VK_SAMPLE_COUNT_1_BIT,
             .usage = VK_IMAGE_USAGE_TRANSFER_SRC_BIT | VK_IMAGE_USAGE_TRANSFER_DST_BIT),
        NULL, &made.image));
    assert_ok(stow_allocate_for_image(context, made.image, desc, &made.info));
    return made;
}

static void destroy(const resource *resources, size_t count)
{
    for (const resource *r = resources; r < resources + count; r++) {
        if (!r->info.buffer)
            vkDestroyBuffer(gpu->device, r->buffer, NULL);
        vkDestroyImage(gpu->device, r->image, NULL);
        assert_ok(stow_free(context, r->info.allocation));
    }
}

static void transition(VkImage image, VkImageLayout from, VkImageLayout to, VkAccessFlags access)
{
    vkCmdPipelineBarrier(commands, VK_PIPELINE_STAGE_TRANSFER_BIT, VK_PIPELINE_STAGE_TRANSFER_BIT,
                         0, 0, NULL, 0, NULL, 1,
                         INFO(VkImageMemoryBarrier, IMAGE_MEMORY_BARRIER,
                              .srcAccessMask = VK_ACCESS_TRANSFER_WRITE_BIT,
                              .dstAccessMask = access, .oldLayout = from, .newLayout = to,
                              .image = image,
                              .subresourceRange = {VK_IMAGE_ASPECT_COLOR_BIT, 0, 1, 0, 1}));
}

/* Copies a square of texels, or as many bytes. At most one side is an image. */
static void copy(const resource *from, const resource *to, uint32_t side)
{
    const VkBufferImageCopy texels = {.bufferOffset = from->offset + to->offset,
                                      .imageSubresource = {VK_IMAGE_ASPECT_COLOR_BIT, 0, 0, 1},
                                      .imageExtent = {side, side, 1}};
    const VkBufferCopy bytes = {from->offset, to->offset, (VkDeviceSize)side * side * 4};
    const VkImageLayout written = VK_IMAGE_LAYOUT_TRANSFER_DST_OPTIMAL;
    const VkImageLayout read = VK_IMAGE_LAYOUT_TRANSFER_SRC_OPTIMAL;
    if (to->image) {
        transition(to->image, VK_IMAGE_LAYOUT_UNDEFINED, written, VK_ACCESS_TRANSFER_WRITE_BIT);
        vkCmdCopyBufferToImage(commands, from->buffer, to->image, written, 1, &texels);
        transition(to->image, written, read, VK_ACCESS_TRANSFER_READ_BIT);
    } else if (from->image) {
        vkCmdCopyImageToBuffer(commands, from->image, read, to->buffer, 1, &texels);
    } else {
        vkCmdCopyBuffer(commands, from->buffer, to->buffer, 1, &bytes);
    }
    vkCmdPipelineBarrier(
        commands, VK_PIPELINE_STAGE_TRANSFER_BIT,
        VK_PIPELINE_STAGE_TRANSFER_BIT | VK_PIPELINE_STAGE_HOST_BIT, 0, 1,
        INFO(VkMemoryBarrier, MEMORY_BARRIER, .srcAccessMask = VK_ACCESS_TRANSFER_WRITE_BIT,
             .dstAccessMask = VK_ACCESS_TRANSFER_READ_BIT | VK_ACCESS_TRANSFER_WRITE_BIT |
                              VK_ACCESS_HOST_READ_BIT),
        0, NULL, 0, NULL);
}

static void execute(void)
{
    assert_vk(vkEndCommandBuffer(commands));
    assert_vk(vkQueueSubmit(
        gpu->graphics.queue, 1,
        INFO(VkSubmitInfo, SUBMIT_INFO, .commandBufferCount = 1, .pCommandBuffers = &commands),
        VK_NULL_HANDLE));
    assert_vk(vkQueueWaitIdle(gpu->graphics.queue));
}

static void write_pattern(const resource *to, uint32_t side)
{
    for (uint32_t at = 0; at < side * side; at++)
        ((uint32_t *)to->info.mapped)[at] = side << 20 ^ at;
    assert_ok(
        stow_flush_mapped(context, &(stow_mapped_range){to->info.allocation, 0, VK_WHOLE_SIZE}, 1));
}

static void assert_pattern(const resource *in, uint32_t side)
{
    assert_ok(stow_invalidate_mapped(
        context, &(stow_mapped_range){in->info.allocation, 0, VK_WHOLE_SIZE}, 1));
    uint32_t wrong = 0;
    for (uint32_t at = 0; at < side * side; at++)
        wrong += ((const uint32_t *)in->info.mapped)[at] != (side << 20 ^ at);
    assert_int_equal(wrong, 0);
}

/* Every chain takes each step before any takes the next, so an overlap would lose bytes. */
static void pass_bytes_through_everything(gpu_desc desc)
{
    enum {
        STAGES = 8
    };
    static resource chains[LINKS][STAGES];
    uint32_t sides[LINKS];
    open_device(desc);
    stow_pool pool;
    assert_ok(stow_pool_create(context, &(stow_pool_desc){.priority = 0.25F}, &pool));
    for (uint32_t link = 0; link < LINKS; link++) {
        const uint32_t side = sides[link] = link ? link * link / 2 + link : 1100;
        const VkDeviceSize size = (VkDeviceSize)side * side * 4;
        resource *chain = chains[link];
        chain[0] = make_buffer(size, DESC(.domain = STOW_DOMAIN_STAGING));
        chain[1] = make_image(side, DESC(.domain = STOW_DOMAIN_TEXTURE));
        chain[2] = make_slice(size, link % 2 ? STOW_DOMAIN_GEOMETRY : STOW_DOMAIN_UNIFORM);
        chain[3] = make_image(side, DESC(.pool = pool, .tiling = STOW_TILING_OPTIMAL));
        chain[4] = make_buffer(size, DESC(.pool = pool));
        chain[5] = make_image(side, DESC(.domain = STOW_DOMAIN_TARGET));
        chain[6] = make_buffer(size, DESC(.flags = link % 2 * STOW_ALLOCATION_PREFER_DEDICATED));
        chain[7] = make_slice(size, STOW_DOMAIN_READBACK);
        write_pattern(chain, side);
    }
    for (size_t stage = 1; stage < STAGES; stage++)
        for (size_t link = 0; link < LINKS; link++)
            copy(&chains[link][stage - 1], &chains[link][stage], sides[link]);
    execute();
    for (size_t link = 0; link < LINKS; link++) {
        assert_pattern(&chains[link][STAGES - 1], sides[link]);
        destroy(chains[link], STAGES);
    }
    assert_ok(stow_pool_destroy(context, pool));
    close_device();
}

static void bytes_survive_with_every_feature(void **state)
{
    (void)state;
    pass_bytes_through_everything((gpu_desc){0});
}

static void bytes_survive_on_bare_vulkan_1_0(void **state)
{
    (void)state;
    pass_bytes_through_everything(
        (gpu_desc){.max_api_version = VK_API_VERSION_1_0, .without = GPU_ALL_FEATURES});
}

/* Writes through one view of some memory, and reads through the other. */
static void assert_same_memory(const resource *first, const resource *second)
{
    const resource ends[] = {make_slice(4096, STOW_DOMAIN_STAGING),
                             make_slice(4096, STOW_DOMAIN_READBACK)};
    write_pattern(&ends[0], 32);
    copy(&ends[0], first, 32);
    copy(second, &ends[1], 32);
    execute();
    assert_pattern(&ends[1], 32);
    destroy(ends, 2);
}

static void aliased_buffers_see_the_same_bytes(void **state)
{
    (void)state;
    open_device((gpu_desc){0});
    resource views[2] = {{.buffer = create_buffer(4096, 0)},
                         make_buffer(STOW_KIB(128), DESC(.flags = STOW_ALLOCATION_ALIASED))};
    views[1].offset = STOW_KIB(64);
    assert_ok(stow_bind_buffer(context, views[1].info.allocation, STOW_KIB(64), views[0].buffer));
    assert_same_memory(&views[0], &views[1]);
    destroy(views, 2);
    close_device();
}

static bool open_device_with(gpu_features feature)
{
    open_device((gpu_desc){0});
    if (gpu->features & feature)
        return true;
    close_device();
    skip();
    return false;
}

static void exported_memory_is_imported(void **state)
{
    (void)state;
    const VkExternalMemoryHandleTypeFlagBits type = VK_EXTERNAL_MEMORY_HANDLE_TYPE_OPAQUE_FD_BIT;
    if (!open_device_with(GPU_EXTERNAL_FD))
        return;
    resource views[2] = {make_buffer(4096, DESC(.export_handle_types = type)),
                         {.buffer = create_buffer(4096, type)}};
    int fd;
    stow_import_desc source = {.handle_type = type,
                               .fd = &fd,
                               .memory_type_bits = 1U << views[0].info.memory_type,
                               .dedicated_buffer = views[1].buffer};
    assert_ok(stow_export_fd(context, views[0].info.allocation, type, &fd, &source.size));
    assert_ok(stow_import(context, &source, NULL, &views[1].info));
    assert_int_equal(fd, -1);
    assert_same_memory(&views[0], &views[1]);
    destroy(views, 2);
    close_device();
}

static void host_memory_is_imported(void **state)
{
    (void)state;
    const VkExternalMemoryHandleTypeFlagBits type =
        VK_EXTERNAL_MEMORY_HANDLE_TYPE_HOST_ALLOCATION_BIT_EXT;
    if (!open_device_with(GPU_EXTERNAL_HOST))
        return;
    uint32_t *pages = aligned_alloc(STOW_KIB(64), STOW_KIB(64));
    assert_non_null(pages);
    resource view = {.buffer = create_buffer(4096, type)};
    const stow_import_desc source = {
        .handle_type = type, .host_pointer = pages, .size = STOW_KIB(64)};
    assert_ok(stow_import(context, &source, NULL, &view.info));
    assert_ok(stow_bind_buffer(context, view.info.allocation, 0, view.buffer));
    assert_same_memory(&view, &view);
    assert_int_equal(pages[1023], 32 << 20 ^ 1023);
    destroy(&view, 1);
    close_device();
    free(pages);
}

int main(int argc, char **argv)
{
    validation = argc < 2 || strcmp(argv[1], "--no-validation") != 0;
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(bytes_survive_with_every_feature),
        cmocka_unit_test(bytes_survive_on_bare_vulkan_1_0),
        cmocka_unit_test(aliased_buffers_see_the_same_bytes),
        cmocka_unit_test(exported_memory_is_imported),
        cmocka_unit_test(host_memory_is_imported),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
