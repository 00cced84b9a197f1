/* How a stow_pipelines' Vulkan objects end: through its context's deletion queue, or else at once.
 */
#ifndef STW_PIPELINE_DESTROY_H
#define STW_PIPELINE_DESTROY_H

#include "pipeline/pipelines.h"

void stw_pipelines_attach(stow_pipelines *pipelines, stow_context *context);

#endif
