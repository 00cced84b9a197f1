/* Transients, judged by what the simulated device sees of them. */
#include "base/bits.h"
#include "support/program.h"
#include "transient/graph.h"

#include <jansson.h>

#define ALL_COMMANDS VK_PIPELINE_STAGE_2_ALL_COMMANDS_BIT
#define TARGET(side, first, last, label)                                                           \
    {                                                                                              \
        .image = {.format = VK_FORMAT_R8G8B8A8_UNORM,                                              \
                  .width = (side),                                                                 \
                  .height = (side),                                                                \
                  .memory.name = (label)},                                                         \
        .first_pass = (first), .last_pass = (last)                                                 \
    }

static stow_transients set;

static void start_with_set(void)
{
    start_sim();
    stow_sim_allow_aliasing(rig.sim, VK_NULL_HANDLE);
    start_drawing(&rig.desc, false);
    assert_ok(stow_transients_create(context, "scene", &set));
}

static void open_with_set(const sim_rig_desc *desc)
{
    prepare_sim(desc, BY_SEMAPHORE);
    start_with_set();
}

static void close_with_set(void)
{
    assert_ok(stow_transients_destroy(context, set));
    close_sim();
}

/* Where the driver has a transient. */
typedef struct place {
    VkDeviceMemory memory;
    VkDeviceSize begin;
    VkDeviceSize end;
    VkImage image;
} place;

static place place_of(stow_transient transient)
{
    place found = {0};
    VkMemoryRequirements needed;
    if (transient.image.id) {
        found.image = image_info(transient.image).handle;
        vk.GetImageMemoryRequirements(device, found.image, &needed);
        assert_true(stow_sim_get_binding(rig.sim, VK_OBJECT_TYPE_IMAGE, STOW_HANDLE(found.image),
                                         &found.memory, &found.begin));
    } else {
        const VkBuffer buffer = buffer_info(transient.buffer).descriptor.buffer;
        vk.GetBufferMemoryRequirements(device, buffer, &needed);
        assert_true(stow_sim_get_binding(rig.sim, VK_OBJECT_TYPE_BUFFER, STOW_HANDLE(buffer),
                                         &found.memory, &found.begin));
    }
    found.end = found.begin + needed.size;
    return found;
}

/* An image and a buffer also meet if they touch one page. */
static bool meet(place a, place b)
{
    const VkDeviceSize granularity = stow_sim_get_profile(rig.sim)->limits.buffer_image_granularity;
    const VkDeviceSize page = !a.image == !b.image ? 1 : granularity;
    return a.memory == b.memory && a.begin / page <= (b.end - 1) / page &&
           b.begin / page <= (a.end - 1) / page;
}

/* What a frame got, which outlasts it. */
typedef struct outcome {
    stow_transient ids[GRAPH_MOST];
    place places[GRAPH_MOST];
    VkDeviceSize held;
    uint64_t serial;
} outcome;

static outcome outcome_of(const stow_transient_plan *plan)
{
    outcome got = {.held = plan->held, .serial = plan->serial};
    for (uint32_t at = 0; at < plan->count; at++) {
        got.ids[at] = plan->transients[at];
        got.places[at] = place_of(plan->transients[at]);
    }
    return got;
}

/* One frame, in which the GPU takes each transient through its barriers. */
static outcome run_graph(const graph *subject)
{
    const stow_frame frame = begin_frame();
    const stow_transient_plan *plan = plan_graph(set, frame, subject);
    const VkCommandBuffer commands = queue_record(&graphics);
    for (uint32_t pass = 0; pass < GRAPH_PASSES; pass++)
        stow_transients_begin_pass(context, plan, pass, commands, NULL);
    const outcome got = outcome_of(plan);
    end_frame_with(frame, commands);
    return got;
}

static uint64_t creations(void)
{
    return CALLS(CreateImage) + CALLS(CreateBuffer) + CALLS(CreateImageView) +
           CALLS(AllocateMemory);
}

static VkDeviceSize live_targets(void)
{
    stow_stats stats;
    stow_get_stats(context, &stats);
    return stats.domains[STOW_DOMAIN_TARGET].live;
}

/* Each feeds the next, so two are live at once. */
static graph chain_of(uint32_t count, uint32_t side)
{
    static const char *const names[] = {"a", "b", "c", "d", "e", "f", "g", "h"};
    graph made = {.count = count};
    for (uint32_t at = 0; at < count; at++)
        made.transients[at] = (stow_transient_desc)TARGET(side, at, at + 1, names[at]);
    return made;
}

/* ---- The model ---- */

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

/* ---- From frame to frame ---- */

