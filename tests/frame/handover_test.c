/* What another thread may see while a submit to the transfer queue has yet to return. */
#include "support/fixture.h"

static PFN_vkGetInstanceProcAddr find_real;
/* The ticket that the upload under way will get. */
static stow_ticket coming;
static uint32_t looks;

static VKAPI_ATTR VkResult VKAPI_CALL submit_and_look(VkQueue queue, uint32_t count,
                                                      const VkSubmitInfo *submits, VkFence fence)
{
    const VkResult result = vk.QueueSubmit(queue, count, submits, fence);
    if (coming.value && queue == rig.desc.transfer_queue) {
        assert_false(stow_upload_ready(context, coming));
        looks++;
    }
    return result;
}

static VKAPI_ATTR PFN_vkVoidFunction VKAPI_CALL find_for_device(VkDevice owner, const char *name)
{
    (void)owner;
    return strcmp(name, "vkQueueSubmit") == 0
               ? (PFN_vkVoidFunction)submit_and_look
               : stow_sim_get_handles(rig.sim)->get_device_proc_addr(device, name);
}

static VKAPI_ATTR PFN_vkVoidFunction VKAPI_CALL find(VkInstance instance, const char *name)
{
    return strcmp(name, "vkGetDeviceProcAddr") == 0 ? (PFN_vkVoidFunction)find_for_device
                                                    : find_real(instance, name);
}

static stow_ticket upload_in_background(void)
{
    static const uint8_t texels[16];
    const stow_texture_desc desc = {.image = {.format = RGBA, .width = 2, .height = 2},
                                    .data = texels,
                                    .size = sizeof texels,
                                    .upload_flags = STOW_UPLOAD_BACKGROUND};
    stow_image image;
    assert_ok(stow_texture_create(context, &desc, &image));
    const stow_ticket ticket = image_info(image).ticket;
    assert_ok(stow_image_destroy(context, image));
    finish_transfers();
    assert_true(stow_upload_ready(context, ticket));
    return ticket;
}

static void an_image_is_acquired_only_after_the_submit_of_its_release_has_returned(void **state)
{
    (void)state;
    prepare_sim(NULL, BY_OWN_SEMAPHORE);
    rig.desc.transfer_queue = stow_sim_get_queue(rig.sim, TRANSFER_FAMILY, 0);
    rig.desc.transfer_queue_family = TRANSFER_FAMILY;
    find_real = rig.desc.get_instance_proc_addr;
    rig.desc.get_instance_proc_addr = find;
    start_sim();

    coming = upload_in_background();
    coming.value++;
    assert_int_equal(upload_in_background().value, coming.value);
    assert_int_equal(looks, 1);
    close_sim();
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_image_is_acquired_only_after_the_submit_of_its_release_has_returned),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
