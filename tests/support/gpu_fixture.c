#include "support/gpu_fixture.h"

gpu_device *gpu;
static bool validation = true;

void read_gpu_options(int argc, char **argv)
{
    validation = argc < 2 || strcmp(argv[1], "--no-validation") != 0;
}

stow_desc open_gpu(gpu_desc desc)
{
    desc.validation = validation;
    assert_ok(gpu_open(&desc, &gpu));
    const stow_desc real = gpu_stow_desc(gpu);
    prepare_real(&real, UNTRACKED);
    return rig.desc;
}

void close_gpu(void)
{
    stow_destroy(context);
    context = NULL;
    assert_int_equal(gpu_close(gpu), 0);
    assert_string_equal(rig.host.message, "");
    assert_int_equal(stw_load(&rig.host.bytes), 0);
}
