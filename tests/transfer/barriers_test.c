/* What Stowage's barriers and copies may name, on devices where that matters. */
#include "support/program.h"

static const uint8_t zeros[4096];
static PFN_vkCmdPipelineBarrier drivers_barrier;

/* Counts since the context was made. */
static struct {
    uint32_t to_host;
    uint32_t of_all_layers;
    uint32_t of_some_layers;
} barriers;

static VKAPI_ATTR void VKAPI_CALL
watch_barrier(VkCommandBuffer commands, VkPipelineStageFlags from, VkPipelineStageFlags to,
              VkDependencyFlags flags, uint32_t memory_count, const VkMemoryBarrier *memories,
              uint32_t buffer_count, const VkBufferMemoryBarrier *buffers, uint32_t image_count,
              const VkImageMemoryBarrier *images)
{
    VkAccessFlags access = 0;
    for (uint32_t at = 0; at < memory_count; at++)
        access |= memories[at].dstAccessMask;
    barriers.to_host += to & VK_PIPELINE_STAGE_HOST_BIT || access & VK_ACCESS_HOST_READ_BIT;
    for (uint32_t at = 0; at < image_count; at++) {
        const bool all = images[at].subresourceRange.layerCount == VK_REMAINING_ARRAY_LAYERS;
        barriers.of_all_layers += all;
        barriers.of_some_layers += !all;
    }
    drivers_barrier(commands, from, to, flags, memory_count, memories, buffer_count, buffers,
                    image_count, images);
}

static PFN_vkVoidFunction find_watcher(void *user, const char *name)
{
    (void)user;
    return strcmp(name, "vkCmdPipelineBarrier") == 0 ? (PFN_vkVoidFunction)watch_barrier : NULL;
}

static void open_watched(void)
{
    prepare_sim(NULL, BY_OWN_SEMAPHORE);
    drivers_barrier = vk.CmdPipelineBarrier;
    rig.desc.find_function = find_watcher;
    start_sim();
    memset(&barriers, 0, sizeof barriers);
}

static void what_the_host_cannot_read_gets_no_host_barrier(void **state)
{
    (void)state;
    open_watched();
    const stow_buffer buffer = make_buffer(sizeof zeros);
    const stow_image texture = make_texture(16, 3, zeros);
    upload_bytes(buffer, 0, zeros, sizeof zeros);
    assert_ok(stow_clear_buffer(context, &(stow_buffer_region){.buffer = buffer}, 1, NULL));
    assert_ok(stow_generate_mips(context, &(stow_image_region){.image = texture}, NULL));
    assert_ok(stow_texture_set_first_mip(context, texture, 1, NULL));
    flush_and_wait();
    assert_int_equal(barriers.to_host, 0);

    const uint32_t ones[] = {1, 1};
    stow_readback readback;
    assert_ok(stow_readback_buffer(context, &(stow_buffer_region){buffer, .size = 8}, &readback));
    flush_and_wait();
    assert_int_equal(barriers.to_host, 1);
    assert_read_back(readback, ones, sizeof ones);
    assert_ok(stow_buffer_destroy(context, buffer));
    assert_ok(stow_image_destroy(context, texture));
    close_sim();
}

/* The device itself judges the host's read. The buffer is named by its id, and then as a handle of
 * the caller's own, of whose memory Stowage knows nothing. */
static void what_the_host_can_read_gets_one(void **state)
{
    (void)state;
    for (int by_handle = 0; by_handle < 2; by_handle++) {
        open_watched();
        stow_buffer buffer;
        const stow_buffer_desc desc = {.size = 64, .memory.domain = STOW_DOMAIN_READBACK};
        assert_ok(stow_buffer_create(context, &desc, &buffer));
        const stow_buffer_region regions[] = {
            {.buffer = buffer}, {.handle = buffer_info(buffer).descriptor.buffer, .size = 64}};
        assert_ok(stow_clear_buffer(context, &regions[by_handle], UINT32_MAX, NULL));
        flush_and_wait();
        stow_span span;
        assert_ok(stow_buffer_map(context, buffer, 0, 0, &span));
        assert_ok(stow_invalidate_mapped(context, &span.range, 1));
        stow_sim_get_host_reads(rig.sim, span.data, span.size);
        assert_int_equal(((const uint8_t *)span.data)[63], UINT8_MAX);
        assert_int_equal(barriers.to_host, 1);
        assert_ok(stow_buffer_destroy(context, buffer));
        close_sim();
    }
}

