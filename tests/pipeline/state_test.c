/* Equal state gives one object, and any other state another. */
#include "base/clock.h"
#include "setting.h"

#include "empty.geom.h"
#include "empty.tesc.h"
#include "empty.tese.h"
#include "flat.frag.h"
#include "flat.vert.h"
#include "sum.comp.h"

#define SHADER(code) shader_of(code, sizeof(code))
#define CALLERS(Type) ((Type)UINT64_C(0x5000))

static stow_shader shader_of(const uint32_t *code, size_t size)
{
    stow_shader shader;
    assert_ok(stow_shader_get(pipelines, code, size, &shader));
    return shader;
}

static stow_graphics_pipeline_desc plain(void)
{
    return (stow_graphics_pipeline_desc){.vertex.shader = SHADER(flat_vert),
                                         .fragment.shader = SHADER(flat_frag),
                                         .attributes = {{.format = VK_FORMAT_R32G32B32_SFLOAT},
                                                        {.format = VK_FORMAT_R8G8B8A8_UNORM}},
                                         .colors[0].format = VK_FORMAT_R8G8B8A8_UNORM,
                                         .depth_format = VK_FORMAT_D32_SFLOAT};
}

static uint64_t get(const stow_graphics_pipeline_desc *graphics)
{
    VkPipeline pipeline;
    assert_ok(stow_graphics_pipeline_get(pipelines, graphics, &pipeline));
    return (uint64_t)pipeline;
}

/* The driver was told something that it was told for no other object. */
static void assert_unique(uint64_t handle)
{
    for (uint64_t other = 1; other < FAKE_MOST_OBJECTS; other++)
        if (other != handle && fake.objects[other].type == fake.objects[handle].type)
            assert_int_not_equal(fake_digest(&fake, other), fake_digest(&fake, handle));
}

static void assert_new(const stow_graphics_pipeline_desc *graphics, const char *change)
{
    const uint64_t before = pipeline_stats().misses;
    const uint64_t handle = get(graphics);
    if (pipeline_stats().misses != before + 1)
        fail_msg("no new pipeline after %s", change);
    assert_unique(handle);
    assert_int_equal(get(graphics), handle);
}

/* Changes add up, so each is seen against a state in which it matters. */
#define CHANGE(...) (d.__VA_ARGS__, assert_new(&d, #__VA_ARGS__))

static void a_dynamic_stencil_test_keeps_its_operations(void **state)
{
    (void)state;
    start();
    stow_graphics_pipeline_desc d = plain();
    d.dynamic_states = &(VkDynamicState){VK_DYNAMIC_STATE_STENCIL_TEST_ENABLE};
    CHANGE(dynamic_state_count = 1);
    CHANGE(stencil_front.passOp = VK_STENCIL_OP_REPLACE);
    CHANGE(stencil_back.passOp = VK_STENCIL_OP_INVERT);
}

