#include "debug/trace.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>

enum {
    LONGEST_LABEL = 200,
    LONGEST_LINE = 256
};

STW_PRINTF(2, 3)
static void write_line(const stw_checks *checks, const char *format, ...)
{
    if (!checks->trace)
        return;
    char line[LONGEST_LINE];
    va_list arguments;
    va_start(arguments, format);
    const int length = vsnprintf(line, sizeof line, format, arguments);
    va_end(arguments);
    checks->trace(checks->trace_user, line, (size_t)length);
}

void stw_trace_start(const stw_checks *checks)
{
    write_line(checks, "trace 1\n");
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

static void send_event(const stw_checks *checks, const stw_watch *watch,
                       stow_allocation_event event)
{
    if (!checks->allocation_event)
        return;
    event.info = &watch->info;
    event.domain = watch->origin.domain;
    event.category = watch->origin.category;
    checks->allocation_event(checks->allocation_event_user, &event);
}

void stw_trace_allocation(stw_checks *checks, stw_watch *watch, const stw_observed *what)
{
    const stow_allocation_desc *desc = what->desc;
    watch->origin = (stw_origin){++checks->request_count, what->domain, desc->category};
    char group[24] = "";
    if (desc->group)
        snprintf(group, sizeof group, " %" PRIu64, desc->group);
    write_line(checks, "alloc %" PRIu64 " %" PRIu64 " %" PRIu64 " %s %s%s\n", watch->origin.number,
               watch->info.size, stw_max(what->alignment, 1), what->linear ? "buffer" : "image",
               stow_domain_name(domain_in_trace(what, &watch->info)), group);
    send_event(checks, watch,
               (stow_allocation_event){.kind = STOW_EVENT_ALLOCATED, .name = desc->name});
}

void stw_trace_move(const stw_checks *checks, const stw_watch *watch, const stw_watch *left)
{
    stow_allocation_info previous = left->info;
    previous.allocation = watch->info.allocation;
    if (watch->origin.number)
        send_event(checks, watch,
                   (stow_allocation_event){.kind = STOW_EVENT_MOVED, .previous = &previous});
}

void stw_trace_free(const stw_checks *checks, const stw_watch *watch)
{
    if (!watch->origin.number)
        return;
    write_line(checks, "free %" PRIu64 "\n", watch->origin.number);
    send_event(checks, watch, (stow_allocation_event){.kind = STOW_EVENT_FREED});
}

void stw_trace_leak(const stw_checks *checks, const stw_watch *watch)
{
    if (watch->origin.number)
        send_event(checks, watch, (stow_allocation_event){.kind = STOW_EVENT_FREED});
}

void stw_trace_frame(const stw_checks *checks)
{
    write_line(checks, "frame\n");
}

void stow_trace_mark(stow_context *context, const char *label)
{
    stw_checks *checks = context->checks;
    if (!checks)
        return;
    char text[LONGEST_LABEL + 1];
    snprintf(text, sizeof text, "%s", label ? label : "");
    for (char *at = text; *at; at++)
        if ((unsigned char)*at < ' ')
            *at = ' ';
    stw_mutex_lock(&checks->lock);
    write_line(checks, "mark %s\n", text[strspn(text, " ")] ? text : "unnamed");
    stw_mutex_unlock(&checks->lock);
}
