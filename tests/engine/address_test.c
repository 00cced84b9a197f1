/* Meshes that shaders reach by address are compacted, with frames in flight. */
#include "engine/program.h"

enum {
    MESHES = 1000,
    KEPT_ONE_IN = 5,
    LARGEST = 96 * 1024,
    FRAMES = 200
};

typedef struct mesh {
    stow_buffer buffer;
    /* As the program's shaders have it. */
    VkDeviceAddress address;
} mesh;

static mesh meshes[MESHES];
static uint8_t vertices[LARGEST + MESHES];

static void refresh_address(void *moves, const stow_moved *moved)
{
    mesh *it = moved->user_data;
    assert_ok(stow_buffer_peek_address(context, it->buffer, &it->address));
    ++*(uint32_t *)moves;
}

static void assert_addresses_are_true(void)
{
    for (const mesh *it = meshes; it < meshes + MESHES; it += KEPT_ONE_IN) {
        const VkDescriptorBufferInfo range = buffer_info(it->buffer).descriptor;
        const VkDeviceAddress start = VK(GetBufferDeviceAddress)(
            device,
            INFO(VkBufferDeviceAddressInfo, BUFFER_DEVICE_ADDRESS_INFO, .buffer = range.buffer));
        assert_int_equal(it->address, start + range.offset);
    }
}

static void load_and_thin_out(bool slices)
{
    uint64_t seed = 1;
    for (size_t at = 0; at < MESHES; at++) {
        const stow_buffer_desc desc = {.size = 1024 + random_below(&seed, LARGEST - 1024),
                                       .usage = VK_BUFFER_USAGE_SHADER_DEVICE_ADDRESS_BIT,
                                       .data = vertices + at,
                                       .memory.user_data = &meshes[at]};
        assert_ok(
            (slices ? stow_slice_create : stow_buffer_create)(context, &desc, &meshes[at].buffer));
        assert_ok(stow_buffer_peek_address(context, meshes[at].buffer, &meshes[at].address));
    }
    run_frames(1);
    for (size_t at = 0; at < MESHES; at++)
        if (at % KEPT_ONE_IN)
            assert_ok(stow_buffer_destroy(context, meshes[at].buffer));
}

static void peeked_addresses_follow_compaction(void **state)
{
    (void)state;
    fill_randomly(vertices, sizeof vertices, 1);
    for (int slices = 0; slices < 2; slices++) {
        uint32_t moves = 0;
        prepare_sim(SIM(.features = STOW_FEATURE_BUFFER_DEVICE_ADDRESS), BY_OWN_SEMAPHORE);
        rig.desc.moved = refresh_address;
        rig.desc.residency_user = &moves;
        start_sim();
        load_and_thin_out(slices);
        stow_sim_hold(rig.sim, true);
        for (uint32_t number = 0; number < FRAMES; number++) {
            advance(&graphics, number >= 2);
            const stow_frame frame = begin_frame();
            assert_addresses_are_true();
            end_frame_with(frame, VK_NULL_HANDLE);
        }
        stow_sim_hold(rig.sim, false);
        run_frames(1);
        assert_true(moves > MESHES / KEPT_ONE_IN / 2);

        stow_stats stats;
        stow_get_stats(context, &stats);
        const stow_usage *geometry = &stats.domains[STOW_DOMAIN_GEOMETRY];
        assert_true(geometry->held <= geometry->live + geometry->live / 10 + STOW_MIB(8));
        for (size_t at = 0; at < MESHES; at += KEPT_ONE_IN) {
            assert_device_has(buffer_info(meshes[at].buffer).descriptor, vertices + at);
            assert_ok(stow_buffer_destroy(context, meshes[at].buffer));
        }
        VkDeviceAddress stale;
        assert_result(stow_buffer_peek_address(context, meshes[0].buffer, &stale),
                      STOW_ERROR_STALE_ID);
        assert_int_equal(stale, 0);
        close_sim();
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(peeked_addresses_follow_compaction)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
