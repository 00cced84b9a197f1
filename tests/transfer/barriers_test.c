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

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(what_the_host_cannot_read_gets_no_host_barrier),
        cmocka_unit_test(what_the_host_can_read_gets_one),
        cmocka_unit_test(barriers_take_in_every_slice_of_a_volume),
        cmocka_unit_test(depth_and_stencil_are_not_copied_on_a_queue_without_graphics),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
