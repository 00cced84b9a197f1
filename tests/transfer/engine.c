#include "transfer/engine.h"

#include "base/array.h"

enum {
    /* A background upload is submitted, arrives, and is flushed; and so is a follow-up. */
    MOST_ROUNDS = 8
};

sim_rig rig;
stow_context *context;
engine_queue main_queue;

static const stow_host c_heap;

static struct {
    engine_desc desc;
    bool held;
    engine_queue compute;
    uint32_t compute_family;
    stw_mutex main_lock;
    stw_mutex transfer_lock;
    STW_ARRAY(stow_buffer) buffers;
    STW_ARRAY(stow_image) images;
    STW_ARRAY(stow_defer_desc) foreign;
    STW_ARRAY(void *) memory;
} engine;

PFN_vkVoidFunction engine_function(const char *name)
{
    const PFN_vkGetDeviceProcAddr find = (PFN_vkGetDeviceProcAddr)rig.desc.get_instance_proc_addr(
        rig.desc.instance, "vkGetDeviceProcAddr");
    const PFN_vkVoidFunction function = find(rig.device, name);
    assert_non_null(function);
    return function;
}

static stw_mutex *lock_of(VkQueue queue)
{
    return queue == rig.queue ? &engine.main_lock : &engine.transfer_lock;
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

static void prepare_simulated(sim_rig_desc device)
{
    device.features |= engine.desc.fences ? 0U : STOW_FEATURE_TIMELINE_SEMAPHORE;
    sim_rig_prepare(&rig, &device);
    const stow_sim_profile *profile = stow_sim_get_profile(rig.sim);
    for (uint32_t family = 0; family < profile->queue_family_count; family++) {
        const VkQueueFlags flags = profile->queue_families[family].queueFlags;
        if (!(flags & VK_QUEUE_COMPUTE_BIT))
            rig.desc.transfer_queue_family = family;
        else if (!(flags & VK_QUEUE_GRAPHICS_BIT))
            engine.compute_family = family;
    }
    rig.desc.transfer_queue =
        stow_sim_get_queue(rig.sim, rig.desc.transfer_queue_family,
                           rig.desc.transfer_queue_family == rig.desc.queue_family);
    rig.desc.other_queue_families = &engine.compute_family;
    rig.desc.other_queue_family_count = 1;
}

static void lay_over_real(const char *profile_name)
{
    stow_sim_profile profile;
    assert_true(stow_sim_profile_builtin(profile_name, &profile));
    stow_desc *desc = &rig.desc;
    const stow_sim_handles real = {.instance = desc->instance,
                                   .physical_device = desc->physical_device,
                                   .device = desc->device,
                                   .get_instance_proc_addr = desc->get_instance_proc_addr};
    assert_ok(stow_sim_create(
        &(stow_sim_desc){.profile = &profile,
                         .api_version = desc->api_version,
                         .features = desc->features ? STOW_SIM_FEATURE_TIMELINE_SEMAPHORE : 0,
                         .host = rig.sim_host.host,
                         .real = &real},
        &rig.sim));
    const stow_sim_handles *handles = stow_sim_get_handles(rig.sim);
    desc->instance = handles->instance;
    desc->physical_device = handles->physical_device;
    desc->device = handles->device;
    desc->get_instance_proc_addr = handles->get_instance_proc_addr;
    desc->queue = stow_sim_get_queue(rig.sim, desc->queue_family, 0);
    desc->transfer_queue = stow_sim_get_queue(rig.sim, desc->transfer_queue_family, 0);
}

static void prepare_real(const engine_desc *desc)
{
    memset(&rig, 0, sizeof rig);
    test_host_init(&rig.host);
    test_host_init(&rig.sim_host);
    rig.tuning = desc->device.tuning;
    rig.desc = *desc->real;
    rig.desc.host = rig.host.host;
    rig.desc.tuning = &rig.tuning;
    rig.desc.device_info = NULL;
    rig.desc.features &= desc->fences ? 0U : STOW_FEATURE_TIMELINE_SEMAPHORE;
    if (desc->device.profile_name)
        lay_over_real(desc->device.profile_name);
    rig.device = rig.desc.device;
    rig.queue = rig.desc.queue;
}

static void open_queue(engine_queue *queue, VkQueue handle, uint32_t family)
{
    *queue = (engine_queue){.queue = handle, .family = family};
    assert_vk(VK(vkCreateCommandPool)(
        rig.device,
        INFO(VkCommandPoolCreateInfo, COMMAND_POOL_CREATE_INFO, .queueFamilyIndex = family), NULL,
        &queue->pool));
    const VkSemaphoreCreateInfo *info =
        INFO(VkSemaphoreCreateInfo, SEMAPHORE_CREATE_INFO,
             .pNext = INFO(VkSemaphoreTypeCreateInfo, SEMAPHORE_TYPE_CREATE_INFO,
                           .semaphoreType = VK_SEMAPHORE_TYPE_TIMELINE));
    if (rig.desc.features & STOW_FEATURE_TIMELINE_SEMAPHORE)
        assert_vk(VK(vkCreateSemaphore)(rig.device, info, NULL, &queue->semaphore));
    assert_ok(stow_timeline_create(context, &(stow_timeline_desc){.semaphore = queue->semaphore},
                                   &queue->point.timeline));
}

static void close_queue(const engine_queue *queue)
{
    if (queue->pool)
        VK(vkDestroyCommandPool)(rig.device, queue->pool, NULL);
    assert_ok(stow_timeline_destroy(context, queue->point.timeline));
    if (queue->semaphore)
        VK(vkDestroySemaphore)(rig.device, queue->semaphore, NULL);
}

void engine_open(engine_desc desc)
{
    memset(&engine, 0, sizeof engine);
    engine.desc = desc;
    stw_mutex_init(&engine.main_lock);
    stw_mutex_init(&engine.transfer_lock);
    if (desc.real)
        prepare_real(&desc);
    else
        prepare_simulated(desc.device);
    if (!desc.transfer_queue || rig.desc.transfer_queue == rig.queue)
        rig.desc.transfer_queue = VK_NULL_HANDLE;
    if (desc.no_queue)
        rig.desc.queue = VK_NULL_HANDLE;
    rig.desc.lock_queue = desc.queue_locks ? lock_queue : NULL;
    rig.desc.unlock_queue = desc.queue_locks ? unlock_queue : NULL;
    sim_rig_start(&rig);
    context = rig.context;
    open_queue(&main_queue, rig.queue, rig.desc.queue_family);
}

void engine_close(void)
{
    hold(false);
    wait_idle();
    for (size_t at = 0; at < engine.buffers.count; at++)
        assert_ok(stow_buffer_destroy(context, engine.buffers.items[at]));
    for (size_t at = 0; at < engine.images.count; at++)
        assert_ok(stow_image_destroy(context, engine.images.items[at]));
    for (size_t at = 0; at < engine.foreign.count; at++)
        assert_ok(stow_defer(context, &engine.foreign.items[at]));
    for (size_t at = 0; at < engine.memory.count; at++)
        free(engine.memory.items[at]);
    stw_array_release(&c_heap, &engine.buffers);
    stw_array_release(&c_heap, &engine.images);
    stw_array_release(&c_heap, &engine.foreign);
    stw_array_release(&c_heap, &engine.memory);
    close_queue(&main_queue);
    close_queue(&engine.compute);
    if (rig.sim) {
        sim_rig_close(&rig);
    } else {
        stow_destroy(context);
        assert_int_equal(stw_load(&rig.host.warnings), 0);
        assert_int_equal(stw_load(&rig.host.bytes), 0);
    }
    stw_mutex_destroy(&engine.main_lock);
    stw_mutex_destroy(&engine.transfer_lock);
}

engine_queue *open_compute_queue(void)
{
    open_queue(&engine.compute, stow_sim_get_queue(rig.sim, engine.compute_family, 0),
               engine.compute_family);
    return &engine.compute;
}

VkCommandBuffer begin_commands(engine_queue *queue)
{
    VkCommandBuffer commands;
    assert_vk(
        VK(vkAllocateCommandBuffers)(rig.device,
                                     INFO(VkCommandBufferAllocateInfo, COMMAND_BUFFER_ALLOCATE_INFO,
                                          .commandPool = queue->pool, .commandBufferCount = 1),
                                     &commands));
    assert_vk(VK(vkBeginCommandBuffer)(
        commands, INFO(VkCommandBufferBeginInfo, COMMAND_BUFFER_BEGIN_INFO, .flags = 0)));
    return commands;
}

void submit_on(engine_queue *queue, const stow_flushed *flushed, VkCommandBuffer work)
{
    static const stow_flushed nothing;
    flushed = flushed ? flushed : &nothing;
    if (work)
        assert_vk(VK(vkEndCommandBuffer)(work));
    const VkCommandBuffer parts[] = {flushed->before, work, flushed->after};
    VkCommandBuffer commands[STW_COUNT_OF(parts)];
    uint32_t count = 0;
    for (size_t at = 0; at < STW_COUNT_OF(parts); at++)
        if (parts[at])
            commands[count++] = parts[at];
    queue->point.value++;
    const VkTimelineSemaphoreSubmitInfo *values =
        INFO(VkTimelineSemaphoreSubmitInfo, TIMELINE_SEMAPHORE_SUBMIT_INFO, NULL,
             flushed->wait_count, flushed->wait_values, 1, &queue->point.value);
    const VkSubmitInfo *info =
        INFO(VkSubmitInfo, SUBMIT_INFO, queue->semaphore ? values : NULL, flushed->wait_count,
             flushed->wait_semaphores, flushed->wait_stages, count, commands,
             queue->semaphore != VK_NULL_HANDLE, &queue->semaphore);
    assert_vk(VK(vkQueueSubmit)(queue->queue, 1, info, VK_NULL_HANDLE));
    assert_ok(stow_timeline_submitted(context, queue->point));
}

stow_flushed flush(void)
{
    stow_flushed flushed;
    assert_ok(stow_flush(
        context, (stow_point){main_queue.point.timeline, main_queue.point.value + 1}, &flushed));
    return flushed;
}

void submit(VkCommandBuffer work)
{
    stw_mutex_lock(&engine.main_lock);
    const stow_flushed flushed = flush();
    submit_on(&main_queue, &flushed, work);
    stw_mutex_unlock(&engine.main_lock);
}

void hold(bool held)
{
    engine.held = held;
    if (rig.sim)
        stow_sim_hold(rig.sim, held);
}

void wait_idle(void)
{
    const bool held = engine.held;
    hold(false);
    stw_mutex_lock(&engine.main_lock);
    stw_mutex_lock(&engine.transfer_lock);
    const VkResult waited = VK(vkDeviceWaitIdle)(rig.device);
    stw_mutex_unlock(&engine.transfer_lock);
    stw_mutex_unlock(&engine.main_lock);
    if (waited == VK_ERROR_DEVICE_LOST)
        stow_report_device_lost(context);
    else
        assert_vk(waited);
    if (!main_queue.semaphore)
        assert_ok(stow_timeline_completed(context, main_queue.point));
    hold(held);
    stow_collect(context);
}

void finish(stow_ticket ticket)
{
    int rounds = 0;
    do {
        assert_true(rounds++ < MOST_ROUNDS);
        submit(NULL);
        wait_idle();
    } while (!stow_point_reached(context, ticket));
}

uint8_t *noise(size_t size, uint64_t seed)
{
    uint8_t *bytes = malloc(size + sizeof seed);
    assert_non_null(bytes);
    assert_true(stw_array_push(&c_heap, &engine.memory, bytes));
    for (size_t at = 0; at < size; at += sizeof seed) {
        random_next(&seed);
        memcpy(bytes + at, &seed, sizeof seed);
    }
    return bytes;
}

stow_buffer keep_buffer(stow_buffer buffer)
{
    assert_true(stw_array_push(&c_heap, &engine.buffers, buffer));
    return buffer;
}

stow_image keep_image(stow_image image)
{
    assert_true(stw_array_push(&c_heap, &engine.images, image));
    return image;
}

stow_buffer make_buffer(VkDeviceSize size)
{
    stow_buffer buffer;
    assert_ok(stow_buffer_create(context, &(stow_buffer_desc){.size = size}, &buffer));
    return keep_buffer(buffer);
}

stow_buffer make_slice(VkDeviceSize size)
{
    stow_buffer slice;
    assert_ok(stow_slice_create(context, &(stow_buffer_desc){.size = size}, &slice));
    return keep_buffer(slice);
}

stow_image make_texture(uint32_t side, const void *data, stow_upload_flags flags)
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

stow_image_info info_of(stow_image image)
{
    stow_image_info info;
    assert_ok(stow_image_get_info(context, image, &info));
    return info;
}

VkBuffer create_foreign_buffer(VkDeviceSize size, stow_defer_desc *remains)
{
    const uint32_t families[] = {rig.desc.queue_family, rig.desc.transfer_queue_family};
    const bool shared = families[0] != families[1];
    VkBuffer buffer;
    assert_vk(VK(vkCreateBuffer)(
        rig.device,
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
    assert_vk(VK(vkCreateImage)(rig.device, info, NULL, &image->handle));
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
    assert_true(stw_array_push(&c_heap, &engine.foreign, remains));
    return image;
}

void assert_read_back(stow_readback readback, const void *expected, size_t size)
{
    if (!stow_point_reached(context, readback.ticket))
        finish(readback.ticket);
    const void *data;
    size_t read;
    assert_ok(stow_readback_get_data(context, readback, &data, &read));
    assert_int_equal(read, size);
    if (rig.sim) {
        stow_sim_get_host_reads(rig.sim, data, size);
        sim_rig_assert_clean(&rig);
    }
    assert_true(memcmp(data, expected, size) == 0);
    assert_ok(stow_readback_release(context, readback));
}

void assert_buffer_holds(const stow_buffer_region *region, const void *expected, size_t size)
{
    stow_readback readback;
    assert_ok(stow_readback_buffer(context, region, &readback));
    assert_read_back(readback, expected, size);
}

void assert_image_holds(const stow_image_region *region, const void *expected, size_t size)
{
    stow_readback readback;
    assert_ok(stow_readback_image(context, region, &readback));
    assert_read_back(readback, expected, size);
}

stow_activity activity(void)
{
    stow_activity now;
    stow_get_activity(context, &now);
    return now;
}

uint64_t calls(const char *function)
{
    const uint64_t count = stow_sim_get_calls(rig.sim, function);
    assert_true(count != UINT64_MAX);
    return count;
}
