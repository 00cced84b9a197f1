#include "resource/contents.h"
#include "support/fixture.h"

#include <math.h>

#define SAMPLER(...) (&(stow_sampler_desc){__VA_ARGS__})
#define USAGE(name) VK_IMAGE_USAGE_##name##_BIT
#define NAME_OF(type, handle)                                                                      \
    stow_sim_get_object_name(rig.sim, VK_OBJECT_TYPE_##type, STOW_HANDLE(handle))

static VkImageLayout layout_of(stow_image image, VkImageAspectFlags aspect)
{
    const stow_image_info info = image_info(image);
    return stow_sim_get_image_layout(
        rig.sim, info.handle,
        (VkImageSubresource){aspect, info.mip_count - 1, info.layer_count - 1});
}

static VkSampler sampler_of(const stow_sampler_desc *desc)
{
    VkSampler sampler;
    assert_ok(stow_sampler_get(context, desc, &sampler));
    return sampler;
}

static void contents_are_right_on_every_device(void **state)
{
    (void)state;
    const sim_rig_desc devices[] = {{0},
                                    {.profile = incoherent_profile()},
                                    {.profile_name = "unified", .api_version = VK_API_VERSION_1_0}};
    for (size_t at = 0; at < STW_COUNT_OF(devices); at++) {
        open_sim(&devices[at], BY_OWN_FENCES);
        check_textures_of_every_kind(true, true);
        check_mips_are_filtered_in_linear_light();
        check_targets_and_resizing();
        close_sim();
    }
}

static void a_new_image_rests_as_its_usage_suggests(void **state)
{
    (void)state;
    static const struct {
        VkImageUsageFlags usage;
        VkImageLayout asked, rests, sampled;
        stow_domain domain;
    } cases[] = {{0, 0, LAYOUT(SHADER_READ_ONLY_OPTIMAL), LAYOUT(SHADER_READ_ONLY_OPTIMAL),
                  STOW_DOMAIN_TEXTURE},
                 {0, LAYOUT(GENERAL), LAYOUT(GENERAL), LAYOUT(GENERAL), STOW_DOMAIN_TEXTURE},
                 {USAGE(STORAGE), 0, LAYOUT(GENERAL), LAYOUT(GENERAL), STOW_DOMAIN_TEXTURE},
                 {USAGE(TRANSFER_DST), 0, LAYOUT(GENERAL), LAYOUT(GENERAL), STOW_DOMAIN_TEXTURE},
                 {USAGE(COLOR_ATTACHMENT) | USAGE(SAMPLED), 0, LAYOUT(COLOR_ATTACHMENT_OPTIMAL),
                  LAYOUT(SHADER_READ_ONLY_OPTIMAL), STOW_DOMAIN_TARGET}};
    open_sim(NULL, BY_OWN_SEMAPHORE);
    for (size_t at = 0; at < STW_COUNT_OF(cases); at++) {
        const stow_image image =
            make_image(IMAGE(.format = RGBA, .width = 8, .height = 8, .depth = 1, .layer_count = 3,
                             .mip_count = 2, .usage = cases[at].usage, .layout = cases[at].asked));
        finish_transfers();
        assert_int_equal(layout_of(image, VK_IMAGE_ASPECT_COLOR_BIT), cases[at].rests);
        assert_int_equal(image_info(image).descriptor.imageLayout, cases[at].sampled);
        assert_int_equal(!image_info(image).view, cases[at].usage == USAGE(TRANSFER_DST));
        stow_stats stats;
        stow_get_stats(context, &stats);
        assert_int_equal(stats.domains[cases[at].domain].allocations, 1);
        assert_ok(stow_image_destroy(context, image));
        stow_collect(context);
    }
    close_sim();
}

static void targets_get_their_usage_views_and_memory(void **state)
{
    (void)state;
    open_sim(SIM(.profile_name = "mobile", .features = STOW_FEATURE_DEBUG_UTILS), BY_OWN_SEMAPHORE);
    stow_image depth;
    stow_image transient;
    assert_ok(stow_target_create(
        context,
        IMAGE(.format = VK_FORMAT_D32_SFLOAT_S8_UINT, .width = 8, .height = 8, .memory.name = "z"),
        &depth));
    assert_ok(stow_target_create(
        context,
        IMAGE(.format = RGBA, .width = 8, .height = 8, .usage = USAGE(TRANSIENT_ATTACHMENT)),
        &transient));
    finish_transfers();
    assert_int_equal(layout_of(depth, VK_IMAGE_ASPECT_STENCIL_BIT),
                     LAYOUT(DEPTH_STENCIL_ATTACHMENT_OPTIMAL));
    const stow_image_info info = image_info(depth);
    const VkSamplerAddressMode clamp = VK_SAMPLER_ADDRESS_MODE_CLAMP_TO_EDGE;
    stow_sampler_desc clamping = {.address_u = clamp, .address_v = clamp, .address_w = clamp};
    const VkSampler filtering = sampler_of(&clamping);
    clamping.filter = STOW_FILTER_NEAREST;
    assert_true(info.descriptor.sampler == filtering ||
                info.descriptor.sampler == sampler_of(&clamping));
    assert_true(info.descriptor.imageView != info.view);
    assert_string_equal(NAME_OF(IMAGE_VIEW, info.descriptor.imageView), "z");
    assert_true(image_info(transient).memory_flags & VK_MEMORY_PROPERTY_LAZILY_ALLOCATED_BIT);
    assert_int_equal(image_info(transient).usage,
                     USAGE(TRANSIENT_ATTACHMENT) | USAGE(COLOR_ATTACHMENT));
    assert_ok(stow_image_destroy(context, depth));
    assert_ok(stow_image_destroy(context, transient));
    close_sim();
}

static void views_are_shared_named_and_go_with_their_image(void **state)
{
    (void)state;
    open_sim(SIM(.features = STOW_FEATURE_DEBUG_UTILS), BY_OWN_SEMAPHORE);
    const stow_image cube =
        make_image(IMAGE(.format = RGBA, .width = 8, .height = 8, .mip_count = STOW_ALL_MIPS,
                         .kind = STOW_IMAGE_CUBE, .memory.name = "sky"));
    for (int round = 0; round < 2; round++)
        for (uint32_t at = 0; at < 24; at++)
            view_of(cube, VIEW(.first_mip = at % 4, .mip_count = 1, .first_layer = at / 4,
                               .layer_count = 1));
    assert_int_equal(LIVE(IMAGE_VIEW), 25);
    const VkImageView whole = view_of(cube, NULL);
    assert_true(whole == view_of(cube, VIEW(.mip_count = 4, .layer_count = 6,
                                            .kind = STOW_IMAGE_CUBE, .format = RGBA)));
    assert_true(whole != view_of(cube, VIEW(.kind = STOW_IMAGE_ARRAY)));
    assert_true(whole != view_of(cube, VIEW(.components.r = VK_COMPONENT_SWIZZLE_G)));
    assert_string_equal(NAME_OF(IMAGE, image_info(cube).handle), "sky");
    assert_string_equal(NAME_OF(IMAGE_VIEW, image_info(cube).view), "sky");
    assert_string_equal(NAME_OF(IMAGE_VIEW, whole), "sky");

    VkImageView view;
    assert_refused(stow_image_get_view(context, cube, VIEW(.first_mip = 4), &view),
                   INVALID_ARGUMENT, "outside");
    assert_refused(
        stow_image_get_view(context, cube, VIEW(.first_layer = 1, .layer_count = 6), &view),
        INVALID_ARGUMENT, "outside");
    assert_refused(
        stow_image_get_view(context, cube, VIEW(.layer_count = 5, .kind = STOW_IMAGE_CUBE), &view),
        INVALID_ARGUMENT, "sixes");
    assert_refused(stow_image_get_view(context, cube, VIEW(.kind = STOW_IMAGE_3D), &view),
                   INVALID_ARGUMENT, "kind");
    assert_refused(
        stow_image_get_view(context, cube, VIEW(.aspect = VK_IMAGE_ASPECT_DEPTH_BIT), &view),
        INVALID_ARGUMENT, "aspect");
    assert_refused(
        stow_image_get_view(context, cube, VIEW(.format = VK_FORMAT_R8G8B8A8_SRGB), &view),
        INVALID_ARGUMENT, "mutable_format");
    assert_ok(stow_image_destroy(context, cube));
    finish_transfers();
    stow_collect(context);
    assert_int_equal(LIVE(IMAGE_VIEW), 0);
    close_sim();
}

static void only_a_sampled_view_is_swizzled(void **state)
{
    (void)state;
    open_sim(NULL, BY_COUNTER);
    const VkComponentMapping spelt_out = {VK_COMPONENT_SWIZZLE_R, VK_COMPONENT_SWIZZLE_G,
                                          VK_COMPONENT_SWIZZLE_B, VK_COMPONENT_SWIZZLE_A};
    const stow_view_desc *swizzled = VIEW(.components.g = VK_COMPONENT_SWIZZLE_R);
    const stow_image storage = make_image(
        IMAGE(.format = RGBA, .width = 4, .usage = USAGE(STORAGE), .components = spelt_out));
    const stow_image both =
        make_image(IMAGE(.format = RGBA, .width = 4, .usage = USAGE(STORAGE) | USAGE(SAMPLED)));
    view_of(both, swizzled);
    VkImageView view;
    assert_refused(stow_image_get_view(context, storage, swizzled, &view), INVALID_ARGUMENT,
                   "swizzle");
    assert_refused(
        stow_image_get_view(context, both, VIEW(.components.b = (VkComponentSwizzle)-1), &view),
        INVALID_ARGUMENT, "unknown");
    assert_int_equal(LIVE(IMAGE_VIEW), 3);
    assert_ok(stow_image_destroy(context, storage));
    assert_ok(stow_image_destroy(context, both));
    close_sim();
}

static void a_mutable_image_takes_only_compatible_formats(void **state)
{
    (void)state;
    static const struct {
        VkFormat image, view;
        bool compatible;
    } cases[] = {{RGBA, VK_FORMAT_R8G8B8A8_SRGB, true},
                 {RGBA, VK_FORMAT_R32_UINT, true},
                 {RGBA, VK_FORMAT_R8G8_UNORM, false},
                 {RGBA, VK_FORMAT_D32_SFLOAT, false},
                 {RGBA, VK_FORMAT_G8B8G8R8_422_UNORM, false},
                 {VK_FORMAT_BC7_SRGB_BLOCK, VK_FORMAT_BC7_UNORM_BLOCK, true},
                 {VK_FORMAT_BC5_UNORM_BLOCK, VK_FORMAT_BC5_SNORM_BLOCK, true},
                 {VK_FORMAT_BC5_SNORM_BLOCK, VK_FORMAT_BC6H_UFLOAT_BLOCK, false},
                 {VK_FORMAT_BC2_SRGB_BLOCK, VK_FORMAT_BC3_UNORM_BLOCK, false}};
    open_sim(NULL, BY_COUNTER);
    for (size_t at = 0; at < STW_COUNT_OF(cases); at++) {
        const stow_image image = make_image(&(stow_image_desc){
            .format = cases[at].image, .width = 8, .height = 8, .mutable_format = true});
        VkImageView view;
        assert_result(stow_image_get_view(context, image, VIEW(.format = cases[at].view), &view),
                      cases[at].compatible ? STOW_OK : STOW_ERROR_INVALID_ARGUMENT);
        assert_ok(stow_image_destroy(context, image));
    }
    const stow_image written =
        make_image(IMAGE(.format = VK_FORMAT_R8G8B8A8_SRGB, .width = 8, .height = 8,
                         .usage = USAGE(STORAGE) | USAGE(SAMPLED), .mutable_format = true));
    view_of(written, VIEW(.format = RGBA));
    assert_ok(stow_image_destroy(context, written));
    close_sim();
}

static void samplers_are_shared_up_to_the_drivers_limit(void **state)
{
    (void)state;
    stow_sim_profile profile;
    assert_true(stow_sim_profile_builtin("discrete", &profile));
    profile.limits.max_sampler_allocation_count = 8;
    open_sim(SIM(.profile = &profile), BY_COUNTER);
    /* Without the feature, anisotropy makes no difference. */
    assert_true(sampler_of(NULL) == sampler_of(SAMPLER(.anisotropy = 16)));
    stow_image integers;
    assert_ok(stow_texture_create(
        context, &(stow_texture_desc){.image = {.format = VK_FORMAT_R32_UINT, .width = 4}},
        &integers));
    assert_true(image_info(integers).descriptor.sampler ==
                sampler_of(SAMPLER(.filter = STOW_FILTER_NEAREST)));
    assert_ok(stow_image_destroy(context, integers));
    const stow_sampler_desc others[] = {{.address_u = 1},
                                        {.address_v = 1},
                                        {.address_w = 1},
                                        {.lod_bias = 1},
                                        {.compare = VK_COMPARE_OP_LESS},
                                        {.border = 1}};
    for (size_t at = 0; at < 2 * STW_COUNT_OF(others); at++)
        sampler_of(&others[at / 2]);
    assert_int_equal(LIVE(SAMPLER), 8);

    VkSampler sampler;
    assert_refused(stow_sampler_get(context, SAMPLER(.filter = STOW_FILTER_BILINEAR), &sampler),
                   OVER_LIMIT, "maxSamplerAllocationCount");
    assert_refused(stow_sampler_get(context, SAMPLER(.anisotropy = NAN), &sampler),
                   INVALID_ARGUMENT, "anisotropy");
    assert_refused(stow_sampler_get(context, SAMPLER(.lod_bias = 1000), &sampler), INVALID_ARGUMENT,
                   "bias");
    assert_refused(stow_sampler_get(context, SAMPLER(.address_v = 9), &sampler), INVALID_ARGUMENT,
                   "unknown");
    close_sim();
}

static void a_resize_keeps_the_id_and_spares_work_in_flight(void **state)
{
    (void)state;
    open_sim(SIM(.features = STOW_FEATURE_DEBUG_UTILS), BY_SEMAPHORE);
    stow_sim_hold(rig.sim, true);
    const stow_image image = make_image(IMAGE(.format = RGBA, .width = 8, .height = 8,
                                              .memory = {.name = "scene", .user_data = &rig}));
    const VkImageView old = view_of(image, NULL);
    const stow_frame frame = begin_frame();
    const VkCommandBuffer commands = record_use(&graphics, (stow_sim_use){.view = old});
    assert_ok(stow_image_resize(context, image, 640, 480));
    assert_refused(stow_image_resize(context, image, 0, 0), INVALID_ARGUMENT, "scene");
    assert_refused(stow_image_resize(context, image, 1 << 20, 1), OVER_LIMIT, "scene");
    const stow_image_info info = image_info(image);
    assert_true(info.extent.width == 640 && info.extent.height == 480 && info.user_data == &rig);
    assert_string_equal(NAME_OF(IMAGE, info.handle), "scene");
    stow_sim_cmd_use(commands, &(stow_sim_use){.view = view_of(image, NULL)});
    queue_submit(&graphics, commands);
    assert_ok(stow_frame_end(context, frame));
    assert_int_equal(stow_collect(context), 1);
    advance(&graphics, 1);
    stow_collect(context);
    assert_true(!IS_LIVE(IMAGE_VIEW, old) && LIVE(IMAGE) == 1);
    assert_ok(stow_image_destroy(context, image));
    close_sim();
}

static void mips_come_back_after_a_window_was_tiny(void **state)
{
    (void)state;
    static const uint32_t sides[] = {256, 1, 64, 4, 1024};
    static const uint32_t chains[] = {9, 1, 7, 3, 11};
    open_sim(NULL, BY_COUNTER);
    stow_image images[3];
    assert_ok(stow_target_create(
        context, IMAGE(.format = RGBA, .width = 1, .height = 1, .mip_count = STOW_ALL_MIPS),
        &images[0]));
    images[1] = make_image(IMAGE(.format = RGBA, .width = 16, .height = 16, .mip_count = 5));
    images[2] = make_image(IMAGE(.format = RGBA, .width = 1, .height = 1));
    for (size_t at = 0; at < STW_COUNT_OF(sides); at++) {
        const uint32_t expected[] = {chains[at], chains[at] < 5 ? chains[at] : 5, 1};
        for (size_t which = 0; which < STW_COUNT_OF(images); which++) {
            assert_ok(stow_image_resize(context, images[which], sides[at], sides[at]));
            assert_int_equal(image_info(images[which]).mip_count, expected[which]);
        }
    }
    for (size_t which = 0; which < STW_COUNT_OF(images); which++)
        assert_ok(stow_image_destroy(context, images[which]));
    close_sim();
}

static void bad_descriptions_are_refused_and_leave_nothing(void **state)
{
    (void)state;
    const struct {
        const stow_image_desc *desc;
        const char *cause;
    } cases[] = {
        {IMAGE(.format = VK_FORMAT_UNDEFINED, .width = 4), "format is unknown"},
        {IMAGE(.format = RGBA, .width = 0), "width is zero"},
        {IMAGE(.format = RGBA, .width = 4, .memory.tiling = STOW_TILING_LINEAR), "optimal tiling"},
        {IMAGE(.format = RGBA, .width = 4, .memory.flags = STOW_ALLOCATION_NO_BIND), "NO_BIND"},
        {IMAGE(.format = RGBA, .width = 4, .samples = 3), "sample count"},
        {IMAGE(.format = RGBA, .width = 4, .mip_count = 4), "more mips"},
        {IMAGE(.format = RGBA, .width = 4, .height = 2, .kind = STOW_IMAGE_CUBE), "square"},
        {IMAGE(.format = RGBA, .width = 4, .height = 4, .depth = 4, .layer_count = 2), "no layers"},
        {IMAGE(.format = RGBA, .width = 4, .height = 4, .kind = STOW_IMAGE_1D), "no height"},
        {IMAGE(.format = RGBA, .width = 4, .mip_count = 2, .samples = 4), "multisampled"},
        {IMAGE(.format = RGBA, .width = 4, .layout = LAYOUT(PREINITIALIZED)), "layout"},
        {IMAGE(.format = RGBA, .width = 4, .layout = LAYOUT(COLOR_ATTACHMENT_OPTIMAL)), "layout"},
        {IMAGE(.format = RGBA, .width = 4,
               .usage = USAGE(TRANSIENT_ATTACHMENT) | USAGE(COLOR_ATTACHMENT) | USAGE(SAMPLED)),
         "transient"},
        {IMAGE(.format = VK_FORMAT_G8B8G8R8_422_UNORM, .width = 3), "even"},
        {IMAGE(.format = VK_FORMAT_G8_B8R8_2PLANE_422_UNORM, .width = 3, .height = 2), "even"},
        {IMAGE(.format = VK_FORMAT_G8_B8R8_2PLANE_420_UNORM, .width = 4, .height = 3), "even"},
        {IMAGE(.format = VK_FORMAT_G8_B8R8_2PLANE_420_UNORM, 4, 4, .mip_count = 2), "one mip"},
        {IMAGE(.format = VK_FORMAT_G8B8G8R8_422_UNORM, .width = 4, .kind = STOW_IMAGE_1D), "2D"},
        {IMAGE(.format = VK_FORMAT_G8B8G8R8_422_UNORM, .width = 4, .samples = 4), "2D"},
        {IMAGE(.format = RGBA, .width = 4, .components.a = (VkComponentSwizzle)7), "unknown"},
        {IMAGE(.format = RGBA, .width = 4, .usage = USAGE(STORAGE) | USAGE(SAMPLED),
               .components.r = VK_COMPONENT_SWIZZLE_G),
         "swizzle"},
        {IMAGE(.format = RGBA, .width = 4, .usage = USAGE(COLOR_ATTACHMENT) | USAGE(SAMPLED),
               .components.a = VK_COMPONENT_SWIZZLE_ONE),
         "swizzle"}};
    open_sim(NULL, BY_COUNTER);
    begin_frame();
    stow_image id = {1};
    for (size_t at = 0; at < STW_COUNT_OF(cases); at++)
        assert_refused(stow_image_create(context, cases[at].desc, &id), INVALID_ARGUMENT,
                       cases[at].cause);
    assert_refused(
        stow_target_create(
            context, IMAGE(.format = VK_FORMAT_BC7_UNORM_BLOCK, .width = 4, .height = 4), &id),
        UNSUPPORTED, "lacks");
    assert_refused(stow_target_create(
                       context, IMAGE(.format = VK_FORMAT_UNDEFINED, .width = 4, .height = 4), &id),
                   INVALID_ARGUMENT, "unknown");

    static const char data[64];
    stow_texture_desc texture = {
        .image = {.format = RGBA, .width = 4, .height = 4}, .data = data, .size = 63};
    assert_refused(stow_texture_create(context, &texture, &id), INVALID_ARGUMENT, "64 bytes");
    texture =
        (stow_texture_desc){.image = {.format = VK_FORMAT_BC7_UNORM_BLOCK, .width = 8, .height = 8},
                            .mips = STOW_MIPS_GENERATE,
                            .data = data,
                            .size = 64};
    assert_refused(stow_texture_create(context, &texture, &id), UNSUPPORTED, "mips");
    texture = (stow_texture_desc){.image = {.format = VK_FORMAT_R32_SFLOAT, .width = 4},
                                  .color_space = STOW_COLOR_SPACE_SRGB};
    assert_refused(stow_texture_create(context, &texture, &id), INVALID_ARGUMENT, "sRGB");
    assert_int_equal(id.id + LIVE(IMAGE) + live_allocations(), 0);
    close_sim();
}

static void bad_states_and_stale_ids_are_refused(void **state)
{
    (void)state;
    open_sim(NULL, BY_COUNTER);
    const stow_image image = make_image(IMAGE(.format = RGBA, .width = 4));
    const stow_image_state general = {.layout = LAYOUT(GENERAL)};
    assert_refused(stow_image_set_state(context, image, (stow_image_state){0}), INVALID_ARGUMENT,
                   "VK_IMAGE_LAYOUT_UNDEFINED");
    assert_refused(
        stow_image_set_state(context, image,
                             (stow_image_state){.layout = LAYOUT(COLOR_ATTACHMENT_OPTIMAL)}),
        INVALID_ARGUMENT, "VK_IMAGE_LAYOUT_COLOR_ATTACHMENT_OPTIMAL");
    assert_ok(stow_image_set_state(context, image, general));
    assert_int_equal(image_info(image).descriptor.imageLayout, general.layout);
    assert_ok(stow_image_destroy(context, image));

    stow_image_info info;
    VkImageView view;
    assert_refused(stow_image_destroy(context, image), STALE_ID, "not live");
    assert_refused(stow_image_get_info(context, image, &info), STALE_ID, "not live");
    assert_refused(stow_image_get_view(context, image, NULL, &view), STALE_ID, "not live");
    assert_refused(stow_image_resize(context, image, 1, 1), STALE_ID, "not live");
    assert_refused(stow_image_set_state(context, image, general), STALE_ID, "not live");
    assert_ok(stow_image_destroy(context, (stow_image){0}));
    close_sim();
}

static void a_declared_state_comes_before_an_unflushed_transition(void **state)
{
    (void)state;
    open_sim(NULL, BY_SEMAPHORE);
    const stow_image_state general = {VK_IMAGE_LAYOUT_GENERAL, false, 0};
    const stow_image_state sampled = {VK_IMAGE_LAYOUT_SHADER_READ_ONLY_OPTIMAL, false, 0};
    for (int cancels = 0; cancels < 2; cancels++) {
        stow_image image;
        assert_ok(
            stow_image_create(context, &(stow_image_desc){.format = RGBA, .width = 4}, &image));
        finish_transfers();
        assert_ok(stow_transition_image(
            context, &(stow_image_region){.image = image, .after = general}, NULL));
        if (cancels) {
            assert_ok(stow_flush(context,
                                 (stow_point){graphics.last.timeline, graphics.last.value + 1},
                                 &(stow_flushed){0}));
            assert_ok(stow_flush_cancel(context));
        }
        assert_ok(stow_image_set_state(context, image, sampled));
        finish_transfers();
        const stow_image_info info = image_info(image);
        assert_int_equal(info.descriptor.imageLayout, general.layout);
        assert_int_equal(
            stow_sim_get_image_layout(rig.sim, info.handle,
                                      (VkImageSubresource){VK_IMAGE_ASPECT_COLOR_BIT, 0, 0}),
            general.layout);
        assert_ok(stow_image_set_state(context, image, sampled));
        assert_int_equal(image_info(image).descriptor.imageLayout, sampled.layout);
        assert_ok(stow_image_destroy(context, image));
    }
    close_sim();
}

static PFN_vkCreateImageView drivers_create_view;
static VkComponentMapping last_components;

static VKAPI_ATTR VkResult VKAPI_CALL note_components(VkDevice handle,
                                                      const VkImageViewCreateInfo *info,
                                                      const VkAllocationCallbacks *allocator,
                                                      VkImageView *view)
{
    last_components = info->components;
    return drivers_create_view(handle, info, allocator, view);
}

static PFN_vkVoidFunction find_view_spy(void *user, const char *name)
{
    (void)user;
    return strcmp(name, "vkCreateImageView") ? NULL : (PFN_vkVoidFunction)note_components;
}

static void a_view_keeps_its_images_swizzle(void **state)
{
    (void)state;
    prepare_sim(NULL, UNTRACKED);
    drivers_create_view = vk.CreateImageView;
    rig.desc.find_function = find_view_spy;
    start_sim();
    const stow_image_desc *grey =
        IMAGE(.format = VK_FORMAT_R8_UNORM, .width = 4, .mip_count = 2, .mutable_format = true,
              .components.g = VK_COMPONENT_SWIZZLE_R);
    stow_image image;
    assert_ok(stow_image_create(context, grey, &image));
    assert_int_equal(last_components.g, VK_COMPONENT_SWIZZLE_R);
    const struct {
        stow_view_desc view;
        VkComponentSwizzle green;
    } cases[] = {{{.components.g = VK_COMPONENT_SWIZZLE_G}, VK_COMPONENT_SWIZZLE_G},
                 {{.first_mip = 1}, VK_COMPONENT_SWIZZLE_R},
                 {{.format = VK_FORMAT_R8_UINT}, VK_COMPONENT_SWIZZLE_IDENTITY},
                 {{.format = VK_FORMAT_R8_SRGB}, VK_COMPONENT_SWIZZLE_R}};
    for (size_t at = 0; at < STW_COUNT_OF(cases); at++) {
        assert_ok(stow_image_get_view(context, image, &cases[at].view, &(VkImageView){0}));
        assert_int_equal(last_components.g, cases[at].green);
    }
    assert_ok(stow_image_destroy(context, image));
    close_sim();
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(contents_are_right_on_every_device),
        cmocka_unit_test(a_new_image_rests_as_its_usage_suggests),
        cmocka_unit_test(targets_get_their_usage_views_and_memory),
        cmocka_unit_test(views_are_shared_named_and_go_with_their_image),
        cmocka_unit_test(only_a_sampled_view_is_swizzled),
        cmocka_unit_test(a_mutable_image_takes_only_compatible_formats),
        cmocka_unit_test(a_view_keeps_its_images_swizzle),
        cmocka_unit_test(samplers_are_shared_up_to_the_drivers_limit),
        cmocka_unit_test(a_resize_keeps_the_id_and_spares_work_in_flight),
        cmocka_unit_test(mips_come_back_after_a_window_was_tiny),
        cmocka_unit_test(bad_descriptions_are_refused_and_leave_nothing),
        cmocka_unit_test(bad_states_and_stale_ids_are_refused),
        cmocka_unit_test(a_declared_state_comes_before_an_unflushed_transition),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
