/* Buffers and images that Stowage creates, fills, names and destroys.
 *
 * Every function here may be called from any thread at any time. One that takes an id returns
 * STOW_ERROR_STALE_ID once the resource has been destroyed. Creation can fail with the errors of
 * stow_allocate and, with data, those of an upload, STOW_TRY_AGAIN among them; nothing is left
 * behind and the id is then null. A new resource is ready for the next flush's submit.
 *
 * A resource is the caller's until it is destroyed. Its Vulkan handles stay Stowage's.
 *
 * A descriptor's `flags` and `next` are for Vulkan's create-info, beside Stowage's own. `next` is
 * copied during the call, and both are kept through moves, resizes and changes of mips. A struct
 * that Stowage cannot copy (see docs/resources.md) pins a buffer or image, which then cannot be
 * resized; for a view or sampler it gives UNSUPPORTED. */
#ifndef STOWAGE_RESOURCE_H
#define STOWAGE_RESOURCE_H

#include <stowage/transfer.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct stow_buffer_desc {
    VkDeviceSize size;
    /* The transfer usages are added. Zero is STOW_SLICE_USAGE. */
    VkBufferUsageFlags usage;
    /* Of a slice's offset, or a whole buffer's place in memory: a power of two, or zero for what
     * `usage` needs. Its device address has it too, or is UNSUPPORTED if the driver's memory is
     * less aligned. */
    VkDeviceSize alignment;
    /* `size` bytes of first contents, copied during the call. May be NULL. */
    const void *data;
    stow_upload_flags upload_flags;
    /* Where it goes, and its name and user data. With no domain, flags or pool, it is geometry. */
    stow_allocation_desc memory;
    /* VkBufferUsageFlags2, which are added to `usage`. Those that VkBufferUsageFlags lacks need
     * VK_KHR_maintenance5 or Vulkan 1.4. */
    VkFlags64 usage2;
    /* Shaders reach it only through the address table, so it can move without a callback. This adds
     * the device address usage, which with no other usage is read-only. */
    bool bindless;
    /* Neither sparse nor protected. With either of these, a slice gets a VkBuffer of its own. */
    VkBufferCreateFlags flags;
    const void *next;
    /* The queues whose commands use it, which are all that its transfers wait for. Zero is any. */
    stow_queues queues;
} stow_buffer_desc;

/* A VkBuffer of its own, shared by all the queue families that stow_desc names. */
STOW_API stow_result stow_buffer_create(stow_context *context, const stow_buffer_desc *desc,
                                        stow_buffer *buffer);
/* A range of a shared VkBuffer, which costs no driver call: see stow_allocate_slice. It is used
 * like any other buffer, at its `offset`. With a usage that the shared buffers lack, such as a
 * descriptor buffer's, it gets a VkBuffer of its own. */
STOW_API stow_result stow_slice_create(stow_context *context, const stow_buffer_desc *desc,
                                       stow_buffer *slice);

/* Gives the id a buffer or slice of this size, with a new handle, offset and address; the moved
 * callback is not called. The bytes that both sizes have are kept, and the rest are undefined.
 *
 * They are copied as by a transfer, in order with the others and before the next submit's commands,
 * so record writes to the new handle only. The old one lasts until the open frames have completed,
 * and gets their uploads too; an earlier readback reads that one. A pointer from stow_buffer_map
 * ends with the call, and host access gives TRY_AGAIN until the copy is done: write with an upload
 * meanwhile. Behind the buffer's own background upload, the new handle is ready when its ticket is.
 * If a stow_copy_buffer from or to it awaits a background upload, the call waits for the transfer
 * queue.
 *
 * On failure the buffer is as it was. Errors: those of its creation; INVALID_ARGUMENT (it is
 * exported or aliased, or was made with a chain that Stowage cannot repeat); INVALID_STATE (its
 * usage lets shaders write, as the default does, and their writes could miss the copy: commands can
 * reach it while several frames are open; a long job holds it that is unsubmitted or on a counter;
 * or it shrinks in an open frame's address table). */
