/* The environment variable that turns the misuse checks on without a rebuild. */
#ifndef STW_BASE_CHECKS_VARIABLE_H
#define STW_BASE_CHECKS_VARIABLE_H

#include "base/file.h"

#include <string.h>

/* True if STOWAGE_CHECKS is "all". Any other value gives the host's log a warning. */
static inline bool stw_environment_adds_checks(const stow_host *host)
{
    char value[STW_PATH_SIZE];
    if (!stw_environment_get("STOWAGE_CHECKS", value))
        return false;
    if (strcmp(value, "all") == 0)
        return true;
    stw_warn(host, "STOWAGE_CHECKS is \"%.200s\", and only \"all\" means anything", value);
    return false;
}

#endif
