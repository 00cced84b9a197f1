/* The Vulkan program that record_test.c records. Each argument is a step. Where the driver decides
 * a size, the line that the trace should hold goes to standard output. */
#include "base/clock.h"
#include "base/thread.h"

#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <vulkan/vulkan_core.h>

#define require(condition) ((condition) ? (void)0 : give_up(#condition))
#define check(call) require((call) == VK_SUCCESS)

enum {
    MIB = 1 << 20,
    THREADS = 4,
    BUFFERS_PER_THREAD = 5000
};

static VkInstance instance;
static VkPhysicalDevice physical_device;
static VkDevice device;
static VkQueue queue;
static uint32_t mapped_type;
static VkPhysicalDeviceSamplerYcbcrConversionFeatures ycbcr = {
    .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SAMPLER_YCBCR_CONVERSION_FEATURES};
static VkPhysicalDeviceFeatures2 features = {.sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_FEATURES_2,
                                             .pNext = &ycbcr};

static _Noreturn void give_up(const char *what)
{
    fprintf(stderr, "failed: %s\n", what);
    _exit(99);
}

static VkDevice create_device(void)
{
    const float priority = 1;
    const VkDeviceQueueCreateInfo queues = {.sType = VK_STRUCTURE_TYPE_DEVICE_QUEUE_CREATE_INFO,
                                            .queueCount = 1,
                                            .pQueuePriorities = &priority};
    const char *extension = VK_KHR_BIND_MEMORY_2_EXTENSION_NAME;
    const VkDeviceCreateInfo info = {.sType = VK_STRUCTURE_TYPE_DEVICE_CREATE_INFO,
                                     .pNext = &features,
                                     .queueCreateInfoCount = 1,
                                     .pQueueCreateInfos = &queues,
                                     .enabledExtensionCount = 1,
                                     .ppEnabledExtensionNames = &extension};
    VkDevice created;
    check(vkCreateDevice(physical_device, &info, NULL, &created));
    return created;
}

static void open_device(void)
{
    const VkApplicationInfo application = {.sType = VK_STRUCTURE_TYPE_APPLICATION_INFO,
                                           .apiVersion = VK_API_VERSION_1_1};
    const VkInstanceCreateInfo info = {.sType = VK_STRUCTURE_TYPE_INSTANCE_CREATE_INFO,
                                       .pApplicationInfo = &application};
    check(vkCreateInstance(&info, NULL, &instance));
    uint32_t count = 1;
    require(vkEnumeratePhysicalDevices(instance, &count, &physical_device) >= 0 && count);
    vkGetPhysicalDeviceFeatures2(physical_device, &features);
    VkPhysicalDeviceMemoryProperties memory;
    vkGetPhysicalDeviceMemoryProperties(physical_device, &memory);
    while (!(memory.memoryTypes[mapped_type].propertyFlags & VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT))
        mapped_type++;
    device = create_device();
    vkGetDeviceQueue(device, 0, 0, &queue);
    require(!vkGetDeviceProcAddr(device, "vkQueuePresentKHR"));
}

static void close_device(void)
{
    vkDestroyDevice(device, NULL);
    vkDestroyInstance(instance, NULL);
}

static VkDeviceMemory allocate(VkDevice owner, VkDeviceSize size, uint32_t type)
{
    const VkMemoryAllocateInfo info = {VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_INFO, NULL, size, type};
    VkDeviceMemory memory;
    check(vkAllocateMemory(owner, &info, NULL, &memory));
    return memory;
}

static VkDeviceMemory allocate_for(const VkMemoryRequirements *needs)
{
    uint32_t type = 0;
    while (!(needs->memoryTypeBits >> type & 1))
        type++;
    return allocate(device, needs->size, type);
}

static VkBuffer create_buffer(VkDevice owner, VkDeviceSize size, VkBufferUsageFlags usage,
                              VkBufferCreateFlags flags)
{
    const VkBufferCreateInfo info = {.sType = VK_STRUCTURE_TYPE_BUFFER_CREATE_INFO,
                                     .flags = flags,
                                     .size = size,
                                     .usage = usage};
    VkBuffer buffer;
    check(vkCreateBuffer(owner, &info, NULL, &buffer));
    return buffer;
}