STOW_API stow_result stow_buffer_resize(stow_context *context, stow_buffer buffer,
                                        VkDeviceSize size);

/* The id ends at once, and the buffer when the GPU is done with it, as with stow_defer. It needs
 * no flush in order to go: unflushed transfers whose result nothing can see are dropped. A null id
 * does nothing. It cannot fail for want of memory. */
STOW_API stow_result stow_buffer_destroy(stow_context *context, stow_buffer buffer);

typedef struct stow_buffer_info {
    /* The handle, and the buffer's offset and size within it. */
    VkDescriptorBufferInfo descriptor;
    /* The lower 32 bits. */
    VkBufferUsageFlags usage;
    VkMemoryPropertyFlags memory_flags;
    /* For inspection only. */
    stow_allocation allocation;
    void *user_data;
    /* Of its latest transfer. */
    stow_ticket ticket;
} stow_buffer_info;

/* Meant for every draw: like the other lookups it takes no lock and writes nothing shared, except
 * the first time and after another call has used the id. Without stow_desc::moved it pins a
 * bindless buffer. */
STOW_API stow_result stow_buffer_get_info(stow_context *context, stow_buffer buffer,
                                          stow_buffer_info *info);
/* The same with the descriptor's handle and offset left zero, which pins nothing. */
STOW_API stow_result stow_buffer_peek_info(stow_context *context, stow_buffer buffer,
                                           stow_buffer_info *info);
/* Pins the buffer, so the address lasts until it is resized or destroyed.
 * Errors: INVALID_ARGUMENT (it lacks the device address usage). */
STOW_API stow_result stow_buffer_get_address(stow_context *context, stow_buffer buffer,
                                             VkDeviceAddress *address);
/* The same, which pins only without stow_desc::moved. The address changes with the buffer's handle,
 * when stow_desc::moved says so, and the old one lasts as long as the old handle. If shaders write
 * through it, give the buffer the storage usage, as for a descriptor. */
STOW_API stow_result stow_buffer_peek_address(stow_context *context, stow_buffer buffer,
                                              VkDeviceAddress *address);

/* Host access to a buffer in host-visible memory. It is immediate, and the caller keeps it apart
 * from the GPU's use of those bytes. It pins the buffer, and gives STOW_TRY_AGAIN while a move of
 * it is in flight. Errors: INVALID_ARGUMENT (not mapped, or out of range).
 *
 * These two flush and invalidate as needed, so flush what was written through a span first. */
STOW_API stow_result stow_buffer_write(stow_context *context, stow_buffer buffer,
                                       VkDeviceSize offset, const void *data, size_t size);
STOW_API stow_result stow_buffer_read(stow_context *context, stow_buffer buffer,
                                      VkDeviceSize offset, void *data, size_t size);

typedef struct stow_span {
    void *data;
    size_t size;
    /* For stow_flush_mapped after writing, and stow_invalidate_mapped before reading. */
    stow_mapped_range range;
} stow_span;

/* The pointer lasts until a resize or destroy. A `size` of zero or VK_WHOLE_SIZE is the rest. */
STOW_API stow_result stow_buffer_map(stow_context *context, stow_buffer buffer, VkDeviceSize offset,
                                     VkDeviceSize size, stow_span *span);

/* What the device can do with the format in an image with optimal tiling. Zero where the format's
 * extension is known to be off. */
STOW_API VkFormatFeatureFlags stow_get_format_features(stow_context *context, VkFormat format);

typedef enum stow_image_kind {
    /* 2D, or 3D where there is a depth; an array where there are several layers. */
    STOW_IMAGE_AUTO,
    /* An array even with one layer. */
    STOW_IMAGE_ARRAY,
    /* Layers count faces, and default to 6. More make an array of cubes. */
    STOW_IMAGE_CUBE,
    STOW_IMAGE_CUBE_ARRAY,
    STOW_IMAGE_3D,
    STOW_IMAGE_1D,
    /* One layer. For a view, also one slice of a volume. */
    STOW_IMAGE_2D
} stow_image_kind;

