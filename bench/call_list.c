/* The public calls that a program may make for each draw or resource. */
#include "calls.h"
#include "device.h"

enum {
    SIDE = 8,
    BYTES = SIDE * SIDE * 4
};

static const char bytes[BYTES];
static const stow_upload_desc upload = {.data = bytes, .size = BYTES};
static const VkMemoryRequirements needs = {BYTES, 16, UINT32_MAX};
static const stow_allocation_desc readable = {
    .domain = STOW_DOMAIN_READBACK, .tiling = STOW_TILING_LINEAR, .flags = STOW_ALLOCATION_MOVABLE};
static const stow_buffer_desc empty_buffer = {.size = BYTES};
static const stow_buffer_desc filled_buffer = {.size = BYTES, .data = bytes};
static const stow_image_desc small_image = {
    .format = VK_FORMAT_R8G8B8A8_UNORM, .width = SIDE, .height = SIDE};

/* ---- Allocations and ranges ---- */

static void allocate(bench_call_scene *scene, bench_things *it)
{
    stow_allocation_info info;
    bench_stow(stow_allocate(scene->context, &needs, &readable, &info));
    it->allocation = info.allocation;
}

static void replace_allocation(bench_call_scene *scene, bench_things *it)
{
    bench_stow(stow_free(scene->context, it->allocation));
    allocate(scene, it);
}

static void replace_allocation_later(bench_call_scene *scene, bench_things *it)
{
    bench_stow(stow_defer_free(scene->context, it->allocation));
    allocate(scene, it);
}

static void allocation_info(bench_call_scene *scene, bench_things *it)
{
    stow_allocation_info info;
    bench_stow(stow_allocation_get_info(scene->context, it->allocation, &info));
}

static void set_name(bench_call_scene *scene, bench_things *it)
{
    bench_stow(stow_allocation_set_name(scene->context, it->allocation, "a mesh's vertices"));
}

static void user_data(bench_call_scene *scene, bench_things *it)
{
    void *found;
    bench_stow(stow_allocation_set_user_data(scene->context, it->allocation, it));
    bench_stow(stow_allocation_get_user_data(scene->context, it->allocation, &found));
}

static void set_priority(bench_call_scene *scene, bench_things *it)
{
    bench_stow(stow_allocation_set_priority(scene->context, it->allocation,
                                            scene->round % 2 ? 0.4F : 0.6F));
}

static void touch_allocation(bench_call_scene *scene, bench_things *it)
{
    stow_touch_allocations(scene->context, &it->allocation, 1);
}

static void flush_mapped(bench_call_scene *scene, bench_things *it)
{
    const stow_mapped_range range = {.allocation = it->allocation};
    bench_stow(stow_flush_mapped(scene->context, &range, 1));
    bench_stow(stow_invalidate_mapped(scene->context, &range, 1));
}

static void rank_types(bench_call_scene *scene, bench_things *it)
{
    (void)it;
    uint32_t types[VK_MAX_MEMORY_TYPES];
    uint32_t count;
    bench_stow(stow_rank_memory_types(scene->context, UINT32_MAX, &readable, types, &count));
}

static void replace_range(bench_call_scene *scene, bench_things *it)
{
    stow_range range;
    bench_stow(stow_ranges_free(scene->ranges, it->range));
    bench_stow(stow_ranges_allocate(scene->ranges, BYTES, 16, &range));
    it->range = range.id;
}

/* ---- Buffers, slices and meshes ---- */

static void replace_slice(bench_call_scene *scene, bench_things *it)
{
    bench_stow(stow_buffer_destroy(scene->context, it->slice));
    bench_stow(stow_slice_create(scene->context, &empty_buffer, &it->slice));
}

static void replace_slice_by_owner(bench_call_scene *scene, bench_things *it)
{
    bench_stow(bench_replace_by_owner(scene->context, &empty_buffer, &it->slice));
}

