/* The bindless table and streaming mips, judged by what the driver is told to put in each set. */
#include "compaction/scene.h"

#include "base/bits.h"
#include "base/clock.h"

enum {
    CAPACITY = 64,
    MOST_SETS = 8,
    BINDINGS = 4,
    SIDE = 32,
    MIPS = 6,
    LAYERS = 2
};

static struct {
    PFN_vkGetInstanceProcAddr find_in_instance;
    PFN_vkGetDeviceProcAddr find_in_device;
    PFN_vkUpdateDescriptorSets update;
    VkDescriptorSet sets[MOST_SETS];
    VkDescriptorImageInfo contents[MOST_SETS][BINDINGS][CAPACITY];
    uint64_t writes;
} driver;

static VkDescriptorImageInfo *binding_of(VkDescriptorSet set, uint32_t binding)
{
    size_t at = 0;
    while (driver.sets[at] && driver.sets[at] != set)
        assert_true(++at < MOST_SETS);
    driver.sets[at] = set;
    return driver.contents[at][binding];
}

static VkDescriptorImageInfo *contents_of(VkDescriptorSet set)
{
    return binding_of(set, 0);
}

static VKAPI_ATTR void VKAPI_CALL update_sets(VkDevice on, uint32_t count,
                                              const VkWriteDescriptorSet *writes,
                                              uint32_t copy_count,
                                              const VkCopyDescriptorSet *copies)
{
    for (uint32_t at = 0; at < count; at++)
        binding_of(writes[at].dstSet, writes[at].dstBinding)[writes[at].dstArrayElement] =
            *writes[at].pImageInfo;
    driver.writes += count;
    driver.update(on, count, writes, copy_count, copies);
}

static VKAPI_ATTR PFN_vkVoidFunction VKAPI_CALL find_in_device(VkDevice on, const char *name)
{
    return strcmp(name, "vkUpdateDescriptorSets") == 0 ? (PFN_vkVoidFunction)update_sets
                                                       : driver.find_in_device(on, name);
}

static VKAPI_ATTR PFN_vkVoidFunction VKAPI_CALL find_in_instance(VkInstance in, const char *name)
{
    return strcmp(name, "vkGetDeviceProcAddr") == 0 ? (PFN_vkVoidFunction)find_in_device
                                                    : driver.find_in_instance(in, name);
}

static void prepare_table(bool with_callback)
{
    prepare_scene(SIM(.features = STOW_FEATURE_DESCRIPTOR_INDEXING,
                      .tuning = {.bindless_capacity = CAPACITY}),
                  BY_SEMAPHORE);
    memset(&driver, 0, sizeof driver);
    driver.find_in_instance = rig.desc.get_instance_proc_addr;
    driver.find_in_device = stow_sim_get_handles(rig.sim)->get_device_proc_addr;
    driver.update = vk.UpdateDescriptorSets;
    rig.desc.get_instance_proc_addr = find_in_instance;
    rig.desc.moved = with_callback ? rig.desc.moved : NULL;
}

static void open_table(bool with_callback)
{
    prepare_table(with_callback);
    start_sim();
}

static uint8_t chain[SIDE * SIDE * 4 * LAYERS * 2];

static size_t offset_of_mip(uint32_t mip)
{
    size_t offset = 0;
    while (mip--)
        offset += (size_t)(SIDE >> mip) * (SIDE >> mip) * 4 * LAYERS;
    return offset;
}

static stow_result try_texture_with(uint32_t first_mip, stow_allocation_flags flags,
                                    stow_image *texture)
{
    fill_randomly(chain, sizeof chain, 1);
    const stow_texture_desc desc = {.image = {RGBA, SIDE, SIDE, .layer_count = LAYERS,
                                              .mip_count = MIPS, .memory.flags = flags},
                                    .data = chain + offset_of_mip(first_mip),
                                    .size = offset_of_mip(MIPS) - offset_of_mip(first_mip),
                                    .first_mip = first_mip,
                                    .bindless = true};
    return stow_texture_create(context, &desc, texture);
}

static stow_result try_texture(uint32_t first_mip, stow_image *texture)
{
    return try_texture_with(first_mip, 0, texture);
}

static stow_image make_texture(uint32_t first_mip)
{
    stow_image texture;
    assert_ok(try_texture(first_mip, &texture));
    return texture;
}

static stow_result set_first_mip(stow_image texture, uint32_t from, uint32_t to)
{
    const stow_upload_desc top = {.data = chain + offset_of_mip(to),
                                  .size = offset_of_mip(from) - offset_of_mip(to)};
    return stow_texture_set_first_mip(context, texture, to, to < from ? &top : NULL);
}

static void assert_has_mips_from(stow_image texture, uint32_t first_mip)
{
    finish_work();
    const stow_image_info info = image_info(texture);
    assert_int_equal(info.first_mip, first_mip);
    assert_int_equal(info.mip_count, MIPS - first_mip);
    assert_int_equal(info.extent.width, SIDE >> first_mip);
    uint8_t seen[SIDE * SIDE * 4];
    for (uint32_t mip = first_mip; mip < MIPS; mip++) {
        const size_t size = (offset_of_mip(mip + 1) - offset_of_mip(mip)) / LAYERS;
        for (uint32_t layer = 0; layer < LAYERS; layer++) {
            const VkImageSubresource cell = {VK_IMAGE_ASPECT_COLOR_BIT, mip - first_mip, layer};
            assert_true(stow_sim_read_image(rig.sim, info.handle, cell, seen, size));
            assert_memory_equal(seen, chain + offset_of_mip(mip) + layer * size, size);
        }
    }
}

