/* Checks VMA's documented promises on every profile, or with an argument on this machine's device.
 * It is built against real VMA and against the drop-in. */
#include "rig.h"

#include "base/file.h"

enum {
    MOST_PROFILES = 64,
    MOST_PROMISES = 64
};

static stow_sim_profile profiles[MOST_PROFILES];
static size_t profile_count;
static size_t shared_count;
static gpu_device *gpu;
static const char *device_under_test;

static void add_shared_profile(void *user, const char *name, int64_t age)
{
    (void)user, (void)age;
    const char *extension = strrchr(name, '.');
    char path[STW_PATH_SIZE];
    if (!extension || strcmp(extension, ".json") != 0)
        return;
    assert_true(profile_count < MOST_PROFILES && stw_path_join(path, SHARED_DIR "/devices", name));
    assert_ok(stow_sim_profile_load(NULL, path, &profiles[profile_count++]));
    shared_count++;
}

static int load_profiles(void **state)
{
    (void)state;
    for (const char *name; (name = stow_sim_builtin_name((uint32_t)profile_count));)
        assert_true(stow_sim_profile_builtin(name, &profiles[profile_count++]));
    stw_file_error error;
    stw_directory_list(SHARED_DIR "/devices", add_shared_profile, NULL, &error);
    return 0;
}

static int open_gpu(void **state)
{
    (void)state;
    return gpu_open(&(gpu_desc){.validation = true}, &gpu) != STOW_OK;
}

static int close_gpu(void **state)
{
    (void)state;
    return gpu_close(gpu) != 0;
}

static void check_everywhere(void **state)
{
    const promise *subject = *state;
    for (size_t at = 0; at < (gpu ? 1 : profile_count); at++) {
        rig r;
        device_under_test = gpu ? gpu->properties.deviceName : profiles[at].name;
        rig_open(&r, gpu ? NULL : &profiles[at], gpu, 0);
        rig_restart(&r);
        subject->check(&r);
        rig_close(&r);
    }
    device_under_test = NULL;
}

static int name_failed_device(void **state)
{
    (void)state;
    if (device_under_test)
        print_error("on %s\n", device_under_test);
    return 0;
}

static void shared_profiles_were_checked(void **state)
{
    (void)state;
    if (!shared_count)
        skip();
}

int main(int count, char **arguments)
{
    (void)arguments;
    const bool on_gpu = count > 1;
    const promise *const lists[] = {
        allocation_promises,      pool_promises,   report_promises,
        defragmentation_promises, driver_promises,
#ifdef DROP_IN
        drop_in_promises,         misuse_promises,
#endif
    };
    struct CMUnitTest tests[MOST_PROMISES] = {cmocka_unit_test(shared_profiles_were_checked)};
    size_t made = on_gpu ? 0 : 1;
    for (size_t list = 0; list < STW_COUNT_OF(lists); list++)
        for (const promise *at = lists[list]; at->name; at++)
            tests[made++] = (struct CMUnitTest){at->name, check_everywhere, NULL,
                                                name_failed_device, (void *)at};
    return _cmocka_run_group_tests("vma", tests, made, on_gpu ? open_gpu : load_profiles,
                                   on_gpu ? close_gpu : NULL);
}
