/* Fields of a descriptor still hold after the resource has been given other memory. */
#include "support/program.h"

enum {
    BUFFERS = 24
};

static VkDeviceSize alignment_of(size_t at)
{
    return (VkDeviceSize)2048 << at % 4;
}

static void assert_all_aligned(const stow_buffer *buffers)
{
    for (size_t at = 0; at < BUFFERS; at++) {
        VkDeviceMemory memory;
        VkDeviceSize offset;
        assert_true(stow_sim_get_binding(rig.sim, VK_OBJECT_TYPE_BUFFER,
                                         STOW_HANDLE(buffer_info(buffers[at]).descriptor.buffer),
                                         &memory, &offset));
        assert_int_equal(offset % alignment_of(at), 0);
    }
}

static void a_whole_buffer_is_aligned_as_asked_before_and_after_a_move(void **state)
{
    (void)state;
    stow_buffer buffers[BUFFERS];
    prepare_sim(SIM(.tuning = {SMALL_BLOCKS}), BY_OWN_SEMAPHORE);
    allow_moves();
    stow_sim_set_hooks(rig.sim, NULL);
    start_sim();
    for (size_t at = 0; at < BUFFERS; at++) {
        const stow_buffer_desc desc = {.size = 9000 + 100 * at,
                                       .usage = VK_BUFFER_USAGE_INDEX_BUFFER_BIT,
                                       .alignment = alignment_of(at)};
        add_ballast(false, false);
        assert_ok(stow_buffer_create(context, &desc, &buffers[at]));
    }
    assert_all_aligned(buffers);
    remove_ballast();
    assert_ok(stow_compact(context));
    assert_true(moves_heard >= BUFFERS / 4);
    assert_all_aligned(buffers);
    for (size_t at = 0; at < BUFFERS; at++)
        assert_ok(stow_buffer_destroy(context, buffers[at]));

    const stow_buffer_desc odd = {.size = 64, .alignment = 48};
    assert_refused(stow_buffer_create(context, &odd, buffers), INVALID_ARGUMENT, "alignment");
    close_sim();
}

static float priority_of(VkImage image)
{
    VkDeviceMemory memory;
    VkDeviceSize offset;
    stow_sim_memory_info info;
    assert_true(
        stow_sim_get_binding(rig.sim, VK_OBJECT_TYPE_IMAGE, STOW_HANDLE(image), &memory, &offset));
    assert_true(stow_sim_get_memory(rig.sim, memory, &info));
    return info.priority;
}

/* The chain is the caller's, and is gone by the time of a resize. */
static void an_image_with_memory_next_never_gets_memory_without_it(void **state)
{
    (void)state;
    open_sim(SIM(.features = STOW_FEATURE_MEMORY_PRIORITY), BY_OWN_SEMAPHORE);
    stow_texture_desc desc = {.image = {RGBA, 64, 64, .mip_count = 3}};
    desc.image.memory.memory_next = INFO(VkMemoryPriorityAllocateInfoEXT,
                                         MEMORY_PRIORITY_ALLOCATE_INFO_EXT, .priority = 0.875F);
    stow_image texture;
    assert_ok(stow_texture_create(context, &desc, &texture));
    const VkImage handle = image_info(texture).handle;
    assert_refused(stow_image_resize(context, texture, 32, 32), INVALID_ARGUMENT, "memory_next");
    assert_refused(stow_texture_set_first_mip(context, texture, 1, NULL), INVALID_ARGUMENT,
                   "memory_next");
    assert_true(image_info(texture).handle == handle);
    assert_float_equal(priority_of(handle), 0.875F, 0);
    assert_ok(stow_image_destroy(context, texture));
    close_sim();
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_whole_buffer_is_aligned_as_asked_before_and_after_a_move),
        cmocka_unit_test(an_image_with_memory_next_never_gets_memory_without_it),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