static uint32_t index_of(stow_image texture)
{
    uint32_t index;
    assert_ok(stow_bindless_get_index(context, texture, &index));
    assert_in_range(index, 1, CAPACITY - 1);
    return index;
}

static VkDescriptorSet set_of(stow_frame frame)
{
    VkDescriptorSet set;
    assert_ok(stow_bindless_get_set(context, frame, &set));
    return set;
}

static void sample(VkCommandBuffer commands, VkDescriptorSet set, uint32_t index)
{
    stow_sim_cmd_use(commands,
                     &(stow_sim_use){.set = set, .first_element = index, .element_count = 1});
}

static void assert_shows(VkDescriptorSet set, stow_image texture)
{
    const VkDescriptorImageInfo shown = contents_of(set)[index_of(texture)];
    const VkDescriptorImageInfo right = image_info(texture).descriptor;
    assert_true(shown.imageView == right.imageView && shown.sampler == right.sampler);
    assert_int_equal(shown.imageLayout, right.imageLayout);
}

/* Keeps the held GPU two frames behind. */
static void finish_frame(stow_frame frame, VkCommandBuffer commands)
{
    queue_submit(&graphics, commands);
    assert_ok(stow_frame_end(context, frame));
    advance(&graphics, stow_sim_get_pending(rig.sim, graphics.handle) > 2);
}

static void indices_show_their_images_through_every_change(void **state)
{
    (void)state;
    struct {
        stow_image image;
        uint32_t index, first_mip;
    } textures[40] = {0};
    uint64_t seed = 1;
    open_table(true);
    stow_sim_hold(rig.sim, true);
    for (uint32_t number = 0; number < 300; number++) {
        if (number % 100 == 20 || number % 100 == 30)
            set_budget(LOCAL_HEAP, number % 100 == 20);
        const stow_frame frame = begin_frame();
        const VkCommandBuffer commands = queue_record(&graphics);
        const VkDescriptorSet set = set_of(frame);
        for (size_t at = 0; at < STW_COUNT_OF(textures); at++) {
            const uint32_t mip = (uint32_t)random_below(&seed, MIPS);
            if (!textures[at].image.id) {
                textures[at].image = make_texture(mip);
                textures[at].index = index_of(textures[at].image);
                textures[at].first_mip = mip;
            }
            assert_int_equal(index_of(textures[at].image), textures[at].index);
            assert_shows(set, textures[at].image);
            sample(commands, set, textures[at].index);
            const uint64_t change = random_below(&seed, 100);
            if (change == 0) {
                assert_ok(stow_image_destroy(context, textures[at].image));
                textures[at].image.id = 0;
            } else if (change < 4) {
                assert_ok(set_first_mip(textures[at].image, textures[at].first_mip, mip));
                textures[at].first_mip = mip;
            }
        }
        assert_true(set_of(frame) == set);
        finish_frame(frame, commands);
    }
    assert_true(stats().compacted_bytes && stats().evicted_bytes && stats().promoted_bytes);
    assert_in_range(LIVE(DESCRIPTOR_SET), 3, 4);
    /* Far fewer than each texture in each frame. */
    assert_in_range(driver.writes, 1, 300 * STW_COUNT_OF(textures) / 2);
    for (size_t at = 0; at < STW_COUNT_OF(textures); at++) {
        if (textures[at].image.id)
            assert_has_mips_from(textures[at].image, textures[at].first_mip);
        assert_ok(stow_image_destroy(context, textures[at].image));
    }
    close_scene();
}

static void open_frames_keep_their_own_view_of_the_table(void **state)
{
    (void)state;
    open_table(true);
    const stow_image texture = make_texture(0);
    const stow_frame first = begin_frame();
    const VkCommandBuffer commands = queue_record(&graphics);
    sample(commands, set_of(first), index_of(texture));
    const VkImageView old = image_info(texture).view;
    /* More changes than the log holds. */
    for (uint32_t turn = 0; turn <= 2 * CAPACITY; turn++)
        assert_ok(set_first_mip(texture, turn % 2, 1 - turn % 2));
    const stow_frame second = begin_frame();
    assert_shows(set_of(second), texture);
    const stow_image late = make_texture(2);
    assert_shows(set_of(first), late);
    assert_shows(set_of(second), late);
    finish_frame(second, VK_NULL_HANDLE);
    draw_frames(3, 0);
    assert_true(contents_of(set_of(first))[index_of(texture)].imageView == old);
    finish_frame(first, commands);
    assert_refused(stow_bindless_get_set(context, first, &(VkDescriptorSet){0}), STALE_ID, "open");

    const stow_frame frames[] = {begin_frame(), begin_frame()};
    for (size_t at = 0; at < STW_COUNT_OF(frames); at++)
        assert_shows(set_of(frames[at]), texture);
    for (size_t at = 0; at < STW_COUNT_OF(frames); at++)
        finish_frame(frames[at], VK_NULL_HANDLE);
    assert_int_equal(LIVE(DESCRIPTOR_SET), 2);
    assert_ok(stow_image_destroy(context, texture));
    assert_ok(stow_image_destroy(context, late));
    close_scene();
}

