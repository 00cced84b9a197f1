/* Random graphs of transients, against a model of who may share and which barriers that needs. */
#include "transient/set.h"

#define ALL_COMMANDS VK_PIPELINE_STAGE_2_ALL_COMMANDS_BIT

static bool covers(VkPipelineStageFlags2 mask, VkPipelineStageFlags2 stages)
{
    if (stages & VK_PIPELINE_STAGE_2_COPY_BIT)
        stages ^= VK_PIPELINE_STAGE_2_COPY_BIT | VK_PIPELINE_STAGE_2_TRANSFER_BIT;
    return mask & ALL_COMMANDS || (stages && !(stages & ~mask));
}

static void check_image_barrier(const VkDependencyInfo *barriers, VkImage image)
{
    uint32_t found = 0;
    for (uint32_t at = 0; at < barriers->imageMemoryBarrierCount; at++) {
        const VkImageMemoryBarrier2 *barrier = &barriers->pImageMemoryBarriers[at];
        found += barrier->image == image;
        assert_int_equal(barrier->oldLayout, VK_IMAGE_LAYOUT_UNDEFINED);
        assert_int_equal(barrier->newLayout, VK_IMAGE_LAYOUT_TRANSFER_DST_OPTIMAL);
        assert_int_equal(barrier->srcStageMask, barriers->pMemoryBarriers->srcStageMask);
        assert_int_equal(barrier->dstStageMask, barriers->pMemoryBarriers->dstStageMask);
    }
    assert_int_equal(found, 1);
}

/* True if an earlier tenant of this frame has had the byte. */
static bool was_taken(const graph *subject, const outcome *got, uint32_t index, VkDeviceSize byte)
{
    /* A buffer's padding counts as its own. */
    const VkDeviceSize page = stow_sim_get_profile(rig.sim)->limits.buffer_image_granularity;
    for (uint32_t at = 0; at < subject->count; at++) {
        const place *other = &got->places[at];
        if (subject->transients[at].last_pass < subject->transients[index].first_pass &&
            other->memory == got->places[index].memory && other->begin <= byte &&
            byte < stw_align_up(other->end, other->image ? 1 : page))
            return true;
    }
    return false;
}

/* Returns whether the transient's barrier is narrower than all commands. */
static bool check_transient(const graph *subject, const stow_transient_plan *plan,
                            const outcome *got, uint32_t index)
{
    const stow_transient_desc *desc = &subject->transients[index];
    const place *own = &got->places[index];
    VkDependencyInfo barriers;
    stow_transients_begin_pass(context, plan, desc->first_pass, VK_NULL_HANDLE, &barriers);
    assert_int_equal(barriers.memoryBarrierCount, 1);
    const VkMemoryBarrier2 *memory = barriers.pMemoryBarriers;
    assert_true(memory->srcAccessMask & VK_ACCESS_2_MEMORY_WRITE_BIT);
    assert_true(covers(memory->dstStageMask, desc->stages));
    assert_true((memory->srcStageMask | memory->dstStageMask) < 2 * ALL_COMMANDS);
    if (own->image)
        check_image_barrier(&barriers, own->image);

    for (uint32_t at = 0; at < subject->count; at++) {
        const stow_transient_desc *other = &subject->transients[at];
        if (at == index || !meet(*own, got->places[at]))
            continue;
        assert_false(subject->no_aliasing);
        assert_int_equal(desc->queues, other->queues);
        assert_true(stw_count_bits(desc->queues) <= 1);
        assert_true(other->last_pass < desc->first_pass || desc->last_pass < other->first_pass);
        if (other->last_pass < desc->first_pass)
            assert_true(covers(memory->srcStageMask, other->stages));
    }
    /* Any other byte may have been anyone's in the frame before. */
    const bool narrow = !(memory->srcStageMask & ALL_COMMANDS);
    for (VkDeviceSize byte = own->begin; narrow && byte < own->end; byte += 64)
        assert_true(was_taken(subject, got, index, byte));
    return narrow;
}

/* The frame before may still be running on every queue. */
static void check_succession(const graph *earlier, const outcome *had, const graph *later,
                             const outcome *got)
{
    for (uint32_t old = 0; old < earlier->count; old++) {
        for (uint32_t at = 0; at < later->count; at++) {
            if (!meet(had->places[old], got->places[at]))
                continue;
            assert_int_equal(earlier->transients[old].queues, later->transients[at].queues);
            if (stw_count_bits(later->transients[at].queues) > 1)
                assert_memory_equal(&had->ids[old], &got->ids[at], sizeof got->ids[at]);
        }
    }
}

static uint32_t follow_model(uint64_t seed)
{
    graph graphs[3];
    for (size_t at = 0; at < STW_COUNT_OF(graphs); at++)
        graphs[at] = random_graph(&seed, true);
    graph earlier = {0};
    outcome had = {0};
    uint32_t narrow_barriers = 0;
    stow_sim_hold(rig.sim, true);
    for (uint32_t number = 0; number < 90; number++) {
        /* Spells of one graph follow spells in which they take turns. */
        graph *subject = &graphs[number < 20 ? random_below(&seed, 3) : 0];
        if (random_below(&seed, 3))
            change_graph(subject, &seed, true);
        subject->no_aliasing = random_below(&seed, 16) == 0;
        const stow_frame frame = begin_frame();
        const stow_transient_plan *plan = plan_graph(set, frame, subject);
        const outcome got = outcome_of(plan);
        for (uint32_t at = 0; at < subject->count; at++)
            narrow_barriers += check_transient(subject, plan, &got, at);
        check_succession(&earlier, &had, subject, &got);
        const VkCommandBuffer commands = queue_record(&graphics);
        for (uint32_t pass = 0; pass < GRAPH_PASSES; pass++)
            stow_transients_begin_pass(context, plan, pass, commands, NULL);
        advance(&graphics, 1);
        end_frame_with(frame, commands);
        earlier = *subject;
        had = got;
    }
    return narrow_barriers;
}

static void random_graphs_follow_the_model(void **state)
{
    (void)state;
    uint32_t narrow_barriers = 0;
    for (uint32_t seed = 0; seed < 15; seed++) {
        stow_sim_profile profile;
        assert_true(stow_sim_profile_builtin(stow_sim_builtin_name(seed % 5), &profile));
        profile.limits.buffer_image_granularity = (uint64_t)1 << (seed % 3 * 7);
        open_with_set(SIM(.profile = &profile, .skip_contents = true));
        narrow_barriers += follow_model(seed);
        close_with_set();
    }
    assert_true(narrow_barriers > 100);
}

static void pictures_are_the_same_aliased_or_not_and_poisoned(void **state)
{
    (void)state;
    for (uint32_t round = 0; round < 6; round++) {
        const bool merges = round % 2;
        prepare_sim(merges ? SIM(.features = STOW_FEATURE_SYNCHRONIZATION_2)
                           : SIM(.api_version = VK_API_VERSION_1_0, .profile_name = "mobile"),
                    merges ? BY_SEMAPHORE : BY_COUNTER);
        rig.desc.checks = round / 2 == 2 ? STOW_CHECK_TRANSIENTS : 0;
        start_with_set();
        start_drawing(&rig.desc, merges);
        draw_changing_graphs(&graphics, 11 + merges, 30, round / 2 == 1);
        if (rig.desc.checks)
            assert_unwritten_transients_hold_poison(&graphics);
        close_with_set();
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(random_graphs_follow_the_model),
        cmocka_unit_test(pictures_are_the_same_aliased_or_not_and_poisoned),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
