/* Which memory type a request gets, on every layout that we know of. */
#include "memory/claims.h"

#include "base/file.h"

#include <stdio.h>

static uint32_t type_for(const stow_allocation_desc *desc)
{
    claimed item = take(1000, desc);
    const uint32_t type = memory_of(&item.info).type;
    assert_int_equal(item.info.memory_type, type);
    give(&item);
    return type;
}

static bool has_type_with(VkMemoryPropertyFlags wanted)
{
    const VkPhysicalDeviceMemoryProperties *memory = &stow_sim_get_profile(rig.sim)->memory;
    for (uint32_t type = 0; type < memory->memoryTypeCount; type++) {
        const VkMemoryPropertyFlags flags = memory->memoryTypes[type].propertyFlags;
        if ((flags & wanted) == wanted && flags < LAZY)
            return true;
    }
    return false;
}

static void assert_suits_domain(const stow_allocation_info *info, stow_domain domain, bool optimal)
{
    const stow_sim_memory_info memory = memory_of(info);
    assert_int_equal(info->memory_flags, memory.properties);
    assert_true(memory.properties < LAZY);
    assert_int_equal(info->mapped != NULL, memory.properties & VISIBLE && !optimal);
    if (domain >= STOW_DOMAIN_UNIFORM)
        assert_true(memory.properties & VISIBLE);
    else if (has_type_with(LOCAL) && !(memory.properties & LOCAL))
        fail_msg("%s: bulk data is in host memory", stow_sim_get_profile(rig.sim)->name);
    if (domain == STOW_DOMAIN_READBACK && has_type_with(VISIBLE | CACHED))
        assert_true(memory.properties & CACHED);
}

/* A broken layout may refuse requests, but not break a rule. */
static void use_every_domain(const stow_sim_profile *profile, bool sound)
{
    static const VkDeviceSize sizes[] = {100, 100, 300000, STOW_MIB(5)};
    claimed items[STOW_DOMAIN_COUNT][3][STW_COUNT_OF(sizes)];
    OPEN(.profile = profile, .features = STOW_FEATURE_MEMORY_BUDGET |
                                         STOW_FEATURE_PROTECTED_MEMORY |
                                         STOW_FEATURE_DEVICE_COHERENT_MEMORY);
    /* One at a time first, since some heaps are too small for everything at once. */
    for (uint32_t at = 0; sound && at < 2 * STOW_DOMAIN_COUNT; at++) {
        const stow_domain domain = (stow_domain)(at / 2);
        claimed item =
            take(100, DESC(.domain = domain, .tiling = at % 2 ? STOW_TILING_OPTIMAL : 0));
        assert_suits_domain(&item.info, domain, at % 2);
        give(&item);
        stow_memory_trim(context);
    }
    for (stow_domain domain = 0; domain < STOW_DOMAIN_COUNT; domain++) {
        for (stow_tiling tiling = 0; tiling <= STOW_TILING_OPTIMAL; tiling++) {
            for (size_t at = 0; at < STW_COUNT_OF(sizes); at++) {
                claimed *item = &items[domain][tiling][at];
                const stow_result result =
                    try_take(NEEDS(sizes[at], 16), DESC(.domain = domain, .tiling = tiling), item);
                if (sound && result != STOW_OK)
                    fail_msg("%s: %s", profile->name, rig.host.message);
            }
        }
    }
    assert_books_agree();
    for (stow_domain domain = 0; domain < STOW_DOMAIN_COUNT; domain++)
        for (stow_tiling tiling = 0; tiling <= STOW_TILING_OPTIMAL; tiling++)
            give_many(items[domain][tiling], STW_COUNT_OF(sizes));
    close_sim();
}

/* `types` is by domain. */
static void assert_types(const stow_sim_profile *profile, const uint32_t *types)
{
    OPEN(.profile = profile);
    for (stow_domain domain = 0; domain < STOW_DOMAIN_COUNT; domain++) {
        const uint32_t type = type_for(DESC(.domain = domain));
        if (type != types[domain])
            fail_msg("%s: %s is in type %u, not %u", profile->name, stow_domain_name(domain), type,
                     types[domain]);
    }
    assert_int_equal(stats().fallbacks, 0);
    close_sim();
}

