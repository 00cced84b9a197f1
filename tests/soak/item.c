#include "soak/item.h"

#include "soak/frames.h"
#include "soak/patch.h"
#include "soak/side_queue.h"

#include <stdlib.h>

const char *kind_name(item_kind kind)
{
    static const char *const names[KINDS] = {"nothing", "raw allocation", "raw slice", "own buffer",
                                             "buffer",  "slice",          "texture",   "target",
                                             "image",   "own image"};
    return names[kind];
}

void make_shadow(item *subject, uint32_t size)
{
    free(subject->shadow);
    subject->shadow = malloc(size);
    require(subject->shadow, "the machine is out of memory");
    subject->size = size;
    subject->known = false;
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
    fail("wrong byte: %s (%s) has 0x%02x for 0x%02x, at %zu of %zu", how, kind_name(kind),
         found[at], expected[at], at, size);
}

void look_up(item *subject)
{
    if (!is_resource(subject))
        return;
    if (is_image(subject)) {
        stow_image_info info;
        MUST(image_peek_info, subject->image, &info);
        require(!info.handle && info.user_data == subject->moved, "a peek at an image is wrong");
        MUST(image_get_info, subject->image, &info);
        require(info.user_data == subject->moved && info.first_mip == subject->first_mip &&
                    info.extent.width == side_at(subject->width, subject->first_mip),
                "an image's description is wrong");
        subject->image_handle = info.handle;
        subject->view = info.descriptor.imageView;
        subject->ticket = info.ticket;
    } else {
        stow_buffer_info info;
        MUST(buffer_get_info, subject->buffer, &info);
        require(info.user_data == subject->moved && info.descriptor.range == subject->size,
                "a buffer's description is wrong");
        subject->place = info.descriptor;
        subject->ticket = info.ticket;
    }
}

bool is_settled(item *subject)
{
    if (subject->in_background && ASK(upload_ready, subject->ticket))
        subject->in_background = false;
    return !subject->in_background && subject->changed_by_frame <= stw_load(&frames.submitted) &&
           subject->side_frame <=
               stw_load(side_is_waited_for() ? &frames.submitted : &frames.retired);
}

bool is_unread(item *subject)
{
    if (subject->read_is_late && ASK(point_reached, subject->read_ticket))
        subject->read_is_late = false;
    return !subject->read_is_late && subject->read_by_frame <= stw_load(&frames.submitted);
}

bool may_write(item *subject)
{
    return !subject->away && is_settled(subject) && is_unread(subject);
}

bool is_idle(item *subject)
{
    return subject->read_by_frame <= stw_load(&frames.retired) &&
           ASK(point_reached, subject->ticket) && ASK(point_reached, subject->read_ticket);
}
