/* The bindless table's other entries: views, placeholders and samplers, and its arrays' limits. */
#include "bindless/sets.h"

#include "base/bits.h"

#define SAMPLED VK_IMAGE_USAGE_SAMPLED_BIT
#define STORAGE VK_IMAGE_USAGE_STORAGE_BIT
#define STENCIL VK_IMAGE_ASPECT_STENCIL_BIT
#define ALL_ARRAYS (STOW_BINDLESS_COMBINED | STOW_BINDLESS_SEPARATE | STOW_BINDLESS_STORAGE)

static void open_arrays(stow_bindless_arrays arrays)
{
    prepare_table(true);
    rig.desc.bindless_arrays = arrays;
    rig.desc.transfer_queue = stow_sim_get_queue(rig.sim, TRANSFER_FAMILY, 0);
    rig.desc.transfer_queue_family = TRANSFER_FAMILY;
    start_sim();
}

static uint32_t view_index_of(stow_image image, stow_view_desc view, VkImageUsageFlagBits usage)
{
    uint32_t index;
    assert_ok(stow_bindless_get_view_index(context, image, &view, usage, &index));
    assert_in_range(index, 1, CAPACITY - 1);
    return index;
}

/* Also has the frame's commands use the entry. */
static void assert_shows_view(VkCommandBuffer commands, VkDescriptorSet set, uint32_t binding,
                              uint32_t index, stow_image image, stow_view_desc desc)
{
    VkImageView view;
    assert_ok(stow_image_get_view(context, image, &desc, &view));
    assert_true(binding_of(set, binding)[index].imageView == view);
    stow_sim_cmd_use(
        commands, &(stow_sim_use){
                      .set = set, .binding = binding, .first_element = index, .element_count = 1});
}

/* A texture with a sampled view of one mip of its chain, and a storage view of its last. */
typedef struct viewed_texture {
    stow_image image;
    uint32_t side;
    uint32_t first_mip;
    uint32_t viewed_mip;
    uint32_t sampled_index;
    uint32_t storage_index;
} viewed_texture;

static void make_viewed_texture(viewed_texture *it, uint64_t *seed)
{
    *it = (viewed_texture){.side = SIDE, .viewed_mip = (uint32_t)random_below(seed, MIPS)};
    const stow_texture_desc desc = {.image = {RGBA, SIDE, SIDE, .layer_count = LAYERS,
                                              .mip_count = MIPS, .usage = STORAGE,
                                              .memory.flags = STOW_ALLOCATION_MOVABLE},
                                    .data = chain,
                                    .size = offset_of_mip(MIPS)};
    assert_ok(stow_texture_create(context, &desc, &it->image));
    it->sampled_index = view_index_of(
        it->image, (stow_view_desc){.first_mip = it->viewed_mip, .mip_count = 1, .first_layer = 1},
        SAMPLED);
    it->storage_index = view_index_of(it->image, (stow_view_desc){.first_mip = MIPS - 1}, STORAGE);
}

static void use_viewed_texture(VkCommandBuffer commands, VkDescriptorSet set,
                               const viewed_texture *it)
{
    const uint32_t last = image_info(it->image).mip_count - 1;
    const stow_view_desc sampled = {
        .first_mip = (uint32_t)stw_min(stw_excess(it->viewed_mip, it->first_mip), last),
        .mip_count = 1,
        .first_layer = 1};
    assert_shows_view(commands, set, 0, it->sampled_index, it->image, sampled);
    assert_shows_view(commands, set, 1, it->sampled_index, it->image, sampled);
    assert_shows_view(commands, set, 3, it->storage_index, it->image,
                      (stow_view_desc){.first_mip = last});
}

static void change_viewed_texture(viewed_texture *it, uint64_t *seed)
{
    const uint64_t change = random_below(seed, 60);
    const uint32_t mip = (uint32_t)random_below(seed, MIPS);
    if (change == 0) {
        assert_ok(stow_image_destroy(context, it->image));
        it->image.id = 0;
    } else if (change == 1) {
        it->side = SIDE >> mip % 3;
        it->first_mip = 0;
        assert_ok(stow_image_resize(context, it->image, it->side, it->side));
    } else if (change < 5 && it->side == SIDE) {
        assert_ok(set_first_mip(it->image, it->first_mip, mip));
        it->first_mip = mip;
    }
}