static void the_same_description_creates_nothing(void **state)
{
    (void)state;
    open_with_set(NULL);
    graph subject = chain_of(6, 256);
    const VkFormat formats[] = {VK_FORMAT_R8G8B8A8_UNORM, VK_FORMAT_R8G8B8A8_SRGB};
    const VkImageFormatListCreateInfo list = {VK_STRUCTURE_TYPE_IMAGE_FORMAT_LIST_CREATE_INFO, NULL,
                                              2, formats};
    subject.transients[1].image.next = &list;
    const outcome first = run_graph(&subject);
    assert_int_equal(first.held, 2 * (first.places[0].end - first.places[0].begin));
    assert_int_equal(live_targets(), first.held);
    /* Equal names and chains, wherever they lie. */
    char name[] = "a";
    subject.transients[0].image.memory.name = name;
    VkImageFormatListCreateInfo copy = list;
    subject.transients[1].image.next = &copy;
    for (uint32_t number = 0; number < 100; number++) {
        const stow_frame frame = begin_frame();
        const uint64_t calls = stow_sim_get_calls(rig.sim, NULL);
        const uint64_t allocations = stw_load(&rig.host.allocations_made);
        const stow_transient_plan *plan = plan_graph(set, frame, &subject);
        assert_int_equal(stow_sim_get_calls(rig.sim, NULL), calls);
        assert_int_equal(stw_load(&rig.host.allocations_made), allocations);
        assert_int_equal(plan->serial, first.serial);
        assert_memory_equal(plan->transients, first.ids, 6 * sizeof *first.ids);
        end_frame_with(frame, VK_NULL_HANDLE);
    }
    copy.viewFormatCount = 1;
    assert_int_not_equal(run_graph(&subject).ids[1].image.id, first.ids[1].image.id);
    close_with_set();
}

static void descriptions_that_take_turns_settle_in_one_heap(void **state)
{
    (void)state;
    for (uint64_t seed = 0; seed < 28; seed++) {
        open_with_set(SIM(.skip_contents = true));
        uint64_t dice = seed;
        graph graphs[8];
        const uint32_t count = 2 + (uint32_t)seed % 7;
        for (uint32_t at = 0; at < count; at++)
            graphs[at] = seed % 2 ? random_graph(&dice, false)
                                  : chain_of(5, 64 + (uint32_t)random_below(&dice, 900));
        uint64_t settled = 0;
        VkDeviceSize most = 0;
        for (uint32_t number = 0; number < 80; number++) {
            if (number == 3 * count)
                settled = creations();
            const VkDeviceSize held = run_graph(&graphs[number % count]).held;
            most = stw_max(most, held);
        }
        assert_int_equal(creations(), settled);
        assert_true(live_targets() <= most + most / 32);

        /* The one that is left ends up as tight as if it had always been alone. */
        for (uint32_t number = 0; number < 70; number++)
            run_graph(&graphs[0]);
        const VkDeviceSize left = live_targets();
        assert_ok(stow_transients_destroy(context, set));
        assert_ok(stow_transients_create(context, NULL, &set));
        const VkDeviceSize alone = run_graph(&graphs[0]).held;
        assert_true(left <= alone + alone / 32);
        close_with_set();
    }
}

static void a_change_keeps_the_rest(void **state)
{
    (void)state;
    open_with_set(NULL);
    graph subject = chain_of(6, 256);
    const outcome first = run_graph(&subject);

    /* A pass more at the start moves every lifetime, and a late target finds a gap. */
    for (uint32_t at = 0; at < subject.count; at++) {
        subject.transients[at].first_pass++;
        subject.transients[at].last_pass++;
    }
    subject.transients[subject.count++] = (stow_transient_desc)TARGET(100, 9, 9, "late");
    uint64_t images = CALLS(CreateImage);
    outcome got = run_graph(&subject);
    assert_memory_equal(got.ids, first.ids, 6 * sizeof *got.ids);
    assert_int_equal(CALLS(CreateImage), images + 1);
    assert_int_equal(got.held, first.held);
    assert_int_not_equal(got.serial, first.serial);

    /* One that lasts all frame needs more memory, but only for itself. */
    subject.transients[subject.count++] = (stow_transient_desc)TARGET(256, 0, 9, "long");
    got = run_graph(&subject);
    assert_memory_equal(got.ids, first.ids, 6 * sizeof *got.ids);
    assert_int_equal(got.held, first.held / 2 * 3);

    subject.count = 5;
    images = CALLS(CreateImage);
    got = run_graph(&subject);
    assert_memory_equal(got.ids, first.ids, 5 * sizeof *got.ids);
    assert_int_equal(CALLS(CreateImage), images);
    run_frames(2);
    assert_int_equal(live_targets(), first.held);
    close_with_set();
}

