/* On the machine's device: a shader reads every mesh of an arena in every frame while that is
 * packed and shrunk; and copies and resizes give the right bytes. */
#include "support/gpu_fixture.h"
#include "weigh.comp.h"

enum {
    MESHES = 1500,
    KEPT_ONE_IN = 5,
    LARGEST = 48 * 1024,
    IN_FLIGHT = 2,
    /* Some meshes come in each of the first frames, so the buffer grows with frames in flight. */
    LOADING_FRAMES = 3,
    MOST_FRAMES = 200
};

/* As the shader has it. */
typedef struct draw {
    uint32_t first;
    uint32_t count;
    uint32_t stride;
    uint32_t sum;
} draw;

typedef struct mesh {
    stow_mesh_info info;
    uint32_t sum;
} mesh;

typedef struct frame_in_flight {
    VkDescriptorSet set;
    stow_readback readback;
    stow_point point;
    uint32_t count;
    draw expected[MESHES];
} frame_in_flight;

static uint32_t words[LARGEST / 4 + MESHES];
static mesh meshes[MESHES];
static engine_queue queue;
static struct {
    stow_geometry_arena arena;
    stow_buffer draws;
    VkDescriptorSetLayout set_layout;
    VkPipelineLayout layout;
    VkPipeline pipeline;
    VkDescriptorPool pool;
    frame_in_flight frames[IN_FLIGHT];
} scene;

static void make_pipeline(void)
{
    const VkDescriptorType type = VK_DESCRIPTOR_TYPE_STORAGE_BUFFER;
    const VkDescriptorSetLayoutBinding bindings[] = {
        {0, type, 1, VK_SHADER_STAGE_COMPUTE_BIT, NULL},
        {1, type, 1, VK_SHADER_STAGE_COMPUTE_BIT, NULL}};
    assert_vk(vkCreateDescriptorSetLayout(device,
                                          INFO(VkDescriptorSetLayoutCreateInfo,
                                               DESCRIPTOR_SET_LAYOUT_CREATE_INFO, .bindingCount = 2,
                                               .pBindings = bindings),
                                          NULL, &scene.set_layout));
    assert_vk(vkCreatePipelineLayout(device,
                                     INFO(VkPipelineLayoutCreateInfo, PIPELINE_LAYOUT_CREATE_INFO,
                                          .setLayoutCount = 1, .pSetLayouts = &scene.set_layout),
                                     NULL, &scene.layout));
    scene.pipeline = create_compute_pipeline(scene.layout, weigh_comp, sizeof weigh_comp);
    const VkDescriptorPoolSize size = {type, 2 * IN_FLIGHT};
    assert_vk(
        vkCreateDescriptorPool(device,
                               INFO(VkDescriptorPoolCreateInfo, DESCRIPTOR_POOL_CREATE_INFO,
                                    .maxSets = IN_FLIGHT, .poolSizeCount = 1, .pPoolSizes = &size),
                               NULL, &scene.pool));
    for (size_t at = 0; at < IN_FLIGHT; at++)
        assert_vk(
            vkAllocateDescriptorSets(device,
                                     INFO(VkDescriptorSetAllocateInfo, DESCRIPTOR_SET_ALLOCATE_INFO,
                                          .descriptorPool = scene.pool, .descriptorSetCount = 1,
                                          .pSetLayouts = &scene.set_layout),
                                     &scene.frames[at].set));
}

static void destroy_pipeline(void)
{
    vkDestroyDescriptorPool(device, scene.pool, NULL);
    vkDestroyPipeline(device, scene.pipeline, NULL);
    vkDestroyPipelineLayout(device, scene.layout, NULL);
    vkDestroyDescriptorSetLayout(device, scene.set_layout, NULL);
}

static void follow_mesh(void *user, const stow_mesh_info *moved)
{
    (void)user;
    ((mesh *)moved->user_data)->info = *moved;
}

static void create_mesh(size_t number, uint64_t *seed)
{
    static const uint32_t strides[] = {4, 12, 20, 44};
    const uint32_t stride = strides[random_below(seed, STW_COUNT_OF(strides))];
    const stow_mesh_desc desc = {.count = 1 + (uint32_t)random_below(seed, LARGEST / stride),
                                 .stride = stride,
                                 .data = words + number,
                                 .user_data = &meshes[number]};
    assert_ok(stow_mesh_create(context, scene.arena, &desc, &meshes[number].info));
    meshes[number].sum = 0;
    for (uint32_t at = 0; at < desc.count * stride / 4; at++)
        meshes[number].sum += words[number + at] * (2 * at + 1);
}