static void indices_of_views_follow_moves_mips_and_sizes(void **state)
{
    (void)state;
    viewed_texture textures[40] = {0};
    uint64_t seed = 2;
    open_arrays(ALL_ARRAYS);
    stow_sim_hold(rig.sim, true);
    for (uint32_t number = 0; number < 200; number++) {
        const stow_frame frame = begin_frame();
        const VkCommandBuffer commands = queue_record(&graphics);
        const VkDescriptorSet set = set_of(frame);
        for (viewed_texture *it = textures; it < textures + STW_COUNT_OF(textures); it++) {
            if (!it->image.id && number % 50 < 5)
                make_viewed_texture(it, &seed);
            if (!it->image.id)
                continue;
            use_viewed_texture(commands, set, it);
            change_viewed_texture(it, &seed);
        }
        finish_frame(frame, commands);
    }
    assert_true(stats().compacted_bytes);
    for (size_t at = 0; at < STW_COUNT_OF(textures); at++)
        assert_ok(stow_image_destroy(context, textures[at].image));
    close_scene();
}

static void a_view_that_cannot_be_made_again_leaves_the_texture_as_it_was(void **state)
{
    (void)state;
    viewed_texture it;
    open_arrays(ALL_ARRAYS);
    make_viewed_texture(&it, &(uint64_t){1});
    /* The first view is the image's own. */
    for (uint64_t nth = 2; nth <= 3; nth++) {
        assert_ok(
            stow_sim_fail(rig.sim, &(stow_sim_fault){.function = "vkCreateImageView", .nth = nth}));
        assert_refused(set_first_mip(it.image, 0, 2), OUT_OF_DEVICE_MEMORY, "vkCreateImageView");
        const stow_frame frame = begin_frame();
        const VkCommandBuffer commands = queue_record(&graphics);
        use_viewed_texture(commands, set_of(frame), &it);
        finish_frame(frame, commands);
    }
    assert_ok(stow_image_destroy(context, it.image));
    close_scene();
}

static stow_result try_loading(stow_image placeholder, bool with_data, stow_image *texture)
{
    const stow_texture_desc desc = {.image = {RGBA, SIDE, SIDE, .layer_count = LAYERS},
                                    .data = with_data ? chain : NULL,
                                    .size = with_data ? offset_of_mip(1) : 0,
                                    .upload_flags = STOW_UPLOAD_BACKGROUND,
                                    .placeholder = placeholder};
    return stow_texture_create(context, &desc, texture);
}

/* Runs a frame that samples the texture, while the transfer queue stands still. Gives the view. */
static VkImageView sample_in_a_frame(stow_image texture)
{
    const stow_frame frame = begin_frame();
    const VkCommandBuffer commands = queue_record(&graphics);
    const VkDescriptorSet set = set_of(frame);
    sample(commands, set, index_of(texture));
    finish_frame(frame, commands);
    return contents_of(set)[index_of(texture)].imageView;
}

static void a_placeholder_is_shown_until_the_texture_has_arrived(void **state)
{
    (void)state;
    open_arrays(0);
    const stow_image grey = make_texture(0);
    stow_sim_hold(rig.sim, true);
    const stow_frame open = begin_frame();
    const VkDescriptorSet early = set_of(open);
    stow_image loading;
    assert_ok(try_loading(grey, true, &loading));
    assert_true(contents_of(early)[index_of(loading)].imageView == image_info(grey).view);
    finish_frame(open, VK_NULL_HANDLE);

    /* The placeholder gets another image, and then loses its id. */
    assert_ok(set_first_mip(grey, 0, 1));
    const VkImageView shown = image_info(grey).view;
    assert_true(sample_in_a_frame(loading) == shown);
    assert_ok(stow_image_destroy(context, grey));
    for (int round = 0; round < 8; round++)
        assert_true(sample_in_a_frame(loading) == shown && IS_LIVE(IMAGE_VIEW, shown));

    stow_sim_advance(rig.sim, rig.desc.transfer_queue, 8);
    for (int round = 0; round < 12; round++)
        sample_in_a_frame(loading);
    assert_true(sample_in_a_frame(loading) == image_info(loading).view);
    assert_false(IS_LIVE(IMAGE_VIEW, shown));
    assert_ok(stow_image_destroy(context, loading));
    close_scene();
}

