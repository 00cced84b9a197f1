/* Random programs on two lagging queues. The device sees whatever is destroyed early, the bytes
 * that it reads show whatever is reused early, and the books show whatever is kept for good. */
#include "support/fixture.h"

enum {
    SEEDS = 8,
    STEPS = 1500,
    ITEMS = 24,
    MOST_FRAMES = 3,
    BYTES = 64
};

typedef struct item {
    stow_buffer buffer;
    stow_image image;
    VkSampler sampler;
    /* What the buffer holds. */
    uint64_t seed;
} item;

typedef struct open_frame {
    stow_frame frame;
    stow_writer writer;
    /* Being recorded, for each queue. */
    VkCommandBuffer commands[2];
} open_frame;

typedef struct observation {
    uint8_t seen[BYTES];
    uint64_t seed;
} observation;

static struct {
    uint64_t random;
    item items[ITEMS];
    open_frame frames[MOST_FRAMES];
    observation observations[STEPS];
    size_t observed;
} world;

static engine_queue compute;
static engine_queue *const queues[] = {&graphics, &compute};

static uint64_t below(uint64_t bound)
{
    return random_below(&world.random, bound);
}

static bool exists(const item *it)
{
    return it->buffer.id || it->image.id || it->sampler;
}

static void create(item *it)
{
    uint8_t bytes[BYTES];
    it->seed = random_next(&world.random);
    fill_randomly(bytes, BYTES, it->seed);
    const stow_buffer_desc buffer = {.size = BYTES, .data = bytes};
    const stow_texture_desc texture = {
        .image = {.format = RGBA, .width = 4, .height = 4, .concurrent = true},
        .mips = STOW_MIPS_GENERATE,
        .data = bytes,
        .size = BYTES};
    switch (below(4)) {
    case 0: assert_ok(stow_buffer_create(context, &buffer, &it->buffer)); break;
    case 1: assert_ok(stow_slice_create(context, &buffer, &it->buffer)); break;
    case 2: assert_ok(stow_texture_create(context, &texture, &it->image)); break;
    default:
        assert_vk(vk.CreateSampler(device,
                                   INFO(VkSamplerCreateInfo, SAMPLER_CREATE_INFO, .flags = 0), NULL,
                                   &it->sampler));
    }
}

static void destroy(item *it)
{
    assert_ok(stow_buffer_destroy(context, it->buffer));
    assert_ok(stow_image_destroy(context, it->image));
    assert_ok(stow_defer_destroy(context, VK_OBJECT_TYPE_SAMPLER, STOW_HANDLE(it->sampler)));
    *it = (item){0};
}

static void observe(VkCommandBuffer commands, stow_sim_use use, uint64_t seed)
{
    observation *next = &world.observations[world.observed++];
    next->seed = seed;
    use.seen = next->seen;
    stow_sim_cmd_use(commands, &use);
}

static void use_item(VkCommandBuffer commands, const item *it)
{
    if (it->buffer.id)
        observe(commands, use_of_buffer(it->buffer), it->seed);
    else if (it->image.id)
        stow_sim_cmd_use(commands, &(stow_sim_use){.view = image_info(it->image).view});
    else if (it->sampler)
        stow_sim_cmd_use(commands, &(stow_sim_use){.object_type = VK_OBJECT_TYPE_SAMPLER,
                                                   .object = STOW_HANDLE(it->sampler)});
}

static void use_push(VkCommandBuffer commands, open_frame *frame)
{
    stow_push push;
    const uint64_t seed = random_next(&world.random);
    assert_ok(
        stow_writer_reserve(&frame->writer, BYTES + random_size(&world.random, 14), 0, &push));
    fill_randomly(push.data, BYTES, seed);
    observe(commands, (stow_sim_use){.buffer = push.buffer, .offset = push.offset, .size = BYTES},
            seed);
}

static void submit(size_t queue, VkCommandBuffer commands)
{
    const stow_point flushed = queue_submit(&graphics, queue ? NULL : commands);
    if (queue)
        queue_submit_beside(&compute, commands, flushed);
}

static void end(open_frame *frame)
{
    for (size_t queue = 0; queue < 2; queue++)
        if (frame->commands[queue])
            submit(queue, frame->commands[queue]);
    assert_ok(below(4) ? stow_frame_end(context, frame->frame)
                       : stow_frame_abandon(context, frame->frame));
    *frame = (open_frame){0};
}