static void every_field_counts(void **state)
{
    (void)state;
    start();
    stow_graphics_pipeline_desc d = plain();
    assert_new(&d, "nothing");
    stow_constant constant = {.u32 = 1};
    d.fragment.constants = d.vertex.constants = &constant;
    CHANGE(fragment.constant_count = 1);
    CHANGE(vertex.constant_count = 1);
    CHANGE(fragment.constant_count = 0);
    const stow_constant others[] = {{.u32 = 2},
                                    {.id = 1, .u32 = 2},
                                    {.size = 1, .u8 = 2},
                                    {.size = 2, .u16 = 2},
                                    {.size = 8, .u64 = 2},
                                    {.size = 8, .u64 = 2 + (UINT64_C(1) << 63)}};
    for (size_t i = 0; i < STW_COUNT_OF(others); i++)
        CHANGE(vertex.constants = &others[i]);
    CHANGE(attributes[1].format = VK_FORMAT_R8G8B8A8_SNORM);
    CHANGE(attributes[1].offset = 16);
    CHANGE(attributes[1].buffer = 15);
    CHANGE(attributes[15].format = VK_FORMAT_R32_UINT);
    CHANGE(buffers[15].stride = 64);
    CHANGE(buffers[15].per_instance = true);
    for (stow_topology t = STOW_TOPOLOGY_TRIANGLE_STRIP; t <= STOW_TOPOLOGY_POINTS; t++)
        CHANGE(topology = t);
    CHANGE(primitive_restart = true);
    CHANGE(geometry.shader = SHADER(empty_geom));
    d.tessellation_control.shader = SHADER(empty_tesc);
    CHANGE(tessellation_evaluation.shader = SHADER(empty_tese));
    CHANGE(patch_points = 4);
    CHANGE(polygon_mode = VK_POLYGON_MODE_LINE);
    CHANGE(cull = VK_CULL_MODE_BACK_BIT);
    CHANGE(front_face = VK_FRONT_FACE_CLOCKWISE);
    CHANGE(samples = VK_SAMPLE_COUNT_4_BIT);
    CHANGE(alpha_to_coverage = true);
    CHANGE(depth_compare = VK_COMPARE_OP_GREATER);
    CHANGE(depth = STOW_DEPTH_TEST_ONLY);
    CHANGE(depth = STOW_DEPTH_OFF);
    CHANGE(depth_clamp = true);
    CHANGE(depth_bias = 1);
    CHANGE(depth_bias_slope = 1);
    CHANGE(depth_bias_clamp = 1);
    CHANGE(stencil_test = true);
    CHANGE(stencil_front.reference = 1);
    CHANGE(stencil_back.reference = 2);
    for (stow_blend b = STOW_BLEND_ALPHA; b <= STOW_BLEND_CUSTOM; b++)
        CHANGE(colors[0].blend = b);
    CHANGE(colors[0].color.source = VK_BLEND_FACTOR_ONE);
    CHANGE(colors[0].color.destination = VK_BLEND_FACTOR_ONE);
    CHANGE(colors[0].color.op = VK_BLEND_OP_MAX);
    CHANGE(colors[0].alpha.source = VK_BLEND_FACTOR_ONE);
    CHANGE(colors[0].alpha.destination = VK_BLEND_FACTOR_ONE);
    CHANGE(colors[0].alpha.op = VK_BLEND_OP_MAX);
    CHANGE(colors[0].masked_channels = VK_COLOR_COMPONENT_A_BIT);
    CHANGE(colors[0].format = VK_FORMAT_R8_UNORM);
    CHANGE(colors[2].format = VK_FORMAT_R8_UNORM);
    CHANGE(color_count = 4);
    CHANGE(depth_format = VK_FORMAT_D16_UNORM);
    CHANGE(stencil_format = VK_FORMAT_S8_UINT);
    CHANGE(view_mask = 3);
    const VkDynamicState dynamic[] = {VK_DYNAMIC_STATE_LINE_WIDTH, VK_DYNAMIC_STATE_CULL_MODE};
    d.dynamic_states = dynamic;
    CHANGE(dynamic_state_count = 1);
    CHANGE(dynamic_states = dynamic + 1);
    CHANGE(flags = VK_PIPELINE_CREATE_DISABLE_OPTIMIZATION_BIT);
    CHANGE(layout = stow_pipeline_layout_wrap(pipelines, CALLERS(VkPipelineLayout)));
    CHANGE(render_pass = stow_render_pass_wrap(pipelines, CALLERS(VkRenderPass)));
    CHANGE(subpass = 1);
    CHANGE(fragment.shader = (stow_shader){0});
    assert_int_equal(pipeline_stats().hits, pipeline_stats().misses);
}

