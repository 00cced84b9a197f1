/* Reports and counts the checks that fire. */
#include "debug/state.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>

void stw_fire(stow_context *context, const stow_allocation_info *info, const char *format, ...)
{
    char what[256];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(what, sizeof what, format, arguments);
    va_end(arguments);
    const char *name = NULL;
    stow_allocation_get_name(context, info->allocation, &name);
    stw_fetch_add(&context->checks_fired, 1);
    stw_report(&context->host, STOW_LOG_ERROR, STOW_ERROR_CHECK_FAILED,
               "\"%.200s\" (%" PRIu64 " bytes) %s", stw_name_or_unnamed(name), info->size, what);
}

uint64_t stow_get_checks_fired(stow_context *context)
{
    return stw_load(&context->checks_fired);
}