static void a_resize_waits_for_frames_in_flight_and_holds_no_more(void **state)
{
    (void)state;
    open_with_set(SIM(.skip_contents = true));
    stow_sim_hold(rig.sim, true);
    outcome had = {0};
    for (uint32_t step = 0; step < 40; step++) {
        const uint32_t side = step < 20 ? 600 + 20 * step : 1611 - 30 * step;
        const graph subject = chain_of(6, side);
        const outcome got = run_graph(&subject);
        const VkDeviceSize needed = 2 * (got.places[0].end - got.places[0].begin);
        assert_in_range(got.held, needed, needed + needed / 32);
        assert_true(!step || IS_LIVE(IMAGE, had.places[0].image));
        assert_true(live_targets() <= got.held + had.held);
        if (step)
            advance(&graphics, 1);
        had = got;
    }
    stow_sim_hold(rig.sim, false);
    run_frames(2);
    assert_int_equal(live_targets(), had.held);
    assert_int_equal(LIVE(IMAGE), 6);
    close_with_set();
}

static void let_the_gpu_finish(void *user, const char *function)
{
    (void)user;
    if (strcmp(function, "vkWaitSemaphores") == 0)
        stow_sim_hold(rig.sim, false);
}

static void a_resize_with_no_room_for_both_stays_in_video_memory(void **state)
{
    (void)state;
    open_with_set(SIM(.skip_contents = true));
    stow_sim_hold(rig.sim, true);
    graph subject = chain_of(4, 2048);
    const outcome first = run_graph(&subject);
    stow_sim_memory_info memory;
    assert_true(stow_sim_get_memory(rig.sim, first.places[0].memory, &memory));
    assert_ok(stow_set_heap_cap(context, memory.heap, first.held / 2 * 3));
    stow_sim_set_hooks(rig.sim, &(stow_sim_hooks){.before_call = let_the_gpu_finish});
    /* What else the resize destroys waits for this frame, and must not hold up the old targets. */
    const stow_frame frame = begin_frame();
    VkSemaphore semaphore;
    const VkSemaphoreCreateInfo info = {.sType = VK_STRUCTURE_TYPE_SEMAPHORE_CREATE_INFO};
    assert_int_equal(vk.CreateSemaphore(device, &info, NULL, &semaphore), VK_SUCCESS);
    assert_ok(stow_defer(context, &(stow_defer_desc){.type = VK_OBJECT_TYPE_SEMAPHORE,
                                                     .handle = STOW_HANDLE(semaphore)}));
    subject = chain_of(4, 2200);
    const stow_image image = plan_graph(set, frame, &subject)->transients[0].image;
    assert_true(image_info(image).memory_flags & VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT);
    assert_int_equal(stw_load(&rig.host.warnings) + stw_load(&rig.host.errors), 0);
    end_frame_with(frame, VK_NULL_HANDLE);
    close_with_set();
}

static void a_plan_with_no_room_to_be_tightened_serves_on(void **state)
{
    (void)state;
    open_with_set(SIM(.skip_contents = true));
    const graph turns[] = {chain_of(4, 2048), chain_of(4, 1800)};
    outcome last;
    for (uint32_t number = 0; number < 8; number++)
        last = run_graph(&turns[number % 2]);
    run_frames(3);
    assert_ok(stow_set_domain_cap(context, STOW_DOMAIN_TARGET, last.held / 2 * 3));
    stow_sim_hold(rig.sim, true);
    stow_sim_set_hooks(rig.sim, &(stow_sim_hooks){.before_call = let_the_gpu_finish});
    const uint64_t waits = CALLS(WaitSemaphores);
    for (uint32_t number = 0; number < 70; number++) {
        assert_int_equal(run_graph(&turns[1]).serial, last.serial);
        if (number)
            advance(&graphics, 1);
    }
    assert_int_equal(CALLS(WaitSemaphores), waits);
    assert_int_equal(stw_load(&rig.host.warnings) + stw_load(&rig.host.errors), 0);
    stow_sim_hold(rig.sim, false);
    close_with_set();
}

static void an_open_frame_keeps_its_plan(void **state)
{
    (void)state;
    open_with_set(NULL);
    const graph small = chain_of(3, 64);
    const graph large = chain_of(3, 512);
    const stow_frame first = begin_frame();
    const stow_transient_plan *plan = plan_graph(set, first, &small);
    const stow_image image = plan->transients[0].image;
    const stow_frame second = begin_frame();
    plan_graph(set, second, &large);
    assert_ok(stow_transients_destroy(context, set));
    assert_ok(stow_frame_abandon(context, second));
    stow_collect_idle(context);
    const VkCommandBuffer commands = queue_record(&graphics);
    stow_transients_begin_pass(context, plan, 0, commands, NULL);
    assert_int_equal(image_info(image).extent.width, 64);
    end_frame_with(first, commands);
    run_frames(1);
    assert_refused(stow_image_get_info(context, image, &(stow_image_info){0}), STALE_ID,
                   "not live");
    assert_int_equal(live_targets(), 0);
    close_sim();
}

/* ---- Memory ---- */