typedef struct known_layout {
    const char *name;
    uint32_t types[STOW_DOMAIN_COUNT];
} known_layout;

static void builtin_profiles_get_the_expected_types(void **state)
{
    (void)state;
    static const known_layout layouts[] = {
        {"discrete", {0, 0, 0, 0, 3, 1, 2}},   {"rebar", {0, 0, 0, 0, 3, 1, 2}},
        {"limit-4096", {0, 0, 0, 0, 2, 1, 3}}, {"unified", {0, 0, 0, 0, 0, 0, 1}},
        {"mobile", {0, 0, 0, 0, 0, 0, 1}},
    };
    for (size_t at = 0; at < STW_COUNT_OF(layouts); at++) {
        const stow_sim_profile profile = builtin(layouts[at].name);
        assert_types(&profile, layouts[at].types);
    }
    for (uint32_t at = 0; stow_sim_builtin_name(at); at++) {
        const stow_sim_profile profile = builtin(stow_sim_builtin_name(at));
        use_every_domain(&profile, true);
    }
}

static stow_sim_profile load_device(const char *name)
{
    char path[STW_PATH_SIZE];
    stow_sim_profile profile;
    assert_true(stw_path_join(path, SHARED_DIR "/devices", name));
    assert_ok(stow_sim_profile_load(NULL, path, &profile));
    return profile;
}

static void use_device_file(void *used, const char *name, int64_t age)
{
    (void)age;
    const char *suffix = strrchr(name, '.');
    if (!suffix || strcmp(suffix, ".json") != 0)
        return;
    const stow_sim_profile profile = load_device(name);
    use_every_domain(&profile, true);
    ++*(int *)used;
}

static void real_devices_get_the_expected_types(void **state)
{
    (void)state;
    static const known_layout layouts[] = {
        {"nvidia-h200.json", {1, 1, 1, 1, 4, 2, 3}},
        {"nvidia-rtx2060s-bar246.json", {1, 1, 1, 1, 5, 3, 4}},
        {"nvidia-rtx4090-rebar.json", {1, 1, 1, 1, 4, 2, 3}},
        {"nvidia-kepler-gran64k.json", {7, 7, 7, 7, 9, 9, 10}},
        {"amd-rx6000-windows-4096.json", {0, 0, 0, 0, 2, 1, 3}},
        {"amd-steamdeck-radv.json", {0, 0, 0, 0, 3, 2, 5}},
        {"amd-vega8-apu-windows.json", {0, 0, 0, 0, 2, 1, 3}},
        {"intel-arc-a770-windows.json", {0, 0, 0, 0, 3, 1, 2}},
        {"intel-irisxe-mesa.json", {0, 0, 0, 0, 1, 1, 2}},
        {"apple-m1-moltenvk.json", {0, 0, 0, 0, 1, 1, 1}},
        {"mali-g78.json", {0, 0, 0, 0, 0, 0, 1}},
        {"samsung-xclipse940.json", {1, 1, 1, 1, 0, 0, 4}},
        {"raspberrypi5-v3dv.json", {0, 0, 0, 0, 0, 0, 0}},
    };
    int used = 0;
    if (!stw_directory_list(SHARED_DIR "/devices", use_device_file, &used, &(stw_file_error){0}) ||
        !used) {
        skip();
        return;
    }
    for (size_t at = 0; at < STW_COUNT_OF(layouts); at++) {
        const stow_sim_profile profile = load_device(layouts[at].name);
        assert_types(&profile, layouts[at].types);
    }
}

static void every_reported_layout_works(void **state)
{
    (void)state;
    FILE *file = fopen(SHARED_DIR "/devices/all-layouts.jsonl", "r");
    if (!file) {
        skip();
        return;
    }
    static char line[16384];
    int used = 0;
    while (fgets(line, sizeof line, file)) {
        const bool sound = !strstr(line, "\"anomalies\"");
        stow_sim_profile profile;
        const bool read =
            stow_sim_profile_parse(NULL, NULL, line, strlen(line), &profile) == STOW_OK;
        assert_true(read || !sound);
        if (read)
            use_every_domain(&profile, sound);
        used += sound;
    }
    fclose(file);
    assert_true(used > 0);
}

