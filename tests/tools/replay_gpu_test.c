#include "run_tool.h"

#include <stdio.h>
#include <unistd.h>

static const char game[] = BUNDLED_TRACE("supertuxkart");

static void a_game_replays_on_the_driver_as_on_its_profile(void **state)
{
    (void)state;
    const tool_run *run = run_tool("", ARGUMENTS("info", "--device=gpu", "--json"));
    assert_int_equal(run->status, 0);
    char path[] = "profile-XXXXXX";
    const int file = mkstemp(path);
    assert_int_equal(json_dumpfd(run->json, file, 0), 0);
    close(file);
    json_t *simulated =
        json_incref(run_tool("", ARGUMENTS("replay", game, "--device", path, "--json"))->json);
    unlink(path);

    run = run_tool("", ARGUMENTS("replay", game, "--device=gpu", "--json"));
    assert_int_equal(run->status, 0);
    assert_int_equal(integer_at(run->json, "peak_live"), integer_at(simulated, "peak_live"));
    assert_int_equal(integer_at(run->json, "violations"), integer_at(simulated, "violations"));
    /* On a driver the context also has features that a profile lacks, such as priorities. */
    const char *const similar[] = {"peak_held", "peak_objects", "driver_calls"};
    for (size_t at = 0; at < STW_COUNT_OF(similar); at++) {
        const uint64_t expected = integer_at(simulated, similar[at]);
        assert_in_range(integer_at(run->json, similar[at]), expected - expected / 25,
                        expected + expected / 25);
    }
    json_decref(simulated);
}

static void what_vulkaninfo_prints_describes_the_same_device(void **state)
{
    (void)state;
    char path[] = "report-XXXXXX";
    close(mkstemp(path));
    char command[128];
    snprintf(command, sizeof command, "{ echo 'It crashes here:'; vulkaninfo; } >%s 2>&1", path);
    /* NOLINTNEXTLINE(cert-env33-c): the shell writes the file as a person's would. */
    assert_int_equal(system(command), 0);
    json_t *reported =
        json_incref(run_tool("", ARGUMENTS("info", "--device", path, "--json"))->json);
    unlink(path);
    assert_non_null(reported);

    const json_t *real = run_tool("", ARGUMENTS("info", "--device=gpu", "--json"))->json;
    const char *const alike[] = {"name", "vendorID", "deviceType", "types", "queueFamilies"};
    for (size_t at = 0; at < STW_COUNT_OF(alike); at++)
        assert_true(
            json_equal(json_object_get(reported, alike[at]), json_object_get(real, alike[at])));
    assert_int_equal(integer_at(json_array_get(json_object_get(reported, "heaps"), 0), "size"),
                     integer_at(json_array_get(json_object_get(real, "heaps"), 0), "size"));
    assert_int_equal(integer_at(json_object_get(reported, "limits"), "bufferImageGranularity"),
                     integer_at(json_object_get(real, "limits"), "bufferImageGranularity"));
    json_decref(reported);
}

static void without_a_driver_the_cause_is_named(void **state)
{
    (void)state;
    setenv("VK_DRIVER_FILES", SOURCE_DIR "/no-such-driver.json", 1);
    setenv("VK_ICD_FILENAMES", SOURCE_DIR "/no-such-driver.json", 1);
    const tool_run *run = run_tool("", ARGUMENTS("info", "--device=gpu", "--json"));
    assert_int_equal(run->status, 1);
    assert_string_equal(run->output, "");
    assert_contains(run->errors, "no Vulkan driver");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_game_replays_on_the_driver_as_on_its_profile),
        cmocka_unit_test(what_vulkaninfo_prints_describes_the_same_device),
        /* Last, since it hides the driver. */
        cmocka_unit_test(without_a_driver_the_cause_is_named),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
