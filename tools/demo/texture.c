#include "demo/texture.h"

#include "base/bits.h"
#include "base/clock.h"
#include "cli/output.h"

#include <stdlib.h>
#include <stowage/texture_file.h>

/* The most texels along a side that a file's texture has in memory. */
#define FILE_SIDE 512U

static uint32_t mip_for(const demo_texture *texture, uint32_t distance)
{
    return (uint32_t)stw_min(texture->finest_mip + distance, texture->mip_count - 1);
}

static stow_texture_desc describe(const demo_engine *engine, demo_texture *texture)
{
    const bool clamps = !texture->path && texture->recipe.pattern == PATTERN_GROUND;
    const VkSamplerAddressMode address =
        clamps ? VK_SAMPLER_ADDRESS_MODE_CLAMP_TO_EDGE : VK_SAMPLER_ADDRESS_MODE_REPEAT;
    return (stow_texture_desc){
        .image.memory = {.name = texture->path ? texture->path : texture->label.name,
                         .category = texture->path ? CATEGORY_FILES : texture->label.category,
                         .user_data = texture},
        /* The picture is supersampled, so sharper mips do not shimmer. */
        .sampler = {.address_u = address, .address_v = address, .lod_bias = -0.5F},
        .bindless = engine->bindless && engine->compacts};
}

void texture_create(demo_engine *engine, demo_texture *texture, uint32_t distance)
{
    const demo_recipe *recipe = &texture->recipe;
    texture->mip_count = stow_mip_count((VkExtent3D){recipe->width, recipe->height, 1});
    texture->first_mip = mip_for(texture, distance);
    texture->distance = TEXTURE_UNUSED;
    const demo_painting mips =
        paint(recipe, texture->first_mip, texture->mip_count - texture->first_mip);

    stow_texture_desc desc = describe(engine, texture);
    desc.image.format = VK_FORMAT_R8G8B8A8_SRGB;
    desc.image.width = recipe->width;
    desc.image.height = recipe->height;
    desc.image.mip_count = texture->mip_count;
    desc.first_mip = texture->first_mip;
    desc.data = mips.texels;
    desc.size = mips.size;
    desc.upload_flags = STOW_UPLOAD_BACKGROUND;
    for (uint32_t tries = 0; engine_retries(
             engine, stow_texture_create(engine->context, &desc, &texture->image), &tries);)
        continue;
    free(mips.texels);
}

void texture_destroy(demo_engine *engine, demo_texture *texture)
{
    engine_check(engine, stow_image_destroy(engine->context, texture->image));
}

static void name_skipped_file(void *user, stow_log_level level, stow_result result,
                              const char *message)
{
    (void)user;
    (void)result;
    if (level == STOW_LOG_ERROR)
        cli_error("skipped: %s", message);
}

static bool suits_surfaces(demo_engine *engine, const stow_texture_file *file, const char *path)
{
    stow_format_info format;
    stow_format_get_info(file->format, &format);
    const char *flaw = NULL;
    if (file->layer_count > 1 || file->depth > 1)
        flaw = "it is a cube, an array or a volume";
    else if (format.numeric != STOW_FORMAT_NUMERIC_FLOAT ||
             format.aspects != VK_IMAGE_ASPECT_COLOR_BIT)
        flaw = "it holds integers or depth, and not colour";
    else if (!(stow_get_format_features(engine->context, file->format) &
               VK_FORMAT_FEATURE_SAMPLED_IMAGE_BIT))
        flaw = "the device cannot sample its format";
    if (flaw)
        cli_error("skipped: \"%s\": %s", path, flaw);
    return !flaw;
}

static void create_from_file(demo_engine *engine, demo_texture *texture,
                             const stow_texture_file *file)
{
    stow_context *context = engine->context;
    stow_texture_desc desc = describe(engine, texture);
    desc.mips = STOW_MIPS_GENERATE;
    stow_image *image = &texture->incoming.image;
    for (uint32_t tries = 0; engine_retries(
             engine, stow_texture_create_from_file(context, file, &desc, image), &tries);)
        continue;
    stow_image_info info;
    if (!image->id || !engine_check(engine, stow_image_get_info(context, *image, &info)))
        return;
    texture->mip_count = info.mip_count;
    texture->finest_mip = 0;
    while (stw_max(file->width, file->height) >> texture->finest_mip > FILE_SIDE)
        texture->finest_mip++;
    const uint32_t first_mip = mip_for(texture, texture->incoming.distance);
    for (uint32_t tries = 0; engine_retries(
             engine, stow_texture_set_first_mip(context, *image, first_mip, NULL), &tries);)
        continue;
}

/* A file's top mip is all of it, so the texture is made afresh. */
static void read_file(demo_engine *engine, void *subject)
{
    demo_texture *texture = subject;
    const stow_texture_file_desc desc = {.path = texture->path,
                                         .max_side =
                                             engine->gpu->properties.limits.maxImageDimension2D,
                                         .host.log = name_skipped_file};
    stow_texture_file *file;
    if (engine_failed(engine) || stow_texture_file_load(&desc, &file) != STOW_OK)
        return;
    if (suits_surfaces(engine, file, texture->path))
        create_from_file(engine, texture, file);
    stow_texture_file_destroy(file);
}

