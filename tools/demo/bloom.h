/* The bloom chain: what is bright in the scene is halved level by level, and then added back up. */
#ifndef TOOLS_DEMO_BLOOM_H
#define TOOLS_DEMO_BLOOM_H

#include "demo/stage.h"

/* Gives the chain's passes their names, sizes and inputs, and the picture its glow. */
void bloom_describe(stage_pass passes[PASS_COUNT]);

/* For a pass of the chain. */
pipeline_name bloom_pipeline(pass_name pass);

#endif
