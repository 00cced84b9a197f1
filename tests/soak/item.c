#include "soak/item.h"

#include "soak/frames.h"

#include <stdlib.h>

const char *kind_name(item_kind kind)
{
    static const char *const names[KINDS] = {"nothing", "raw allocation", "raw slice", "own buffer",
                                             "buffer",  "slice",          "texture",   "target"};
    return names[kind];
}

static uint32_t side_at(uint32_t side, uint32_t mip)
{
    return side >> mip ? side >> mip : 1;
}

static uint32_t row_size(const item *subject, uint32_t mip)
{
    return side_at(subject->width, mip) * subject->channels;
}

uint32_t mip_offset(const item *subject, uint32_t mip)
{
    uint32_t offset = 0;
    while (mip--)
        offset += row_size(subject, mip) * side_at(subject->height, mip) * subject->layers;
    return offset;
}

void make_shadow(item *subject, uint32_t size)
{
    free(subject->shadow);
    subject->shadow = malloc(size);
    require(subject->shadow, "the machine is out of memory");
    subject->size = size;
    subject->known = false;
}

patch whole_patch(const item *subject)
{
    const uint32_t offset = mip_offset(subject, subject->first_mip);
    return (patch){.whole = true, .offset = offset, .size = subject->size - offset};
}

patch some_layer(const item *subject)
{
    patch part = {.mip = subject->first_mip + below(subject->mips - subject->first_mip)};
    part.layer = below(subject->layers);
    part.width = side_at(subject->width, part.mip);
    part.height = side_at(subject->height, part.mip);
    part.size = row_size(subject, part.mip) * part.height;
    part.offset = mip_offset(subject, part.mip) + part.layer * part.size;
    return part;
}

static patch some_box(const item *subject)
{
    patch part = some_layer(subject);
    if (one_in(3))
        return part;
    part.x = below(part.width);
    part.y = below(part.height);
    part.width = 1 + below(part.width - part.x);
    part.height = 1 + below(part.height - part.y);
    part.offset += part.y * row_size(subject, part.mip) + part.x * subject->channels;
    part.size = part.width * part.height * subject->channels;
    return part;
}

patch some_patch(const item *subject, uint32_t unit)
{
    if (is_image(subject))
        return some_box(subject);
    const uint32_t units = subject->size / unit;
    const uint32_t first = one_in(4) ? 0 : below(units);
    const uint32_t length = one_in(4) || !units ? units - first : 1 + below(units - first);
    return (patch){.offset = first * unit, .size = length * unit};
}

stow_buffer_region buffer_region(const item *subject, const patch *part)
{
    if (is_resource(subject))
        return (stow_buffer_region){
            .buffer = subject->buffer, .offset = part->offset, .size = part->size};
    return (stow_buffer_region){.handle = subject->place.buffer,
                                .offset = subject->place.offset + part->offset,
                                .size = part->size};
}

stow_image_region image_region(const item *subject, const patch *part)
{
    if (part->whole)
        return (stow_image_region){.image = subject->image};
    return (stow_image_region){.image = subject->image,
                               .first_mip = part->mip - subject->first_mip,
                               .mip_count = 1,
                               .first_layer = part->layer,
                               .layer_count = 1,
                               .offset = {(int32_t)part->x, (int32_t)part->y, 0},
                               .extent = {part->width, part->height, 1}};
}

void write_shadow(item *subject, const patch *part, const uint8_t *packed)
{
    const size_t rows = part->height ? part->height : 1;
    const size_t length = part->size / rows;
    for (size_t row = 0; row < rows; row++)
        memcpy(subject->shadow + part->offset + row * row_size(subject, part->mip),
               packed + row * length, length);
    subject->known |= part->whole;
}

void read_shadow(const item *subject, const patch *part, uint8_t *packed)
{
    const size_t rows = part->height ? part->height : 1;
    const size_t length = part->size / rows;
    for (size_t row = 0; row < rows; row++)
        memcpy(packed + row * length,
               subject->shadow + part->offset + row * row_size(subject, part->mip), length);
}

void compare_bytes(const char *how, item_kind kind, const uint8_t *found, const uint8_t *expected,
                   size_t size)
{
    count(EVENT_comparisons);
    if (memcmp(found, expected, size) == 0 || is_lost())
        return;
    size_t at = 0;
    while (at + 1 < size && found[at] == expected[at])
        at++;
    fail("wrong byte: %s of a %s has 0x%02x for 0x%02x, at %zu of %zu", how, kind_name(kind),
         found[at], expected[at], at, size);
}

void look_up(item *subject)
{
    if (is_image(subject)) {
        stow_image_info info;
        MUST(image_get_info, subject->image, &info);
        require(info.user_data == subject->moved && info.first_mip == subject->first_mip &&
                    info.extent.width == side_at(subject->width, subject->first_mip),
                "an image's description is wrong");
        subject->image_handle = info.handle;
        subject->view = info.descriptor.imageView;
        subject->ticket = info.ticket;
    } else if (is_resource(subject)) {
        stow_buffer_info info;
        MUST(buffer_get_info, subject->buffer, &info);
        require(info.user_data == subject->moved && info.descriptor.range == subject->size,
                "a buffer's description is wrong");
        subject->place = info.descriptor;
        subject->ticket = info.ticket;
    }
}

bool may_write(item *subject)
{
    if (subject->read_is_late && ASK(point_reached, subject->read_ticket))
        subject->read_is_late = false;
    return !subject->read_is_late && subject->read_by_frame <= stw_load(&frames.submitted);
}

bool is_idle(item *subject)
{
    return subject->read_by_frame <= stw_load(&frames.retired) &&
           ASK(point_reached, subject->ticket) && ASK(point_reached, subject->read_ticket);
}