static void integrated_does_not_mean_unified(void **state)
{
    (void)state;
    const stow_sim_profile profile = {
        .device_type = VK_PHYSICAL_DEVICE_TYPE_INTEGRATED_GPU,
        .memory = {3,
                   {{VISIBLE | COHERENT, 1}, {LOCAL | VISIBLE | COHERENT, 2}, {LOCAL, 0}},
                   3,
                   {{STOW_GIB(8), LOCAL}, {STOW_GIB(4), 0}, {STOW_MIB(256), LOCAL}}}};
    OPEN(.profile = &profile);
    claimed geometry = take(STOW_MIB(512), GEOMETRY);
    assert_int_equal(memory_of(&geometry.info).heap, 0);
    assert_null(geometry.info.mapped);
    give(&geometry);
    close_sim();
}

static void readback_takes_cached_memory_if_there_is_any(void **state)
{
    (void)state;
    stow_sim_profile profile = {
        .memory = {1, {{LOCAL | VISIBLE | COHERENT, 0}}, 1, {{STOW_MIB(924), LOCAL}}}};
    use_every_domain(&profile, true);
    profile.memory.memoryTypes[profile.memory.memoryTypeCount++] =
        (VkMemoryType){VISIBLE | CACHED, 0};
    use_every_domain(&profile, true);
    OPEN(.profile = &profile);
    assert_int_equal(type_for(DESC(.domain = STOW_DOMAIN_READBACK)), 1);
    close_sim();
}

static void assert_ranking(uint32_t bits, const stow_allocation_desc *desc, const char *expected)
{
    uint32_t types[VK_MAX_MEMORY_TYPES];
    uint32_t count;
    char digits[VK_MAX_MEMORY_TYPES + 1] = {0};
    assert_ok(stow_rank_memory_types(context, bits, desc, types, &count));
    for (uint32_t at = 0; at < count; at++)
        digits[at] = (char)('0' + types[at]);
    assert_string_equal(digits, expected);
}

static void bulk_data_tries_a_small_bar_last(void **state)
{
    (void)state;
    OPEN(0);
    assert_ranking(UINT32_MAX, NULL, "0123");
    assert_ranking(UINT32_MAX, TEXTURE, "0123");
    assert_ranking(0xA, GEOMETRY, "13");
    assert_ranking(UINT32_MAX, DESC(.domain = STOW_DOMAIN_STAGING), "123");
    assert_ranking(UINT32_MAX, DESC(.domain = STOW_DOMAIN_UNIFORM), "312");
    assert_ranking(UINT32_MAX, DESC(.domain = STOW_DOMAIN_READBACK), "213");
    close_sim();
    OPEN(.profile_name = "rebar");
    assert_ranking(UINT32_MAX, TEXTURE, "0312");
    close_sim();

    /* An APU's video memory can be the smaller part. */
    stow_sim_profile apu = builtin("discrete");
    apu.memory.memoryHeaps[LOCAL_HEAP].size = STOW_MIB(240);
    OPEN(.profile = &apu);
    assert_ranking(UINT32_MAX, TEXTURE, "0312");
    close_sim();
}

static void explicit_flags_rank_before_the_domain(void **state)
{
    (void)state;
    OPEN(0);
    assert_int_equal(type_for(DESC(.required_flags = VISIBLE)), HOST_TYPE);
    assert_int_equal(type_for(DESC(.required_flags = VISIBLE, .preferred_flags = LOCAL)), BAR_TYPE);
    assert_int_equal(type_for(DESC(.preferred_flags = CACHED)), CACHED_TYPE);
    assert_int_equal(type_for(DESC(.domain = STOW_DOMAIN_STAGING, .required_flags = LOCAL)),
                     BAR_TYPE);
    assert_int_equal(type_for(DESC(.preferred_flags = LAZY)), LOCAL_TYPE);

    claimed item;
    assert_refused(try_take(NEEDS(16, 16), DESC(.required_flags = LOCAL | CACHED), &item),
                   NO_MEMORY_TYPE, "has DEVICE_LOCAL | HOST_CACHED");
    const VkMemoryRequirements only_local = {16, 16, 1 << LOCAL_TYPE};
    assert_refused(try_take(&only_local, DESC(.domain = STOW_DOMAIN_UNIFORM), &item),
                   NO_MEMORY_TYPE, "uniform");
    assert_refused(try_take(&(VkMemoryRequirements){16, 16, 0}, NULL, &item), NO_MEMORY_TYPE, "");
    assert_refused(try_take(&(VkMemoryRequirements){16, 16, 1U << 31}, NULL, &item), NO_MEMORY_TYPE,
                   "");
    uint32_t types[VK_MAX_MEMORY_TYPES];
    uint32_t count = 1;
    assert_refused(stow_rank_memory_types(context, 0, NULL, types, &count), NO_MEMORY_TYPE, "");
    assert_int_equal(count, 0);
    close_sim();
}

