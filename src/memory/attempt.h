/* One try at placing a request in some memory types: in the blocks that are there, or else in a new
 * one. No lock is held, and nothing is logged. */
#ifndef STW_MEMORY_ATTEMPT_H
#define STW_MEMORY_ATTEMPT_H

#include "memory/growth.h"

typedef struct stw_attempt {
    const stw_request *request;
    /* A mask of memory types, which are tried best first. */
    uint32_t types;
    bool beyond_budget;
    /* The request would otherwise fail: see stw_growth::insist. */
    bool insist;
    /* The results. */
    stow_allocation_info *info;
    stw_refusal refusal;
} stw_attempt;

/* STOW_ERROR_NO_SPACE and STOW_ERROR_DEVICE_LOST come with a refusal. The only other error is
 * OUT_OF_HOST_MEMORY. */
stow_result stw_try_types(stow_context *context, stw_attempt *attempt);

#endif