static void the_table_follows_layouts_and_sizes(void **state)
{
    (void)state;
    open_table(true);
    stow_image target;
    assert_ok(stow_target_create(context, &(stow_image_desc){RGBA, 8, .height = 8}, &target));
    const uint32_t index = index_of(target);
    for (uint32_t change = 0; change < 4; change++) {
        if (change == 1)
            assert_ok(stow_image_resize(context, target, 16, 16));
        if (change == 2)
            assert_ok(stow_transition_image(
                context, &(stow_image_region){target, .after.layout = LAYOUT(GENERAL)}, NULL));
        if (change == 3)
            assert_ok(stow_image_set_state(
                context, target, (stow_image_state){.layout = LAYOUT(SHADER_READ_ONLY_OPTIMAL)}));
        const stow_frame frame = begin_frame();
        assert_shows(set_of(frame), target);
        assert_int_equal(index_of(target), index);
        finish_frame(frame, VK_NULL_HANDLE);
    }
    assert_ok(stow_image_destroy(context, target));
    close_scene();
}

static void bindless_textures_move_without_a_callback_until_their_handles_are_taken(void **state)
{
    (void)state;
    open_table(false);
    /* In a block that a pinned texture keeps, eviction would free nothing. */
    stow_image textures[3];
    for (uint32_t at = 0; at < STW_COUNT_OF(textures); at++)
        assert_ok(try_texture_with(0, STOW_ALLOCATION_PREFER_DEDICATED, &textures[at]));
    image_info(textures[1]);
    assert_ok(stow_image_get_view(context, textures[2], NULL, &(VkImageView){0}));
    assert_ok(set_first_mip(textures[0], 0, 1));
    assert_ok(set_first_mip(textures[1], 0, 1));
    set_budget(LOCAL_HEAP, 1);
    draw_frames(10, 0);
    for (uint32_t at = 0; at < STW_COUNT_OF(textures); at++) {
        assert_int_equal(
            image_info(textures[at]).memory_flags & VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT, at > 0);
        assert_has_mips_from(textures[at], at < 2);
        assert_ok(stow_image_destroy(context, textures[at]));
    }
    close_scene();
}

static void dropping_mips_gives_memory_back_and_keeps_priority(void **state)
{
    (void)state;
    open_table(true);
    stow_image textures[40];
    for (size_t at = 0; at < STW_COUNT_OF(textures); at++)
        textures[at] = make_texture(0);
    const VkDeviceSize whole = held_in(LOCAL_HEAP);
    assert_ok(stow_allocation_set_priority(context, image_info(textures[0]).allocation, 1));
    for (size_t at = 0; at < STW_COUNT_OF(textures); at++) {
        assert_ok(set_first_mip(textures[at], 0, 1));
        draw_frames(1, 0);
    }
    assert_ok(stow_compact(context));
    assert_in_range(held_in(LOCAL_HEAP), 1, whole / 2);
    set_budget(LOCAL_HEAP, STOW_KIB(160));
    draw_frames(30, 0);
    for (size_t at = 0; at < STW_COUNT_OF(textures); at++) {
        if (at < 2)
            assert_int_equal(
                image_info(textures[at]).memory_flags & VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT, !at);
        assert_ok(stow_image_destroy(context, textures[at]));
    }
    close_scene();
}

static void a_failed_change_of_mips_changes_nothing(void **state)
{
    (void)state;
    for (uint32_t of_host = 0; of_host < 2; of_host++) {
        stow_result result = STOW_TRY_AGAIN;
        for (uint64_t nth = 1; result != STOW_OK || nth < 12; nth++) {
            open_table(true);
            const stow_image texture = make_texture(2);
            if (of_host)
                test_host_fail_after(&rig.host, nth);
            else
                assert_ok(stow_sim_fail(rig.sim, &(stow_sim_fault){.nth = nth}));
            result = set_first_mip(texture, 2, 0);
            stw_store(&rig.host.failing_allocation, 0);
            assert_ok(stow_sim_fail(rig.sim, NULL));
            assert_has_mips_from(texture, result == STOW_OK ? 0 : 2);
            assert_ok(stow_image_destroy(context, texture));
            close_scene();
        }
    }
}

static void misuse_is_refused(void **state)
{
    (void)state;
    stow_image image;
    uint32_t index;
    open_scene(NULL, BY_SEMAPHORE);
    assert_refused(stow_bindless_get_layout(context, &(VkDescriptorSetLayout){0}), UNSUPPORTED,
                   "DESCRIPTOR_INDEXING");
    assert_refused(try_texture(0, &image), UNSUPPORTED, "DESCRIPTOR_INDEXING");
    close_scene();

    open_table(true);
    assert_ok(stow_image_create(context, &(stow_image_desc){RGBA, .width = 1}, &image));
    assert_refused(stow_bindless_get_index(context, image, &index), INVALID_ARGUMENT, "texture");
    assert_ok(stow_image_destroy(context, image));
    assert_result(stow_bindless_get_index(context, image, &index), STOW_ERROR_STALE_ID);
    assert_result(set_first_mip(image, 0, 1), STOW_ERROR_STALE_ID);
    stow_image textures[CAPACITY - 1];
    for (size_t at = 0; at < STW_COUNT_OF(textures); at++)
        textures[at] = make_texture(4);
    assert_refused(try_texture(4, &image), OVER_LIMIT, "64 entries");
    assert_refused(stow_texture_set_first_mip(context, textures[0], MIPS, NULL), INVALID_ARGUMENT,
                   "mips 4 to 5 cannot start at 6");
    assert_refused(stow_texture_set_first_mip(context, textures[0], 3, NULL), INVALID_ARGUMENT,
                   "without their data");
    assert_result(set_first_mip(textures[0], 3, 2), STOW_ERROR_INVALID_ARGUMENT);
    assert_has_mips_from(textures[0], 4);
    for (size_t at = 0; at < STW_COUNT_OF(textures); at++)
        assert_ok(stow_image_destroy(context, textures[at]));
    close_scene();
}