/* By width: 65 is large and oddly aligned, 66 must be dedicated, and 67 wants to be. */
static void be_particular(void *user, const VkBufferCreateInfo *buffer,
                          const VkImageCreateInfo *image, stow_sim_requirements *requirements)
{
    if (buffer) {
        requirements->memory.memoryTypeBits &= *(const uint32_t *)user;
        return;
    }
    if (image->extent.width == 65)
        requirements->memory =
            (VkMemoryRequirements){STOW_MIB(3), STOW_MIB(1), requirements->memory.memoryTypeBits};
    requirements->requires_dedicated = image->extent.width == 66;
    requirements->prefers_dedicated = image->extent.width >= 66;
}

static void the_drivers_requirements_decide(void **state)
{
    (void)state;
    open_with_set(NULL);
    graph subject = chain_of(1, 64);
    stow_sim_memory_info memory;
    assert_true(stow_sim_get_memory(rig.sim, run_graph(&subject).places[0].memory, &memory));
    uint32_t other_types = ~(1U << memory.type);
    stow_sim_set_hooks(rig.sim,
                       &(stow_sim_hooks){.requirements = be_particular, .user = &other_types});
    subject = (graph){.count = 7,
                      .transients = {TARGET(64, 0, 0, "plain"),
                                     TARGET(65, 0, 0, "odd"),
                                     TARGET(66, 1, 1, "dedicated"),
                                     TARGET(67, 2, 2, "prefers"),
                                     {.buffer.size = 4096, .first_pass = 3, .last_pass = 3},
                                     TARGET(64, 4, 4, "counted apart"),
                                     TARGET(64, 5, 5, "asked to be alone")}};
    subject.transients[5].image.memory.category = 3;
    subject.transients[6].image.memory.flags = STOW_ALLOCATION_PREFER_DEDICATED;
    const outcome got = run_graph(&subject);
    assert_int_equal(got.places[1].begin % STOW_MIB(1), 0);
    assert_false(meet(got.places[0], got.places[1]));
    assert_true(meet(got.places[3], got.places[0]) || meet(got.places[3], got.places[1]));
    for (uint32_t at = 2; at < 7; at += 4) {
        assert_true(stow_sim_get_memory(rig.sim, got.places[at].memory, &memory));
        assert_true(memory.dedicated_image == got.places[at].image);
    }
    assert_true(stow_sim_get_memory(rig.sim, got.places[4].memory, &memory));
    assert_true(other_types >> memory.type & 1);
    stow_stats stats;
    stow_get_stats(context, &stats);
    assert_int_equal(stats.categories[3].live, got.places[5].end - got.places[5].begin);
    close_with_set();
}

static void buffers_lie_at_the_alignment_that_they_ask_for(void **state)
{
    (void)state;
    open_with_set(NULL);
    graph subject = {.count = 4};
    for (uint32_t at = 0; at < subject.count; at++)
        subject.transients[at].buffer = (stow_buffer_desc){.size = 100, .alignment = 4096U << at};
    const outcome got = run_graph(&subject);
    for (uint32_t at = 0; at < subject.count; at++)
        assert_int_equal(got.places[at].begin % subject.transients[at].buffer.alignment, 0);
    close_with_set();
}

static void attachments_of_one_pass_are_lazily_allocated_or_shared(void **state)
{
    (void)state;
    for (int mobile = 0; mobile < 2; mobile++) {
        open_with_set(SIM(.profile_name = mobile ? "mobile" : "discrete"));
        graph subject = {.count = 2,
                         .transients = {TARGET(256, 0, 0, "brief"), TARGET(256, 1, 2, "stored")}};
        subject.transients[0].image.usage = VK_IMAGE_USAGE_COLOR_ATTACHMENT_BIT;
        subject.transients[1].image.usage = VK_IMAGE_USAGE_COLOR_ATTACHMENT_BIT;
        const outcome got = run_graph(&subject);
        const VkMemoryPropertyFlags lazy = VK_MEMORY_PROPERTY_LAZILY_ALLOCATED_BIT;
        assert_int_equal(image_info(got.ids[0].image).memory_flags & lazy, mobile ? lazy : 0);
        assert_false(image_info(got.ids[1].image).memory_flags & lazy);
        assert_int_equal(meet(got.places[0], got.places[1]), !mobile);
        close_with_set();
    }
}

static void a_frame_beyond_one_allocation_takes_several(void **state)
{
    (void)state;
    stow_sim_profile profile;
    assert_true(stow_sim_profile_builtin("discrete", &profile));
    profile.limits.max_memory_allocation_size = STOW_GIB(1);
    open_with_set(SIM(.profile = &profile, .skip_contents = true));
    graph subject = {.count = 6};
    for (uint32_t at = 0; at < 6; at++)
        subject.transients[at] = (stow_transient_desc){
            .buffer.size = STOW_MIB(400), .first_pass = at / 3, .last_pass = at / 3};
    const outcome got = run_graph(&subject);
    assert_int_equal(got.held, STOW_MIB(1200));
    for (uint32_t at = 0; at < 6; at++)
        assert_false(meet(got.places[at], got.places[at / 3 * 3 + (at + 1) % 3]));
    close_with_set();
}

