/* Descriptions that many tests fill in alike. It needs no test framework. */
#ifndef TESTS_SUPPORT_DESCS_H
#define TESTS_SUPPORT_DESCS_H

#include <stowage/context.h>
#include <stowage/sim.h>

/* Of a context on a simulated device, with no features and no queue. */
static inline stow_desc desc_for_sim(stow_sim *sim, stow_host host)
{
    const stow_sim_handles *handles = stow_sim_get_handles(sim);
    return (stow_desc){.instance = handles->instance,
                       .physical_device = handles->physical_device,
                       .device = handles->device,
                       .get_instance_proc_addr = handles->get_instance_proc_addr,
                       .api_version = handles->api_version,
                       .host = host};
}

static inline VkImageCreateInfo square_image(uint32_t side, VkImageUsageFlags usage)
{
    return (VkImageCreateInfo){.sType = VK_STRUCTURE_TYPE_IMAGE_CREATE_INFO,
                               .imageType = VK_IMAGE_TYPE_2D,
                               .format = VK_FORMAT_R8G8B8A8_UNORM,
                               .extent = {side, side, 1},
                               .mipLevels = 1,
                               .arrayLayers = 1,
                               .samples = VK_SAMPLE_COUNT_1_BIT,
                               .usage = usage};
}

#endif
