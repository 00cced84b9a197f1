/* The address table, and the bindless table's further arrays. */
#include "soak/layouts.h"
#include "soak/uses.h"

static VkDeviceAddress true_address(item *subject)
{
    look_up(subject);
    const VkDeviceAddress start = vk.GetBufferDeviceAddress(
        device.handle, INFO(VkBufferDeviceAddressInfo, BUFFER_DEVICE_ADDRESS_INFO,
                            .buffer = subject->place.buffer));
    return start + subject->place.offset;
}

/* While a worker has its recorder nothing moves, so the table must show where the buffer is. */
static void check_address_entry(const recorder *pen, item *subject)
{
    stow_buffer_info info;
    MUST(buffer_peek_info, subject->buffer, &info);
    require(!info.descriptor.buffer && info.descriptor.range == subject->size,
            "a peek at a buffer gives its handle, or the wrong size");
    if (!(info.usage & VK_BUFFER_USAGE_SHADER_DEVICE_ADDRESS_BIT))
        return;
    /* An index that is given after the table must show in it too. */
    VkDeviceAddress table;
    uint32_t index;
    if (!TRY(addresses_get_table, pen->frame, &table) ||
        !TRY(addresses_get_index, subject->buffer, &index))
        return;
    require(index && (!subject->address_index || index == subject->address_index),
            "a buffer's index is zero, or has changed");
    subject->address_index = index;
    if (!device.sim)
        return;
    VkDeviceAddress entry = 0;
    stow_sim_read_address(device.sim, table + index * sizeof entry, &entry, sizeof entry);
    count(EVENT_comparisons);
    require(entry == true_address(subject), "the address table has a wrong entry");
}

/* Has the frame use one descriptor, which the simulated device judges when the frame executes. */
static void use_entry(const recorder *pen, uint32_t binding, uint32_t index)
{
    use entry = {.kind = USE_IN_DRAW,
                 .what = "bindless entry",
                 .access = {.binding = binding, .first_element = index, .element_count = 1}};
    if (TRY(bindless_get_set, pen->frame, &entry.access.set))
        add_use(pen, entry, NULL, 0);
}

static void use_sampler(const recorder *pen)
{
    uint32_t index;
    if (!TRY(bindless_get_sampler_index, NULL, &index))
        return;
    require_same(&episode.sampler_index, index, "sampler's index");
    use_entry(pen, 2, index);
}

static void use_view(const recorder *pen, item *subject)
{
    uint32_t index;
    if (!TRY(bindless_get_view_index, subject->image, &(stow_view_desc){.layer_count = 1},
             VK_IMAGE_USAGE_SAMPLED_BIT, &index))
        return;
    require(index && (!subject->view_index || index == subject->view_index),
            "a view's index is zero, or has changed");
    subject->view_index = index;
    use_entry(pen, below(2), index);
}

/* A texture that never gets its data is drawn and destroyed, while its placeholder lives on. */
static void use_as_placeholder(const recorder *pen, const item *subject)
{
    const stow_texture_desc desc = {
        .image = {VK_FORMAT_R8G8B8A8_UNORM, .width = 1, .memory.category = 1},
        .placeholder = subject->image};
    stow_image loading;
    if (!TRY(texture_create, &desc, &loading))
        return;
    uint32_t index;
    MUST(bindless_get_index, loading, &index);
    use_entry(pen, 1, index);
    if (one_in(2))
        MUST(bindless_end_placeholder, loading);
    MUST(image_destroy, loading);
}

static void sample_through_arrays(worker *self, item *subject)
{
    recorder *pen = begin_use(self, subject);
    if (!pen)
        return;
    const patch part = some_layer(subject);
    const bool readable =
        shaders_read(layout_of(subject, &part)) && pen->number > subject->relaid_in_frame;
    if (!readable || one_in(4))
        use_sampler(pen);
    else if (subject->layers == 1 && !subject->volume && one_in(2))
        use_as_placeholder(pen, subject);
    else
        use_view(pen, subject);
    end_use(pen, subject, &(use){0});
}

void use_tables(worker *self, item *subject)
{
    if (!is_resource(subject) || episode.plan.frameless)
        return;
    if (is_image(subject)) {
        if (episode.bindless && subject->kind != IMAGE)
            sample_through_arrays(self, subject);
        return;
    }
    recorder *pen = take_recorder(self);
    if (!pen)
        return;
    check_address_entry(pen, subject);
    put_recorder(pen);
}
