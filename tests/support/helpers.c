#include "support/fixture.h"

stow_frame begin_frame(void)
{
    stow_frame frame;
    assert_ok(stow_frame_begin(context, &frame));
    return frame;
}

stow_buffer make_buffer(VkDeviceSize size)
{
    stow_buffer buffer;
    assert_ok(stow_buffer_create(context, &(stow_buffer_desc){.size = size}, &buffer));
    return buffer;
}

stow_buffer make_slice(VkDeviceSize size)
{
    stow_buffer slice;
    assert_ok(stow_slice_create(context, &(stow_buffer_desc){.size = size}, &slice));
    return slice;
}

stow_stats stats(void)
{
    stow_stats now;
    stow_get_stats(context, &now);
    return now;
}

stow_activity activity(void)
{
    stow_activity now;
    stow_get_activity(context, &now);
    return now;
}

uint64_t live_allocations(void)
{
    return stats().total.allocations;
}

stow_buffer_info buffer_info(stow_buffer buffer)
{
    stow_buffer_info info;
    assert_ok(stow_buffer_get_info(context, buffer, &info));
    return info;
}

stow_image_info image_info(stow_image image)
{
    stow_image_info info;
    assert_ok(stow_image_get_info(context, image, &info));
    return info;
}

void fill_randomly(void *bytes, size_t size, uint64_t seed)
{
    for (size_t at = 0; at < size; at += sizeof seed) {
        random_next(&seed);
        memcpy((char *)bytes + at, &seed, size - at < sizeof seed ? size - at : sizeof seed);
    }
}

void assert_read_back(stow_readback readback, const void *expected, size_t size)
{
    const void *data;
    size_t got;
    assert_ok(stow_readback_get_data(context, readback, &data, &got));
    assert_int_equal(got, size);
    assert_memory_equal(data, expected, size);
    assert_ok(stow_readback_release(context, readback));
}

void finish_transfers(void)
{
    stow_point point;
    assert_ok(stow_submit(context, NULL, VK_NULL_HANDLE, &point));
    assert_ok(stow_point_wait(context, point, UINT64_MAX));
}

void assert_buffer_holds(stow_buffer buffer, const void *expected, size_t size)
{
    stow_readback readback;
    assert_ok(stow_readback_buffer(context, &(stow_buffer_region){.buffer = buffer}, &readback));
    finish_transfers();
    assert_read_back(readback, expected, size);
}

stow_sim_profile builtin(const char *name)
{
    stow_sim_profile profile;
    assert_true(stow_sim_profile_builtin(name, &profile));
    return profile;
}

const stow_sim_profile *incoherent_profile(void)
{
    static stow_sim_profile profile;
    assert_true(stow_sim_profile_builtin("mobile", &profile));
    for (uint32_t type = 0; type < profile.memory.memoryTypeCount; type++)
        profile.memory.memoryTypes[type].propertyFlags &=
            ~(VkMemoryPropertyFlags)VK_MEMORY_PROPERTY_HOST_COHERENT_BIT;
    return &profile;
}

stow_sim_books books(void)
{
    return stow_sim_get_books(rig.sim);
}

uint64_t calls_of(const char *function)
{
    const uint64_t count = stow_sim_get_calls(rig.sim, function);
    assert_true(count != UINT64_MAX);
    return count;
}

void set_heap(uint32_t heap, stow_sim_heap_state state)
{
    assert_ok(stow_sim_set_heap(rig.sim, heap, &state));
}

stow_sim_use use_of_buffer(stow_buffer buffer)
{
    const VkDescriptorBufferInfo range = buffer_info(buffer).descriptor;
    return (stow_sim_use){.buffer = range.buffer, .offset = range.offset, .size = range.range};
}

void assert_no_violations(void)
{
    if (stow_sim_get_violations(rig.sim, STOW_SIM_RULE_ANY))
        fail_msg("%s: %s", stow_sim_get_profile(rig.sim)->name,
                 stow_sim_get_violation_message(rig.sim, STOW_SIM_RULE_ANY));
}
