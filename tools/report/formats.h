/* The two formats that the reader takes. Faults go to `fields`. */
#ifndef TOOLS_REPORT_FORMATS_H
#define TOOLS_REPORT_FORMATS_H

#include "report/fields.h"

/* Checks every field that the page relies on. Unknown ones are let be. */
void report_check_snapshot(report_fields *fields, const json_t *snapshot);

/* A new snapshot, which is incomplete or NULL after a fault. */
json_t *report_convert_vma_dump(report_fields *fields, json_t *dump);

#endif