static void the_most_transients_are_planned_and_handed_over(void **state)
{
    (void)state;
    enum {
        IN_A_PASS = 64
    };
    open_with_set(SIM(.skip_contents = true));
    static stow_transient_desc many[STOW_MAX_TRANSIENTS];
    for (uint32_t at = 0; at < STOW_MAX_TRANSIENTS; at++)
        many[at] = (stow_transient_desc)TARGET(16, at / IN_A_PASS, at / IN_A_PASS, NULL);
    const stow_frame frame = begin_frame();
    const stow_transient_plan *plan;
    assert_ok(stow_transients_plan(
        context, set, frame, &(stow_transient_plan_desc){many, STOW_MAX_TRANSIENTS, false}, &plan));
    assert_int_equal(plan->held, plan->unaliased / (STOW_MAX_TRANSIENTS / IN_A_PASS));
    const VkCommandBuffer commands = queue_record(&graphics);
    stow_transients_begin_pass(context, plan, 0, commands, NULL);
    queue_wait(&graphics, queue_submit(&graphics, commands));
    for (uint32_t at = 0; at <= IN_A_PASS; at++)
        assert_int_equal(layout_on_device(image_info(plan->transients[at].image).handle),
                         at < IN_A_PASS ? VK_IMAGE_LAYOUT_COLOR_ATTACHMENT_OPTIMAL
                                        : VK_IMAGE_LAYOUT_UNDEFINED);
    assert_ok(stow_frame_end(context, frame));
    close_with_set();
}

static void count_concurrent(void *user, const VkBufferCreateInfo *buffer,
                             const VkImageCreateInfo *image, stow_sim_requirements *requirements)
{
    (void)buffer;
    (void)requirements;
    *(uint32_t *)user += image && image->sharingMode == VK_SHARING_MODE_CONCURRENT;
}

static void a_pass_on_another_queue_is_handed_over_there(void **state)
{
    (void)state;
    prepare_sim(NULL, BY_SEMAPHORE);
    const uint32_t family = COMPUTE_FAMILY;
    rig.desc.other_queue_families = &family;
    rig.desc.other_queue_family_count = 1;
    rig.desc.checks = STOW_CHECK_TRANSIENTS;
    start_with_set();
    static engine_queue compute;
    queue_open(&compute, stow_sim_get_queue(rig.sim, family, 0), family, BY_SEMAPHORE);
    graph subject = chain_of(4, 64);
    for (uint32_t at = 1; at < 4; at += 2) {
        subject.transients[at].queues = STOW_QUEUE_COMPUTE;
        subject.transients[at].stages = VK_PIPELINE_STAGE_2_COMPUTE_SHADER_BIT;
        subject.transients[at].image.usage = VK_IMAGE_USAGE_STORAGE_BIT;
    }
    subject.transients[2].queues = STOW_QUEUE_MAIN | STOW_QUEUE_COMPUTE;
    uint32_t concurrent = 0;
    stow_sim_set_hooks(rig.sim,
                       &(stow_sim_hooks){.requirements = count_concurrent, .user = &concurrent});
    const stow_frame frame = begin_frame();
    const stow_transient_plan *plan = plan_graph(set, frame, &subject);
    assert_int_equal(concurrent, 1);
    const outcome got = outcome_of(plan);
    assert_true(meet(got.places[1], got.places[3]) && !meet(got.places[0], got.places[3]));
    const VkCommandBuffer commands = queue_record(&compute);
    for (uint32_t pass = 1; pass < 4; pass += 2) {
        stow_transients_begin_pass(context, plan, pass, commands, NULL);
        stow_sim_cmd_use(commands,
                         &(stow_sim_use){.writes = true, .image = got.places[pass].image});
    }

    /* The memory outlasts the set until that queue is done too. */
    stow_sim_hold(rig.sim, true);
    queue_submit_beside(&compute, commands, NO_POINT);
    assert_ok(stow_transients_destroy(context, set));
    end_frame_with(frame, VK_NULL_HANDLE);
    advance(&graphics, 1);
    stow_collect(context);
    assert_true(IS_LIVE(IMAGE, got.places[3].image));
    stow_sim_hold(rig.sim, false);
    stow_collect(context);
    assert_false(IS_LIVE(IMAGE, got.places[3].image));
    queue_close(&compute);
    close_sim();
}

/* ---- The ids ---- */