static void replace_filled_slice(bench_call_scene *scene, bench_things *it)
{
    bench_stow(stow_buffer_destroy(scene->context, it->slice));
    bench_stow(stow_slice_create(scene->context, &filled_buffer, &it->slice));
}

static void replace_buffer(bench_call_scene *scene, bench_things *it)
{
    bench_stow(stow_buffer_destroy(scene->context, it->buffer));
    bench_stow(stow_buffer_create(scene->context, &empty_buffer, &it->buffer));
}

static void resize_slice(bench_call_scene *scene, bench_things *it)
{
    bench_stow(
        stow_buffer_resize(scene->context, it->slice, (VkDeviceSize)BYTES << scene->round % 2));
}

static void buffer_info(bench_call_scene *scene, bench_things *it)
{
    stow_buffer_info info;
    bench_stow(stow_buffer_get_info(scene->context, it->slice, &info));
}

static void peek_buffer_info(bench_call_scene *scene, bench_things *it)
{
    stow_buffer_info info;
    bench_stow(stow_buffer_peek_info(scene->context, it->buffer, &info));
}

static void buffer_address(bench_call_scene *scene, bench_things *it)
{
    VkDeviceAddress address;
    bench_stow(stow_buffer_peek_address(scene->context, it->slice, &address));
}

static void address_index(bench_call_scene *scene, bench_things *it)
{
    uint32_t index;
    bench_stow(stow_addresses_get_index(scene->context, it->slice, &index));
}

static void touch_buffer(bench_call_scene *scene, bench_things *it)
{
    stow_touch_buffers(scene->context, &it->slice, 1);
}

static void write_and_read(bench_call_scene *scene, bench_things *it)
{
    char copy[BYTES];
    bench_stow(stow_buffer_write(scene->context, it->mapped, 0, bytes, BYTES));
    bench_stow(stow_buffer_read(scene->context, it->mapped, 0, copy, BYTES));
}

static void map_buffer(bench_call_scene *scene, bench_things *it)
{
    stow_span span;
    bench_stow(stow_buffer_map(scene->context, it->mapped, 0, 0, &span));
}

static void replace_mesh(bench_call_scene *scene, bench_things *it)
{
    const stow_mesh_desc desc = {.count = BYTES / 16, .stride = 16, .data = bytes};
    stow_mesh_info info;
    bench_stow(stow_mesh_destroy(scene->context, it->mesh));
    bench_stow(stow_mesh_create(scene->context, scene->arena, &desc, &info));
    it->mesh = info.mesh;
}

static void mesh_info(bench_call_scene *scene, bench_things *it)
{
    stow_mesh_info info;
    bench_stow(stow_mesh_get_info(scene->context, it->mesh, &info));
}

static void upload_mesh(bench_call_scene *scene, bench_things *it)
{
    bench_stow(stow_mesh_upload(scene->context, it->mesh, 0, &upload, NULL));
}

/* ---- Images ---- */

static void replace_texture(bench_call_scene *scene, bench_things *it)
{
    const stow_texture_desc desc = {
        .image = small_image, .mips = STOW_MIPS_GENERATE, .data = bytes, .size = BYTES};
    bench_stow(stow_image_destroy(scene->context, it->texture));
    bench_stow(stow_texture_create(scene->context, &desc, &it->texture));
}

static void replace_target(bench_call_scene *scene, bench_things *it)
{
    bench_stow(stow_image_destroy(scene->context, it->target));
    bench_stow(stow_target_create(scene->context, &small_image, &it->target));
}

static void resize_target(bench_call_scene *scene, bench_things *it)
{
    bench_stow(stow_image_resize(scene->context, it->target, SIDE, SIDE + scene->round % 2));
}

static void image_info(bench_call_scene *scene, bench_things *it)
{
    stow_image_info info;
    bench_stow(stow_image_get_info(scene->context, it->texture, &info));
}

static void peek_image_info(bench_call_scene *scene, bench_things *it)
{
    stow_image_info info;
    bench_stow(stow_image_peek_info(scene->context, it->target, &info));
}

