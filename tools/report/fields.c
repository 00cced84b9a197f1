#include "report/fields.h"

#include <inttypes.h>
#include <stdarg.h>

void fields_fail(report_fields *fields, const char *format, ...)
{
    if (!fields_ok(fields))
        return;
    char index[32] = "";
    char fault[256];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(fault, sizeof fault, format, arguments);
    va_end(arguments);
    if (fields->index != SIZE_MAX)
        snprintf(index, sizeof index, "[%" PRIu64 "]", (uint64_t)fields->index);
    fields->error->result = STOW_ERROR_BAD_DATA;
    snprintf(fields->error->cause, sizeof fields->error->cause, "%s%s%s%s",
             fields->place ? fields->place : "", index, fields->place ? ": " : "", fault);
}

void fields_need_memory(report_fields *fields, bool succeeded)
{
    if (!succeeded && fields_ok(fields))
        *fields->error = (report_error){STOW_ERROR_OUT_OF_HOST_MEMORY, 0, "out of host memory"};
}

static const char *describe(json_type type)
{
    switch (type) {
    case JSON_OBJECT: return "an object";
    case JSON_ARRAY: return "an array";
    case JSON_STRING: return "a string";
    case JSON_INTEGER: return "a whole number";
    default: return "true or false";
    }
}

json_t *fields_optional(report_fields *fields, const json_t *object, const char *key,
                        json_type type)
{
    json_t *value = json_object_get(object, key);
    if (!value || json_typeof(value) == type || (type == JSON_TRUE && json_is_false(value)))
        return value;
    fields_fail(fields, "\"%.64s\" is not %s", key, describe(type));
    return NULL;
}

json_t *fields_required(report_fields *fields, const json_t *object, const char *key,
                        json_type type)
{
    if (!json_object_get(object, key))
        fields_fail(fields, "\"%.64s\" is missing", key);
    return fields_optional(fields, object, key, type);
}

uint64_t fields_number_or_zero(report_fields *fields, const json_t *object, const char *key)
{
    const json_int_t value = json_integer_value(fields_optional(fields, object, key, JSON_INTEGER));
    if (value < 0)
        fields_fail(fields, "\"%s\" is negative", key);
    return value < 0 ? 0 : (uint64_t)value;
}

uint64_t fields_number(report_fields *fields, const json_t *object, const char *key)
{
    return fields_required(fields, object, key, JSON_INTEGER)
               ? fields_number_or_zero(fields, object, key)
               : 0;
}

size_t fields_index(report_fields *fields, const json_t *object, const char *key, size_t count)
{
    const uint64_t index = fields_number(fields, object, key);
    if (index < count)
        return (size_t)index;
    fields_fail(fields, "\"%s\" is %" PRIu64 ", but there are only %" PRIu64, key, index,
                (uint64_t)count);
    return 0;
}
