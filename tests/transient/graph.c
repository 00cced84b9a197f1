#include "transient/graph.h"

#include "base/bits.h"

#define SOURCE VK_IMAGE_LAYOUT_TRANSFER_SRC_OPTIMAL
#define TARGET VK_IMAGE_LAYOUT_TRANSFER_DST_OPTIMAL

enum {
    SMALLEST_SIDE = 2,
    LARGEST_SIDE = 48
};

static PFN_vkCmdFillBuffer fill_buffer;
static PFN_vkCmdClearColorImage clear_image;
static PFN_vkCmdCopyBufferToImage copy_to_image;
static PFN_vkCmdPipelineBarrier2 barrier_2;

static const VkImageSubresourceRange all_colour = {VK_IMAGE_ASPECT_COLOR_BIT, 0, 1, 0, 1};

static uint32_t below(uint64_t *seed, uint32_t bound)
{
    return (uint32_t)random_below(seed, bound);
}

static void give_size(stow_transient_desc *desc, uint64_t *seed)
{
    const uint32_t width = SMALLEST_SIDE + below(seed, LARGEST_SIDE - 1);
    const uint32_t height = SMALLEST_SIDE + below(seed, LARGEST_SIDE - 1);
    if (!desc->image.format) {
        desc->buffer.size = (VkDeviceSize)4 * width * height;
        return;
    }
    desc->image.width = width;
    desc->image.height = height;
}

static stow_transient_desc random_transient(uint64_t *seed, bool two_queues)
{
    static const char *const names[] = {NULL, NULL, "albedo", "lights", "bloom"};
    static const VkPipelineStageFlags2 stages[] = {
        0, VK_PIPELINE_STAGE_2_TRANSFER_BIT,
        VK_PIPELINE_STAGE_2_COPY_BIT | VK_PIPELINE_STAGE_2_COMPUTE_SHADER_BIT,
        VK_PIPELINE_STAGE_2_TRANSFER_BIT | VK_PIPELINE_STAGE_2_DRAW_INDIRECT_BIT};
    stow_transient_desc desc = {.first_pass = below(seed, GRAPH_PASSES)};
    desc.last_pass = (uint32_t)stw_min(desc.first_pass + below(seed, 4), GRAPH_PASSES - 1);
    desc.stages = stages[below(seed, STW_COUNT_OF(stages))];
    if (two_queues && desc.first_pass % 2)
        desc.queues = below(seed, 4) ? STOW_QUEUE_COMPUTE : STOW_QUEUE_COMPUTE | STOW_QUEUE_MAIN;
    const char *name = names[below(seed, STW_COUNT_OF(names))];
    if (below(seed, 3))
        desc.image = (stow_image_desc){
            .format = VK_FORMAT_R8G8B8A8_UINT, .layout = TARGET, .memory.name = name};
    else
        desc.buffer.memory.name = name;
    give_size(&desc, seed);
    return desc;
}

graph random_graph(uint64_t *seed, bool two_queues)
{
    graph made = {.count = 1 + below(seed, GRAPH_MOST)};
    for (uint32_t at = 0; at < made.count; at++)
        made.transients[at] = random_transient(seed, two_queues);
    return made;
}

void change_graph(graph *subject, uint64_t *seed, bool two_queues)
{
    stow_transient_desc *one = &subject->transients[below(seed, subject->count)];
    const uint32_t change = below(seed, 5);
    if (change == 0 && subject->count < GRAPH_MOST)
        subject->transients[subject->count++] = random_transient(seed, two_queues);
    else if (change == 1 && subject->count > 1)
        *one = subject->transients[--subject->count];
    else if (change == 2)
        one->last_pass = one->first_pass + below(seed, GRAPH_PASSES - one->first_pass);
    else if (change == 3)
        *one = random_transient(seed, two_queues);
    else
        for (uint32_t at = 0; at < subject->count; at++)
            give_size(&subject->transients[at], seed);
}

const stow_transient_plan *plan_graph(stow_transients set, stow_frame frame, const graph *subject)
{
    const stow_transient_plan *plan;
    assert_ok(stow_transients_plan(
        context, set, frame,
        &(stow_transient_plan_desc){subject->transients, subject->count, subject->no_aliasing},
        &plan));
    assert_int_equal(plan->count, subject->count);
    return plan;
}

void start_drawing(const stow_desc *desc, bool merges)
{
    const PFN_vkGetDeviceProcAddr find = (PFN_vkGetDeviceProcAddr)desc->get_instance_proc_addr(
        desc->instance, "vkGetDeviceProcAddr");
    fill_buffer = (PFN_vkCmdFillBuffer)find(device, "vkCmdFillBuffer");
    clear_image = (PFN_vkCmdClearColorImage)find(device, "vkCmdClearColorImage");
    copy_to_image = (PFN_vkCmdCopyBufferToImage)find(device, "vkCmdCopyBufferToImage");
    barrier_2 = merges ? (PFN_vkCmdPipelineBarrier2)find(device, "vkCmdPipelineBarrier2") : NULL;
    assert_true(!merges || barrier_2);
}

