#include "transfer/kernel_spirv.h"
#include "transfer/state.h"

enum {
    /* A flush with this many small regions, a third of a millisecond's worth, asks for the kernel.
     */
    WORTH_A_KERNEL = 128
};

typedef struct shader {
    const uint32_t *code;
    size_t size;
    /* The simulated device knows the kernel by this. */
    const char *entry_point;
    /* Undefined for buffers. */
    VkFormat format;
} shader;

static const shader shaders[STW_KERNEL_VARIANTS] = {
    {stw_copy_spirv, sizeof stw_copy_spirv, "stowage_copy", VK_FORMAT_UNDEFINED},
    {stw_patch_rgba8_spirv, sizeof stw_patch_rgba8_spirv, "stowage_patch",
     VK_FORMAT_R8G8B8A8_UNORM},
    {stw_patch_r8_spirv, sizeof stw_patch_r8_spirv, "stowage_patch", VK_FORMAT_R8_UNORM}};

static bool create_layouts(const stw_device *device, stw_kernel_variant variant,
                           stw_kernel_pipeline *pipeline)
{
    VkDescriptorSetLayoutBinding bindings[STW_KERNEL_BINDINGS];
    for (uint32_t at = 0; at < STW_KERNEL_BINDINGS; at++)
        bindings[at] = (VkDescriptorSetLayoutBinding){at, stw_kernel_binding_type(variant, at), 1,
                                                      VK_SHADER_STAGE_COMPUTE_BIT, NULL};
    const VkDescriptorSetLayoutCreateInfo set_info = {
        .sType = VK_STRUCTURE_TYPE_DESCRIPTOR_SET_LAYOUT_CREATE_INFO,
        .bindingCount = STW_KERNEL_BINDINGS,
        .pBindings = bindings};
    VkDescriptorSetLayout set_layout;
    if (device->vk.CreateDescriptorSetLayout(device->handle, &set_info, device->allocator,
                                             &set_layout) != VK_SUCCESS)
        return false;
    pipeline->set_layout = set_layout;

    const VkPushConstantRange biases = {VK_SHADER_STAGE_COMPUTE_BIT, 0, 2 * sizeof(uint32_t)};
    const VkPipelineLayoutCreateInfo info = {.sType = VK_STRUCTURE_TYPE_PIPELINE_LAYOUT_CREATE_INFO,
                                             .setLayoutCount = 1,
                                             .pSetLayouts = &set_layout,
                                             .pushConstantRangeCount = 1,
                                             .pPushConstantRanges = &biases};
    VkPipelineLayout layout;
    if (device->vk.CreatePipelineLayout(device->handle, &info, device->allocator, &layout) !=
        VK_SUCCESS)
        return false;
    pipeline->layout = layout;
    return true;
}

static void create_pipeline(const stw_device *device, const shader *source,
                            stw_kernel_pipeline *pipeline)
{
    const VkShaderModuleCreateInfo code = {.sType = VK_STRUCTURE_TYPE_SHADER_MODULE_CREATE_INFO,
                                           .codeSize = source->size,
                                           .pCode = source->code};
    VkComputePipelineCreateInfo info = {
        .sType = VK_STRUCTURE_TYPE_COMPUTE_PIPELINE_CREATE_INFO,
        .stage = {.sType = VK_STRUCTURE_TYPE_PIPELINE_SHADER_STAGE_CREATE_INFO,
                  .stage = VK_SHADER_STAGE_COMPUTE_BIT,
                  .pName = source->entry_point},
        .layout = pipeline->layout};
    if (device->vk.CreateShaderModule(device->handle, &code, device->allocator,
                                      &info.stage.module) != VK_SUCCESS)
        return;
    VkPipeline handle;
    if (device->vk.CreateComputePipelines(device->handle, VK_NULL_HANDLE, 1, &info,
                                          device->allocator, &handle) == VK_SUCCESS)
        pipeline->handle = handle;
    device->vk.DestroyShaderModule(device->handle, info.stage.module, device->allocator);
}

