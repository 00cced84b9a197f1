/* Takes typed fields from JSON. The first fault is kept, with its place, and from then on the
 * results are harmless, so that a reader need only check at the end. */
#ifndef TOOLS_REPORT_FIELDS_H
#define TOOLS_REPORT_FIELDS_H

#include "base/compiler.h"
#include "report/reader.h"

typedef struct report_fields {
    report_error *error;
    /* Such as "blocks", and an index into it unless SIZE_MAX. */
    const char *place;
    size_t index;
} report_fields;

static inline bool fields_ok(const report_fields *fields)
{
    return fields->error->result == STOW_OK;
}

static inline void fields_enter(report_fields *fields, const char *place, size_t index)
{
    fields->place = place;
    fields->index = index;
}

STW_PRINTF(2, 3) void fields_fail(report_fields *fields, const char *format, ...);
void fields_need_memory(report_fields *fields, bool succeeded);

/* NULL unless the member has the type. JSON_TRUE stands for both truth values. */
json_t *fields_required(report_fields *fields, const json_t *object, const char *key,
                        json_type type);
/* The same, but being absent is no fault. */
json_t *fields_optional(report_fields *fields, const json_t *object, const char *key,
                        json_type type);

/* An integer that is not negative. */
uint64_t fields_number(report_fields *fields, const json_t *object, const char *key);
uint64_t fields_number_or_zero(report_fields *fields, const json_t *object, const char *key);
/* One that is below `count`. */
size_t fields_index(report_fields *fields, const json_t *object, const char *key, size_t count);

#endif