/* Under maintenance9, a count of layers in a barrier can be a count of a volume's slices. */
static void barriers_take_in_every_slice_of_a_volume(void **state)
{
    (void)state;
    open_watched();
    const own_image own = make_own_image((VkExtent3D){8, 4, 2}, 3);
    stow_image_region region = {.foreign = own.foreign, .mip_count = 1};
    stow_readback readback;
    assert_ok(stow_upload_image(context, &region, &(stow_upload_desc){zeros, .size = 256}, NULL));
    region.before.layout = LAYOUT(SHADER_READ_ONLY_OPTIMAL);
    region.mip_count = 3;
    assert_ok(stow_generate_mips(context, &region, NULL));
    region.first_mip = region.mip_count = 1;
    assert_ok(stow_readback_image(context, &region, &readback));
    flush_and_wait();
    assert_read_back(readback, zeros, (size_t)4 * 2 * TEXEL);
    assert_true(barriers.of_all_layers > 0);
    assert_int_equal(barriers.of_some_layers, 0);
    destroy_own_image(&own);
    close_sim();
}

static void depth_and_stencil_are_not_copied_on_a_queue_without_graphics(void **state)
{
    (void)state;
    prepare_sim(NULL, BY_OWN_SEMAPHORE);
    rig.desc.queue_family = COMPUTE_FAMILY;
    rig.desc.queue = rig.queue = stow_sim_get_queue(rig.sim, COMPUTE_FAMILY, 0);
    start_sim();
    stow_image_region region = {0};
    const stow_image_desc desc = {VK_FORMAT_D32_SFLOAT_S8_UINT, 4, .height = 4};
    assert_ok(stow_image_create(context, &desc, &region.image));
    for (region.aspect = VK_IMAGE_ASPECT_DEPTH_BIT; region.aspect <= VK_IMAGE_ASPECT_STENCIL_BIT;
         region.aspect <<= 1) {
        const stow_upload_desc data = {zeros,
                                       .size = region.aspect & VK_IMAGE_ASPECT_DEPTH_BIT ? 64 : 16};
        const VkClearValue value = {.depthStencil = {1, 1}};
        stow_readback readback;
        stow_reservation reservation;
        assert_true(stow_upload_image(context, &region, &data, NULL) < 0);
        assert_logged(&rig.host, "graphics");
        assert_true(stow_readback_image(context, &region, &readback) < 0);
        assert_logged(&rig.host, "graphics");
        assert_true(stow_reserve_image(context, &region, 0, &reservation) < 0);
        assert_logged(&rig.host, "graphics");
        assert_true(stow_clear_image(context, &region, &value, NULL) < 0);
        assert_logged(&rig.host, "graphics");
    }
    flush_and_wait();
    assert_int_equal(books().copied_bytes, 0);
    assert_ok(stow_image_destroy(context, region.image));
    close_sim();
}

/* Chooses a main queue that only transfers, and copies images in steps of this many blocks. */
static void prepare_transfer_queue(uint32_t step)
{
    stow_sim_profile profile;
    assert_true(stow_sim_profile_builtin("discrete", &profile));
    profile.queue_families[TRANSFER_FAMILY].minImageTransferGranularity =
        (VkExtent3D){step, step, step};
    prepare_sim(&(sim_rig_desc){.profile = &profile, .tuning.staging_size = STOW_KIB(64)},
                BY_OWN_FENCES);
    rig.desc.queue_family = TRANSFER_FAMILY;
    rig.desc.queue = rig.queue = stow_sim_get_queue(rig.sim, TRANSFER_FAMILY, 0);
}

static void start_on_transfer_queue(uint32_t step)
{
    prepare_transfer_queue(step);
    start_sim();
}

static void a_queue_that_only_transfers_clears_buffers_with_maintenance1(void **state)
{
    (void)state;
    const char *const extension = "VK_KHR_maintenance1";
    const VkDeviceQueueCreateInfo queue = {.queueFamilyIndex = TRANSFER_FAMILY, .queueCount = 1};
    for (uint32_t enabled = 0; enabled < 2; enabled++) {
        const VkDeviceCreateInfo info = {.sType = VK_STRUCTURE_TYPE_DEVICE_CREATE_INFO,
                                         .queueCreateInfoCount = 1,
                                         .pQueueCreateInfos = &queue,
                                         .enabledExtensionCount = enabled,
                                         .ppEnabledExtensionNames = &extension};
        prepare_transfer_queue(1);
        rig.desc.api_version = VK_API_VERSION_1_0;
        rig.desc.device_info = &info;
        start_sim();
        stow_buffer_region region = {0};
        assert_ok(stow_buffer_create(context, &(stow_buffer_desc){.size = 64}, &region.buffer));
        if (enabled)
            assert_ok(stow_clear_buffer(context, &region, 1, NULL));
        else
            assert_refused(stow_clear_buffer(context, &region, 1, NULL), UNSUPPORTED, extension);
        flush_and_wait();
        assert_ok(stow_buffer_destroy(context, region.buffer));
        close_sim();
    }
}

static void a_queue_that_only_transfers_clears_no_image(void **state)
{
    (void)state;
    start_on_transfer_queue(1);
    const stow_image image = make_texture(4, 1, NULL);
    const VkClearValue black = {0};
    assert_refused(stow_clear_image(context, &(stow_image_region){.image = image}, &black, NULL),
                   UNSUPPORTED, "only transfers");
    flush_and_wait();
    assert_ok(stow_image_destroy(context, image));
    close_sim();
}