static void get_view(bench_call_scene *scene, bench_things *it)
{
    const stow_view_desc desc = {.first_mip = 1};
    VkImageView view;
    bench_stow(stow_image_get_view(scene->context, it->texture, &desc, &view));
}

static void bindless_index(bench_call_scene *scene, bench_things *it)
{
    uint32_t index;
    bench_stow(stow_bindless_get_index(scene->context, it->texture, &index));
}

static void touch_image(bench_call_scene *scene, bench_things *it)
{
    stow_touch_images(scene->context, &it->texture, 1);
}

static void set_state(bench_call_scene *scene, bench_things *it)
{
    bench_stow(stow_image_set_state(scene->context, it->target,
                                    (stow_image_state){.layout = VK_IMAGE_LAYOUT_GENERAL}));
}

static void get_sampler(bench_call_scene *scene, bench_things *it)
{
    (void)it;
    VkSampler sampler;
    bench_stow(stow_sampler_get(scene->context, &(stow_sampler_desc){0}, &sampler));
}

static void format_features(bench_call_scene *scene, bench_things *it)
{
    (void)it;
    if (!stow_get_format_features(scene->context, small_image.format))
        bench_fail("RGBA8 has no features");
}

/* ---- Transfers ---- */

static void upload_buffer(bench_call_scene *scene, bench_things *it)
{
    bench_stow(stow_upload_buffer(
        scene->context, &(stow_buffer_region){.buffer = it->slice, .size = BYTES}, &upload, NULL));
}

static void reserve_buffer(bench_call_scene *scene, bench_things *it)
{
    stow_reservation room;
    bench_stow(stow_reserve_buffer(
        scene->context, &(stow_buffer_region){.buffer = it->slice, .size = BYTES}, 0, &room));
    memcpy(room.data, bytes, BYTES);
    bench_stow(stow_reservation_commit(scene->context, &room, NULL));
}

static void clear_buffer(bench_call_scene *scene, bench_things *it)
{
    bench_stow(stow_clear_buffer(
        scene->context, &(stow_buffer_region){.buffer = it->slice, .size = BYTES}, 0, NULL));
}

static void copy_buffer(bench_call_scene *scene, bench_things *it)
{
    const stow_buffer_region from = {.buffer = scene->spare.slice};
    bench_stow(stow_copy_buffer(scene->context, &from,
                                &(stow_buffer_region){.buffer = it->slice, .size = BYTES}, NULL));
}

static void read_buffer_back(bench_call_scene *scene, bench_things *it)
{
    stow_readback readback;
    bench_stow(stow_readback_buffer(
        scene->context, &(stow_buffer_region){.buffer = it->slice, .size = BYTES}, &readback));
    bench_stow(stow_readback_release(scene->context, readback));
}

static void upload_image(bench_call_scene *scene, bench_things *it)
{
    bench_stow(stow_upload_image(
        scene->context, &(stow_image_region){.image = it->texture, .mip_count = 1}, &upload, NULL));
}

static void clear_image(bench_call_scene *scene, bench_things *it)
{
    static const VkClearValue black;
    bench_stow(stow_clear_image(
        scene->context, &(stow_image_region){.image = it->texture, .mip_count = 1}, &black, NULL));
}

static void copy_image(bench_call_scene *scene, bench_things *it)
{
    const stow_image_region from = {.image = scene->spare.texture, .mip_count = 1};
    bench_stow(stow_copy_image(scene->context, &from,
                               &(stow_image_region){.image = it->texture, .mip_count = 1}, NULL));
}

static void generate_mips(bench_call_scene *scene, bench_things *it)
{
    bench_stow(
        stow_generate_mips(scene->context, &(stow_image_region){.image = it->texture}, NULL));
}

static void transition(bench_call_scene *scene, bench_things *it)
{
    stow_image_region region = {.image = it->target};
    region.after.layout =
        scene->round % 2 ? VK_IMAGE_LAYOUT_GENERAL : VK_IMAGE_LAYOUT_SHADER_READ_ONLY_OPTIMAL;
    bench_stow(stow_transition_image(scene->context, &region, NULL));
}