static void special_types_need_asking_for_and_enabling(void **state)
{
    (void)state;
    const stow_allocation_desc *coherent =
        DESC(.required_flags = VK_MEMORY_PROPERTY_DEVICE_COHERENT_BIT_AMD);
    claimed item;
    OPEN(.profile_name = "limit-4096");
    assert_refused(try_take(NEEDS(16, 16), coherent, &item), NO_MEMORY_TYPE, "");
    close_sim();
    OPEN(.profile_name = "limit-4096", .features = STOW_FEATURE_DEVICE_COHERENT_MEMORY);
    assert_ranking(UINT32_MAX, NULL, "0132");
    assert_int_equal(type_for(coherent), 4);
    close_sim();

    OPEN(.profile_name = "mobile");
    assert_refused(try_take(NEEDS(16, 16), DESC(.required_flags = PROTECTED), &item),
                   NO_MEMORY_TYPE, "");
    assert_ranking(UINT32_MAX, DESC(.preferred_flags = LAZY), "201");
    close_sim();

    stow_sim_profile tiled = builtin("discrete");
    tiled.memory.memoryHeaps[LOCAL_HEAP].flags |= 0x8; /* VK_MEMORY_HEAP_TILE_MEMORY_BIT_QCOM */
    OPEN(.profile = &tiled);
    assert_int_not_equal(type_for(TEXTURE), LOCAL_TYPE);
    close_sim();
}

static void one_domain_serves_resources_of_different_types(void **state)
{
    (void)state;
    const stow_sim_profile profile = {.memory = {3,
                                                 {{LOCAL, 0}, {LOCAL, 0}, {VISIBLE | COHERENT, 1}},
                                                 2,
                                                 {{STOW_GIB(2), LOCAL}, {STOW_GIB(2), 0}}}};
    OPEN(.profile = &profile, .tuning.min_block_size = STOW_MIB(2));
    const stow_pool pool = create_pool((stow_pool_desc){.domain = STOW_DOMAIN_TARGET});
    claimed items[16];
    for (uint32_t at = 0; at < STW_COUNT_OF(items); at++) {
        const stow_pool where = at % 4 < 2 ? pool : (stow_pool){0};
        assert_ok(try_take(&(VkMemoryRequirements){4096, 1024, 1U << at % 2},
                           DESC(.domain = STOW_DOMAIN_TARGET, .pool = where), &items[at]));
        assert_int_equal(memory_of(&items[at].info).type, at % 2);
    }
    assert_int_equal(pool_usage(pool).blocks, 2);
    assert_int_equal(stats().fallbacks, 0);
    give_many(items, STW_COUNT_OF(items));
    assert_ok(stow_pool_destroy(context, pool));
    close_sim();
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(builtin_profiles_get_the_expected_types),
        cmocka_unit_test(real_devices_get_the_expected_types),
        cmocka_unit_test(every_reported_layout_works),
        cmocka_unit_test(integrated_does_not_mean_unified),
        cmocka_unit_test(readback_takes_cached_memory_if_there_is_any),
        cmocka_unit_test(bulk_data_tries_a_small_bar_last),
        cmocka_unit_test(explicit_flags_rank_before_the_domain),
        cmocka_unit_test(special_types_need_asking_for_and_enabling),
        cmocka_unit_test(one_domain_serves_resources_of_different_types),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
