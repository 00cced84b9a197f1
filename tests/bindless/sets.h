/* What the driver is told to put in the bindless table's sets, and textures to put there. */
#ifndef TESTS_BINDLESS_SETS_H
#define TESTS_BINDLESS_SETS_H

#include "compaction/scene.h"

enum {
    CAPACITY = 64,
    SIDE = 32,
    MIPS = 6,
    LAYERS = 2,
    CHAIN_SIZE = SIDE * SIDE * 4 * LAYERS * 2
};

/* As prepare_scene, with a table of CAPACITY entries whose writes are recorded. */
void prepare_table(bool with_callback);
extern uint64_t descriptor_writes;
/* A set's descriptors by index. The second is of binding 0. */
VkDescriptorImageInfo *binding_of(VkDescriptorSet set, uint32_t binding);
VkDescriptorImageInfo *contents_of(VkDescriptorSet set);

/* The texels of every mip of the bindless textures that the calls below make. */
extern uint8_t chain[CHAIN_SIZE];
size_t offset_of_mip(uint32_t mip);
stow_result try_texture_with(uint32_t first_mip, stow_allocation_flags flags, stow_image *texture);
stow_result try_texture(uint32_t first_mip, stow_image *texture);
stow_image make_texture(uint32_t first_mip);
stow_result set_first_mip(stow_image texture, uint32_t from, uint32_t to);

uint32_t index_of(stow_image texture);
VkDescriptorSet set_of(stow_frame frame);
void sample(VkCommandBuffer commands, VkDescriptorSet set, uint32_t index);
/* Submits the commands and ends the frame. Keeps the held GPU two frames behind. */
void finish_frame(stow_frame frame, VkCommandBuffer commands);

#endif
