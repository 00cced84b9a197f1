/* The trace that a context writes of itself. */
#include "support/fixture.h"

#include <string.h>

static char text[1024];

static void append(void *user, const char *line, size_t size)
{
    size_t *length = user;
    assert_ptr_equal(strchr(line, '\n'), line + size - 1);
    assert_true(*length + size < sizeof text);
    memcpy(text + *length, line, size);
    text[ *length += size] = '\0';
}

static stow_allocation allocate(VkDeviceSize size, stow_allocation_desc desc)
{
    stow_allocation_info info;
    assert_ok(stow_allocate(context, &(VkMemoryRequirements){size, 64, ~0U}, &desc, &info));
    return info.allocation;
}

static void the_trace_is_what_the_program_asked_for_whatever_is_checked(void **state)
{
    (void)state;
    for (int checked = 0; checked < 2; checked++) {
        size_t length = 0;
        prepare_sim(NULL, BY_OWN_SEMAPHORE);
        rig.desc.trace = append;
        rig.desc.trace_user = &length;
        rig.desc.checks = checked ? STOW_CHECK_ALL : 0;
        start_sim();
        const stow_allocation first =
            allocate(100, (stow_allocation_desc){.tiling = STOW_TILING_LINEAR});
        const stow_allocation second =
            allocate(4096, (stow_allocation_desc){.domain = STOW_DOMAIN_TARGET, .group = 7});
        stow_memory_tick(context);
        stow_trace_mark(context, "one\nfree 2");
        assert_ok(stow_free(context, first));
        assert_refused(stow_free(context, first), STALE_ID, "");
        assert_ok(stow_free(context, second));
        close_sim();
        assert_string_equal(text, "trace 1\n"
                                  "alloc 1 100 64 buffer geometry\n"
                                  "alloc 2 4096 64 image target 7\n"
                                  "frame\n"
                                  "mark one free 2\n"
                                  "free 1\n"
                                  "free 2\n");
    }
}

static void a_custom_pool_gives_its_domain_and_alignment(void **state)
{
    (void)state;
    size_t length = 0;
    prepare_sim(NULL, BY_OWN_SEMAPHORE);
    rig.desc.trace = append;
    rig.desc.trace_user = &length;
    start_sim();
    stow_allocation_desc desc = {.tiling = STOW_TILING_LINEAR};
    assert_ok(stow_pool_create(
        context, &(stow_pool_desc){.domain = STOW_DOMAIN_READBACK, .min_alignment = 512},
        &desc.pool));
    assert_ok(stow_free(context, allocate(100, desc)));
    assert_ok(stow_pool_destroy(context, desc.pool));
    close_sim();
    assert_string_equal(text, "trace 1\nalloc 1 100 512 buffer readback\nfree 1\n");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_trace_is_what_the_program_asked_for_whatever_is_checked),
        cmocka_unit_test(a_custom_pool_gives_its_domain_and_alignment),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