static void adopt_file(demo_engine *engine, void *subject)
{
    demo_texture *texture = subject;
    /* A file that could not be read stays pending, so that it is named only once. */
    if (!texture->incoming.image.id)
        return;
    texture_forget_set(engine, texture);
    texture_destroy(engine, texture);
    texture->image = texture->incoming.image;
    texture->first_mip = mip_for(texture, texture->incoming.distance);
    texture->incoming.image = (stow_image){0};
    texture->incoming.pending = false;
}

void texture_post_file(demo_jobs *jobs, demo_texture *texture)
{
    texture->incoming.pending = true;
    texture->incoming.distance = texture->distance = TEXTURE_UNUSED;
    jobs_post(jobs, (demo_job){read_file, adopt_file, texture, .due_frame = 0});
}

static void set_first_mip(demo_engine *engine, demo_texture *texture, uint32_t mip,
                          const stow_upload_desc *top)
{
    const uint64_t start = stw_now_ns();
    for (uint32_t tries = 0; engine_retries_here(
             engine, stow_texture_set_first_mip(engine->context, texture->image, mip, top),
             &tries);)
        continue;
    texture->first_mip = mip;
    texture_forget_set(engine, texture);
    engine->library_ns += stw_now_ns() - start;
}

static void paint_top(demo_engine *engine, void *subject)
{
    (void)engine;
    demo_texture *texture = subject;
    const uint32_t mip = mip_for(texture, texture->incoming.distance);
    texture->incoming.painting = paint(&texture->recipe, mip, texture->first_mip - mip);
}

static void adopt_top(demo_engine *engine, void *subject)
{
    demo_texture *texture = subject;
    const demo_painting top = texture->incoming.painting;
    if (!texture->abandoned && !engine_failed(engine))
        set_first_mip(engine, texture, mip_for(texture, texture->incoming.distance),
                      &(stow_upload_desc){.data = top.texels, .size = top.size});
    free(top.texels);
    texture->incoming.pending = false;
}

void texture_stream(demo_jobs *jobs, demo_texture *texture, uint32_t due_frame, demo_result *result)
{
    const uint32_t distance = texture->distance;
    texture->distance = TEXTURE_UNUSED;
    if (texture->incoming.pending)
        return;
    const uint32_t mip = mip_for(texture, distance);
    if (mip > texture->first_mip) {
        result->mips_dropped += mip - texture->first_mip;
        set_first_mip(jobs->engine, texture, mip, NULL);
    } else if (mip < texture->first_mip) {
        result->mips_added += texture->first_mip - mip;
        texture->incoming.pending = true;
        texture->incoming.distance = distance;
        jobs_post(jobs, (demo_job){texture->path ? read_file : paint_top,
                                   texture->path ? adopt_file : adopt_top, texture,
                                   .due_frame = due_frame});
    }
}

VkDescriptorSet texture_set(demo_engine *engine, demo_texture *texture,
                            VkDescriptorSetLayout layout)
{
    if (texture->set)
        return texture->set;
    const VkDescriptorSetAllocateInfo allocation = {
        .sType = VK_STRUCTURE_TYPE_DESCRIPTOR_SET_ALLOCATE_INFO,
        .descriptorPool = engine->set_pool,
        .descriptorSetCount = 1,
        .pSetLayouts = &layout};
    stow_image_info info;
    if (!engine_check(engine, stow_image_get_info(engine->context, texture->image, &info)) ||
        !engine_check_vulkan(
            engine, engine->vk.AllocateDescriptorSets(engine->device, &allocation, &texture->set),
            "vkAllocateDescriptorSets"))
        return VK_NULL_HANDLE;
    const VkWriteDescriptorSet write = {.sType = VK_STRUCTURE_TYPE_WRITE_DESCRIPTOR_SET,
                                        .dstSet = texture->set,
                                        .descriptorCount = 1,
                                        .descriptorType = VK_DESCRIPTOR_TYPE_COMBINED_IMAGE_SAMPLER,
                                        .pImageInfo = &info.descriptor};
    engine->vk.UpdateDescriptorSets(engine->device, 1, &write, 0, NULL);
    return texture->set;
}

void texture_forget_set(demo_engine *engine, demo_texture *texture)
{
    if (!texture->set)
        return;
    const stow_defer_desc old = {.type = VK_OBJECT_TYPE_DESCRIPTOR_SET,
                                 .handle = STOW_HANDLE(texture->set),
                                 .pool = STOW_HANDLE(engine->set_pool)};
    engine_check(engine, stow_defer(engine->context, &old));
    texture->set = VK_NULL_HANDLE;
}

void texture_on_moved(void *user, const stow_moved *moved)
{
    /* Both tables follow by themselves, and without them meshes are looked up at each draw. */
    if (moved->image.id)
        texture_forget_set(user, moved->user_data);
}
