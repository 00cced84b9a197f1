/* The consistency walk, against the stray writes that it is for. */
#include "memory/record.h"

/* After the library's own header, whose parameters its globals would shadow. */
#include "support/fixture.h"

enum {
    COUNT = 600
};

static stow_allocation allocations[COUNT];

/* Slots, ranges, dedicated blocks and cached ranges, in several categories. */
static void churn(uint64_t seed)
{
    for (int step = 0; step < 4 * COUNT; step++) {
        stow_allocation *allocation = &allocations[random_below(&seed, COUNT)];
        assert_ok(stow_free(context, *allocation));
        const VkMemoryRequirements asked = {
            1 + random_below(&seed, UINT64_C(64) << random_below(&seed, 16)), 64, ~0U};
        const stow_allocation_desc desc = {
            .domain = (stow_domain)random_below(&seed, STOW_DOMAIN_COUNT),
            .tiling = STOW_TILING_LINEAR,
            .flags = random_below(&seed, 100) ? 0 : STOW_ALLOCATION_PREFER_DEDICATED,
            .category = (uint32_t)random_below(&seed, 3)};
        stow_allocation_info info;
        assert_ok(stow_allocate(context, &asked, &desc, &info));
        *allocation = info.allocation;
        if (step % 200 == 0) {
            stow_memory_tick(context);
            assert_ok(stow_check_structures(context));
        }
    }
}

static void free_all_and_close(void)
{
    for (size_t at = 0; at < COUNT; at++) {
        assert_ok(stow_free(context, allocations[at]));
        allocations[at] = (stow_allocation){0};
    }
    assert_ok(stow_check_structures(context));
    close_sim();
}

static void sound_structures_pass(void **state)
{
    (void)state;
    for (uint32_t at = 0; stow_sim_builtin_name(at); at++) {
        prepare_sim(SIM(.profile_name = stow_sim_builtin_name(at), .skip_contents = true),
                    BY_OWN_FENCES);
        rig.desc.checks = at % 2 ? STOW_CHECK_GUARDS | STOW_CHECK_STRUCTURES : 0;
        start_sim();
        churn(at);
        assert_int_equal(stow_get_checks_fired(context), 0);
        free_all_and_close();
    }
}

static void assert_found(void *field, uint8_t bits, const char *message)
{
    *(uint8_t *)field ^= bits;
    assert_refused(stow_check_structures(context), CHECK_FAILED, message);
    const uint64_t fired = stow_get_checks_fired(context);
    stow_memory_tick(context);
    assert_int_equal(stow_get_checks_fired(context), fired + 1);
    *(uint8_t *)field ^= bits;
    assert_ok(stow_check_structures(context));
}

static void a_stray_write_into_any_structure_is_found(void **state)
{
    (void)state;
    prepare_sim(SIM(.skip_contents = true), BY_OWN_FENCES);
    rig.desc.checks = STOW_CHECK_STRUCTURES;
    start_sim();
    churn(1);
    stow_allocation_info info;
    assert_ok(stow_allocate(context, &(VkMemoryRequirements){STOW_MIB(1), 256, ~0U},
                            &(stow_allocation_desc){.name = "victim"}, &info));
    stw_shard *shard = NULL;
    stw_record *record = stw_record_lock(context, info.allocation, &shard);
    assert_non_null(record);
    const stw_place place = stw_record_place(shard, record);
    stw_arena *arena = stw_load(&place.block->block_list->arenas[place.block->arena]);
    uint32_t slab = 1;
    while (!stw_slab_at(&shard->slabs, slab)->slot_count)
        slab++;
    stw_shard_unlock(shard);

    assert_found(&record->category, 0x80, "is in no block list or category (\"victim\")");
    /* The byte before the category holds the arena. */
    assert_found((char *)record + offsetof(stw_record, category) - 1, 0x10,
                 "in no arena (\"victim\")");
    assert_found(&record->category, 1, "the statistics disagree");
    assert_found(&stw_tlsf_node_at(&arena->tlsf, place.index)->size, 0x40, "overwritten");
    assert_found(&stw_slab_at(&shard->slabs, slab)->free_slots, 1, "slab");
    assert_found(&place.block->size, 1, "the books disagree");
    assert_ok(stow_free(context, info.allocation));
    free_all_and_close();
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(sound_structures_pass),
        cmocka_unit_test(a_stray_write_into_any_structure_is_found),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
