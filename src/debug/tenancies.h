/* The snapshot's list of transients. */
#ifndef STW_DEBUG_TENANCIES_H
#define STW_DEBUG_TENANCIES_H

#include "context.h"
#include "debug/json_writer.h"

/* Writes the member "transients", if there are any. False when out of host memory. */
bool stw_write_tenancies(stow_context *context, stw_json *json);

#endif