static void ids_have_views_names_and_indices(void **state)
{
    (void)state;
    open_with_set(SIM(.features = STOW_FEATURE_DEBUG_UTILS | STOW_FEATURE_DESCRIPTOR_INDEXING |
                                  STOW_FEATURE_BUFFER_DEVICE_ADDRESS));
    graph subject = chain_of(3, 64);
    subject.transients[2].image.mip_count = 3;
    subject.transients[2].image.memory.user_data = &subject;
    subject.transients[subject.count++] =
        (stow_transient_desc){.buffer = {.size = 100, .alignment = 4096, .bindless = true}};
    const stow_frame frame = begin_frame();
    const stow_transient_plan *plan = plan_graph(set, frame, &subject);
    const stow_image image = plan->transients[2].image;
    VkImageView view;
    assert_ok(stow_image_get_view(context, image, &(stow_view_desc){.first_mip = 1}, &view));
    assert_string_equal(
        stow_sim_get_object_name(rig.sim, VK_OBJECT_TYPE_IMAGE_VIEW, STOW_HANDLE(view)), "c");
    const stow_image_info info = image_info(image);
    assert_string_equal(
        stow_sim_get_object_name(rig.sim, VK_OBJECT_TYPE_IMAGE, STOW_HANDLE(info.handle)), "c");
    assert_ptr_equal(info.user_data, &subject);
    const char *name;
    assert_ok(stow_allocation_get_name(context, info.allocation, &name));
    assert_string_equal(name, "scene");
    VkDeviceAddress address;
    assert_ok(stow_buffer_get_address(context, plan->transients[3].buffer, &address));
    assert_true(address && address % 4096 == 0);
    uint32_t index;
    assert_ok(stow_addresses_get_index(context, plan->transients[3].buffer, &index));

    assert_ok(stow_bindless_get_view_index(context, image, &(stow_view_desc){.first_mip = 1},
                                           VK_IMAGE_USAGE_SAMPLED_BIT, &index));
    const stow_texture_desc loading = {.image = {VK_FORMAT_R8G8B8A8_UNORM, .width = 4},
                                       .placeholder = image};
    assert_refused(stow_texture_create(context, &loading, &(stow_image){0}), INVALID_ARGUMENT,
                   "\"c\" is a transient");

    stow_sim_use sampling = {.element_count = 1};
    assert_ok(stow_bindless_get_index(context, image, &sampling.first_element));
    assert_ok(stow_bindless_get_set(context, frame, &sampling.set));
    const VkCommandBuffer commands = queue_record(&graphics);
    stow_transients_begin_pass(context, plan, 2, commands, NULL);
    record_transition(commands, info.handle, VK_IMAGE_LAYOUT_COLOR_ATTACHMENT_OPTIMAL,
                      info.descriptor.imageLayout);
    stow_sim_cmd_use(commands, &sampling);
    end_frame_with(frame, commands);
    close_with_set();
}

static void nothing_of_stowages_touches_a_transient(void **state)
{
    (void)state;
    prepare_sim(SIM(.profile_name = "unified"), BY_SEMAPHORE);
    allow_moves();
    start_with_set();
    const graph subject = {
        .count = 2,
        .transients = {TARGET(16, 0, 0, "glow"), {.buffer = {.size = 64, .memory.name = "bins"}}}};
    const stow_frame frame = begin_frame();
    const outcome got = outcome_of(plan_graph(set, frame, &subject));
    const stow_image image = got.ids[0].image;
    const stow_buffer buffer = got.ids[1].buffer;
    const stow_image_region texels = {.image = image, .after.layout = VK_IMAGE_LAYOUT_GENERAL};
    const stow_buffer_region bytes = {.buffer = buffer};
    static uint8_t data[16 * 16 * 4];
    const stow_upload_desc upload = {.data = data, .size = sizeof data};
    stow_readback readback;
#define assert_barred(call, name) assert_refused(call, INVALID_ARGUMENT, name "\" is a transient")
    assert_barred(stow_upload_image(context, &texels, &upload, NULL), "glow");
    assert_barred(stow_clear_image(context, &texels, &(VkClearValue){0}, NULL), "glow");
    assert_barred(stow_transition_image(context, &texels, NULL), "glow");
    assert_barred(stow_generate_mips(context, &texels, NULL), "glow");
    assert_barred(stow_readback_image(context, &texels, &readback), "glow");
    assert_barred(stow_copy_image(context, &texels, &texels, NULL), "glow");
    assert_barred(stow_image_set_state(context, image, texels.after), "glow");
    assert_barred(stow_image_resize(context, image, 8, 8), "glow");
    assert_barred(stow_texture_set_first_mip(context, image, 0, NULL), "glow");
    assert_barred(stow_image_destroy(context, image), "glow");
    assert_barred(
        stow_upload_buffer(context, &bytes, &(stow_upload_desc){.data = data, .size = 64}, NULL),
        "bins");
    assert_barred(stow_upload_pieces(context, &bytes, &(stow_buffer_piece){0, data, 4}, 1, 0, NULL),
                  "bins");
    assert_barred(stow_reserve_buffer(context, &bytes, 0, &(stow_reservation){0}), "bins");
    assert_barred(stow_clear_buffer(context, &bytes, 0, NULL), "bins");
    assert_barred(stow_copy_buffer(context, &bytes, &bytes, NULL), "bins");
    assert_barred(stow_readback_buffer(context, &bytes, &readback), "bins");
    assert_barred(stow_buffer_write(context, buffer, 0, data, 4), "bins");
    assert_barred(stow_buffer_resize(context, buffer, 128), "bins");
    assert_barred(stow_buffer_destroy(context, buffer), "bins");
    const stow_point job = {graphics.last.timeline, graphics.last.value + 1};
    assert_barred(stow_hold(context, &(stow_hold_desc){job, &buffer, 1, NULL, 0}), "bins");
    assert_barred(stow_hold(context, &(stow_hold_desc){job, NULL, 0, &image, 1}), "glow");
    end_frame_with(frame, VK_NULL_HANDLE);
    run_frames(3);
    assert_ok(stow_compact(context));
    assert_int_equal(CALLS(CmdPipelineBarrier) + CALLS(CmdPipelineBarrier2), 0);
    assert_int_equal(layout_on_device(got.places[0].image), VK_IMAGE_LAYOUT_UNDEFINED);
    assert_true(image_info(image).handle == got.places[0].image);
    close_with_set();
}