static VkBuffer bound_buffer(VkDevice owner, VkDeviceMemory memory, VkDeviceSize offset,
                             VkDeviceSize size)
{
    VkBuffer buffer = create_buffer(owner, size, VK_BUFFER_USAGE_TRANSFER_SRC_BIT, 0);
    check(vkBindBufferMemory(owner, buffer, memory, offset));
    return buffer;
}

static VkImage create_image(VkFormat format, VkImageUsageFlags usage, VkImageCreateFlags flags)
{
    const VkImageCreateInfo info = {.sType = VK_STRUCTURE_TYPE_IMAGE_CREATE_INFO,
                                    .flags = flags,
                                    .imageType = VK_IMAGE_TYPE_2D,
                                    .format = format,
                                    .extent = {128, 64, 1},
                                    .mipLevels = 1,
                                    .arrayLayers = 1,
                                    .samples = VK_SAMPLE_COUNT_1_BIT,
                                    .usage = usage};
    VkImage image;
    check(vkCreateImage(device, &info, NULL, &image));
    return image;
}

static void expect(const VkMemoryRequirements *needs, const char *kind_and_domain)
{
    printf("%" PRIu64 " %" PRIu64 " %s\n", needs->size, needs->alignment, kind_and_domain);
}

/* Without `bind2`, the function of Vulkan 1.0. */
static void use_buffer(VkBufferUsageFlags usage, const char *expected, const char *bind2)
{
    VkBuffer buffer = create_buffer(device, 1000 + usage, usage, 0);
    VkMemoryRequirements needs;
    vkGetBufferMemoryRequirements(device, buffer, &needs);
    expect(&needs, expected);
    const VkBindBufferMemoryInfo info = {VK_STRUCTURE_TYPE_BIND_BUFFER_MEMORY_INFO, NULL, buffer,
                                         allocate(device, MIB, mapped_type), 0};
    check(bind2 ? ((PFN_vkBindBufferMemory2)vkGetDeviceProcAddr(device, bind2))(device, 1, &info)
                : vkBindBufferMemory(device, buffer, info.memory, 0));
    vkDestroyBuffer(device, buffer, NULL);
    vkFreeMemory(device, info.memory, NULL);
}

/* Frees the memory first, and finds `bind2` through the instance. */
static void use_image(VkImageUsageFlags usage, const char *expected, const char *bind2)
{
    VkImage image = create_image(VK_FORMAT_R8G8B8A8_UNORM, usage, 0);
    VkMemoryRequirements needs;
    vkGetImageMemoryRequirements(device, image, &needs);
    expect(&needs, expected);
    const VkBindImageMemoryInfo info = {VK_STRUCTURE_TYPE_BIND_IMAGE_MEMORY_INFO, NULL, image,
                                        allocate_for(&needs), 0};
    check(bind2 ? ((PFN_vkBindImageMemory2)vkGetInstanceProcAddr(instance, bind2))(device, 1, &info)
                : vkBindImageMemory(device, image, info.memory, 0));
    vkFreeMemory(device, info.memory, NULL);
    vkDestroyImage(device, image, NULL);
}

static void use_every_bind(void)
{
    use_buffer(VK_BUFFER_USAGE_TRANSFER_SRC_BIT, "buffer staging", NULL);
    use_buffer(VK_BUFFER_USAGE_TRANSFER_DST_BIT, "buffer readback", "vkBindBufferMemory2");
    use_buffer(VK_BUFFER_USAGE_UNIFORM_BUFFER_BIT, "buffer uniform", "vkBindBufferMemory2KHR");
    use_image(VK_IMAGE_USAGE_SAMPLED_BIT, "image texture", NULL);
    use_image(VK_IMAGE_USAGE_COLOR_ATTACHMENT_BIT, "image target", "vkBindImageMemory2");
    use_image(VK_IMAGE_USAGE_STORAGE_BIT, "image target", "vkBindImageMemory2KHR");
    vkDestroyBuffer(device, create_buffer(device, MIB, VK_BUFFER_USAGE_INDEX_BUFFER_BIT, 0), NULL);
    vkDestroyBuffer(device, VK_NULL_HANDLE, NULL);
    vkFreeMemory(device, VK_NULL_HANDLE, NULL);
}

