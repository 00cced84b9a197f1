/* Each frame's targets. All but the picture are transients, which share memory. */
#ifndef TOOLS_DEMO_TARGETS_H
#define TOOLS_DEMO_TARGETS_H

#include "demo/stage.h"

/* Plans the frame's targets and, if they are new, gives the passes framebuffers and descriptor sets
 * for them. NULL after a failure. */
const stow_transient_plan *targets_take(demo_stage *stage, demo_engine *engine, stow_frame frame);

/* Has the passes' framebuffers and descriptor sets destroyed. */
void targets_forget(demo_stage *stage, demo_engine *engine);

#endif
