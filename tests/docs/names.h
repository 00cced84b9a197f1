/* What the manual's code takes for granted: the reader's own variables and functions. */
#ifndef TESTS_DOCS_NAMES_H
#define TESTS_DOCS_NAMES_H

#include <stdio.h>
#include <stowage/pipeline.h>
#include <stowage/sim.h>
#include <stowage/stowage.h>

extern VkInstance instance;
extern VkPhysicalDevice physical_device;
extern VkDevice device;
extern VkDeviceCreateInfo device_info;
extern VkQueue queue;
extern uint32_t queue_family;
extern VkCommandBuffer commands;
extern VkSubmitInfo submit_info, work;
extern VkDescriptorSet set;
extern stow_context *context;
extern stow_host host;
extern stow_frame frame;
extern const void *pixels, *vertices;
extern size_t size;
extern uint32_t width, height;
extern bool running;

#if defined(PAGE_ALLOCATOR)
extern VkBuffer buffer;

#elif defined(PAGE_BUDGETS)
enum {
    CATEGORY_UI = 1
};
VkDeviceSize texture_cache_drop_oldest(void *cache, VkDeviceSize bytes);

#elif defined(PAGE_COMPACTION)
typedef struct mesh {
    VkBuffer buffer;
} mesh;
extern struct {
    uint32_t albedo;
} material;
extern VkDescriptorSetLayout layout;
extern stow_image_desc shape;
extern stow_texture_desc desc;
extern stow_image grass, grey, rock;
extern const void *mips_1_and_2;
void material_mark_dirty(void *dirty);
bool mesh_is_busy(const mesh *it);
VkBuffer create_buffer_like(const mesh *it);
void record_copy(VkCommandBuffer into, VkBuffer source, VkBuffer destination);

#elif defined(PAGE_FRAME_LOOP)
extern VkSemaphore semaphore;
extern stow_timeline timeline;
extern uint64_t value;
extern VkSubmitInfo2 submit_info2;
extern uint32_t compute_family, mesh_count, image_count, new_image_count;
extern stow_buffer particles, *meshes;
extern stow_image atlas;
extern stow_ticket *tickets;
extern VkSwapchainKHR old_swapchain;
extern VkImageView *views;
extern VkSemaphore *present_semaphores;
extern stow_binding binding;
extern VkDescriptorSetLayout set_layout;
extern VkPipelineLayout layout;
extern VkPipelineBindPoint bind_point;
extern float object[16];

#elif defined(PAGE_GEOMETRY)
extern VkDrawIndirectCommand draws[];
extern uint32_t draw_count;
extern stow_buffer particles, spawned;
extern stow_image decal, atlas;

#elif defined(PAGE_INSPECTING)
void draw_text(const char *text);

#elif defined(PAGE_INSTALLING) && defined(__cplusplus)
#include <stowage/stowage.hpp>

extern stow_desc desc;
VkPipeline make_pipeline();
void draw_and_submit(stow_buffer buffer, VkPipeline pipeline);

#elif defined(PAGE_PIPELINES)
extern stow_pipelines *pipelines;
extern stow_graphics_pipeline_desc glass;
extern VkRenderPass render_pass;
extern VkGraphicsPipelineCreateInfo info;
extern VkPipeline pipeline;

#elif defined(PAGE_SIMULATED_DEVICE)
void run_engine(const stow_sim_handles *handles);

#elif defined(PAGE_TEXTURE_FILES)
#include <stowage/texture_file.h>

bool run_transcoder(void *user, const void *bytes, size_t size, VkFormat format, void *data);

#elif defined(PAGE_RAY_TRACING)
extern stow_buffer mesh;

#elif defined(PAGE_TRANSIENTS)
void record_pass(uint32_t pass, const stow_transient *transients);

#elif defined(PAGE_UPLOADS)
extern stow_buffer mesh;
extern stow_image atlas;
extern int32_t x, y;
void rasterise(void *texels, size_t texels_size);

#elif defined(PAGE_README)
void quit_with_error(const char *message);
bool acquire_image(void);
void present_image(void);
void record_draws(stow_frame open);
#endif

#endif