/* This and the next print nothing where the device lacks the feature. */
static void use_planes(void)
{
    const VkFormat format = VK_FORMAT_G8_B8R8_2PLANE_420_UNORM;
    VkFormatProperties properties = {0};
    if (ycbcr.samplerYcbcrConversion)
        vkGetPhysicalDeviceFormatProperties(physical_device, format, &properties);
    if (!(properties.optimalTilingFeatures & VK_FORMAT_FEATURE_DISJOINT_BIT))
        return;
    VkImage image = create_image(format, VK_IMAGE_USAGE_SAMPLED_BIT, VK_IMAGE_CREATE_DISJOINT_BIT);
    VkBindImagePlaneMemoryInfo planes[2];
    VkBindImageMemoryInfo binds[2];
    for (size_t at = 0; at < 2; at++) {
        const VkImagePlaneMemoryRequirementsInfo plane = {
            VK_STRUCTURE_TYPE_IMAGE_PLANE_MEMORY_REQUIREMENTS_INFO, NULL,
            at ? VK_IMAGE_ASPECT_PLANE_1_BIT : VK_IMAGE_ASPECT_PLANE_0_BIT};
        const VkImageMemoryRequirementsInfo2 info = {
            VK_STRUCTURE_TYPE_IMAGE_MEMORY_REQUIREMENTS_INFO_2, &plane, image};
        VkMemoryRequirements2 needs = {.sType = VK_STRUCTURE_TYPE_MEMORY_REQUIREMENTS_2};
        vkGetImageMemoryRequirements2(device, &info, &needs);
        expect(&needs.memoryRequirements, "image texture");
        planes[at] = (VkBindImagePlaneMemoryInfo){VK_STRUCTURE_TYPE_BIND_IMAGE_PLANE_MEMORY_INFO,
                                                  NULL, plane.planeAspect};
        binds[at] = (VkBindImageMemoryInfo){VK_STRUCTURE_TYPE_BIND_IMAGE_MEMORY_INFO, &planes[at],
                                            image, allocate_for(&needs.memoryRequirements), 0};
    }
    check(vkBindImageMemory2(device, 2, binds));
    vkDestroyImage(device, image, NULL);
    vkFreeMemory(device, binds[0].memory, NULL);
    vkFreeMemory(device, binds[1].memory, NULL);
}

static void use_sparse_pages(void)
{
    if (!features.features.sparseBinding)
        return;
    VkBuffer buffer = create_buffer(device, 64ULL * MIB, VK_BUFFER_USAGE_VERTEX_BUFFER_BIT,
                                    VK_BUFFER_CREATE_SPARSE_BINDING_BIT);
    VkMemoryRequirements needs;
    vkGetBufferMemoryRequirements(device, buffer, &needs);
    needs.size = 2ULL * MIB;
    needs.alignment = 65536;
    expect(&needs, "buffer geometry");
    VkDeviceMemory memory = allocate_for(&needs);
    const VkSparseMemoryBind pages[] = {{0, MIB, memory, MIB, 0}, {MIB, MIB, memory, 0, 0}};
    const VkSparseBufferMemoryBindInfo bind = {buffer, 2, pages};
    const VkBindSparseInfo info = {
        .sType = VK_STRUCTURE_TYPE_BIND_SPARSE_INFO, .bufferBindCount = 1, .pBufferBinds = &bind};
    check(vkQueueBindSparse(queue, 1, &info, VK_NULL_HANDLE));
    check(vkQueueWaitIdle(queue));
    vkDestroyBuffer(device, buffer, NULL);
    vkFreeMemory(device, memory, NULL);
}