static stw_atomic_u32 stop_streaming;

static void stream_mips(void *texture)
{
    for (uint32_t turn = 0; !stw_load(&stop_streaming) && turn < 4000; turn++)
        assert_true(set_first_mip(*(stow_image *)texture, 4 + turn % 2, 5 - turn % 2) == STOW_OK);
    stw_store(&stop_streaming, 1);
}

static void frames_never_get_a_view_that_another_thread_retires(void **state)
{
    (void)state;
    open_table(true);
    stow_image texture = make_texture(4);
    const uint32_t index = index_of(texture);
    stow_sim_hold(rig.sim, true);
    stw_thread thread;
    assert_true(stw_thread_start(&thread, stream_mips, &texture));
    for (uint32_t count = 0; count < 1500 && !stw_load(&stop_streaming); count++) {
        const stow_frame frame = begin_frame();
        const VkCommandBuffer commands = queue_record(&graphics);
        sample(commands, set_of(frame), index);
        finish_frame(frame, commands);
    }
    stw_store(&stop_streaming, 1);
    stw_thread_join(&thread);
    assert_has_mips_from(texture, image_info(texture).first_mip);
    assert_ok(stow_image_destroy(context, texture));
    close_scene();
}

typedef struct race {
    stow_image texture;
    uint32_t first_mip;
    stw_thread thread;
    stw_atomic_u32 started;
    stw_atomic_u32 has_new_view;
    stow_result result;
    stow_frame later_frame;
    stw_thread opener;
} race;

static void drop_a_mip(void *argument)
{
    race *self = argument;
    self->result = stow_texture_set_first_mip(context, self->texture, self->first_mip, NULL);
}

static void open_later_frame(void *argument)
{
    ((race *)argument)->later_frame = begin_frame();
}

/* While a set is being written, the table is locked. That holds up the other thread's change of the
 * entry, and gives it time to defer the old view, if it would, before a later frame opens. */
static void race_inside_the_table(void *user, const char *function)
{
    race *self = user;
    if (strcmp(function, "vkCreateImageView") == 0)
        stw_store(&self->has_new_view, 1);
    if (strcmp(function, "vkUpdateDescriptorSets") != 0 || stw_fetch_add(&self->started, 1))
        return;
    assert_true(stw_thread_start(&self->thread, drop_a_mip, self));
    while (!stw_load(&self->has_new_view))
        stw_sleep_ns(STW_NS_PER_MS);
    for (int naps = 0; naps < 20 && !activity().pending_destructions; naps++)
        stw_sleep_ns(STW_NS_PER_MS);
    assert_true(stw_thread_start(&self->opener, open_later_frame, self));
    stw_thread_join(&self->opener);
}

static void a_frame_that_opens_during_a_change_keeps_what_its_set_shows(void **state)
{
    (void)state;
    open_table(true);
    const stow_image texture = make_texture(0);
    const uint32_t index = index_of(texture);
    for (uint32_t first_mip = 1; first_mip < MIPS; first_mip++) {
        /* A change for every set to catch up with. */
        assert_ok(stow_image_set_state(
            context, texture, (stow_image_state){.layout = LAYOUT(SHADER_READ_ONLY_OPTIMAL)}));
        finish_work();
        assert_int_equal(stow_collect(context), 0);
        race self = {.texture = texture, .first_mip = first_mip};
        const stow_frame frame = begin_frame();
        stow_sim_set_hooks(rig.sim,
                           &(stow_sim_hooks){.before_call = race_inside_the_table, .user = &self});
        set_of(frame);
        VkDescriptorSet set = set_of(self.later_frame);
        stw_thread_join(&self.thread);
        stow_sim_set_hooks(rig.sim, NULL);
        assert_ok(self.result);

        finish_frame(frame, VK_NULL_HANDLE);
        finish_work();
        stow_collect(context);
        assert_true(IS_LIVE(IMAGE_VIEW, contents_of(set)[index].imageView));
        finish_frame(self.later_frame, VK_NULL_HANDLE);
    }
    assert_ok(stow_image_destroy(context, texture));
    close_scene();
}

static PFN_vkVoidFunction find_by_name(void *user, const char *name)
{
    const stow_sim_handles *handles = stow_sim_get_handles(user);
    /* As in a program's own table, nothing leads on to other functions. */
    return strstr(name, "ProcAddr") ? NULL
                                    : handles->get_instance_proc_addr(handles->instance, name);
}

static bool count_text(void *total, const void *bytes, size_t size)
{
    (void)bytes;
    *(size_t *)total += size;
    return true;
}

static void find_function_alone_serves_the_whole_context(void **state)
{
    (void)state;
    prepare_scene(SIM(.features = STOW_FEATURE_DESCRIPTOR_INDEXING | STOW_FEATURE_MEMORY_BUDGET |
                                  STOW_FEATURE_DEBUG_UTILS | STOW_FEATURE_BUFFER_DEVICE_ADDRESS),
                  BY_SEMAPHORE);
    start_sim();
    stow_destroy(context);
    stow_desc desc = rig.desc;
    desc.get_instance_proc_addr = NULL;
    desc.find_function = find_by_name;
    desc.function_user = rig.sim;
    assert_ok(stow_create(&desc, &context));
    assert_ok(stow_timeline_create(context, &(stow_timeline_desc){.semaphore = graphics.semaphore},
                                   &graphics.last.timeline));

    make_sparse_scene(60);
    const stow_image texture = make_texture(0);
    const uint32_t index = index_of(texture);
    const stow_frame frame = begin_frame();
    stow_push push;
    assert_ok(stow_frame_push(context, frame, NO_BINDING, &index, sizeof index, &push));
    const VkCommandBuffer commands = queue_record(&graphics);
    sample(commands, set_of(frame), index);
    finish_frame(frame, commands);
    draw_frames(3, 0);
    assert_has_mips_from(texture, 0);

    size_t written = 0;
    assert_ok(
        stow_write_snapshot(context, &(stow_snapshot_desc){.write = count_text, .user = &written}));
    assert_true(written > 1000);
    assert_ok(stow_image_destroy(context, texture));
    close_scene();
}

