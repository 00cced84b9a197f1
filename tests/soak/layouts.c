#include "soak/layouts.h"

#include "soak/frames.h"
#include "soak/worker.h"

VkImageLayout some_layout(void)
{
    static const VkImageLayout layouts[] = {
        VK_IMAGE_LAYOUT_SHADER_READ_ONLY_OPTIMAL, VK_IMAGE_LAYOUT_SHADER_READ_ONLY_OPTIMAL,
        VK_IMAGE_LAYOUT_GENERAL, VK_IMAGE_LAYOUT_TRANSFER_SRC_OPTIMAL,
        VK_IMAGE_LAYOUT_TRANSFER_DST_OPTIMAL};
    return layouts[below(STW_COUNT_OF(layouts))];
}

bool shaders_read(VkImageLayout layout)
{
    return layout == VK_IMAGE_LAYOUT_SHADER_READ_ONLY_OPTIMAL || layout == VK_IMAGE_LAYOUT_GENERAL;
}

VkImageLayout layout_of(const item *subject, const patch *part)
{
    if (!part->whole)
        return subject->layouts[part->mip][subject->volume ? 0 : part->layer];
    for (uint32_t mip = 0; mip < subject->mips; mip++)
        for (uint32_t layer = 0; layer < (subject->volume ? 1 : subject->layers); layer++)
            if (subject->layouts[mip][layer] != subject->layouts[0][0])
                return VK_IMAGE_LAYOUT_UNDEFINED;
    return subject->layouts[0][0];
}

void note_layout(item *subject, const patch *part, VkImageLayout layout)
{
    if (part->whole)
        memset(subject->layouts, (int)layout, sizeof subject->layouts);
    else
        subject->layouts[part->mip][subject->volume ? 0 : part->layer] = (uint8_t)layout;
    subject->relaid_in_frame = stw_load(&frames.begun);
}

stow_image_state on_the_side(VkImageLayout layout)
{
    return (stow_image_state){layout, true, device.side.family};
}

stow_image_region region_to_write(const item *subject, const patch *part)
{
    stow_image_region region = image_region(subject, part);
    if (subject->kind != OWN_IMAGE)
        return region;
    if (subject->away)
        region.before = on_the_side(region.before.layout);
    else if ((part->whole || part->is_subresource) && one_in(2))
        region.before.layout = VK_IMAGE_LAYOUT_UNDEFINED;
    if (subject->away || one_in(2))
        region.after.layout = some_layout();
    return region;
}

void note_written(item *subject, const patch *part, const stow_image_region *region)
{
    if (subject->kind != OWN_IMAGE)
        return;
    count(EVENT_foreign_image_writes);
    if (subject->away)
        count(EVENT_acquiring_writes);
    subject->away = false;
    note_layout(subject, part,
                region->after.layout    ? region->after.layout
                : region->before.layout ? region->before.layout
                                        : VK_IMAGE_LAYOUT_SHADER_READ_ONLY_OPTIMAL);
}

void change_layout(worker *self, item *subject)
{
    (void)self;
    if (!is_image(subject) || !is_settled(subject) || !is_unread(subject))
        return;
    patch part = whole_patch(subject);
    if (subject->kind == OWN_IMAGE && !subject->away && !subject->volume && one_in(2))
        part = some_layer(subject);
    stow_image_region region = image_region(subject, &part);
    if (subject->kind == OWN_IMAGE && subject->away)
        region.before = on_the_side(region.before.layout);
    region.after.layout = some_layout();
    stow_ticket ticket;
    if (!TRY(transition_image, &region, &ticket))
        return;
    if (subject->kind == OWN_IMAGE && !region.before.layout)
        subject->known = false;
    if (subject->away)
        count(EVENT_acquiring_transitions);
    subject->away = false;
    subject->ticket = ticket;
    note_layout(subject, &part, region.after.layout);
}