typedef struct versatile_image {
    VkImage image;
    VkImageView view;
} versatile_image;

/* This and the next have every usage, as zink and ANGLE give them, and last as long as the device.
 */
static versatile_image create_versatile_image(const char *expected)
{
    versatile_image made = {create_image(VK_FORMAT_R8G8B8A8_UNORM, 0x1f, 0), VK_NULL_HANDLE};
    VkMemoryRequirements needs;
    vkGetImageMemoryRequirements(device, made.image, &needs);
    expect(&needs, expected);
    check(vkBindImageMemory(device, made.image, allocate_for(&needs), 0));
    const VkImageViewCreateInfo info = {
        .sType = VK_STRUCTURE_TYPE_IMAGE_VIEW_CREATE_INFO,
        .image = made.image,
        .viewType = VK_IMAGE_VIEW_TYPE_2D,
        .format = VK_FORMAT_R8G8B8A8_UNORM,
        .subresourceRange = {VK_IMAGE_ASPECT_COLOR_BIT, 0, 1, 0, 1}};
    check(vkCreateImageView(device, &info, NULL, &made.view));
    return made;
}

static VkBuffer create_versatile_buffer(const char *expected)
{
    VkBuffer buffer = create_buffer(device, 4096, 0x1ff, 0);
    VkMemoryRequirements needs;
    vkGetBufferMemoryRequirements(device, buffer, &needs);
    expect(&needs, expected);
    check(vkBindBufferMemory(device, buffer, allocate(device, MIB, mapped_type), 0));
    return buffer;
}

static VkCommandBuffer begin_commands(void)
{
    const VkCommandPoolCreateInfo pool = {.sType = VK_STRUCTURE_TYPE_COMMAND_POOL_CREATE_INFO};
    VkCommandBufferAllocateInfo info = {.sType = VK_STRUCTURE_TYPE_COMMAND_BUFFER_ALLOCATE_INFO,
                                        .commandBufferCount = 1};
    check(vkCreateCommandPool(device, &pool, NULL, &info.commandPool));
    VkCommandBuffer commands;
    check(vkAllocateCommandBuffers(device, &info, &commands));
    const VkCommandBufferBeginInfo begin = {.sType = VK_STRUCTURE_TYPE_COMMAND_BUFFER_BEGIN_INFO};
    check(vkBeginCommandBuffer(commands, &begin));
    return commands;
}

static void attach(VkImageView view)
{
    const VkAttachmentDescription attachment = {.format = VK_FORMAT_R8G8B8A8_UNORM,
                                                .samples = VK_SAMPLE_COUNT_1_BIT,
                                                .initialLayout = VK_IMAGE_LAYOUT_GENERAL,
                                                .finalLayout = VK_IMAGE_LAYOUT_GENERAL};
    const VkAttachmentReference colour = {0, VK_IMAGE_LAYOUT_GENERAL};
    const VkSubpassDescription subpass = {.colorAttachmentCount = 1, .pColorAttachments = &colour};
    const VkRenderPassCreateInfo pass = {.sType = VK_STRUCTURE_TYPE_RENDER_PASS_CREATE_INFO,
                                         .attachmentCount = 1,
                                         .pAttachments = &attachment,
                                         .subpassCount = 1,
                                         .pSubpasses = &subpass};
    VkFramebufferCreateInfo info = {.sType = VK_STRUCTURE_TYPE_FRAMEBUFFER_CREATE_INFO,
                                    .attachmentCount = 1,
                                    .pAttachments = &view,
                                    .width = 1,
                                    .height = 1,
                                    .layers = 1};
    check(vkCreateRenderPass(device, &pass, NULL, &info.renderPass));
    VkFramebuffer framebuffer;
    check(vkCreateFramebuffer(device, &info, NULL, &framebuffer));
}

