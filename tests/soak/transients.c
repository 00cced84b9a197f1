/* Each worker's small render graph, which keeps changing. Every transient is written in its first
 * pass and read in its last, so two that share wrongly give a wrong byte. */
#include "soak/uses.h"

enum {
    PASSES = 4,
    LONGEST_SIDE = 16,
    MOST_BYTES = LONGEST_SIDE * LONGEST_SIDE * 4,
    MOST_USES_OF_GRAPH = PASSES + 2 * GRAPH_TRANSIENTS
};

/* The machine's device may be a simulated one too, behind tests/sim_driver. */
static void bind_aliases(bool on)
{
    typedef void(VKAPI_PTR * bind_aliases_function)(VkDevice device, VkBool32 on);
    if (device.sim) {
        stow_sim_bind_aliases(device.sim, on);
        return;
    }
    const PFN_vkVoidFunction of_driver = vk.GetDeviceProcAddr(device.handle, "vkBindAliasesSIM");
    if (of_driver)
        ((bind_aliases_function)of_driver)(device.handle, on);
}

static stow_transient_desc some_transient(stow_pool pool)
{
    const stow_allocation_desc memory = {.pool = pool, .name = one_in(2) ? "transient" : NULL};
    stow_transient_desc desc = {.first_pass = below(PASSES)};
    desc.last_pass = desc.first_pass + below(PASSES - desc.first_pass);
    if (one_in(2))
        desc.buffer = (stow_buffer_desc){.size = 4 + 4 * below(MOST_BYTES / 4), .memory = memory};
    else
        desc.image = (stow_image_desc){.format = VK_FORMAT_R8G8B8A8_UINT,
                                       .width = 1 + below(LONGEST_SIDE),
                                       .height = 1 + below(LONGEST_SIDE),
                                       .layout = VK_IMAGE_LAYOUT_GENERAL,
                                       .memory = memory};
    return desc;
}

static bool open_graph(own_graph *graph)
{
    if (!graph->pool.id &&
        !TRY(pool_create, &(stow_pool_desc){.domain = STOW_DOMAIN_TARGET}, &graph->pool))
        return false;
    for (uint32_t at = 0; at < GRAPH_TRANSIENTS; at++)
        graph->transients[at] = some_transient(graph->pool);
    return TRY(transients_create, "graph", &graph->set);
}

void close_graph(worker *self)
{
    MUST(transients_destroy, self->graph.set);
    MUST(pool_destroy, self->graph.pool);
    self->graph = (own_graph){0};
}

/* A write or a read of all of it. */
static use use_of_transient(stow_transient transient, bool writes)
{
    use made = {.what = "transient", .after.layout = VK_IMAGE_LAYOUT_GENERAL};
    if (transient.buffer.id) {
        stow_buffer_info info;
        MUST(buffer_get_info, transient.buffer, &info);
        made.kind = writes ? FILL_BUFFER : READ_BUFFER;
        made.access =
            (stow_sim_use){.buffer = info.descriptor.buffer, .size = info.descriptor.range};
        return made;
    }
    stow_image_info info;
    MUST(image_get_info, transient.image, &info);
    made.kind = writes ? CLEAR_IMAGE : READ_IMAGE;
    made.access = (stow_sim_use){.image = info.handle,
                                 .range = {VK_IMAGE_ASPECT_COLOR_BIT, 0, 1, 0, 1},
                                 .layout = VK_IMAGE_LAYOUT_GENERAL};
    made.copy = (VkBufferImageCopy){.imageSubresource = {VK_IMAGE_ASPECT_COLOR_BIT, 0, 0, 1},
                                    .imageExtent = info.extent};
    return made;
}

static void add_passes(const recorder *pen, const own_graph *graph, const stow_transient_plan *plan)
{
    const uint32_t salt = below(256);
    for (uint32_t pass = 0; pass < PASSES; pass++) {
        add_use(pen, (use){.kind = BEGIN_PASS, .plan = plan, .pass = pass}, NULL, 0);
        for (uint32_t at = 0; at < plan->count; at++) {
            const stow_transient_desc *desc = &graph->transients[at];
            const uint32_t byte = (salt + at) % 256;
            if (desc->first_pass == pass) {
                use write = use_of_transient(plan->transients[at], true);
                write.value.color = (VkClearColorValue){.uint32 = {byte, byte, byte, byte}};
                if (desc->buffer.size)
                    write.value.color.uint32[0] = byte * 0x01010101U;
                add_use(pen, write, NULL, 0);
            }
            if (desc->last_pass == pass) {
                uint8_t expected[MOST_BYTES];
                memset(expected, (int)byte, sizeof expected);
                add_use(pen, use_of_transient(plan->transients[at], false), expected,
                        (uint32_t)desc->buffer.size + 4 * desc->image.width * desc->image.height);
            }
        }
    }
}

void use_transients(worker *self, item *unused)
{
    (void)unused;
    own_graph *graph = &self->graph;
    if (one_in(32))
        close_graph(self);
    if (episode.plan.frameless || (!graph->set.id && !open_graph(graph)))
        return;
    if (one_in(3))
        graph->transients[below(GRAPH_TRANSIENTS)] = some_transient(graph->pool);
    recorder *pen = take_recorder(self);
    if (!pen)
        return;
    /* Leaving the last out now and then makes two descriptions take turns. */
    const stow_transient_plan_desc desc = {graph->transients, GRAPH_TRANSIENTS - one_in(3),
                                           one_in(16)};
    const stow_transient_plan *plan;
    bind_aliases(true);
    const bool planned = TRY(transients_plan, graph->set, pen->frame, &desc, &plan);
    bind_aliases(false);
    if (planned && pen->list->count + MOST_USES_OF_GRAPH <= MOST_USES)
        add_passes(pen, graph, plan);
    put_recorder(pen);
}
