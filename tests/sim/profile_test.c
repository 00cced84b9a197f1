/* Profiles: built in, read, written, and taken from a device. */
#include "sim/rig.h"

#include "base/file.h"

#include <stdio.h>

#define HEAPS "\"heaps\": [{\"size\": 1024}]"
#define TYPES "\"types\": [{\"heap\": 0}]"

static stow_result parse(const char *text, stow_sim_profile *profile)
{
    test_host_init(&rig.host);
    return stow_sim_profile_parse(&rig.host.host, "a.json", text, strlen(text), profile);
}

static void assert_same(const stow_sim_profile *a, const stow_sim_profile *b)
{
    static char texts[2][16384];
    assert_in_range(stow_sim_profile_write(a, texts[0], sizeof texts[0]), 1, sizeof texts[0] - 1);
    stow_sim_profile_write(b, texts[1], sizeof texts[1]);
    assert_string_equal(texts[0], texts[1]);
    stow_sim_profile again;
    assert_ok(parse(texts[0], &again));
    assert_memory_equal(&again.limits, &a->limits, sizeof a->limits);
    assert_memory_equal(again.memory.memoryTypes, a->memory.memoryTypes,
                        sizeof a->memory.memoryTypes);
    assert_memory_equal(again.queue_families, a->queue_families, sizeof a->queue_families);
    stow_sim_profile_write(&again, texts[1], sizeof texts[1]);
    assert_string_equal(texts[0], texts[1]);
}

static void builtins_survive_a_device_and_json(void **state)
{
    (void)state;
    stow_sim_profile builtin;
    uint32_t count = 0;
    for (; stow_sim_builtin_name(count); count++) {
        assert_true(stow_sim_profile_builtin(stow_sim_builtin_name(count), &builtin));
        rig_open_desc((stow_sim_desc){.profile = &builtin});
        const stow_sim_handles *handles = stow_sim_get_handles(rig.sim);
        stow_sim_profile seen;
        stow_sim_profile_from_device(handles->get_instance_proc_addr, handles->instance,
                                     handles->physical_device, handles->api_version, &seen);
        rig_close();
        /* That one belongs to an extension, and is not asked for. */
        seen.limits.min_imported_host_pointer_alignment = 4096;
        assert_same(&builtin, &seen);
    }
    assert_int_equal(count, 5);
    assert_false(stow_sim_profile_builtin("other", &builtin));
    char small[8] = "x";
    assert_true(stow_sim_profile_write(&builtin, small, sizeof small) > sizeof small);
    assert_string_equal(small, "");
}

static void what_is_missing_is_the_worst_case(void **state)
{
    (void)state;
    stow_sim_profile profile;
    assert_ok(parse("\xEF\xBB\xBF{\r\n" HEAPS ",\r\n\"extra\": 1, \"name\": \"a \\\"b\\\"\",\r\n"
                    "\"types\": [{\"heap\": 0, \"flags\": [\"NEW\", \"HOST_VISIBLE\"]}],\r\n"
                    "\"limits\": {\"maxMemoryAllocationSize\": 18446744073709551615}}",
                    &profile));
    assert_string_equal(profile.name, "a \"b\"");
    assert_int_equal(profile.memory.memoryTypes[0].propertyFlags,
                     VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT);
    assert_int_equal(profile.limits.buffer_image_granularity, STOW_KIB(128));
    assert_int_equal(profile.limits.max_memory_allocation_count, 4096);
    assert_true(profile.limits.max_memory_allocation_size > STOW_GIB(1024));
    assert_int_equal(profile.queue_family_count, 1);
    assert_same(&profile, &profile);
}

static void names_may_have_any_case_and_padding(void **state)
{
    (void)state;
    stow_sim_profile profile;
    assert_ok(parse("{\"heaps\": [{\"size\": 4096, \"flags\": [\"device_local\"]}], \"types\": [{"
                    "\"heap\": 0, \"flags\": [\" Host_Visible\", \"HOST_COHERENT \", \"HOST\"]}]}",
                    &profile));
    assert_int_equal(profile.memory.memoryHeaps[0].flags, VK_MEMORY_HEAP_DEVICE_LOCAL_BIT);
    assert_int_equal(profile.memory.memoryTypes[0].propertyFlags,
                     VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT | VK_MEMORY_PROPERTY_HOST_COHERENT_BIT);
}