/* Writes one descriptor, by a template or not. `data` is its info. */
static void describe(VkDescriptorType type, const void *data, bool by_template)
{
    const VkDescriptorSetLayoutBinding binding = {0, type, 1, VK_SHADER_STAGE_ALL, NULL};
    const VkDescriptorSetLayoutCreateInfo layout_info = {
        VK_STRUCTURE_TYPE_DESCRIPTOR_SET_LAYOUT_CREATE_INFO, NULL, 0, 1, &binding};
    VkDescriptorSetLayout layout;
    check(vkCreateDescriptorSetLayout(device, &layout_info, NULL, &layout));
    const VkDescriptorPoolSize size = {type, 1};
    const VkDescriptorPoolCreateInfo pool = {
        VK_STRUCTURE_TYPE_DESCRIPTOR_POOL_CREATE_INFO, NULL, 0, 1, 1, &size};
    VkDescriptorSetAllocateInfo set = {VK_STRUCTURE_TYPE_DESCRIPTOR_SET_ALLOCATE_INFO, NULL,
                                       VK_NULL_HANDLE, 1, &layout};
    check(vkCreateDescriptorPool(device, &pool, NULL, &set.descriptorPool));
    VkWriteDescriptorSet write = {.sType = VK_STRUCTURE_TYPE_WRITE_DESCRIPTOR_SET,
                                  .descriptorCount = 1,
                                  .descriptorType = type,
                                  .pImageInfo = data,
                                  .pBufferInfo = data};
    check(vkAllocateDescriptorSets(device, &set, &write.dstSet));
    if (!by_template) {
        vkUpdateDescriptorSets(device, 1, &write, 0, NULL);
        return;
    }
    const VkDescriptorUpdateTemplateEntry entry = {.descriptorCount = 1, .descriptorType = type};
    const VkDescriptorUpdateTemplateCreateInfo info = {
        .sType = VK_STRUCTURE_TYPE_DESCRIPTOR_UPDATE_TEMPLATE_CREATE_INFO,
        .descriptorUpdateEntryCount = 1,
        .pDescriptorUpdateEntries = &entry,
        .descriptorSetLayout = layout};
    VkDescriptorUpdateTemplate created;
    check(vkCreateDescriptorUpdateTemplate(device, &info, NULL, &created));
    vkUpdateDescriptorSetWithTemplate(device, write.dstSet, created, data);
    vkDestroyDescriptorUpdateTemplate(device, created, NULL);
}

/* The commands are never submitted, and one image is never used. The domains are padded as the
 * trace pads them. */
static void use_versatile_resources(void)
{
    VkCommandBuffer commands = begin_commands();
    const VkImageLayout layout = VK_IMAGE_LAYOUT_GENERAL;
    const VkBufferImageCopy texel = {.imageSubresource = {VK_IMAGE_ASPECT_COLOR_BIT, 0, 0, 1},
                                     .imageExtent = {1, 1, 1}};
    VkBuffer staging = create_versatile_buffer("buffer staging ");
    const versatile_image texture = create_versatile_image("image texture ");
    const versatile_image target = create_versatile_image("image target  ");
    vkCmdCopyBufferToImage(commands, staging, texture.image, layout, 1, &texel);
    vkCmdCopyBufferToImage(commands, staging, target.image, layout, 1, &texel);
    attach(target.view);
    vkCmdCopyImageToBuffer(commands, target.image, layout,
                           create_versatile_buffer("buffer readback"), 1, &texel);

    VkDescriptorImageInfo image = {VK_NULL_HANDLE, create_versatile_image("image texture ").view,
                                   layout};
    describe(VK_DESCRIPTOR_TYPE_SAMPLED_IMAGE, &image, true);
    image.imageView = create_versatile_image("image target  ").view;
    describe(VK_DESCRIPTOR_TYPE_STORAGE_IMAGE, &image, false);
    const VkDescriptorBufferInfo uniforms = {create_versatile_buffer("buffer uniform "), 0, 256};
    vkCmdCopyBuffer(commands, staging, uniforms.buffer, 1, &(VkBufferCopy){.size = 4});
    describe(VK_DESCRIPTOR_TYPE_UNIFORM_BUFFER, &uniforms, false);

    /* Vertices in the host's own memory are written anew for each frame, as uniforms are. */
    VkPhysicalDeviceMemoryProperties memory;
    vkGetPhysicalDeviceMemoryProperties(physical_device, &memory);
    const bool local =
        memory.memoryTypes[mapped_type].propertyFlags & VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT;
    const char *mesh = local ? "buffer geometry" : "buffer uniform ";
    VkBuffer vertices = create_versatile_buffer(mesh);
    vkCmdBindVertexBuffers(commands, 0, 1, &vertices, &(VkDeviceSize){0});
    vkCmdBindIndexBuffer(commands, create_versatile_buffer(mesh), 0, VK_INDEX_TYPE_UINT16);
    create_versatile_image("image target  ");
}