static void other_spellings_of_a_state_are_equal(void **state)
{
    (void)state;
    start();
    stow_graphics_pipeline_desc d = plain();
    d.fragment.constants = (stow_constant[]){{.id = 1, .u32 = 5}, {.id = 2, .size = 1, .u8 = 6}};
    d.fragment.constant_count = 2;
    d.dynamic_states = (VkDynamicState[]){VK_DYNAMIC_STATE_LINE_WIDTH, VK_DYNAMIC_STATE_CULL_MODE};
    d.dynamic_state_count = 2;
    const uint64_t first = get(&d);

    /* Other addresses and order, and rubbish in padding and in fields that play no part. */
    stow_constant constants[2];
    memset(constants, 0xEE, sizeof constants);
    constants[0].id = 2, constants[0].size = 1, constants[0].u8 = 6;
    constants[1].id = 1, constants[1].size = 4, constants[1].u32 = 5;
    d.fragment.constants = constants;
    memset(d.buffers, 0xEE, sizeof d.buffers);
    d.buffers[0].stride = 16, d.buffers[0].per_instance = false;
    d.dynamic_states = (VkDynamicState[]){VK_DYNAMIC_STATE_CULL_MODE, VK_DYNAMIC_STATE_VIEWPORT,
                                          VK_DYNAMIC_STATE_LINE_WIDTH, VK_DYNAMIC_STATE_CULL_MODE};
    d.dynamic_state_count = 4;
    char entry[] = "main";
    d.vertex.entry = entry;
    d.attributes[1].offset = 12;
    d.samples = VK_SAMPLE_COUNT_1_BIT;
    d.depth_compare = VK_COMPARE_OP_LESS_OR_EQUAL;
    d.depth_bias = -0.0F;
    d.color_count = 1;
    d.colors[0].color.op = VK_BLEND_OP_MAX;
    d.stencil_front.reference = d.patch_points = d.subpass = 9;
    assert_ok(stow_pipeline_layout_get(pipelines, &(stow_pipeline_layout_desc){0}, &d.layout));
    assert_int_equal(get(&d), first);
    assert_ok(stow_pipeline_layout_get(pipelines, NULL, &d.layout));
    assert_int_equal(get(&d), first);

    stow_set_layout sets[2];
    assert_ok(stow_set_layout_get(pipelines, &(stow_set_layout_desc){0}, &sets[0]));
    assert_ok(stow_set_layout_get(pipelines, NULL, &sets[1]));
    assert_true(sets[0].handle == sets[1].handle);
}

static void packed_attributes_have_their_formats_sizes(void **state)
{
    (void)state;
    const uint32_t sizes[][2] = {{VK_FORMAT_R4G4_UNORM_PACK8, 1},
                                 {VK_FORMAT_A1R5G5B5_UNORM_PACK16, 2},
                                 {VK_FORMAT_R8_SRGB, 1},
                                 {VK_FORMAT_R8G8_UNORM, 2},
                                 {VK_FORMAT_B8G8R8_SRGB, 3},
                                 {VK_FORMAT_A2B10G10R10_SINT_PACK32, 4},
                                 {VK_FORMAT_R16_SFLOAT, 2},
                                 {VK_FORMAT_R16G16_UNORM, 4},
                                 {VK_FORMAT_R16G16B16A16_SFLOAT, 8},
                                 {VK_FORMAT_R32_SFLOAT, 4},
                                 {VK_FORMAT_R32G32B32A32_SFLOAT, 16},
                                 {VK_FORMAT_R64G64B64A64_SFLOAT, 32},
                                 {VK_FORMAT_B10G11R11_UFLOAT_PACK32, 4}};
    start();
    for (size_t i = 0; i < STW_COUNT_OF(sizes); i++) {
        stow_graphics_pipeline_desc d = plain();
        d.attributes[0].format = (VkFormat)sizes[i][0];
        d.buffers[0].stride = 64;
        const uint64_t packed = get(&d);
        d.attributes[1].offset = sizes[i][1];
        assert_int_equal(get(&d), packed);
    }
}

/* Compares a default layout with the one that the compiler gives a struct of these members. */
#define ASSERT_LAID_OUT_AS_C(first_member, first_format, second_member, second_format)             \
    do {                                                                                           \
        struct vertex {                                                                            \
            first_member;                                                                          \
            second_member;                                                                         \
        };                                                                                         \
        assert_layout(VK_FORMAT_##first_format, VK_FORMAT_##second_format,                         \
                      offsetof(struct vertex, b), sizeof(struct vertex));                          \
    } while (0)

static void assert_layout(VkFormat first, VkFormat second, uint32_t offset, uint32_t stride)
{
    stow_graphics_pipeline_desc d = plain();
    d.attributes[0].format = first;
    d.attributes[1].format = second;
    const uint64_t by_default = get(&d);
    d.attributes[1].offset = offset;
    assert_int_equal(get(&d), by_default);
    d.buffers[0].stride = stride;
    assert_int_equal(get(&d), by_default);
}