static void read_image_back(bench_call_scene *scene, bench_things *it)
{
    stow_readback readback;
    bench_stow(stow_readback_image(
        scene->context, &(stow_image_region){.image = it->texture, .mip_count = 1}, &readback));
    bench_stow(stow_readback_release(scene->context, readback));
}

static void change_mips(bench_call_scene *scene, bench_things *it)
{
    const stow_upload_desc *top = scene->round % 2 ? NULL : &upload;
    bench_stow(stow_texture_set_first_mip(scene->context, it->texture, scene->round % 2, top));
}

/* ---- Frames and figures ---- */

static void push(bench_call_scene *scene, bench_things *it)
{
    (void)it;
    stow_push pushed;
    bench_stow(
        stow_frame_push(scene->context, scene->frame, (stow_binding){0}, bytes, BYTES, &pushed));
}

static void get_binding(bench_call_scene *scene, bench_things *it)
{
    (void)it;
    stow_binding binding;
    VkDescriptorSetLayout layout;
    bench_stow(
        stow_binding_get(scene->context, &(stow_binding_desc){.range = BYTES}, &binding, &layout));
}

static void bindless_set(bench_call_scene *scene, bench_things *it)
{
    (void)it;
    VkDescriptorSet set;
    bench_stow(stow_bindless_get_set(scene->context, scene->frame, &set));
}

static void address_table(bench_call_scene *scene, bench_things *it)
{
    (void)it;
    VkDeviceAddress table;
    bench_stow(stow_addresses_get_table(scene->context, scene->frame, &table));
}

static void poll_frame(bench_call_scene *scene, bench_things *it)
{
    (void)it;
    if (stow_point_reached(scene->context, scene->frame.done))
        bench_fail("an open frame is complete");
}

static void poll_ticket(bench_call_scene *scene, bench_things *it)
{
    stow_image_info info;
    bench_stow(stow_image_get_info(scene->context, it->texture, &info));
    if (!stow_point_reached(scene->context, info.ticket) ||
        !stow_upload_ready(scene->context, info.ticket))
        bench_fail("a finished transfer is not complete");
}

static void do_nothing(void *user)
{
    (void)user;
}

static void defer_callback(bench_call_scene *scene, bench_things *it)
{
    (void)it;
    bench_stow(stow_defer(scene->context, &(stow_defer_desc){.callback = do_nothing}));
}

static void get_stats(bench_call_scene *scene, bench_things *it)
{
    (void)it;
    stow_stats stats;
    stow_get_stats(scene->context, &stats);
}

static void get_heap_stats(bench_call_scene *scene, bench_things *it)
{
    (void)it;
    stow_heap_stats heaps[VK_MAX_MEMORY_HEAPS];
    stow_get_heap_stats(scene->context, heaps);
}

static void get_activity(bench_call_scene *scene, bench_things *it)
{
    (void)it;
    stow_activity activity;
    stow_get_activity(scene->context, &activity);
}

