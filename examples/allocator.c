/* The allocator alone, in a program that makes its own buffers and images. */
#include "example.h"

#include <inttypes.h>
#include <string.h>

static void print_domains(stow_context *context)
{
    stow_stats stats;
    stow_get_stats(context, &stats);
    for (stow_domain domain = 0; domain < STOW_DOMAIN_COUNT; domain++) {
        const stow_usage *usage = &stats.domains[domain];
        if (usage->allocations)
            printf("%-8s %8" PRIu64 " bytes live, %8" PRIu64 " held\n", stow_domain_name(domain),
                   usage->live, usage->held);
    }
}

int main(int argument_count, char **arguments)
{
    (void)arguments;
    const example_device gpu = open_device(&(device_needs){.validation = argument_count > 1});

    stow_context *context;
    check(stow_create(&(stow_desc){.instance = gpu.instance,
                                   .physical_device = gpu.physical_device,
                                   .device = gpu.device,
                                   .get_instance_proc_addr = vkGetInstanceProcAddr,
                                   .api_version = gpu.api_version,
                                   .host = describe_context(&gpu).host,
                                   .device_info = &gpu.info},
                      &context));

    /* An image: one call allocates and binds. */
    const VkImageCreateInfo image_info = {.sType = VK_STRUCTURE_TYPE_IMAGE_CREATE_INFO,
                                          .imageType = VK_IMAGE_TYPE_2D,
                                          .format = VK_FORMAT_R8G8B8A8_SRGB,
                                          .extent = {512, 512, 1},
                                          .mipLevels = 1,
                                          .arrayLayers = 1,
                                          .samples = VK_SAMPLE_COUNT_1_BIT,
                                          .usage = VK_IMAGE_USAGE_SAMPLED_BIT |
                                                   VK_IMAGE_USAGE_TRANSFER_DST_BIT};
    const stow_allocation_desc grass = {
        .domain = STOW_DOMAIN_TEXTURE, .tiling = STOW_TILING_OPTIMAL, .name = "grass"};
    VkImage image;
    stow_allocation_info texture;
    check(vkCreateImage(gpu.device, &image_info, NULL, &image));
    check(stow_allocate_for_image(context, image, &grass, &texture));

    /* A slice needs no buffer of its own: bind `camera.buffer` at `camera.offset`. */
    const float matrix[16] = {[0] = 1, [5] = 1, [10] = 1, [15] = 1};
    stow_allocation_info camera;
    check(stow_allocate_slice(context, sizeof matrix, 0,
                              &(stow_allocation_desc){.domain = STOW_DOMAIN_UNIFORM}, &camera));
    memcpy(camera.mapped, matrix, sizeof matrix);
    check(stow_flush_mapped(context, &(stow_mapped_range){camera.allocation, 0, VK_WHOLE_SIZE}, 1));

    /* Once a frame. */
    stow_memory_tick(context);
    print_domains(context);

    /* Once the GPU is done with them. */
    vkDestroyImage(gpu.device, image, NULL);
    check(stow_free(context, texture.allocation));
    check(stow_free(context, camera.allocation));
    stow_stats stats;
    stow_get_stats(context, &stats);
    expect(stats.total.live == 0, "nothing left live");
    stow_destroy(context);
    close_device(&gpu);
    return EXIT_SUCCESS;
}