/* As a mip count: down to 1 x 1. */
#define STOW_ALL_MIPS UINT32_MAX

/* An image with optimal tiling. */
typedef struct stow_image_desc {
    VkFormat format;
    /* Zero in any of these counts as 1, except in `width`. */
    uint32_t width;
    uint32_t height;
    uint32_t depth;
    uint32_t layer_count;
    uint32_t mip_count;
    VkSampleCountFlagBits samples;
    stow_image_kind kind;
    /* Zero is sampled. The transfer usages are added where the format has them, except to a
     * transient attachment, which gets lazily allocated memory if there is any. */
    VkImageUsageFlags usage;
    /* Views may have other compatible formats. */
    bool mutable_format;
    /* Shared by all the queue families that stow_desc names, with no ownership transfers. */
    bool concurrent;
    /* The layout that it rests in at every flush. Zero is GENERAL for storage images, else the
     * attachment layout for attachments, else SHADER_READ_ONLY_OPTIMAL where it is sampled. */
    VkImageLayout layout;
    /* Of the default view. The identity for attachments and storage images, as Vulkan demands. */
    VkComponentMapping components;
    /* With no domain, flags or pool, attachments are targets and the rest textures. */
    stow_allocation_desc memory;
    /* Neither sparse, protected nor disjoint. BLOCK_TEXEL_VIEW_COMPATIBLE, and a format list with
     * several formats, imply `mutable_format`. A format list has the image's own format too. */
    VkImageCreateFlags flags;
    const void *next;
    /* As for a buffer. Naming any but the main queue implies `concurrent`. */
    stow_queues queues;
} stow_image_desc;

/* Errors: UNSUPPORTED (the device cannot make such an image), OVER_LIMIT (too large). */
STOW_API stow_result stow_image_create(stow_context *context, const stow_image_desc *desc,
                                       stow_image *image);

typedef enum stow_filter {
    STOW_FILTER_TRILINEAR,
    STOW_FILTER_BILINEAR,
    STOW_FILTER_NEAREST
} stow_filter;

typedef enum stow_filter_mode {
    /* As stow_sampler_desc::filter says. */
    STOW_FILTER_MODE_DEFAULT,
    STOW_FILTER_MODE_NEAREST,
    STOW_FILTER_MODE_LINEAR,
    /* For `mip_filter`: only the view's first mip is sampled. */
    STOW_FILTER_MODE_NO_MIPS
} stow_filter_mode;

/* All zero is trilinear and repeating. */
typedef struct stow_sampler_desc {
    stow_filter filter;
    VkSamplerAddressMode address_u;
    VkSamplerAddressMode address_v;
    VkSamplerAddressMode address_w;
    /* Lowered to the device's limit, and off without STOW_FEATURE_SAMPLER_ANISOTROPY. */
    float anisotropy;
    float lod_bias;
    /* Anything but zero (never) makes a comparing sampler. */
    VkCompareOp compare;
    VkBorderColor border;
    /* The three parts of `filter`, to set them apart as glTF does. */
    stow_filter_mode mag_filter;
    stow_filter_mode min_filter;
    stow_filter_mode mip_filter;
    VkSamplerCreateFlags flags;
    /* Such as a VkSamplerReductionModeCreateInfo, for a minimum or a maximum. A YCbCr conversion
     * must outlive the context; with one, or SUBSAMPLED, an address mode of zero clamps. */
    const void *next;
} stow_sampler_desc;

/* One sampler for each distinct description, owned by the context. `desc` may be NULL.
 * Errors: INVALID_ARGUMENT, UNSUPPORTED (it needs a feature that is off),
 * OVER_LIMIT (maxSamplerAllocationCount), OUT_OF_HOST_MEMORY. */