static void churn(void *unused)
{
    (void)unused;
    VkDeviceMemory memory = allocate(device, MIB, mapped_type);
    for (size_t at = 0; at < BUFFERS_PER_THREAD; at++)
        vkDestroyBuffer(device, bound_buffer(device, memory, 0, 4096), NULL);
    vkFreeMemory(device, memory, NULL);
}

static void churn_on_threads(void)
{
    stw_thread threads[THREADS];
    for (size_t at = 0; at < THREADS; at++)
        require(stw_thread_start(&threads[at], churn, NULL));
    for (size_t at = 0; at < THREADS; at++)
        stw_thread_join(&threads[at]);
}

static void time_churn(void)
{
    const uint64_t start = stw_now_ns();
    churn(NULL);
    printf("%" PRIu64 " ns to create, bind and destroy a buffer\n",
           (stw_now_ns() - start) / BUFFERS_PER_THREAD);
}

static void use_two_devices(void)
{
    VkDevice devices[] = {device, create_device()};
    VkDeviceMemory memories[2];
    VkBuffer buffers[2];
    for (size_t at = 0; at < 2; at++) {
        memories[at] = allocate(devices[at], 4ULL * MIB, mapped_type);
        buffers[at] = bound_buffer(devices[at], memories[at], 0, (at + 1) * MIB);
    }
    for (size_t at = 0; at < 2; at++) {
        vkDestroyBuffer(devices[at], buffers[at], NULL);
        vkFreeMemory(devices[at], memories[at], NULL);
    }
    vkDestroyDevice(devices[1], NULL);
}

/* 3 MiB in two buffers of one 8 MiB object, never freed. */
static void hold(void)
{
    VkDeviceMemory memory = allocate(device, 8ULL * MIB, mapped_type);
    bound_buffer(device, memory, 0, MIB);
    bound_buffer(device, memory, MIB, 2ULL * MIB);
}

static void submit(void)
{
    check(vkQueueSubmit(queue, 0, NULL, VK_NULL_HANDLE));
    check(vkQueueWaitIdle(queue));
}

/* Says so first, and goes on until standard input ends. */
static void wait_for_input(void)
{
    puts("waiting");
    fflush(stdout);
    while (getchar() != EOF)
        continue;
}

/* Without the clean-up that a sanitizer would miss. */
static void quit(void)
{
    fflush(stdout);
    _exit(0);
}

static void die(void)
{
    raise(SIGKILL);
}

int main(int count, char **arguments)
{
    static const struct {
        const char *name;
        void (*run)(void);
    } steps[] = {
        {"open", open_device},  {"close", close_device},           {"binds", use_every_bind},
        {"planes", use_planes}, {"sparse", use_sparse_pages},      {"threads", churn_on_threads},
        {"time", time_churn},   {"devices", use_two_devices},      {"hold", hold},
        {"submit", submit},     {"wait", wait_for_input},          {"quit", quit},
        {"die", die},           {"uses", use_versatile_resources},
    };
    signal(SIGINT, SIG_DFL);
    for (int at = 1; at < count; at++) {
        size_t step = 0;
        while (strcmp(steps[step].name, arguments[at]) != 0)
            require(++step < STW_COUNT_OF(steps));
        steps[step].run();
    }
    return 0;
}