#define SAMPLED VK_IMAGE_USAGE_SAMPLED_BIT
#define STORAGE VK_IMAGE_USAGE_STORAGE_BIT
#define ALL_ARRAYS (STOW_BINDLESS_COMBINED | STOW_BINDLESS_SEPARATE | STOW_BINDLESS_STORAGE)

static void open_arrays(stow_bindless_arrays arrays)
{
    prepare_table(true);
    rig.desc.bindless_arrays = arrays;
    rig.desc.transfer_queue = stow_sim_get_queue(rig.sim, TRANSFER_FAMILY, 0);
    rig.desc.transfer_queue_family = TRANSFER_FAMILY;
    start_sim();
}

static uint32_t view_index_of(stow_image image, stow_view_desc view, VkImageUsageFlagBits usage)
{
    uint32_t index;
    assert_ok(stow_bindless_get_view_index(context, image, &view, usage, &index));
    assert_in_range(index, 1, CAPACITY - 1);
    return index;
}

/* Also has the frame's commands use the entry. */
static void assert_shows_view(VkCommandBuffer commands, VkDescriptorSet set, uint32_t binding,
                              uint32_t index, stow_image image, stow_view_desc desc)
{
    VkImageView view;
    assert_ok(stow_image_get_view(context, image, &desc, &view));
    assert_true(binding_of(set, binding)[index].imageView == view);
    stow_sim_cmd_use(
        commands, &(stow_sim_use){
                      .set = set, .binding = binding, .first_element = index, .element_count = 1});
}

/* A texture with a sampled view of one mip of its chain, and a storage view of its last. */
typedef struct viewed_texture {
    stow_image image;
    uint32_t side;
    uint32_t first_mip;
    uint32_t viewed_mip;
    uint32_t sampled_index;
    uint32_t storage_index;
} viewed_texture;

static void make_viewed_texture(viewed_texture *it, uint64_t *seed)
{
    *it = (viewed_texture){.side = SIDE, .viewed_mip = (uint32_t)random_below(seed, MIPS)};
    const stow_texture_desc desc = {.image = {RGBA, SIDE, SIDE, .layer_count = LAYERS,
                                              .mip_count = MIPS, .usage = STORAGE,
                                              .memory.flags = STOW_ALLOCATION_MOVABLE},
                                    .data = chain,
                                    .size = offset_of_mip(MIPS)};
    assert_ok(stow_texture_create(context, &desc, &it->image));
    it->sampled_index = view_index_of(
        it->image, (stow_view_desc){.first_mip = it->viewed_mip, .mip_count = 1, .first_layer = 1},
        SAMPLED);
    it->storage_index = view_index_of(it->image, (stow_view_desc){.first_mip = MIPS - 1}, STORAGE);
}

static void use_viewed_texture(VkCommandBuffer commands, VkDescriptorSet set,
                               const viewed_texture *it)
{
    const uint32_t last = image_info(it->image).mip_count - 1;
    const stow_view_desc sampled = {
        .first_mip = (uint32_t)stw_min(stw_excess(it->viewed_mip, it->first_mip), last),
        .mip_count = 1,
        .first_layer = 1};
    assert_shows_view(commands, set, 0, it->sampled_index, it->image, sampled);
    assert_shows_view(commands, set, 1, it->sampled_index, it->image, sampled);
    assert_shows_view(commands, set, 3, it->storage_index, it->image,
                      (stow_view_desc){.first_mip = last});
}

static void change_viewed_texture(viewed_texture *it, uint64_t *seed)
{
    const uint64_t change = random_below(seed, 60);
    const uint32_t mip = (uint32_t)random_below(seed, MIPS);
    if (change == 0) {
        assert_ok(stow_image_destroy(context, it->image));
        it->image.id = 0;
    } else if (change == 1) {
        it->side = SIDE >> mip % 3;
        it->first_mip = 0;
        assert_ok(stow_image_resize(context, it->image, it->side, it->side));
    }
}

/* Shaders may write the texture, so this comes before the frame has its set. */
static void stream_viewed_texture(viewed_texture *it, uint64_t *seed)
{
    if (!it->image.id || it->side != SIDE || random_below(seed, 20))
        return;
    const uint32_t mip = (uint32_t)random_below(seed, MIPS);
    assert_ok(set_first_mip(it->image, it->first_mip, mip));
    it->first_mip = mip;
}

