/* The device functions that show what a resource is used for. Translation layers such as zink and
 * ANGLE give every resource every usage flag, so only its uses tell a texture from a target. */
#include "layer/layer.h"

#include <pthread.h>
#include <search.h>
#include <stdlib.h>
#include <string.h>

/* The layout of an update template's data, which the calls that use the template do not repeat. */
typedef struct update_template {
    const layer_device *device;
    VkDescriptorUpdateTemplate handle;
    uint32_t entry_count;
    VkDescriptorUpdateTemplateEntry entries[];
} update_template;

/* A tsearch tree. */
static void *templates;
static pthread_mutex_t templates_mutex = PTHREAD_MUTEX_INITIALIZER;

static void report_use(const layer_device *device, channel_event_type type, bool is_image,
                       uint64_t handle, VkFlags usage)
{
    layer_report(device, (channel_event){.type = (uint8_t)type,
                                         .is_image = is_image,
                                         .handle = handle,
                                         .resource = {.usage = usage}});
}

static void use_buffer(const layer_device *device, VkBuffer buffer, VkBufferUsageFlags usage)
{
    report_use(device, CHANNEL_RESOURCE_USED, false, (uint64_t)buffer, usage);
}

static void use_view(const layer_device *device, VkImageView view, VkImageUsageFlags usage)
{
    report_use(device, CHANNEL_VIEW_USED, true, (uint64_t)view, usage);
}

/* ---- Views and attachments. Every kind of attachment is reported as a colour attachment. ---- */

static VKAPI_ATTR VkResult VKAPI_CALL create_view(VkDevice handle,
                                                  const VkImageViewCreateInfo *info,
                                                  const VkAllocationCallbacks *allocator,
                                                  VkImageView *view)
{
    const layer_device *device = layer_device_of(handle);
    const VkResult result = device->CreateImageView(handle, info, allocator, view);
    if (result == VK_SUCCESS)
        layer_report(device, (channel_event){.type = CHANNEL_VIEW_CREATED,
                                             .handle = (uint64_t)*view,
                                             .viewed_image = (uint64_t)info->image});
    return result;
}

static VKAPI_ATTR void VKAPI_CALL destroy_view(VkDevice handle, VkImageView view,
                                               const VkAllocationCallbacks *allocator)
{
    const layer_device *device = layer_device_of(handle);
    layer_report(device, (channel_event){.type = CHANNEL_VIEW_DESTROYED, .handle = (uint64_t)view});
    device->DestroyImageView(handle, view, allocator);
}

static void use_attachments(const layer_device *device, uint32_t count, const VkImageView *views)
{
    for (uint32_t at = 0; at < count; at++)
        use_view(device, views[at], VK_IMAGE_USAGE_COLOR_ATTACHMENT_BIT);
}

static VKAPI_ATTR VkResult VKAPI_CALL create_framebuffer(VkDevice handle,
                                                         const VkFramebufferCreateInfo *info,
                                                         const VkAllocationCallbacks *allocator,
                                                         VkFramebuffer *framebuffer)
{
    const layer_device *device = layer_device_of(handle);
    if (!(info->flags & VK_FRAMEBUFFER_CREATE_IMAGELESS_BIT))
        use_attachments(device, info->attachmentCount, info->pAttachments);
    return device->CreateFramebuffer(handle, info, allocator, framebuffer);
}

/* An imageless framebuffer is given its views as the pass begins. */
static void note_pass(const layer_device *device, const VkRenderPassBeginInfo *info)
{
    const VkRenderPassAttachmentBeginInfo *views =
        layer_find_in_chain(info->pNext, VK_STRUCTURE_TYPE_RENDER_PASS_ATTACHMENT_BEGIN_INFO);
    if (views)
        use_attachments(device, views->attachmentCount, views->pAttachments);
}

static void note_attachment(const layer_device *device, const VkRenderingAttachmentInfo *attachment)
{
    if (!attachment)
        return;
    use_attachments(device, 1, &attachment->imageView);
    if (attachment->resolveMode != VK_RESOLVE_MODE_NONE)
        use_attachments(device, 1, &attachment->resolveImageView);
}

static void note_rendering(const layer_device *device, const VkRenderingInfo *info)
{
    for (uint32_t at = 0; at < info->colorAttachmentCount; at++)
        note_attachment(device, &info->pColorAttachments[at]);
    note_attachment(device, info->pDepthAttachment);
    note_attachment(device, info->pStencilAttachment);
}

