#include "transfer/shorthand.h"

#include "base/array.h"

enum {
    /* A background upload is submitted, arrives, and is flushed; and so is a follow-up. */
    MOST_ROUNDS = 8
};

static const stow_host c_heap;

static struct {
    bool held;
    engine_queue compute;
    uint32_t compute_family;
    STW_ARRAY(stow_buffer) buffers;
    STW_ARRAY(stow_image) images;
    STW_ARRAY(stow_defer_desc) foreign;
    STW_ARRAY(void *) memory;
} kept;

static void declare_queue_families(void)
{
    const stow_sim_profile *profile = stow_sim_get_profile(rig.sim);
    for (uint32_t family = 0; family < profile->queue_family_count; family++) {
        const VkQueueFlags flags = profile->queue_families[family].queueFlags;
        if (!(flags & VK_QUEUE_COMPUTE_BIT))
            rig.desc.transfer_queue_family = family;
        else if (!(flags & VK_QUEUE_GRAPHICS_BIT))
            kept.compute_family = family;
    }
    rig.desc.transfer_queue =
        stow_sim_get_queue(rig.sim, rig.desc.transfer_queue_family,
                           rig.desc.transfer_queue_family == rig.desc.queue_family);
    rig.desc.other_queue_families = &kept.compute_family;
    rig.desc.other_queue_family_count = 1;
}

static void prepare_on_real(const transfers_desc *desc)
{
    stow_desc real = *desc->real;
    real.device_info = NULL;
    real.features &= desc->fences ? 0U : STOW_FEATURE_TIMELINE_SEMAPHORE;
    prepare_real(&real, real.features ? BY_SEMAPHORE : BY_HAND);
    rig.tuning = desc->device.tuning;
    if (desc->device.profile_name)
        lay_sim_over(desc->device.profile_name);
}

void open_transfers(transfers_desc desc)
{
    memset(&kept, 0, sizeof kept);
    if (desc.real) {
        prepare_on_real(&desc);
    } else {
        prepare_sim(&desc.device, desc.fences ? BY_HAND : BY_SEMAPHORE);
        declare_queue_families();
    }
    if (!desc.transfer_queue || rig.desc.transfer_queue == rig.queue)
        rig.desc.transfer_queue = VK_NULL_HANDLE;
    if (desc.no_queue)
        rig.desc.queue = VK_NULL_HANDLE;
    if (desc.queue_locks)
        lend_queue_locks();
    start_sim();
    graphics.lock = queue_lock(rig.queue);
}

void close_transfers(void)
{
    hold(false);
    wait_idle();
    for (size_t at = 0; at < kept.buffers.count; at++)
        assert_ok(stow_buffer_destroy(context, kept.buffers.items[at]));
    for (size_t at = 0; at < kept.images.count; at++)
        assert_ok(stow_image_destroy(context, kept.images.items[at]));
    for (size_t at = 0; at < kept.foreign.count; at++)
        assert_ok(stow_defer(context, &kept.foreign.items[at]));
    for (size_t at = 0; at < kept.memory.count; at++)
        free(kept.memory.items[at]);
    stw_array_release(&c_heap, &kept.buffers);
    stw_array_release(&c_heap, &kept.images);
    stw_array_release(&c_heap, &kept.foreign);
    stw_array_release(&c_heap, &kept.memory);
    if (kept.compute.pool)
        queue_close(&kept.compute);
    const bool on_real_device = !rig.sim;
    close_sim();
    if (on_real_device)
        assert_int_equal(stw_load(&rig.host.warnings), 0);
}

engine_queue *open_compute_queue(void)
{
    queue_open(&kept.compute, stow_sim_get_queue(rig.sim, kept.compute_family, 0),
               kept.compute_family, graphics.how);
    return &kept.compute;
}

stow_flushed flush(void)
{
    stow_flushed flushed;
    assert_ok(stow_flush(context, (stow_point){graphics.last.timeline, graphics.last.value + 1},
                         &flushed));
    return flushed;
}

void hold(bool held)
{
    kept.held = held;
    if (rig.sim)
        stow_sim_hold(rig.sim, held);
}

void wait_idle(void)
{
    const bool held = kept.held;
    hold(false);
    stw_mutex_lock(queue_lock(rig.queue));
    stw_mutex_lock(queue_lock(rig.desc.transfer_queue));
    const VkResult waited = vk.DeviceWaitIdle(device);
    stw_mutex_unlock(queue_lock(rig.desc.transfer_queue));
    stw_mutex_unlock(queue_lock(rig.queue));
    if (waited == VK_ERROR_DEVICE_LOST)
        stow_report_device_lost(context);
    else
        assert_vk(waited);
    if (!graphics.semaphore)
        assert_ok(stow_timeline_completed(context, graphics.last));
    hold(held);
    stow_collect(context);
}

void finish(stow_ticket ticket)
{
    int rounds = 0;
    do {
        assert_true(rounds++ < MOST_ROUNDS);
        queue_submit(&graphics, NULL);
        wait_idle();
    } while (!stow_point_reached(context, ticket));
}