static void indices_of_views_follow_moves_mips_and_sizes(void **state)
{
    (void)state;
    viewed_texture textures[40] = {0};
    uint64_t seed = 2;
    open_arrays(ALL_ARRAYS);
    stow_sim_hold(rig.sim, true);
    for (uint32_t number = 0; number < 200; number++) {
        const stow_frame frame = begin_frame();
        for (size_t at = 0; at < STW_COUNT_OF(textures); at++)
            stream_viewed_texture(&textures[at], &seed);
        const VkCommandBuffer commands = queue_record(&graphics);
        const VkDescriptorSet set = set_of(frame);
        for (viewed_texture *it = textures; it < textures + STW_COUNT_OF(textures); it++) {
            if (!it->image.id && number % 50 < 5)
                make_viewed_texture(it, &seed);
            if (!it->image.id)
                continue;
            use_viewed_texture(commands, set, it);
            change_viewed_texture(it, &seed);
        }
        finish_frame(frame, commands);
    }
    assert_true(stats().compacted_bytes);
    for (size_t at = 0; at < STW_COUNT_OF(textures); at++)
        assert_ok(stow_image_destroy(context, textures[at].image));
    close_scene();
}

static void a_view_that_cannot_be_made_again_leaves_the_texture_as_it_was(void **state)
{
    (void)state;
    viewed_texture it;
    open_arrays(ALL_ARRAYS);
    make_viewed_texture(&it, &(uint64_t){1});
    /* The first view is the image's own. */
    for (uint64_t nth = 2; nth <= 3; nth++) {
        assert_ok(
            stow_sim_fail(rig.sim, &(stow_sim_fault){.function = "vkCreateImageView", .nth = nth}));
        assert_refused(set_first_mip(it.image, 0, 2), OUT_OF_DEVICE_MEMORY, "vkCreateImageView");
        const stow_frame frame = begin_frame();
        const VkCommandBuffer commands = queue_record(&graphics);
        use_viewed_texture(commands, set_of(frame), &it);
        finish_frame(frame, commands);
    }
    assert_ok(stow_image_destroy(context, it.image));
    close_scene();
}

static stow_result try_loading(stow_image placeholder, bool with_data, stow_image *texture)
{
    const stow_texture_desc desc = {.image = {RGBA, SIDE, SIDE, .layer_count = LAYERS},
                                    .data = with_data ? chain : NULL,
                                    .size = with_data ? offset_of_mip(1) : 0,
                                    .upload_flags = STOW_UPLOAD_BACKGROUND,
                                    .placeholder = placeholder};
    return stow_texture_create(context, &desc, texture);
}

/* Runs a frame that samples the texture, while the transfer queue stands still. Gives the view. */
static VkImageView sample_in_a_frame(stow_image texture)
{
    const stow_frame frame = begin_frame();
    const VkCommandBuffer commands = queue_record(&graphics);
    const VkDescriptorSet set = set_of(frame);
    sample(commands, set, index_of(texture));
    finish_frame(frame, commands);
    return contents_of(set)[index_of(texture)].imageView;
}

static void a_placeholder_is_shown_until_the_texture_has_arrived(void **state)
{
    (void)state;
    open_arrays(0);
    const stow_image grey = make_texture(0);
    stow_sim_hold(rig.sim, true);
    const stow_frame open = begin_frame();
    const VkDescriptorSet early = set_of(open);
    stow_image loading;
    assert_ok(try_loading(grey, true, &loading));
    assert_true(contents_of(early)[index_of(loading)].imageView == image_info(grey).view);
    finish_frame(open, VK_NULL_HANDLE);

    /* The placeholder gets another image, and then loses its id. */
    assert_ok(set_first_mip(grey, 0, 1));
    const VkImageView shown = image_info(grey).view;
    assert_true(sample_in_a_frame(loading) == shown);
    assert_ok(stow_image_destroy(context, grey));
    for (int round = 0; round < 8; round++)
        assert_true(sample_in_a_frame(loading) == shown && IS_LIVE(IMAGE_VIEW, shown));

    stow_sim_advance(rig.sim, rig.desc.transfer_queue, 8);
    for (int round = 0; round < 12; round++)
        sample_in_a_frame(loading);
    assert_true(sample_in_a_frame(loading) == image_info(loading).view);
    assert_false(IS_LIVE(IMAGE_VIEW, shown));
    assert_ok(stow_image_destroy(context, loading));
    close_scene();
}

static void a_texture_without_data_shows_its_placeholder_until_told(void **state)
{
    (void)state;
    open_arrays(0);
    const stow_image grey = make_texture(0);
    stow_image textures[3];
    for (size_t at = 0; at < STW_COUNT_OF(textures); at++)
        assert_ok(try_loading(grey, false, &textures[at]));
    const stow_upload_desc data = {.data = chain, .size = offset_of_mip(1)};
    assert_ok(stow_upload_image(context, &(stow_image_region){.image = textures[0]}, &data, NULL));
    assert_true(sample_in_a_frame(textures[0]) == image_info(grey).view);
    assert_ok(stow_bindless_end_placeholder(context, textures[0]));
    assert_true(sample_in_a_frame(textures[0]) == image_info(textures[0]).view);
    assert_true(sample_in_a_frame(textures[2]) == image_info(grey).view);

    stow_image refused;
    const uint64_t live = live_allocations();
    assert_refused(try_loading(textures[1], false, &refused), INVALID_STATE,
                   "itself still loading");
    assert_refused(
        stow_texture_create(context,
                            &(stow_texture_desc){.image = {RGBA, .width = 4}, .placeholder = grey},
                            &refused),
        INVALID_ARGUMENT, "its texture's kind");
    finish_work();
    stow_collect(context);
    assert_int_equal(live_allocations(), live);
    /* The context ends with loads that only its own clean-up can end. */
    assert_ok(stow_image_destroy(context, grey));
    assert_refused(try_loading(grey, false, &refused), STALE_ID, "not live");
    assert_int_equal(refused.id, 0);
    for (size_t at = 0; at < STW_COUNT_OF(textures); at++)
        assert_ok(stow_image_destroy(context, textures[at]));
    close_sim();
}

