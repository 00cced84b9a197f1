/* Lookups that take no lock: never torn, never out of date, and never of another id. */
#include "base/thread.h"
#include "support/fixture.h"

#include <stowage/residency.h>

enum {
    READERS = 3,
    ROUNDS = 1500
};

static stow_image make_target(uint32_t side)
{
    stow_image target;
    const stow_image_desc desc = {.format = VK_FORMAT_R8_UNORM, .width = side, .height = side};
    assert_ok(stow_target_create(context, &desc, &target));
    return target;
}

/* Twice, since the first call is the one that locks. */
static stow_image_info look_up(stow_image image)
{
    stow_image_info first;
    stow_image_info second;
    assert_ok(stow_image_get_info(context, image, &first));
    assert_ok(stow_image_get_info(context, image, &second));
    assert_true(first.handle == second.handle && first.view == second.view);
    assert_int_equal(first.ticket.value, second.ticket.value);
    return second;
}

static void a_repeated_lookup_follows_every_change(void **state)
{
    (void)state;
    open_sim(NULL, BY_OWN_SEMAPHORE);
    const stow_image target = make_target(8);
    const stow_image_info before = look_up(target);
    stow_image_info peeked;
    assert_ok(stow_image_peek_info(context, target, &peeked));
    assert_true(!peeked.handle && !peeked.view && !peeked.descriptor.sampler);
    assert_int_equal(peeked.extent.width, 8);

    assert_ok(stow_image_resize(context, target, 16, 16));
    assert_true(look_up(target).handle != before.handle);
    finish_transfers();
    stow_ticket ticket;
    const stow_image_region general = {.image = target, .after.layout = VK_IMAGE_LAYOUT_GENERAL};
    assert_ok(stow_transition_image(context, &general, &ticket));
    assert_int_equal(look_up(target).ticket.value, ticket.value);
    assert_int_equal(look_up(target).descriptor.imageLayout, VK_IMAGE_LAYOUT_GENERAL);

    assert_ok(stow_image_destroy(context, target));
    const stow_image successor = make_target(4);
    assert_int_equal(look_up(successor).extent.width, 4);
    assert_result(stow_image_get_info(context, target, &peeked), STOW_ERROR_STALE_ID);
    assert_true(!peeked.handle);
    assert_ok(stow_image_destroy(context, successor));
    close_sim();
}

static stow_image shared_target;
static stw_atomic_u32 least_side;
static stw_atomic_u32 done;
static stw_atomic_u32 faults;

static void read_target(void *unused)
{
    (void)unused;
    while (!stw_load(&done)) {
        const uint32_t least = stw_load(&least_side);
        stow_image_info info;
        const stow_result result = stow_image_get_info(context, shared_target, &info);
        stow_touch_images(context, &shared_target, 1);
        if (result != STOW_OK || info.extent.width != info.extent.height ||
            info.extent.width < least || info.view != info.descriptor.imageView)
            stw_fetch_add(&faults, 1);
    }
}

static void lookups_beside_resizes_see_one_whole_image(void **state)
{
    (void)state;
    open_sim(SIM(.skip_contents = true), BY_OWN_SEMAPHORE);
    shared_target = make_target(1);
    stw_thread readers[READERS];
    for (size_t at = 0; at < READERS; at++)
        assert_true(stw_thread_start(&readers[at], read_target, NULL));
    for (uint32_t side = 2; side < ROUNDS / 4; side++) {
        assert_ok(stow_image_resize(context, shared_target, side, side));
        stw_store(&least_side, side);
        if (side % 16 == 0)
            finish_transfers();
    }
    stw_store(&done, 1);
    for (size_t at = 0; at < READERS; at++)
        stw_thread_join(&readers[at]);
    assert_int_equal(stw_load(&faults), 0);
    assert_ok(stow_image_destroy(context, shared_target));
    close_sim();
}

static stow_buffer slices[ROUNDS];

static void destroy_slices(void *unused)
{
    (void)unused;
    for (size_t at = 0; at < ROUNDS; at++)
        if (stow_buffer_destroy(context, slices[at]) != STOW_OK)
            stw_fetch_add(&faults, 1);
}

static void ids_that_another_thread_destroys_are_used_again(void **state)
{
    (void)state;
    enum {
        PASSES = 8,
        /* What a thread may keep for itself. */
        KEPT = 128
    };
    open_sim(SIM(.skip_contents = true), BY_OWN_SEMAPHORE);
    for (int pass = 0; pass < PASSES; pass++) {
        for (size_t at = 0; at < ROUNDS; at++) {
            assert_ok(stow_slice_create(context, &(stow_buffer_desc){.size = 16}, &slices[at]));
            assert_in_range((uint32_t)slices[at].id, 1, ROUNDS + PASSES * KEPT);
        }
        stw_thread destroyer;
        assert_true(stw_thread_start(&destroyer, destroy_slices, NULL));
        stw_thread_join(&destroyer);
    }
    assert_int_equal(stw_load(&faults), 0);
    close_sim();
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_repeated_lookup_follows_every_change),
        cmocka_unit_test(lookups_beside_resizes_see_one_whole_image),
        cmocka_unit_test(ids_that_another_thread_destroys_are_used_again),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