typedef struct text {
    char bytes[16384];
    size_t size;
} text;

static bool append_text(void *user, const void *bytes, size_t size)
{
    text *whole = user;
    assert_true(whole->size + size < sizeof whole->bytes);
    memcpy(whole->bytes + whole->size, bytes, size);
    whole->size += size;
    return true;
}

static void the_snapshot_has_each_place_and_lifetime(void **state)
{
    (void)state;
    open_with_set(NULL);
    const graph subject = chain_of(3, 64);
    const outcome got = run_graph(&subject);
    static text written;
    assert_ok(stow_write_snapshot(context,
                                  &(stow_snapshot_desc){.write = append_text, .user = &written}));
    json_t *snapshot = json_loads(written.bytes, 0, NULL);
    const json_t *list = json_object_get(snapshot, "transients");
    assert_int_equal(json_array_size(list), 3);
    for (uint32_t at = 0; at < 3; at++) {
        const json_t *one = json_array_get(list, at);
#define NUMBER(key) json_integer_value(json_object_get(one, key))
        assert_string_equal(json_string_value(json_object_get(one, "name")),
                            subject.transients[at].image.memory.name);
        assert_int_equal(NUMBER("offset"), got.places[at].begin);
        assert_int_equal(NUMBER("size"), got.places[at].end - got.places[at].begin);
        assert_int_equal(NUMBER("allocation_size"), got.held);
        assert_int_equal(NUMBER("first_pass"), at);
        assert_int_equal(NUMBER("last_pass"), at + 1);
        assert_int_equal(NUMBER("queues"), STOW_QUEUE_MAIN);
    }
    json_decref(snapshot);
    close_with_set();
}

/* ---- Failures ---- */

static stow_result plan_second(stow_frame frame, stow_transient_desc second)
{
    const stow_transient_desc both[] = {TARGET(64, 0, 1, "a"), second};
    const stow_transient_plan *plan;
    const stow_result result = stow_transients_plan(
        context, set, frame, &(stow_transient_plan_desc){.transients = both, .count = 2}, &plan);
    assert_int_equal(plan == NULL, result != STOW_OK);
    return result;
}

static void errors_name_the_transient(void **state)
{
    (void)state;
    open_with_set(NULL);
    const graph good = chain_of(2, 64);
    const outcome first = run_graph(&good);
    const stow_frame frame = begin_frame();
#define assert_named(error, text, ...)                                                             \
    do {                                                                                           \
        assert_refused(plan_second(frame, (stow_transient_desc)__VA_ARGS__), error, text);         \
        assert_logged(&rig.host, "transient 1 (\"x\")");                                           \
    } while (0)
    assert_named(INVALID_ARGUMENT, "ends before it begins", TARGET(64, 3, 2, "x"));
    assert_named(OVER_LIMIT, "larger than the device allows", TARGET(1 << 20, 0, 0, "x"));
    assert_named(OVER_LIMIT, "is over", {.buffer = {.size = UINT64_MAX, .memory.name = "x"}});
    assert_named(UNSUPPORTED, "BUFFER_DEVICE_ADDRESS",
                 {.buffer = {.size = 4, .bindless = true, .memory.name = "x"}});
    assert_named(INVALID_ARGUMENT, "neither", {.buffer.memory.name = "x"});
    assert_named(INVALID_ARGUMENT, "both",
                 {.buffer = {.size = 4, .memory.name = "x"}, .image.width = 1});
    assert_named(INVALID_ARGUMENT, "data", {.buffer = {.size = 1, .data = "", .memory.name = "x"}});
    assert_named(INVALID_ARGUMENT, "for the host",
                 {.buffer = {.size = 4, .memory = {.domain = STOW_DOMAIN_UNIFORM, .name = "x"}}});
    assert_named(INVALID_ARGUMENT, "category",
                 {.buffer = {.size = 4, .memory = {.category = 99, .name = "x"}}});
    assert_named(INVALID_ARGUMENT, "different queues",
                 {.buffer = {.size = 4, .memory.name = "x"}, .queues = STOW_QUEUE_COMPUTE});

    const stow_transient_plan *plan;
    const stow_transient_plan_desc too_many = {good.transients, STOW_MAX_TRANSIENTS + 1, false};
    assert_refused(stow_transients_plan(context, set, frame, &too_many, &plan), OVER_LIMIT,
                   "STOW_MAX_TRANSIENTS");
    assert_refused(stow_transients_plan(context, (stow_transients){99}, frame, NULL, &plan),
                   STALE_ID, "is not live");
    assert_int_equal(plan_graph(set, frame, &good)->serial, first.serial);
    assert_ok(stow_transients_plan(context, set, frame, NULL, &plan));
    assert_int_equal(plan->held, 0);
    stow_transients_begin_pass(context, plan, 0, queue_record(&graphics), NULL);
    assert_ok(stow_set_domain_cap(context, STOW_DOMAIN_TARGET, STOW_MIB(8)));
    assert_refused(plan_second(frame, (stow_transient_desc)TARGET(4096, 0, 0, "x")), OVER_CAP,
                   "scene");
    assert_ok(stow_frame_abandon(context, frame));
    assert_refused(plan_second(frame, good.transients[1]), STALE_ID, "is not open");
    close_with_set();
}