static void a_texture_without_data_shows_its_placeholder_until_told(void **state)
{
    (void)state;
    open_arrays(0);
    const stow_image grey = make_texture(0);
    stow_image textures[3];
    for (size_t at = 0; at < STW_COUNT_OF(textures); at++)
        assert_ok(try_loading(grey, false, &textures[at]));
    const stow_upload_desc data = {.data = chain, .size = offset_of_mip(1)};
    assert_ok(stow_upload_image(context, &(stow_image_region){.image = textures[0]}, &data, NULL));
    assert_true(sample_in_a_frame(textures[0]) == image_info(grey).view);
    assert_ok(stow_bindless_end_placeholder(context, textures[0]));
    assert_true(sample_in_a_frame(textures[0]) == image_info(textures[0]).view);
    assert_true(sample_in_a_frame(textures[2]) == image_info(grey).view);

    stow_image refused;
    const uint64_t live = live_allocations();
    assert_refused(try_loading(textures[1], false, &refused), INVALID_STATE,
                   "itself still loading");
    assert_refused(
        stow_texture_create(context,
                            &(stow_texture_desc){.image = {RGBA, .width = 4}, .placeholder = grey},
                            &refused),
        INVALID_ARGUMENT, "its texture's kind");
    finish_work();
    stow_collect(context);
    assert_int_equal(live_allocations(), live);
    /* The context ends with loads that only its own clean-up can end. */
    assert_ok(stow_image_destroy(context, grey));
    assert_refused(try_loading(grey, false, &refused), STALE_ID, "not live");
    assert_int_equal(refused.id, 0);
    for (size_t at = 0; at < STW_COUNT_OF(textures); at++)
        assert_ok(stow_image_destroy(context, textures[at]));
    close_sim();
}

static void a_texture_can_be_a_placeholder_as_soon_as_it_has_arrived(void **state)
{
    (void)state;
    for (int with_data = 0; with_data < 2; with_data++) {
        open_arrays(0);
        const stow_image grey = make_texture(0);
        stow_image preview;
        assert_ok(try_loading(grey, with_data, &preview));
        if (!with_data)
            assert_ok(stow_bindless_end_placeholder(context, preview));
        assert_ok(stow_image_destroy(context, grey));
        finish_work();
        finish_work();
        assert_true(stow_point_reached(context, image_info(preview).ticket));

        stow_image whole;
        assert_ok(try_loading(preview, false, &whole));
        assert_true(sample_in_a_frame(whole) == image_info(preview).view);
        assert_true(sample_in_a_frame(preview) == image_info(preview).view);
        assert_ok(stow_image_destroy(context, preview));
        assert_ok(stow_image_destroy(context, whole));
        close_scene();
    }
}

static void a_destroyed_placeholder_lets_its_pool_be_destroyed(void **state)
{
    (void)state;
    open_arrays(0);
    stow_pool pool;
    assert_ok(stow_pool_create(context, &(stow_pool_desc){.domain = STOW_DOMAIN_TEXTURE}, &pool));
    const stow_texture_desc desc = {
        .image = {RGBA, SIDE, SIDE, .layer_count = LAYERS, .memory.pool = pool}};
    stow_image grey;
    stow_image loading;
    assert_ok(stow_texture_create(context, &desc, &grey));
    assert_ok(try_loading(grey, false, &loading));
    const VkImageView shown = image_info(grey).view;
    assert_ok(stow_image_destroy(context, grey));
    assert_ok(stow_pool_destroy(context, pool));
    assert_ok(stow_compact(context));
    for (int round = 0; round < 8; round++)
        assert_true(sample_in_a_frame(loading) == shown && IS_LIVE(IMAGE_VIEW, shown));

    assert_ok(stow_bindless_end_placeholder(context, loading));
    for (int round = 0; round < 8; round++)
        sample_in_a_frame(loading);
    assert_false(IS_LIVE(IMAGE_VIEW, shown));
    assert_ok(stow_image_destroy(context, loading));
    close_scene();
}