STOW_API stow_result stow_sampler_get(stow_context *context, const stow_sampler_desc *desc,
                                      VkSampler *sampler);

typedef enum stow_color_space {
    STOW_COLOR_SPACE_OF_FORMAT,
    /* The sRGB or the UNORM member of the format's pair. */
    STOW_COLOR_SPACE_SRGB,
    STOW_COLOR_SPACE_LINEAR
} stow_color_space;

typedef enum stow_mips {
    /* `data` has each of the image's mips. */
    STOW_MIPS_SUPPLIED,
    /* `data` has the first, and the rest are made from it. The mip count defaults to all. */
    STOW_MIPS_GENERATE
} stow_mips;

typedef struct stow_texture_desc {
    stow_image_desc image;
    stow_color_space color_space;
    stow_mips mips;
    /* As for stow_upload_image, and copied during the call. May be NULL. */
    const void *data;
    size_t size;
    stow_upload_flags upload_flags;
    /* A format that cannot be filtered gets STOW_FILTER_NEAREST. */
    stow_sampler_desc sampler;
    /* Starts with only the mips from this one on, which are what `data` has; see
     * stow_texture_set_first_mip. */
    uint32_t first_mip;
    /* Shaders reach it only through the bindless table, so it can move without a callback. */
    bool bindless;
    /* In place of `data`, for texels that are in a file: writes `size` of its bytes, from `offset`
     * on, straight into staging, which is write-only. It is called piece by piece during the
     * creation, and must not call the context. Any result but STOW_OK ends the creation with it. */
    stow_result (*read)(void *user, uint64_t offset, void *bytes, size_t size);
    void *read_user;
    /* Makes it `bindless`, and its index shows this image, which is of the same kind, until the
     * data has arrived. With no data, that is until stow_bindless_end_placeholder. The placeholder
     * may move, and be destroyed, meanwhile. It must not be loading itself, which is INVALID_STATE.
     */
    stow_image placeholder;
} stow_texture_desc;

/* A sampled image with its data and a shared sampler. It ends with stow_image_destroy.
 * Errors: those of stow_image_create, stow_sampler_get and stow_generate_mips. */
STOW_API stow_result stow_texture_create(stow_context *context, const stow_texture_desc *desc,
                                         stow_image *texture);

/* An image to render to: the colour or depth attachment usage is added, as its format suggests, and
 * with no other usage it can be sampled too, through a clamping sampler.
 * Errors: those of stow_image_create and stow_sampler_get. */
STOW_API stow_result stow_target_create(stow_context *context, const stow_image_desc *desc,
                                        stow_image *target);

/* Gives the id a new image of this size, with undefined contents and new views. The old ones are
 * destroyed when the GPU is done with them. It has the mips that it was created with, as far as the
 * size allows, and with STOW_ALL_MIPS all of them. On failure the old ones stay.
 * Errors: those of stow_image_create; INVALID_ARGUMENT if it was created with `memory_next` or a
 * `next` that Stowage cannot repeat; and TRY_AGAIN as for stow_texture_set_first_mip. */
STOW_API stow_result stow_image_resize(stow_context *context, stow_image image, uint32_t width,
                                       uint32_t height);

/* As stow_buffer_destroy. Its views go with it. */
STOW_API stow_result stow_image_destroy(stow_context *context, stow_image image);

typedef struct stow_image_info {
    VkImage handle;
    /* Of the whole image, with all its aspects. Null if its usage allows no view, and for a YCbCr
     * format. */
    VkImageView view;
    /* For shaders. The view has only the depth of a depth and stencil format; the layout is
     * SHADER_READ_ONLY_OPTIMAL where the image rests as an attachment. */
    VkDescriptorImageInfo descriptor;
    VkFormat format;
    /* Of the mips in memory, which begin at `first_mip` of a texture's whole chain. */
    VkExtent3D extent;
    uint32_t first_mip;
    uint32_t mip_count;
    uint32_t layer_count;
    VkImageUsageFlags usage;
    VkMemoryPropertyFlags memory_flags;
    /* For inspection only. */
    stow_allocation allocation;
    void *user_data;
    /* Of its latest transfer. */
    stow_ticket ticket;
} stow_image_info;

