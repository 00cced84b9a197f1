/* The replay's `violations` can rise: bad placements are planted on each kind of device. */
#include "support/test.h"

#include "cli/device.h"

#include <string.h>

static void bad_placements_are_counted(void **state)
{
    cli_device device;
    assert_int_equal(cli_device_open(&device, *state, 0), CLI_OK);
    const VkMemoryRequirements needs = {4096, 4096, cli_device_all_types(&device)};
    stow_allocation_info info;
    assert_ok(stow_allocate(device.context, &needs, NULL, &info));
    const stow_sim_range sound = {info.memory, info.offset, 4096, 4096, false};
    const uint64_t claim = cli_device_claim(&device, &sound);
    assert_int_equal(cli_device_books(&device).violations, 0);

    stow_sim_release(device.sim, cli_device_claim(&device, &sound));
    assert_int_equal(cli_device_books(&device).violations, 1);
    assert_non_null(strstr(device.first_violation.text, "OVERLAP"));
    stow_sim_release(device.sim, claim);

    const stow_sim_range misaligned = {info.memory, info.offset + 256, 256, 4096, false};
    stow_sim_release(device.sim, cli_device_claim(&device, &misaligned));
    const stow_sim_range outside = {info.memory, STOW_GIB(1), 256, 256, false};
    stow_sim_release(device.sim, cli_device_claim(&device, &outside));

    assert_ok(stow_free(device.context, info.allocation));
    const cli_books books = cli_device_close(&device);
    assert_int_equal(books.violations, 3);
    assert_int_equal(books.held, 0);
    assert_int_equal(books.driver_calls, 2);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        {"simulated", bad_placements_are_counted, .initial_state = "discrete"},
        {"real", bad_placements_are_counted, .initial_state = "gpu"},
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
