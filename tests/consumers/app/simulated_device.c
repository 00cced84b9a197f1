#include "device.h"

#include <stowage/sim.h>

static stow_sim *sim;

stow_desc open_device(void)
{
    stow_sim_profile profile;
    CHECK(stow_sim_profile_builtin("mobile", &profile));
#ifndef WITHOUT_JSON
    CHECK(stow_sim_profile_write(&profile, NULL, 0) > 0);
#endif
    CHECK(stow_sim_create(&(stow_sim_desc){.profile = &profile}, &sim) == STOW_OK);
    const stow_sim_handles *handles = stow_sim_get_handles(sim);
    return (stow_desc){.instance = handles->instance,
                       .physical_device = handles->physical_device,
                       .device = handles->device,
                       .get_instance_proc_addr = handles->get_instance_proc_addr,
                       .api_version = handles->api_version,
                       .queue = stow_sim_get_queue(sim, 0, 0)};
}

void close_device(const stow_desc *desc)
{
    (void)desc;
    CHECK(stow_sim_destroy(sim) == 0);
}
