#include "demo/bloom.h"

void bloom_describe(stage_pass passes[PASS_COUNT])
{
    static const char *const down_names[BLOOM_LEVELS] = {
        "bloom down 1", "bloom down 2", "bloom down 3", "bloom down 4", "bloom down 5"};
    static const char *const up_names[BLOOM_LEVELS - 1] = {"bloom up 1", "bloom up 2", "bloom up 3",
                                                           "bloom up 4"};
    VkExtent2D extent = passes[PASS_PICTURE].extent;
    for (uint32_t level = 0; level < BLOOM_LEVELS; level++) {
        extent = (VkExtent2D){(extent.width + 1) / 2, (extent.height + 1) / 2};
        const pass_name down = PASS_BLOOM_DOWN + level;
        passes[down] = (stage_pass){down_names[level], .extent = extent};
        passes[down].inputs[MAP_SOURCE] = &passes[down - 1];
        if (level + 1 == BLOOM_LEVELS)
            break;
        /* The way up takes the levels in reverse, so the pass before has the smaller one. */
        const pass_name up = PASS_PICTURE - 1 - level;
        passes[up] = (stage_pass){up_names[level], .extent = extent};
        passes[up].inputs[MAP_SOURCE] = &passes[down];
        passes[up].inputs[MAP_GLOW] = &passes[up - 1];
    }
    passes[PASS_PICTURE].inputs[MAP_GLOW] = &passes[PASS_PICTURE - 1];
}

pipeline_name bloom_pipeline(pass_name pass)
{
    if (pass == PASS_BLOOM_DOWN)
        return PIPELINE_BLOOM_BRIGHT;
    return pass < PASS_BLOOM_UP ? PIPELINE_BLOOM_DOWN : PIPELINE_BLOOM_UP;
}
