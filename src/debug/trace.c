#include "debug/trace.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>

enum {
    LONGEST_LABEL = 200,
    LONGEST_LINE = 256
};

STW_PRINTF(2, 3)
static void write_line(const stw_checks *room, const char *format, ...)
{
    if (!room->trace)
        return;
    char line[LONGEST_LINE];
    va_list arguments;
    va_start(arguments, format);
    const int length = vsnprintf(line, sizeof line, format, arguments);
    va_end(arguments);
    room->trace(room->trace_user, line, (size_t)length);
}

void stw_trace_start(const stw_checks *room)
{
    write_line(room, "trace 1\n");
}

/* The format has no general domain, so such a request goes by what it was given. */
static stow_domain domain_in_trace(const stw_observed *what, const stow_allocation_info *info)
{
    const stow_allocation_desc *desc = what->desc;
    if (what->domain)
        return what->domain;
    const VkMemoryPropertyFlags named = desc->required_flags | desc->preferred_flags;
    if (named & VK_MEMORY_PROPERTY_HOST_CACHED_BIT)
        return STOW_DOMAIN_READBACK;
    if (!(info->memory_flags & VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT))
        return STOW_DOMAIN_STAGING;
    if (named & VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT)
        return STOW_DOMAIN_UNIFORM;
    return what->linear ? STOW_DOMAIN_GEOMETRY : STOW_DOMAIN_TEXTURE;
}

uint64_t stw_trace_allocation(stw_checks *room, const stw_observed *what,
                              const stow_allocation_info *info)
{
    char group[24] = "";
    if (what->desc->group)
        snprintf(group, sizeof group, " %" PRIu64, what->desc->group);
    write_line(room, "alloc %" PRIu64 " %" PRIu64 " %" PRIu64 " %s %s%s\n", ++room->traced,
               info->size, stw_max(what->alignment, 1), what->linear ? "buffer" : "image",
               stow_domain_name(domain_in_trace(what, info)), group);
    return room->traced;
}

void stw_trace_free(const stw_checks *room, uint64_t id)
{
    if (id)
        write_line(room, "free %" PRIu64 "\n", id);
}

void stw_trace_frame(const stw_checks *room)
{
    write_line(room, "frame\n");
}

void stow_trace_mark(stow_context *context, const char *label)
{
    stw_checks *room = context->checks;
    if (!room)
        return;
    char text[LONGEST_LABEL + 1];
    snprintf(text, sizeof text, "%s", label ? label : "");
    for (char *at = text; *at; at++)
        if ((unsigned char)*at < ' ')
            *at = ' ';
    stw_mutex_lock(&room->lock);
    write_line(room, "mark %s\n", text[strspn(text, " ")] ? text : "unnamed");
    stw_mutex_unlock(&room->lock);
}