static stow_geometry_arena_info arena_info(void)
{
    stow_geometry_arena_info info;
    assert_ok(stow_geometry_arena_get_info(context, scene.arena, &info));
    return info;
}

static void check_frame(frame_in_flight *done)
{
    if (!done->count)
        return;
    queue_wait(&queue, done->point);
    assert_read_back(done->readback, done->expected, done->count * sizeof(draw));
    done->count = 0;
}

static void draw_all(frame_in_flight *frame)
{
    static draw draws[MESHES];
    for (const mesh *it = meshes; it < meshes + MESHES; it++) {
        if (!it->info.mesh.id)
            continue;
        draws[frame->count] = (draw){(uint32_t)it->info.first, it->info.count, it->info.stride, 0};
        frame->expected[frame->count] = draws[frame->count];
        frame->expected[frame->count++].sum = it->sum;
    }
    const stow_buffer_region region = {.buffer = scene.draws, .size = frame->count * sizeof(draw)};
    assert_ok(stow_upload_buffer(context, &region, &(stow_upload_desc){.data = draws}, NULL));
    const VkDescriptorBufferInfo buffers[] = {buffer_info(arena_info().buffer).descriptor,
                                              buffer_info(scene.draws).descriptor};
    for (uint32_t binding = 0; binding < 2; binding++)
        vkUpdateDescriptorSets(device, 1,
                               INFO(VkWriteDescriptorSet, WRITE_DESCRIPTOR_SET,
                                    .dstSet = frame->set, .dstBinding = binding,
                                    .descriptorCount = 1,
                                    .descriptorType = VK_DESCRIPTOR_TYPE_STORAGE_BUFFER,
                                    .pBufferInfo = &buffers[binding]),
                               0, NULL);
    const VkCommandBuffer commands = queue_record(&queue);
    vkCmdBindPipeline(commands, VK_PIPELINE_BIND_POINT_COMPUTE, scene.pipeline);
    vkCmdBindDescriptorSets(commands, VK_PIPELINE_BIND_POINT_COMPUTE, scene.layout, 0, 1,
                            &frame->set, 0, NULL);
    vkCmdDispatch(commands, frame->count, 1, 1);
    assert_ok(stow_readback_buffer(context, &region, &frame->readback));
    frame->point = queue_submit(&queue, commands);
}

static void load_or_thin_out(size_t frame, uint64_t *seed)
{
    const size_t share = MESHES / LOADING_FRAMES;
    for (size_t at = frame * share; frame < LOADING_FRAMES && at < (frame + 1) * share; at++)
        create_mesh(at, seed);
    for (mesh *it = meshes; frame == LOADING_FRAMES && it < meshes + MESHES; it++) {
        if (random_below(seed, KEPT_ONE_IN)) {
            assert_ok(stow_mesh_destroy(context, it->info.mesh));
            *it = (mesh){0};
        }
    }
}

static bool holds_little_more_than_lives(void)
{
    stow_stats stats;
    stow_get_stats(context, &stats);
    const VkDeviceSize live = arena_info().live;
    return stats.domains[STOW_DOMAIN_GEOMETRY].held <= live + live / 10 + STOW_MIB(8);
}

static void a_shader_reads_every_mesh_while_four_fifths_leave(void **state)
{
    (void)state;
    stow_desc stow = open_gpu((gpu_desc){0});
    /* Sooner and in more steps than by default, and by the kernel even on a processor. */
    stow.tuning = &(stow_tuning){
        .empty_block_frames = 3, .move_bytes_per_frame = STOW_MIB(2), .kernel_pieces = 2};
    engine_start(&stow);
    assert_ok(stow_prepare(context, 0));
    queue_open(&queue, stow.queue, stow.queue_family, BY_OWN_SEMAPHORE);
    make_pipeline();
    const stow_geometry_arena_desc desc = {.buffer.usage = VK_BUFFER_USAGE_STORAGE_BUFFER_BIT,

                                           .moved = follow_mesh};
    assert_ok(stow_geometry_arena_create(context, &desc, &scene.arena));
    assert_ok(stow_slice_create(context, &(stow_buffer_desc){.size = MESHES * sizeof(draw)},
                                &scene.draws));

    uint64_t seed = 1;
    size_t number = 0;
    for (; number <= LOADING_FRAMES || !holds_little_more_than_lives(); number++) {
        assert_true(number < MOST_FRAMES);
        check_frame(&scene.frames[number % IN_FLIGHT]);
        const stow_frame frame = begin_frame();
        load_or_thin_out(number, &seed);
        draw_all(&scene.frames[number % IN_FLIGHT]);
        assert_ok(stow_frame_end(context, frame));
    }
    assert_true(number > LOADING_FRAMES + 4);
    for (size_t at = 0; at < IN_FLIGHT; at++)
        check_frame(&scene.frames[at]);
    assert_ok(stow_geometry_arena_destroy(context, scene.arena));
    assert_ok(stow_buffer_destroy(context, scene.draws));
    queue_close(&queue);
    destroy_pipeline();
    close_gpu();
}