static void every_failure_leaves_the_set_whole(void **state)
{
    (void)state;
    for (int of_driver = 0; of_driver < 2; of_driver++) {
        bool failed = true;
        for (uint64_t nth = 1; failed; nth++) {
            open_with_set(SIM(.skip_contents = true));
            uint64_t seed = 5;
            graph subject = chain_of(3, 64);
            run_graph(&subject);
            subject.transients[1].image.width = 200;
            subject.transients[subject.count++] = (stow_transient_desc){
                .buffer.size = random_size(&seed, 12), .queues = STOW_QUEUE_ALL};
            const stow_frame frame = begin_frame();
            if (of_driver)
                assert_ok(stow_sim_fail(rig.sim, &(stow_sim_fault){.nth = nth}));
            else
                test_host_fail_after(&rig.host, nth);
            const stow_transient_plan *plan;
            const stow_result result = stow_transients_plan(
                context, set, frame,
                &(stow_transient_plan_desc){subject.transients, subject.count, false}, &plan);
            failed = stow_sim_get_faults_fired(rig.sim) ||
                     (!of_driver && test_host_has_failed(&rig.host));
            assert_true(failed || result == STOW_OK);
            assert_ok(stow_sim_fail(rig.sim, NULL));
            stw_store(&rig.host.failing_allocation, 0);
            assert_ok(stow_frame_abandon(context, frame));
            run_graph(&subject);
            close_with_set();
        }
    }
}

static void a_leaked_set_is_named(void **state)
{
    (void)state;
    open_with_set(NULL);
    const graph subject = chain_of(3, 64);
    run_graph(&subject);
    queue_close(&graphics);
    stow_destroy(context);
    context = NULL;
    assert_int_equal(stw_load(&rig.host.warnings), 1);
    assert_logged(&rig.host, "leaked the set of transients \"scene\"");
    close_sim();
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(random_graphs_follow_the_model),
        cmocka_unit_test(pictures_are_the_same_aliased_or_not_and_poisoned),
        cmocka_unit_test(the_same_description_creates_nothing),
        cmocka_unit_test(descriptions_that_take_turns_settle_in_one_heap),
        cmocka_unit_test(a_change_keeps_the_rest),
        cmocka_unit_test(a_resize_waits_for_frames_in_flight_and_holds_no_more),
        cmocka_unit_test(a_resize_with_no_room_for_both_stays_in_video_memory),
        cmocka_unit_test(a_plan_with_no_room_to_be_tightened_serves_on),
        cmocka_unit_test(an_open_frame_keeps_its_plan),
        cmocka_unit_test(the_drivers_requirements_decide),
        cmocka_unit_test(buffers_lie_at_the_alignment_that_they_ask_for),
        cmocka_unit_test(attachments_of_one_pass_are_lazily_allocated_or_shared),
        cmocka_unit_test(a_frame_beyond_one_allocation_takes_several),
        cmocka_unit_test(the_most_transients_are_planned_and_handed_over),
        cmocka_unit_test(a_pass_on_another_queue_is_handed_over_there),
        cmocka_unit_test(ids_have_views_names_and_indices),
        cmocka_unit_test(nothing_of_stowages_touches_a_transient),
        cmocka_unit_test(the_snapshot_has_each_place_and_lifetime),
        cmocka_unit_test(errors_name_the_transient),
        cmocka_unit_test(every_failure_leaves_the_set_whole),
        cmocka_unit_test(a_leaked_set_is_named),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