uint8_t *noise(size_t size, uint64_t seed)
{
    uint8_t *bytes = malloc(size + sizeof seed);
    assert_non_null(bytes);
    assert_true(stw_array_push(&c_heap, &kept.memory, bytes));
    fill_randomly(bytes, size + sizeof seed, seed);
    return bytes;
}

stow_buffer keep_buffer(stow_buffer buffer)
{
    assert_true(stw_array_push(&c_heap, &kept.buffers, buffer));
    return buffer;
}

stow_image keep_image(stow_image image)
{
    assert_true(stw_array_push(&c_heap, &kept.images, image));
    return image;
}

stow_image upload_texture(uint32_t side, const void *data, stow_upload_flags flags)
{
    stow_image image;
    assert_ok(stow_texture_create(
        context,
        &(stow_texture_desc){.image = {.format = RGBA, .width = side, .height = side},
                             .data = data,
                             .size = (size_t)side * side * 4,
                             .upload_flags = flags},
        &image));
    return keep_image(image);
}

VkBuffer create_foreign_buffer(VkDeviceSize size, stow_defer_desc *remains)
{
    const uint32_t families[] = {rig.desc.queue_family, rig.desc.transfer_queue_family};
    const bool shared = families[0] != families[1];
    VkBuffer buffer;
    assert_vk(vk.CreateBuffer(
        device,
        INFO(VkBufferCreateInfo, BUFFER_CREATE_INFO, .size = size,
             .usage = VK_BUFFER_USAGE_TRANSFER_SRC_BIT | VK_BUFFER_USAGE_TRANSFER_DST_BIT |
                      VK_BUFFER_USAGE_STORAGE_BUFFER_BIT,
             .sharingMode = shared ? VK_SHARING_MODE_CONCURRENT : VK_SHARING_MODE_EXCLUSIVE,
             .queueFamilyIndexCount = 2, .pQueueFamilyIndices = families),
        NULL, &buffer));
    stow_allocation_info memory;
    assert_ok(stow_allocate_for_buffer(
        context, buffer, &(stow_allocation_desc){.domain = STOW_DOMAIN_GEOMETRY}, &memory));
    *remains = (stow_defer_desc){.type = VK_OBJECT_TYPE_BUFFER,
                                 .handle = STOW_HANDLE(buffer),
                                 .allocation = memory.allocation};
    return buffer;
}

void create_foreign_image(stow_foreign_image *image, stow_defer_desc *remains)
{
    const VkImageCreateInfo *info =
        INFO(VkImageCreateInfo, IMAGE_CREATE_INFO,
             .imageType = image->extent.depth > 1 ? VK_IMAGE_TYPE_3D : VK_IMAGE_TYPE_2D,
             .format = image->format, .extent = image->extent, .mipLevels = image->mip_count,
             .arrayLayers = image->layer_count, .samples = VK_SAMPLE_COUNT_1_BIT,
             .usage = VK_IMAGE_USAGE_TRANSFER_SRC_BIT | VK_IMAGE_USAGE_TRANSFER_DST_BIT |
                      VK_IMAGE_USAGE_SAMPLED_BIT);
    assert_vk(vk.CreateImage(device, info, NULL, &image->handle));
    stow_allocation_info memory;
    assert_ok(stow_allocate_for_image(
        context, image->handle, &(stow_allocation_desc){.domain = STOW_DOMAIN_TEXTURE}, &memory));
    *remains = (stow_defer_desc){.type = VK_OBJECT_TYPE_IMAGE,
                                 .handle = STOW_HANDLE(image->handle),
                                 .allocation = memory.allocation};
}

stow_foreign_image make_foreign_image(uint32_t side, uint32_t mips)
{
    stow_foreign_image image = {VK_NULL_HANDLE, RGBA, {side, side, 1}, mips, 1};
    stow_defer_desc remains;
    create_foreign_image(&image, &remains);
    assert_true(stw_array_push(&c_heap, &kept.foreign, remains));
    return image;
}

void await_read_back(stow_readback readback, const void *expected, size_t size)
{
    if (!stow_point_reached(context, readback.ticket))
        finish(readback.ticket);
    if (rig.sim) {
        const void *data;
        size_t read;
        assert_ok(stow_readback_get_data(context, readback, &data, &read));
        stow_sim_get_host_reads(rig.sim, data, read);
        assert_no_violations();
    }
    assert_read_back(readback, expected, size);
}

void assert_range_holds(const stow_buffer_region *region, const void *expected, size_t size)
{
    stow_readback readback;
    assert_ok(stow_readback_buffer(context, region, &readback));
    await_read_back(readback, expected, size);
}

void assert_image_holds(const stow_image_region *region, const void *expected, size_t size)
{
    stow_readback readback;
    assert_ok(stow_readback_image(context, region, &readback));
    await_read_back(readback, expected, size);
}