static stow_image make_image(VkFormat format, uint32_t side, const void *data, size_t size)
{
    stow_image image;
    assert_ok(stow_image_create(
        context, &(stow_image_desc){.format = format, .width = side, .height = side}, &image));
    if (data)
        assert_ok(stow_upload_image(context, &(stow_image_region){.image = image},
                                    &(stow_upload_desc){.data = data, .size = size}, NULL));
    return image;
}

static void assert_image_holds(stow_image image, const void *expected, size_t size)
{
    stow_readback readback;
    assert_ok(stow_readback_image(context, &(stow_image_region){.image = image}, &readback));
    finish_transfers();
    assert_read_back(readback, expected, size);
    assert_ok(stow_image_destroy(context, image));
}

/* Takes the words to another format and back, and the top half of a mip to its bottom half. */
static void copy_images(VkFormat plain, VkFormat other, uint32_t other_side, size_t size)
{
    enum {
        SIDE = 16
    };
    const stow_image images[] = {make_image(plain, SIDE, words, size),
                                 make_image(other, other_side, NULL, 0),
                                 make_image(plain, SIDE, NULL, 0)};
    for (size_t at = 0; at < 2; at++) {
        assert_ok(stow_copy_image(context, &(stow_image_region){.image = images[at]},
                                  &(stow_image_region){.image = images[at + 1]}, NULL));
        assert_ok(stow_image_destroy(context, images[at]));
    }
    assert_ok(stow_copy_image(
        context, &(stow_image_region){.image = images[2], .extent.height = SIDE / 2},
        &(stow_image_region){.image = images[2], .offset.y = SIDE / 2}, NULL));
    static uint8_t expected[SIDE * SIDE * 16];
    memcpy(expected, words, size / 2);
    memcpy(expected + size / 2, words, size / 2);
    assert_image_holds(images[2], expected, size);
}

static void copy_and_resize_buffers(void)
{
    enum {
        SIZE = 4099,
        PIECE = 37,
        PIECES = 100
    };
    static uint8_t expected[SIZE];
    stow_buffer from;
    stow_buffer to;
    assert_ok(stow_slice_create(context, &(stow_buffer_desc){.size = SIZE, .data = words}, &from));
    assert_ok(stow_buffer_create(context, &(stow_buffer_desc){.size = 1}, &to));
    assert_ok(stow_buffer_resize(context, from, STOW_MIB(1)));
    assert_ok(stow_buffer_resize(context, to, SIZE));
    for (size_t at = 0; at < PIECES; at++) {
        const stow_buffer_region source = {.buffer = from, .offset = at * PIECE, .size = PIECE};
        const stow_buffer_region target = {.buffer = to, .offset = (PIECES - 1 - at) * PIECE};
        assert_ok(stow_copy_buffer(context, &source, &target, NULL));
        memcpy(expected + target.offset, (const uint8_t *)words + source.offset, PIECE);
    }
    assert_ok(stow_buffer_destroy(context, from));
    assert_ok(stow_buffer_resize(context, to, (VkDeviceSize)PIECES * PIECE));
    assert_buffer_holds(to, expected, (size_t)PIECES * PIECE);
    assert_ok(stow_buffer_destroy(context, to));
}

static void copies_and_resizes_keep_their_order(void **state)
{
    (void)state;
    stow_desc stow = open_gpu((gpu_desc){0});
    stow.tuning = &(stow_tuning){.kernel_pieces = 2};
    engine_start(&stow);
    assert_ok(stow_prepare(context, 0));
    copy_and_resize_buffers();
    copy_images(RGBA, VK_FORMAT_R32_UINT, 16, 1024);
    if (stow_get_format_features(context, VK_FORMAT_BC7_UNORM_BLOCK))
        copy_images(VK_FORMAT_R32G32B32A32_UINT, VK_FORMAT_BC7_UNORM_BLOCK, 64, 4096);
    close_gpu();
}

int main(int argc, char **argv)
{
    read_gpu_options(argc, argv);
    fill_randomly(words, sizeof words, 1);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_shader_reads_every_mesh_while_four_fifths_leave),
        cmocka_unit_test(copies_and_resizes_keep_their_order),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