/* It goes only when the program says so, so waiting for its memory could be for ever. */
static void a_destroyed_placeholder_is_no_room_to_wait_for(void **state)
{
    (void)state;
    open_arrays(0);
    const stow_texture_desc desc = {
        .image = {RGBA, SIDE, SIDE, .layer_count = LAYERS, .memory.category = 1}};
    assert_ok(stow_set_category_cap(context, 1, offset_of_mip(1) * 3 / 2));
    stow_image grey;
    stow_image loading;
    stow_image another;
    assert_ok(stow_texture_create(context, &desc, &grey));
    assert_ok(try_loading(grey, false, &loading));
    assert_ok(stow_image_destroy(context, grey));
    assert_refused(stow_texture_create(context, &desc, &another), OVER_CAP, "category 1");

    assert_ok(stow_bindless_end_placeholder(context, loading));
    for (int round = 0; round < 8; round++)
        sample_in_a_frame(loading);
    assert_ok(stow_texture_create(context, &desc, &another));
    assert_ok(stow_image_destroy(context, another));
    assert_ok(stow_image_destroy(context, loading));
    close_scene();
}

static stow_result take_an_index(int way, stow_image *image)
{
    const stow_texture_desc desc = {.image = {RGBA, .width = 1, .usage = STORAGE},
                                    .bindless = way == 0};
    uint32_t index;
    stow_result result = stow_texture_create(context, &desc, image);
    if (way == 1)
        result = stow_bindless_get_index(context, *image, &index);
    if (way == 2)
        result = stow_bindless_get_view_index(context, *image, NULL, STORAGE, &index);
    return result;
}

static void a_full_array_takes_back_what_finished_frames_destroyed(void **state)
{
    (void)state;
    for (int way = 0; way < 3; way++) {
        open_arrays(ALL_ARRAYS);
        stow_image images[CAPACITY - 1];
        for (int level = 0; level < 2; level++) {
            for (size_t at = 0; at < STW_COUNT_OF(images); at++)
                assert_ok(take_an_index(way, &images[at]));
            const stow_frame frame = begin_frame();
            for (size_t at = 0; at < STW_COUNT_OF(images); at++)
                assert_ok(stow_image_destroy(context, images[at]));
            finish_frame(frame, VK_NULL_HANDLE);
            assert_ok(stow_point_wait(context, frame.done, UINT64_MAX));
        }
        close_scene();
    }
}

static void samplers_have_indices_and_misused_arrays_are_refused(void **state)
{
    (void)state;
    uint32_t index;
    uint32_t other;
    open_arrays(0);
    stow_image texture = make_texture(0);
    assert_refused(stow_bindless_get_sampler_index(context, NULL, &index), INVALID_STATE,
                   "STOW_BINDLESS_SEPARATE");
    assert_refused(stow_bindless_get_view_index(context, texture, NULL, STORAGE, &index),
                   INVALID_ARGUMENT, "lacks that usage");
    assert_refused(stow_bindless_get_view_index(context, texture, NULL, SAMPLED | STORAGE, &index),
                   INVALID_ARGUMENT, "SAMPLED or STORAGE");
    assert_refused(stow_bindless_get_view_index(
                       context, texture, &(stow_view_desc){.first_mip = MIPS}, SAMPLED, &index),
                   INVALID_ARGUMENT, "mips lie outside");
    assert_refused(stow_bindless_get_view_index(
                       context, texture, &(stow_view_desc){.first_layer = LAYERS}, SAMPLED, &index),
                   INVALID_ARGUMENT, "layers lie outside");
    assert_int_equal(view_index_of(texture, (stow_view_desc){.first_mip = 1}, SAMPLED),
                     view_index_of(texture, (stow_view_desc){.first_mip = 1}, SAMPLED));
    assert_ok(stow_image_destroy(context, texture));
    const stow_texture_desc volume = {
        .image = {RGBA, 4, 4, 4, .flags = VK_IMAGE_CREATE_2D_ARRAY_COMPATIBLE_BIT}};
    assert_ok(stow_texture_create(context, &volume, &texture));
    assert_refused(stow_bindless_get_view_index(
                       context, texture, &(stow_view_desc){.kind = STOW_IMAGE_2D}, SAMPLED, &index),
                   INVALID_ARGUMENT, "2D_VIEW_COMPATIBLE");
    assert_ok(stow_image_destroy(context, texture));
    close_scene();

    open_arrays(STOW_BINDLESS_SEPARATE);
    const stow_sampler_desc nearest = {.filter = STOW_FILTER_NEAREST};
    const stow_frame frame = begin_frame();
    const VkDescriptorSet set = set_of(frame);
    assert_ok(stow_bindless_get_sampler_index(context, NULL, &other));
    assert_ok(stow_bindless_get_sampler_index(context, &nearest, &index));
    assert_int_not_equal(index, other);
    assert_ok(stow_bindless_get_sampler_index(context, &nearest, &other));
    assert_int_equal(index, other);
    VkSampler sampler;
    assert_ok(stow_sampler_get(context, &nearest, &sampler));
    assert_true(binding_of(set, 2)[index].sampler == sampler);
    /* With samplers apart, an image needs none of its own. */
    assert_ok(stow_image_create(context, &(stow_image_desc){RGBA, 4, .usage = SAMPLED | STORAGE},
                                &texture));
    index = index_of(texture);
    assert_true(binding_of(set, 1)[index].imageView == image_info(texture).view);
    assert_refused(stow_bindless_get_view_index(context, texture, NULL, STORAGE, &index),
                   INVALID_STATE, "STOW_BINDLESS_STORAGE");
    assert_ok(stow_image_destroy(context, texture));
    finish_frame(frame, VK_NULL_HANDLE);
    close_scene();
}