/* Without stow_desc::moved, giving out the handles pins a bindless texture. */
STOW_API stow_result stow_image_get_info(stow_context *context, stow_image image,
                                         stow_image_info *info);
/* The same with `handle`, `view` and `descriptor` left zero, which pins nothing. */
STOW_API stow_result stow_image_peek_info(stow_context *context, stow_image image,
                                          stow_image_info *info);

typedef struct stow_view_desc {
    /* A count of zero is the rest, or one where Vulkan allows no more. */
    uint32_t first_mip;
    uint32_t mip_count;
    uint32_t first_layer;
    uint32_t layer_count;
    /* Zero is the image's own kind for all its layers, and otherwise as for an image. With 2D or
     * ARRAY, the layers are the slices of one mip of a volume, which needs the flag
     * 2D_ARRAY_COMPATIBLE. */
    stow_image_kind kind;
    /* Zero is the image's; another needs `mutable_format`. With the flag
     * BLOCK_TEXEL_VIEW_COMPATIBLE, an uncompressed one shows each block of one mip and layer as a
     * texel. */
    VkFormat format;
    /* Zero is all. */
    VkImageAspectFlags aspect;
    /* All zero is the image's, in its own format or that format's sRGB twin, and otherwise the
     * identity. Any but the identity needs a sampled image, and makes a view that can only be
     * sampled. */
    VkComponentMapping components;
    VkImageViewCreateFlags flags;
    const void *next;
} stow_view_desc;

/* A view that the image owns; equal descriptions give the same one. `desc` may be NULL.
 * Errors: INVALID_ARGUMENT, UNSUPPORTED (the view needs a feature that is off, or its format has
 * none of the image's usages or, on Vulkan 1.0, not all of them). */
STOW_API stow_result stow_image_get_view(stow_context *context, stow_image image,
                                         const stow_view_desc *desc, VkImageView *view);

/* Declares the state in which the caller's submitted commands, on any queue, have left the image.
 * The first transition is cancelled if it has not been flushed.
 *
 * After a vkQueueSubmit of your own, call it before stow_timeline_submitted, and no other thread's
 * stow_submit can come between. Otherwise call it before the same thread's next transfer, resize or
 * flush. Stowage submits no other thread's transfer of it meanwhile, but another thread's own flush
 * or stow_submit would, so keep those out with a lock around both calls.
 * Errors: INVALID_ARGUMENT (a layout that is undefined or does not suit the image), UNSUPPORTED (it
 * needs a feature that is off), OUT_OF_HOST_MEMORY. */
STOW_API stow_result stow_image_set_state(stow_context *context, stow_image image,
                                          stow_image_state state);

/* What a long job uses, and the point that its submit will reach. */
typedef struct stow_hold_desc {
    stow_point point;
    const stow_buffer *buffers;
    uint32_t buffer_count;
    const stow_image *images;
    uint32_t image_count;
} stow_hold_desc;

/* Keeps the resources' handles valid until the point is reached or its timeline destroyed: they do
 * not move, and a destroy or resize leaves them be. Call it before looking up the handles for the
 * job; it covers all that they have until the point is reported. From then on their transfers wait
 * for it, unless it is on a counter.
 *
 * Of a geometry arena's buffer, the job may use the meshes that exist now. Only a transfer that
 * writes one of those waits, or with `gpu_writes` one that reads it too.
 *
 * On failure nothing is held. Errors: INVALID_ARGUMENT (also for a transient), STALE_ID (a
 * resource, or the timeline), OUT_OF_HOST_MEMORY. */
STOW_API stow_result stow_hold(stow_context *context, const stow_hold_desc *desc);

#ifdef __cplusplus
}
#endif
#endif
