#include "engine/on_sim.h"

sim_rig rig;
engine_queue graphics;

void prepare_sim(const sim_rig_desc *desc, tracking how)
{
    sim_rig_desc full = desc ? *desc : (sim_rig_desc){0};
    full.features |= features_for(how);
    sim_rig_prepare(&rig, &full);
    graphics.how = how;
}

void start_sim(void)
{
    engine_start(&rig.desc);
    rig.context = context;
    queue_open(&graphics, rig.queue, rig.desc.queue_family, graphics.how);
}

void open_sim(const sim_rig_desc *desc, tracking how)
{
    prepare_sim(desc, how);
    start_sim();
}

void close_sim(void)
{
    stow_sim_hold(rig.sim, false);
    queue_close(&graphics);
    sim_rig_close(&rig);
}

const stow_sim_profile *incoherent_profile(void)
{
    static stow_sim_profile profile;
    assert_true(stow_sim_profile_builtin("mobile", &profile));
    for (uint32_t type = 0; type < profile.memory.memoryTypeCount; type++)
        profile.memory.memoryTypes[type].propertyFlags &=
            ~(VkMemoryPropertyFlags)VK_MEMORY_PROPERTY_HOST_COHERENT_BIT;
    return &profile;
}

void advance(engine_queue *queue, uint64_t submits)
{
    stow_sim_advance(rig.sim, queue->handle, submits);
    queue_poll(queue);
}

VkCommandBuffer record_use(engine_queue *queue, stow_sim_use use)
{
    const VkCommandBuffer commands = queue_record(queue);
    stow_sim_cmd_use(commands, &use);
    return commands;
}

stow_sim_use use_of_buffer(stow_buffer buffer)
{
    const VkDescriptorBufferInfo range = buffer_info(buffer).descriptor;
    return (stow_sim_use){.buffer = range.buffer, .offset = range.offset, .size = range.range};
}

stow_buffer make_buffer(VkDeviceSize size)
{
    stow_buffer buffer;
    assert_ok(stow_buffer_create(context, &(stow_buffer_desc){.size = size}, &buffer));
    return buffer;
}