static VkSampler sampler_at(uint32_t index)
{
    const stow_frame frame = begin_frame();
    const VkSampler sampler = contents_of(set_of(frame))[index].sampler;
    finish_frame(frame, VK_NULL_HANDLE);
    return sampler;
}

static void a_view_of_integers_or_of_stencil_is_not_filtered(void **state)
{
    (void)state;
    const struct {
        VkFormat format;
        VkCompareOp compare;
        stow_view_desc view;
        bool keeps_sampler;
    } cases[] = {{RGBA, 0, {.format = VK_FORMAT_R32_UINT}, false},
                 {RGBA, 0, {.format = VK_FORMAT_R8G8B8A8_SRGB}, true},
                 {VK_FORMAT_D32_SFLOAT_S8_UINT, VK_COMPARE_OP_LESS, {.aspect = STENCIL}, false},
                 {VK_FORMAT_D32_SFLOAT_S8_UINT, VK_COMPARE_OP_LESS, {0}, true}};
    open_arrays(0);
    const VkSamplerAddressMode mirror = VK_SAMPLER_ADDRESS_MODE_MIRRORED_REPEAT;
    const stow_sampler_desc nearest = {.filter = STOW_FILTER_NEAREST, .address_u = mirror};
    for (size_t at = 0; at < STW_COUNT_OF(cases); at++) {
        const stow_texture_desc desc = {
            .image = {cases[at].format, SIDE, SIDE, .mutable_format = cases[at].view.format},
            .sampler = {.address_u = mirror, .compare = cases[at].compare}};
        stow_image texture;
        VkSampler expected;
        assert_ok(stow_texture_create(context, &desc, &texture));
        assert_ok(stow_sampler_get(context, cases[at].keeps_sampler ? &desc.sampler : &nearest,
                                   &expected));
        const uint32_t index = view_index_of(texture, cases[at].view, SAMPLED);
        assert_true(sampler_at(index) == expected);
        assert_ok(stow_image_resize(context, texture, 8, 8));
        assert_true(sampler_at(index) == expected);
        assert_ok(stow_image_destroy(context, texture));
    }
    close_scene();
}

static void stencil_is_sampled_in_the_layout_that_it_rests_in(void **state)
{
    (void)state;
    open_arrays(0);
    const VkImageLayout layout = VK_IMAGE_LAYOUT_STENCIL_READ_ONLY_OPTIMAL;
    const stow_image_desc desc = {VK_FORMAT_S8_UINT, SIDE, SIDE, .layout = layout};
    stow_image mask;
    assert_ok(stow_target_create(context, &desc, &mask));
    assert_int_equal(image_info(mask).descriptor.imageLayout, layout);
    sample_in_a_frame(mask);
    assert_ok(stow_image_destroy(context, mask));
    close_scene();
}

static void open_with_limits(stow_bindless_arrays arrays, stow_sim_descriptor_limits limits)
{
    prepare_sim(SIM(.features = STOW_FEATURE_DESCRIPTOR_INDEXING, .descriptor_limits = limits),
                BY_SEMAPHORE);
    rig.desc.bindless_arrays = arrays;
    start_sim();
}