static void begin_pass(const stow_transient_plan *plan, uint32_t pass, VkCommandBuffer commands)
{
    VkDependencyInfo barriers;
    stow_transients_begin_pass(context, plan, pass, commands, barrier_2 ? &barriers : NULL);
    if (barrier_2)
        barrier_2(commands, &barriers);
}

static VkBuffer handle_of(stow_buffer buffer)
{
    return buffer_info(buffer).descriptor.buffer;
}

/* Orders the uses of one transient, and so makes up for no barrier that a change of tenant lacks.
 */
static void follow_write(VkCommandBuffer commands, stow_transient transient, VkImageLayout layout)
{
    const VkAccessFlags both = VK_ACCESS_TRANSFER_READ_BIT | VK_ACCESS_TRANSFER_WRITE_BIT;
    VkBufferMemoryBarrier buffer = {.sType = VK_STRUCTURE_TYPE_BUFFER_MEMORY_BARRIER,
                                    .srcQueueFamilyIndex = VK_QUEUE_FAMILY_IGNORED,
                                    .dstQueueFamilyIndex = VK_QUEUE_FAMILY_IGNORED,
                                    .srcAccessMask = VK_ACCESS_TRANSFER_WRITE_BIT,
                                    .dstAccessMask = both,
                                    .size = VK_WHOLE_SIZE};
    VkImageMemoryBarrier image = {.sType = VK_STRUCTURE_TYPE_IMAGE_MEMORY_BARRIER,
                                  .srcQueueFamilyIndex = VK_QUEUE_FAMILY_IGNORED,
                                  .dstQueueFamilyIndex = VK_QUEUE_FAMILY_IGNORED,
                                  .srcAccessMask = VK_ACCESS_TRANSFER_WRITE_BIT,
                                  .dstAccessMask = both,
                                  .oldLayout = TARGET,
                                  .newLayout = layout,
                                  .subresourceRange = all_colour};
    const bool is_image = transient.image.id;
    if (is_image)
        image.image = image_info(transient.image).handle;
    else
        buffer.buffer = handle_of(transient.buffer);
    vk.CmdPipelineBarrier(commands, VK_PIPELINE_STAGE_TRANSFER_BIT, VK_PIPELINE_STAGE_TRANSFER_BIT,
                          0, 0, NULL, !is_image, &buffer, is_image, &image);
}

static void fill(VkCommandBuffer commands, stow_transient transient, uint32_t word)
{
    const VkClearColorValue colour = {
        .uint32 = {word & 255, word >> 8 & 255, word >> 16 & 255, word >> 24}};
    if (transient.image.id)
        clear_image(commands, image_info(transient.image).handle, TARGET, &colour, 1, &all_colour);
    else
        fill_buffer(commands, handle_of(transient.buffer), 0, VK_WHOLE_SIZE, word);
}

static VkBufferImageCopy region_at(VkDeviceSize offset, VkExtent3D extent)
{
    return (VkBufferImageCopy){.bufferOffset = offset,
                               .imageSubresource = {VK_IMAGE_ASPECT_COLOR_BIT, 0, 0, 1},
                               .imageExtent = extent};
}

static void copy_first_word(VkCommandBuffer commands, stow_buffer from, stow_transient to)
{
    const VkBufferImageCopy texel = region_at(0, (VkExtent3D){1, 1, 1});
    if (to.image.id)
        copy_to_image(commands, handle_of(from), image_info(to.image).handle, TARGET, 1, &texel);
    else
        vk.CmdCopyBuffer(commands, handle_of(from), handle_of(to.buffer), 1,
                         &(VkBufferCopy){.size = 4});
}

static void copy_out(VkCommandBuffer commands, stow_transient from, stow_buffer to,
                     VkDeviceSize offset)
{
    if (from.buffer.id) {
        const VkBufferCopy all = {0, offset, buffer_info(from.buffer).descriptor.range};
        vk.CmdCopyBuffer(commands, handle_of(from.buffer), handle_of(to), 1, &all);
        return;
    }
    const stow_image_info info = image_info(from.image);
    const VkBufferImageCopy all = region_at(offset, info.extent);
    vk.CmdCopyImageToBuffer(commands, info.handle, SOURCE, handle_of(to), 1, &all);
}

static void begin_transient(const graph *subject, const stow_transient_plan *plan, uint32_t index,
                            uint32_t word, VkCommandBuffer commands, drawing *result)
{
    const stow_transient_desc *desc = &subject->transients[index];
    const stow_transient transient = plan->transients[index];
    const size_t words = desc->buffer.size / 4 + (size_t)desc->image.width * desc->image.height;
    for (size_t at = 0; at < words; at++)
        result->expected[index][at] = word;
    fill(commands, transient, word);
    for (uint32_t at = 0; at < subject->count; at++) {
        const stow_transient_desc *other = &subject->transients[at];
        if (!other->buffer.size || other->first_pass >= desc->first_pass ||
            other->last_pass < desc->first_pass)
            continue;
        follow_write(commands, transient, TARGET);
        copy_first_word(commands, plan->transients[at].buffer, transient);
        result->expected[index][0] = result->expected[at][0];
        break;
    }
    follow_write(commands, transient, SOURCE);
}