static void step_in_frame(open_frame *frame, size_t queue, const item *it)
{
    VkCommandBuffer *commands = &frame->commands[queue];
    if (!*commands)
        *commands = queue_record(queues[queue]);
    const uint64_t choice = below(10);
    if (choice < 5) {
        use_item(*commands, it);
    } else if (choice < 7) {
        use_push(*commands, frame);
    } else if (choice < 8) {
        submit(queue, *commands);
        *commands = NULL;
    } else {
        end(frame);
    }
}

static void step(size_t frames, size_t queue_count)
{
    item *it = &world.items[below(ITEMS)];
    const size_t queue = (size_t)below(queue_count);
    open_frame *frame = &world.frames[below(MOST_FRAMES)];
    const uint64_t choice = below(20);
    if (choice < 5 && !exists(it)) {
        create(it);
    } else if (choice < 3) {
        destroy(it);
    } else if (choice < 5 && it->image.id) {
        assert_ok(stow_image_resize(context, it->image, 1 + (uint32_t)below(8), 4));
    } else if (choice < 8) {
        advance(queues[queue], below(4));
        stow_collect(context);
    } else if (frame->frame.done.value) {
        step_in_frame(frame, queue, it);
    } else if (frame < world.frames + frames) {
        frame->frame = begin_frame();
        frame->writer = stow_frame_writer(context, frame->frame, NO_BINDING);
    } else if (choice < 12) {
        const VkCommandBuffer commands = queue_record(queues[queue]);
        use_item(commands, it);
        submit(queue, commands);
    }
}

static void run(uint64_t seed, tracking how)
{
    static const uint32_t other_family = COMPUTE_FAMILY;
    memset(&world, 0, sizeof world);
    world.random = seed;
    /* A second queue needs a semaphore of the first to wait on. */
    const size_t queue_count = features_for(how) ? 2 : 1;
    prepare_sim(SIM(.profile = queue_count == 1 && seed % 2 ? incoherent_profile() : NULL,
                    .tuning = {.frame_heap_size = STOW_KIB(8), .staging_size = STOW_MIB(1)}),
                how);
    rig.desc.other_queue_families = &other_family;
    rig.desc.other_queue_family_count = (uint32_t)queue_count - 1;
    start_sim();
    if (queue_count == 2)
        queue_open(&compute, stow_sim_get_queue(rig.sim, COMPUTE_FAMILY, 0), COMPUTE_FAMILY,
                   seed % 2 ? BY_COUNTER : BY_SEMAPHORE);
    stow_sim_hold(rig.sim, true);
    queue_submit(&graphics, NULL);
    for (int at = 0; at < STEPS; at++)
        step((size_t)(seed / 2 % (MOST_FRAMES + 1)), queue_count);

    for (size_t at = 0; at < ITEMS; at++)
        destroy(&world.items[at]);
    for (size_t at = 0; at < MOST_FRAMES; at++)
        if (world.frames[at].frame.done.value)
            end(&world.frames[at]);
    queue_submit(&graphics, NULL);
    stow_sim_hold(rig.sim, false);
    for (size_t queue = 0; queue < queue_count; queue++)
        queue_poll(queues[queue]);
    assert_int_equal(stow_collect(context), 0);
    assert_int_equal(LIVE(IMAGE) + LIVE(IMAGE_VIEW) + activity().frames_in_flight, 0);
    assert_int_equal(live_allocations(), activity().frame_heap_buffers + 1);

    assert_true(world.observed > 20);
    for (size_t at = 0; at < world.observed; at++) {
        uint8_t expected[BYTES];
        fill_randomly(expected, BYTES, world.observations[at].seed);
        assert_memory_equal(world.observations[at].seen, expected, BYTES);
    }
    if (queue_count == 2)
        queue_close(&compute);
    close_sim();
}

static void nothing_is_destroyed_early_or_kept_for_good(void **state)
{
    (void)state;
    for (tracking how = 0; how < TRACKINGS; how++)
        for (uint64_t seed = 0; seed < SEEDS; seed++)
            run(seed, how);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(nothing_is_destroyed_early_or_kept_for_good),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