static void a_coarse_main_queue_refuses_boxes_between_its_steps(void **state)
{
    (void)state;
    start_on_transfer_queue(4);
    const stow_image image = make_texture(18, 1, NULL);
    const stow_upload_desc data = {zeros, .size = (size_t)4 * 2 * TEXEL};
    const stow_image_region at_edge = {.image = image, .offset = {4, 16, 0}, .extent = {4, 2, 1}};
    const stow_image_region between = {.image = image, .offset = {4, 4, 0}, .extent = {4, 2, 1}};
    /* Enough for a run of patches. */
    for (int at = 0; at < 40; at++)
        assert_ok(stow_upload_image(context, &at_edge, &data, NULL));
    assert_refused(stow_upload_image(context, &between, &data, NULL), INVALID_ARGUMENT,
                   "minImageTransferGranularity");
    assert_refused(stow_copy_image(context, &at_edge, &between, NULL), INVALID_ARGUMENT,
                   "minImageTransferGranularity");
    assert_refused(stow_readback_image(context, &between, &(stow_readback){0}), INVALID_ARGUMENT,
                   "minImageTransferGranularity");
    flush_and_wait();
    assert_ok(stow_image_destroy(context, image));
    close_sim();
}

/* All of the smaller image is a box that ends between two steps of the larger. */
static void boxes_keep_to_the_steps_across_a_resize(void **state)
{
    (void)state;
    start_on_transfer_queue(4);
    const stow_image_region whole = {.image = make_texture(18, 1, NULL)};
    stow_reservation of_smaller;
    assert_ok(stow_reserve_image(context, &whole, 0, &of_smaller));
    assert_ok(stow_image_resize(context, whole.image, 32, 32));
    assert_refused(stow_reservation_commit(context, &of_smaller, NULL), INVALID_STATE,
                   "changed its size");
    flush_and_wait();
    assert_ok(stow_image_destroy(context, whole.image));
    close_sim();
}

static void large_images_are_cut_at_the_main_queues_steps(void **state)
{
    (void)state;
    enum {
        SIZE = 300 * 150 * TEXEL
    };
    static uint8_t data[SIZE];
    fill_randomly(data, SIZE, 1);
    const uint32_t steps[] = {1, 8, 0};
    const stow_image_desc descs[] = {{RGBA, 300, .height = 150},
                                     {RGBA, 50, .height = 50, .depth = 18}};
    for (size_t at = 0; at < 2 * STW_COUNT_OF(steps); at++) {
        start_on_transfer_queue(steps[at / 2]);
        stow_readback_pieces pieces = {.piece_size = 7000};
        assert_ok(stow_image_create(context, &descs[at % 2], &pieces.image.image));
        assert_ok(stow_upload_image(context, &pieces.image, &(stow_upload_desc){data, .size = SIZE},
                                    NULL));
        while (pieces.offset + pieces.size < SIZE) {
            const void *bytes;
            size_t size;
            assert_ok(stow_readback_next(context, &pieces));
            flush_and_wait();
            assert_ok(stow_readback_get_data(context, pieces.piece, &bytes, &size));
            assert_memory_equal(bytes, data + pieces.offset, size);
        }
        assert_ok(stow_readback_next(context, &pieces));
        assert_ok(stow_image_destroy(context, pieces.image.image));
        close_sim();
    }
}

static void an_owner_is_one_of_the_devices_families(void **state)
{
    (void)state;
    open_sim(NULL, BY_OWN_SEMAPHORE);
    const stow_image image = make_texture(4, 1, NULL);
    const uint32_t families[] = {stow_sim_get_profile(rig.sim)->queue_family_count,
                                 VK_QUEUE_FAMILY_IGNORED};
    for (size_t at = 0; at < STW_COUNT_OF(families); at++) {
        const stow_image_region region = {.image = image,
                                          .after = {VK_IMAGE_LAYOUT_GENERAL, true, families[at]}};
        assert_refused(stow_transition_image(context, &region, NULL), INVALID_ARGUMENT,
                       "no queue of the owner's family");
    }
    assert_ok(stow_image_destroy(context, image));
    close_sim();
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(what_the_host_cannot_read_gets_no_host_barrier),
        cmocka_unit_test(what_the_host_can_read_gets_one),
        cmocka_unit_test(barriers_take_in_every_slice_of_a_volume),
        cmocka_unit_test(depth_and_stencil_are_not_copied_on_a_queue_without_graphics),
        cmocka_unit_test(a_queue_that_only_transfers_clears_buffers_with_maintenance1),
        cmocka_unit_test(a_queue_that_only_transfers_clears_no_image),
        cmocka_unit_test(a_coarse_main_queue_refuses_boxes_between_its_steps),
        cmocka_unit_test(boxes_keep_to_the_steps_across_a_resize),
        cmocka_unit_test(large_images_are_cut_at_the_main_queues_steps),
        cmocka_unit_test(an_owner_is_one_of_the_devices_families),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