static void start_picture(drawing *result)
{
    memset(result, 0, sizeof *result);
    assert_ok(stow_buffer_create(
        context, &(stow_buffer_desc){.size = sizeof result->expected, .data = result->expected},
        &result->picture));
}

static void finish_picture(drawing *result)
{
    assert_ok(stow_readback_buffer(context, &(stow_buffer_region){.buffer = result->picture},
                                   &result->readback));
}

void draw_graph(const graph *subject, const stow_transient_plan *plan, uint32_t salt,
                VkCommandBuffer commands, drawing *result)
{
    start_picture(result);
    for (uint32_t pass = 0; pass < GRAPH_PASSES; pass++) {
        begin_pass(plan, pass, commands);
        for (uint32_t at = 0; at < subject->count; at++)
            if (subject->transients[at].first_pass == pass)
                begin_transient(subject, plan, at, (salt * GRAPH_MOST + at + 1) * 2654435761U,
                                commands, result);
        for (uint32_t at = 0; at < subject->count; at++)
            if (subject->transients[at].last_pass == pass)
                copy_out(commands, plan->transients[at], result->picture,
                         (VkDeviceSize)at * GRAPH_LARGEST);
    }
    finish_picture(result);
}

void assert_drawn(const drawing *result)
{
    assert_read_back(result->readback, result->expected, sizeof result->expected);
    assert_ok(stow_buffer_destroy(context, result->picture));
}

void draw_changing_graphs(engine_queue *queue, uint64_t seed, uint32_t frames, bool no_aliasing)
{
    static drawing drawings[2];
    stow_point points[2];
    stow_transients set;
    assert_ok(stow_transients_create(context, "graph", &set));
    graph graphs[2] = {random_graph(&seed, false), random_graph(&seed, false)};
    uint32_t sharing_frames = 0;
    for (uint32_t number = 0; number < frames + 2; number++) {
        if (number >= 2) {
            queue_wait(queue, points[number % 2]);
            assert_drawn(&drawings[number % 2]);
        }
        if (number >= frames)
            continue;
        graph *subject = &graphs[below(&seed, 4) == 0];
        if (below(&seed, 2))
            change_graph(subject, &seed, false);
        subject->no_aliasing = no_aliasing;
        const stow_frame frame = begin_frame();
        const stow_transient_plan *plan = plan_graph(set, frame, subject);
        sharing_frames += plan->held < plan->unaliased;
        const VkCommandBuffer commands = queue_record(queue);
        draw_graph(subject, plan, number, commands, &drawings[number % 2]);
        if (number + 1 == frames)
            assert_ok(stow_transients_destroy(context, set));
        points[number % 2] = queue_submit(queue, commands);
        assert_ok(stow_frame_end(context, frame));
    }
    assert_int_equal(sharing_frames == 0, no_aliasing);
}

void assert_unwritten_transients_hold_poison(engine_queue *queue)
{
    const stow_image_desc image = {
        .format = VK_FORMAT_R8G8B8A8_UNORM, .width = 8, .height = 8, .layout = TARGET};
    const graph subject = {
        .count = 4,
        .transients = {{.buffer.size = 256},
                       {.image = image, .first_pass = 1, .last_pass = 1},
                       {.buffer.size = 256, .first_pass = 2, .last_pass = 2},
                       {.image = {.format = VK_FORMAT_D16_UNORM, .width = 8}, .last_pass = 2}}};
    static drawing result;
    stow_transients set;
    assert_ok(stow_transients_create(context, NULL, &set));
    const stow_frame frame = begin_frame();
    const stow_transient_plan *plan = plan_graph(set, frame, &subject);
    const VkCommandBuffer commands = queue_record(queue);
    start_picture(&result);
    begin_pass(plan, 0, commands);
    fill(commands, plan->transients[0], 7);
    for (uint32_t pass = 1; pass <= 2; pass++) {
        begin_pass(plan, pass, commands);
        follow_write(commands, plan->transients[pass], SOURCE);
        copy_out(commands, plan->transients[pass], result.picture,
                 (VkDeviceSize)pass * GRAPH_LARGEST);
    }
    for (uint32_t at = 0; at < 64; at++)
        memcpy(&result.expected[1][at], (uint8_t[]){255, 0, 255, 255}, 4);
    memset(result.expected[2], STOW_FRESH_BYTE, 256);
    finish_picture(&result);
    const stow_point done = queue_submit(queue, commands);
    assert_ok(stow_frame_end(context, frame));
    queue_wait(queue, done);
    assert_drawn(&result);
    assert_ok(stow_transients_destroy(context, set));
}