static void a_destroyed_placeholder_lets_its_pool_be_destroyed(void **state)
{
    (void)state;
    open_arrays(0);
    stow_pool pool;
    assert_ok(stow_pool_create(context, &(stow_pool_desc){.domain = STOW_DOMAIN_TEXTURE}, &pool));
    const stow_texture_desc desc = {
        .image = {RGBA, SIDE, SIDE, .layer_count = LAYERS, .memory.pool = pool}};
    stow_image grey;
    stow_image loading;
    assert_ok(stow_texture_create(context, &desc, &grey));
    assert_ok(try_loading(grey, false, &loading));
    const VkImageView shown = image_info(grey).view;
    assert_ok(stow_image_destroy(context, grey));
    assert_ok(stow_pool_destroy(context, pool));
    assert_ok(stow_compact(context));
    for (int round = 0; round < 8; round++)
        assert_true(sample_in_a_frame(loading) == shown && IS_LIVE(IMAGE_VIEW, shown));

    assert_ok(stow_bindless_end_placeholder(context, loading));
    for (int round = 0; round < 8; round++)
        sample_in_a_frame(loading);
    assert_false(IS_LIVE(IMAGE_VIEW, shown));
    assert_ok(stow_image_destroy(context, loading));
    close_scene();
}

/* It goes only when the program says so, so waiting for its memory could be for ever. */
static void a_destroyed_placeholder_is_no_room_to_wait_for(void **state)
{
    (void)state;
    open_arrays(0);
    const stow_texture_desc desc = {
        .image = {RGBA, SIDE, SIDE, .layer_count = LAYERS, .memory.category = 1}};
    assert_ok(stow_set_category_cap(context, 1, offset_of_mip(1) * 3 / 2));
    stow_image grey;
    stow_image loading;
    stow_image another;
    assert_ok(stow_texture_create(context, &desc, &grey));
    assert_ok(try_loading(grey, false, &loading));
    assert_ok(stow_image_destroy(context, grey));
    assert_refused(stow_texture_create(context, &desc, &another), OVER_CAP, "category 1");

    assert_ok(stow_bindless_end_placeholder(context, loading));
    for (int round = 0; round < 8; round++)
        sample_in_a_frame(loading);
    assert_ok(stow_texture_create(context, &desc, &another));
    assert_ok(stow_image_destroy(context, another));
    assert_ok(stow_image_destroy(context, loading));
    close_scene();
}

static void samplers_have_indices_and_misused_arrays_are_refused(void **state)
{
    (void)state;
    uint32_t index;
    uint32_t other;
    open_arrays(0);
    stow_image texture = make_texture(0);
    assert_refused(stow_bindless_get_sampler_index(context, NULL, &index), INVALID_STATE,
                   "STOW_BINDLESS_SEPARATE");
    assert_refused(stow_bindless_get_view_index(context, texture, NULL, STORAGE, &index),
                   INVALID_ARGUMENT, "lacks that usage");
    assert_refused(stow_bindless_get_view_index(context, texture, NULL, SAMPLED | STORAGE, &index),
                   INVALID_ARGUMENT, "SAMPLED or STORAGE");
    assert_refused(stow_bindless_get_view_index(
                       context, texture, &(stow_view_desc){.first_mip = MIPS}, SAMPLED, &index),
                   INVALID_ARGUMENT, "mips lie outside");
    assert_refused(stow_bindless_get_view_index(
                       context, texture, &(stow_view_desc){.first_layer = LAYERS}, SAMPLED, &index),
                   INVALID_ARGUMENT, "layers lie outside");
    assert_int_equal(view_index_of(texture, (stow_view_desc){.first_mip = 1}, SAMPLED),
                     view_index_of(texture, (stow_view_desc){.first_mip = 1}, SAMPLED));
    assert_ok(stow_image_destroy(context, texture));
    const stow_texture_desc volume = {
        .image = {RGBA, 4, 4, 4, .flags = VK_IMAGE_CREATE_2D_ARRAY_COMPATIBLE_BIT}};
    assert_ok(stow_texture_create(context, &volume, &texture));
    assert_refused(stow_bindless_get_view_index(
                       context, texture, &(stow_view_desc){.kind = STOW_IMAGE_2D}, SAMPLED, &index),
                   INVALID_ARGUMENT, "2D_VIEW_COMPATIBLE");
    assert_ok(stow_image_destroy(context, texture));
    close_scene();

    open_arrays(STOW_BINDLESS_SEPARATE);
    const stow_sampler_desc nearest = {.filter = STOW_FILTER_NEAREST};
    const stow_frame frame = begin_frame();
    const VkDescriptorSet set = set_of(frame);
    assert_ok(stow_bindless_get_sampler_index(context, NULL, &other));
    assert_ok(stow_bindless_get_sampler_index(context, &nearest, &index));
    assert_int_not_equal(index, other);
    assert_ok(stow_bindless_get_sampler_index(context, &nearest, &other));
    assert_int_equal(index, other);
    VkSampler sampler;
    assert_ok(stow_sampler_get(context, &nearest, &sampler));
    assert_true(binding_of(set, 2)[index].sampler == sampler);
    /* With samplers apart, an image needs none of its own. */
    assert_ok(stow_image_create(context, &(stow_image_desc){RGBA, 4, .usage = SAMPLED | STORAGE},
                                &texture));
    index = index_of(texture);
    assert_true(binding_of(set, 1)[index].imageView == image_info(texture).view);
    assert_refused(stow_bindless_get_view_index(context, texture, NULL, STORAGE, &index),
                   INVALID_STATE, "STOW_BINDLESS_STORAGE");
    assert_ok(stow_image_destroy(context, texture));
    finish_frame(frame, VK_NULL_HANDLE);
    close_scene();
}