/* ---- Geometry and copies ---- */

static void note_vertices(const layer_device *device, uint32_t count, const VkBuffer *buffers)
{
    for (uint32_t at = 0; at < count; at++)
        use_buffer(device, buffers[at], VK_BUFFER_USAGE_VERTEX_BUFFER_BIT);
}

static void note_copy(const layer_device *device, VkBuffer source, VkBuffer destination)
{
    use_buffer(device, source, VK_BUFFER_USAGE_TRANSFER_SRC_BIT);
    use_buffer(device, destination, VK_BUFFER_USAGE_TRANSFER_DST_BIT);
}

static void note_upload(const layer_device *device, VkBuffer source, VkImage image)
{
    use_buffer(device, source, VK_BUFFER_USAGE_TRANSFER_SRC_BIT);
    report_use(device, CHANNEL_RESOURCE_USED, true, (uint64_t)image,
               VK_IMAGE_USAGE_TRANSFER_DST_BIT);
}

static void note_readback(const layer_device *device, VkBuffer destination)
{
    use_buffer(device, destination, VK_BUFFER_USAGE_TRANSFER_DST_BIT);
}

/* ---- Descriptors ---- */

/* The use that a type of descriptor makes of a buffer, and of an image; zero for none. */
static VkBufferUsageFlags buffer_usage_of(VkDescriptorType type)
{
    switch (type) {
    case VK_DESCRIPTOR_TYPE_UNIFORM_BUFFER:
    case VK_DESCRIPTOR_TYPE_UNIFORM_BUFFER_DYNAMIC: return VK_BUFFER_USAGE_UNIFORM_BUFFER_BIT;
    case VK_DESCRIPTOR_TYPE_STORAGE_BUFFER:
    case VK_DESCRIPTOR_TYPE_STORAGE_BUFFER_DYNAMIC: return VK_BUFFER_USAGE_STORAGE_BUFFER_BIT;
    default: return 0;
    }
}

static VkImageUsageFlags image_usage_of(VkDescriptorType type)
{
    switch (type) {
    case VK_DESCRIPTOR_TYPE_COMBINED_IMAGE_SAMPLER:
    case VK_DESCRIPTOR_TYPE_SAMPLED_IMAGE: return VK_IMAGE_USAGE_SAMPLED_BIT;
    case VK_DESCRIPTOR_TYPE_STORAGE_IMAGE: return VK_IMAGE_USAGE_STORAGE_BIT;
    default: return 0;
    }
}

/* `data` holds a VkDescriptorBufferInfo or a VkDescriptorImageInfo for each, at any alignment. It
 * is not read for other types of descriptor. */
static void note_descriptors(const layer_device *device,
                             const VkDescriptorUpdateTemplateEntry *entry, const char *data)
{
    const VkBufferUsageFlags buffer_usage = buffer_usage_of(entry->descriptorType);
    const VkImageUsageFlags image_usage = image_usage_of(entry->descriptorType);
    for (uint32_t at = 0; buffer_usage && at < entry->descriptorCount; at++) {
        VkDescriptorBufferInfo info;
        memcpy(&info, data + entry->offset + at * entry->stride, sizeof info);
        use_buffer(device, info.buffer, buffer_usage);
    }
    for (uint32_t at = 0; image_usage && at < entry->descriptorCount; at++) {
        VkDescriptorImageInfo info;
        memcpy(&info, data + entry->offset + at * entry->stride, sizeof info);
        use_view(device, info.imageView, image_usage);
    }
}

static void note_writes(const layer_device *device, uint32_t count,
                        const VkWriteDescriptorSet *writes)
{
    for (const VkWriteDescriptorSet *write = writes; count--; write++) {
        VkDescriptorUpdateTemplateEntry entry = {.descriptorCount = write->descriptorCount,
                                                 .descriptorType = write->descriptorType,
                                                 .stride = sizeof *write->pImageInfo};
        const void *data = write->pImageInfo;
        if (buffer_usage_of(write->descriptorType)) {
            entry.stride = sizeof *write->pBufferInfo;
            data = write->pBufferInfo;
        }
        note_descriptors(device, &entry, data);
    }
}