static void default_layouts_are_those_of_c_structs(void **state)
{
    (void)state;
    start();
    ASSERT_LAID_OUT_AS_C(float a[3], R32G32B32_SFLOAT, int8_t b[2], R8G8_SNORM);
    ASSERT_LAID_OUT_AS_C(uint8_t a, R8_UINT, float b[2], R32G32_SFLOAT);
    ASSERT_LAID_OUT_AS_C(uint8_t a[3], R8G8B8_UNORM, uint8_t b[4], B8G8R8A8_SRGB);
    ASSERT_LAID_OUT_AS_C(uint8_t a[3], R8G8B8_UNORM, uint16_t b[3], R16G16B16_SFLOAT);
    ASSERT_LAID_OUT_AS_C(uint16_t a[4], R16G16B16A16_UNORM, uint8_t b, R8_UNORM);
    ASSERT_LAID_OUT_AS_C(uint8_t a, R8_UINT, uint16_t b, R5G6B5_UNORM_PACK16);
    ASSERT_LAID_OUT_AS_C(uint8_t a, R8_UINT, uint32_t b, A8B8G8R8_UNORM_PACK32);
    ASSERT_LAID_OUT_AS_C(uint32_t a, A2B10G10R10_SNORM_PACK32, uint16_t b, R16_UINT);
    ASSERT_LAID_OUT_AS_C(uint16_t a, R16_UINT, uint32_t b, B10G11R11_UFLOAT_PACK32);
    /* 32-bit x86 aligns a double to 4, which Vulkan does not allow. */
    ASSERT_LAID_OUT_AS_C(float a, R32_SFLOAT, _Alignas(8) double b[2], R64G64_SFLOAT);
}

static stow_set_layout set_of(stow_set_binding first, stow_set_binding second)
{
    const stow_set_binding bindings[] = {first, second};
    stow_set_layout layout;
    assert_ok(stow_set_layout_get(
        pipelines, &(stow_set_layout_desc){.bindings = bindings, .binding_count = 2}, &layout));
    assert_unique((uint64_t)layout.handle);
    return layout;
}

static uint64_t layout_of(stow_pipeline_layout_desc layout_desc)
{
    stow_pipeline_layout layout;
    assert_ok(stow_pipeline_layout_get(pipelines, &layout_desc, &layout));
    return layout.id;
}

static void layouts_are_made_once(void **state)
{
    (void)state;
    start();
    const stow_set_binding image = {.type = VK_DESCRIPTOR_TYPE_SAMPLED_IMAGE};
    const stow_set_layout set = set_of((stow_set_binding){0}, image);
    const stow_set_binding spelt_out = {1, image.type, 1, VK_SHADER_STAGE_ALL, 0};
    assert_int_equal(set_of(spelt_out, (stow_set_binding){0}).id, set.id);
    const stow_set_binding others[] = {{.binding = 2},
                                       {.type = VK_DESCRIPTOR_TYPE_STORAGE_BUFFER},
                                       {.count = 2},
                                       {.stages = VK_SHADER_STAGE_VERTEX_BIT},
                                       {.flags = VK_DESCRIPTOR_BINDING_PARTIALLY_BOUND_BIT},
                                       {.flags = VK_DESCRIPTOR_BINDING_UPDATE_AFTER_BIND_BIT}};
    for (size_t i = 0; i < STW_COUNT_OF(others); i++)
        set_of(others[i], image);
    assert_int_equal(pipeline_stats().set_layouts, 1 + STW_COUNT_OF(others));

    const stow_pipeline_layout_desc layouts[] = {
        {.sets[0] = set},
        {.sets[1] = set},
        {.push_constant_size = 4},
        {.push_constant_size = 8},
        {.push_constant_size = 8, .push_constant_stages = VK_SHADER_STAGE_VERTEX_BIT}};
    for (size_t i = 0; i < STW_COUNT_OF(layouts); i++) {
        const uint64_t id = layout_of(layouts[i]);
        assert_int_equal(layout_of(layouts[i]), id);
    }
    layout_of((stow_pipeline_layout_desc){.push_constant_size = 4,
                                          .push_constant_stages = VK_SHADER_STAGE_ALL});
    assert_int_equal(pipeline_stats().pipeline_layouts, STW_COUNT_OF(layouts));
}

