/* What the ids of transients allow and refuse, and how a plan fails. */
#include "transient/set.h"

#include <jansson.h>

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
        cmocka_unit_test(ids_have_views_names_and_indices),
        cmocka_unit_test(nothing_of_stowages_touches_a_transient),
        cmocka_unit_test(the_snapshot_has_each_place_and_lifetime),
        cmocka_unit_test(errors_name_the_transient),
        cmocka_unit_test(every_failure_leaves_the_set_whole),
        cmocka_unit_test(a_leaked_set_is_named),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
