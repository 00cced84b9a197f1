/* Transient resources, as the modules above see them. */
#ifndef STW_TRANSIENT_TRANSIENT_H
#define STW_TRANSIENT_TRANSIENT_H

#include "context.h"

#include <stowage/transient.h>

/* Where a transient lies, and when. */
typedef struct stw_tenancy {
    /* May be NULL. */
    const char *name;
    stow_allocation allocation;
    /* Within the allocation. */
    VkDeviceSize offset;
    VkDeviceSize size;
    uint32_t first_pass;
    uint32_t last_pass;
    stow_queues queues;
} stw_tenancy;

/* Visits each transient in each set's latest plan. The sets are locked meanwhile, which keeps the
 * name and the allocation. */
void stw_visit_transients(stow_context *context,
                          void (*visit)(void *user, const stw_tenancy *tenancy), void *user);

#endif