const bench_call bench_calls[] = {
    {"stow_free, stow_allocate", replace_allocation, 0},
    {"stow_defer_free, stow_allocate", replace_allocation_later, 0},
    {"stow_allocation_get_info", allocation_info, 0},
    {"stow_allocation_set_name", set_name, 0},
    {"stow_allocation_set_user_data, get", user_data, 0},
    {"stow_allocation_set_priority", set_priority, 0},
    {"stow_touch_allocations", touch_allocation, 0},
    {"stow_flush_mapped, invalidate", flush_mapped, 0},
    {"stow_rank_memory_types", rank_types, 0},
    {"stow_ranges_free, allocate", replace_range, 0},
    {"stow_buffer_destroy, stow_slice_create", replace_slice, 0},
    {"The same by stow::buffer", replace_slice_by_owner, 0},
    {"The same with data", replace_filled_slice, 0},
    {"stow_buffer_destroy, create", replace_buffer, 0},
    {"stow_buffer_resize of a slice", resize_slice, 0},
    {"stow_buffer_get_info", buffer_info, 0},
    {"stow_buffer_peek_info", peek_buffer_info, 0},
    {"stow_buffer_peek_address", buffer_address, STOW_FEATURE_BUFFER_DEVICE_ADDRESS},
    {"stow_addresses_get_index", address_index, STOW_FEATURE_BUFFER_DEVICE_ADDRESS},
    {"stow_touch_buffers", touch_buffer, 0},
    {"stow_buffer_write, read", write_and_read, 0},
    {"stow_buffer_map", map_buffer, 0},
    {"stow_mesh_destroy, create", replace_mesh, 0},
    {"stow_mesh_get_info", mesh_info, 0},
    {"stow_mesh_upload", upload_mesh, 0},
    {"stow_image_destroy, stow_texture_create", replace_texture, 0},
    {"stow_image_destroy, stow_target_create", replace_target, 0},
    {"stow_image_resize", resize_target, 0},
    {"stow_image_get_info", image_info, 0},
    {"stow_image_peek_info", peek_image_info, 0},
    {"stow_image_get_view", get_view, 0},
    {"stow_bindless_get_index", bindless_index, STOW_FEATURE_DESCRIPTOR_INDEXING},
    {"stow_touch_images", touch_image, 0},
    {"stow_image_set_state", set_state, 0},
    {"stow_sampler_get", get_sampler, 0},
    {"stow_get_format_features", format_features, 0},
    {"stow_upload_buffer", upload_buffer, 0},
    {"stow_reserve_buffer, commit", reserve_buffer, 0},
    {"stow_clear_buffer", clear_buffer, 0},
    {"stow_copy_buffer", copy_buffer, 0},
    {"stow_readback_buffer, release", read_buffer_back, 0},
    {"stow_upload_image", upload_image, 0},
    {"stow_clear_image", clear_image, 0},
    {"stow_copy_image", copy_image, 0},
    {"stow_generate_mips", generate_mips, 0},
    {"stow_transition_image", transition, 0},
    {"stow_readback_image, release", read_image_back, 0},
    {"stow_texture_set_first_mip", change_mips, 0},
    {"stow_frame_push", push, 0},
    {"stow_binding_get", get_binding, 0},
    {"stow_bindless_get_set", bindless_set, STOW_FEATURE_DESCRIPTOR_INDEXING},
    {"stow_addresses_get_table", address_table, STOW_FEATURE_BUFFER_DEVICE_ADDRESS},
    {"stow_point_reached, not yet", poll_frame, 0},
    {"stow_point_reached, long since", poll_ticket, 0},
    {"stow_defer of a callback", defer_callback, 0},
    {"stow_get_stats", get_stats, 0},
    {"stow_get_heap_stats", get_heap_stats, 0},
    {"stow_get_activity", get_activity, 0},
    {NULL, NULL, 0},
};

void bench_things_create(bench_call_scene *scene, bench_things *things)
{
    const stow_buffer_desc mapped = {.size = BYTES, .memory.domain = STOW_DOMAIN_READBACK};
    bench_stow(stow_slice_create(scene->context, &mapped, &things->mapped));
    allocate(scene, things);
    replace_range(scene, things);
    replace_filled_slice(scene, things);
    replace_buffer(scene, things);
    replace_mesh(scene, things);
    replace_texture(scene, things);
    replace_target(scene, things);
}

/* The mesh and the range go with their owners. */
void bench_things_destroy(bench_call_scene *scene, const bench_things *things)
{
    stow_context *context = scene->context;
    bench_stow(stow_free(context, things->allocation));
    bench_stow(stow_buffer_destroy(context, things->mapped));
    bench_stow(stow_buffer_destroy(context, things->slice));
    bench_stow(stow_buffer_destroy(context, things->buffer));
    bench_stow(stow_image_destroy(context, things->texture));
    bench_stow(stow_image_destroy(context, things->target));
}