/* How many views of this usage get an index. The simulated device judges the layout. */
static uint32_t count_indices(stow_bindless_arrays arrays, stow_sim_descriptor_limits limits,
                              VkImageUsageFlagBits usage)
{
    stow_image images[160];
    uint32_t image_count = 0;
    uint32_t count = 0;
    open_with_limits(arrays, limits);
    for (stow_result result = STOW_OK; result != STOW_ERROR_OVER_LIMIT;
         count += result == STOW_OK) {
        const stow_texture_desc desc = {.image = {RGBA, 1, .layer_count = 256, .usage = STORAGE}};
        const stow_view_desc view = {.first_layer = count % 256};
        if (!view.first_layer)
            assert_ok(stow_texture_create(context, &desc, &images[image_count++]));
        result = stow_bindless_get_view_index(context, images[image_count - 1], &view, usage,
                                              &(uint32_t){0});
        assert_true(result == STOW_OK || result == STOW_ERROR_OVER_LIMIT);
    }
    const stow_frame frame = begin_frame();
    set_of(frame);
    finish_frame(frame, VK_NULL_HANDLE);
    while (image_count)
        assert_ok(stow_image_destroy(context, images[--image_count]));
    close_sim();
    return count;
}

#define LIMITS(...) ((stow_sim_descriptor_limits){__VA_ARGS__})

static void the_arrays_are_as_long_as_every_limit_allows(void **state)
{
    (void)state;
    const stow_sim_descriptor_limits moltenvk = {.samplers = 1024};
    assert_int_equal(count_indices(0, moltenvk, SAMPLED), 895);
    assert_int_equal(count_indices(STOW_BINDLESS_SEPARATE, moltenvk, SAMPLED), 32767);
    assert_int_equal(count_indices(ALL_ARRAYS, moltenvk, SAMPLED), 671);
    assert_int_equal(count_indices(ALL_ARRAYS, LIMITS(.sampled_images = 800), SAMPLED), 349);
    assert_int_equal(count_indices(ALL_ARRAYS, LIMITS(.storage_images = 8), STORAGE), 6);
    assert_in_range(
        count_indices(STOW_BINDLESS_STORAGE, LIMITS(.per_stage_resources = 800), STORAGE), 300,
        400);
    assert_in_range(count_indices(0, LIMITS(.per_set = 1000), SAMPLED), 870, 999);
    assert_in_range(count_indices(0, LIMITS(.in_all_pools = 4000), SAMPLED), 760, 874);

    VkDescriptorSetLayout layout;
    open_with_limits(0, LIMITS(.per_set = 1));
    assert_refused(stow_bindless_get_layout(context, &layout), UNSUPPORTED, "no room");
    close_sim();

    open_with_limits(0, LIMITS(.in_all_pools = 4000));
    stow_sim_hold(rig.sim, true);
    stow_result result = STOW_OK;
    for (int number = 0; number < 8 && result == STOW_OK; number++) {
        const stow_frame frame = begin_frame();
        result = stow_bindless_get_set(context, frame, &(VkDescriptorSet){0});
        queue_submit(&graphics, VK_NULL_HANDLE);
        assert_ok(stow_frame_end(context, frame));
    }
    assert_result(result, STOW_ERROR_OVER_LIMIT);
    assert_logged(&rig.host, "InAllPools");
    assert_in_range(LIVE(DESCRIPTOR_SET), 4, 5);
    close_sim();
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(indices_of_views_follow_moves_mips_and_sizes),
        cmocka_unit_test(a_view_that_cannot_be_made_again_leaves_the_texture_as_it_was),
        cmocka_unit_test(a_placeholder_is_shown_until_the_texture_has_arrived),
        cmocka_unit_test(a_texture_without_data_shows_its_placeholder_until_told),
        cmocka_unit_test(a_texture_can_be_a_placeholder_as_soon_as_it_has_arrived),
        cmocka_unit_test(a_destroyed_placeholder_lets_its_pool_be_destroyed),
        cmocka_unit_test(a_destroyed_placeholder_is_no_room_to_wait_for),
        cmocka_unit_test(a_full_array_takes_back_what_finished_frames_destroyed),
        cmocka_unit_test(samplers_have_indices_and_misused_arrays_are_refused),
        cmocka_unit_test(a_view_of_integers_or_of_stencil_is_not_filtered),
        cmocka_unit_test(stencil_is_sampled_in_the_layout_that_it_rests_in),
        cmocka_unit_test(the_arrays_are_as_long_as_every_limit_allows),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
