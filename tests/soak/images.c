/* Creating and reshaping images. */
#include "soak/chains.h"
#include "soak/layouts.h"
#include "soak/sabotage.h"
#include "soak/worker.h"

enum {
    /* Those that are not compressed, which come first. */
    BLIT_FORMATS = 7
};

static const texel_format formats[] = {{VK_FORMAT_R8_UNORM, BYTE_CHANNELS, 1, 1, 1},
                                       {VK_FORMAT_R8G8_UNORM, BYTE_CHANNELS, 2, 1, 1},
                                       {VK_FORMAT_R8G8B8_UNORM, BYTE_CHANNELS, 3, 1, 1},
                                       {VK_FORMAT_R8G8B8A8_UNORM, BYTE_CHANNELS, 4, 1, 1},
                                       {CHAINED_FORMAT, BYTE_CHANNELS, 4, 1, 1},
                                       {VK_FORMAT_R32G32_UINT, WORD_CHANNELS, 8, 1, 1},
                                       {VK_FORMAT_D16_UNORM, DEPTH, 2, 1, 1},
                                       {VK_FORMAT_BC1_RGBA_UNORM_BLOCK, COMPRESSED, 8, 4, 4},
                                       {VK_FORMAT_BC7_SRGB_BLOCK, COMPRESSED, 16, 4, 4},
                                       {VK_FORMAT_ETC2_R8G8B8_UNORM_BLOCK, COMPRESSED, 8, 4, 4},
                                       {VK_FORMAT_ASTC_10x6_UNORM_BLOCK, COMPRESSED, 16, 10, 6}};

static bool has_features(const texel_format *format, VkFormatFeatureFlags wanted)
{
    return (ASK(get_format_features, format->format) & wanted) == wanted;
}

bool can_blit(const item *subject)
{
    /* A software driver compiles a shader for each format's blits, on each new device. */
    if (options.gpu && !episode.is_long &&
        subject->format != &formats[stw_load(&episode_number) % BLIT_FORMATS])
        return false;
    return has_features(subject->format,
                        VK_FORMAT_FEATURE_BLIT_SRC_BIT | VK_FORMAT_FEATURE_BLIT_DST_BIT);
}

static bool suits(const item *made, const texel_format *format)
{
    VkFormatFeatureFlags wanted = VK_FORMAT_FEATURE_SAMPLED_IMAGE_BIT;
    if (made->kind == TARGET)
        wanted |= format->kind == DEPTH ? VK_FORMAT_FEATURE_DEPTH_STENCIL_ATTACHMENT_BIT
                                        : VK_FORMAT_FEATURE_COLOR_ATTACHMENT_BIT;
    else if (made->kind == IMAGE && made->gpu_writes)
        wanted |= VK_FORMAT_FEATURE_STORAGE_IMAGE_BIT;
    return has_features(format, wanted);
}

static bool has_whole_blocks(const item *made, uint32_t mip)
{
    return side_at(made->width, mip) % made->format->block_width == 0 &&
           side_at(made->height, mip) % made->format->block_height == 0;
}

static void choose_shape(item *made, bool cube)
{
    /* The validation layer misplaces compressed blocks: see docs/uploads.md. */
    const bool tidy = options.validation && made->format->kind == COMPRESSED;
    /* The larger ones are uploaded in pieces. */
    const bool is_large =
        made->format->kind == COMPRESSED ? one_in(12) : made->format->block_size <= 4 && one_in(64);
    const uint32_t longest_side = is_large && !cube ? 160 : 32;
    made->width = tidy ? made->format->block_width << below(4) : 1 + below(longest_side);
    made->height = tidy ? made->format->block_height << below(4) : 1 + below(longest_side);
    made->layers = one_in(4) ? 1 + below(3) : 1;
    if (cube) {
        made->height = made->width;
        made->layers = 6;
    } else if (made->format->block_size == 4 && made->kind != TARGET && one_in(3)) {
        made->volume = true;
        made->layers = 2 + below(2);
    }
    made->mips = 1;
    while (made->kind != TARGET && (made->width | made->height) >> made->mips && !one_in(3) &&
           (!tidy || has_whole_blocks(made, made->mips)))
        made->mips++;
    made->first_mip = made->kind == TEXTURE && one_in(4) ? below(made->mips) : 0;
    make_shadow(made, mip_offset(made, made->mips));
}

static stow_result read_texels(void *user, uint64_t offset, void *bytes, size_t size)
{
    const stow_upload_desc *texels = user;
    require(offset + size <= texels->size, "a texture reads past its data");
    memcpy(bytes, (const uint8_t *)texels->data + offset, size);
    return STOW_OK;
}