static void a_reused_handle_never_finds_a_stale_object(void **state)
{
    (void)state;
    desc.cache_directory = "off";
    start();
    stow_graphics_pipeline_desc d = plain();
    stow_compute_pipeline_desc compute = {.compute.shader = SHADER(sum_comp)};
    for (uint64_t round = 1; round < 3; round++) {
        VkPipeline pipeline;
        d.render_pass = stow_render_pass_wrap(pipelines, CALLERS(VkRenderPass));
        get(&d);
        d.layout = compute.layout = stow_pipeline_layout_wrap(pipelines, CALLERS(VkPipelineLayout));
        get(&d);
        assert_ok(stow_compute_pipeline_get(pipelines, &compute, &pipeline));
        assert_int_equal(pipeline_stats().pipelines, 3 * round);
        layout_of((stow_pipeline_layout_desc){
            .sets[0] = stow_set_layout_wrap(pipelines, CALLERS(VkDescriptorSetLayout))});
        assert_int_equal(pipeline_stats().pipeline_layouts, 1 + round);
    }

    /* After a restart, as on device loss, the new shaders have the old ones' handles. */
    stop();
    start();
    const stow_graphics_pipeline_desc fresh = plain();
    assert_int_equal((uint64_t)fresh.vertex.shader.handle, (uint64_t)d.vertex.shader.handle);
    get(&fresh);
    stow_graphics_pipeline_desc stale[] = {fresh, fresh, fresh, fresh};
    stale[0].vertex = d.vertex;
    stale[1].layout = d.layout;
    stale[2].render_pass = d.render_pass;
    stale[3].render_pass.handle = CALLERS(VkRenderPass);
    for (size_t i = 0; i < STW_COUNT_OF(stale); i++)
        assert_result(stow_graphics_pipeline_get(pipelines, &stale[i], &(VkPipeline){0}),
                      STOW_ERROR_STALE_ID);
}

static void dropping_destroys_only_what_was_built_from_an_id(void **state)
{
    (void)state;
    start();
    stow_graphics_pipeline_desc d = plain();
    const uint64_t kept = get(&d);
    d.render_pass = stow_render_pass_wrap(pipelines, CALLERS(VkRenderPass));
    get(&d);
    use_pipelines(0, 2);
    const uint32_t objects = fake.live_objects;
    assert_int_equal(stow_pipelines_drop(pipelines, 0), 0);
    assert_int_equal(stow_pipelines_drop(pipelines, d.render_pass.id), 1);
    /* Each of its two pipelines came with a get of the shader, and this is the third. */
    const uint64_t sum = SHADER(sum_comp).id;
    assert_int_equal(stow_pipelines_drop(pipelines, sum) + stow_pipelines_drop(pipelines, sum), 0);
    assert_int_equal(stow_pipelines_drop(pipelines, sum), 2);
    assert_int_equal(fake.live_objects, objects - 3);
    assert_int_equal(fake.objects[kept].type, VK_OBJECT_TYPE_PIPELINE);
    assert_int_equal(pipeline_stats().pipelines, 1);
    assert_new(&d, "a drop");
    assert_int_equal(stow_pipelines_drop(pipelines, layout_of((stow_pipeline_layout_desc){0})), 2);
}

#define REFUSE(result, text, ...)                                                                  \
    do {                                                                                           \
        stow_graphics_pipeline_desc d = plain();                                                   \
        d.__VA_ARGS__;                                                                             \
        assert_result(stow_graphics_pipeline_get(pipelines, &d, &(VkPipeline){0}), result);        \
        assert_logged(&host, text);                                                                \
    } while (0)