/* This may run on the builder thread, so it calls none of the program's callbacks. */
static void build_pipelines(void *argument)
{
    stow_context *context = argument;
    stw_kernel *kernel = &context->transfers->kernel;
    for (stw_kernel_variant variant = 0; variant < STW_KERNEL_VARIANTS; variant++) {
        const shader *source = &shaders[variant];
        if (source->format &&
            !(stw_format_features(context, source->format) & VK_FORMAT_FEATURE_STORAGE_IMAGE_BIT))
            continue;
        if (create_layouts(&context->device, variant, &kernel->pipelines[variant]))
            create_pipeline(&context->device, source, &kernel->pipelines[variant]);
    }
    stw_store(&kernel->state, STW_KERNEL_READY);
}

static bool create_table(stow_context *context, stw_kernel *kernel)
{
    if (!kernel->scratch)
        kernel->scratch = stw_alloc(&context->host, sizeof *kernel->scratch);
    /* Dedicated, since it never moves and would keep a block from being emptied. */
    const stow_allocation_desc desc = {.domain = STOW_DOMAIN_GEOMETRY,
                                       .flags = STOW_ALLOCATION_PREFER_DEDICATED,
                                       .name = "copy kernel's table"};
    const VkBufferUsageFlags usage =
        VK_BUFFER_USAGE_TRANSFER_DST_BIT | VK_BUFFER_USAGE_STORAGE_BUFFER_BIT;
    VkBuffer table;
    stow_allocation_info memory;
    if (!kernel->scratch ||
        stw_create_mapped_buffer(context, STW_TABLE_SIZE, usage, &desc, STW_INTENT_OPTIONAL, &table,
                                 &memory) != STOW_OK)
        return false;
    kernel->table = table;
    kernel->table_memory = memory.allocation;
    return true;
}

/* Takes the kernel from a state to COMING, with its table. True if the pipelines are now to be
 * built.
 */
static bool begin_making(stow_context *context, uint32_t state)
{
    stw_kernel *kernel = &context->transfers->kernel;
    if (stw_load(&kernel->state) != state ||
        !stw_compare_exchange(&kernel->state, &state, STW_KERNEL_COMING))
        return false;
    if (context->tuning.kernel_pieces == UINT32_MAX || context->device.vk.lacks_kernel ||
        !(context->transfers->main.properties.queueFlags & VK_QUEUE_COMPUTE_BIT)) {
        stw_store(&kernel->state, STW_KERNEL_UNAVAILABLE);
        return false;
    }
    if (create_table(context, kernel))
        return true;
    stw_store(&kernel->state, STW_KERNEL_UNWANTED);
    return false;
}

void stw_prepare_kernel(stow_context *context)
{
    if (begin_making(context, STW_KERNEL_UNWANTED) || begin_making(context, STW_KERNEL_WANTED))
        build_pipelines(context);
}

void stw_note_missed_pieces(stow_context *context, size_t count)
{
    uint32_t unwanted = STW_KERNEL_UNWANTED;
    /* The driver would call the program's allocator on a thread that the program does not know. */
    if (count >= WORTH_A_KERNEL && !context->device.allocator)
        stw_compare_exchange(&context->transfers->kernel.state, &unwanted, STW_KERNEL_WANTED);
}

void stw_tend_kernel(stow_context *context)
{
    stw_kernel *kernel = &context->transfers->kernel;
    if (!begin_making(context, STW_KERNEL_WANTED))
        return;
    kernel->has_builder = stw_thread_start(&kernel->builder, build_pipelines, context);
    if (!kernel->has_builder)
        stw_store(&kernel->state, STW_KERNEL_UNAVAILABLE);
}

void stw_kernel_destroy(stow_context *context)
{
    const stw_device *device = &context->device;
    stw_kernel *kernel = &context->transfers->kernel;
    if (kernel->has_builder)
        stw_thread_join(&kernel->builder);
    stw_release(&context->host, kernel->scratch, sizeof *kernel->scratch);
    if (!kernel->table)
        return;
    for (size_t variant = 0; variant < STW_KERNEL_VARIANTS; variant++) {
        const stw_kernel_pipeline *pipeline = &kernel->pipelines[variant];
        if (pipeline->handle)
            device->vk.DestroyPipeline(device->handle, pipeline->handle, device->allocator);
        device->vk.DestroyPipelineLayout(device->handle, pipeline->layout, device->allocator);
        device->vk.DestroyDescriptorSetLayout(device->handle, pipeline->set_layout,
                                              device->allocator);
    }
    device->vk.DestroyBuffer(device->handle, kernel->table, device->allocator);
    stow_free(context, kernel->table_memory);
}
