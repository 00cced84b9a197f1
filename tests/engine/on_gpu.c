#include "engine/on_gpu.h"

#include "support/test_host.h"

gpu_device *gpu;
static bool validation = true;
static test_host host;

void read_gpu_options(int argc, char **argv)
{
    validation = argc < 2 || strcmp(argv[1], "--no-validation") != 0;
}

stow_desc open_gpu(gpu_desc desc)
{
    desc.validation = validation;
    assert_ok(gpu_open(&desc, &gpu));
    test_host_init(&host);
    stow_desc made = gpu_stow_desc(gpu);
    made.host = host.host;
    return made;
}

void close_gpu(void)
{
    stow_destroy(context);
    assert_int_equal(gpu_close(gpu), 0);
    assert_string_equal(host.message, "");
    assert_int_equal(stw_load(&host.bytes), 0);
}