static void bad_state_is_refused(void **state)
{
    (void)state;
    const stow_result invalid = STOW_ERROR_INVALID_ARGUMENT;
    const stow_result over = STOW_ERROR_OVER_LIMIT;
    static const stow_constant zeros[STOW_MAX_CONSTANTS + 1];
    char long_name[STOW_MAX_ENTRY_LENGTH + 2] = {0};
    start();
    REFUSE(invalid, "needs a vertex shader", vertex.shader = (stow_shader){0});
    REFUSE(invalid, "no vertex entry point", vertex = d.fragment);
    REFUSE(invalid, "both tessellation", tessellation_control.shader = SHADER(empty_tesc));
    REFUSE(invalid, "topology", topology = (stow_topology)6);
    REFUSE(invalid, "depth", depth = (stow_depth)3);
    REFUSE(invalid, "samples", samples = (VkSampleCountFlagBits)3);
    REFUSE(invalid, "blend", colors[0].blend = (stow_blend)6);
    REFUSE(invalid, "stencil_format is VK_FORMAT_D32_SFLOAT", stencil_format = d.depth_format);
    REFUSE(invalid, "depth_format is VK_FORMAT_S8_UINT", depth_format = VK_FORMAT_S8_UINT);
    REFUSE(invalid, "colour target is VK_FORMAT_D32_SFLOAT", colors[1].format = d.depth_format);
    REFUSE(invalid, "attribute 1", attributes[1].format = VK_FORMAT_D16_UNORM);
    REFUSE(invalid, "NULL", dynamic_state_count = 1);
    REFUSE(invalid, "NULL", vertex.constant_count = 1);
    REFUSE(invalid, "given twice", vertex.constants = zeros, d.vertex.constant_count = 2);
    REFUSE(invalid, "size 3", vertex.constants = &(stow_constant){.size = 3},
           d.vertex.constant_count = 1);
    REFUSE(over, "limit of 64", vertex.constants = zeros, d.vertex.constant_count = 65);
    REFUSE(over, "limit of 255", vertex.entry = memset(long_name, 'x', sizeof long_name - 1));
    REFUSE(over, "17 vertex buffers", attributes[0].buffer = 16);
    REFUSE(over, "5 colour targets", color_count = 5);
    assert_result(
        stow_compute_pipeline_get(pipelines, &(stow_compute_pipeline_desc){0}, &(VkPipeline){0}),
        invalid);

    stow_set_layout set;
    stow_set_layout_desc twice = {(stow_set_binding[]){{.binding = 1}, {.binding = 1}}, 2, 0};
    assert_result(stow_set_layout_get(pipelines, &twice, &set), invalid);
    twice.binding_count = STOW_MAX_SET_BINDINGS + 1;
    assert_result(stow_set_layout_get(pipelines, &twice, &set), over);
    const stow_pipeline_layout_desc layouts[] = {
        {.push_constant_size = 6},
        {.push_constant_size = 132},
        {.sets[4] = stow_set_layout_wrap(pipelines, CALLERS(VkDescriptorSetLayout))}};
    for (size_t i = 0; i < STW_COUNT_OF(layouts); i++)
        assert_result(stow_pipeline_layout_get(pipelines, &layouts[i], &(stow_pipeline_layout){0}),
                      i ? over : invalid);
    assert_int_equal(fake.compiles, 0);

    stop();
    desc.dynamic_rendering = false;
    start();
    REFUSE(STOW_ERROR_UNSUPPORTED, "no render pass", subpass = 0);
}

static void the_largest_pipeline_is_built_and_outlasts_a_larger_one(void **state)
{
    (void)state;
    fake.properties.limits.maxBoundDescriptorSets = 32;
    fake.properties.limits.maxColorAttachments = 32;
    start();
    static const stow_set_binding bindings[STOW_MAX_SET_BINDINGS + 1];
    stow_set_layout_desc set = {bindings, STOW_MAX_SET_BINDINGS, 0};
    stow_pipeline_layout_desc layout = {0};
    for (uint32_t i = 0; i < STOW_MAX_SETS; i++)
        assert_ok(stow_set_layout_get(pipelines, &set, &layout.sets[i]));
    stow_constant constants[STOW_MAX_CONSTANTS + 1];
    for (uint32_t i = 0; i < STW_COUNT_OF(constants); i++)
        constants[i] = (stow_constant){.id = i};

    stow_graphics_pipeline_desc largest = plain();
    assert_ok(stow_pipeline_layout_get(pipelines, &layout, &largest.layout));
    for (uint32_t i = 0; i < STOW_MAX_VERTEX_ATTRIBUTES; i++)
        largest.attributes[i] =
            (stow_vertex_attribute){.format = VK_FORMAT_R32_SFLOAT, .buffer = i};
    for (uint32_t i = 0; i < STOW_MAX_COLOR_TARGETS; i++)
        largest.colors[i].format = VK_FORMAT_R8G8B8A8_UNORM;
    largest.vertex.constants = largest.fragment.constants = constants;
    largest.vertex.constant_count = largest.fragment.constant_count = STOW_MAX_CONSTANTS;
    const uint64_t built = get(&largest);
    const uint32_t objects = fake.live_objects;

    stow_graphics_pipeline_desc larger[] = {largest, largest, largest};
    const char *const messages[] = {"limit of 16", "limit of 8", "limit of 64"};
    larger[0].attributes[0].buffer = STOW_MAX_VERTEX_BUFFERS;
    larger[1].color_count = STOW_MAX_COLOR_TARGETS + 1;
    larger[2].fragment.constant_count++;
    for (size_t i = 0; i < STW_COUNT_OF(larger); i++) {
        assert_result(stow_graphics_pipeline_get(pipelines, &larger[i], &(VkPipeline){0}),
                      STOW_ERROR_OVER_LIMIT);
        assert_logged(&host, messages[i]);
    }
    set.binding_count++;
    assert_result(stow_set_layout_get(pipelines, &set, &layout.sets[0]), STOW_ERROR_OVER_LIMIT);
    assert_logged(&host, "limit of 128");
    assert_int_equal(fake.live_objects, objects);
    assert_int_equal(get(&largest), built);
    constants[STOW_MAX_CONSTANTS - 1].u32 = 1;
    assert_new(&largest, "the last constant");
}

