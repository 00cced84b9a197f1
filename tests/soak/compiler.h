/* The shadow of pipelines: what the driver was asked to build, and what each cache has been given.
 * Few drivers say what a cache holds, so its entries travel behind the driver's own data. */
#ifndef TESTS_SOAK_COMPILER_H
#define TESTS_SOAK_COMPILER_H

#include "soak/device.h"

enum {
    CACHE_ENTRIES = 64
};

/* All that differs between the soak's pipelines. It has no padding. */
typedef struct recipe {
    /* The compute shader, or the fragment shader. */
    VkShaderModule shader;
    VkPipelineLayout layout;
    VkRenderPass pass;
    /* That shader's constant 0, which is also its entry in a cache. */
    uint32_t constant;
    VkCullModeFlags cull;
    VkPrimitiveTopology topology;
    VkBool32 blends;
    /* The rasterization state has a chain. */
    uint64_t chained;
} recipe;

typedef struct compiler_books {
    uint64_t built;
    uint64_t live;
    /* A bit for each entry that was compiled, and that a cache was created with. */
    uint64_t compiled;
    uint64_t loaded;
} compiler_books;

/* Around the life of a stow_pipelines. Closing fails the run if a pipeline or cache is left. */
void open_compiler(void);
compiler_books close_compiler(void);

/* The rest is for any thread. */
compiler_books read_compiler_books(void);
bool is_built_from(VkPipeline pipeline, const recipe *wanted);
/* What stands in for a driver's function, or NULL. */
PFN_vkVoidFunction find_compiler_function(const char *name);

/* For the caller's own use of the cache. */
VKAPI_ATTR VkResult VKAPI_CALL build_compute(VkDevice owner, VkPipelineCache cache, uint32_t count,
                                             const VkComputePipelineCreateInfo *info,
                                             const VkAllocationCallbacks *allocator,
                                             VkPipeline *pipeline);
VKAPI_ATTR void VKAPI_CALL destroy_pipeline(VkDevice owner, VkPipeline pipeline,
                                            const VkAllocationCallbacks *allocator);

#endif
