/* Pipeline stages and the accesses that they perform. */
#include "hazards.h"

#define STAGE(name) ((sim_stages)VK_PIPELINE_STAGE_##name##_BIT)
#define ACCESS(name) ((VkAccessFlags)VK_ACCESS_##name##_BIT)

#define BEFORE_RASTER                                                                              \
    (STAGE(VERTEX_SHADER) | STAGE(TESSELLATION_CONTROL_SHADER) |                                   \
     STAGE(TESSELLATION_EVALUATION_SHADER) | STAGE(GEOMETRY_SHADER))
#define SHADERS (BEFORE_RASTER | STAGE(FRAGMENT_SHADER) | STAGE(COMPUTE_SHADER))
#define TESTS (STAGE(EARLY_FRAGMENT_TESTS) | STAGE(LATE_FRAGMENT_TESTS))
#define GRAPHICS_ONLY                                                                              \
    (STAGE(VERTEX_INPUT) | BEFORE_RASTER | STAGE(FRAGMENT_SHADER) | TESTS |                        \
     STAGE(COLOR_ATTACHMENT_OUTPUT))
#define ALL_COMMANDS (STAGE(HOST) - 1)
#define EVERY_STAGE (ALL_COMMANDS | STAGE(HOST))

static const struct {
    VkAccessFlags2 accesses;
    sim_stages stages;
    bool writes;
} performers[] = {
    {ACCESS(INDIRECT_COMMAND_READ), STAGE(DRAW_INDIRECT), false},
    {ACCESS(INDEX_READ) | ACCESS(VERTEX_ATTRIBUTE_READ), STAGE(VERTEX_INPUT), false},
    /* With synchronization2's sampled and storage accesses. */
    {ACCESS(UNIFORM_READ) | ACCESS(SHADER_READ) | UINT64_C(3) << 32, SHADERS, false},
    {ACCESS(SHADER_WRITE) | UINT64_C(4) << 32, SHADERS, true},
    {ACCESS(INPUT_ATTACHMENT_READ), STAGE(FRAGMENT_SHADER), false},
    {ACCESS(COLOR_ATTACHMENT_READ), STAGE(COLOR_ATTACHMENT_OUTPUT), false},
    {ACCESS(COLOR_ATTACHMENT_WRITE), STAGE(COLOR_ATTACHMENT_OUTPUT), true},
    {ACCESS(DEPTH_STENCIL_ATTACHMENT_READ), TESTS, false},
    {ACCESS(DEPTH_STENCIL_ATTACHMENT_WRITE), TESTS, true},
    {ACCESS(TRANSFER_READ), STAGE(TRANSFER), false},
    {ACCESS(TRANSFER_WRITE), STAGE(TRANSFER), true},
    {ACCESS(HOST_READ), STAGE(HOST), false},
    {ACCESS(HOST_WRITE), STAGE(HOST), true},
    {ACCESS(MEMORY_READ), EVERY_STAGE, false},
    {ACCESS(MEMORY_WRITE), EVERY_STAGE, true},
};

/* The logical order of each pipeline, between its top and its bottom. */
static const sim_stages pipelines[][11] = {
    {STAGE(DRAW_INDIRECT), STAGE(VERTEX_INPUT), STAGE(VERTEX_SHADER),
     STAGE(TESSELLATION_CONTROL_SHADER), STAGE(TESSELLATION_EVALUATION_SHADER),
     STAGE(GEOMETRY_SHADER), STAGE(EARLY_FRAGMENT_TESTS), STAGE(FRAGMENT_SHADER),
     STAGE(LATE_FRAGMENT_TESTS), STAGE(COLOR_ATTACHMENT_OUTPUT)},
    {STAGE(DRAW_INDIRECT), STAGE(COMPUTE_SHADER)},
};

