/* Statistics as JSON, in the form that VMA's tools read. */
#ifndef STW_VMA_DUMP_H
#define STW_VMA_DUMP_H

#include "census.h"

/* Release it with stw_release_string. NULL when out of host memory. */
char *stw_vma_dump_virtual_block(const stow_host *host, const stw_vma_layout *layout,
                                 bool detailed);

#endif
