/* The object behind stow_pipelines, and what its builders share. */
#ifndef STW_PIPELINE_PIPELINES_H
#define STW_PIPELINE_PIPELINES_H

#include "base/hash.h"
#include "base/map.h"
#include "pipeline/cache.h"
#include "pipeline/state_table.h"

#include <stowage/pipeline.h>

struct stow_pipelines {
    stw_state_table graphics;
    stw_state_table compute;
    stw_state_table pipeline_layouts;
    stw_state_table set_layouts;
    stw_state_table shaders;
    stw_pipeline_driver driver;
    /* Its context, if it was given one that still exists. */
    stw_dependent link;
    /* An entry of `pipeline_layouts`, once a pipeline has needed it. */
    STW_ATOMIC(const stw_state_entry *) empty_layout;
    /* From a shader's id to its entry, whose key is its SPIR-V. */
    stw_map shader_entries;
    /* From the hash of a file's path to the id of the shader that it gave last. */
    stw_map last_loads;
    /* For the two maps. */
    stw_mutex shader_entries_lock;
    /* Ids count up from a point that differs between objects, so that another's can be told. */
    uint64_t first_id;
    stw_atomic_u64 next_id;
    stw_atomic_u64 misses;
    stw_atomic_u64 driver_hits;
    stw_atomic_u64 driver_misses;
    stw_pipeline_cache cache;
};

static inline stw_state_key stw_state_key_of(const void *bytes, size_t size)
{
    /* XXH3 is slow to start above 240 bytes, and most pipelines' keys are just over that. */
    const size_t half = size / 2;
    const uint64_t hash =
        3 * stw_hash(bytes, half) + stw_hash((const char *)bytes + half, size - half);
    return (stw_state_key){bytes, size, hash};
}

static inline uint64_t stw_pipelines_new_id(stow_pipelines *pipelines)
{
    return stw_fetch_add(&pipelines->next_id, 1);
}

/* Accepts none, and an id of this object's with a handle. `what` names it in the message. */
stow_result stw_pipelines_check_id(stow_pipelines *pipelines, uint64_t id, bool has_handle,
                                   const char *what);

stow_result stw_pipelines_fail_limit(const stow_pipelines *pipelines, uint64_t count,
                                     uint64_t limit, const char *what);

/* Refuses `count` of `what` above `limit`. */
static inline stow_result stw_pipelines_check_limit(const stow_pipelines *pipelines, uint64_t count,
                                                    uint64_t limit, const char *what)
{
    return count <= limit ? STOW_OK : stw_pipelines_fail_limit(pipelines, count, limit, what);
}

/* Refuses a public call that lacks an argument. */
stow_result stw_pipelines_fail_null(const stow_pipelines *pipelines, const char *function);

/* The layout to build with: the given one, or for none the empty one. */
stow_result stw_pipeline_layout_resolve(stow_pipelines *pipelines, stow_pipeline_layout given,
                                        stow_pipeline_layout *layout);

/* Refuses a shader that lacks this entry point for this stage, on which drivers crash. */
stow_result stw_shader_check_entry(stow_pipelines *pipelines, stow_shader shader,
                                   VkShaderStageFlagBits stage, const char *entry);

/* Ends one hold, if the id is a shader's. True if others remain, and so its pipelines do. */
bool stw_shader_survives_drop(stow_pipelines *pipelines, uint64_t id);

/* A pipeline's key starts with a uint64_t count, then that many ids of what it is built from.
 * `create` calls stw_pipeline_compile. */
stow_result stw_pipeline_get(stow_pipelines *pipelines, stw_state_table *table,
                             const stw_state_key *key,
                             stow_result (*create)(stow_pipelines *pipelines, const void *state,
                                                   VkPipeline *pipeline),
                             const void *state, VkPipeline *pipeline);

/* Gives the driver one of the two create-infos, with the cache. */
stow_result stw_pipeline_compile(stow_pipelines *pipelines,
                                 const VkGraphicsPipelineCreateInfo *graphics,
                                 const VkComputePipelineCreateInfo *compute, VkPipeline *pipeline);

#endif