static void open_with_limits(stow_bindless_arrays arrays, stow_sim_descriptor_limits limits)
{
    prepare_sim(SIM(.features = STOW_FEATURE_DESCRIPTOR_INDEXING, .descriptor_limits = limits),
                BY_SEMAPHORE);
    rig.desc.bindless_arrays = arrays;
    start_sim();
}

/* How many views of this usage get an index. The simulated device judges the layout. */
static uint32_t count_indices(stow_bindless_arrays arrays, stow_sim_descriptor_limits limits,
                              VkImageUsageFlagBits usage)
{
    stow_image images[160];
    uint32_t image_count = 0;
    uint32_t count = 0;
    open_with_limits(arrays, limits);
    for (stow_result result = STOW_OK; result != STOW_ERROR_OVER_LIMIT;
         count += result == STOW_OK) {
        const stow_texture_desc desc = {.image = {RGBA, 1, .layer_count = 256, .usage = STORAGE}};
        const stow_view_desc view = {.first_layer = count % 256};
        if (!view.first_layer)
            assert_ok(stow_texture_create(context, &desc, &images[image_count++]));
        result = stow_bindless_get_view_index(context, images[image_count - 1], &view, usage,
                                              &(uint32_t){0});
        assert_true(result == STOW_OK || result == STOW_ERROR_OVER_LIMIT);
    }
    const stow_frame frame = begin_frame();
    set_of(frame);
    finish_frame(frame, VK_NULL_HANDLE);
    while (image_count)
        assert_ok(stow_image_destroy(context, images[--image_count]));
    close_sim();
    return count;
}

#define LIMITS(...) ((stow_sim_descriptor_limits){__VA_ARGS__})

static void the_arrays_are_as_long_as_every_limit_allows(void **state)
{
    (void)state;
    const stow_sim_descriptor_limits moltenvk = {.samplers = 1024};
    assert_int_equal(count_indices(0, moltenvk, SAMPLED), 895);
    assert_int_equal(count_indices(STOW_BINDLESS_SEPARATE, moltenvk, SAMPLED), 32767);
    assert_int_equal(count_indices(ALL_ARRAYS, moltenvk, SAMPLED), 671);
    assert_int_equal(count_indices(ALL_ARRAYS, LIMITS(.sampled_images = 800), SAMPLED), 349);
    assert_int_equal(count_indices(ALL_ARRAYS, LIMITS(.storage_images = 8), STORAGE), 6);
    assert_in_range(
        count_indices(STOW_BINDLESS_STORAGE, LIMITS(.per_stage_resources = 800), STORAGE), 300,
        400);
    assert_in_range(count_indices(0, LIMITS(.per_set = 1000), SAMPLED), 870, 999);
    assert_in_range(count_indices(0, LIMITS(.in_all_pools = 4000), SAMPLED), 760, 874);

    VkDescriptorSetLayout layout;
    open_with_limits(0, LIMITS(.per_set = 1));
    assert_refused(stow_bindless_get_layout(context, &layout), UNSUPPORTED, "no room");
    close_sim();

    open_with_limits(0, LIMITS(.in_all_pools = 4000));
    stow_sim_hold(rig.sim, true);
    stow_result result = STOW_OK;
    for (int number = 0; number < 8 && result == STOW_OK; number++) {
        const stow_frame frame = begin_frame();
        result = stow_bindless_get_set(context, frame, &(VkDescriptorSet){0});
        queue_submit(&graphics, VK_NULL_HANDLE);
        assert_ok(stow_frame_end(context, frame));
    }
    assert_result(result, STOW_ERROR_OVER_LIMIT);
    assert_logged(&rig.host, "InAllPools");
    assert_in_range(LIVE(DESCRIPTOR_SET), 4, 5);
    close_sim();
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(indices_show_their_images_through_every_change),
        cmocka_unit_test(open_frames_keep_their_own_view_of_the_table),
        cmocka_unit_test(the_table_follows_layouts_and_sizes),
        cmocka_unit_test(bindless_textures_move_without_a_callback_until_their_handles_are_taken),
        cmocka_unit_test(dropping_mips_gives_memory_back_and_keeps_priority),
        cmocka_unit_test(a_failed_change_of_mips_changes_nothing),
        cmocka_unit_test(misuse_is_refused),
        cmocka_unit_test(indices_of_views_follow_moves_mips_and_sizes),
        cmocka_unit_test(a_view_that_cannot_be_made_again_leaves_the_texture_as_it_was),
        cmocka_unit_test(a_placeholder_is_shown_until_the_texture_has_arrived),
        cmocka_unit_test(a_texture_without_data_shows_its_placeholder_until_told),
        cmocka_unit_test(a_destroyed_placeholder_lets_its_pool_be_destroyed),
        cmocka_unit_test(a_destroyed_placeholder_is_no_room_to_wait_for),
        cmocka_unit_test(samplers_have_indices_and_misused_arrays_are_refused),
        cmocka_unit_test(the_arrays_are_as_long_as_every_limit_allows),
        cmocka_unit_test(find_function_alone_serves_the_whole_context),
        cmocka_unit_test(frames_never_get_a_view_that_another_thread_retires),
        cmocka_unit_test(a_frame_that_opens_during_a_change_keeps_what_its_set_shows),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
