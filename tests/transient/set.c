#include "transient/set.h"

stow_transients set;

void start_with_set(void)
{
    start_sim();
    stow_sim_allow_aliasing(rig.sim, VK_NULL_HANDLE);
    start_drawing(&rig.desc, false);
    assert_ok(stow_transients_create(context, "scene", &set));
}

void open_with_set(const sim_rig_desc *desc)
{
    prepare_sim(desc, BY_SEMAPHORE);
    start_with_set();
}

void close_with_set(void)
{
    assert_ok(stow_transients_destroy(context, set));
    close_sim();
}

place place_of(stow_transient transient)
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

bool meet(place a, place b)
{
    const VkDeviceSize granularity = stow_sim_get_profile(rig.sim)->limits.buffer_image_granularity;
    const VkDeviceSize page = !a.image == !b.image ? 1 : granularity;
    return a.memory == b.memory && a.begin / page <= (b.end - 1) / page &&
           b.begin / page <= (a.end - 1) / page;
}

outcome outcome_of(const stow_transient_plan *plan)
{
    outcome got = {.held = plan->held, .serial = plan->serial};
    for (uint32_t at = 0; at < plan->count; at++) {
        got.ids[at] = plan->transients[at];
        got.places[at] = place_of(plan->transients[at]);
    }
    return got;
}

outcome run_graph(const graph *subject)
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

VkDeviceSize live_targets(void)
{
    stow_stats stats;
    stow_get_stats(context, &stats);
    return stats.domains[STOW_DOMAIN_TARGET].live;
}

graph chain_of(uint32_t count, uint32_t side)
{
    static const char *const names[] = {"a", "b", "c", "d", "e", "f", "g", "h"};
    graph made = {.count = count};
    for (uint32_t at = 0; at < count; at++)
        made.transients[at] = (stow_transient_desc)TARGET(side, at, at + 1, names[at]);
    return made;
}
