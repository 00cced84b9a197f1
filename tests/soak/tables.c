/* The address table, and the bindless table's further arrays. */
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

void use_tables(worker *self, item *subject)
{
    recorder *pen = is_resource(subject) && !episode.plan.frameless ? take_recorder(self) : NULL;
    if (!pen)
        return;
    if (!is_image(subject))
        check_address_entry(pen, subject);
    put_recorder(pen);
}
