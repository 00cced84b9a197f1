/* Decodes PNG, JPEG, TGA, Radiance HDR, DDS and KTX2 files into what a texture is created from.
 * Only the last two calls need a device. Link stowage::texture_files. */
#ifndef STOWAGE_TEXTURE_FILE_H
#define STOWAGE_TEXTURE_FILE_H

#include <stowage/resource.h>

#ifdef __cplusplus
extern "C" {
#endif

#define STOW_TEXTURE_FILE_DEFAULT_MAX_SIDE 16384U
#define STOW_TEXTURE_FILE_DEFAULT_MAX_SIZE STOW_GIB(1)
#define STOW_TEXTURE_FILE_MAX_LAYERS 2048U

struct stow_texture_file;

/* Transcodes a whole KTX2 file of Basis Universal (ETC1S, UASTC or UASTC HDR), given as `bytes`.
 * `file` has the format to make and the shape, and the callback fills in all of `file->data`. It
 * runs once, on the loading thread. An error that it returns becomes the load's. */
typedef stow_result (*stow_transcode_function)(void *user, const void *bytes, size_t size,
                                               const struct stow_texture_file *file);

typedef struct stow_texture_file_desc {
    /* The file to read, in UTF-8. With `bytes`, only an optional name for messages. The kind of
     * file is told from its content. */
    const char *path;
    /* A whole file in memory, at any alignment. Not used after the call. */
    const void *bytes;
    size_t size;
    /* The values are data, such as normals or heights, and not sRGB colour. KTX2 files and DDS
     * files with a DX10 header say so themselves, and are believed. */
    bool linear;
    /* Goes by `linear` whatever the file says, for exporters that label everything UNORM. */
    bool ignore_file_color_space;
    /* The device can sample R16, R16G16 and R16G16B16A16_UNORM, which Vulkan does not promise.
     * Linear 16-bit PNG files then use those, and not 32-bit floats. */
    bool allow_unorm16;
    /* The most texels along a side, and the most bytes in the result. A file whose header asks for
     * more is not decoded, and one that is 16 MiB longer than `max_size` is not read. */
    uint32_t max_side;
    uint64_t max_size;
    stow_host host;
    /* The device to load for, or NULL. It decides `allow_unorm16` and what Basis Universal is
     * transcoded to, and a format that it cannot sample is refused. */
    stow_context *context;
    /* Without one, a file of Basis Universal is UNSUPPORTED. */
    stow_transcode_function transcode;
    void *transcode_user;
} stow_texture_file_desc;

typedef struct stow_texture_file {
    VkFormat format;
    /* For the image view. All zero, the identity, unless the format needs it: linear grey, say. */
    VkComponentMapping components;
    /* Each at least 1. */
    uint32_t width;
    uint32_t height;
    uint32_t depth;
    /* Six for each cube, in the order +X, -X, +Y, -Y, +Z, -Z. */
    uint32_t layer_count;
    uint32_t mip_count;
    bool cube;
    /* The file holds mip 0 only, and asks for the rest to be generated. */
    bool wants_mips;
    /* The file says that its colours are already multiplied by alpha. */
    bool premultiplied;
    /* Mip 0 first, each mip holding all its layers in order, top row first, with no padding.
     * Aligned to 16. The caller may change the texels. */
    void *data;
    size_t size;
    /* Set for a 16-bit PNG file only, whose format cannot tell: SRGB if its colours were converted
     * to linear light, and LINEAR if they are as stored. */
    stow_color_space decoded_as;
    /* The one that loaded it. */
    stow_host host;
    /* The file is an array, of images or of cubes, even if it has only one. */
    bool array;
    /* The file is 3D, even if `depth` is 1. */
    bool volume;
} stow_texture_file;

STOW_API stow_result stow_texture_file_load_versioned(uint32_t header_version,
                                                      const stow_texture_file_desc *desc,
                                                      stow_texture_file **file);

/* The result is the caller's until stow_texture_file_destroy. Any thread, any number at once. On
 * failure `*file` is NULL, and the message has the file's name and the cause: IO, BAD_DATA
 * (truncated, corrupt or no texture file), UNSUPPORTED (a kind or format), OVER_LIMIT,
 * OUT_OF_HOST_MEMORY or INVALID_ARGUMENT. */
static inline stow_result stow_texture_file_load(const stow_texture_file_desc *desc,
                                                 stow_texture_file **file)
{
    return stow_texture_file_load_versioned(STOW_HEADER_VERSION, desc, file);
}

/* Frees the struct and its data through the host that loaded it. Any thread, once no other is
 * using it. Accepts NULL. */
STOW_API void stow_texture_file_destroy(stow_texture_file *file);

/* As stow_texture_create, with the format, shape, components and data of `file`. `desc` may be
 * NULL, and gives the rest, such as the sampler and the name that messages use. A file with one mip
 * gets all the others if it wants them or `desc` says STOW_MIPS_GENERATE, where the device can
 * blit the format. A `first_mip` skips the mips before it, and must be one that the file holds:
 * generated ones do not count.
 *
 * A `color_space` overrides the one that the file was loaded in. Where no twin format can do that,
 * a copy is converted in the memory of the file's host; 16 bits then become half floats.
 *
 * Any thread. `file` is only read, and may be destroyed once the call returns. */
STOW_API stow_result stow_texture_create_from_file(stow_context *context,
                                                   const stow_texture_file *file,
                                                   const stow_texture_desc *desc,
                                                   stow_image *texture);

STOW_API stow_result stow_texture_load_versioned(uint32_t header_version, stow_context *context,
                                                 const stow_texture_file_desc *source,
                                                 const stow_texture_desc *desc,
                                                 stow_image *texture);

/* Loads a file for this context's device, in `desc`'s `color_space` if that is set, and creates its
 * texture as above, named after the path unless `desc` names it. A DDS or KTX2 file whose texels
 * need no conversion is read from its path straight into staging. Any thread.
 * Errors: those of loading go to `source`'s log, and those of creating to the context's. */
static inline stow_result stow_texture_load(stow_context *context,
                                            const stow_texture_file_desc *source,
                                            const stow_texture_desc *desc, stow_image *texture)
{
    return stow_texture_load_versioned(STOW_HEADER_VERSION, context, source, desc, texture);
}

#ifdef __cplusplus
}
#endif
#endif