sim_stages stw_sim_stages(VkPipelineStageFlags2 mask)
{
    sim_stages stages = (sim_stages)mask & EVERY_STAGE;
    if (mask & VK_PIPELINE_STAGE_ALL_COMMANDS_BIT)
        stages |= ALL_COMMANDS;
    if (mask & VK_PIPELINE_STAGE_ALL_GRAPHICS_BIT)
        stages |= STAGE(DRAW_INDIRECT) | GRAPHICS_ONLY;
    if (mask & (VK_PIPELINE_STAGE_2_COPY_BIT | VK_PIPELINE_STAGE_2_RESOLVE_BIT |
                VK_PIPELINE_STAGE_2_BLIT_BIT | VK_PIPELINE_STAGE_2_CLEAR_BIT))
        stages |= STAGE(TRANSFER);
    if (mask &
        (VK_PIPELINE_STAGE_2_INDEX_INPUT_BIT | VK_PIPELINE_STAGE_2_VERTEX_ATTRIBUTE_INPUT_BIT))
        stages |= STAGE(VERTEX_INPUT);
    if (mask & VK_PIPELINE_STAGE_2_PRE_RASTERIZATION_SHADERS_BIT)
        stages |= BEFORE_RASTER;
    return stages;
}

static sim_stages with_implied(sim_stages named, bool later)
{
    if (named & (later ? STAGE(TOP_OF_PIPE) : STAGE(BOTTOM_OF_PIPE)))
        return named | ALL_COMMANDS;
    sim_stages stages = named | (later ? STAGE(BOTTOM_OF_PIPE) : STAGE(TOP_OF_PIPE));
    for (size_t pipeline = 0; pipeline < STW_COUNT_OF(pipelines); pipeline++) {
        sim_stages so_far = 0;
        for (const sim_stages *stage = pipelines[pipeline]; *stage; stage++) {
            so_far |= *stage;
            if (named & (later ? so_far : *stage))
                stages |= later ? *stage : so_far;
        }
    }
    return stages;
}

sim_stages stw_sim_later_stages(VkPipelineStageFlags2 mask)
{
    return with_implied(stw_sim_stages(mask), true);
}

static sim_stages performing(sim_stages stages, VkAccessFlags2 accesses, bool writes)
{
    sim_stages found = 0;
    for (size_t at = 0; at < STW_COUNT_OF(performers); at++)
        if (performers[at].accesses & accesses && performers[at].writes == writes)
            found |= performers[at].stages;
    return found & stages;
}

void stw_sim_check_scope(stow_sim *sim, uint32_t family, VkPipelineStageFlags2 stages,
                         VkAccessFlags2 accesses)
{
    const VkQueueFlags flags = sim->profile.queue_families[family].queueFlags;
    sim_stages beyond = flags & VK_QUEUE_GRAPHICS_BIT ? 0 : GRAPHICS_ONLY;
    if (!(flags & VK_QUEUE_COMPUTE_BIT))
        beyond |= STAGE(COMPUTE_SHADER) | (beyond ? STAGE(DRAW_INDIRECT) : 0);
    const sim_stages named = stw_sim_stages(stages & ~VK_PIPELINE_STAGE_2_ALL_COMMANDS_BIT);
    SIM_REQUIRE(sim, !(named & beyond), QUEUE_CAPABILITY, "queue family %u lacks stages 0x%x",
                family, named & beyond);
    SIM_REQUIRE(sim, stages != VK_PIPELINE_STAGE_2_CLEAR_BIT || !(accesses & ACCESS(TRANSFER_READ)),
                BARRIER_ACCESS, "the clear stage performs no transfer read");
    const sim_stages present = stw_sim_stages(stages) | STAGE(TOP_OF_PIPE);
    for (size_t at = 0; at < STW_COUNT_OF(performers); at++)
        SIM_REQUIRE(sim, !(performers[at].accesses & accesses) || performers[at].stages & present,
                    BARRIER_ACCESS, "none of stages 0x%" PRIx64 " performs access 0x%" PRIx64,
                    stages, performers[at].accesses & accesses);
}

sim_dependency stw_sim_dependency(const VkMemoryBarrier2 *barrier)
{
    const sim_stages source = stw_sim_stages(barrier->srcStageMask);
    const sim_stages target = stw_sim_stages(barrier->dstStageMask);
    return (sim_dependency){.before = with_implied(source, false),
                            .after = with_implied(target, true),
                            .flushed = performing(source, barrier->srcAccessMask, true),
                            .shown = {performing(target, barrier->dstAccessMask, false),
                                      performing(target, barrier->dstAccessMask, true)}};
}