static bool create_texture(worker *self, item *made, const stow_image_desc *image)
{
    const patch whole = whole_patch(made);
    stow_texture_desc desc = {.image = *image, .first_mip = made->first_mip};
    desc.upload_flags = some_upload_flags();
    desc.sampler.filter = (stow_filter)below(3);
    desc.bindless = episode.bindless && one_in(2);
    const uint8_t *contents = one_in(8) ? NULL : some_bytes();
    desc.data = contents;
    desc.size = contents ? whole.size : 0;
    if (contents && made->mips > 1 && one_in(4) && can_blit(made)) {
        /* Mips that are made from one colour have that colour, however the device filters. */
        fill_shadow(made, &whole, contents, made->format->block_size);
        read_shadow(made, &whole, self->scratch);
        desc.data = contents = self->scratch;
        desc.size = mip_offset(made, made->first_mip + 1) - whole.offset;
        desc.mips = STOW_MIPS_GENERATE;
    }
    stow_upload_desc texels = {.data = contents, .size = desc.size};
    if (contents && one_in(5)) {
        desc.data = NULL;
        desc.read = read_texels;
        desc.read_user = &texels;
    }
    note_upload_at_once(desc.size);
    const bool created = TRY(texture_create, &desc, &made->image);
    const bool by_host = has_copied_on_host();
    if (!created)
        return false;
    stw_store(&self->host_copied[made - self->items], by_host);
    if (by_host && episode.host_copy_size)
        count(desc.size > episode.host_copy_size ? EVENT_overflow_host_copies
                                                 : EVENT_small_host_copies);
    note_first_contents(made, contents, desc.upload_flags);
    return true;
}

bool create_image(worker *self, item *made, const stow_allocation_desc *memory)
{
    made->gpu_writes = made->kind != TEXTURE && (made->kind != IMAGE || one_in(2));
    do
        made->format = &formats[below(STW_COUNT_OF(formats))];
    while (!suits(made, made->format));
    const bool cube = made->kind == TEXTURE && made->format->block_width <= 4 && one_in(16);
    choose_shape(made, cube);
    if (made->kind == OWN_IMAGE)
        return create_own_image(made, memory);

    made->shared = one_in(8);
    made->main_only = made->kind != OWN_IMAGE && one_in(3);
    stow_image_desc desc = {.format = made->format->format,
                            .width = made->width,
                            .height = made->height,
                            .depth = made->volume ? made->layers : 0,
                            .layer_count = made->volume ? 0 : made->layers,
                            .mip_count = made->mips,
                            .concurrent = made->shared,
                            .queues = made->main_only ? STOW_QUEUE_MAIN : 0,
                            .layout = some_layout(),
                            .memory = *memory};
    desc.kind = cube ? STOW_IMAGE_CUBE : STOW_IMAGE_AUTO;
    chain_links links;
    extend_image(&desc, &links);
    memset(made->layouts, (int)desc.layout, sizeof made->layouts);
    if (made->kind == TEXTURE)
        return create_texture(self, made, &desc);
    if (made->kind == TARGET)
        return TRY(target_create, &desc, &made->image);
    if (made->gpu_writes)
        desc.usage = VK_IMAGE_USAGE_SAMPLED_BIT | VK_IMAGE_USAGE_STORAGE_BIT;
    return TRY(image_create, &desc, &made->image);
}

static void resize_target(item *subject)
{
    const uint32_t width = 1 + below(48);
    const uint32_t height = 1 + below(48);
    if (!TRY(image_resize, subject->image, width, height))
        return;
    subject->width = width;
    subject->height = height;
    make_shadow(subject, mip_offset(subject, 1));
}

static void stream_mips(worker *self, item *subject)
{
    const uint32_t first = below(subject->mips);
    const bool adds = first < subject->first_mip;
    const uint32_t offset = mip_offset(subject, first);
    const stow_upload_desc top = {.data = some_bytes(),
                                  .size = mip_offset(subject, subject->first_mip) - offset,
                                  .flags = STOW_UPLOAD_NO_WAIT};
    note_upload_at_once(adds ? top.size : 0);
    const bool streamed = TRY(texture_set_first_mip, subject->image, first, adds ? &top : NULL);
    const bool by_host = has_copied_on_host();
    if (!streamed)
        return;
    if (by_host)
        count(EVENT_host_copied_mips);
    if (first != subject->first_mip && stw_load(&self->host_copied[subject - self->items]))
        count(EVENT_host_copies_restreamed);
    if (adds)
        memcpy(subject->shadow + offset, top.data, top.size);
    subject->first_mip = first;
}

void reshape_image(worker *self, item *subject)
{
    /* A reserved region may not fit another size. */
    const bool resizes = subject->kind == TARGET && self->reserved.subject != subject;
    if ((!resizes && subject->kind != TEXTURE) || !may_write(subject))
        return;
    if (resizes)
        resize_target(subject);
    else
        stream_mips(self, subject);
    look_up(subject);
}
