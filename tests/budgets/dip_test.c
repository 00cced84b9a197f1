/* Seeded scenes under budgets that dip and recover, and where everything ends up. */
#include "base/bits.h"
#include "compaction/world.h"

enum {
    SEEDS = 12,
    EPISODES = 4,
    /* After so many frames without a move, even the longest wait of these episodes is over. */
    QUIET_FRAMES = 1000,
    LONGEST_SETTLING = 6000
};

typedef struct model {
    uint64_t seed;
    bool has_priorities;
    stow_pool pool;
    /* The first items, which cannot move. */
    uint32_t pinned;
    VkDeviceSize budget;
} model;

static VkDeviceSize bytes_of(bool hot_only)
{
    VkDeviceSize bytes = 0;
    FOR_EACH_ITEM(it)
    {
        bytes += it->hot || !hot_only ? it->place.size : 0;
    }
    return bytes;
}

/* Textures and a pool's images, of 256 KiB to 32 MiB, until the scene has so many bytes. */
static void load(model *scene, VkDeviceSize bytes)
{
    for (VkDeviceSize loaded = bytes_of(false); loaded < bytes;) {
        stow_allocation_desc desc = MOVABLE();
        if (!random_below(&scene->seed, 3))
            desc.pool = scene->pool;
        if (scene->has_priorities)
            desc.priority = 0.25F * (float)(1 + random_below(&scene->seed, 3));
        item *it = add_as(STOW_KIB(256) * random_size(&scene->seed, 7), desc);
        it->hot = true;
        loaded += it->place.size;
    }
}

static void choose_what_is_in_use(model *scene)
{
    const uint64_t percent = 30 + random_below(&scene->seed, 90);
    for (item *it = items + scene->pinned; it < items + item_count; it++)
        it->hot = it->place.size && random_below(&scene->seed, 100) < percent;
}

static void change_budget(model *scene, uint32_t least_percent, uint32_t most_percent)
{
    const uint64_t percent =
        least_percent + random_below(&scene->seed, most_percent - least_percent);
    scene->budget = STOW_GIB(1) / 100 * percent;
    set_budget(LOCAL_HEAP, scene->budget);
}

/* The budget falls for a while, during which part of the scene is replaced. */
static void dip(model *scene)
{
    change_budget(scene, 20, 80);
    run_world_frames(1 + (uint32_t)random_below(&scene->seed, 100));
    for (item *it = items + scene->pinned; it < items + item_count; it++)
        if (it->place.size && !random_below(&scene->seed, 8))
            drop(it);
    load(scene, STOW_GIB(1));
    choose_what_is_in_use(scene);
    run_world_frames(1 + (uint32_t)random_below(&scene->seed, 100));
}

static void settle(void)
{
    for (uint32_t frames = 0, quiet = 0; quiet < QUIET_FRAMES; frames += 50) {
        assert_true(frames < LONGEST_SETTLING);
        quiet = run_world_frames(50) ? 0 : quiet + 50;
    }
}

static void assert_well_placed(const model *scene)
{
    const VkDeviceSize budget = scene->budget;
    assert_in_range(held_in(LOCAL_HEAP), 1, budget);
    VkDeviceSize local_in_use = 0;
    FOR_EACH_ITEM(it)
    {
        assert_true(is_local(it) || it >= items + scene->pinned);
        local_in_use += it->hot && is_local(it) ? it->place.size : 0;
    }
    /* What is in use and was left out would not have fitted, even in place of all that is cold. */
    FOR_EACH_ITEM(it)
    {
        if (it->hot && !is_local(it))
            assert_in_range(local_in_use + it->place.size, budget / 100 * 85, UINT64_MAX);
    }
    if (bytes_of(false) < budget / 100 * 80)
        assert_int_equal(stats().heaps[HOST_HEAP].live, 0);
}

static void run_episodes(uint64_t seed)
{
    model scene = {.seed = seed, .has_priorities = seed % 2, .pinned = 4};
    open_world(NULL);
    assert_ok(
        stow_pool_create(context, &(stow_pool_desc){.domain = STOW_DOMAIN_TEXTURE}, &scene.pool));
    for (uint32_t at = 0; at < scene.pinned; at++)
        add_as(STOW_MIB(16), (stow_allocation_desc){.domain = STOW_DOMAIN_TARGET})->hot = true;
    load(&scene, STOW_GIB(1));
    for (uint32_t episode = 0; episode < EPISODES; episode++) {
        dip(&scene);
        change_budget(&scene, 60, 160);
        FOR_EACH_ITEM(it)
        {
            it->crossings = 0;
        }
        settle();
        assert_well_placed(&scene);
        /* Under one budget and one pattern of use, an item leaves once and returns once at most.
         * One of higher priority may displace it again, when the rest of the budget is trusted. */
        FOR_EACH_ITEM(it)
        {
            assert_in_range(it->crossings, 0, scene.has_priorities ? 3 : 2);
        }
    }
    thin_out(100, 0);
    run_world_frames(2);
    assert_ok(stow_pool_destroy(context, scene.pool));
    close_world();
}

static void everything_ends_up_where_it_belongs(void **state)
{
    (void)state;
    for (uint64_t seed = 1; seed <= SEEDS; seed++)
        run_episodes(seed);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(everything_ends_up_where_it_belongs),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
