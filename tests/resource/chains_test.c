/* Flags and pNext chains, judged by the create-infos that the simulated driver is given. */
#include "resource/contents.h"
#include "support/program.h"
#include "vulkan/chain.h"

#define SAMPLER(...) (&(stow_sampler_desc){__VA_ARGS__})
#define FLAG(name) VK_IMAGE_CREATE_##name##_BIT
#define FORMATS(...)                                                                               \
    INFO(VkImageFormatListCreateInfo, IMAGE_FORMAT_LIST_CREATE_INFO,                               \
         .viewFormatCount = sizeof((VkFormat[]){__VA_ARGS__}) / sizeof(VkFormat),                  \
         .pViewFormats = (VkFormat[]){__VA_ARGS__})
#define REDUCTION(mode, ...)                                                                       \
    INFO(VkSamplerReductionModeCreateInfo, SAMPLER_REDUCTION_MODE_CREATE_INFO,                     \
         .reductionMode = VK_SAMPLER_REDUCTION_MODE_##mode, __VA_ARGS__)
#define MIN_LOD(lod)                                                                               \
    INFO(VkImageViewMinLodCreateInfoEXT, IMAGE_VIEW_MIN_LOD_CREATE_INFO_EXT, .minLod = (lod))
#define SRGB VK_FORMAT_R8G8B8A8_SRGB
#define BC1 VK_FORMAT_BC1_RGBA_UNORM_BLOCK

/* Stands for a struct of an extension that is newer than Stowage. */
static const VkBaseInStructure future = {.sType = (VkStructureType)1000999000};

/* What the driver was last given. Pointers in these are not followed afterwards. */
static struct {
    VkImageCreateFlags volume_flags;
    VkFormat volume_formats[2];
    uint32_t volumes;
    uint32_t marked_buffers;
    uint32_t future_structs;
    VkImageViewCreateInfo view;
    float view_min_lod;
    VkSamplerYcbcrConversion view_conversion;
    VkSamplerCreateInfo sampler;
    VkSamplerYcbcrConversion sampler_conversion;
} seen;

static VkSamplerYcbcrConversion conversion_in(const void *chain)
{
    const VkSamplerYcbcrConversionInfo *found =
        stw_find_in_chain(chain, VK_STRUCTURE_TYPE_SAMPLER_YCBCR_CONVERSION_INFO);
    return found ? found->conversion : VK_NULL_HANDLE;
}

static VKAPI_ATTR VkResult VKAPI_CALL note_image(VkDevice owner, const VkImageCreateInfo *info,
                                                 const VkAllocationCallbacks *allocator,
                                                 VkImage *image)
{
    const VkImageFormatListCreateInfo *list =
        stw_find_in_chain(info->pNext, VK_STRUCTURE_TYPE_IMAGE_FORMAT_LIST_CREATE_INFO);
    if (info->imageType == VK_IMAGE_TYPE_3D && list) {
        seen.volumes++;
        seen.volume_flags = info->flags;
        assert_int_equal(list->viewFormatCount, 2);
        memcpy(seen.volume_formats, list->pViewFormats, sizeof seen.volume_formats);
    }
    seen.future_structs += stw_find_in_chain(info->pNext, future.sType) != NULL;
    return vk.CreateImage(owner, info, allocator, image);
}

static VKAPI_ATTR VkResult VKAPI_CALL note_buffer(VkDevice owner, const VkBufferCreateInfo *info,
                                                  const VkAllocationCallbacks *allocator,
                                                  VkBuffer *buffer)
{
    seen.marked_buffers +=
        info->flags == VK_BUFFER_CREATE_DESCRIPTOR_BUFFER_CAPTURE_REPLAY_BIT_EXT &&
        stw_find_in_chain(info->pNext, VK_STRUCTURE_TYPE_EXTERNAL_MEMORY_BUFFER_CREATE_INFO);
    seen.future_structs += stw_find_in_chain(info->pNext, future.sType) != NULL;
    return vk.CreateBuffer(owner, info, allocator, buffer);
}

static VKAPI_ATTR VkResult VKAPI_CALL note_view(VkDevice owner, const VkImageViewCreateInfo *info,
                                                const VkAllocationCallbacks *allocator,
                                                VkImageView *view)
{
    const VkImageViewMinLodCreateInfoEXT *lod =
        stw_find_in_chain(info->pNext, VK_STRUCTURE_TYPE_IMAGE_VIEW_MIN_LOD_CREATE_INFO_EXT);
    seen.view = *info;
    seen.view_min_lod = lod ? lod->minLod : 0;
    seen.view_conversion = conversion_in(info->pNext);
    return vk.CreateImageView(owner, info, allocator, view);
}

static VKAPI_ATTR VkResult VKAPI_CALL note_sampler(VkDevice owner, const VkSamplerCreateInfo *info,
                                                   const VkAllocationCallbacks *allocator,
                                                   VkSampler *sampler)
{
    seen.sampler = *info;
    seen.sampler_conversion = conversion_in(info->pNext);
    return vk.CreateSampler(owner, info, allocator, sampler);
}

static PFN_vkVoidFunction find_spy(void *user, const char *name)
{
    (void)user;
    if (strcmp(name, "vkCreateImage") == 0)
        return (PFN_vkVoidFunction)note_image;
    if (strcmp(name, "vkCreateBuffer") == 0)
        return (PFN_vkVoidFunction)note_buffer;
    if (strcmp(name, "vkCreateImageView") == 0)
        return (PFN_vkVoidFunction)note_view;
    if (strcmp(name, "vkCreateSampler") == 0)
        return (PFN_vkVoidFunction)note_sampler;
    return NULL;
}

static void open_spied_sim(void)
{
    memset(&seen, 0, sizeof seen);
    prepare_sim(SIM(.tuning = {SMALL_BLOCKS}), BY_OWN_SEMAPHORE);
    allow_moves();
    rig.desc.find_function = find_spy;
    start_sim();
}

/* Leaves a resource that was made after add_ballast(for_image) with reason to move. */
static void invite_a_move(bool for_image)
{
    add_ballast(for_image, false);
    const stow_buffer_desc stays = {.size = QUARTER,
                                    .usage = VK_BUFFER_USAGE_VERTEX_BUFFER_BIT,
                                    .memory.flags = STOW_ALLOCATION_MOVABLE};
    stow_buffer buffers[2] = {0};
    stow_image images[2] = {0};
    for (size_t at = 0; at < 2; at++) {
        if (for_image)
            images[at] = make_texture(1, 1, NULL);
        else
            assert_ok(stow_buffer_create(context, &stays, &buffers[at]));
    }
    remove_ballast();
    assert_ok(stow_compact(context));
    for (size_t at = 0; at < 2; at++) {
        assert_ok(stow_image_destroy(context, images[at]));
        assert_ok(stow_buffer_destroy(context, buffers[at]));
    }
}

static void assert_volume_was_made(uint32_t times)
{
    assert_int_equal(seen.volumes, times);
    assert_int_equal(seen.volume_flags,
                     FLAG(2D_ARRAY_COMPATIBLE) | FLAG(MUTABLE_FORMAT) | FLAG(EXTENDED_USAGE));
    assert_memory_equal(seen.volume_formats, ((VkFormat[]){RGBA, SRGB}),
                        sizeof seen.volume_formats);
}

static void an_image_keeps_both_through_a_move_a_mip_change_and_a_resize(void **state)
{
    (void)state;
    open_spied_sim();
    VkFormat formats[] = {RGBA, SRGB};
    VkImageFormatListCreateInfo *list =
        INFO(VkImageFormatListCreateInfo, IMAGE_FORMAT_LIST_CREATE_INFO, .viewFormatCount = 2,
             .pViewFormats = formats);
    add_ballast(true, false);
    const stow_image volume =
        make_image(IMAGE(.format = RGBA, .width = 8, .height = 8, .depth = 8, .mip_count = 3,
                         .flags = FLAG(2D_ARRAY_COMPATIBLE), .next = list));
    assert_volume_was_made(1);
    memset(formats, 0xFF, sizeof formats);
    memset(list, 0xFF, sizeof *list);

    const VkImage first = image_info(volume).handle;
    invite_a_move(true);
    assert_true(image_info(volume).handle != first);
    assert_volume_was_made(2);
    assert_ok(stow_texture_set_first_mip(context, volume, 1, NULL));
    assert_volume_was_made(3);
    assert_ok(stow_image_resize(context, volume, 16, 16));
    assert_volume_was_made(4);

    view_of(volume, VIEW(.kind = STOW_IMAGE_ARRAY, .first_layer = 1, .format = SRGB));
    assert_int_equal(seen.view.viewType, VK_IMAGE_VIEW_TYPE_2D_ARRAY);
    assert_memory_equal(&seen.view.subresourceRange,
                        (&(VkImageSubresourceRange){COLOR, 0, 1, 1, 7}),
                        sizeof(VkImageSubresourceRange));
    assert_ok(stow_image_destroy(context, volume));
    close_sim();
}

static void a_buffer_keeps_both_through_a_move_and_a_resize(void **state)
{
    (void)state;
    for (int slice = 0; slice < 2; slice++) {
        open_spied_sim();
        VkExternalMemoryBufferCreateInfo *external = INFO(
            VkExternalMemoryBufferCreateInfo, EXTERNAL_MEMORY_BUFFER_CREATE_INFO, .handleTypes = 0);
        const stow_buffer_desc desc = {
            .size = 4,
            .usage = VK_BUFFER_USAGE_VERTEX_BUFFER_BIT,
            .data = "abcd",
            .flags = VK_BUFFER_CREATE_DESCRIPTOR_BUFFER_CAPTURE_REPLAY_BIT_EXT,
            .next = external};
        stow_buffer buffer;
        add_ballast(false, false);
        assert_ok((slice ? stow_slice_create : stow_buffer_create)(context, &desc, &buffer));
        memset(external, 0xFF, sizeof *external);
        assert_int_equal(seen.marked_buffers, 1);
        invite_a_move(false);
        assert_int_equal(seen.marked_buffers, 2);
        assert_ok(stow_buffer_resize(context, buffer, 8));
        assert_ok(stow_buffer_resize(context, buffer, 4));
        assert_int_equal(seen.marked_buffers, 4);
        assert_buffer_holds(buffer, "abcd", 4);
        assert_ok(stow_buffer_destroy(context, buffer));
        close_sim();
    }
}

static void an_unknown_struct_reaches_the_driver_once_and_pins(void **state)
{
    (void)state;
    open_spied_sim();
    VkImageFormatListCreateInfo *list = FORMATS(RGBA, SRGB);
    list->pNext = &future;
    add_ballast(true, false);
    const stow_image image =
        make_image(IMAGE(.format = RGBA, .width = 4, .mip_count = 2, .next = list,
                         .memory.flags = STOW_ALLOCATION_MOVABLE));
    memset(list, 0xFF, sizeof *list);
    const VkImage handle = image_info(image).handle;
    invite_a_move(true);
    assert_refused(stow_image_resize(context, image, 8, 8), INVALID_ARGUMENT, "unknown struct");
    assert_refused(stow_texture_set_first_mip(context, image, 1, NULL), INVALID_ARGUMENT,
                   "unknown struct");
    assert_true(image_info(image).handle == handle);
    assert_refused(
        stow_image_get_view(context, image, VIEW(.format = VK_FORMAT_R32_UINT), &(VkImageView){0}),
        INVALID_ARGUMENT, "format list");

    stow_buffer buffer;
    add_ballast(false, false);
    assert_ok(stow_buffer_create(
        context, BUFFER(.size = 4, .usage = VK_BUFFER_USAGE_VERTEX_BUFFER_BIT, .next = &future),
        &buffer));
    const VkBuffer first = buffer_info(buffer).descriptor.buffer;
    invite_a_move(false);
    assert_true(buffer_info(buffer).descriptor.buffer == first);
    assert_refused(stow_buffer_resize(context, buffer, 8), INVALID_ARGUMENT, "cannot repeat");
    assert_int_equal(seen.future_structs, 2);

    assert_refused(stow_image_get_view(context, image, VIEW(.next = &future), &(VkImageView){0}),
                   UNSUPPORTED, "sType 1000999000");
    assert_refused(stow_sampler_get(context, SAMPLER(.next = &future), &(VkSampler){0}),
                   UNSUPPORTED, "sType 1000999000");
    assert_ok(stow_image_destroy(context, image));
    assert_ok(stow_buffer_destroy(context, buffer));
    close_sim();
}

static VkSampler sampler_of(const stow_sampler_desc *desc)
{
    VkSampler sampler;
    assert_ok(stow_sampler_get(context, desc, &sampler));
    return sampler;
}

static void views_and_samplers_are_found_by_what_their_chains_say(void **state)
{
    (void)state;
    open_spied_sim();
    const stow_image image =
        make_image(IMAGE(.format = RGBA, .width = 8, .mip_count = 3, .mutable_format = true));
    const VkImageView plain = view_of(image, NULL);
    VkImageViewMinLodCreateInfoEXT *lod = MIN_LOD(1);
    const VkImageView from_one = view_of(image, VIEW(.next = lod));
    assert_true(from_one != plain && seen.view_min_lod == 1);
    lod->minLod = 2;
    assert_true(view_of(image, VIEW(.next = lod)) != from_one && seen.view_min_lod == 2);
    assert_true(view_of(image, VIEW(.next = MIN_LOD(1))) == from_one);
    assert_true(view_of(image, VIEW(.flags = 1)) != plain && seen.view.flags == 1);
    assert_ok(stow_image_destroy(context, image));

    const VkSampler least = sampler_of(SAMPLER(.next = REDUCTION(MIN, .pNext = NULL)));
    assert_true(least != sampler_of(NULL));
    assert_true(least != sampler_of(SAMPLER(.next = REDUCTION(MAX, .pNext = NULL))));
    /* Neither the padding of a struct nor the order of a chain makes a difference. */
    VkSamplerReductionModeCreateInfo padded;
    memset(&padded, 0xA5, sizeof padded);
    padded.sType = VK_STRUCTURE_TYPE_SAMPLER_REDUCTION_MODE_CREATE_INFO;
    padded.pNext = NULL;
    padded.reductionMode = VK_SAMPLER_REDUCTION_MODE_MIN;
    assert_true(least == sampler_of(SAMPLER(.next = &padded)));
    VkSamplerCustomBorderColorCreateInfoEXT *red =
        INFO(VkSamplerCustomBorderColorCreateInfoEXT, SAMPLER_CUSTOM_BORDER_COLOR_CREATE_INFO_EXT,
             .customBorderColor.float32[0] = 1);
    const VkBorderColor custom = VK_BORDER_COLOR_FLOAT_CUSTOM_EXT;
    const VkSampler both =
        sampler_of(SAMPLER(.border = custom, .next = REDUCTION(MIN, .pNext = red)));
    red->pNext = &padded;
    assert_true(both == sampler_of(SAMPLER(.border = custom, .next = red)));
    red->customBorderColor.float32[3] = 1;
    assert_true(both != sampler_of(SAMPLER(.border = custom, .next = red)));

    const stow_filter_mode linear = STOW_FILTER_MODE_LINEAR;
    assert_true(sampler_of(NULL) ==
                sampler_of(SAMPLER(.filter = STOW_FILTER_NEAREST, .mag_filter = linear,
                                   .min_filter = linear, .mip_filter = linear)));
    /* Integers cannot be averaged, however that is asked for. */
    stow_image numbers;
    assert_ok(stow_texture_create(
        context,
        &(stow_texture_desc){.image = {VK_FORMAT_R32_UINT, .width = 2},
                             .sampler = {.mag_filter = linear, .mip_filter = linear}},
        &numbers));
    assert_true(image_info(numbers).descriptor.sampler ==
                sampler_of(SAMPLER(.filter = STOW_FILTER_NEAREST)));
    assert_ok(stow_image_destroy(context, numbers));
    close_sim();
}

static void a_view_and_a_sampler_take_a_ycbcr_conversion(void **state)
{
    (void)state;
    open_spied_sim();
    VkSamplerYcbcrConversionInfo *video =
        INFO(VkSamplerYcbcrConversionInfo, SAMPLER_YCBCR_CONVERSION_INFO,
             .conversion = (VkSamplerYcbcrConversion)UINT64_C(0x5000));
    const stow_image image = make_image(IMAGE(RGBA, 8, .height = 8));
    const VkImageView view = view_of(image, VIEW(.next = video));
    const VkSampler sampler = sampler_of(SAMPLER(.anisotropy = 8, .next = video));
    assert_true(seen.view_conversion == video->conversion);
    assert_true(seen.sampler_conversion == video->conversion);
    /* Vulkan allows such a sampler neither repeats nor anisotropy. */
    const VkSamplerAddressMode edge = VK_SAMPLER_ADDRESS_MODE_CLAMP_TO_EDGE;
    assert_true(seen.sampler.addressModeU == edge && seen.sampler.addressModeV == edge &&
                seen.sampler.addressModeW == edge && !seen.sampler.anisotropyEnable);
    assert_true(sampler == sampler_of(SAMPLER(.address_u = edge, .next = video)));
    assert_true(view == view_of(image, VIEW(.next = video)));
    video->conversion = (VkSamplerYcbcrConversion)UINT64_C(0x6000);
    assert_true(sampler != sampler_of(SAMPLER(.next = video)));
    assert_true(view != view_of(image, VIEW(.next = video)));

    VkImageView no_view;
    VkSampler no_sampler;
    assert_refused(
        stow_image_get_view(context, image, VIEW(.format = VK_FORMAT_G8B8G8R8_422_UNORM), &no_view),
        INVALID_ARGUMENT, "VkSamplerYcbcrConversionInfo");
    assert_refused(stow_image_get_view(context, image,
                                       VIEW(.components.r = VK_COMPONENT_SWIZZLE_B, .next = video),
                                       &no_view),
                   INVALID_ARGUMENT, "swizzle");
    assert_refused(stow_sampler_get(
                       context,
                       SAMPLER(.address_v = VK_SAMPLER_ADDRESS_MODE_MIRRORED_REPEAT, .next = video),
                       &no_sampler),
                   INVALID_ARGUMENT, "clamps");
    assert_refused(
        stow_sampler_get(context, SAMPLER(.next = REDUCTION(MIN, .pNext = video)), &no_sampler),
        INVALID_ARGUMENT, "YCbCr");
    assert_ok(stow_image_destroy(context, image));
    close_sim();
}

static void a_subsampled_sampler_has_one_filter_and_does_not_compare(void **state)
{
    (void)state;
    open_spied_sim();
    const VkSamplerCreateFlags flags = VK_SAMPLER_CREATE_SUBSAMPLED_BIT_EXT;
    const stow_filter_mode nearest = STOW_FILTER_MODE_NEAREST;
    VkSampler sampler;
    assert_refused(
        stow_sampler_get(context, SAMPLER(.mag_filter = nearest, .flags = flags), &sampler),
        INVALID_ARGUMENT, "min_filter");
    assert_refused(
        stow_sampler_get(context, SAMPLER(.compare = VK_COMPARE_OP_LESS, .flags = flags), &sampler),
        INVALID_ARGUMENT, "compare");
    sampler_of(SAMPLER(.filter = STOW_FILTER_NEAREST, .mag_filter = nearest, .flags = flags));
    assert_true(seen.sampler.flags == flags && seen.sampler.minFilter == seen.sampler.magFilter);
    close_sim();
}

static void what_needs_an_immutable_sampler_stays_out_of_the_bindless_table(void **state)
{
    (void)state;
    prepare_sim(SIM(.features = STOW_FEATURE_DESCRIPTOR_INDEXING), BY_OWN_SEMAPHORE);
    rig.desc.bindless_arrays = STOW_BINDLESS_SEPARATE;
    start_sim();
    const VkSamplerYcbcrConversionInfo *video =
        INFO(VkSamplerYcbcrConversionInfo, SAMPLER_YCBCR_CONVERSION_INFO,
             .conversion = (VkSamplerYcbcrConversion)UINT64_C(0x5000));
    const stow_sampler_desc samplers[] = {{.next = video},
                                          {.flags = VK_SAMPLER_CREATE_SUBSAMPLED_BIT_EXT}};
    uint32_t index;
    stow_image image;
    for (size_t at = 0; at < STW_COUNT_OF(samplers); at++) {
        assert_refused(stow_bindless_get_sampler_index(context, &samplers[at], &index),
                       INVALID_ARGUMENT, "immutable");
        const stow_texture_desc texture = {.image = {RGBA, .width = 4}, .sampler = samplers[at]};
        assert_refused(stow_texture_create(context, &texture, &image), INVALID_ARGUMENT,
                       "immutable");
    }
    image = make_image(IMAGE(RGBA, 8, .height = 8));
    assert_refused(stow_bindless_get_view_index(context, image, VIEW(.next = video),
                                                VK_IMAGE_USAGE_SAMPLED_BIT, &index),
                   INVALID_ARGUMENT, "immutable");
    assert_ok(stow_image_destroy(context, image));
    close_sim();
}

static void an_image_whose_flags_forbid_a_copy_never_moves(void **state)
{
    (void)state;
    const stow_image_desc descs[] = {
        {RGBA, 4, 4, .flags = 0},
        {VK_FORMAT_D32_SFLOAT, 4, 4, .flags = 0},
        {RGBA, 4, 4, .flags = VK_IMAGE_CREATE_SUBSAMPLED_BIT_EXT},
        {VK_FORMAT_D32_SFLOAT, 4, 4,
         .flags = VK_IMAGE_CREATE_SAMPLE_LOCATIONS_COMPATIBLE_DEPTH_BIT_EXT}};
    for (size_t at = 0; at < STW_COUNT_OF(descs); at++) {
        open_spied_sim();
        add_ballast(true, false);
        const stow_image image = make_image(&descs[at]);
        const VkImage handle = image_info(image).handle;
        invite_a_move(true);
        assert_int_equal(image_info(image).handle == handle, descs[at].flags != 0);
        assert_ok(stow_image_destroy(context, image));
        close_sim();
    }
}

static void bad_flags_and_chains_are_named_and_leave_nothing(void **state)
{
    (void)state;
    open_spied_sim();
    VkBaseInStructure loop = future;
    loop.pNext = &loop;
    VkImageFormatListCreateInfo *twice = FORMATS(RGBA);
    twice->pNext = FORMATS(RGBA);
    const struct {
        stow_image_desc desc;
        const char *cause;
    } images[] = {
        {{RGBA, 4, .flags = FLAG(SPARSE_BINDING)}, "sparse"},
        {{RGBA, 4, .flags = FLAG(2D_ARRAY_COMPATIBLE)}, "for 3D images"},
        {{RGBA, 4, .flags = FLAG(BLOCK_TEXEL_VIEW_COMPATIBLE)}, "for compressed formats"},
        {{RGBA, 4, 4, .flags = FLAG(CUBE_COMPATIBLE)}, "six square layers"},
        {{RGBA, 4, .layer_count = 2, .kind = STOW_IMAGE_2D}, "one layer"},
        {{RGBA, 4, .next = FORMATS(RGBA, VK_FORMAT_R8_UNORM)}, "not compatible"},
        {{RGBA, 4, .next = FORMATS(SRGB)}, "lacks its own format"},
        {{RGBA, 4,
          .next = INFO(VkImageFormatListCreateInfo, IMAGE_FORMAT_LIST_CREATE_INFO,
                       .viewFormatCount = 1)},
         "pViewFormats"},
        {{VK_FORMAT_D32_SFLOAT_S8_UINT, 4,
          .next = INFO(VkImageStencilUsageCreateInfo, IMAGE_STENCIL_USAGE_CREATE_INFO,
                       .stencilUsage = VK_IMAGE_USAGE_SAMPLED_BIT)},
         "stencilUsage"},
        {{RGBA, 4, .next = twice}, "VkImageFormatListCreateInfo twice"},
        {{RGBA, 4, .next = &loop}, "has a loop"},
        {{RGBA, 4, .next = &(VkImageFormatListCreateInfo){0}}, "sType is not set"},
        {{RGBA, 4, .next = MIN_LOD(1)}, "VkImageViewMinLodCreateInfoEXT does not belong"}};
    stow_image image;
    for (size_t at = 0; at < STW_COUNT_OF(images); at++)
        assert_refused(stow_image_create(context, &images[at].desc, &image), INVALID_ARGUMENT,
                       images[at].cause);
    VkImageFormatListCreateInfo *endless = FORMATS(RGBA);
    endless->viewFormatCount = UINT32_MAX;
    assert_refused(stow_image_create(context, IMAGE(RGBA, 4, .next = endless), &image), OVER_LIMIT,
                   "1024 bytes");

    stow_buffer buffer;
    const VkBaseInStructure wide_usage = {.sType = (VkStructureType)1000470006};
    assert_refused(stow_buffer_create(context, BUFFER(.size = 4, .next = &wide_usage), &buffer),
                   INVALID_ARGUMENT, "usage2");
    assert_refused(stow_slice_create(context,
                                     BUFFER(.size = 4, .flags = VK_BUFFER_CREATE_PROTECTED_BIT),
                                     &buffer),
                   INVALID_ARGUMENT, "protected");
    VkSampler sampler;
    assert_refused(
        stow_sampler_get(context, SAMPLER(.min_filter = STOW_FILTER_MODE_NO_MIPS), &sampler),
        INVALID_ARGUMENT, "min_filter");
    assert_refused(
        stow_sampler_get(context, SAMPLER(.border = VK_BORDER_COLOR_INT_CUSTOM_EXT), &sampler),
        INVALID_ARGUMENT, "custom border");
    assert_refused(stow_sampler_get(context,
                                    SAMPLER(.compare = VK_COMPARE_OP_LESS,
                                            .next = REDUCTION(MAX, .pNext = NULL)),
                                    &sampler),
                   INVALID_ARGUMENT, "compare");
    assert_int_equal(LIVE(IMAGE) + LIVE(BUFFER) + LIVE(SAMPLER) + live_allocations(), 0);
    close_sim();
}

static void views_of_slices_and_blocks_keep_vulkans_rules(void **state)
{
    (void)state;
    open_spied_sim();
    const stow_image images[] = {
        make_image(IMAGE(RGBA, 4, 4, 4, .mip_count = 2, .flags = FLAG(2D_ARRAY_COMPATIBLE))),
        make_image(IMAGE(RGBA, 4, 4, .depth = 4)),
        make_image(IMAGE(BC1, 8, 8, .layer_count = 2, .mip_count = 2,
                         .flags = FLAG(BLOCK_TEXEL_VIEW_COMPATIBLE))),
        make_image(IMAGE(BC1, 8, 8, .mutable_format = true))};
    const VkFormat block = VK_FORMAT_R32G32_UINT;
    const struct {
        size_t image;
        stow_view_desc desc;
        const char *cause;
    } views[] = {{0, {.first_layer = 1}, "the kind 2D or ARRAY"},
                 {0, {.first_mip = 1, .first_layer = 2, .kind = STOW_IMAGE_2D}, "outside"},
                 {0, {.mip_count = 2, .kind = STOW_IMAGE_ARRAY}, "one mip"},
                 {0, {.layer_count = 2, .kind = STOW_IMAGE_2D}, "one layer"},
                 {1, {.kind = STOW_IMAGE_2D}, "2D_ARRAY_COMPATIBLE"},
                 {1,
                  {.next = INFO(VkImageViewUsageCreateInfo, IMAGE_VIEW_USAGE_CREATE_INFO,
                                .usage = VK_IMAGE_USAGE_STORAGE_BIT)},
                  "the image's usages"},
                 {2, {.mip_count = 2, .format = block}, "one mip"},
                 {2, {.layer_count = 2, .format = block}, "one layer"},
                 {2, {.format = RGBA}, "not compatible"},
                 {3, {.format = block}, "not compatible"}};
    for (size_t at = 0; at < STW_COUNT_OF(views); at++)
        assert_refused(stow_image_get_view(context, images[views[at].image], &views[at].desc,
                                           &(VkImageView){0}),
                       INVALID_ARGUMENT, views[at].cause);
    for (size_t at = 0; at < STW_COUNT_OF(images); at++)
        assert_ok(stow_image_destroy(context, images[at]));
    close_sim();
}

static void what_the_device_has_off_is_refused(void **state)
{
    (void)state;
    prepare_sim(NULL, UNTRACKED);
    rig.desc.api_version = VK_API_VERSION_1_0;
    rig.desc.device_info = INFO(VkDeviceCreateInfo, DEVICE_CREATE_INFO, .queueCreateInfoCount = 1,
                                .pQueueCreateInfos = &(VkDeviceQueueCreateInfo){.queueCount = 1});
    start_sim();
    stow_image image;
    assert_refused(stow_image_create(
                       context, IMAGE(RGBA, 4, 4, 4, .flags = FLAG(2D_ARRAY_COMPATIBLE)), &image),
                   UNSUPPORTED, "VK_KHR_maintenance1");
    assert_refused(stow_image_create(context,
                                     IMAGE(BC1, 4, 4, .flags = FLAG(BLOCK_TEXEL_VIEW_COMPATIBLE)),
                                     &image),
                   UNSUPPORTED, "VK_KHR_maintenance2");
    assert_refused(stow_image_create(context, IMAGE(RGBA, 4, .next = FORMATS(RGBA)), &image),
                   UNSUPPORTED, "VK_KHR_image_format_list");
    assert_refused(
        stow_sampler_get(context, SAMPLER(.next = REDUCTION(MIN, .pNext = NULL)), &(VkSampler){0}),
        UNSUPPORTED, "samplerFilterMinmax");
    close_sim();
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_image_keeps_both_through_a_move_a_mip_change_and_a_resize),
        cmocka_unit_test(a_buffer_keeps_both_through_a_move_and_a_resize),
        cmocka_unit_test(an_unknown_struct_reaches_the_driver_once_and_pins),
        cmocka_unit_test(views_and_samplers_are_found_by_what_their_chains_say),
        cmocka_unit_test(a_view_and_a_sampler_take_a_ycbcr_conversion),
        cmocka_unit_test(a_subsampled_sampler_has_one_filter_and_does_not_compare),
        cmocka_unit_test(what_needs_an_immutable_sampler_stays_out_of_the_bindless_table),
        cmocka_unit_test(an_image_whose_flags_forbid_a_copy_never_moves),
        cmocka_unit_test(bad_flags_and_chains_are_named_and_leave_nothing),
        cmocka_unit_test(views_of_slices_and_blocks_keep_vulkans_rules),
        cmocka_unit_test(what_the_device_has_off_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