enum {
    THREADS = 4,
    NUMBERS = 200
};

typedef struct asker {
    stw_thread thread;
    uint32_t first;
    uint32_t count;
    uint32_t failures;
    VkPipeline got[NUMBERS];
} asker;

static void ask(void *argument)
{
    asker *self = argument;
    for (uint32_t i = 0; i < self->count; i++) {
        const uint32_t number = (self->first + i) % self->count;
        self->failures += get_numbered(number, &self->got[number]) != STOW_OK;
    }
}

static void threads_get_the_same_pipelines(void **state)
{
    (void)state;
    start();
    asker askers[THREADS];
    for (uint32_t i = 0; i < THREADS; i++) {
        askers[i] = (asker){.first = i / 2 * NUMBERS / 2, .count = NUMBERS};
        assert_true(stw_thread_start(&askers[i].thread, ask, &askers[i]));
    }
    for (uint32_t i = 0; i < THREADS; i++) {
        stw_thread_join(&askers[i].thread);
        assert_memory_equal(askers[i].got, askers[0].got, sizeof askers[0].got);
    }
    assert_int_equal(fake.compiles + fake.cache_hits, NUMBERS);
    assert_int_equal(pipeline_stats().misses, NUMBERS);
    assert_int_equal(pipeline_stats().hits, (THREADS - 1) * NUMBERS);
}

static void one_thread_compiles_and_another_takes_over_if_it_fails(void **state)
{
    (void)state;
    start();
    use_pipelines(1, 1);
    fake.failing_call = fake.calls + 1;
    stw_store(&fake.compile_gate.closed, 1);
    asker askers[THREADS];
    for (uint32_t i = 0; i < THREADS; i++) {
        askers[i] = (asker){.count = 1};
        assert_true(stw_thread_start(&askers[i].thread, ask, &askers[i]));
    }
    fake_gate_await(&fake.compile_gate, 1);
    stw_sleep_ns(20 * STW_NS_PER_MS);
    const uint32_t compiling = stw_load(&fake.compile_gate.waiting);
    /* A hit does not wait for it. */
    use_pipelines(1, 1);
    stw_store(&fake.compile_gate.closed, 0);
    uint32_t failures = 0;
    for (uint32_t i = 0; i < THREADS; i++) {
        stw_thread_join(&askers[i].thread);
        failures += askers[i].failures;
    }
    assert_int_equal(compiling, 1);
    assert_int_equal(failures, 1);
    assert_int_equal(fake.compiles + fake.cache_hits, 2);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SETTING_TEST(every_field_counts),
        SETTING_TEST(a_dynamic_stencil_test_keeps_its_operations),
        SETTING_TEST(other_spellings_of_a_state_are_equal),
        SETTING_TEST(packed_attributes_have_their_formats_sizes),
        SETTING_TEST(default_layouts_are_those_of_c_structs),
        SETTING_TEST(layouts_are_made_once),
        SETTING_TEST(a_reused_handle_never_finds_a_stale_object),
        SETTING_TEST(dropping_destroys_only_what_was_built_from_an_id),
        SETTING_TEST(bad_state_is_refused),
        SETTING_TEST(the_largest_pipeline_is_built_and_outlasts_a_larger_one),
        SETTING_TEST(threads_get_the_same_pipelines),
        SETTING_TEST(one_thread_compiles_and_another_takes_over_if_it_fails),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
