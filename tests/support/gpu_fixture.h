/* The fixture on the machine's device. Programs built on this need no files. */
#ifndef TESTS_SUPPORT_GPU_FIXTURE_H
#define TESTS_SUPPORT_GPU_FIXTURE_H

#include "gpu/gpu.h"
#include "support/fixture.h"

extern gpu_device *gpu;

/* `--no-validation` is for a machine without the layer. */
void read_gpu_options(int argc, char **argv);

/* Opens the device, and gives what engine_start needs. */
stow_desc open_gpu(gpu_desc desc);
/* Destroys the context and the device. Fails the test on any message from Stowage or the layer. */
void close_gpu(void);

/* The caller's to destroy. Its shader module is deferred, so the context must have been made. */
VkPipeline create_compute_pipeline(VkPipelineLayout layout, const uint32_t *code, size_t size);

#endif
