/* The default of every size and threshold. */
#ifndef STW_TUNING_H
#define STW_TUNING_H

#include <stowage/context.h>

/* Fills in the fields that are zero, and refuses values that cannot work together. */
stow_result stw_resolve_tuning(const stow_host *host, stow_tuning *t);

#endif
