/* The C++ header, on a simulated device whose GPU is held back. */
#include <stowage/sim.h>
#include <stowage/stowage.hpp>

#include <csetjmp>
#include <cstdarg>
#include <cstdlib>
#include <vector>

extern "C" {
#include <cmocka.h>
}

#define assert_ok(call) assert_int_equal(call, STOW_OK)
#define assert_vk(call) assert_int_equal(call, VK_SUCCESS)
#define VK(name)                                                                                   \
    reinterpret_cast<PFN_vk##name>(                                                                \
        stow_sim_get_handles(sim)->get_device_proc_addr(device, "vk" #name))
#define LIVE(type) stow_sim_get_live_objects(sim, VK_OBJECT_TYPE_##type)
#define IS_LIVE(type, handle) stow_sim_is_live(sim, VK_OBJECT_TYPE_##type, STOW_HANDLE(handle))

using sampler = stow::handle<VkSampler, VK_OBJECT_TYPE_SAMPLER>;
using command_pool = stow::handle<VkCommandPool, VK_OBJECT_TYPE_COMMAND_POOL>;

template <class Owner> constexpr bool is_move_only()
{
    return !std::is_copy_constructible<Owner>::value && !std::is_copy_assignable<Owner>::value &&
           std::is_nothrow_move_constructible<Owner>::value &&
           std::is_nothrow_move_assignable<Owner>::value;
}
static_assert(is_move_only<stow::context>() && is_move_only<stow::buffer>() &&
                  is_move_only<stow::image>() && is_move_only<stow::allocation>() &&
                  is_move_only<sampler>() && is_move_only<stow::descriptor_set>(),
              "owners move and do not copy");
static_assert(!std::is_assignable<sampler &, command_pool>::value, "also on 32-bit targets");

static stow_sim *sim;
static VkDevice device;
static stow::context context;
static command_pool commands;
static unsigned complaints;
static bool host_is_full;

/* With the start of the block kept before the aligned part, as C++11 has no aligned new. */
static void *allocate(void * /*user*/, size_t size, size_t alignment)
{
    size_t space = size + alignment;
    void **block = host_is_full ? nullptr : static_cast<void **>(malloc(sizeof *block + space));
    if (!block)
        return nullptr;
    void *memory = block + 1;
    static_cast<void **>(std::align(alignment, size, memory, space))[-1] = block;
    return memory;
}

static void release(void * /*user*/, void *memory, size_t /*size*/)
{
    free(static_cast<void **>(memory)[-1]);
}

static void count_complaint(void * /*user*/, stow_log_level level, stow_result /*result*/,
                            const char * /*message*/)
{
    complaints += level != STOW_LOG_INFO;
}

static int open_device(void ** /*state*/)
{
    stow_sim_desc sim_desc = {};
    sim_desc.features = STOW_SIM_FEATURE_ALL | STOW_SIM_FEATURE_ACCELERATION_STRUCTURE;
    assert_ok(stow_sim_create(&sim_desc, &sim));
    const stow_sim_handles *handles = stow_sim_get_handles(sim);
    device = handles->device;
    stow_desc desc = {};
    desc.instance = handles->instance;
    desc.physical_device = handles->physical_device;
    desc.device = device;
    desc.get_instance_proc_addr = handles->get_instance_proc_addr;
    desc.api_version = handles->api_version;
    desc.features = STOW_FEATURE_ACCELERATION_STRUCTURE | STOW_FEATURE_BUFFER_DEVICE_ADDRESS;
    desc.queue = stow_sim_get_queue(sim, 0, 0);
    desc.host = {allocate, release, count_complaint, nullptr};
    assert_ok(stow::create(desc, context));

    VkCommandPoolCreateInfo info = {};
    info.sType = VK_STRUCTURE_TYPE_COMMAND_POOL_CREATE_INFO;
    VkCommandPool pool;
    assert_vk(VK(CreateCommandPool)(device, &info, nullptr, &pool));
    commands = command_pool(context.get(), pool);
    complaints = 0;
    stow_sim_hold(sim, true);
    return 0;
}

/* Anything destroyed too early or twice is a violation, and anything left is a leak. */
static int close_device(void ** /*state*/)
{
    stow_sim_hold(sim, false);
    commands.reset();
    context.reset();
    assert_int_equal(complaints, 0);
    assert_string_equal(stow_sim_get_violation_message(sim, STOW_SIM_RULE_ANY), "");
    assert_int_equal(stow_sim_destroy(sim), 0);
    return 0;
}

static stow::buffer make_buffer()
{
    stow_buffer_desc desc = {};
    desc.size = 4096;
    stow::buffer buffer;
    assert_ok(stow_buffer_create(context.get(), &desc, buffer.put(context.get())));
    return buffer;
}

static VkBuffer handle_of(const stow::buffer &buffer)
{
    stow_buffer_info info;
    assert_ok(stow_buffer_get_info(context.get(), buffer.get(), &info));
    return info.descriptor.buffer;
}

static sampler make_sampler()
{
    VkSamplerCreateInfo info = {};
    info.sType = VK_STRUCTURE_TYPE_SAMPLER_CREATE_INFO;
    VkSampler handle;
    assert_vk(VK(CreateSampler)(device, &info, nullptr, &handle));
    return sampler(context.get(), handle);
}

/* Leaves a draw pending on the GPU. */
static stow::command_buffer submit(const stow_sim_use &use)
{
    VkCommandBufferAllocateInfo info = {};
    info.sType = VK_STRUCTURE_TYPE_COMMAND_BUFFER_ALLOCATE_INFO;
    info.commandPool = commands.get();
    info.commandBufferCount = 1;
    VkCommandBuffer handle;
    assert_vk(VK(AllocateCommandBuffers)(device, &info, &handle));
    VkCommandBufferBeginInfo begin = {};
    begin.sType = VK_STRUCTURE_TYPE_COMMAND_BUFFER_BEGIN_INFO;
    assert_vk(VK(BeginCommandBuffer)(handle, &begin));
    stow_sim_cmd_use(handle, &use);
    assert_vk(VK(EndCommandBuffer)(handle));
    VkSubmitInfo work = {};
    work.sType = VK_STRUCTURE_TYPE_SUBMIT_INFO;
    work.commandBufferCount = 1;
    work.pCommandBuffers = &handle;
    assert_ok(stow_submit(context.get(), &work, VkFence(), nullptr));
    return stow::command_buffer(context.get(), handle, commands.get());
}

static stow::command_buffer draw_with(const stow::buffer &buffer)
{
    stow_sim_use use = {};
    use.buffer = handle_of(buffer);
    return submit(use);
}

static void finish_gpu()
{
    stow_sim_advance(sim, nullptr, UINT64_MAX);
    stow_collect(context.get());
}

static uint32_t collect_commands()
{
    return stow_collect_pool(context.get(), VK_OBJECT_TYPE_COMMAND_POOL,
                             STOW_HANDLE(commands.get()));
}

static void objects_outlive_their_owners_until_the_gpu_is_done(void ** /*state*/)
{
    stow_sim_use uses[3] = {};
    stow_allocation_info memory;
    {
        const stow::buffer buffer = make_buffer();
        uses[0].buffer = handle_of(buffer);

        stow_image_desc desc = {};
        desc.format = VK_FORMAT_R8G8B8A8_UNORM;
        desc.width = desc.height = 64;
        stow::image image;
        assert_ok(stow_image_create(context.get(), &desc, image.put(context.get())));
        stow_image_info info;
        assert_ok(stow_image_get_info(context.get(), image.get(), &info));
        uses[1].image = info.handle;

        const sampler filter = make_sampler();
        uses[2].object_type = VK_OBJECT_TYPE_SAMPLER;
        uses[2].object = STOW_HANDLE(filter.get());

        const VkMemoryRequirements requirements = {STOW_MIB(1), 256, ~0U};
        stow_allocation_desc dedicated = {};
        dedicated.flags = STOW_ALLOCATION_REQUIRE_DEDICATED;
        assert_ok(stow_allocate(context.get(), &requirements, &dedicated, &memory));
        const stow::allocation allocation(context.get(), memory.allocation);

        for (const stow_sim_use &use : uses)
            submit(use);
    }
    for (const bool is_pending : {true, false}) {
        stow_collect(context.get());
        assert_int_equal(IS_LIVE(BUFFER, uses[0].buffer), is_pending);
        assert_int_equal(IS_LIVE(IMAGE, uses[1].image), is_pending);
        assert_int_equal(IS_LIVE(SAMPLER, uses[2].object), is_pending);
        assert_int_equal(IS_LIVE(DEVICE_MEMORY, memory.memory), is_pending);
        assert_int_equal(collect_commands(), is_pending ? 0 : 3);
        finish_gpu();
    }
}

static void a_move_passes_the_object_on_and_defers_the_one_replaced(void ** /*state*/)
{
    stow::buffer kept = make_buffer();
    VkBuffer replaced = handle_of(kept);
    draw_with(kept);

    stow::buffer others[1] = {make_buffer()};
    VkBuffer moved = handle_of(others[0]);
    kept = std::move(others[0]);
    assert_false(static_cast<bool>(others[0]));
    stow::buffer &same = kept;
    kept = std::move(same);
    assert_true(handle_of(kept) == moved);

    stow_collect(context.get());
    assert_true(IS_LIVE(BUFFER, replaced));
    finish_gpu();
    assert_false(IS_LIVE(BUFFER, replaced));
    assert_true(IS_LIVE(BUFFER, moved));
}

static void a_growing_vector_destroys_nothing(void ** /*state*/)
{
    std::vector<sampler> samplers;
    std::vector<stow::command_buffer> draws;
    const stow::buffer buffer = make_buffer();
    while (samplers.size() < 20) {
        samplers.push_back(make_sampler());
        draws.push_back(draw_with(buffer));
    }
    finish_gpu();
    assert_int_equal(LIVE(SAMPLER), 20);
    assert_int_equal(collect_commands(), 0);

    samplers.erase(samplers.begin(), samplers.begin() + 5);
    draws.erase(draws.begin(), draws.begin() + 7);
    finish_gpu();
    assert_int_equal(LIVE(SAMPLER), 15);
    assert_int_equal(collect_commands(), 7);
}

static void release_gives_the_object_back(void ** /*state*/)
{
    VkSampler handle = make_sampler().release();
    finish_gpu();
    assert_true(IS_LIVE(SAMPLER, handle));
    VK(DestroySampler)(device, handle, nullptr);
}

static void a_failed_creation_leaves_the_owner_empty(void ** /*state*/)
{
    stow::buffer buffer = make_buffer();
    VkBuffer old = handle_of(buffer);
    const stow_buffer_desc no_size = {};
    assert_int_equal(stow_buffer_create(context.get(), &no_size, buffer.put(context.get())),
                     STOW_ERROR_INVALID_ARGUMENT);
    assert_false(static_cast<bool>(buffer));
    assert_ok(stow_submit(context.get(), nullptr, VkFence(), nullptr));
    finish_gpu();
    assert_false(IS_LIVE(BUFFER, old));
    assert_int_equal(complaints--, 1);

    const stow_context *before = context.get();
    assert_int_equal(stow::create(stow_desc(), context), STOW_ERROR_INVALID_ARGUMENT);
    assert_string_equal(stow_result_message(STOW_ERROR_INVALID_ARGUMENT),
                        "stow_desc::instance is required");
    assert_ptr_equal(context.get(), before);
}

static void a_reset_without_host_memory_can_be_repeated(void ** /*state*/)
{
    draw_with(make_buffer());
    sampler filter;
    stow_result result = STOW_OK;
    /* Until the queue of deferred objects has to grow. */
    for (int attempt = 0; attempt < 2000 && result == STOW_OK; attempt++) {
        filter = make_sampler();
        host_is_full = true;
        result = filter.reset();
        host_is_full = false;
    }
    assert_int_equal(result, STOW_ERROR_OUT_OF_HOST_MEMORY);
    assert_int_equal(complaints--, 1);
    assert_true(static_cast<bool>(filter));
    assert_ok(filter.reset());
    finish_gpu();
    assert_int_equal(LIVE(SAMPLER), 0);
}

static void transients_outlive_their_owner_until_their_frame_is_done(void ** /*state*/)
{
    stow_frame frame;
    assert_ok(stow_frame_begin(context.get(), &frame));
    {
        stow::transients graph;
        assert_ok(stow_transients_create(context.get(), "graph", graph.put(context.get())));
        stow_transient_desc scratch = {};
        scratch.buffer.size = 4096;
        const stow_transient_plan_desc desc = {&scratch, 1, false};
        const stow_transient_plan *plan;
        assert_ok(stow_transients_plan(context.get(), graph.get(), frame, &desc, &plan));
    }
    stow_collect(context.get());
    assert_int_equal(LIVE(BUFFER), 1);
    assert_ok(stow_frame_abandon(context.get(), frame));
    finish_gpu();
    assert_int_equal(LIVE(BUFFER), 0);
}

static stow_buffer_region whole(const stow::buffer &buffer)
{
    stow_buffer_region region = {};
    region.buffer = buffer.get();
    return region;
}

static void calls_take_references_and_fill_owners(void ** /*state*/)
{
    stow_buffer_desc desc = {};
    desc.size = 4;
    stow::buffer buffer;
    assert_ok(stow::slice_create(context, desc, buffer));
    const stow_buffer first = buffer.get();
    assert_int_equal(stow::buffer_create(context, {}, buffer), STOW_ERROR_INVALID_ARGUMENT);
    assert_int_equal(complaints--, 1);
    assert_int_equal(buffer.get().id, first.id);

    stow::reservation reserved;
    assert_ok(stow::reserve_buffer(context, whole(buffer), 0, reserved));
    memcpy(reserved->data, "abcd", 4);
    assert_ok(stow::reservation_commit(context, reserved, nullptr));
    const stow_buffer_piece pieces[] = {{0, "x", 1}, {3, "y", 1}};
    assert_ok(stow::upload_pieces(context.get(), whole(buffer), pieces, 2, 0, nullptr));
    stow::readback readback;
    assert_ok(stow::readback_buffer(context, whole(buffer), readback));
    stow_frame frame;
    assert_ok(stow::frame_begin(context, &frame));
    assert_ok(stow_frame_submit(context.get(), frame, nullptr, VkFence()));
    finish_gpu();
    const void *seen;
    size_t size;
    assert_ok(stow_readback_get_data(context.get(), readback.get(), &seen, &size));
    assert_memory_equal(seen, "xbcy", 4);
}

/* Anything that one of these failed to end would be a leak at the context's end, or seen here. */
static void everything_that_is_owned_has_an_owner(void ** /*state*/)
{
    stow_sim_hold(sim, false);
    stow_point done = {};
    stow_timeline old_timeline = {};
    stow_pool old_pool = {};
    {
        stow::frame frame;
        stow::timeline timeline;
        stow::pool pool;
        stow::reservation reserved;
        stow::geometry_arena arena;
        stow::ranges ranges;
        stow::sim other;
        const stow::buffer buffer = make_buffer();
        assert_ok(stow::frame_begin(context, frame));
        assert_ok(stow::timeline_create(context, {}, timeline));
        assert_ok(stow::pool_create(context, {}, pool));
        assert_ok(stow::reserve_buffer(context, whole(buffer), 0, reserved));
        assert_ok(stow::geometry_arena_create(context, {}, arena));
        assert_ok(stow::create({}, ranges));
        assert_ok(stow::create({}, other));
        done = frame->done;
        old_timeline = timeline.get();
        old_pool = pool.get();

        stow_readback_pieces wanted = {};
        wanted.buffer = whole(buffer);
        wanted.piece_size = 1024;
        stow::readback_pieces pieces(context, wanted);
        assert_ok(stow::readback_next(context, pieces));
        assert_ok(stow::readback_next(context, pieces));
        assert_int_equal(pieces->offset, 1024);

        stow_pipelines_desc desc = {};
        desc.context = context.get();
        desc.application_name = "owners";
        desc.cache_directory = "off";
        stow::pipelines pipelines;
        assert_ok(stow::create(desc, pipelines));
        stow::pipeline_cache cache(pipelines, stow_pipelines_acquire_cache(pipelines.get()));
        stow_pipeline_layout layout;
        assert_ok(stow::pipeline_layout_get(pipelines, {}, &layout));
        assert_ok(cache.reset());
    }
    assert_ok(stow_submit(context.get(), nullptr, VkFence(), nullptr));
    assert_true(stow_point_reached(context.get(), done));
    assert_int_equal(stow_collect(context.get()), 0);
    assert_int_equal(LIVE(PIPELINE_LAYOUT), 0);
    assert_int_equal(complaints, 0);
    assert_int_equal(stow_timeline_destroy(context.get(), old_timeline), STOW_ERROR_STALE_ID);
    assert_int_equal(stow_pool_destroy(context.get(), old_pool), STOW_ERROR_STALE_ID);
    complaints = 0;
}

static void a_busy_timeline_stays_with_its_owner(void ** /*state*/)
{
    stow::timeline timeline;
    assert_ok(stow::timeline_create(context, {}, timeline));
    const stow_point point = {timeline.get(), 1};
    assert_ok(stow_timeline_submitted(context.get(), point));
    assert_int_equal(timeline.reset(), STOW_ERROR_INVALID_STATE);
    assert_int_equal(complaints--, 1);
    assert_ok(stow_timeline_completed(context.get(), point));
    assert_true(static_cast<bool>(timeline));
}

static void a_lambda_runs_once_after_the_gpu_and_is_destroyed(void ** /*state*/)
{
    const std::shared_ptr<int> runs = std::make_shared<int>(0);
    draw_with(make_buffer());
    assert_ok(stow::defer(context, [runs] { ++*runs; }));
    stow_collect(context.get());
    assert_true(*runs == 0 && runs.use_count() == 2);
    finish_gpu();
    assert_true(*runs == 1 && runs.use_count() == 1);

    stow_defer_desc stale = {};
    stale.allocation.id = 12345;
    assert_int_equal(stow::defer(context, stale, [runs] { ++*runs; }), STOW_ERROR_STALE_ID);
    complaints = 0;
    assert_true(*runs == 1 && runs.use_count() == 1);
}

static void an_arena_and_its_meshes_have_owners(void ** /*state*/)
{
    const uint64_t buffers = LIVE(BUFFER);
    stow::geometry_arena arena;
    assert_ok(stow_geometry_arena_create(context.get(), nullptr, arena.put(context.get())));
    stow_mesh_desc desc = {};
    desc.count = desc.stride = 12;
    stow_mesh_info made;
    assert_ok(stow_mesh_create(context.get(), arena.get(), &desc, &made));
    stow::mesh mesh(context.get(), made.mesh);
    assert_ok(mesh.reset());
    stow_geometry_arena_info info;
    assert_ok(stow_geometry_arena_get_info(context.get(), arena.get(), &info));
    assert_int_equal(info.meshes, 0);
    assert_int_equal(LIVE(BUFFER), buffers + 1);
    assert_ok(arena.reset());
    finish_gpu();
    assert_int_equal(LIVE(BUFFER), buffers);
}

static void a_structure_outlives_its_owner_until_its_build_is_done(void ** /*state*/)
{
    stow_accel_desc desc = {};
    desc.max_instances = 4;
    {
        stow::accel scene;
        assert_ok(stow::accel_create(context, desc, scene));
        assert_ok(stow_submit(context.get(), nullptr, VK_NULL_HANDLE, nullptr));
    }
    stow_collect(context.get());
    assert_int_equal(LIVE(ACCELERATION_STRUCTURE_KHR), 1);
    finish_gpu();
    assert_int_equal(LIVE(ACCELERATION_STRUCTURE_KHR), 0);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, open_device, close_device)

int main()
{
    const CMUnitTest tests[] = {
        TEST(objects_outlive_their_owners_until_the_gpu_is_done),
        TEST(a_move_passes_the_object_on_and_defers_the_one_replaced),
        TEST(a_growing_vector_destroys_nothing),
        TEST(transients_outlive_their_owner_until_their_frame_is_done),
        TEST(an_arena_and_its_meshes_have_owners),
        TEST(a_structure_outlives_its_owner_until_its_build_is_done),
        TEST(release_gives_the_object_back),
        TEST(a_failed_creation_leaves_the_owner_empty),
        TEST(a_reset_without_host_memory_can_be_repeated),
        TEST(calls_take_references_and_fill_owners),
        TEST(everything_that_is_owned_has_an_owner),
        TEST(a_busy_timeline_stays_with_its_owner),
        TEST(a_lambda_runs_once_after_the_gpu_and_is_destroyed),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