static void errors_name_line_and_cause(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"", "a.json:1: the profile is empty"},
        {"\xFF\xFE{", "UTF-16"},
        {"\n[]", "a.json:2: a profile must be a JSON object"},
        {"{\n\n" HEAPS ",}", "a.json:3: "},
        {"{" HEAPS ",\n" HEAPS "}", "a.json:2: duplicate"},
        {"{\"capabilities\": {}}", "a.json:1: this is a Vulkan Profiles file"},
        {"{" TYPES "}", "a.json:1: \"heaps\" must list"},
        {"{\n\"profileVersion\": 2}", "a.json:2: \"profileVersion\" is not 1"},
        {"{" HEAPS ",\n\"types\": 3}", "a.json:2: \"types\" must be a list"},
        {"{\"a\": 1.5, \"é\": \"types\",\n" HEAPS
         ",\n\"types\": [\n{\"heap\": 0},\n{\"heap\": 1}]}",
         "a.json:5: type 1 is in heap 1"},
        {"{" TYPES ",\n\"heaps\": [\n{\"size\": 18446744073709551615}]}",
         "a.json:3: heap 0 has 8 PiB"},
        {"{" TYPES ",\n\"heaps\": [{\"size\": -1}]}", "a.json:2: \"size\" must be a whole number"},
        {"{" TYPES ",\n\"heaps\": [{\"size\": \"8 GiB\"}]}", "\"size\" must be a whole number"},
        {"{" TYPES ",\n\"heaps\": [{}]}", "a.json:2: \"size\" is missing"},
        {"{" HEAPS ",\n\"types\": [{\"heap\": 0, \"flags\": 7}]}", "a.json:2: \"flags\" must be"},
        {"{" HEAPS "," TYPES ",\"limits\": {\"x\": 1,\n\"nonCoherentAtomSize\": 48}}",
         "a.json:2: nonCoherentAtomSize is 48"},
    };
    stow_sim_profile profile = {.name = "kept"};
    for (size_t at = 0; at < STW_COUNT_OF(cases); at++) {
        assert_result(parse(cases[at][0], &profile), STOW_ERROR_BAD_DATA);
        assert_logged(&rig.host, cases[at][1]);
        assert_string_equal(profile.name, "kept");
    }
    assert_result(stow_sim_profile_load(&rig.host.host, SOURCE_DIR "/absent.json", &profile),
                  STOW_ERROR_IO);
    assert_logged(&rig.host, "absent.json");
    char *large = calloc(STOW_SIM_MAX_PROFILE_SIZE + 2, 1);
    assert_non_null(large);
    assert_result(parse(memset(large, '[', STOW_SIM_MAX_PROFILE_SIZE), &profile),
                  STOW_ERROR_BAD_DATA);
    large[STOW_SIM_MAX_PROFILE_SIZE] = '[';
    assert_result(parse(large, &profile), STOW_ERROR_OVER_LIMIT);
    free(large);
}

static void load_device_file(void *loaded, const char *name, int64_t age)
{
    (void)age;
    char path[STW_PATH_SIZE];
    const char *suffix = strrchr(name, '.');
    if (!suffix || strcmp(suffix, ".json") != 0)
        return;
    stow_sim_profile profile;
    assert_true(stw_path_join(path, SHARED_DIR "/devices", name));
    assert_ok(stow_sim_profile_load(NULL, path, &profile));
    ++*(int *)loaded;
}

static void real_layouts_load(void **state)
{
    (void)state;
    FILE *file = fopen(SHARED_DIR "/devices/all-layouts.jsonl", "r");
    if (!file) {
        skip();
        return;
    }
    static char line[16384];
    int loaded = 0;
    while (fgets(line, sizeof line, file)) {
        stow_sim_profile profile;
        if (parse(line, &profile) != STOW_OK) {
            if (!strstr(line, "\"anomalies\""))
                fail_msg("%s", rig.host.message);
            assert_logged(&rig.host, "a.json:1: ");
            continue;
        }
        assert_same(&profile, &profile);
        rig_open_desc((stow_sim_desc){.profile = &profile});
        rig_close();
        loaded++;
    }
    fclose(file);
    assert_true(loaded > 0);
    loaded = 0;
    assert_true(
        stw_directory_list(SHARED_DIR "/devices", load_device_file, &loaded, &(stw_file_error){0}));
    assert_true(loaded > 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(builtins_survive_a_device_and_json),
        cmocka_unit_test(what_is_missing_is_the_worst_case),
        cmocka_unit_test(names_may_have_any_case_and_padding),
        cmocka_unit_test(errors_name_line_and_cause),
        cmocka_unit_test(real_layouts_load),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
