#include "bindless/sets.h"

enum {
    MOST_SETS = 8,
    BINDINGS = 4
};

static struct {
    PFN_vkGetInstanceProcAddr find_in_instance;
    PFN_vkGetDeviceProcAddr find_in_device;
    PFN_vkUpdateDescriptorSets update;
    VkDescriptorSet sets[MOST_SETS];
    VkDescriptorImageInfo contents[MOST_SETS][BINDINGS][CAPACITY];
} driver;

uint64_t descriptor_writes;

VkDescriptorImageInfo *binding_of(VkDescriptorSet set, uint32_t binding)
{
    size_t at = 0;
    while (driver.sets[at] && driver.sets[at] != set)
        assert_true(++at < MOST_SETS);
    driver.sets[at] = set;
    return driver.contents[at][binding];
}

VkDescriptorImageInfo *contents_of(VkDescriptorSet set)
{
    return binding_of(set, 0);
}

static VKAPI_ATTR void VKAPI_CALL update_sets(VkDevice on, uint32_t count,
                                              const VkWriteDescriptorSet *writes,
                                              uint32_t copy_count,
                                              const VkCopyDescriptorSet *copies)
{
    for (uint32_t at = 0; at < count; at++)
        binding_of(writes[at].dstSet, writes[at].dstBinding)[writes[at].dstArrayElement] =
            *writes[at].pImageInfo;
    descriptor_writes += count;
    driver.update(on, count, writes, copy_count, copies);
}

static VKAPI_ATTR PFN_vkVoidFunction VKAPI_CALL find_in_device(VkDevice on, const char *name)
{
    return strcmp(name, "vkUpdateDescriptorSets") == 0 ? (PFN_vkVoidFunction)update_sets
                                                       : driver.find_in_device(on, name);
}

static VKAPI_ATTR PFN_vkVoidFunction VKAPI_CALL find_in_instance(VkInstance in, const char *name)
{
    return strcmp(name, "vkGetDeviceProcAddr") == 0 ? (PFN_vkVoidFunction)find_in_device
                                                    : driver.find_in_instance(in, name);
}

void prepare_table(bool with_callback)
{
    prepare_scene(SIM(.features = STOW_FEATURE_DESCRIPTOR_INDEXING,
                      .tuning = {.bindless_capacity = CAPACITY}),
                  BY_SEMAPHORE);
    memset(&driver, 0, sizeof driver);
    descriptor_writes = 0;
    driver.find_in_instance = rig.desc.get_instance_proc_addr;
    driver.find_in_device = stow_sim_get_handles(rig.sim)->get_device_proc_addr;
    driver.update = vk.UpdateDescriptorSets;
    rig.desc.get_instance_proc_addr = find_in_instance;
    rig.desc.moved = with_callback ? rig.desc.moved : NULL;
}

uint8_t chain[CHAIN_SIZE];

size_t offset_of_mip(uint32_t mip)
{
    size_t offset = 0;
    while (mip--)
        offset += (size_t)(SIDE >> mip) * (SIDE >> mip) * 4 * LAYERS;
    return offset;
}

stow_result try_texture_with(uint32_t first_mip, stow_allocation_flags flags, stow_image *texture)
{
    fill_randomly(chain, sizeof chain, 1);
    const stow_texture_desc desc = {.image = {RGBA, SIDE, SIDE, .layer_count = LAYERS,
                                              .mip_count = MIPS, .memory.flags = flags},
                                    .data = chain + offset_of_mip(first_mip),
                                    .size = offset_of_mip(MIPS) - offset_of_mip(first_mip),
                                    .first_mip = first_mip,
                                    .bindless = true};
    return stow_texture_create(context, &desc, texture);
}

stow_result try_texture(uint32_t first_mip, stow_image *texture)
{
    return try_texture_with(first_mip, 0, texture);
}

stow_image make_texture(uint32_t first_mip)
{
    stow_image texture;
    assert_ok(try_texture(first_mip, &texture));
    return texture;
}

stow_result set_first_mip(stow_image texture, uint32_t from, uint32_t to)
{
    const stow_upload_desc top = {.data = chain + offset_of_mip(to),
                                  .size = offset_of_mip(from) - offset_of_mip(to)};
    return stow_texture_set_first_mip(context, texture, to, to < from ? &top : NULL);
}

uint32_t index_of(stow_image texture)
{
    uint32_t index;
    assert_ok(stow_bindless_get_index(context, texture, &index));
    assert_in_range(index, 1, CAPACITY - 1);
    return index;
}

VkDescriptorSet set_of(stow_frame frame)
{
    VkDescriptorSet set;
    assert_ok(stow_bindless_get_set(context, frame, &set));
    return set;
}

void sample(VkCommandBuffer commands, VkDescriptorSet set, uint32_t index)
{
    stow_sim_cmd_use(commands,
                     &(stow_sim_use){.set = set, .first_element = index, .element_count = 1});
}

void finish_frame(stow_frame frame, VkCommandBuffer commands)
{
    queue_submit(&graphics, commands);
    assert_ok(stow_frame_end(context, frame));
    advance(&graphics, stow_sim_get_pending(rig.sim, graphics.handle) > 2);
}