static int compare_templates(const void *left, const void *right)
{
    const update_template *a = left;
    const update_template *b = right;
    if (a->device != b->device)
        return (uintptr_t)a->device < (uintptr_t)b->device ? -1 : 1;
    return ((uint64_t)a->handle > (uint64_t)b->handle) -
           ((uint64_t)a->handle < (uint64_t)b->handle);
}

/* NULL if there was no memory to remember it. Only the program's own destroy ends its life. */
static update_template *find_template(const layer_device *device, VkDescriptorUpdateTemplate handle)
{
    const update_template key = {.device = device, .handle = handle};
    pthread_mutex_lock(&templates_mutex);
    update_template *const *node = tfind(&key, &templates, compare_templates);
    update_template *found = node ? *node : NULL;
    pthread_mutex_unlock(&templates_mutex);
    return found;
}

static void forget_template(const layer_device *device, VkDescriptorUpdateTemplate handle)
{
    update_template *known = find_template(device, handle);
    if (!known)
        return;
    pthread_mutex_lock(&templates_mutex);
    tdelete(known, &templates, compare_templates);
    pthread_mutex_unlock(&templates_mutex);
    free(known);
}

static VkResult remember_template(const layer_device *device, VkResult result,
                                  const VkDescriptorUpdateTemplateCreateInfo *info,
                                  const VkDescriptorUpdateTemplate *handle)
{
    if (result != VK_SUCCESS)
        return result;
    /* One of this handle may have been leaked with an earlier device at this address. */
    forget_template(device, *handle);
    const size_t size = info->descriptorUpdateEntryCount * sizeof *info->pDescriptorUpdateEntries;
    update_template *fresh = malloc(sizeof *fresh + size);
    if (!fresh)
        return result;
    *fresh = (update_template){device, *handle, info->descriptorUpdateEntryCount};
    memcpy(fresh->entries, info->pDescriptorUpdateEntries, size);
    pthread_mutex_lock(&templates_mutex);
    if (!tsearch(fresh, &templates, compare_templates))
        free(fresh);
    pthread_mutex_unlock(&templates_mutex);
    return result;
}

static void note_template_data(const layer_device *device, VkDescriptorUpdateTemplate handle,
                               const void *data)
{
    const update_template *known = find_template(device, handle);
    for (uint32_t at = 0; known && at < known->entry_count; at++)
        note_descriptors(device, &known->entries[at], data);
}

/* ---- Hooks that only watch ---- */

#define DEFINE_CREATE_TEMPLATE(Name, hook)                                                         \
    static VKAPI_ATTR VkResult VKAPI_CALL hook(                                                    \
        VkDevice handle, const VkDescriptorUpdateTemplateCreateInfo *info,                         \
        const VkAllocationCallbacks *allocator, VkDescriptorUpdateTemplate *created)               \
    {                                                                                              \
        const layer_device *device = layer_device_of(handle);                                      \
        return remember_template(device, device->Name(handle, info, allocator, created), info,     \
                                 created);                                                         \
    }

DEFINE_CREATE_TEMPLATE(CreateDescriptorUpdateTemplate, create_template)
DEFINE_CREATE_TEMPLATE(CreateDescriptorUpdateTemplateKHR, create_template_khr)

/* A hook that carries out `note`, with `device` in scope, and then calls the next layer. The first
 * parameter is named `handle`. */
#define WATCH(Name, hook, parameters, arguments, note)                                             \
    static VKAPI_ATTR void VKAPI_CALL hook parameters                                              \
    {                                                                                              \
        const layer_device *device = layer_device_of(handle);                                      \
        note;                                                                                      \
        device->Name arguments;                                                                    \
    }

