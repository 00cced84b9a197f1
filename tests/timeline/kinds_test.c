/* What can be deferred. */
#include "support/fixture.h"

typedef struct object {
    VkObjectType type;
    uint64_t handle;
} object;

static object objects[24];
static size_t object_count;

#define KEEP(TYPE, handle)                                                                         \
    (objects[object_count++] = (object){VK_OBJECT_TYPE_##TYPE, STOW_HANDLE(handle)})
/* Declares `name`, creates it and keeps it. */
#define MAKE(name, Type, TYPE, ...)                                                                \
    Vk##Type name;                                                                                 \
    assert_vk(((PFN_vkCreate##Type)stow_sim_get_handles(rig.sim)->get_device_proc_addr(            \
        device, "vkCreate" #Type))(                                                                \
        device, INFO(Vk##Type##CreateInfo, TYPE##_CREATE_INFO, __VA_ARGS__), NULL, &(name)));      \
    KEEP(TYPE, name)

static void make_one_of_each(stow_buffer texels, stow_image picture)
{
    object_count = 0;
    MAKE(semaphore, Semaphore, SEMAPHORE, .flags = 0);
    MAKE(fence, Fence, FENCE, .flags = 0);
    MAKE(event, Event, EVENT, .flags = 0);
    MAKE(queries, QueryPool, QUERY_POOL, .queryCount = 1);
    MAKE(sampler, Sampler, SAMPLER, .flags = 0);
    MAKE(buffer, Buffer, BUFFER, .size = 4, .usage = VK_BUFFER_USAGE_INDEX_BUFFER_BIT);
    MAKE(image, Image, IMAGE, .imageType = VK_IMAGE_TYPE_2D, .format = RGBA, .extent = {1, 1, 1},
         .mipLevels = 1, .arrayLayers = 1, .samples = VK_SAMPLE_COUNT_1_BIT,
         .usage = VK_IMAGE_USAGE_SAMPLED_BIT);
    MAKE(buffer_view, BufferView, BUFFER_VIEW, .buffer = buffer_info(texels).descriptor.buffer,
         .format = RGBA, .range = VK_WHOLE_SIZE);
    MAKE(view, ImageView, IMAGE_VIEW, .image = image_info(picture).handle,
         .viewType = VK_IMAGE_VIEW_TYPE_2D, .format = RGBA,
         .subresourceRange = {VK_IMAGE_ASPECT_COLOR_BIT, 0, 1, 0, 1});
    MAKE(pass, RenderPass, RENDER_PASS, .subpassCount = 1,
         .pSubpasses = &(VkSubpassDescription){0});
    MAKE(framebuffer, Framebuffer, FRAMEBUFFER, .renderPass = pass, .width = 1, .height = 1,
         .layers = 1);
    MAKE(shader, ShaderModule, SHADER_MODULE, .codeSize = 20, .pCode = (uint32_t[5]){0x07230203});
    MAKE(cache, PipelineCache, PIPELINE_CACHE, .flags = 0);
    MAKE(layout, PipelineLayout, PIPELINE_LAYOUT, .flags = 0);
    MAKE(set_layout, DescriptorSetLayout, DESCRIPTOR_SET_LAYOUT, .flags = 0);
    MAKE(sets, DescriptorPool, DESCRIPTOR_POOL, .maxSets = 1);
    MAKE(commands, CommandPool, COMMAND_POOL, .flags = 0);
    VkPipeline pipeline;
    assert_vk(
        vk.CreateComputePipelines(device, cache, 1,
                                  INFO(VkComputePipelineCreateInfo, COMPUTE_PIPELINE_CREATE_INFO,
                                       .stage.module = shader, .layout = layout),
                                  NULL, &pipeline));
    KEEP(PIPELINE, pipeline);
    VkDeviceMemory memory;
    assert_vk(vk.AllocateMemory(
        device, INFO(VkMemoryAllocateInfo, MEMORY_ALLOCATE_INFO, .allocationSize = 4096), NULL,
        &memory));
    KEEP(DEVICE_MEMORY, memory);
}

static void assert_all_live(bool live)
{
    for (size_t at = 0; at < object_count; at++)
        if (stow_sim_is_live(rig.sim, objects[at].type, objects[at].handle) != live)
            fail_msg("VkObjectType %d is %s", objects[at].type, live ? "gone" : "still there");
}

static void every_kind_of_handle_outlasts_its_frame(void **state)
{
    (void)state;
    for (tracking how = 0; how < TRACKINGS; how++) {
        open_sim(NULL, how);
        stow_sim_hold(rig.sim, true);
        const stow_frame frame = begin_frame();
        const stow_buffer texels = make_buffer(64);
        stow_image picture;
        assert_ok(
            stow_image_create(context, &(stow_image_desc){.format = RGBA, .width = 4}, &picture));
        make_one_of_each(texels, picture);
        for (size_t at = 0; at < object_count; at++)
            assert_ok(stow_defer_destroy(context, objects[at].type, objects[at].handle));
        assert_ok(stow_buffer_destroy(context, texels));
        assert_ok(stow_image_destroy(context, picture));
        queue_submit(&graphics, NULL);
        assert_ok(stow_frame_end(context, frame));
        assert_int_equal(stow_collect(context), object_count + 2);
        assert_all_live(true);
        advance(&graphics, 1);
        begin_frame();
        assert_all_live(false);
        close_sim();
    }
}

static void expect_nothing_left(void *ran)
{
    *(bool *)ran = LIVE(BUFFER) == 0 && live_allocations() == 0;
}

static void a_callback_follows_its_handle_and_allocation(void **state)
{
    (void)state;
    open_sim(NULL, BY_COUNTER);
    object_count = 0;
    MAKE(buffer, Buffer, BUFFER, .size = 4, .usage = VK_BUFFER_USAGE_INDEX_BUFFER_BIT);
    stow_allocation_info memory;
    assert_ok(stow_allocate_for_buffer(context, buffer, NULL, &memory));
    bool ran = false;
    stow_defer_desc desc = {.type = VK_OBJECT_TYPE_QUEUE,
                            .handle = STOW_HANDLE(buffer),
                            .allocation = memory.allocation,
                            .callback = expect_nothing_left,
                            .user = &ran};

    /* A refusal takes over none of the three. */
    assert_refused(stow_defer(context, &desc), UNSUPPORTED, "defer a callback");
    desc.type = VK_OBJECT_TYPE_DESCRIPTOR_SET;
    assert_refused(stow_defer(context, &desc), INVALID_ARGUMENT, "needs its pool");
    desc.type = VK_OBJECT_TYPE_BUFFER;
    assert_ok(stow_defer_destroy(context, VK_OBJECT_TYPE_BUFFER, 0));
    assert_ok(stow_defer_free(context, (stow_allocation){0}));
    assert_int_equal(activity().pending_destructions, 0);

    test_host_fail_after(&rig.host, 1);
    assert_refused(stow_defer(context, &desc), OUT_OF_HOST_MEMORY, "deferred");
    assert_ok(stow_defer(context, &desc));
    assert_result(stow_defer_free(context, memory.allocation), STOW_ERROR_STALE_ID);
    assert_int_equal(stow_collect(context), 0);
    assert_true(ran);
    assert_result(stow_defer_free(context, memory.allocation), STOW_ERROR_STALE_ID);
    close_sim();
}

enum {
    SETS = 100
};

/* A pool, all of whose sets have been deferred. */
static uint64_t defer_sets(const stow_point *point)
{
    object_count = 0;
    MAKE(layout, DescriptorSetLayout, DESCRIPTOR_SET_LAYOUT, .flags = 0);
    MAKE(pool, DescriptorPool, DESCRIPTOR_POOL,
         .flags = VK_DESCRIPTOR_POOL_CREATE_FREE_DESCRIPTOR_SET_BIT, .maxSets = SETS);
    for (int at = 0; at < SETS; at++) {
        VkDescriptorSet set;
        assert_vk(vk.AllocateDescriptorSets(
            device,
            INFO(VkDescriptorSetAllocateInfo, DESCRIPTOR_SET_ALLOCATE_INFO, .descriptorPool = pool,
                 .descriptorSetCount = 1, .pSetLayouts = &layout),
            &set));
        assert_ok(stow_defer(context, &(stow_defer_desc){.type = VK_OBJECT_TYPE_DESCRIPTOR_SET,
                                                         .handle = STOW_HANDLE(set),
                                                         .pool = STOW_HANDLE(pool),
                                                         .points = point,
                                                         .point_count = point != NULL}));
    }
    vk.DestroyDescriptorSetLayout(device, layout, NULL);
    return STOW_HANDLE(pool);
}

static void pooled_objects_are_freed_only_in_their_pools_call(void **state)
{
    (void)state;
    open_sim(NULL, BY_SEMAPHORE);
    stow_sim_hold(rig.sim, true);
    const VkObjectType of_sets = VK_OBJECT_TYPE_DESCRIPTOR_POOL;
    const VkCommandBuffer commands = queue_record(&graphics);
    queue_submit(&graphics, commands);
    const uint64_t first = defer_sets(NULL);
    const uint64_t second = defer_sets(NULL);
    const uint64_t command_pool = STOW_HANDLE(graphics.pool);
    assert_ok(stow_defer(context, &(stow_defer_desc){.type = VK_OBJECT_TYPE_COMMAND_BUFFER,
                                                     .handle = (uintptr_t)commands,
                                                     .pool = command_pool}));
    stow_collect(context);
    assert_int_equal(stow_collect_pool(context, of_sets, first), 0);
    advance(&graphics, 1);
    assert_int_equal(stow_collect(context), 2 * SETS + 1);
    assert_int_equal(CALLS(FreeDescriptorSets) + CALLS(FreeCommandBuffers), 0);

    assert_int_equal(stow_collect_pool(context, of_sets, first), SETS);
    assert_int_equal(LIVE(DESCRIPTOR_SET), SETS);
    assert_int_equal(stow_collect_pool(context, VK_OBJECT_TYPE_COMMAND_POOL, command_pool), 1);
    assert_int_equal(LIVE(COMMAND_BUFFER), 0);
    /* The second pool's sets are left for shutdown to forget. */
    vk.DestroyDescriptorPool(device, (VkDescriptorPool)first, NULL);
    vk.DestroyDescriptorPool(device, (VkDescriptorPool)second, NULL);
    close_sim();
}

static void a_destroyed_pool_takes_its_sets_wherever_they_wait(void **state)
{
    (void)state;
    const VkObjectType type = VK_OBJECT_TYPE_DESCRIPTOR_POOL;
    const stow_point reached = NO_POINT;
    for (int others = 0; others < 70; others++) {
        open_sim(NULL, BY_COUNTER);
        const stow_point *points[] = {NULL, &reached, &(stow_point){graphics.last.timeline, 1}};
        for (size_t at = 0; at < STW_COUNT_OF(points); at++) {
            /* These shift the pool's place among the things that are collected together. */
            for (int other = 0; other < others; other++)
                assert_ok(stow_buffer_destroy(context, make_buffer(4)));
            const uint64_t pool = defer_sets(points[at]);
            assert_ok(stow_defer_destroy(context, type, pool));
            stow_collect(context);
            if (at == 2)
                queue_wait(&graphics, queue_submit(&graphics, NULL));
            assert_int_equal(stow_collect(context), 0);
            assert_int_equal(stow_collect_pool(context, type, pool), 0);
        }
        close_sim();
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_kind_of_handle_outlasts_its_frame),
        cmocka_unit_test(a_callback_follows_its_handle_and_allocation),
        cmocka_unit_test(pooled_objects_are_freed_only_in_their_pools_call),
        cmocka_unit_test(a_destroyed_pool_takes_its_sets_wherever_they_wait),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