/* The same for a function and for its alias, which has this suffix. */
#define WATCH_BOTH(Name, SUFFIX, hook, parameters, arguments, note)                                \
    WATCH(Name, hook, parameters, arguments, note)                                                 \
    WATCH(Name##SUFFIX, hook##_alias, parameters, arguments, note)

WATCH(CmdBeginRenderPass, begin_pass,
      (VkCommandBuffer handle, const VkRenderPassBeginInfo *info, VkSubpassContents contents),
      (handle, info, contents), note_pass(device, info))
WATCH_BOTH(CmdBeginRenderPass2, KHR, begin_pass2,
           (VkCommandBuffer handle, const VkRenderPassBeginInfo *info,
            const VkSubpassBeginInfo *subpass),
           (handle, info, subpass), note_pass(device, info))
WATCH_BOTH(CmdBeginRendering, KHR, begin_rendering,
           (VkCommandBuffer handle, const VkRenderingInfo *info), (handle, info),
           note_rendering(device, info))
WATCH(CmdBindVertexBuffers, bind_vertices,
      (VkCommandBuffer handle, uint32_t first, uint32_t count, const VkBuffer *buffers,
       const VkDeviceSize *offsets),
      (handle, first, count, buffers, offsets), note_vertices(device, count, buffers))
WATCH_BOTH(CmdBindVertexBuffers2, EXT, bind_vertices2,
           (VkCommandBuffer handle, uint32_t first, uint32_t count, const VkBuffer *buffers,
            const VkDeviceSize *offsets, const VkDeviceSize *sizes, const VkDeviceSize *strides),
           (handle, first, count, buffers, offsets, sizes, strides),
           note_vertices(device, count, buffers))
WATCH(CmdBindIndexBuffer, bind_indices,
      (VkCommandBuffer handle, VkBuffer buffer, VkDeviceSize offset, VkIndexType type),
      (handle, buffer, offset, type), use_buffer(device, buffer, VK_BUFFER_USAGE_INDEX_BUFFER_BIT))
WATCH(CmdCopyBuffer, copy,
      (VkCommandBuffer handle, VkBuffer source, VkBuffer destination, uint32_t count,
       const VkBufferCopy *regions),
      (handle, source, destination, count, regions), note_copy(device, source, destination))
WATCH_BOTH(CmdCopyBuffer2, KHR, copy2, (VkCommandBuffer handle, const VkCopyBufferInfo2 *info),
           (handle, info), note_copy(device, info->srcBuffer, info->dstBuffer))
WATCH(CmdCopyBufferToImage, upload,
      (VkCommandBuffer handle, VkBuffer source, VkImage image, VkImageLayout layout, uint32_t count,
       const VkBufferImageCopy *regions),
      (handle, source, image, layout, count, regions), note_upload(device, source, image))
WATCH_BOTH(CmdCopyBufferToImage2, KHR, upload2,
           (VkCommandBuffer handle, const VkCopyBufferToImageInfo2 *info), (handle, info),
           note_upload(device, info->srcBuffer, info->dstImage))
WATCH(CmdCopyImageToBuffer, read_back,
      (VkCommandBuffer handle, VkImage image, VkImageLayout layout, VkBuffer destination,
       uint32_t count, const VkBufferImageCopy *regions),
      (handle, image, layout, destination, count, regions), note_readback(device, destination))
WATCH_BOTH(CmdCopyImageToBuffer2, KHR, read_back2,
           (VkCommandBuffer handle, const VkCopyImageToBufferInfo2 *info), (handle, info),
           note_readback(device, info->dstBuffer))
WATCH(UpdateDescriptorSets, update_sets,
      (VkDevice handle, uint32_t count, const VkWriteDescriptorSet *writes, uint32_t copy_count,
       const VkCopyDescriptorSet *copies),
      (handle, count, writes, copy_count, copies), note_writes(device, count, writes))
WATCH(CmdPushDescriptorSetKHR, push_set,
      (VkCommandBuffer handle, VkPipelineBindPoint point, VkPipelineLayout layout, uint32_t set,
       uint32_t count, const VkWriteDescriptorSet *writes),
      (handle, point, layout, set, count, writes), note_writes(device, count, writes))
WATCH_BOTH(UpdateDescriptorSetWithTemplate, KHR, update_by_template,
           (VkDevice handle, VkDescriptorSet set, VkDescriptorUpdateTemplate used,
            const void *data),
           (handle, set, used, data), note_template_data(device, used, data))
WATCH(CmdPushDescriptorSetWithTemplateKHR, push_by_template,
      (VkCommandBuffer handle, VkDescriptorUpdateTemplate used, VkPipelineLayout layout,
       uint32_t set, const void *data),
      (handle, used, layout, set, data), note_template_data(device, used, data))
WATCH_BOTH(DestroyDescriptorUpdateTemplate, KHR, destroy_template,
           (VkDevice handle, VkDescriptorUpdateTemplate destroyed,
            const VkAllocationCallbacks *allocator),
           (handle, destroyed, allocator), forget_template(device, destroyed))

const layer_hook layer_use_hooks[] = {LAYER_USE_HOOKS(LAYER_HOOK_ROW){0}};
